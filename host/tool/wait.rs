//! What a run waits for, and the answers that end a wait.

use super::{Changes, ErrorKind, Result, Schema, TenantId};
use crate::support::text::{one_line, printable};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::fmt;
use std::time::SystemTime;

/// One question to a person. An answer goes to its `id`, and counts once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Wait {
    /// Whoever knows this can answer, so keep it from models.
    pub id: String,
    /// Why the run waits.
    pub kind: WaitKind,
    /// The host's words for an approval or changes, and otherwise the tool's.
    pub message: String,
    /// What the tool passed to `suspend`, or the [`Changes`].
    pub payload: Value,
    /// What the answer must look like.
    pub resume_schema: Schema,
    /// The tool that waits, which may be one that the run's own tool called.
    pub tool: String,
    /// That tool's input, after repair and defaults.
    pub input: Value,
    /// When the run fails if nobody has answered.
    #[serde(with = "humantime_serde")]
    pub expires_at: SystemTime,
}

/// Why a run waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WaitKind {
    /// The host holds the call, and none of the tool's code has run.
    Approval,
    /// The tool suspended.
    Input,
    /// The tool has ended, and its file changes are staged.
    Changes,
    /// The tool asks its user.
    Question,
}

impl WaitKind {
    /// Whether the answer is yes or no, and not a value.
    pub fn is_approved_or_declined(self) -> bool {
        matches!(self, Self::Approval | Self::Changes)
    }

    /// What a tool that waits so is said to do.
    pub(crate) fn need(self) -> &'static str {
        match self {
            Self::Approval => "needs approval before it runs",
            Self::Input => "is suspended and needs an answer",
            Self::Changes => "has changed files, and the changes need approval before they are real",
            Self::Question => "has a question",
        }
    }

    /// The lines that a wait's message and payload add to its account, each after a line break.
    pub(crate) fn particulars(self, message: &str, payload: &Value) -> String {
        let mut lines = String::new();
        if self.is_approved_or_declined() {
            // The first line of the host's own message says no more than the kind does.
            message.lines().skip(1).for_each(|note| lines.push_str(&format!("\n{}", printable(note))));
        }
        if let Some(changes) = self.changes_in(payload) {
            lines.push_str(&format!("\n{changes}"));
        } else if self != Self::Approval {
            lines.push_str("\nThe tool says (witfold has not checked this):");
            let payload = (!payload.is_null()).then(|| payload.to_string());
            for line in message.lines().chain(payload.as_deref()) {
                lines.push_str(&format!("\n> {}", printable(line)));
            }
        }
        lines
    }

    fn changes_in(self, payload: &Value) -> Option<Changes> {
        (self == Self::Changes).then(|| Changes::deserialize(payload).ok())?
    }
}

impl fmt::Display for WaitKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A person's answer to a wait.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// Lets a held call run, or applies staged changes.
    Approve,
    /// Refuses any kind of wait, with a reason or without.
    Decline(Option<String>),
    /// The value that a suspended or asking tool goes on with.
    Resume(Value),
}

impl Wait {
    /// The host's account of the wait for a person, with the tool's own words marked as such.
    pub fn account(&self, tenant: &TenantId) -> String {
        let (tool, input) = (&self.tool, self.input.to_string());
        let (tenant, input) = (one_line(tenant.as_str()), one_line(&input));
        let need = self.kind.need();
        format!(
            "{tool} {need}.\nTenant: {tenant}\nInput: {input}{}",
            self.kind.particulars(&self.message, &self.payload)
        )
    }

    /// The payload, if this wait is for staged changes.
    pub fn changes(&self) -> Option<Changes> {
        self.kind.changes_in(&self.payload)
    }

    /// The answer as the tool will get it, if it is one that this wait takes.
    pub(crate) fn accept(&self, answer: Answer) -> Result<Answer> {
        let refuse = |advice: &str| {
            Err(ErrorKind::InvalidInput.because(format!("this wait is of kind {}: {advice}", self.kind)))
        };
        match (self.kind.is_approved_or_declined(), answer) {
            (true, Answer::Resume(_)) => refuse("approve or decline it"),
            (false, Answer::Approve) => refuse("resume it with a value, or decline it"),
            (_, Answer::Resume(mut value)) => {
                let given = value.clone();
                self.resume_schema.repair(&mut value);
                if is_yes_by_default(&given, &value, is_blank(&given)) {
                    return refuse("an empty answer or a null would say yes by the tool's default, so give each field");
                }
                self.resume_schema.validate(&value, ErrorKind::InvalidInput, "the answer")?;
                Ok(Answer::Resume(value))
            }
            (_, answer) => Ok(answer),
        }
    }
}

fn is_blank(answer: &Value) -> bool {
    answer.is_null() || answer.as_object().is_some_and(|fields| fields.values().all(is_blank))
}

/// Whether a default has put `true` in the place of a null, or anywhere in an answer that says nothing.
fn is_yes_by_default(given: &Value, filled: &Value, says_nothing: bool) -> bool {
    match filled {
        Value::Bool(true) => given.is_null(),
        Value::Object(fields) => fields.iter().any(|(name, field)| {
            (says_nothing || given.get(name).is_some()) && is_yes_by_default(&given[name], field, says_nothing)
        }),
        _ => false,
    }
}

impl Answer {
    pub(crate) fn without_value(&self) -> Self {
        match self {
            Self::Approve => Self::Approve,
            Self::Decline(_) => Self::Decline(None),
            Self::Resume(_) => Self::Resume(Value::Null),
        }
    }

    /// What the person did, without the value or the reason.
    pub(crate) fn verb(&self) -> &'static str {
        match self {
            Self::Approve => "approved",
            Self::Decline(_) => "declined",
            Self::Resume(_) => "resumed",
        }
    }
}
