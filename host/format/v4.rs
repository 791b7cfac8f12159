//! Reads the runs and snapshots of format 4, which held their timelines and journals inside them.
//! Each is stored in today's format at its next change. The field names here are that format's tags.

use super::files::{FileState, TmpState};
use super::journal::{BEGUN, Recording};
use super::network::Settled;
use super::run::{self, HostId, Phase, RunState, State, Timeline, Unspent};
use super::snapshot::{self, Continuation, PausedCall, PluginTool, PluginVersion, Replay, Tally};
use super::staging::{Overlay, Plan};
use super::timeline::{Event, Moment};
use crate::policy::workspace::WorkspacePath;
use crate::tool::{Answer, Approval, Context, Object, Outcome, Output, RunId, TenantId, WaitKind, json};
use bytes::Bytes;
use bytesize::ByteSize;
use serde::Deserialize;
use serde_json::Value;
use std::time::{Duration, SystemTime};

#[derive(Deserialize)]
struct Run {
    id: RunId,
    tenant: TenantId,
    tool: String,
    state: RunState,
    #[serde(with = "humantime_serde")]
    started_at: SystemTime,
    #[serde(with = "humantime_serde")]
    updated_at: SystemTime,
    #[serde(with = "humantime_serde")]
    due_at: SystemTime,
    outcome: Option<Outcome>,
    answer: Option<Answer>,
    timeline: Vec<Moment>,
    draft: Object,
    plugins: Vec<PluginVersion>,
    fingerprint: Option<String>,
    scope: Option<String>,
    is_brief: bool,
}

/// `host` is from the run's row.
pub(crate) fn run(bytes: &[u8], host: Option<HostId>) -> Option<run::Run> {
    let mut old: Run = rmp_serde::from_slice(bytes).ok()?;
    // An approver who edits the call starts from this input.
    if let Some(Outcome::Waiting { waiting: wait, .. }) = &mut old.outcome
        && wait.kind == WaitKind::Approval
    {
        keep_meaning_of_paths(&wait.tool, &mut wait.input);
    }
    let phase = match (old.state, old.outcome, &mut old.timeline[..]) {
        (RunState::Waiting, Some(Outcome::Waiting { waiting: wait, .. }), [.., asked]) => {
            asked.event = Event::waiting(&wait, true);
            Phase::Waiting { wait, parts: old.draft }
        }
        (RunState::Answered, Some(Outcome::Waiting { waiting: wait, .. }), [.., asked, answered]) => {
            let Event::Answered { by, .. } = answered.event.clone() else { return None };
            let answer = old.answer.clone().or(old.is_brief.then_some(Answer::Decline(None)))?;
            asked.event = Event::waiting(&wait, true);
            Phase::Answered { unspent: Unspent { wait: *wait, answer, terms: Approval::default(), by }.into(), host }
        }
        (RunState::Running, ..) => Phase::Running { host: host?, cancelled_by: None },
        (RunState::Done, Some(Outcome::Done { output, state, .. }), _) => {
            Phase::Done(run::Finished { output, workflow_state: state }.into())
        }
        (RunState::Failed, Some(Outcome::Failed { error, .. }), _) => {
            Phase::Failed { error, cancelled_by: None, was_waiting: old.answer.is_none() }
        }
        _ => return None,
    };
    // The one answer that format 4 kept is the latest.
    let answered = old.timeline.iter_mut().rev().find(|moment| matches!(moment.event, Event::Answered { .. }));
    if let Some((moment, answer)) = answered.zip(old.answer)
        && let Event::Answered { by, .. } = moment.event.clone()
    {
        moment.event = Event::answered(&answer, &Approval::default(), &by);
    }
    let waits = old.timeline.iter().filter(|moment| matches!(moment.event, Event::Waiting { .. })).count() as u32;
    let caller = match old.timeline.first() {
        Some(Moment { event: Event::Started { by }, .. }) => by.clone(),
        _ => None,
    };
    let input_summary = if let Phase::Waiting { wait, .. } = &phase { Some(json::summary(&wait.input)) } else { None };
    Some(run::Run {
        caller,
        input_summary,
        id: old.id,
        tenant: old.tenant,
        scope: old.scope,
        tool: old.tool,
        state: State { phase, has_applied: false },
        started_at: old.started_at,
        updated_at: old.updated_at,
        due_at: old.due_at,
        plugins: old.plugins,
        fingerprint: old.fingerprint,
        timeline: Timeline { waits, new_moments: old.timeline, ..Timeline::default() },
        row: Default::default(),
    })
}

#[derive(Deserialize)]
struct Snapshot {
    context: Context,
    state: Option<Object>,
    clock: Duration,
    span: Option<String>,
    footprint: FileState,
    checkpoint: Checkpoint,
    #[serde(default)]
    tally: Tally,
}

#[derive(Deserialize)]
struct Checkpoint {
    name: String,
    plugin: Option<PluginTool>,
    input: Value,
    started: Option<Started>,
    finished: Option<Finished>,
}

#[derive(Deserialize)]
struct Started {
    seed: [u8; 32],
    recording: Journal,
    exchanges: Settled,
    time_used: Duration,
    memory: ByteSize,
    handles: u32,
    staged: Option<Overlay>,
    callee: Option<Box<Checkpoint>>,
}

#[derive(Deserialize)]
struct Journal {
    entries: Bytes,
    /// The fingerprint of the event that the tool waits in.
    pending: u64,
}

#[derive(Deserialize)]
struct Finished {
    output: Output,
    plan: Plan,
}

pub(crate) fn snapshot(bytes: &[u8]) -> Option<snapshot::Snapshot> {
    let Snapshot { context, state, clock, span, footprint, checkpoint, tally } = rmp_serde::from_slice(bytes).ok()?;
    let call = call(checkpoint);
    Some(snapshot::Snapshot { context, workflow_state: state, clock, span, files: footprint, tally, call })
}

fn call(Checkpoint { name, plugin, mut input, started, finished }: Checkpoint) -> PausedCall {
    if plugin.is_none() {
        keep_meaning_of_paths(&name, &mut input);
    }
    let continuation = match (started, finished) {
        (_, Some(Finished { output, plan })) => Continuation::Apply(output.into(), plan.into()),
        (Some(Started { seed, recording, exchanges, time_used, memory, handles, staged, callee }), None) => {
            let entries = [&recording.entries[..], &recording.pending.to_le_bytes(), &[BEGUN]].concat();
            let recording = Recording { id: rand::random(), length: entries.len(), entries, stored: 0 };
            let callee = callee.map(|callee| call(*callee));
            let replay = Replay {
                seed,
                recording,
                exchanges,
                time_used,
                memory,
                handles,
                canonical_nans: false,
                staged,
                tmp: TmpState::Absent,
                callee,
            };
            Continuation::Replay(input, replay.into())
        }
        (None, None) => Continuation::Start(input),
    };
    PausedCall { name, plugin, continuation }
}

/// To the built-in tools of format 4, `/workspace` was a folder in the workspace, and not its root.
fn keep_meaning_of_paths(tool: &str, input: &mut Value) {
    let glob = match tool.strip_prefix("workspace_") {
        Some("glob") => Some("pattern"),
        Some("grep" | "search" | "index") => Some("glob"),
        Some("list" | "stat" | "read_file" | "write_file" | "edit_file" | "mkdir" | "delete" | "index_content") => None,
        _ => return,
    };
    // A glob without a slash would match at any depth.
    for (field, start) in [("path", "")].into_iter().chain(glob.map(|field| (field, "./"))) {
        if let Some(Value::String(written)) = input.get_mut(field)
            && WorkspacePath::starts_at_guests_root(written)
        {
            *written = format!("{start}{}", written.trim_start_matches('/'));
        }
    }
}
