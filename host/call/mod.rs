//! One running call: the trait that every tool implements, and what it sees of the host.

mod attempt;
mod bound_tool;
mod files;
mod http;
mod logs;
mod native;
mod pause;
mod review;
mod source;
mod tally;
mod waiting;

pub use crate::format::journal::Reply;
pub use attempt::Progress;
pub(crate) use attempt::{Attempt, OnProgress, StoreGate};
pub(crate) use bound_tool::BoundTool;
pub use logs::Level;
pub use native::NativeTool;
pub(crate) use pause::{Pause, Resumption, Stop};
pub(crate) use source::{Closure, Dynamic, ToolSource};
pub(crate) use waiting::Awaited;

use crate::files::{CallFiles, LentFile, Stage};
use crate::format::files::TmpState;
use crate::format::journal::Event;
use crate::format::snapshot::Replay;
use crate::journal::Journal;
use crate::network::{Exchanges, Network};
use crate::policy::{Limits, Need, Policy, Refusals};
use crate::share::Charge;
use crate::support::blocking_if_large;
use crate::tool::{Context, ErrorKind, Object, Output, Result, RunId, ToolSpec, foreign, json};
use async_trait::async_trait;
use futures::future::BoxFuture;
use logs::Logs;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant, SystemTime};
use tokio::sync::Notify;

/// Less than this is within the margin that every instance is charged.
const SMALL_JSON_BYTES: usize = 8 << 10;

/// Anything that a model can call: a plugin's tool, a built-in, or your own Rust code.
#[async_trait]
pub trait Tool: Send + Sync + 'static {
    /// What the tool declares.
    fn spec(&self) -> &ToolSpec;

    /// Runs on input that has been repaired and validated. The future is dropped if the call is
    /// cancelled, runs out of time or waits for a person.
    async fn run(&self, input: Value, call: Call) -> Result<Output>;
}

/// The way out of a call: through the pipeline to other tools, and to the network.
#[async_trait]
pub(crate) trait Gateway: Send + Sync {
    async fn call(self: Arc<Self>, caller: &Arc<Frame>, name: &str, input: Value) -> Result<Output, Stop>;

    async fn resume(self: Arc<Self>, caller: &Arc<Frame>, callee: Resumption) -> Result<Output, Stop>;

    /// The tool of this name, with nothing but the right to read a file that is lent to it.
    async fn reader(&self, name: &str) -> Result<Arc<BoundTool>>;

    /// Calls a reader for `caller`'s tenant. The call can outlast `caller`.
    fn read(
        self: Arc<Self>,
        caller: &Frame,
        reader: Arc<BoundTool>,
        file: LentFile,
    ) -> BoxFuture<'static, Result<Output>>;

    fn network(&self) -> Arc<Network>;
}

/// A running tool's handle on the host.
///
/// When a tool that waited is resumed, it runs again from the top, and these methods return what
/// they returned before without doing anything, until it reaches the point where it waited. So a
/// native tool that may wait puts each effect, and whatever can vary, in a [`Call::step`].
pub struct Call {
    pub(crate) frame: Arc<Frame>,
}

impl Call {
    /// The run that this call is part of.
    pub fn run_id(&self) -> RunId {
        self.frame.attempt.run
    }

    /// Who is calling. A workflow's state here is the one that the run began with.
    pub fn context(&self) -> &Context {
        &self.frame.attempt.context
    }

    /// The request context, repaired and checked against the tool's context schema.
    pub fn request_context(&self) -> &Object {
        &self.frame.request_context
    }

    /// The workflow's state now, or `None` outside a workflow.
    pub fn state(&mut self) -> Result<Option<Object>> {
        self.frame.journal.record(Event::State, || self.frame.attempt.state())
    }

    /// Sets the keys of `patch` in the workflow's state.
    pub fn merge_state(&mut self, patch: Object) -> Result<()> {
        self.frame
            .journal
            .record(Event::MergeState(&patch), || self.frame.attempt.merge_state(&patch, &self.frame.limits.output()))?
    }

    /// Does `work` once for the whole run, however often the run is resumed.
    pub async fn step<T: Serialize + DeserializeOwned>(
        &mut self,
        name: &str,
        work: impl Future<Output = T>,
    ) -> Result<T> {
        self.frame.journal.record_async(Event::Step(name), work).await
    }

    /// Writes to the operator's log.
    pub fn log(&self, level: Level, message: &str) {
        self.frame.logs.write(&self.frame, level, format!("{message}\n").as_bytes());
    }

    /// Tells the caller how far the work has come.
    pub fn progress(&self, progress: Progress) {
        if self.frame.caller.is_none() && !self.frame.journal.is_replaying() {
            self.frame.attempt.report(progress);
        }
    }
}

/// The state of one call. A nested call has its own, under its caller's.
pub(crate) struct Frame {
    pub attempt: Arc<Attempt>,
    pub tool: Arc<BoundTool>,
    pub caller: Option<Arc<Frame>>,
    pub limits: Limits,
    pub journal: Arc<Journal>,
    pub refusals: Arc<Refusals>,
    pub logs: Logs,
    pub exchanges: Exchanges,
    read_scrubbed: AtomicBool,
    /// All of a guest's randomness follows from this.
    pub seed: [u8; 32],
    /// Whether a guest's NaNs are the same on every CPU. It must not change under a replay.
    pub canonical_nans: bool,
    /// Running time used before this resume.
    time_used: Duration,
    /// By the admission's clock.
    began: Instant,
    request_context: Object,
    input: Arc<Value>,
    /// For the largest JSON that the guest has handed over.
    parsed: Mutex<Charge>,
    files: OnceLock<Arc<CallFiles>>,
    /// As it was when the call began, or was resumed.
    tmp: TmpState,
    /// Of a reviewed call that no other reviewed call has made.
    stage: Option<Arc<Stage>>,
    /// What ends the event that the call waited in.
    awaited: Mutex<Option<Awaited>>,
    stop: Mutex<Option<Stop>>,
    stopped: Notify,
}

impl Frame {
    /// `resumed` is what an earlier host left, if the tool had begun to run.
    pub fn new(
        attempt: Arc<Attempt>,
        tool: Arc<BoundTool>,
        caller: Option<Arc<Frame>>,
        input: Arc<Value>,
        request_context: Object,
        resumed: Option<(Box<Replay>, Awaited)>,
    ) -> Arc<Self> {
        let (replay, awaited) = resumed.unzip();
        let canonical_nans = replay.as_ref().map_or(tool.can_wait_while_running(), |replay| replay.canonical_nans);
        let mut limits = tool.limits.clone();
        // A reader must give the same text each time, even if it goes through a hash table.
        let mut seed = if attempt.lent.is_some() { [0; 32] } else { rand::random() };
        let (mut time_used, mut recording) = (Duration::ZERO, None);
        let (mut exchanges, mut staged, mut tmp) = (Exchanges::default(), None, TmpState::Empty);
        if let Some(replay) = replay {
            (exchanges, staged, tmp) = (Exchanges::restored(replay.exchanges), replay.staged, replay.tmp);
            // A guest can see where these run out, so they must not move under a replay.
            (limits.memory, limits.handles) = (replay.memory, replay.handles);
            (seed, time_used, recording) = (replay.seed, replay.time_used, Some(replay.recording));
        }
        let records = tool.can_wait_while_running();
        let is_reviewed = tool.authority.as_ref().is_some_and(|authority| authority.is_reviewed());
        let stages = staged.is_some() || is_reviewed && caller.as_ref().is_none_or(|caller| caller.stage().is_none());
        let stage = || {
            attempt.note_staging();
            Stage::new(
                &tool.policy.layout,
                attempt.volumes.clone(),
                attempt.context.tenant.clone(),
                attempt.run,
                staged,
            )
        };
        Arc::new(Self {
            stage: stages.then(stage).map(Arc::new),
            journal: Journal::new(
                records.then(|| (limits.journal(), attempt.admission.charge())),
                recording,
                attempt.clone(),
            )
            .into(),
            input,
            parsed: attempt.admission.charge().into(),
            awaited: Mutex::new(awaited),
            refusals: Arc::default(),
            logs: Logs::default(),
            exchanges,
            read_scrubbed: false.into(),
            files: OnceLock::new(),
            tmp,
            stop: Mutex::new(None),
            stopped: Notify::new(),
            began: attempt.admission.now(),
            attempt,
            tool,
            caller,
            limits,
            seed,
            canonical_nans,
            time_used,
            request_context,
        })
    }

    /// For guest code that runs outside any call. It has no files and no gateway.
    pub fn without_capabilities(policy: &Arc<Policy>, limits: Limits, context: Context) -> Arc<Self> {
        static NO_TOOL: LazyLock<Arc<NativeTool>> =
            LazyLock::new(|| NativeTool::new("describe", "", async |_: Object, _| Ok(())).into());
        let tool = BoundTool { limits, ..BoundTool::new(NO_TOOL.clone(), None, policy) };
        let request_context = context.request.clone();
        let attempt = Attempt::new(RunId::starting_at(SystemTime::now()), context, Arc::default());
        Self::new(attempt.into(), tool.into(), None, Arc::default(), request_context, None)
    }

    pub fn depth(&self) -> u32 {
        self.chain().count() as u32 - 1
    }

    /// This call and its callers, innermost first.
    fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |call| call.caller.as_deref())
    }

    /// Those of the outermost call, which has the say in what the whole run may do.
    pub fn limits_of_run(&self) -> &Limits {
        &self.chain().last().unwrap_or(self).limits
    }

    /// The context as a plugin sees it, as JSON.
    pub fn context_for_guest(&self) -> Result<String> {
        self.journal.record(Event::Context, || {
            let (context, may) = (&self.attempt.context, |need| self.tool.allows(need));
            let mut view = serde_json::json!({"tenant": context.tenant, "run": self.attempt.run, "request": self.request_context});
            if let Some(mut agent) = context.agent.clone() {
                agent.messages.take_if(|_| !may(Need::Messages));
                view["agent"] = serde_json::json!(agent);
            }
            if let Some(workflow) = &context.workflow {
                view["workflow"] = serde_json::json!({
                    "runId": workflow.run_id, "workflowId": workflow.workflow_id, "state": self.attempt.state(),
                });
            }
            if let Some(mcp) = &context.mcp {
                let mut meta = mcp.meta.clone();
                meta.retain(|key, _| self.tool.allows(Need::Context(key)));
                view["mcp"] = serde_json::json!({"client": {"name": mcp.client_name, "version": mcp.client_version}, "meta": meta});
            }
            view.to_string()
        })
    }

    /// Reads JSON that a guest hands over, within the limit on output.
    pub fn parse(&self, text: &str, kind: ErrorKind, what: &str) -> Result<Value> {
        self.limits.output().check(text.len() as u64, what)?;
        blocking_if_large(text.len() as u64, || {
            let mended = foreign::mend(text.as_bytes());
            mended.check_numbers(kind, what)?;
            if text.len() > SMALL_JSON_BYTES {
                // The text, its strings, and lists that may have room for twice their items.
                let bytes = 2 * (text.len() + mended.values * json::VALUE_BYTES);
                self.parsed.lock().grow_to(bytes as u64).map_err(|error| self.journal.halt(error))?;
            }
            serde_json::from_slice(&mended.text).map_err(|error| kind.because(format!("{what} is not JSON: {error}")))
        })
    }

    /// Resolves when the call has asked to be dropped.
    pub async fn stopped(&self) -> Stop {
        loop {
            self.stopped.notified().await;
            if let Some(stop) = self.stop.lock().take() {
                return stop;
            }
        }
    }

    /// Resolves when the call has used up its time. Replay has a budget of its own.
    pub async fn out_of_time(&self) -> Stop {
        let limit = humantime::format_duration(self.limits.time);
        let clock = &self.attempt.admission;
        let live_since = tokio::select! {
            biased;
            live_since = self.attempt.until_live() => live_since,
            () = clock.sleep_until(self.began + 2 * self.limits.time) => {
                let why = format!("replaying the call took over twice its time limit of {limit}, which is {}", self.limits.time().setting);
                return Stop::NotNow(ErrorKind::Timeout.because(why));
            }
        };
        clock.sleep_until(live_since.max(self.began) + self.limits.time.saturating_sub(self.time_used)).await;
        Stop::Failed(ErrorKind::Timeout.because(format!(
            "the call reached its time limit of {limit}; give it less to do, or raise {}",
            self.limits.time().setting
        )))
    }

    fn live_time(&self) -> Duration {
        self.attempt.live_since().map_or(Duration::ZERO, |since| self.attempt.admission.now() - since.max(self.began))
    }
}
