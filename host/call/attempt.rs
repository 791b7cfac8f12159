//! What a call shares with the calls nested in it.

use super::{Broker, Tally};
use crate::files::{RunFiles, Volumes};
use crate::format::files::FileState;
use crate::journal::EffectGate;
use crate::share::Admission;
use crate::tool::{Context, ErrorKind, Object, Result, RunId, json};
use bytesize::ByteSize;
use parking_lot::Mutex;
use serde_json::Value;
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

/// One stretch of a run: from its start or an answer, to its end or a wait.
pub(crate) struct Attempt {
    pub id: RunId,
    pub context: Context,
    pub volumes: Arc<Volumes>,
    /// `None` lets no tool call another.
    pub broker: Option<Arc<dyn Broker>>,
    pub on_progress: Option<OnProgress>,
    /// The trace context of this stretch's span or, until that has begun, of the one that waited.
    pub span: Mutex<Option<String>>,
    /// Who gave the answer that this stretch began with.
    pub answered_by: Option<Box<str>>,
    pub admission: Arc<Admission>,
    pub tally: Mutex<Tally>,
    began: Instant,
    state: Mutex<Option<Object>>,
    footprint: OnceLock<Arc<Mutex<RunFiles>>>,
    resumed: Option<Box<Resumed>>,
}

struct Resumed {
    gate: Arc<dyn EffectGate>,
    /// The monotonic clock when the run began to wait.
    clock: Duration,
    /// When replay ended, by the admission's clock.
    live_since: SetOnce<Instant>,
}

impl Attempt {
    pub fn new(id: RunId, context: Context, volumes: Arc<Volumes>) -> Self {
        Self {
            state: Mutex::new(context.workflow.as_ref().map(|workflow| workflow.state.clone())),
            admission: Admission::new(context.tenant.clone()),
            tally: Mutex::default(),
            id,
            context,
            volumes,
            broker: None,
            on_progress: None,
            span: Mutex::default(),
            answered_by: None,
            began: Instant::now(),
            footprint: OnceLock::new(),
            resumed: None,
        }
    }

    /// Goes on from where the run stood when it began to wait.
    pub fn restore(&mut self, state: Option<Object>, files: FileState, clock: Duration, gate: Arc<dyn EffectGate>) {
        self.state = Mutex::new(state);
        self.footprint = Arc::new(Mutex::new(files.into())).into();
        self.resumed = Some(Box::new(Resumed { gate, clock, live_since: SetOnce::new() }));
    }

    /// Returns what undoes all that a call does to the run before its first effect.
    pub fn mark(&self) -> impl Fn() {
        let (state, tally) = (self.state(), self.tally.lock().clone());
        move || {
            (*self.state.lock(), *self.tally.lock()) = (state.clone(), tally.clone());
            self.footprint.get().inspect(|footprint| *footprint.lock() = RunFiles::default());
        }
    }

    pub fn gate(&self) -> Option<Arc<dyn EffectGate>> {
        self.resumed.as_ref().map(|resumed| resumed.gate.clone())
    }

    pub fn footprint(&self) -> &Arc<Mutex<RunFiles>> {
        self.footprint.get_or_init(Arc::default)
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

    pub(super) fn merge_state(&self, patch: &Object, limit: ByteSize) -> Result<()> {
        let mut merged = self.state().ok_or_else(|| {
            ErrorKind::InvalidContext.because("there is no state to merge into, as the call has no workflow context")
        })?;
        merged.extend(patch.clone());
        let what = "the workflow's state";
        json::check_size(json::size(&Value::Object(merged.clone()), what)?, what, limit, "output")?;
        *self.state.lock() = Some(merged);
        Ok(())
    }

    pub(super) fn report(&self, progress: Progress) {
        if let Some(on_progress) = &self.on_progress {
            on_progress(progress);
        }
    }
}
