//! Where a run stands. `runs/state.rs` has the ways from one [`Phase`] to the next.

use super::snapshot::PluginVersion;
use super::timeline::Moment;
use crate::tool::{Answer, Approval, Error, Object, Outcome, Output, RunId, Schema, TenantId, Wait};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::fmt;
use std::time::SystemTime;

/// Names a host for as long as it has the store open.
pub(crate) type HostId = String;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    #[serde(rename = "id")]
    pub id: RunId,
    #[serde(rename = "tenant")]
    pub tenant: TenantId,
    /// That of the credential that it began with.
    #[serde(rename = "scope")]
    pub scope: Option<String>,
    #[serde(rename = "tool")]
    pub tool: String,
    /// The name of the credential that it began with.
    #[serde(rename = "caller", default)]
    pub caller: Option<String>,
    /// Of the latest wait's input.
    #[serde(rename = "input_summary", default)]
    pub input_summary: Option<String>,
    #[serde(rename = "state")]
    pub state: State,
    #[serde(rename = "started_at", with = "humantime_serde")]
    pub started_at: SystemTime,
    #[serde(rename = "updated_at", with = "humantime_serde")]
    pub updated_at: SystemTime,
    /// When it expires or, once it has ended, is cleared.
    #[serde(rename = "due_at", with = "humantime_serde")]
    pub due_at: SystemTime,
    /// The plugins that it has waited in.
    #[serde(rename = "plugins")]
    pub plugins: Vec<PluginVersion>,
    /// Of a call with an idempotency key: what a retry must repeat.
    #[serde(rename = "fingerprint")]
    pub fingerprint: Option<String>,
    #[serde(rename = "timeline")]
    pub timeline: Timeline,
    #[serde(skip)]
    pub row: Columns,
}

/// What is needed to add to a run's timeline without reading it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Timeline {
    #[serde(rename = "moments")]
    pub stored_moments: u32,
    #[serde(rename = "bytes")]
    pub stored_bytes: u64,
    /// What its inputs, payloads and answers take once they are read.
    #[serde(rename = "memory")]
    pub memory: u64,
    #[serde(rename = "waits")]
    pub waits: u32,
    /// The digest of the latest wait's input.
    #[serde(rename = "last_input")]
    pub last_input: Option<String>,
    /// The answer to the latest wait, without its value, and who gave it.
    #[serde(rename = "last_answer")]
    pub last_answer: Option<(Answer, String)>,
    /// What approvers have changed, for the caller of a run that fails, however it does.
    #[serde(rename = "amended", default, skip_serializing_if = "Option::is_none")]
    pub note_of_amendments: Option<String>,
    /// These get their rows when the run is next stored.
    #[serde(skip)]
    pub new_moments: Vec<Moment>,
}

/// What the run's row says besides.
#[derive(Clone, Debug, Default)]
pub(crate) struct Columns {
    /// Zero until it is stored.
    pub revision: i64,
    /// What it counts for among the tenant's stored runs.
    pub bytes: i64,
    /// Shared by calls that one approval would cover, or that have one idempotency key.
    pub retry_key: Option<String>,
    /// Whether the run's large parts may be left out. Such a copy is only for looking at.
    pub is_brief: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct State {
    #[serde(rename = "phase")]
    pub phase: Phase,
    /// Whether staged changes of the run have become real.
    #[serde(rename = "has_applied")]
    pub has_applied: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Phase {
    /// A person must answer.
    #[serde(rename = "waiting")]
    Waiting {
        #[serde(rename = "wait")]
        wait: Box<Wait>,
        /// The parts of an answer that have come so far.
        #[serde(rename = "parts")]
        parts: Object,
    },
    /// The answer has had no effect yet, so any host can go on with it.
    #[serde(rename = "answered")]
    Answered {
        #[serde(rename = "unspent")]
        unspent: Box<Unspent>,
        #[serde(rename = "host")]
        host: Option<HostId>,
    },
    /// It may be having effects, so no other host can go on with it.
    #[serde(rename = "running")]
    Running {
        #[serde(rename = "host")]
        host: HostId,
        /// Set once someone has told the host to stop.
        #[serde(rename = "cancelled_by")]
        cancelled_by: Option<String>,
    },
    /// Staged changes are becoming real. If the host dies, the disk tells whether they did.
    #[serde(rename = "applying")]
    Applying {
        #[serde(rename = "host")]
        host: HostId,
        #[serde(rename = "stage")]
        stage: String,
        /// How the run ends once they have, unless they are a nested call's.
        #[serde(rename = "finished")]
        finished: Option<Box<Finished>>,
        #[serde(rename = "unspent")]
        unspent: Option<Box<Unspent>>,
        /// Whether these are the changes that the latest answer approved, and not ones that a rule let through.
        #[serde(rename = "is_approved")]
        is_approved: bool,
    },
    #[serde(rename = "done")]
    Done(Box<Finished>),
    #[serde(rename = "failed")]
    Failed {
        #[serde(rename = "error")]
        error: Error,
        #[serde(rename = "cancelled_by")]
        cancelled_by: Option<String>,
        /// Whether it ended while a wait was open.
        #[serde(rename = "was_waiting")]
        was_waiting: bool,
    },
}

/// An answer that has had no effect yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unspent {
    #[serde(rename = "wait")]
    pub wait: Wait,
    #[serde(rename = "answer")]
    pub answer: Answer,
    /// Checked, and with all that must be left out.
    #[serde(rename = "terms", default, skip_serializing_if = "Approval::is_plain")]
    pub terms: Approval,
    #[serde(rename = "by")]
    pub by: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finished {
    #[serde(rename = "output")]
    pub output: Output,
    #[serde(rename = "workflow_state")]
    pub workflow_state: Option<Object>,
}

/// Where a stored run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum RunState {
    /// It waits for a person.
    #[serde(rename = "waiting")]
    Waiting,
    /// The answer is stored and has had no effect yet, so any host can go on with it.
    #[serde(rename = "answered")]
    Answered,
    /// One host is running it, and it may have had effects.
    #[serde(rename = "running")]
    Running,
    /// It finished.
    #[serde(rename = "done")]
    Done,
    /// It failed, or was declined, cancelled, interrupted or left to expire.
    #[serde(rename = "failed")]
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
        self.serialize(f)
    }
}

impl Phase {
    pub fn as_shown(&self) -> RunState {
        match self {
            Self::Waiting { .. } => RunState::Waiting,
            Self::Answered { .. } => RunState::Answered,
            Self::Running { .. } | Self::Applying { .. } => RunState::Running,
            Self::Done(_) => RunState::Done,
            Self::Failed { .. } => RunState::Failed,
        }
    }

    /// The host that is working on the run, or was when it died.
    pub fn host(&self) -> Option<&str> {
        match self {
            Self::Answered { host, .. } => host.as_deref(),
            Self::Running { host, .. } | Self::Applying { host, .. } => Some(host),
            _ => None,
        }
    }

    pub fn unspent(&self) -> Option<&Unspent> {
        match self {
            Self::Answered { unspent, .. } => Some(unspent),
            Self::Applying { unspent, .. } => unspent.as_deref(),
            _ => None,
        }
    }
}

impl Finished {
    pub fn into_outcome(self, run: RunId) -> Outcome {
        Outcome::Done { run, output: self.output, state: self.workflow_state }
    }
}

impl Run {
    pub fn phase(&self) -> &Phase {
        &self.state.phase
    }

    pub fn has_ended(&self) -> bool {
        self.phase().as_shown().has_ended()
    }

    pub fn open_wait(&self) -> Option<&Wait> {
        if let Phase::Waiting { wait, .. } = self.phase() { Some(wait) } else { None }
    }

    /// The wait that is open, or whose answer has had no effect yet.
    pub fn latest_wait(&self) -> Option<&Wait> {
        self.open_wait().or_else(|| Some(&self.phase().unspent()?.wait))
    }

    /// `None` while it is up to a host to go on.
    pub fn into_outcome(self) -> Option<Outcome> {
        match self.state.phase {
            Phase::Waiting { wait, .. } => Some(Outcome::Waiting { run: self.id, waiting: wait }),
            Phase::Done(finished) => Some(finished.into_outcome(self.id)),
            Phase::Failed { error, .. } => Some(Outcome::Failed { run: self.id, error }),
            _ => None,
        }
    }

    /// Without the parts that can be megabytes long.
    pub fn in_brief(mut self) -> Self {
        let shorten = |wait: &mut Wait| {
            (wait.payload, wait.input, wait.resume_schema) = (Value::Null, Value::Null, Schema::new(json!({})));
        };
        match &mut self.state.phase {
            Phase::Waiting { wait, parts } => {
                shorten(wait);
                parts.clear();
            }
            Phase::Answered { unspent, .. } => {
                shorten(&mut unspent.wait);
                (unspent.answer, unspent.terms) = (Answer::Decline(None), Approval::default());
            }
            Phase::Applying { finished, unspent, .. } => (*finished, *unspent) = (None, None),
            Phase::Done(finished) => **finished = Finished::default(),
            Phase::Running { .. } | Phase::Failed { .. } => {}
        }
        self
    }
}
