//! One host's hold on a stored run, and every change of a run's state.
//!
//! ```text
//! waiting --answer--> answered --first effect--> running --> waiting, done or failed
//! ```
//!
//! Any host may take over an answered run whose host is gone. A running one is then interrupted.

use super::Core;
use crate::call::{Checkpoint, Paused, Run, Stop};
use crate::files::Footprint;
use crate::journal::EffectGate;
use crate::store::{Attachment, RunState, Saved, Store, StoredRun};
use crate::tool::{Answer, Context, Error, ErrorKind, Object, Outcome, Output, Result, RunId, lock_patiently};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// How soon a host notices that another has changed a run.
pub(super) const POLL: Duration = Duration::from_millis(100);

/// All that is needed to resume a run. It is part of the store's format.
#[derive(Serialize, Deserialize)]
pub(super) struct Suspended {
    pub context: Context,
    pub state: Option<Object>,
    pub clock: Duration,
    pub footprint: Footprint,
    pub checkpoint: Checkpoint,
}

pub(super) struct Ticket {
    core: Arc<Core>,
    pub store: Arc<Store>,
    run: Mutex<StoredRun>,
}

impl Ticket {
    pub fn new(core: &Arc<Core>, run: StoredRun) -> Result<Self> {
        Ok(Self { store: core.store.open()?, core: core.clone(), run: Mutex::new(run) })
    }

    /// For a run that is not stored yet.
    pub fn unstored(core: &Arc<Core>, run: &Run, tool: &str) -> Result<Self> {
        let now = SystemTime::now();
        let stored = StoredRun {
            id: run.id,
            tenant: run.context.tenant.clone(),
            tool: tool.into(),
            state: RunState::Running,
            started_at: now - run.clock(),
            updated_at: now,
            due_at: now,
            outcome: None,
            answer: None,
            plugins: Vec::new(),
            waits: Vec::new(),
            revision: 0,
            owner: None,
            retry_key: None,
        };
        Self::new(core, stored)
    }

    pub fn run(&self) -> StoredRun {
        lock_patiently(&self.run).clone()
    }

    /// Stores the answer, or takes over a run that has one. `false` if another host was first.
    pub fn claim(&self, answer: Option<Answer>) -> Result<bool> {
        let saved = self.advance(RunState::Answered, None, |run| run.answer = answer.or(run.answer.take()))?;
        Ok(matches!(saved, Saved::Yes))
    }

    /// From here on the run may have effects, and is never run again.
    pub fn mark_running(&self) -> Result<()> {
        let saved = self.advance(RunState::Running, None, |_| ())?;
        self.require(saved)
    }

    /// `false` if the run has changed meanwhile.
    pub fn end(&self, outcome: Outcome) -> Result<bool> {
        let state = if let Outcome::Done { .. } = outcome { RunState::Done } else { RunState::Failed };
        let saved = self.advance(state, None, |run| run.outcome = Some(outcome))?;
        Ok(matches!(saved, Saved::Yes))
    }

    /// Resolves once someone else has changed the run, as by cancelling it.
    pub async fn superseded(&self) -> Error {
        loop {
            tokio::time::sleep(POLL).await;
            let run = lock_patiently(&self.run);
            if self.store.revision(run.id).is_ok_and(|stored| stored != Some(run.revision)) {
                return taken_over();
            }
        }
    }

    /// Stores how this stretch of the run ended, before anyone is told.
    pub fn conclude(&self, run: &Run, ended: Result<Output, Stop>) -> Outcome {
        let outcome = match ended {
            Ok(output) => done(run, output),
            Err(Stop::Waiting(paused)) => {
                let explain = paused.explains_failure();
                match self.wait(run, *paused) {
                    Ok(outcome) => return outcome,
                    Err(error) => Outcome::Failed { run: run.id, error: explain(error) },
                }
            }
            Err(Stop::Failed(error)) => Outcome::Failed { run: run.id, error },
        };
        let StoredRun { state, revision, .. } = *lock_patiently(&self.run);
        match outcome {
            _ if revision == 0 => outcome,
            Outcome::Failed { run, error } if error.kind == ErrorKind::Busy && state == RunState::Answered => {
                self.release(run, &error)
            }
            outcome => match self.end(outcome.clone()) {
                Ok(true) => outcome,
                Ok(false) => self.outcome_given_by_another(run.id),
                Err(error) => {
                    tracing::error!("the outcome of run {} is not stored: {error}", run.id);
                    outcome
                }
            },
        }
    }

    fn wait(&self, run: &Run, Paused { wait, checkpoint, footprint }: Paused) -> Result<Outcome> {
        let plugins: Vec<_> = checkpoint.chain().filter_map(|call| Some(call.plugin.as_ref()?.0.clone())).collect();
        let is_new_approval = checkpoint.started.is_none() && lock_patiently(&self.run).revision == 0;
        let retry_key = is_new_approval.then(|| self.retry_key(&run.context, &checkpoint));
        let suspended =
            Suspended { context: run.context.clone(), state: run.state(), clock: run.clock(), footprint, checkpoint };
        let (wait_id, outcome) = (wait.id.clone(), Outcome::Waiting { run: run.id, waiting: wait.into() });
        let read_plugin = |version: &_| self.core.sandbox.cache.wasm(version);
        loop {
            let attachment = self.store.attachment(run.id, &suspended, &read_plugin)?;
            let saved = self.advance(RunState::Waiting, Some(attachment), |run| {
                (run.outcome, run.answer) = (Some(outcome.clone()), None);
                run.waits.push(wait_id.clone());
                for plugin in &plugins {
                    run.plugins.extend(Some(plugin.clone()).filter(|plugin| !run.plugins.contains(plugin)));
                }
                run.retry_key.clone_from(&retry_key);
            })?;
            let Saved::Duplicate(earlier) = saved else { return self.require(saved).map(|()| outcome) };
            // If the earlier wait has expired, this ends it and frees its key.
            if let StoredRun { state: RunState::Waiting, outcome: Some(outcome), .. } = self.core.settled(*earlier)? {
                return Ok(outcome);
            }
        }
    }

    /// A model's retry differs in its call id, its messages and its MCP metadata, so those are left out.
    fn retry_key(&self, context: &Context, call: &Checkpoint) -> String {
        let agent = context.agent.as_ref().map(|agent| (&agent.thread_id, &agent.resource_id));
        self.store.retry_key(json!([
            context.tenant,
            call.name,
            call.plugin,
            call.input,
            context.request,
            context.claimed,
            agent,
            context.workflow
        ]))
    }

    /// Leaves an answered run to another host, or to a later try.
    fn release(&self, run: RunId, why: &Error) -> Outcome {
        if let Err(error) = self.advance(RunState::Answered, None, |run| run.owner = None) {
            tracing::error!("run {run} stays with this host until it stops: {error}");
        }
        let message = format!(
            "the answer is stored, but the run cannot go on here and now: {why}. A running host takes it up, as does `witfold runs continue {run}`"
        );
        Outcome::Failed { run, error: ErrorKind::Busy.because(message) }
    }

    fn outcome_given_by_another(&self, id: RunId) -> Outcome {
        let ended = self.store.run(id).ok().flatten().filter(|run| run.state.has_ended());
        ended.and_then(|run| run.outcome).unwrap_or(Outcome::Failed { run: id, error: taken_over() })
    }

    fn advance(
        &self,
        state: RunState,
        attachment: Option<Attachment>,
        change: impl FnOnce(&mut StoredRun),
    ) -> Result<Saved> {
        let (settings, now) = (self.core.policy().runs, SystemTime::now());
        let mut held = lock_patiently(&self.run);
        let mut next = StoredRun { state, updated_at: now, retry_key: None, ..held.clone() };
        next.owner = matches!(state, RunState::Answered | RunState::Running).then(|| self.store.host_id().into());
        change(&mut next);
        next.due_at = match next.open_wait() {
            Some(wait) => wait.expires_at,
            None if state.has_ended() => now + settings.keep,
            // Handing an answered run on must not put off its expiry.
            None if state == held.state && held.revision > 0 => held.due_at,
            None => now + settings.expire,
        };
        let saved = self.store.save(&mut next, attachment, settings.open_per_tenant)?;
        if let Saved::Yes = saved {
            *held = next;
        }
        Ok(saved)
    }

    fn require(&self, saved: Saved) -> Result<()> {
        match saved {
            Saved::Yes => Ok(()),
            Saved::Superseded | Saved::Duplicate(_) => Err(taken_over()),
            Saved::Full => Err(ErrorKind::Limit.because(format!(
                "the tenant has {} open runs, which is its limit; answer or cancel some, or raise `open_per_tenant` under [runs]",
                self.core.policy().runs.open_per_tenant
            ))),
        }
    }
}

impl EffectGate for Ticket {
    fn before_effect(&self) -> Result<()> {
        if self.has_had_effect() { Ok(()) } else { self.mark_running() }
    }

    fn has_had_effect(&self) -> bool {
        lock_patiently(&self.run).state == RunState::Running
    }
}

pub(super) fn done(run: &Run, output: Output) -> Outcome {
    Outcome::Done { run: run.id, output, state: run.state() }
}

fn taken_over() -> Error {
    ErrorKind::Conflict
        .because("someone else has cancelled or taken over the run; `witfold runs` shows where it stands")
}
