//! The steps that every call takes, from any interface and to any tool.

use super::Core;
use super::audit::Record;
use super::catalog::Catalog;
use crate::call::{Attempt, BoundTool, Broker, Call, Frame, Paused, Resumption, Stop};
use crate::journal::departed;
use crate::network::Network;
use crate::policy::Need;
use crate::sandbox::MAX_NESTING;
use crate::share::{Admitted, Amount};
use crate::support::blocking_if_large;
use crate::support::text::clipped;
use crate::tool::{Answer, Context, Error, ErrorKind, Object, Output, Result, RunId, WaitKind, json};
use async_trait::async_trait;
use futures::FutureExt;
use serde_json::Value;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use tracing::Instrument;
use tracing::field::display;

/// A model has to read it.
const MAX_ERROR_BYTES: usize = 16 << 10;

/// The one that is kept, the tool's, and the tool's as text.
const COPIES_OF_INPUT: u64 = 3;

/// Where a call stands: in a run, and perhaps under another call.
#[derive(Clone, Copy)]
pub(super) struct Position<'p> {
    pub run: &'p Arc<Attempt>,
    pub caller: Option<&'p Arc<Frame>>,
}

impl Core {
    pub fn new_run(self: &Arc<Self>, id: RunId, context: Context) -> Attempt {
        let mut run = Attempt::new(id, context, self.builtins.volumes.clone());
        run.broker = Some(self.clone());
        run
    }

    /// A call from outside, with its audit record.
    pub async fn pass_from_top(&self, run: &Arc<Attempt>, name: &str, input: Value) -> (Result<Output, Stop>, Record) {
        let mut record = self.audit.begin(run, name, None);
        (self.pass(Position { run, caller: None }, name, input, &mut record).await, record)
    }

    /// The whole pipeline.
    pub async fn pass(&self, at: Position<'_>, name: &str, input: Value, record: &mut Record) -> Result<Output, Stop> {
        self.catalog_when(|catalog| !catalog.may_gain(name)).await;
        let _place = self.admit(at, &input).await?;
        let tool = find(&self.catalog(), name, at).await?;
        record.set_tool(&tool);
        let input = tool.prepare_input(input)?;
        tool.policy.check_claims(&at.run.context)?;
        let request_context = tool.request_context(&at.run.context)?;
        let is_held = tool.policy.holds(&tool.approval, &input, &at.run.context);
        if is_held != Ok(false) {
            let held = Paused::for_approval(&tool, input, is_held.err());
            at.run.tally.lock().check_may_wait(&held.wait, at.caller.map_or(&tool.limits, |it| it.limits_of_run()))?;
            return Err(Stop::Waiting(held.into()));
        }
        if tool.spec.suspends() {
            // A store that cannot be used is found out before the tool has had effects.
            self.store.existing()?;
        }
        self.execute(at, tool, input, request_context, None, record).await
    }

    /// The rest of the pipeline, for a call that waited.
    pub async fn pass_again(
        &self,
        at: Position<'_>,
        mut resumed: Resumption,
        record: &mut Record,
    ) -> Result<Output, Stop> {
        record.set_answer(at.run, &resumed.answer);
        if let Answer::Decline(reason) = &resumed.answer
            && resumed.kind != WaitKind::Question
            && resumed.checkpoint.chain().count() == 1
        {
            at.run.go_live();
            let reason = reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"));
            return Err(ErrorKind::Declined
                .because(format!("a person declined {}{reason}", resumed.checkpoint.name))
                .into());
        }
        let _place = self.admit(at, &resumed.checkpoint.input).await?;
        if let Some(caller) = at.caller.filter(|_| resumed.checkpoint.plugin.is_none()) {
            check_may_reach(&self.catalog(), caller, &resumed.checkpoint.name)?;
        }
        let tool = self.revive(&resumed.checkpoint, &at.run.context).await?;
        at.caller.map_or(Ok(()), |caller| check_may_call(caller, &tool.spec.name, tool.source()))?;
        record.set_tool(&tool);
        if let Some(finished) = resumed.checkpoint.finished.take() {
            let frame = Frame::new(at.run.clone(), tool, at.caller.cloned(), Arc::default(), Object::new(), None);
            let applied = frame.apply(&finished.plan).await;
            // A host that is busy leaves the answer unspent.
            if !applied.as_ref().is_err_and(|error| error.kind == ErrorKind::Busy) {
                at.run.go_live();
            }
            return Ok(applied.map(|()| finished.output)?);
        }
        let request_context = tool.request_context(&at.run.context)?;
        let input = resumed.checkpoint.input.take();
        self.execute(at, tool, input, request_context, Some(resumed), record).await
    }

    /// A nested call runs in its caller's place.
    async fn admit<'p>(&self, Position { run, caller }: Position<'p>, input: &Value) -> Result<Option<Admitted<'p>>> {
        if caller.is_some() {
            return Ok(None);
        }
        let size = || json::memory_of(input) + run.context.claimed_memory();
        run.admission.enter(&self.shares, &self.policy().host, size).await.map(Some)
    }

    /// Runs the tool, and again if it is given up before its first effect.
    async fn execute(
        &self,
        at: Position<'_>,
        tool: Arc<BoundTool>,
        input: Value,
        request_context: Object,
        mut resumed: Option<Resumption>,
        record: &mut Record,
    ) -> Result<Output, Stop> {
        let (input, admission, undo) = (Arc::new(input), &at.run.admission, at.caller.is_none().then(|| at.run.mark()));
        if at.caller.is_none() {
            let is_replayed = resumed.as_ref().is_some_and(|resumed| resumed.checkpoint.started.is_some());
            admission.begin(tool.limits.time, tool.plugin.is_some() && !is_replayed);
        }
        loop {
            let (caller, context) = (at.caller.cloned(), request_context.clone());
            let frame = Frame::new(at.run.clone(), tool.clone(), caller, input.clone(), context, resumed.take());
            let ended = Self::attempt(frame, &input, record).await;
            let Some(undo) = undo.as_ref().filter(|_| admission.is_given_up()) else { return ended };
            undo();
            Box::pin(admission.start_over(tool.limits.memory.as_u64())).await?;
        }
    }

    async fn attempt(frame: Arc<Frame>, input: &Value, record: &mut Record) -> Result<Output, Stop> {
        let mut copies = frame.attempt.admission.charge();
        let size = json::memory_of(input);
        copies.grow(Amount::bytes(COPIES_OF_INPUT * size + frame.attempt.context.claimed_memory()))?;
        record.refusals = Some(frame.refusals.clone());
        let traces_values = frame.tool.policy.telemetry.arguments;
        record.span.record("gen_ai.tool.call.arguments", traces_values.then(|| display(input)));
        let ended = tokio::select! {
            biased;
            returned = run_tool(&frame, blocking_if_large(size, || input.clone())).instrument(record.span.clone()) => returned.map_err(Stop::Failed),
            stop = frame.stopped() => Err(stop),
            timeout = frame.out_of_time() => Err(timeout.into()),
        };
        frame.logs.finish(&frame);
        let output = match ended {
            Err(Stop::Failed(error)) => {
                let error = error.kind.because(clipped(&error.message, MAX_ERROR_BYTES));
                Err(frame.refusals.explain(error).into())
            }
            ended => ended,
        }?;
        frame.tool.check_output(&output)?;
        record.span.record("gen_ai.tool.call.result", traces_values.then(|| display(&output.value)));
        if frame.is_reviewed() { Box::pin(frame.review(output)).await } else { Ok(output) }
    }
}

async fn find(catalog: &Catalog, name: &str, Position { run, caller }: Position<'_>) -> Result<Arc<BoundTool>> {
    let Some(caller) = caller else {
        return catalog.find_for(name, &run.context, &run.context.toolsets).await;
    };
    check_may_reach(catalog, caller, name)?;
    // A caller's choice of toolsets is for its model. What a tool may call, its grant decides.
    let may_call = |source: &str| caller.tool.allows(Need::Call { tool: name, source });
    let found = catalog.find_nested(name, &run.context, may_call).await?;
    check_may_call(caller, name, found.source()).map(|()| found)
}

/// Comes before the tool is looked for, so that a plugin neither learns of tools that it may not call,
/// nor starts their servers.
fn check_may_reach(catalog: &Catalog, caller: &Frame, name: &str) -> Result<()> {
    if let Some(tool) = catalog.tools.get(name) {
        return check_may_call(caller, name, tool.source());
    }
    let mut sources = catalog.sources_meant_by(name);
    sources.extend(catalog.dynamic.iter().filter(|it| name.starts_with(&it.prefix())).map(|it| it.name.clone()));
    let allowed = sources.iter().find(|source| caller.tool.allows(Need::Call { tool: name, source }));
    check_may_call(caller, name, allowed.or(sources.first()).map_or("", String::as_str))
}

fn check_may_call(caller: &Frame, name: &str, source: &str) -> Result<()> {
    let mut allowed = caller.tool.authority.as_ref().map_or(Ok(()), |may| may.check(Need::Call { tool: name, source }));
    if allowed.is_ok() && caller.depth() >= MAX_NESTING {
        allowed = Err(
            ErrorKind::Limit.because(format!("tools can be nested {MAX_NESTING} deep; call {name} from higher up"))
        );
    }
    allowed.inspect_err(|refusal| caller.refusals.note(None, refusal.clone()))
}

async fn run_tool(frame: &Arc<Frame>, input: Value) -> Result<Output> {
    if !frame.journal.is_replaying() {
        frame.go_live().await;
    }
    let returned = AssertUnwindSafe(frame.tool.tool.run(input, Call { frame: frame.clone() })).catch_unwind().await;
    // These hold even if a native tool swallowed the error.
    frame.journal.check_running()?;
    if frame.journal.is_replaying() && !matches!(&returned, Ok(Err(error)) if error.kind == ErrorKind::Busy) {
        return Err(departed());
    }
    returned.unwrap_or_else(|_| Err(Error::panicked()))
}

#[async_trait]
impl Broker for Core {
    async fn call(self: Arc<Self>, caller: &Arc<Frame>, name: &str, input: Value) -> Result<Output, Stop> {
        let mut record = self.audit.begin(&caller.attempt, name, Some(caller.tool.clone()));
        let ended = self.pass(Position { run: &caller.attempt, caller: Some(caller) }, name, input, &mut record).await;
        record.finish_nested(&ended);
        ended
    }

    async fn resume(self: Arc<Self>, caller: &Arc<Frame>, callee: Resumption) -> Result<Output, Stop> {
        let mut record = self.audit.begin(&caller.attempt, &callee.checkpoint.name, Some(caller.tool.clone()));
        let ended = self.pass_again(Position { run: &caller.attempt, caller: Some(caller) }, callee, &mut record).await;
        record.finish_nested(&ended);
        ended
    }

    fn network(&self) -> Arc<Network> {
        self.network.clone()
    }
}
