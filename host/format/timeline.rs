//! What has happened to a run. The API and `--json` show it in this form too.

use crate::support::text::clipped;
use crate::tool::json::memory_of;
use crate::tool::{Answer, Approval, ErrorKind, Remember, Wait, WaitKind};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::time::SystemTime;

const BRIEF_MESSAGE_BYTES: usize = 200;

/// One entry of a run's timeline.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Moment {
    /// When.
    #[serde(rename = "at", with = "humantime_serde")]
    pub at: SystemTime,
    /// What.
    #[serde(flatten)]
    pub event: Event,
}

/// Something that happened to a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event")]
#[non_exhaustive]
pub enum Event {
    /// It began.
    #[serde(rename = "started")]
    #[non_exhaustive]
    Started {
        /// The credential that it was called with, if any.
        #[serde(rename = "by")]
        by: Option<String>,
    },
    /// It began to wait.
    #[serde(rename = "waiting")]
    #[non_exhaustive]
    Waiting {
        /// The wait's id.
        #[serde(rename = "wait")]
        wait: String,
        /// Why.
        #[serde(rename = "kind")]
        kind: WaitKind,
        /// The tool that waited.
        #[serde(rename = "tool")]
        tool: String,
        /// The wait's message.
        #[serde(rename = "message")]
        message: String,
        /// That tool's input, or null if it is that of the wait before.
        #[serde(rename = "input", default, skip_serializing_if = "Value::is_null")]
        input: Value,
        /// The wait's payload, which for staged changes has the diff.
        #[serde(rename = "payload", default, skip_serializing_if = "Value::is_null")]
        payload: Value,
    },
    /// Its wait was answered.
    #[serde(rename = "answered")]
    #[non_exhaustive]
    Answered {
        /// `approved`, `declined` or `resumed`.
        #[serde(rename = "answer")]
        answer: String,
        /// Who answered.
        #[serde(rename = "by")]
        by: String,
        /// What it was resumed with.
        #[serde(rename = "value", default, skip_serializing_if = "Value::is_null")]
        value: Value,
        /// Why it was declined.
        #[serde(rename = "reason", default, skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
        /// The input that the approver gave in place of the call's own, or null.
        #[serde(rename = "input", default, skip_serializing_if = "Value::is_null")]
        input: Value,
        /// The paths of the staged changes that were left out.
        #[serde(rename = "left_out", default, skip_serializing_if = "Vec::is_empty")]
        left_out: Vec<String>,
        /// For how long further calls were approved too.
        #[serde(rename = "remember", default, skip_serializing_if = "Option::is_none")]
        remember: Option<Remember>,
    },
    /// The staged changes that were approved could not be applied, or not all of them.
    #[serde(rename = "not_applied")]
    #[non_exhaustive]
    NotApplied {
        /// How applying failed.
        #[serde(rename = "error")]
        error: ErrorKind,
        /// What became of the changes.
        #[serde(rename = "message")]
        message: String,
    },
    /// It finished.
    #[serde(rename = "done")]
    Done,
    /// It failed.
    #[serde(rename = "failed")]
    #[non_exhaustive]
    Failed {
        /// How.
        #[serde(rename = "error")]
        error: ErrorKind,
        /// Who cancelled it, if someone did.
        #[serde(rename = "by")]
        by: Option<String>,
    },
}

impl Event {
    pub(crate) fn waiting(wait: &Wait, has_new_input: bool) -> Self {
        Self::Waiting {
            wait: wait.id.clone(),
            kind: wait.kind,
            tool: wait.tool.clone(),
            message: wait.message.clone(),
            input: if has_new_input { wait.input.clone() } else { Value::Null },
            payload: wait.payload.clone(),
        }
    }

    pub(crate) fn answered(answer: &Answer, terms: &Approval, by: &str) -> Self {
        let (value, reason) = match answer {
            Answer::Approve => (Value::Null, None),
            Answer::Decline(reason) => (Value::Null, reason.clone()),
            Answer::Resume(value) => (value.clone(), None),
        };
        let Approval { input, leave_out: left_out, remember } = terms.clone();
        let (answer, input) = (answer.verb().into(), input.unwrap_or_default());
        Self::Answered { answer, by: by.into(), value, reason, input, left_out, remember }
    }

    /// Of the parts that can be large.
    pub(crate) fn memory(&self) -> u64 {
        match self {
            Self::Waiting { message, input, payload, .. } => {
                message.len() as u64 + memory_of(input) + memory_of(payload)
            }
            Self::Answered { value, reason, input, left_out, .. } => {
                let texts: usize = reason.iter().chain(left_out).map(String::len).sum();
                memory_of(value) + memory_of(input) + texts as u64
            }
            _ => 0,
        }
    }

    pub(crate) fn answer(&self) -> Option<Answer> {
        let Self::Answered { answer, value, reason, .. } = self else { return None };
        let all = [Answer::Approve, Answer::Decline(reason.clone()), Answer::Resume(value.clone())];
        all.into_iter().find(|it| it.verb() == answer)
    }
}

impl Moment {
    /// Without the parts that can be megabytes long.
    pub(crate) fn in_brief(mut self) -> Self {
        match &mut self.event {
            Event::Waiting { message, input, payload, .. } => {
                (*message, *input, *payload) = (clipped(message, BRIEF_MESSAGE_BYTES).into(), Value::Null, Value::Null);
            }
            Event::Answered { value, reason, input, left_out, .. } => {
                (*value, *reason, *input, *left_out) = Default::default();
            }
            _ => {}
        }
        self
    }
}
