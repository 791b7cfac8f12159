//! The steps that every call takes, from any interface and to any tool.

use super::Broker;
use super::audit::AuditRecord;
use super::catalog::Catalog;
use crate::call::{Attempt, Awaited, BoundTool, Call, Frame, Gateway, Resumption, Stop};
use crate::files::{LentFile, check_drafts, check_tmp};
use crate::format::snapshot::{Continuation, Replay};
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
use futures::future::BoxFuture;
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
pub(crate) struct Position<'p> {
    pub attempt: &'p Arc<Attempt>,
    pub caller: Option<&'p Arc<Frame>>,
}

impl Broker {
    pub fn new_attempt(self: &Arc<Self>, run: RunId, context: Context) -> Attempt {
        let activity = self.activity_of(&context.tenant);
        let mut attempt = Attempt::new(run, context, self.builtins.volumes.clone(), activity);
        attempt.gateway = Some(self.clone());
        attempt
    }

    /// A call from outside, with its audit record.
    pub async fn pass_from_top(
        &self,
        attempt: &Arc<Attempt>,
        name: &str,
        input: Value,
    ) -> (Result<Output, Stop>, AuditRecord) {
        let mut record = self.audit.begin(attempt, name, None);
        (self.pass(Position { attempt, caller: None }, name, input, &mut record).await, record)
    }

    /// The whole pipeline.
    pub async fn pass(
        &self,
        at: Position<'_>,
        name: &str,
        input: Value,
        record: &mut AuditRecord,
    ) -> Result<Output, Stop> {
        self.catalog_when(|catalog| !catalog.may_gain(name)).await;
        let _place = self.admit(at, &input).await?;
        let tool = find(&self.catalog(), name, at).await?;
        self.pass_to(at, tool, input, record).await
    }

    /// The pipeline for a call that has its place and its tool.
    pub(super) async fn pass_to(
        &self,
        at: Position<'_>,
        tool: Arc<BoundTool>,
        input: Value,
        record: &mut AuditRecord,
    ) -> Result<Output, Stop> {
        record.set_tool(&tool);
        let mut input = tool.prepare_input(input)?;
        tool.policy.check_claims(&at.attempt.context)?;
        let request_context = tool.request_context(&at.attempt.context)?;
        let is_held = tool.policy.holds(&tool.approval, || tool.naming(at.attempt), &input, &at.attempt.context);
        if is_held != Ok(false) {
            input = self.hold(at, &tool, input, is_held.err(), record)?;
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
        resumption: Resumption,
        record: &mut AuditRecord,
    ) -> Result<Output, Stop> {
        let is_to_apply = resumption.kind == WaitKind::Changes && !matches!(resumption.answer, Answer::Decline(_));
        let ended = self.go_on(at, resumption, record).await;
        if is_to_apply {
            at.attempt.note_fate_of_changes(if let Err(Stop::Failed(why)) = &ended { Some(why) } else { None });
        }
        ended
    }

    async fn go_on(
        &self,
        at: Position<'_>,
        Resumption { call, kind, answer }: Resumption,
        record: &mut AuditRecord,
    ) -> Result<Output, Stop> {
        record.set_answer(at.attempt);
        if let Answer::Decline(reason) = &answer
            && kind != WaitKind::Question
            && call.chain().count() == 1
        {
            at.attempt.go_live();
            let reason = reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"));
            return Err(ErrorKind::Declined.because(format!("a person declined {}{reason}", call.name)).into());
        }
        let _place = self.admit(at, call.continuation.input()).await?;
        if let Some(caller) = at.caller.filter(|_| call.plugin.is_none()) {
            check_may_reach(&self.catalog(), caller, &call.name)?;
        }
        let tool = self.revive(&call, &at.attempt.context).await?;
        at.caller.map_or(Ok(()), |caller| check_may_call(caller, &tool.spec.name, tool.source()))?;
        record.set_tool(&tool);
        let (input, replay) = match call.continuation {
            Continuation::Start(input) => (input, None),
            Continuation::Replay(input, mut replay) => {
                if let Some(overlay) = &replay.staged {
                    check_drafts(&tool.policy.layout, &at.attempt.context.tenant, at.attempt.run, overlay)?;
                }
                check_tmp(&tool.policy.layout, &at.attempt.context.tenant, at.attempt.run, &replay.tmp)?;
                let awaited = match replay.callee.take() {
                    Some(call) => Awaited::Callee(Resumption { call, kind, answer }.into()),
                    None => Awaited::Answer(answer),
                };
                (input, Some((replay, awaited)))
            }
            Continuation::Apply(output, plan) => {
                let frame =
                    Frame::new(at.attempt.clone(), tool, at.caller.cloned(), Arc::default(), Object::new(), None);
                let applied = frame.apply(&plan, true, *output).await;
                if !matches!(applied, Err(Stop::NotNow(_))) {
                    at.attempt.go_live();
                }
                return applied;
            }
        };
        let request_context = tool.request_context(&at.attempt.context)?;
        self.execute(at, tool, input, request_context, replay, record).await
    }

    /// A nested call runs in its caller's place.
    async fn admit<'p>(
        &self,
        Position { attempt, caller }: Position<'p>,
        input: &Value,
    ) -> Result<Option<Admitted<'p>>> {
        if caller.is_some() {
            return Ok(None);
        }
        let size = || json::memory_of(input) + attempt.context.claimed_memory();
        attempt.admission.enter(&self.shares, &self.policy().host, size).await.map(Some)
    }

    /// Runs the tool, and again if it is given up before its first effect.
    async fn execute(
        &self,
        at: Position<'_>,
        tool: Arc<BoundTool>,
        input: Value,
        request_context: Object,
        mut replay: Option<(Box<Replay>, Awaited)>,
        record: &mut AuditRecord,
    ) -> Result<Output, Stop> {
        let (input, admission, undo) =
            (Arc::new(input), &at.attempt.admission, at.caller.is_none().then(|| at.attempt.mark()));
        if at.caller.is_none() {
            admission.begin(tool.limits.time, tool.plugin.is_some() && replay.is_none());
        }
        loop {
            let (caller, context) = (at.caller.cloned(), request_context.clone());
            let frame = Frame::new(at.attempt.clone(), tool.clone(), caller, input.clone(), context, replay.take());
            let ended = Self::run_once(frame, &input, record).await;
            let Some(undo) = undo.as_ref().filter(|_| admission.is_given_up()) else { return ended };
            undo();
            Box::pin(admission.start_over(tool.limits.memory.as_u64())).await?;
        }
    }

    async fn run_once(frame: Arc<Frame>, input: &Value, record: &mut AuditRecord) -> Result<Output, Stop> {
        let mut copies = frame.attempt.admission.charge();
        let size = json::memory_of(input);
        let lent = frame.attempt.lent.as_ref().map_or(0, |file| file.bytes.len() as u64);
        copies.grow(Amount::bytes(COPIES_OF_INPUT * size + frame.attempt.context.claimed_memory() + lent))?;
        record.refusals = Some(frame.refusals.clone());
        let traces_values = frame.tool.policy.telemetry.arguments;
        record.span.record("gen_ai.tool.call.arguments", traces_values.then(|| display(input)));
        let ended = tokio::select! {
            biased;
            returned = run_tool(&frame, blocking_if_large(size, || input.clone())).instrument(record.span.clone()) => returned.map_err(Stop::from),
            stop = frame.stopped() => Err(stop),
            stop = frame.out_of_time() => Err(stop),
        };
        frame.logs.finish(&frame);
        let explain =
            |error: Error| frame.refusals.explain(error.kind.because(clipped(&error.message, MAX_ERROR_BYTES)));
        let output = match (ended, frame.journal.put_off_for()) {
            (_, Some(why)) => return Err(Stop::NotNow(why)),
            (Ok(output), _) => frame.note_scrubbing(output),
            (Err(Stop::Failed(error)), _) => return Err(Stop::Failed(frame.with_path_advice(explain(error)))),
            (Err(Stop::NotNow(error)), _) => return Err(Stop::NotNow(explain(error))),
            (Err(waiting), _) => return Err(waiting),
        };
        frame.tool.check_output(&output)?;
        record.span.record("gen_ai.tool.call.result", traces_values.then(|| display(&output.value)));
        if frame.is_reviewed() { Box::pin(frame.review(output)).await } else { Ok(output) }
    }
}

async fn find(catalog: &Catalog, name: &str, Position { attempt, caller }: Position<'_>) -> Result<Arc<BoundTool>> {
    let Some(caller) = caller else {
        return catalog.find_for(name, &attempt.context, &attempt.context.toolsets).await;
    };
    check_may_reach(catalog, caller, name)?;
    // A caller's choice of toolsets is for its model. What a tool may call, its grant decides.
    let may_call = |source: &str| caller.tool.allows(Need::Call { tool: name, source });
    let found = catalog.find_nested(name, &attempt.context, may_call).await?;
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
    if frame.journal.is_replaying() && !matches!(&returned, Ok(Err(error)) if error.is_the_hosts()) {
        return Err(departed());
    }
    returned.unwrap_or_else(|_| Err(Error::panicked()))
}

#[async_trait]
impl Gateway for Broker {
    async fn call(self: Arc<Self>, caller: &Arc<Frame>, name: &str, input: Value) -> Result<Output, Stop> {
        let mut record = self.audit.begin(&caller.attempt, name, Some(caller.tool.clone()));
        let ended =
            self.pass(Position { attempt: &caller.attempt, caller: Some(caller) }, name, input, &mut record).await;
        record.finish_nested(&ended);
        ended
    }

    async fn resume(self: Arc<Self>, caller: &Arc<Frame>, callee: Resumption) -> Result<Output, Stop> {
        let mut record = self.audit.begin(&caller.attempt, &callee.call.name, Some(caller.tool.clone()));
        let ended =
            self.pass_again(Position { attempt: &caller.attempt, caller: Some(caller) }, callee, &mut record).await;
        record.finish_nested(&ended);
        ended
    }

    async fn reader(&self, name: &str) -> Result<Arc<BoundTool>> {
        self.catalog_when(|catalog| !catalog.may_gain(name)).await.reader(name)
    }

    fn read(
        self: Arc<Self>,
        caller: &Frame,
        reader: Arc<BoundTool>,
        file: LentFile,
    ) -> BoxFuture<'static, Result<Output>> {
        self.pass_to_reader(caller, reader, file).boxed()
    }

    fn network(&self) -> Arc<Network> {
        self.network.clone()
    }
}
