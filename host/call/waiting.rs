//! The three ways in which a running call can come to wait: suspending, asking, and calling a tool
//! that waits. None of them returns to the instance that began the wait.

use super::checkpoint::{Pending, Started, new_wait};
use super::{Broker, Call, Checkpoint, Frame, Paused, Stop};
use crate::format::files::FileState;
use crate::journal::departed;
use crate::network::Settled;
use crate::support::text::clipped;
use crate::tool::{Answer, ErrorKind, Output, Result, Schema, Wait, WaitKind, json};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::sync::Arc;

/// A person has to read it.
const MAX_MESSAGE_BYTES: usize = 16 << 10;

/// A person's reply to a question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    /// It matches the question's schema.
    Accepted(Value),
    /// With the reason, if one was given.
    Declined(Option<String>),
}

impl Call {
    /// Waits for an approver's answer, which may take days and outlive this process.
    /// `answer_schema` replaces the tool's resume schema for this wait.
    pub async fn suspend(&mut self, message: &str, payload: Value, answer_schema: Option<Schema>) -> Result<Value> {
        let schema = answer_schema.or_else(|| self.frame.tool.spec.options.resume_schema.clone());
        match self.frame.wait(WaitKind::Input, message, payload, schema).await? {
            Reply::Accepted(answer) => Ok(answer),
            // A declined suspension ends the call without resuming it.
            Reply::Declined(_) => Err(self.frame.journal.halt(departed())),
        }
    }

    /// Asks the tool's user a question, and waits as [`Call::suspend`] does.
    pub async fn ask(&mut self, message: &str, answer_schema: Schema) -> Result<Reply> {
        self.frame.wait(WaitKind::Question, message, Value::Null, Some(answer_schema)).await
    }

    /// Calls another tool for the same tenant, and returns its full output. If that tool waits, so does this one.
    pub async fn call_tool(&mut self, name: &str, input: Value) -> Result<Value> {
        self.frame.journal.record_async(("call", name, &input), self.frame.call_nested(name, &input)).await?
    }
}

impl Frame {
    async fn wait(&self, kind: WaitKind, message: &str, payload: Value, schema: Option<Schema>) -> Result<Reply> {
        let live = async {
            match self.end_replay().await {
                Some(Pending::Answer(answer)) => self.deliver(answer).await,
                Some(Pending::Callee(_)) => self.stop(departed().into()).await,
                None => match self.checked_wait(kind, message, payload.clone(), schema) {
                    Ok(wait) => self.pause(wait, None, None).await,
                    Err(error) if error.kind == ErrorKind::Declined && kind == WaitKind::Question => {
                        Reply::Declined(Some(error.message))
                    }
                    Err(error) => self.stop(error.into()).await,
                },
            }
        };
        self.journal.record_async((kind, message, &payload), live).await
    }

    async fn deliver(&self, answer: Answer) -> Reply {
        self.go_live().await;
        match answer {
            Answer::Resume(value) => Reply::Accepted(value),
            Answer::Decline(reason) => Reply::Declined(reason),
            Answer::Approve => self.stop(departed().into()).await,
        }
    }

    async fn call_nested(self: &Arc<Self>, name: &str, input: &Value) -> Result<Value> {
        let broker =
            self.attempt.broker.clone().ok_or_else(|| ErrorKind::Denied.because("no tool can be called from here"))?;
        let ended = match self.end_replay().await {
            None => self.call_anew(broker, name, input).await,
            Some(Pending::Answer(_)) => self.stop(departed().into()).await,
            Some(Pending::Callee(callee)) => match broker.resume(self, *callee).await {
                // The answer never arrived, so this call must not go on without it.
                Err(stop) if self.attempt.live_since().is_none() => self.stop(stop).await,
                // Nor may it swallow a failure that a later try, with the same answer, need not meet.
                Err(Stop::Failed(error))
                    if error.kind == ErrorKind::Busy && self.journal.unspent_answer().is_some() =>
                {
                    self.stop(error.into()).await
                }
                ended => {
                    self.go_live().await;
                    ended
                }
            },
        };
        match ended {
            Ok(output) => Ok(output.value),
            Err(Stop::Failed(error)) => Err(error),
            Err(Stop::Waiting(paused)) => {
                let Paused { wait, checkpoint, footprint } = *paused;
                // A callee that was held, or has ended, left the footprint where it was.
                let footprint = checkpoint.started.is_some().then_some(footprint);
                self.pause(wait, Some(checkpoint), footprint).await
            }
        }
    }

    async fn call_anew(self: &Arc<Self>, broker: Arc<dyn Broker>, name: &str, input: &Value) -> Result<Output, Stop> {
        let counted = self.attempt.tally.lock().count_nested_call(self.limits_of_run());
        if let Err(error) = counted {
            self.stop(error.into()).await
        }
        match broker.call(self, name, input.clone()).await {
            Err(stop) if self.attempt.admission.is_given_up() => self.stop(stop).await,
            ended => ended,
        }
    }

    /// What was pending, if this is the event that the call waited in.
    async fn end_replay(&self) -> Option<Pending> {
        let pending = self.pending.lock().take()?;
        self.files().reopen().await;
        Some(pending)
    }

    /// The host cannot see a native tool's effects, so any of its code that runs live counts as one.
    pub(crate) async fn go_live(&self) {
        self.attempt.go_live();
        if self.tool.plugin.is_none()
            && let Err(error) = self.before_native_code().await
        {
            self.stop(error.into()).await
        }
    }

    async fn before_native_code(&self) -> Result<()> {
        if let Some(files) = self.caller.as_ref().and_then(|caller| caller.files_in_use()) {
            files.before_other_effect().await?;
        }
        self.attempt.admission.note_effect();
        self.journal.before_effect()
    }

    fn checked_wait(&self, kind: WaitKind, message: &str, payload: Value, schema: Option<Schema>) -> Result<Wait> {
        let spec = &self.tool.spec;
        if !spec.suspends() {
            return Err(ErrorKind::Denied.because(format!(
                "{} tried to wait without declaring it; its author must declare `suspends`, as in #[tool(suspends)]",
                spec.name
            )));
        }
        let what = "the suspension's payload";
        json::check_size(json::size(&payload, what)?, what, self.limits.output, "output")?;
        if let (WaitKind::Input, Some(schema)) = (kind, &spec.options.suspend_schema) {
            schema.validate(&payload, ErrorKind::InvalidOutput, what)?;
        }
        if let Some(Err(error)) = schema.as_ref().map(Schema::check) {
            return Err(ErrorKind::InvalidOutput.because(format!("the answer's schema: {error}")));
        }
        let wait = new_wait(&self.tool, &self.input, kind, clipped(message, MAX_MESSAGE_BYTES).into(), payload, schema);
        self.attempt.tally.lock().check_may_wait(&wait, self.limits_of_run()).map(|()| wait)
    }

    async fn pause(&self, wait: Wait, callee: Option<Checkpoint>, footprint: Option<FileState>) -> ! {
        let exchanges = self.exchanges.settle().await;
        self.stop(self.paused(wait, exchanges, callee, footprint).unwrap_or_else(Stop::Failed)).await
    }

    fn paused(
        &self,
        wait: Wait,
        exchanges: Settled,
        callee: Option<Checkpoint>,
        footprint: Option<FileState>,
    ) -> Result<Stop> {
        let started = Started {
            exchanges,
            seed: self.seed,
            recording: self.journal.recording()?,
            time_used: self.time_used + self.live_time(),
            memory: self.limits.memory,
            handles: self.limits.handles,
            staged: self.stage.as_ref().map(|stage| stage.keep()).transpose().map_err(super::review::explain)?,
            callee: callee.map(Box::new),
        };
        let footprint = footprint.map_or_else(|| self.files().state_for_wait(), Ok)?;
        let checkpoint = Checkpoint::new(&self.tool, Value::clone(&self.input), Some(started));
        Ok(Stop::Waiting(Paused { wait, checkpoint, footprint }.into()))
    }

    /// Asks the pipeline to drop the tool, which therefore cannot catch this and carry on.
    async fn stop(&self, stop: Stop) -> ! {
        *self.stop.lock() = Some(stop);
        self.stopped.notify_one();
        std::future::pending().await
    }
}
