//! The one way for an attempt to end. What must be stored is, before anyone is told.

use super::calling::CallDigest;
use super::lease::{Lease, WithWait};
use super::state::{Trigger, moved_on};
use super::{Hold, Runner};
use crate::broker::AuditRecord;
use crate::call::{Attempt, Pause, Stop, StoreGate};
use crate::files::discard_staged;
use crate::format::run::{Phase, Run};
use crate::format::snapshot::Snapshot;
use crate::store::Saved;
use crate::tool::{Error, ErrorKind, Outcome, Output, Result, RunId, Wait};
use bytesize::ByteSize;
use std::sync::Arc;

/// In memory, as a timeline is read in one piece. This is sixteen waits with the longest text that an input can have by default.
const MAX_TIMELINE: ByteSize = ByteSize::mib(64);

/// An attempt under way.
pub(super) struct Work {
    pub runner: Arc<Runner>,
    pub attempt: Arc<Attempt>,
    pub tool: String,
    /// Present if an identical call by the same caller is a retry of this one.
    pub digest: Option<CallDigest>,
    /// Present once the run is stored.
    pub lease: Option<(Arc<Lease>, Hold)>,
}

pub(super) type Ended = Result<Output, Stop>;

pub(super) enum Ending {
    Own(Outcome),
    /// The call came to wait, and this run stands for it already.
    Joined(RunId, Option<AuditRecord>),
}

impl Work {
    /// From now on, the store must agree to each effect.
    pub fn attach(&mut self, lease: Lease, hold: Hold) {
        let lease = Arc::new(lease);
        self.attempt.store_gate.get_or_init(|| lease.clone());
        self.lease = Some((lease, hold));
    }

    /// Drives a stored run until it ends or someone cancels it.
    pub async fn supervise(&self, running: impl Future<Output = (Ended, AuditRecord)>) -> Outcome {
        let superseded = async {
            match &self.lease {
                Some((lease, _)) => lease.superseded().await,
                None => std::future::pending().await,
            }
        };
        let (ended, record) = tokio::select! {
            biased;
            (ended, record) = running => (ended, Some(record)),
            error = superseded => (Err(Stop::Failed(error)), None),
        };
        match self.conclude(ended, record) {
            Ending::Own(outcome) => outcome,
            // Only a run that is not stored joins another.
            Ending::Joined(..) => self.failed(moved_on()),
        }
    }

    pub fn conclude(&self, ended: Ended, record: Option<AuditRecord>) -> Ending {
        let has_run = record.as_ref().is_none_or(AuditRecord::has_run);
        let ending = match ended {
            Ok(output) => Ending::Own(self.finish(output)),
            Err(Stop::Failed(error)) => Ending::Own(self.fail(error, has_run)),
            Err(Stop::NotNow(error)) => Ending::Own(self.put_off(error, has_run)),
            Err(Stop::Waiting(pause)) => self.wait(*pause, has_run),
        };
        let waits = matches!(ending, Ending::Own(Outcome::Waiting { .. }));
        if self.attempt.has_staged() && self.lease.is_none() && !waits {
            let broker = &self.runner.broker;
            discard_staged(
                &broker.policy().layout,
                &broker.builtins.volumes,
                &self.attempt.context.tenant,
                self.attempt.run,
            );
        }
        match (ending, record) {
            (Ending::Own(outcome), Some(record)) => {
                record.finish(&outcome);
                Ending::Own(outcome)
            }
            (Ending::Joined(earlier, _), record) => Ending::Joined(earlier, record),
            (ending, None) => ending,
        }
    }

    fn finish(&self, output: Output) -> Outcome {
        let finished = self.attempt.finished(output);
        let Some((lease, _)) = &self.lease else { return finished.into_outcome(self.attempt.run) };
        self.store_end(lease, Trigger::Finish(finished.clone().into()))
            .unwrap_or_else(|| finished.into_outcome(self.attempt.run))
    }

    fn fail(&self, error: Error, has_run: bool) -> Outcome {
        let Some((lease, _)) = &self.lease else { return self.failed(error) };
        // The stored run ends here, and calling anew would repeat what it has done.
        let error = if self.attempt.has_had_effect() { error.without_retry() } else { error };
        if !has_run && !self.attempt.is_resumed() {
            // It did nothing, so a retry with its idempotency key may try anew.
            lease.run().fingerprint = None;
        }
        self.store_end(lease, Trigger::Fail(error.clone())).unwrap_or_else(|| self.failed(error))
    }

    fn put_off(&self, why: Error, has_run: bool) -> Outcome {
        let phase = self.lease.as_ref().map(|(lease, _)| (lease, lease.run().phase().clone()));
        match phase {
            // Without its hold, whoever reads the run next asks the disk what was applied.
            Some((_, Phase::Applying { unspent: Some(_), .. })) => {}
            Some((lease, Phase::Answered { .. })) => match lease.step(Trigger::PutOff) {
                Ok(true) => {}
                Ok(false) => return self.outcome_given_by_another(lease),
                Err(error) => tracing::error!("run {} stays with this host for now: {error}", self.attempt.run),
            },
            _ => return self.fail(why, has_run && self.attempt.has_had_effect()),
        }
        self.failed(kept_for_later(self.attempt.run, &why))
    }

    fn wait(&self, pause: Pause, has_run: bool) -> Ending {
        let Pause { wait, call, files } = pause;
        let attempt = &self.attempt;
        let snapshot = Snapshot {
            context: attempt.context.clone(),
            workflow_state: attempt.state(),
            clock: attempt.clock(),
            span: attempt.span.lock().clone(),
            tally: attempt.tally.lock().clone(),
            files,
            call,
        };
        let stored = match &self.lease {
            Some((lease, _)) if lease.run().timeline.memory >= MAX_TIMELINE.as_u64() => {
                let why =
                    format!("the run cannot wait again, as its timeline has reached {MAX_TIMELINE}; ask with less");
                return Ending::Own(self.fail(ErrorKind::Limit.because(why), has_run));
            }
            Some((lease, _)) => self.store_wait(lease, wait, &snapshot),
            None => Lease::unstored(&self.runner.broker, attempt, &self.tool)
                .and_then(|lease| self.store_wait(&lease, wait, &snapshot)),
        };
        let keeps_answer = self.lease.as_ref().is_some_and(|(lease, _)| lease.has_unspent_answer());
        Ending::Own(match stored {
            // Its caller follows it as a task, which cannot become another.
            Ok(Ending::Joined(earlier, _)) if self.lease.is_some() => {
                let why = format!(
                    "an identical call already waits as run {earlier}, so this one is stopped; follow that one"
                );
                self.fail(ErrorKind::Conflict.because(why), has_run)
            }
            Ok(ending) => return ending,
            Err(why) if keeps_answer => self.put_off(why, has_run),
            Err(why) if has_run => {
                // `busy` would invite a retry.
                let kind = if why.is_the_hosts() { ErrorKind::Interrupted } else { why.kind };
                let message = format!("the call may have had effects, but cannot wait, as {why}");
                self.fail(kind.because(message), has_run)
            }
            Err(error) => self.fail(error, has_run),
        })
    }

    fn store_wait(&self, lease: &Lease, wait: Wait, snapshot: &Snapshot) -> Result<Ending> {
        let mut run = lease.run();
        if run.row.revision == 0
            && let Some(key) = lease.store.key_of_held(&snapshot.context, &snapshot.call)
        {
            run.row.retry_key = Some(key);
        }
        drop(run);
        let mut call = self.digest.as_ref().map(|digest| self.call_key(&lease.store, digest));
        loop {
            let with_wait = WithWait { snapshot, call: call.as_ref() };
            match lease.store_step(Trigger::Wait(wait.clone().into()), Some(with_wait))? {
                Saved::Yes => return Ok(Ending::Own(self.outcome_of(lease.run().clone()))),
                Saved::Superseded => return Ok(Ending::Own(self.outcome_given_by_another(lease))),
                Saved::Full(of) => return Err(lease.full(of)),
                Saved::SameCall(earlier) => match self.runner.find(earlier) {
                    Ok(Some(_)) => return Ok(Ending::Joined(earlier, None)),
                    Err(error) if error.kind == ErrorKind::Busy => return Err(error),
                    _ => call = None,
                },
                // Reading the earlier run ends it if its wait has expired, which frees its key.
                Saved::SameKey(earlier) => match self.runner.find(earlier) {
                    Ok(Some(run)) if run.open_wait().is_some() => {
                        call.map_or(Ok(()), |call| lease.store.add_call(&call, earlier))?;
                        return Ok(Ending::Joined(earlier, None));
                    }
                    Ok(_) => {}
                    Err(error) if error.kind == ErrorKind::Busy => return Err(error),
                    Err(_) => lease.run().row.retry_key = None,
                },
            }
        }
    }

    /// `None` if the end is not stored, but is final all the same.
    fn store_end(&self, lease: &Lease, trigger: Trigger) -> Option<Outcome> {
        // The receipt of its changes will end the run in the same way.
        let is_on_disk =
            matches!((&trigger, lease.run().phase()), (Trigger::Finish(_), Phase::Applying { finished: Some(_), .. }));
        match lease.step(trigger) {
            Ok(true) => Some(self.outcome_of(lease.run().clone())),
            Ok(false) => Some(self.outcome_given_by_another(lease)),
            // It will be run again, and may then end otherwise.
            Err(why) if lease.has_unspent_answer() && !is_on_disk => {
                Some(self.failed(kept_for_later(self.attempt.run, &why)))
            }
            Err(error) => {
                tracing::error!("the outcome of run {} is not stored: {error}", self.attempt.run);
                None
            }
        }
    }

    fn outcome_given_by_another(&self, lease: &Lease) -> Outcome {
        match lease.store.run(self.attempt.run) {
            Ok(Some(run)) if run.has_ended() => self.outcome_of(run),
            _ => self.failed(moved_on()),
        }
    }

    fn outcome_of(&self, run: Run) -> Outcome {
        run.into_outcome().unwrap_or_else(|| self.failed(moved_on()))
    }

    pub fn failed(&self, error: Error) -> Outcome {
        Outcome::Failed { run: self.attempt.run, error }
    }
}

pub(super) fn kept_for_later(run: RunId, why: &Error) -> Error {
    let kind = if why.kind == ErrorKind::HostError { why.kind } else { ErrorKind::Busy };
    kind.because(format!(
        "the answer is stored, but the run cannot go on here and now: {why}. A running host takes it up, as does `witfold runs continue {run}`"
    ))
}
