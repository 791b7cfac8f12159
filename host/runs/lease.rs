//! One host's copy of a stored run, through which it stores each change.

use super::state::{self, Trigger, moved_on};
use crate::broker::Broker;
use crate::call::{Attempt, StoreGate};
use crate::files::discard_staged;
use crate::format::run::{Columns, Finished, Phase, Run, RunState, State, Timeline};
use crate::format::snapshot::{PluginTool, Snapshot};
use crate::format::timeline::{Event, Moment};
use crate::notices;
use crate::policy::RunSettings;
use crate::store::{CallKey, Full, Saved, Saving, Store};
use crate::support::lock_patiently;
use crate::tool::{Amendment, Error, ErrorKind, Result, json};
use parking_lot::{Mutex, MutexGuard};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

/// How soon a host notices that another has changed a run.
pub(super) const POLL: Duration = Duration::from_millis(100);
/// A run that no person had a part in is kept only for its caller to fetch.
const KEEP_WITHOUT_WAITS: Duration = Duration::from_hours(24);
/// How long a host tries a failing store for a run that has had effects, and so cannot be left to another.
const OUTAGE: Duration = Duration::from_secs(30);

pub(super) struct Lease {
    broker: Arc<Broker>,
    pub store: Arc<Store>,
    run: Mutex<Run>,
    /// When the store began to fail a run that has had effects.
    outage_began: Mutex<Option<Instant>>,
}

/// What is stored with a wait.
#[derive(Clone, Copy)]
pub(super) struct WithWait<'w> {
    pub snapshot: &'w Snapshot,
    pub call: Option<&'w CallKey>,
}

impl Lease {
    pub fn new(broker: &Arc<Broker>, run: Run) -> Result<Self> {
        Ok(Self {
            store: broker.store.open()?,
            broker: broker.clone(),
            run: run.into(),
            outage_began: Mutex::default(),
        })
    }

    /// For a run that is not stored yet.
    pub fn unstored(broker: &Arc<Broker>, attempt: &Attempt, tool: &str) -> Result<Self> {
        let (now, host) = (SystemTime::now(), broker.store.open()?.host_id().into());
        let started_at = now - attempt.clock();
        let caller = attempt.context.credential.clone().map(String::from);
        let started = Event::Started { by: caller.clone() };
        let run = Run {
            id: attempt.run,
            tenant: attempt.context.tenant.clone(),
            scope: attempt.context.scope.clone(),
            tool: tool.into(),
            caller,
            input_summary: None,
            state: State { phase: Phase::Running { host, cancelled_by: None }, has_applied: attempt.has_applied() },
            started_at,
            updated_at: now,
            due_at: now,
            plugins: Vec::new(),
            fingerprint: None,
            timeline: Timeline { new_moments: vec![Moment { at: started_at, event: started }], ..Timeline::default() },
            row: Columns::default(),
        };
        Self::new(broker, run)
    }

    pub fn run(&self) -> MutexGuard<'_, Run> {
        lock_patiently(&self.run)
    }

    pub fn into_run(self) -> Run {
        self.run.into_inner()
    }

    /// `false` if the run has changed meanwhile.
    pub fn step(&self, trigger: Trigger) -> Result<bool> {
        match self.store_step(trigger, None)? {
            Saved::Full(of) => Err(self.full(of)),
            saved => Ok(matches!(saved, Saved::Yes)),
        }
    }

    /// The one place where a run changes.
    pub fn store_step(&self, trigger: Trigger, with_wait: Option<WithWait>) -> Result<Saved> {
        let (mut held, policy) = (self.run(), self.broker.policy());
        let settings = policy.runs;
        loop {
            let mut run = advanced(held.clone(), trigger.clone(), with_wait, &settings)?;
            let has_had_effect =
                trigger.is_from_its_host() && held.row.revision > 0 && held.phase().as_shown() == RunState::Running;
            let notices = notices::notices_of(&held, &run);
            let addressed = notices::address(&notices, &run, &policy);
            let saving = Saving {
                remembered: if let Trigger::Answer { remembered, .. } = &trigger {
                    remembered.as_deref()
                } else {
                    None
                },
                notices: &addressed,
                snapshot: with_wait.map(|it| it.snapshot),
                call: with_wait.and_then(|it| it.call),
                read_plugin: &|version| self.broker.sandbox.cache.wasm(version),
                open_runs: settings.open_per_tenant,
                space: room_for(&trigger, &held, &settings),
                try_until: if has_had_effect {
                    *self.outage_began.lock().get_or_insert_with(Instant::now) + OUTAGE
                } else {
                    Instant::now()
                },
            };
            let saved = self.store.save(&mut run, &saving)?;
            *self.outage_began.lock() = None;
            if let Saved::Yes = saved {
                self.clean_up_after(&run, &trigger);
                notices.iter().filter(|_| self.broker.stays_up).for_each(notices::log);
                if !addressed.is_empty() {
                    self.broker.courier.wake(&self.store, &policy);
                }
                *held = run;
            } else if let (Saved::Superseded, true) = (&saved, has_had_effect)
                && let Some(stored) = self.store.run(held.id)?
                && state::is_told_to_stop(held.phase(), stored.phase())
            {
                *held = stored;
                continue;
            }
            return Ok(saved);
        }
    }

    /// Resolves once someone else has changed the run, as by cancelling it.
    pub async fn superseded(&self) -> Error {
        loop {
            tokio::time::sleep(POLL).await;
            let is_told_to_stop = matches!(self.run().phase(), Phase::Running { cancelled_by: Some(_), .. });
            if is_told_to_stop || self.is_current() == Ok(false) {
                return moved_on();
            }
        }
    }

    pub fn is_current(&self) -> Result<bool> {
        let run = self.run();
        Ok(self.store.revision(run.id)? == Some(run.row.revision))
    }

    pub fn full(&self, of: Full) -> Error {
        let RunSettings { open_per_tenant, space_per_tenant, .. } = self.broker.policy().runs;
        ErrorKind::Limit.because(match of {
            Full::OpenRuns => format!(
                "the tenant has {open_per_tenant} open runs, which is its limit; answer or cancel some, or raise `open_per_tenant` under [runs]"
            ),
            Full::Space => format!(
                "the tenant's stored runs take over {space_per_tenant}, and those that have ended count until they are cleared; raise `space_per_tenant` under [runs]"
            ),
        })
    }

    fn clean_up_after(&self, run: &Run, trigger: &Trigger) {
        let is_cancelled = matches!(run.phase(), Phase::Failed { cancelled_by: Some(_), .. });
        if is_cancelled || run.has_ended() && matches!(trigger, Trigger::Expire | Trigger::HostGone(_)) {
            self.broker.audit.note_end_from_outside(run);
        }
        if run.has_ended() {
            discard_staged(&self.broker.policy().layout, &self.broker.builtins.volumes, &run.tenant, run.id);
        }
    }

    fn require(&self, trigger: Trigger) -> Result<()> {
        if self.step(trigger)? { Ok(()) } else { Err(moved_on()) }
    }
}

impl StoreGate for Lease {
    fn before_effect(&self) -> Result<()> {
        let may_have_effects = matches!(self.run().phase(), Phase::Running { cancelled_by: None, .. });
        if may_have_effects { Ok(()) } else { self.require(Trigger::Effect) }
    }

    fn before_applying(&self, stage: &str, is_approved: bool, finished: Option<Finished>) -> Result<()> {
        self.require(Trigger::Apply { stage: stage.into(), is_approved, finished: finished.map(Box::new) })
    }

    fn has_unspent_answer(&self) -> bool {
        self.run().phase().unspent().is_some()
    }

    fn note_not_applied(&self, why: &Error) {
        let event = Event::NotApplied { error: why.kind, message: why.message.clone() };
        self.run().timeline.new_moments.push(Moment { at: SystemTime::now(), event });
    }
}

/// The run's next revision: its state, and all that follows from that.
fn advanced(mut run: Run, trigger: Trigger, with_wait: Option<WithWait>, settings: &RunSettings) -> Result<Run> {
    let (now, before, is_answer) =
        (SystemTime::now(), run.phase().as_shown(), matches!(trigger, Trigger::Answer { .. }));
    (run.state, run.updated_at) = (state::next(run.state, trigger)?, now);
    let timeline = &mut run.timeline;
    if let (Phase::Failed { error, .. }, Some(note)) = (&mut run.state.phase, &timeline.note_of_amendments) {
        error.message.push_str(&format!("\n{note}"));
    }
    let event = match &run.state.phase {
        Phase::Waiting { wait, .. } if with_wait.is_some() => {
            let input = Some(hex::encode(json::digest(&wait.input)));
            (timeline.waits, timeline.last_answer) = (timeline.waits + 1, None);
            run.input_summary = Some(json::summary(&wait.input));
            Some(Event::waiting(wait, std::mem::replace(&mut timeline.last_input, input) != timeline.last_input))
        }
        Phase::Answered { unspent, .. } if is_answer => {
            timeline.last_answer = Some((unspent.answer.without_value(), unspent.by.clone()));
            Amendment::of(&unspent.wait, &unspent.terms).inspect(|it| it.add_to(&mut timeline.note_of_amendments));
            Some(Event::answered(&unspent.answer, &unspent.terms, &unspent.by))
        }
        Phase::Done(_) => Some(Event::Done),
        Phase::Failed { error, cancelled_by, .. } => {
            Some(Event::Failed { error: error.kind, by: cancelled_by.clone() })
        }
        _ => None,
    };
    timeline.memory += event.as_ref().map_or(0, Event::memory);
    timeline.new_moments.extend(event.map(|event| Moment { at: now, event }));
    for call in with_wait.iter().flat_map(|it| it.snapshot.call.chain()) {
        if let Some(PluginTool(version, ..)) = &call.plugin
            && !run.plugins.contains(version)
        {
            run.plugins.push(version.clone());
        }
    }
    // An idempotency key lasts as long as its run, and an approval's only while it waits.
    if run.fingerprint.is_none() && run.row.revision > 0 {
        run.row.retry_key = None;
    }
    run.due_at = match run.open_wait() {
        Some(wait) => wait.expires_at,
        None if run.has_ended() && run.timeline.waits == 0 => now + settings.keep.min(KEEP_WITHOUT_WAITS),
        None if run.has_ended() => now + settings.keep,
        // Handing an answered run on must not put off its expiry.
        None if run.phase().as_shown() == before && run.row.revision > 0 => run.due_at,
        None => now + settings.expire,
    };
    Ok(run)
}

/// How many bytes the tenant's runs may take already. A run's own are left out, so that it never blocks itself.
fn room_for(trigger: &Trigger, run: &Run, settings: &RunSettings) -> Option<u64> {
    let limit = settings.space_per_tenant.as_u64();
    let others = match trigger {
        _ if run.row.revision == 0 => limit,
        Trigger::Wait(_) => limit,
        // Answers lead to ends, which make room, and to outputs, which cannot be refused once they are made.
        Trigger::Answer { .. } | Trigger::AnswerPart(_) | Trigger::TakeOver(_) => limit.saturating_mul(2),
        _ => return None,
    };
    Some(others.saturating_add(run.row.bytes as u64))
}
