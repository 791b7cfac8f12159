//! A stored run as users see it.

use crate::format::run::{Phase, Run, RunState};
use crate::format::snapshot::PluginVersion;
use crate::format::timeline::{Event, Moment};
use crate::tool::{Answer, Outcome, RunId, TenantId, Wait};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::time::SystemTime;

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
    /// The name of the credential that it was called with, if any.
    pub caller: Option<String>,
    /// A short line about the input of its latest wait.
    pub input_summary: Option<String>,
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
    /// Its latest outcome, unless it is running.
    pub outcome: Option<Outcome>,
    /// The answer to its latest wait, for whoever may answer that. Lists leave it out.
    pub answer: Option<Answer>,
    /// What has happened to it, oldest first.
    pub timeline: Vec<Moment>,
    /// The plugins that it has waited in.
    #[serde(skip)]
    pub(crate) plugins: Vec<PluginVersion>,
    #[serde(skip)]
    revision: i64,
}

impl StoredRun {
    pub(crate) fn new(mut run: Run, timeline: Vec<Moment>, shows_answer: bool) -> Self {
        let answered = match run.phase() {
            Phase::Answered { unspent, .. } => {
                Some(Outcome::Waiting { run: run.id, waiting: unspent.wait.clone().into() })
            }
            _ => None,
        };
        Self {
            id: run.id,
            tenant: run.tenant.clone(),
            tool: run.tool.clone(),
            caller: run.caller.take(),
            input_summary: run.input_summary.take(),
            state: run.phase().as_shown(),
            started_at: run.started_at,
            updated_at: run.updated_at,
            due_at: run.due_at,
            plugins: std::mem::take(&mut run.plugins),
            revision: run.row.revision,
            outcome: run.into_outcome().or(answered),
            answer: if shows_answer { latest_answer(&timeline) } else { None },
            timeline,
        }
    }

    /// The wait that is open now.
    pub fn open_wait(&self) -> Option<&Wait> {
        match (self.state, &self.outcome) {
            (RunState::Waiting, Some(Outcome::Waiting { waiting, .. })) => Some(waiting),
            _ => None,
        }
    }

    /// The run as `--json` and the HTTP API show it: an outcome's fields, with the run's own around them.
    pub(crate) fn to_json(&self) -> Value {
        let outcome = self.outcome.as_ref().filter(|_| self.state != RunState::Answered);
        let mut shown = outcome.map_or_else(|| json!({"status": self.state, "run": self.id}), |outcome| json!(outcome));
        shown["tenant"] = json!(self.tenant);
        shown["tool"] = json!(self.tool);
        shown["caller"] = json!(self.caller);
        shown["input_summary"] = json!(self.input_summary);
        shown["revision"] = json!(self.revision);
        shown["started_at"] = json!(humantime::format_rfc3339_millis(self.started_at).to_string());
        shown["timeline"] = json!(self.timeline);
        shown
    }
}

fn latest_answer(timeline: &[Moment]) -> Option<Answer> {
    let mut events = timeline.iter().rev().map(|moment| &moment.event);
    events.find(|event| matches!(event, Event::Waiting { .. } | Event::Answered { .. }))?.answer()
}
