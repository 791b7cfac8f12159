//! What these pin has been stored by a release, or will be. A failure here means that stored runs would break.

use super::journal::{Event, Reply, fingerprint};
use super::run::{Phase, Run};
use super::snapshot::Snapshot;
use super::timeline::Moment;
use super::{decode, encode};
use crate::tool::{Object, WaitKind};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const TIME: &str = "2030-01-02T03:04:05Z";

/// Reads `stored` as a `T`, and writes it again with the same tags.
#[track_caller]
fn assert_round_trip<T: Serialize + DeserializeOwned>(stored: Value) {
    let read: T = serde_json::from_value(stored.clone()).unwrap();
    let bytes = encode(&read).unwrap();
    assert_eq!(bytes[0], 5);
    assert_eq!(json!(decode::<T>(&bytes, |_| None).unwrap()), stored);
}

fn wait() -> Value {
    json!({
        "id": "w1", "kind": "input", "message": "Go on?", "payload": 1, "resume_schema": {}, "tool": "t", "input": 2,
        "expires_at": TIME,
    })
}

#[test]
fn every_phase_keeps_its_tags() {
    let unspent = json!({"wait": wait(), "answer": {"resume": 3}, "by": "ada"});
    let terms = json!({"input": {"n": 1}, "leave_out": ["/a"], "remember": "8h"});
    let finished = json!({"output": {"output": 4}, "workflow_state": {"a": 1}});
    let error = json!({"kind": "cancelled", "message": "m"});
    for phase in [
        json!({"waiting": {"wait": wait(), "parts": {"answer": 1}}}),
        json!({"answered": {"unspent": unspent, "host": "h"}}),
        json!({"answered": {"unspent": {"wait": wait(), "answer": "approve", "terms": terms, "by": "ada"}, "host": "h"}}),
        json!({"running": {"host": "h", "cancelled_by": "bo"}}),
        json!({"applying": {"host": "h", "stage": "s", "finished": finished, "unspent": unspent, "is_approved": true}}),
        json!({"done": finished}),
        json!({"failed": {"error": error, "cancelled_by": "bo", "was_waiting": true}}),
    ] {
        assert_round_trip::<Phase>(phase);
    }
}

#[test]
fn a_run_and_its_moments_keep_their_tags() {
    assert_round_trip::<Run>(json!({
        "id": "0192f0c1-7a00-7000-8000-000000000001", "tenant": "acme", "scope": "s", "tool": "t",
        "caller": "ada", "input_summary": "n: 1",
        "state": {"phase": {"running": {"host": "h", "cancelled_by": null}}, "has_applied": true},
        "started_at": TIME, "updated_at": TIME, "due_at": TIME, "plugins": [{"name": "p", "digest": "d"}],
        "fingerprint": "f", "timeline": {"moments": 1, "bytes": 2, "memory": 4, "waits": 3, "last_input": "i", "last_answer": ["approve", "ada"]},
    }));
    for mut moment in [
        json!({"event": "started", "by": "ada"}),
        json!({"event": "waiting", "wait": "w1", "kind": "changes", "tool": "t", "message": "m", "input": 1, "payload": 2}),
        json!({"event": "answered", "answer": "resumed", "by": "bo", "value": 3}),
        json!({"event": "answered", "answer": "declined", "by": "bo", "reason": "no"}),
        json!({"event": "answered", "answer": "approved", "by": "bo", "input": {}, "left_out": ["/a"], "remember": "run"}),
        json!({"event": "done"}),
        json!({"event": "failed", "error": "expired", "by": null}),
    ] {
        moment["at"] = TIME.into();
        assert_round_trip::<Moment>(moment);
    }
}

#[test]
fn a_snapshot_keeps_its_tags() {
    let (second, none) = (json!({"secs": 1, "nanos": 0}), Value::Null);
    let replay = json!({
        "seed": vec![7; 32], "journal": {"id": 1, "length": 9}, "exchanges": super::network::Settled::default(),
        "time_used": second, "memory": "1.0 MiB", "handles": 8, "canonical_nans": true, "staged": none,
        "tmp": {"kept": "tmp-1"},
        "callee": {"name": "inner", "plugin": none, "continuation": {"start": 2}},
    });
    ["absent", "empty"].into_iter().for_each(|tmp| assert_round_trip::<super::files::TmpState>(json!(tmp)));
    assert_round_trip::<Snapshot>(json!({
        "context": crate::tool::Context::default(), "workflow_state": none, "clock": second, "span": "s",
        "files": super::files::FileState::default(),
        "tally": {
            "nested_calls": 1, "waits": 2, "declines_in_a_row": 3, "declined": [4],
            "amendments": [{"tool": "t", "changed": {"a": 1}, "removed": ["b"], "left_out": ["/c"]}],
        },
        "call": {"name": "outer", "plugin": none, "continuation": {"replay": [1, replay]}},
    }));
}

#[test]
fn a_notice_and_a_remembered_approval_keep_their_tags() {
    let run = "0192f0c1-7a00-7000-8000-000000000001";
    assert_round_trip::<super::notice::Notice>(json!({
        "type": "wait.closed", "timestamp": TIME,
        "data": {
            "run": run, "tenant": "acme", "tool": "t", "caller": "ada", "kind": "approval", "number": 1, "expires_at": TIME,
            "outcome": "failed", "error": "expired", "by": "bo", "request": {"message": "m", "input_summary": "", "input": {}},
        },
    }));
    assert_round_trip::<crate::tool::Remembered>(json!({
        "id": "a1", "tenant": "acme", "tool": "t", "digest": "d", "by": "bo", "run": run, "given_at": TIME, "expires_at": TIME,
    }));
}

/// A journal holds only a hash of each event, so these can never be converted.
#[test]
fn events_keep_their_bytes() {
    let (patch, input) = (Object::from_iter([("a".into(), 1.into())]), json!({"n": 1}));
    for (event, stored) in [
        (Event::Ended(9), json!(["ended", 9])),
        (Event::Context, json!("context")),
        (Event::State, json!("state")),
        (Event::MergeState(&patch), json!(["merge state", {"a": 1}])),
        (Event::Step("s"), json!(["step", "s"])),
        (Event::Call { tool: "t", input: &input }, json!(["call", "t", {"n": 1}])),
        (Event::Wait { kind: WaitKind::Question, message: "m", payload: &input }, json!(["question", "m", {"n": 1}])),
        (Event::WallClock, json!("wall clock")),
        (Event::MonotonicClock, json!("monotonic clock")),
        (Event::Poll { pollables: 2, waits: true }, json!(["poll", 2, true])),
        (
            Event::Request { id: 1, method: "GET", authority: "a", path: "/", body_hash: 2 },
            json!(["http", 1, "GET", "a", "/", 2]),
        ),
        (Event::Response(1), json!(["http response", 1])),
        (Event::RequestAbandoned(1), json!(["http abandoned", 1])),
    ] {
        assert_eq!(fingerprint(&event).unwrap(), fingerprint(&stored).unwrap(), "{stored}");
    }
    assert_round_trip::<Reply>(json!({"Accepted": 1}));
    assert_round_trip::<Reply>(json!({"Declined": "no"}));
}

#[test]
fn a_built_in_call_that_format_4_held_keeps_the_meaning_of_its_paths() {
    let (second, id) = (json!({"secs": 1, "nanos": 0}), "0192f0c1-7a00-7000-8000-000000000001");
    let packed = |stored: Value| rmp_serde::to_vec_named(&stored).unwrap();
    let path = |path: &str| json!({"path": path, "content": "/workspace/a"});
    for (tool, held, meant) in [
        ("workspace_write_file", path("/workspace/a.md"), path("workspace/a.md")),
        ("workspace_delete", path("//workspace"), path("workspace")),
        ("workspace_delete", path("/workspaces/a"), path("/workspaces/a")),
        ("workspace_glob", json!({"pattern": "/workspace/*"}), json!({"pattern": "./workspace/*"})),
        ("workspace_grep", json!({"pattern": "/workspace/a"}), json!({"pattern": "/workspace/a"})),
        ("native", path("/workspace/a.md"), path("/workspace/a.md")),
    ] {
        let inner = json!({"name": tool, "input": held});
        let started = json!({
            "seed": vec![7; 32], "recording": {"entries": [], "pending": 1}, "time_used": second, "memory": 1,
            "exchanges": super::network::Settled::default(), "handles": 8, "callee": inner,
        });
        for checkpoint in [inner, json!({"name": "outer", "input": {}, "started": started})] {
            let stored = json!({
                "context": crate::tool::Context::default(), "clock": second, "checkpoint": checkpoint,
                "footprint": super::files::FileState::default(),
            });
            let mut call = super::v4::snapshot(&packed(stored)).unwrap().call;
            assert_eq!(*call.innermost().continuation.input(), meant, "{tool}");
        }
        let mut wait = wait();
        (wait["kind"], wait["tool"], wait["input"]) = ("approval".into(), tool.into(), held);
        let stored = json!({
            "id": vec![7; 16], "tenant": "acme", "tool": tool, "state": "waiting",
            "started_at": TIME, "updated_at": TIME, "due_at": TIME, "draft": {}, "plugins": [], "is_brief": false,
            "outcome": {"status": "waiting", "run": id, "waiting": wait}, "timeline": [{"event": "done", "at": TIME}],
        });
        let run = super::v4::run(&packed(stored), None).unwrap();
        assert_eq!(run.open_wait().unwrap().input, meant, "{tool}");
    }
}
