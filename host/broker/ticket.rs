//! One host's hold on a stored run, and every change of a run's state.
//!
//! ```text
//! waiting --answer--> answered --first effect--> running --> waiting, done or failed
//! ```
//!
//! Any host may take over an answered run whose host is gone. A running one is then interrupted.

use super::Core;
use crate::call::{Attempt, Checkpoint, Paused, Stop, Tally};
use crate::files::discard_staged;
use crate::format::files::FileState;
use crate::journal::EffectGate;
use crate::policy::RunSettings;
use crate::store::{Attachment, Event, Moment, RunState, Saved, Store, StoredRun};
use crate::support::lock_patiently;
use crate::support::text::clipped;
use crate::tool::{Answer, Context, Error, ErrorKind, Object, Outcome, Output, Result, RunId, WaitKind};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

/// How soon a host notices that another has changed a run.
pub(super) const POLL: Duration = Duration::from_millis(100);
/// A run that no person had a part in is kept only for its caller to fetch.
const KEEP_WITHOUT_WAITS: Duration = Duration::from_hours(24);
const MAX_TIMELINE_MESSAGE_BYTES: usize = 200;

/// All that is needed to resume a run. It is part of the store's format.
#[derive(Serialize, Deserialize)]
pub(super) struct Suspended {
    pub context: Context,
    pub state: Option<Object>,
    pub clock: Duration,
    pub span: Option<String>,
    pub footprint: FileState,
    pub checkpoint: Checkpoint,
    #[serde(default)]
    pub tally: Tally,
}

pub(super) struct Ticket {
    core: Arc<Core>,
    pub store: Arc<Store>,
    run: Mutex<StoredRun>,
    /// Whether this ticket is counted in [`Core::held`].
    holds: AtomicBool,
    /// Why this host must leave the run as it found it.
    put_off: OnceLock<Error>,
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if *self.holds.get_mut()
            && let Entry::Occupied(mut count) = self.core.held.lock().entry(self.run.get_mut().id)
        {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}

impl Ticket {
    pub fn new(core: &Arc<Core>, run: StoredRun) -> Result<Self> {
        let (store, core) = (core.store.open()?, core.clone());
        Ok(Self { store, core, run: Mutex::new(run), holds: false.into(), put_off: OnceLock::new() })
    }

    /// For a run that is not stored yet.
    pub fn unstored(core: &Arc<Core>, run: &Attempt, tool: &str) -> Result<Self> {
        let now = SystemTime::now();
        let started_at = now - run.clock();
        let started = Event::Started { by: run.context.credential.clone().map(String::from) };
        let stored = StoredRun {
            id: run.id,
            tenant: run.context.tenant.clone(),
            tool: tool.into(),
            state: RunState::Running,
            started_at,
            updated_at: now,
            due_at: now,
            outcome: None,
            answer: None,
            draft: Object::new(),
            plugins: Vec::new(),
            timeline: vec![Moment { at: started_at, event: started }],
            fingerprint: None,
            scope: run.context.scope.clone(),
            is_brief: false,
            bytes: 0,
            revision: 0,
            owner: None,
            retry_key: None,
        };
        Self::new(core, stored)
    }

    pub fn run(&self) -> StoredRun {
        lock_patiently(&self.run).clone()
    }

    /// Stores the run as running under an idempotency key, or returns the run that has that key.
    pub fn begin_under(&self, key: &str, fingerprint: &str) -> Result<Option<StoredRun>> {
        let saved = self.advance(RunState::Running, None, |run| {
            run.retry_key = Some(self.store.tag(json!(["idempotency key", run.tenant, run.scope, key])));
            run.fingerprint = Some(fingerprint.into());
        })?;
        if let Saved::Duplicate(earlier) = saved { Ok(Some(*earlier)) } else { self.require(saved).map(|()| None) }
    }

    /// A call that was refused did nothing, so its retry may try anew.
    pub fn give_up_key(&self) {
        lock_patiently(&self.run).fingerprint = None;
    }

    /// Stores an answer with who gave it, or takes over a run that has one. `false` if another host was first.
    pub fn claim(&self, answer: Option<(Answer, &str)>) -> Result<bool> {
        let saved = self.advance(RunState::Answered, None, |run| {
            if let Some((answer, by)) = answer {
                run.note(Event::Answered { answer: answer.verb().into(), by: by.into() });
                run.answer = Some(answer);
            }
        })?;
        Ok(matches!(saved, Saved::Yes))
    }

    /// `false` if the run has changed meanwhile.
    pub fn keep_draft(&self, draft: Object) -> Result<bool> {
        Ok(matches!(self.advance(RunState::Waiting, None, |run| run.draft = draft)?, Saved::Yes))
    }

    /// From here on the run may have effects, and is never run again.
    pub fn mark_running(&self) -> Result<()> {
        let saved = self.advance(RunState::Running, None, |_| ())?;
        self.require(saved)
    }

    /// `false` if the run has changed meanwhile. `by` is whoever cancels it.
    pub fn end(&self, outcome: Outcome, by: Option<&str>) -> Result<bool> {
        let (state, event) = match &outcome {
            Outcome::Failed { error, .. } => {
                (RunState::Failed, Event::Failed { error: error.kind, by: by.map(String::from) })
            }
            _ => (RunState::Done, Event::Done),
        };
        let saved = self.advance(state, None, |run| {
            run.outcome = Some(outcome);
            run.note(event);
        })?;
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
    pub fn conclude(&self, run: &Attempt, ended: Result<Output, Stop>) -> Outcome {
        let outcome = match self.put_off.get().map_or(ended, |why| Err(why.clone().into())) {
            Ok(output) => done(run, output),
            Err(Stop::Waiting(paused)) => {
                let explain = paused.explains_failure();
                match self.wait(run, *paused) {
                    Ok(outcome) => return outcome,
                    Err(error) => Outcome::Failed { run: run.id, error: explain(error) },
                }
            }
            // With its answer spent the run ends here, and calling anew would repeat what it did before it waited.
            Err(Stop::Failed(error)) if run.gate().is_some() && self.has_had_effect() => {
                Outcome::Failed { run: run.id, error: error.without_retry() }
            }
            Err(Stop::Failed(error)) => Outcome::Failed { run: run.id, error },
        };
        let StoredRun { state, revision, .. } = *lock_patiently(&self.run);
        match outcome {
            _ if revision == 0 => {
                self.discard_staged(&self.run());
                outcome
            }
            Outcome::Failed { run, error } if error.kind == ErrorKind::Busy && state == RunState::Answered => {
                self.release(run, &error)
            }
            outcome => match self.end(outcome.clone(), None) {
                Ok(true) => outcome,
                Ok(false) => self.outcome_given_by_another(run.id),
                Err(error) => {
                    tracing::error!("the outcome of run {} is not stored: {error}", run.id);
                    outcome
                }
            },
        }
    }

    fn wait(&self, run: &Attempt, Paused { wait, checkpoint, footprint }: Paused) -> Result<Outcome> {
        let plugins: Vec<_> = checkpoint.chain().filter_map(|call| Some(call.plugin.as_ref()?.0.clone())).collect();
        let is_new_approval =
            wait.kind == WaitKind::Approval && checkpoint.started.is_none() && lock_patiently(&self.run).revision == 0;
        let retry_key = is_new_approval
            .then(|| self.fingerprint(&run.context, json!([checkpoint.name, checkpoint.plugin, checkpoint.input])));
        let suspended = Suspended {
            context: run.context.clone(),
            state: run.state(),
            clock: run.clock(),
            span: run.span.lock().clone(),
            tally: run.tally.lock().clone(),
            footprint,
            checkpoint,
        };
        let message = clipped(&wait.message, MAX_TIMELINE_MESSAGE_BYTES).into();
        let event = Event::Waiting { wait: wait.id.clone(), kind: wait.kind, tool: wait.tool.clone(), message };
        let outcome = Outcome::Waiting { run: run.id, waiting: wait.into() };
        let read_plugin = |version: &_| self.core.sandbox.cache.wasm(version);
        loop {
            let attachment = self.store.attachment(run.id, &suspended, &read_plugin)?;
            let saved = self.advance(RunState::Waiting, Some(attachment), |run| {
                (run.outcome, run.answer) = (Some(outcome.clone()), None);
                run.note(event.clone());
                for plugin in &plugins {
                    run.plugins.extend(Some(plugin.clone()).filter(|plugin| !run.plugins.contains(plugin)));
                }
                run.retry_key = retry_key.clone().or(run.retry_key.take());
            })?;
            let Saved::Duplicate(earlier) = saved else { return self.require(saved).map(|()| outcome) };
            // If the earlier wait has expired, this ends it and frees its key.
            if let StoredRun { state: RunState::Waiting, outcome: Some(outcome), .. } = self.core.settled(*earlier)? {
                return Ok(outcome);
            }
        }
    }

    /// A model's retry differs in its call id, its messages and its MCP metadata, so those are left out.
    pub fn fingerprint(&self, context: &Context, call: Value) -> String {
        let agent = context.agent.as_ref().map(|agent| (&agent.thread_id, &agent.resource_id));
        self.store.tag(json!([
            context.tenant,
            context.scope,
            call,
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
        let mut next = StoredRun { state, updated_at: now, ..held.clone() };
        next.draft.clear();
        // An idempotency key lasts as long as its run, and an approval's only while it waits.
        next.retry_key.take_if(|_| held.fingerprint.is_none());
        next.owner = matches!(state, RunState::Answered | RunState::Running).then(|| self.store.host_id().into());
        if next.owner.is_some() && !self.holds.swap(true, Relaxed) {
            *self.core.held.lock().entry(next.id).or_default() += 1;
        }
        change(&mut next);
        next.due_at = match next.open_wait() {
            Some(wait) => wait.expires_at,
            None if state.has_ended() && next.waits().next().is_none() => now + settings.keep.min(KEEP_WITHOUT_WAITS),
            None if state.has_ended() => now + settings.keep,
            // Handing an answered run on must not put off its expiry.
            None if state == held.state && held.revision > 0 => held.due_at,
            None => now + settings.expire,
        };
        let saved = self.store.save(&mut next, attachment, &settings)?;
        if let Saved::Yes = saved {
            *held = next;
            if state.has_ended() {
                self.discard_staged(&held);
            }
        }
        Ok(saved)
    }

    fn discard_staged(&self, run: &StoredRun) {
        discard_staged(&self.core.policy().layout, &self.core.builtins.volumes, &run.tenant, run.id);
    }

    fn require(&self, saved: Saved) -> Result<()> {
        match saved {
            Saved::Yes => Ok(()),
            Saved::Superseded | Saved::Duplicate(_) => Err(taken_over()),
            Saved::Full => {
                let RunSettings { open_per_tenant, space_per_tenant, .. } = self.core.policy().runs;
                Err(ErrorKind::Limit.because(format!(
                    "the tenant has {open_per_tenant} open runs or {space_per_tenant} of stored ones, which is its limit; answer or cancel some, or raise `open_per_tenant` or `space_per_tenant` under [runs]"
                )))
            }
        }
    }
}

impl EffectGate for Ticket {
    fn before_effect(&self) -> Result<()> {
        match self.put_off.get() {
            Some(why) => Err(why.clone()),
            None if self.has_had_effect() => Ok(()),
            None => self.mark_running(),
        }
    }

    fn put_off(&self, why: Error) {
        self.put_off.get_or_init(|| why);
    }

    fn has_had_effect(&self) -> bool {
        lock_patiently(&self.run).state == RunState::Running
    }
}

pub(super) fn done(run: &Attempt, output: Output) -> Outcome {
    Outcome::Done { run: run.id, output, state: run.state() }
}

fn taken_over() -> Error {
    ErrorKind::Conflict
        .because("someone else has cancelled or taken over the run; `witfold runs` shows where it stands")
}
