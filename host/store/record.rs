//! What is kept of a run. These types are part of the store's format.

use crate::tool::{Answer, ErrorKind, Object, Outcome, RunId, Schema, TenantId, Wait, WaitKind};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::fmt;
use std::time::SystemTime;

/// Where a stored run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    /// It waits for a person.
    Waiting,
    /// The answer is stored and has had no effect yet, so any host can go on with it.
    Answered,
    /// One host is running it, and it may have had effects.
    Running,
    /// It finished.
    Done,
    /// It failed, or was declined, cancelled, interrupted or left to expire.
    Failed,
}

impl RunState {
    /// Whether the run will never change again.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Failed)
    }
}

impl fmt::Display for RunState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A run that waited, or outlasted its request.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredRun {
    /// Its id.
    pub id: RunId,
    /// Whose it is.
    pub tenant: TenantId,
    /// The tool that was called.
    pub tool: String,
    /// Where it stands.
    pub state: RunState,
    /// When it began.
    #[serde(with = "humantime_serde")]
    pub started_at: SystemTime,
    /// When it last changed.
    #[serde(with = "humantime_serde")]
    pub updated_at: SystemTime,
    /// When it expires or, once it has ended, is cleared.
    #[serde(with = "humantime_serde")]
    pub due_at: SystemTime,
    /// Its latest outcome, unless it is running for the first time.
    pub outcome: Option<Outcome>,
    /// The answer to its latest wait.
    pub answer: Option<Answer>,
    /// What has happened to it, oldest first.
    pub timeline: Vec<Moment>,
    /// The parts of an answer that have come so far.
    pub(crate) draft: Object,
    /// The plugins that it has waited in.
    pub(crate) plugins: Vec<PluginVersion>,
    /// Of a call with an idempotency key: what a retry must repeat.
    pub(crate) fingerprint: Option<String>,
    /// That of the credential that it began with.
    pub(crate) scope: Option<String>,
    /// Whether its large parts are left out. Such a copy is only for looking at.
    pub(crate) is_brief: bool,
    /// What it counts for among the tenant's stored runs.
    #[serde(skip)]
    pub(crate) bytes: i64,
    /// Zero until it is stored.
    #[serde(skip)]
    pub(crate) revision: i64,
    /// The host that is working on it.
    #[serde(skip)]
    pub(crate) owner: Option<String>,
    /// Shared by calls that one approval would cover, or that have one idempotency key.
    #[serde(skip)]
    pub(crate) retry_key: Option<String>,
}

/// One entry of a run's timeline.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Moment {
    /// When.
    #[serde(with = "humantime_serde")]
    pub at: SystemTime,
    /// What.
    #[serde(flatten)]
    pub event: Event,
}

/// Something that happened to a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// It began.
    Started {
        /// The credential that it was called with, if any.
        by: Option<String>,
    },
    /// It began to wait.
    Waiting {
        /// The wait's id.
        wait: String,
        /// Why.
        kind: WaitKind,
        /// The tool that waited.
        tool: String,
        /// The start of the wait's message.
        message: String,
    },
    /// Its wait was answered.
    Answered {
        /// `approved`, `declined` or `resumed`.
        answer: String,
        /// Who answered.
        by: String,
    },
    /// It finished.
    Done,
    /// It failed.
    Failed {
        /// How.
        error: ErrorKind,
        /// Who cancelled it, if someone did.
        by: Option<String>,
    },
}

impl StoredRun {
    /// The run as `--json` and the HTTP API show it: an outcome's fields, with the run's own around them.
    pub(crate) fn to_json(&self) -> Value {
        let outcome = self.outcome.as_ref().filter(|_| !matches!(self.state, RunState::Answered | RunState::Running));
        let mut shown = outcome.map_or_else(|| json!({"status": self.state, "run": self.id}), |outcome| json!(outcome));
        shown["tenant"] = json!(self.tenant);
        shown["tool"] = json!(self.tool);
        shown["revision"] = json!(self.revision);
        shown["started_at"] = json!(humantime::format_rfc3339_millis(self.started_at).to_string());
        shown["timeline"] = json!(self.timeline);
        shown
    }

    /// Without the parts that can be megabytes long.
    pub(super) fn brief(&self) -> Self {
        let mut brief = Self { answer: None, draft: Object::new(), is_brief: true, ..self.clone() };
        match &mut brief.outcome {
            Some(Outcome::Done { output, state, .. }) => (*output, *state) = Default::default(),
            Some(Outcome::Waiting { waiting, .. }) => {
                (waiting.payload, waiting.input, waiting.resume_schema) =
                    (Value::Null, Value::Null, Schema::new(json!({})));
            }
            _ => {}
        }
        brief
    }

    pub(crate) fn note(&mut self, event: Event) {
        self.timeline.push(Moment { at: self.updated_at, event });
    }

    pub(crate) fn last_answered_by(&self) -> Option<&str> {
        self.timeline.iter().rev().find_map(|moment| match &moment.event {
            Event::Answered { by, .. } => Some(by.as_str()),
            _ => None,
        })
    }

    /// The ids of all its waits.
    pub(crate) fn waits(&self) -> impl Iterator<Item = &str> {
        self.timeline.iter().filter_map(|moment| match &moment.event {
            Event::Waiting { wait, .. } => Some(wait.as_str()),
            _ => None,
        })
    }

    /// The wait that is open now.
    pub fn open_wait(&self) -> Option<&Wait> {
        self.last_wait().filter(|_| self.state == RunState::Waiting)
    }

    /// The latest wait of a run that has not ended, answered or not.
    pub(crate) fn last_wait(&self) -> Option<&Wait> {
        match &self.outcome {
            Some(Outcome::Waiting { waiting, .. }) => Some(waiting),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PluginVersion {
    pub name: String,
    pub digest: String,
}
