//! How a call ends.

use super::{AMENDED_KEY, Amendment, Error, ErrorKind, Object, Wait};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use std::fmt;
use std::str::FromStr;
use std::time::SystemTime;
use uuid::Uuid;

/// Names one run. Ids sort by the time that their runs began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RunId(Uuid);

impl RunId {
    pub(crate) fn starting_at(time: SystemTime) -> Self {
        let millis = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis();
        Self(uuid::Builder::from_unix_timestamp_millis(millis as u64, &rand::random()).into_uuid())
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for RunId {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self, Error> {
        id.parse().map(Self).map_err(|_| {
            ErrorKind::NotFound.because("that is not a run id; a run id is a UUID, as in an outcome's `run`")
        })
    }
}

/// Where a run stands once the host has done all that it can.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "the large one is the usual one")]
pub enum Outcome {
    /// The tool finished.
    Done {
        /// The run.
        run: RunId,
        /// What the tool returned.
        #[serde(flatten)]
        output: Output,
        /// The new state, if the call had a workflow context.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        state: Option<Object>,
    },
    /// The call was refused, or the tool failed.
    Failed {
        /// The run.
        run: RunId,
        /// Why.
        error: Error,
    },
    /// The run is stored, and goes on when a person answers.
    Waiting {
        /// The run.
        run: RunId,
        /// What it waits for.
        waiting: Box<Wait>,
    },
}

impl Outcome {
    /// The run that this is the outcome of.
    pub fn run(&self) -> RunId {
        match self {
            Self::Done { run, .. } | Self::Failed { run, .. } | Self::Waiting { run, .. } => *run,
        }
    }
}

/// What a tool returns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Output {
    /// The full result, for programs.
    #[serde(rename = "output")]
    pub value: Value,
    /// A smaller result that a model sees in place of `value`. With `null`, it sees only the blocks.
    #[serde(rename = "model_output", default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub model_view: Option<Value>,
    /// Further blocks for the model.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub content: Vec<Content>,
    /// Facts about the result, for programs: an upstream server's own, and what the host has to say.
    #[serde(rename = "_meta", default, skip_serializing_if = "Object::is_empty")]
    pub meta: Object,
}

impl Output {
    /// The key in `meta` that is `true` if a secret was taken out.
    pub(crate) const SCRUBBED: &str = "witfold/scrubbed";
    pub(crate) const SCRUBBED_NOTE: &str =
        "Note from the host: [redacted] stands where a credential was taken out, and is not the real text.";

    /// Tells programs and the model that a secret was taken out.
    pub(crate) fn mark_scrubbed(&mut self) {
        self.meta.insert(Self::SCRUBBED.into(), true.into());
        self.content.push(Content::text(Self::SCRUBBED_NOTE));
    }

    /// Tells programs and the model what approvers have changed.
    pub(crate) fn mark_amended(&mut self, amendments: &[Amendment]) {
        if let Some(note) = Amendment::note(amendments) {
            self.meta.insert(AMENDED_KEY.into(), serde_json::json!({"note": note, "changes": amendments}));
            self.content.push(Content::text(note));
        }
    }

    pub(crate) fn amendment_note(&self) -> Option<&str> {
        self.meta.get(AMENDED_KEY)?["note"].as_str()
    }
}

/// By itself, serde reads `null` as if the field were absent.
pub(super) fn present<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(from).map(Some)
}

impl From<Value> for Output {
    fn from(value: Value) -> Self {
        Self { value, ..Self::default() }
    }
}

/// A block of content, in MCP's form.
pub type Content = rmcp::model::ContentBlock;
