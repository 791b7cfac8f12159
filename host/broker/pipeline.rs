//! The steps that every call takes, from any interface and to any tool.

use super::Core;
use super::audit::Record;
use crate::call::{Broker, Call, Frame, Paused, Resumption, Run, Served, Stop};
use crate::journal::departed;
use crate::network::Network;
use crate::policy::Need;
use crate::sandbox::MAX_NESTING;
use crate::tool::text::clipped;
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

/// Where a call stands: in a run, and perhaps under another call.
#[derive(Clone, Copy)]
pub(super) struct Position<'p> {
    pub run: &'p Arc<Run>,
    pub caller: Option<&'p Arc<Frame>>,
}

impl Core {
    pub fn new_run(self: &Arc<Self>, id: RunId, context: Context) -> Run {
        let mut run = Run::new(id, context, self.builtins.volumes.clone());
        run.broker = Some(self.clone());
        run
    }

    /// A call from outside, with its audit record.
    pub async fn pass_from_top(&self, run: &Arc<Run>, name: &str, input: Value) -> (Result<Output, Stop>, Record) {
        let mut record = self.audit.begin(run, name, None);
        (self.pass(Position { run, caller: None }, name, input, &mut record).await, record)
    }

    /// The whole pipeline.
    pub async fn pass(&self, at: Position<'_>, name: &str, input: Value, record: &mut Record) -> Result<Output, Stop> {
        let tool = self.find(name, at).await?;
        record.set_tool(&tool);
        let input = tool.prepare_input(input)?;
        tool.policy.check_claims(&at.run.context)?;
        let request_context = tool.request_context(&at.run.context)?;
        if tool.policy.holds(&tool.approval, &input, &at.run.context) {
            return Err(Stop::Waiting(Paused::for_approval(&tool, input).into()));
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
        let tool = self.revive(&resumed.checkpoint, &at.run.context).await?;
        at.caller.map_or(Ok(()), |caller| check_may_call(caller, &tool.spec.name, tool.source()))?;
        record.set_tool(&tool);
        if let Some(finished) = resumed.checkpoint.finished.take() {
            let frame = Frame::new(at.run.clone(), tool, at.caller.cloned(), &Value::Null, Object::new(), None);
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

    async fn find(&self, name: &str, Position { run, caller }: Position<'_>) -> Result<Arc<Served>> {
        let (catalog, context) = (self.catalog_when(|catalog| !catalog.may_gain(name)).await, &run.context);
        let Some(caller) = caller else {
            // A dynamic source runs code to list its tools.
            let _place = if catalog.is_dynamic(name) {
                Some(self.admission.admit(&context.tenant, &catalog.policy.host, || 0).await?)
            } else {
                None
            };
            return catalog.find_for(name, context, &context.toolsets).await;
        };
        // A caller's choice of toolsets is for its model. What a tool may call, its grant decides.
        let found = catalog.find_for(name, context, &[]).await;
        // Checked first, so that a plugin learns nothing of tools that it may not call.
        let source =
            found.as_ref().map_or_else(|_| catalog.sources_meant_by(name).pop(), |it| Some(it.source().into()));
        check_may_call(caller, name, &source.unwrap_or_default())?;
        found
    }

    async fn execute(
        &self,
        at: Position<'_>,
        tool: Arc<Served>,
        input: Value,
        request_context: Object,
        resumed: Option<Resumption>,
        record: &mut Record,
    ) -> Result<Output, Stop> {
        let size = || [json::size(&input, ""), at.run.context.claimed_size("")].into_iter().flatten().sum();
        // A nested call runs in its caller's place.
        let _place = match at.caller {
            None => Some(self.admission.admit(&at.run.context.tenant, &tool.policy.host, size).await?),
            Some(_) => None,
        };
        let frame = Frame::new(at.run.clone(), tool, at.caller.cloned(), &input, request_context, resumed);
        record.refusals = Some(frame.refusals.clone());
        let traces_values = frame.tool.policy.telemetry.arguments;
        record.span.record("gen_ai.tool.call.arguments", traces_values.then(|| display(&input)));
        let ended = tokio::select! {
            biased;
            returned = run_tool(&frame, input).instrument(record.span.clone()) => returned.map_err(Stop::Failed),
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
    let returned = AssertUnwindSafe(frame.tool.tool.run(input, Call(frame.clone()))).catch_unwind().await;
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
        let mut record = self.audit.begin(&caller.run, name, Some(caller.tool.clone()));
        let ended = self.pass(Position { run: &caller.run, caller: Some(caller) }, name, input, &mut record).await;
        record.finish_nested(&ended);
        ended
    }

    async fn resume(self: Arc<Self>, caller: &Arc<Frame>, callee: Resumption) -> Result<Output, Stop> {
        let mut record = self.audit.begin(&caller.run, &callee.checkpoint.name, Some(caller.tool.clone()));
        let ended = self.pass_again(Position { run: &caller.run, caller: Some(caller) }, callee, &mut record).await;
        record.finish_nested(&ended);
        ended
    }

    fn network(&self) -> Arc<Network> {
        self.network.clone()
    }
}
