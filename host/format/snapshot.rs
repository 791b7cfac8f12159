//! All that a waiting run needs to go on.

use super::files::{FileState, TmpState};
use super::journal::Recording;
use super::network::Settled;
use super::staging::{Overlay, Plan};
use crate::policy::Grant;
use crate::tool::{Amendment, Context, Object, Output};
use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeSet;
use std::time::Duration;

#[derive(Serialize, Deserialize)]
pub(crate) struct Snapshot {
    #[serde(rename = "context")]
    pub context: Context,
    #[serde(rename = "workflow_state")]
    pub workflow_state: Option<Object>,
    /// The guests' monotonic clock.
    #[serde(rename = "clock")]
    pub clock: Duration,
    /// The trace context of the span that waited.
    #[serde(rename = "span")]
    pub span: Option<String>,
    #[serde(rename = "files")]
    pub files: FileState,
    #[serde(rename = "tally")]
    pub tally: Tally,
    #[serde(rename = "call")]
    pub call: PausedCall,
}

/// What a run has asked of the host and of people, across all its waits.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    #[serde(rename = "nested_calls")]
    pub nested_calls: u32,
    #[serde(rename = "waits")]
    pub waits: u32,
    #[serde(rename = "declines_in_a_row")]
    pub declines_in_a_row: u32,
    /// The fingerprints of the waits that were declined.
    #[serde(rename = "declined")]
    pub declined: BTreeSet<u64>,
    /// The run's caller is told of these when it ends.
    #[serde(rename = "amendments", default)]
    pub amendments: Vec<Amendment>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PausedCall {
    /// The name that the tool was called by.
    #[serde(rename = "name")]
    pub name: String,
    #[serde(rename = "plugin")]
    pub plugin: Option<PluginTool>,
    #[serde(rename = "continuation")]
    pub continuation: Continuation,
}

/// Stored as a list: the plugin's bytes, the tool's name inside it, and the grant that the call began with.
#[derive(Serialize, Deserialize)]
pub(crate) struct PluginTool(pub PluginVersion, pub String, pub Grant);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PluginVersion {
    #[serde(rename = "name")]
    pub name: String,
    #[serde(rename = "digest")]
    pub digest: String,
}

/// What the answer leads to.
#[derive(Serialize, Deserialize)]
pub(crate) enum Continuation {
    /// The call was held before its tool ran, with this input.
    #[serde(rename = "start")]
    Start(Value),
    /// The tool, given this input, waits in the middle.
    #[serde(rename = "replay")]
    Replay(Value, Box<Replay>),
    /// The tool has ended with this output, and its changes are staged.
    #[serde(rename = "apply")]
    Apply(Box<Output>, Box<Plan>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Replay {
    #[serde(rename = "seed")]
    pub seed: [u8; 32],
    #[serde(rename = "journal")]
    pub recording: Recording,
    #[serde(rename = "exchanges")]
    pub exchanges: Settled,
    #[serde(rename = "time_used")]
    pub time_used: Duration,
    #[serde(rename = "memory")]
    pub memory: ByteSize,
    #[serde(rename = "handles")]
    pub handles: u32,
    /// False only for a call that format 4 stored, which had the CPU's own NaNs.
    #[serde(rename = "canonical_nans")]
    pub canonical_nans: bool,
    #[serde(rename = "staged")]
    pub staged: Option<Overlay>,
    #[serde(rename = "tmp", default)]
    pub tmp: TmpState,
    /// The nested call that this one waits for.
    #[serde(rename = "callee")]
    pub callee: Option<PausedCall>,
}

impl Continuation {
    pub fn input(&self) -> &Value {
        match self {
            Self::Start(input) | Self::Replay(input, _) => input,
            Self::Apply(..) => &Value::Null,
        }
    }
}

impl PausedCall {
    pub fn replay(&self) -> Option<&Replay> {
        if let Continuation::Replay(_, replay) = &self.continuation { Some(replay) } else { None }
    }

    /// This call and those nested in it, outermost first.
    pub fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |call| call.replay()?.callee.as_ref())
    }

    /// The call that itself waits: this one, or the innermost of those nested in it.
    pub fn innermost(&mut self) -> &mut Self {
        if self.chain().count() == 1 {
            return self;
        }
        let Continuation::Replay(_, replay) = &mut self.continuation else { unreachable!("it has a callee") };
        replay.callee.as_mut().expect("it has a callee").innermost()
    }

    /// The journals of this call and those nested in it.
    pub fn recordings_mut(&mut self) -> Vec<&mut Recording> {
        let Continuation::Replay(_, replay) = &mut self.continuation else { return Vec::new() };
        [&mut replay.recording].into_iter().chain(replay.callee.iter_mut().flat_map(Self::recordings_mut)).collect()
    }
}
