//! What is kept of a call while it waits. These types are part of the store's format.

use super::BoundTool;
use crate::format::files::FileState;
use crate::format::staging::{Overlay, Plan};
use crate::journal::Recording;
use crate::network::Settled;
use crate::policy::{Grant, Unevaluated};
use crate::store::PluginVersion;
use crate::tool::{Answer, Error, ErrorKind, Output, Schema, Wait, WaitKind};
use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::time::{Duration, SystemTime};

/// Why a call gave no output.
pub(crate) enum Stop {
    Failed(Error),
    Waiting(Box<Paused>),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// A wait that is not stored yet.
pub(crate) struct Paused {
    pub wait: Wait,
    pub checkpoint: Checkpoint,
    pub footprint: FileState,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    /// The name that the tool was called by.
    pub name: String,
    /// For a plugin's tool: its bytes, its name inside the plugin, and the grant that it began with.
    pub plugin: Option<(PluginVersion, String, Grant)>,
    pub input: Value,
    /// Present if the call waits in the middle of its tool.
    pub started: Option<Started>,
    /// Present if the call waits for its changes to be approved.
    pub finished: Option<Box<Finished>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Finished {
    pub output: Output,
    pub plan: Plan,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Started {
    pub seed: [u8; 32],
    pub recording: Recording,
    pub exchanges: Settled,
    pub time_used: Duration,
    pub memory: ByteSize,
    pub handles: u32,
    pub staged: Option<Overlay>,
    /// The nested call that this one waits for.
    pub callee: Option<Box<Checkpoint>>,
}

impl Checkpoint {
    pub fn new(tool: &BoundTool, input: Value, started: Option<Started>) -> Self {
        let plugin = tool.plugin.clone().zip(tool.authority.as_ref());
        Self {
            name: tool.spec.name.clone(),
            plugin: plugin
                .map(|(version, authority)| (version, tool.tool.spec().name.clone(), authority.first_grant().clone())),
            input,
            started,
            finished: None,
        }
    }

    /// This call and those nested in it, outermost first.
    pub fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |call| call.started.as_ref()?.callee.as_deref())
    }
}

impl Paused {
    /// For when this cannot be stored. `busy` invites a retry, so it is kept only if no code has run.
    pub fn explains_failure(&self) -> impl Fn(Error) -> Error + use<> {
        let has_run = self.checkpoint.started.is_some() || self.checkpoint.finished.is_some();
        move |error| match error.kind {
            ErrorKind::Busy if has_run => ErrorKind::Interrupted
                .because(format!("the call may have had effects, but cannot wait, as {}", error.message)),
            _ => error,
        }
    }

    /// A call held before any of its code runs.
    pub fn for_approval(tool: &BoundTool, input: Value, rule: Option<Unevaluated>) -> Self {
        let message = format!("{} needs approval before it runs.{}", tool.spec.name, note_on(rule));
        Self {
            wait: new_wait(tool, &input, WaitKind::Approval, message, Value::Null, None),
            checkpoint: Checkpoint::new(tool, input, None),
            footprint: FileState::default(),
        }
    }
}

/// A further line for the host's message, if a rule failed.
pub(super) fn note_on(rule: Option<Unevaluated>) -> String {
    rule.map_or(String::new(), |why| format!("\nThe operator's rule could not decide this, as {why}."))
}

pub(super) fn new_wait(
    tool: &BoundTool,
    input: &Value,
    kind: WaitKind,
    message: String,
    payload: Value,
    schema: Option<Schema>,
) -> Wait {
    Wait {
        id: format!("w{}", hex::encode(rand::random::<[u8; 12]>())),
        kind,
        message,
        payload,
        resume_schema: schema.unwrap_or_else(|| Schema::new(serde_json::json!({}))),
        tool: tool.spec.name.clone(),
        input: input.clone(),
        expires_at: SystemTime::now() + tool.policy.runs.expire,
    }
}

/// A stored call and the answer that it, or a call nested in it, waited for.
pub(crate) struct Resumption {
    pub checkpoint: Checkpoint,
    pub kind: WaitKind,
    pub answer: Answer,
}

/// What ends the event that a resumed call waited in.
pub(super) enum Pending {
    Answer(Answer),
    Callee(Box<Resumption>),
}

impl Resumption {
    /// `None` if the call had not begun.
    pub(super) fn split(self) -> Option<(Started, Pending)> {
        let Self { checkpoint, kind, answer } = self;
        let mut started = checkpoint.started?;
        let pending = match started.callee.take() {
            Some(callee) => Pending::Callee(Self { checkpoint: *callee, kind, answer }.into()),
            None => Pending::Answer(answer),
        };
        Some((started, pending))
    }
}
