//! Begins a run, or finds the one that the call has begun before.

use super::ending::{Ending, Work};
use super::lease::Lease;
use super::state::{Trigger, moved_on};
use super::{Request, Runner};
use crate::broker::{AuditRecord, RUN_STATUS};
use crate::store::{CallKey, Saved, Store};
use crate::tool::{Context, ErrorKind, Outcome, Result, RunId, json};
use serde_json::{Value, json};
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

const MAX_KEY_BYTES: usize = 255;

/// Of a call's input.
pub(super) type CallDigest = [u8; 32];

pub(crate) enum Called {
    Anew(Outcome),
    /// The call repeats an earlier one, whose outcome this is.
    Again(Outcome),
    /// Its caller's patience has ended. It is stored, and goes on by itself.
    GoesOn(RunId),
}

/// Whether a tool's calls come to wait, and so may be retries of one that does.
#[derive(PartialEq)]
enum Waits {
    Never,
    /// It seldom needs the store, so it is called even while the store cannot tell.
    Perhaps,
    ByDesign,
}

impl Called {
    /// For a request with no end to its patience.
    pub fn into_outcome(self) -> Outcome {
        match self {
            Self::Anew(outcome) | Self::Again(outcome) => outcome,
            Self::GoesOn(run) => Outcome::Failed { run, error: moved_on() },
        }
    }
}

impl Runner {
    /// Dropping the future cancels a call that is not stored.
    pub async fn call(self: &Arc<Self>, request: Request) -> Called {
        let Request { tool, input, context, on_progress, idempotency_key, patience, may_be_retry } = request;
        let tool = self.broker.catalog().own_name(tool);
        let mut attempt = self.broker.new_attempt(RunId::starting_at(SystemTime::now()), context);
        attempt.on_progress = on_progress;
        let waits = if may_be_retry && idempotency_key.is_none() { self.waits(&tool) } else { Waits::Never };
        let (run, digest) = (attempt.run, (waits != Waits::Never).then(|| json::digest(&input)));
        let activity = attempt.activity.clone();
        let work = Work { runner: self.clone(), attempt: attempt.into(), tool, digest, lease: None };
        let calling = pin!(async move {
            match (work.earlier_run(), idempotency_key, patience) {
                (Err(error), ..) if waits == Waits::ByDesign => Err(error),
                (Ok(Some(earlier)), ..) => Box::pin(work.join(earlier, None, patience)).await,
                (_, Some(key), _) => Box::pin(work.call_once(input, &key, patience)).await,
                (_, None, Some(patience)) => Box::pin(work.call_within(patience, input)).await,
                (_, None, None) => {
                    let (ended, record) = work.runner.broker.pass_from_top(&work.attempt, &work.tool, input).await;
                    match work.conclude(ended, Some(record)) {
                        Ending::Own(outcome) => Ok(Called::Anew(outcome)),
                        Ending::Joined(earlier, record) => Box::pin(work.join(earlier, record, None)).await,
                    }
                }
            }
        });
        let called = activity.unless_stopped(calling).await.flatten();
        called.unwrap_or_else(|error| Called::Anew(Outcome::Failed { run, error }))
    }

    /// Once a caller has been given a run's end, the same call by it is a new run.
    pub fn note_given(&self, run: RunId, caller: &Context) {
        let forgotten = self.broker.store.open().and_then(|store| store.forget_calls(run, &caller_tag(&store, caller)));
        if let Err(error) = forgotten {
            tracing::warn!("a repeat of run {run} will get its outcome once more: {error}");
        }
    }

    fn waits(&self, name: &str) -> Waits {
        let catalog = self.broker.catalog();
        match catalog.tools.get(name) {
            _ if name == RUN_STATUS => Waits::Never,
            Some(tool) if tool.is_meant_to_wait() => Waits::ByDesign,
            Some(tool) if tool.can_wait_while_running() => Waits::Perhaps,
            // What such a tool is, only the pipeline finds out.
            None if catalog.is_dynamic(name) || catalog.may_gain(name) => Waits::Perhaps,
            _ => Waits::Never,
        }
    }
}

impl Work {
    async fn join(&self, earlier: RunId, record: Option<AuditRecord>, patience: Option<Duration>) -> Result<Called> {
        let mut record = record.unwrap_or_else(|| self.runner.broker.audit.begin(&self.attempt, &self.tool, None));
        record.set_repeats(earlier);
        let Some(outcome) = within(patience, self.runner.next_outcome(earlier, None)).await else {
            record.finish_early();
            return Ok(Called::GoesOn(earlier));
        };
        record.finish(&outcome.clone().unwrap_or_else(|error| self.failed(error)));
        outcome.map(Called::Again)
    }

    fn earlier_run(&self) -> Result<Option<RunId>> {
        let Some(digest) = &self.digest else { return Ok(None) };
        let Some(store) = self.runner.broker.store.existing()? else { return Ok(None) };
        let Some(earlier) = store.run_of_call(&self.call_key(&store, digest))? else { return Ok(None) };
        match self.runner.find(earlier) {
            // An unreadable run can never go on.
            Err(error) if error.kind == ErrorKind::HostError => Ok(None),
            found => Ok(found?.map(|run| run.id)),
        }
    }

    pub fn call_key(&self, store: &Store, digest: &CallDigest) -> CallKey {
        let context = &self.attempt.context;
        let call = json!(["repeat", self.tool, hex::encode(digest), context.toolsets, context.credential]);
        CallKey { call: store.fingerprint(context, call), caller: caller_tag(store, context) }
    }

    /// Stores the run before it begins, unless a call with this key has come before.
    async fn call_once(mut self, input: Value, key: &str, patience: Option<Duration>) -> Result<Called> {
        if key.is_empty() || key.len() > MAX_KEY_BYTES {
            return Err(ErrorKind::InvalidInput.because(format!("an idempotency key has 1 to {MAX_KEY_BYTES} bytes")));
        }
        let (runner, attempt) = (self.runner.clone(), self.attempt.clone());
        let (lease, hold) = (Lease::unstored(&runner.broker, &attempt, &self.tool)?, runner.hold(attempt.run));
        let context = &attempt.context;
        let call = Some(lease.store.fingerprint(context, json!([self.tool, input, context.toolsets])));
        lease.run().row.retry_key = Some(lease.store.tag_of_key(context, key));
        lease.run().fingerprint.clone_from(&call);
        match lease.store_step(Trigger::Effect, None)? {
            Saved::Yes => self.attach(lease, hold),
            Saved::SameKey(earlier) if runner.get(earlier)?.fingerprint == call => {
                return self.join(earlier, None, patience).await;
            }
            Saved::Full(of) => return Err(lease.full(of)),
            _ => {
                let why = "this idempotency key belongs to a call with other input or context; use a new key";
                return Err(ErrorKind::Conflict.because(why));
            }
        }
        // The caller who will retry is one who has gone away.
        let running = runner.detach(context.tenant.clone(), async move {
            self.supervise(self.runner.broker.pass_from_top(&self.attempt, &self.tool, input)).await
        });
        Ok(within(patience, running).await.transpose()?.map_or(Called::GoesOn(attempt.run), Called::Anew))
    }

    /// Stores the run only if it outlasts `patience`.
    async fn call_within(mut self, patience: Duration, input: Value) -> Result<Called> {
        let (runner, attempt, tool) = (self.runner.clone(), self.attempt.clone(), self.tool.clone());
        let (broker, run, tenant) = (runner.broker.clone(), attempt.run, attempt.context.tenant.clone());
        let mut running = Box::pin(async move { broker.pass_from_top(&attempt, &tool, input).await });
        let (ended, record) = match tokio::time::timeout(patience, &mut running).await {
            Ok(ended) => ended,
            Err(_) => match (runner.hold(run), Lease::unstored(&runner.broker, &self.attempt, &self.tool)) {
                (hold, Ok(lease)) if lease.step(Trigger::Effect) == Ok(true) => {
                    self.attach(lease, hold);
                    drop(runner.detach(tenant, async move { self.supervise(running).await }));
                    return Ok(Called::GoesOn(run));
                }
                // The call does not need the store, so its caller just waits longer.
                _ => running.await,
            },
        };
        match self.conclude(ended, Some(record)) {
            Ending::Own(outcome) => Ok(Called::Anew(outcome)),
            Ending::Joined(earlier, record) => self.join(earlier, record, Some(patience)).await,
        }
    }
}

fn caller_tag(store: &Store, context: &Context) -> String {
    store.tag(json!(["caller", context.tenant, context.scope, context.credential]))
}

async fn within<T>(patience: Option<Duration>, work: impl Future<Output = T>) -> Option<T> {
    match patience {
        Some(patience) => tokio::time::timeout(patience, work).await.ok(),
        None => Some(work.await),
    }
}
