//! One attempt at a run, which a call shares with the calls nested in it.

use super::Gateway;
use crate::files::{LentFile, RunFiles, Volumes};
use crate::format::files::FileState;
use crate::format::run::{Finished, Unspent};
use crate::format::snapshot::Tally;
use crate::journal::{Effect, EffectGate};
use crate::policy::Limit;
use crate::share::{Activity, Admission};
use crate::tool::{Context, Error, ErrorKind, Object, Output, Result, RunId, json};
use bytesize::ByteSize;
use parking_lot::Mutex;
use serde_json::Value;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use tokio::sync::SetOnce;

/// How far a tool has come.
#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    /// Rises with each report.
    pub done: f64,
    /// What `done` will reach, if known.
    pub total: Option<f64>,
    /// The tool's own words.
    pub message: Option<String>,
}

pub(crate) type OnProgress = Arc<dyn Fn(Progress) + Send + Sync>;

/// The run's row in the store, which must agree before anything is done that cannot be undone.
pub(crate) trait StoreGate: Send + Sync {
    fn before_effect(&self) -> Result<()>;

    /// `finished` is how the run ends once the changes are real, unless they are a nested call's.
    fn before_applying(&self, stage: &str, is_approved: bool, finished: Option<Finished>) -> Result<()>;

    fn has_unspent_answer(&self) -> bool;

    /// For the timeline, with the run's next change.
    fn note_not_applied(&self, why: &Error);
}

/// One host's work on a run: from its start or an answer, to its end or a wait.
pub(crate) struct Attempt {
    pub run: RunId,
    pub context: Context,
    pub volumes: Arc<Volumes>,
    /// `None` lets no tool call another.
    pub gateway: Option<Arc<dyn Gateway>>,
    pub on_progress: Option<OnProgress>,
    /// Present for a reader: the one file that it sees.
    pub lent: Option<LentFile>,
    /// The trace context of this attempt's span or, until that has begun, of the one that waited.
    pub span: Mutex<Option<String>>,
    /// The answer that this attempt began with.
    pub answer: Option<Box<Unspent>>,
    pub admission: Arc<Admission>,
    pub activity: Arc<Activity>,
    pub tally: Mutex<Tally>,
    /// Set once the run is stored.
    pub store_gate: OnceLock<Arc<dyn StoreGate>>,
    /// Once the store has refused or failed it, no call of the run may go on.
    refusal: OnceLock<Error>,
    has_staged: AtomicBool,
    has_applied: AtomicBool,
    is_fate_of_changes_noted: AtomicBool,
    began: Instant,
    state: Mutex<Option<Object>>,
    files: OnceLock<Arc<Mutex<RunFiles>>>,
    resumed: Option<Box<AfterWait>>,
}

struct AfterWait {
    /// The monotonic clock when the run began to wait.
    clock: Duration,
    /// When replay ended, by the admission's clock.
    live_since: SetOnce<Instant>,
}

impl Attempt {
    pub fn new(run: RunId, context: Context, volumes: Arc<Volumes>, activity: Arc<Activity>) -> Self {
        Self {
            state: Mutex::new(context.workflow.as_ref().map(|workflow| workflow.state.clone())),
            admission: Admission::new(context.tenant.clone()),
            tally: Mutex::default(),
            run,
            context,
            volumes,
            activity,
            gateway: None,
            store_gate: OnceLock::new(),
            refusal: OnceLock::new(),
            has_staged: AtomicBool::new(false),
            has_applied: AtomicBool::new(false),
            is_fate_of_changes_noted: AtomicBool::new(false),
            on_progress: None,
            lent: None,
            span: Mutex::default(),
            answer: None,
            began: Instant::now(),
            files: OnceLock::new(),
            resumed: None,
        }
    }

    /// Goes on from where the run stood when it began to wait.
    pub fn restore(&mut self, state: Option<Object>, files: FileState, clock: Duration) {
        self.state = Mutex::new(state);
        self.files = Arc::new(Mutex::new(files.into())).into();
        self.resumed = Some(Box::new(AfterWait { clock, live_since: SetOnce::new() }));
    }

    /// Returns what undoes all that a call does to the run before its first effect.
    pub fn mark(&self) -> impl Fn() {
        let (state, tally) = (self.state(), self.tally.lock().clone());
        move || {
            (*self.state.lock(), *self.tally.lock()) = (state.clone(), tally.clone());
            self.files.get().inspect(|files| *files.lock() = RunFiles::default());
        }
    }

    /// How the run ends, if its own tool has given this output.
    pub fn finished(&self, mut output: Output) -> Finished {
        output.mark_amended(&self.tally.lock().amendments);
        Finished { output, workflow_state: self.state() }
    }

    pub fn is_resumed(&self) -> bool {
        self.resumed.is_some()
    }

    /// Whether calling the tool anew could do something a second time.
    pub fn has_had_effect(&self) -> bool {
        self.is_resumed() || self.admission.has_had_effect()
    }

    pub(super) fn ask_store(&self, ask: impl FnOnce(&dyn StoreGate) -> Result<()>) -> Result<()> {
        let Some(gate) = self.store_gate.get() else { return Ok(()) };
        self.refusal().map_or_else(|| ask(&**gate), Err).inspect_err(|error| drop(self.refusal.set(error.clone())))
    }

    pub(super) fn refusal(&self) -> Option<Error> {
        self.refusal.get().cloned()
    }

    pub(super) fn note_staging(&self) {
        self.has_staged.store(true, Relaxed);
    }

    /// Whether this attempt may have left files in the run's folder: drafts, or a call's `/tmp`.
    pub fn has_staged(&self) -> bool {
        self.has_staged.load(Relaxed)
    }

    pub(super) fn note_applied(&self) {
        self.has_applied.store(true, Relaxed);
        self.admission.note_effect();
    }

    /// Whether staged changes have become real in this attempt.
    pub fn has_applied(&self) -> bool {
        self.has_applied.load(Relaxed)
    }

    /// Of the calls that lead to approved changes, the first to end tells whether they were applied.
    pub fn note_fate_of_changes(&self, failure: Option<&Error>) {
        let is_news = !self.is_fate_of_changes_noted.swap(true, Relaxed) && !self.has_applied();
        if let (true, Some(why), Some(gate)) = (is_news, failure, self.store_gate.get()) {
            gate.note_not_applied(why);
        }
    }

    pub fn files(&self) -> &Arc<Mutex<RunFiles>> {
        self.files.get_or_init(Arc::default)
    }

    /// The guest's monotonic clock, which stands still during a wait.
    pub fn clock(&self) -> Duration {
        self.began.elapsed() + self.resumed.as_ref().map_or(Duration::ZERO, |resumed| resumed.clock)
    }

    /// Marks the end of replay: the answer has reached the call that waited for it.
    pub fn go_live(&self) {
        if let Some(resumed) = &self.resumed {
            let _ = resumed.live_since.set(self.admission.now());
        }
    }

    /// `None` during replay.
    pub fn live_since(&self) -> Option<Instant> {
        self.resumed.as_ref().map_or(Some(self.began), |resumed| resumed.live_since.get().copied())
    }

    pub async fn until_live(&self) -> Instant {
        match &self.resumed {
            Some(resumed) => *resumed.live_since.wait().await,
            None => self.began,
        }
    }

    pub fn state(&self) -> Option<Object> {
        self.state.lock().clone()
    }

    pub(super) fn merge_state(&self, patch: &Object, limit: &Limit<ByteSize>) -> Result<()> {
        let mut merged = self.state().ok_or_else(|| {
            ErrorKind::InvalidContext.because("there is no state to merge into, as the call has no workflow context")
        })?;
        merged.extend(patch.clone());
        let what = "the workflow's state";
        limit.check(json::size(&Value::Object(merged.clone()), what)?, what)?;
        *self.state.lock() = Some(merged);
        Ok(())
    }

    pub(super) fn report(&self, progress: Progress) {
        if let Some(on_progress) = &self.on_progress {
            on_progress(progress);
        }
    }
}

impl EffectGate for Attempt {
    fn before(&self, effect: Effect) -> Result<()> {
        if effect != Effect::Draft {
            self.ask_store(|gate| gate.before_effect())?;
        }
        if effect != Effect::SafeRequest {
            self.admission.note_effect();
        }
        Ok(())
    }

    fn has_unspent_answer(&self) -> bool {
        self.store_gate.get().is_some_and(|gate| gate.has_unspent_answer())
    }
}
