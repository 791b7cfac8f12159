//! A request that works on a tenant's files with no tool between, as one call in the audit log.
//!
//! It touches the workspace only in steps. Each has a place, a time limit and locks as a built-in tool's
//! call does, and between them, while a client sends or reads, it has none of those.

use super::{AuditRecord, Broker};
use crate::call::{Attempt, Call, Frame, Stop};
use crate::sources::builtin::transfer;
use crate::tool::{Context, Error, ErrorKind, Object, Result, RunId};
use std::pin::pin;
use std::sync::Arc;
use std::time::SystemTime;

/// If it is dropped unfinished, it was cancelled.
pub(crate) struct DirectCall {
    broker: Arc<Broker>,
    attempt: Arc<Attempt>,
    record: AuditRecord,
}

impl DirectCall {
    pub fn begin(broker: Arc<Broker>, name: &str, context: Context) -> Self {
        let attempt = broker.new_attempt(RunId::starting_at(SystemTime::now()), context);
        Self { record: broker.audit.begin(&attempt, name, None), attempt: attempt.into(), broker }
    }

    pub async fn step<T, F: Future<Output = Result<T>>>(&mut self, work: impl FnOnce(Call) -> F) -> Result<T> {
        let activity = self.attempt.activity.clone();
        activity.unless_stopped(pin!(self.admitted(work))).await?
    }

    /// For what lies between the steps, which ends if the tenant is deleted.
    pub async fn transferring<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.attempt.activity.unless_stopped(pin!(work)).await
    }

    async fn admitted<T, F: Future<Output = Result<T>>>(&mut self, work: impl FnOnce(Call) -> F) -> Result<T> {
        let (policy, admission) = (self.broker.policy(), &self.attempt.admission);
        let _place = admission.enter(&self.broker.shares, &policy.host, || 0).await?;
        let tool = transfer::stand_in(&policy);
        admission.begin(tool.limits.time, false);
        let frame = Frame::new(self.attempt.clone(), tool.into(), None, Arc::default(), Object::new(), None);
        self.record.refusals = Some(frame.refusals.clone());
        tokio::select! {
            biased;
            ended = work(Call { frame: frame.clone() }) => ended,
            stop = frame.out_of_time() => Err(match stop {
                Stop::Failed(error) | Stop::NotNow(error) => error,
                Stop::Waiting(_) => Error::panicked(),
            }),
        }
    }

    pub fn finish(self, failure: Option<ErrorKind>) {
        self.record.end(if failure.is_some() { "failed" } else { "done" }, failure);
    }
}
