//! What an approver can add to a yes, and how the caller is told of it.

use super::{Error, ErrorKind, Object, Result, RunId, TenantId, Wait};
use crate::support::text::{clipped, one_line};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

/// A model has to read the note. Programs get all of it beside that.
const MAX_NOTE_BYTES: usize = 2000;
const MAX_NOTED_VALUE_BYTES: usize = 300;

/// The terms of a yes. The default has none, and is the same as [`Answer::Approve`](super::Answer::Approve).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use]
pub struct Approval {
    /// The whole input that a held call gets in place of its own.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "super::outcome::present")]
    pub input: Option<Value>,
    /// The paths of staged changes that are not applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leave_out: Vec<String>,
    /// For how long further calls of the tool are approved too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remember: Option<Remember>,
}

impl Approval {
    /// Replaces the held call's input.
    pub fn input(self, input: Value) -> Self {
        Self { input: Some(input), ..self }
    }

    /// Leaves out the change of a file, or all those in a folder.
    pub fn leave_out(mut self, path: impl Into<String>) -> Self {
        self.leave_out.push(path.into());
        self
    }

    /// Also approves further calls of the tool.
    pub fn remember(self, remember: Remember) -> Self {
        Self { remember: Some(remember), ..self }
    }

    pub(crate) fn is_plain(&self) -> bool {
        *self == Self::default()
    }
}

/// How long an approval lasts. As text, it is `run` or a duration such as `8h`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Remember {
    /// Until the run ends.
    Run,
    /// For all of the tenant's runs, as far as the operator allows.
    For(Duration),
}

impl FromStr for Remember {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match humantime::parse_duration(text) {
            Ok(duration) => Ok(Self::For(duration)),
            Err(_) if text == "run" => Ok(Self::Run),
            Err(_) => Err(ErrorKind::InvalidInput.because("`remember` is `run`, or a duration such as 30m or 8h")),
        }
    }
}

impl fmt::Display for Remember {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Run => f.write_str("run"),
            Self::For(duration) => humantime::format_duration(*duration).fmt(f),
        }
    }
}

impl TryFrom<String> for Remember {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Remember> for String {
    fn from(remember: Remember) -> Self {
        remember.to_string()
    }
}

/// A yes that also covers later calls of one tool, with any input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Remembered {
    /// Names it in lists and in the audit log.
    pub id: String,
    /// Whose calls it covers.
    pub tenant: TenantId,
    /// The tool.
    pub tool: String,
    /// The SHA-256 of the tool's plugin or, if it has none, of its definition.
    pub digest: String,
    /// Who gave it.
    pub by: String,
    /// The run that it was given in.
    pub run: RunId,
    /// When it was given.
    #[serde(with = "humantime_serde")]
    pub given_at: SystemTime,
    /// `None` if it covers only that run.
    #[serde(with = "humantime_serde")]
    pub expires_at: Option<SystemTime>,
}

/// How what an approver let through differs from what was asked.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Amendment {
    pub tool: String,
    /// The fields of the input that have new values.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub changed: Object,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
}

impl Amendment {
    /// `None` if the approval takes the wait as it is.
    pub fn of(wait: &Wait, approval: &Approval) -> Option<Self> {
        let mut amendment = Self { tool: wait.tool.clone(), left_out: approval.leave_out.clone(), ..Self::default() };
        if let (Value::Object(old), Some(Value::Object(new))) = (&wait.input, &approval.input) {
            let changed = new.iter().filter(|(name, value)| old.get(*name) != Some(value));
            amendment.changed = changed.map(|(name, value)| (name.clone(), value.clone())).collect();
            amendment.removed = old.keys().filter(|name| !new.contains_key(*name)).cloned().collect();
        }
        (approval.input.is_some() || !amendment.left_out.is_empty()).then_some(amendment)
    }

    /// For a model or a person. `None` if there is nothing to tell.
    pub fn note(all: &[Self]) -> Option<String> {
        let mut note = None;
        all.iter().for_each(|amendment| amendment.add_to(&mut note));
        note
    }

    pub fn add_to(&self, note: &mut Option<String>) {
        let longer = format!("{} {}", note.as_deref().unwrap_or("Note from the host:"), self.sentence());
        *note = Some(clipped(&longer, 4 * MAX_NOTE_BYTES).into());
    }

    fn sentence(&self) -> String {
        let Self { tool, changed, removed, left_out } = self;
        let listed = |parts: Vec<String>| one_line(&clipped(&parts.join(", "), MAX_NOTE_BYTES)).into_owned();
        if !left_out.is_empty() {
            let paths = listed(left_out.iter().map(|path| Value::from(&**path).to_string()).collect());
            let count = left_out.len();
            return format!("A person left out {count} of the changes of {tool}, which were not applied: {paths}.");
        }
        let changed = changed
            .iter()
            .map(|(name, value)| format!("`{name}` is now {}", clipped(&value.to_string(), MAX_NOTED_VALUE_BYTES)));
        let edits = listed(changed.chain(removed.iter().map(|name| format!("`{name}` was removed"))).collect());
        format!("A person changed the input of {tool} before approving it: {edits}.")
    }
}
