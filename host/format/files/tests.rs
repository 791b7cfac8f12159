//! Pins the bytes of all that the file layer stores. They are written here as JSON, which has one form in MessagePack.

use super::*;
use crate::format::file_events::*;
use crate::format::staging::*;
use crate::tool::ErrorKind;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::time::Duration;

/// Stands for 32 bytes of `x`, as JSON has no binary type.
const BINARY: &str = "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx";

fn bytes(json: &Value) -> Vec<u8> {
    // Nor has it numbers for keys.
    let edits: [(&[u8], &[u8]); 2] = [(b"\xd9\x20xxxx", b"\xc4\x20xxxx"), (b"\xa2#1", b"\x01")];
    let mut bytes = rmp_serde::to_vec(json).unwrap();
    for (old, new) in edits {
        while let Some(at) = memchr::memmem::find(&bytes, old) {
            bytes.splice(at..at + old.len(), new.iter().copied());
        }
    }
    bytes
}

/// Checks that what is stored as `old` is read, and stored again as `new`.
#[track_caller]
fn converted<T: Serialize + DeserializeOwned>(old: &Value, new: &Value) -> T {
    let value = rmp_serde::from_slice(&bytes(old)).unwrap();
    assert_eq!(
        rmp_serde::to_vec_named(&value).unwrap().escape_ascii().to_string(),
        bytes(new).escape_ascii().to_string()
    );
    value
}

#[track_caller]
fn pinned<T: Serialize + DeserializeOwned>(stored: Value) -> T {
    converted(&stored, &stored)
}

fn time(seconds: u64) -> Value {
    json!({"secs_since_epoch": seconds, "nanos_since_epoch": 0})
}

fn version_without_digest() -> Value {
    json!({"kind": "File", "size": 3, "inode": 4, "modified": time(5), "changed": time(6)})
}

fn version() -> Value {
    let mut version = version_without_digest();
    version["sha256"] = BINARY.into();
    version
}

fn mode() -> Value {
    json!({"read": true, "write": false, "create": false, "exclusive": false, "truncate": false, "folder": false, "follow": true})
}

#[test]
fn a_runs_files_keep_their_bytes() {
    let state: FileState = pinned(json!({
        "handles": {"#1": {"depth": 1, "mount": 2, "place": "w/a", "kind": "File", "mode": mode()}},
        "deleted": [[[2, 3], BINARY]],
        "next_handle": 3,
        "seen": {"w/a": version(), "w/b": null, "w/c": version_without_digest()},
    }));
    let digests = state.reads.paths.values().map(|read| read.version.map(|version| version.digest.map(|it| it.0)));
    assert_eq!(Vec::from_iter(digests), [Some(Some([b'x'; 32])), None, Some(None)]);
}

#[test]
fn a_runs_files_of_format_4_are_read() {
    let handle = json!({"depth": 0, "mount": 1, "place": null, "kind": "Folder", "mode": mode()});
    let mut old_handle = handle.clone();
    old_handle["held_over"] = true.into();
    let state = |handle, seen| json!({"handles": {"#1": handle}, "deleted": [], "next_handle": 1, "seen": seen});
    let old =
        json!({"a": {"version": [4, 3, time(5)], "before_wait": true}, "b": {"version": null, "before_wait": true}});
    let new = json!({"a": {"kind": "File", "size": 3, "inode": 4, "modified": time(5), "changed": null}, "b": null});
    let new = state(handle.clone(), new);
    converted::<FileState>(&state(old_handle, old), &new);
    pinned::<FileState>(new);
    assert!(rmp_serde::from_slice::<FileState>(&bytes(&state(handle, json!({"a": {"size": 1}})))).is_err());
}

#[test]
fn overlays_plans_and_records_keep_their_bytes_with_and_without_what_format_4_lacks() {
    for version in [version(), version_without_digest()] {
        pinned::<Overlay>(json!({
            "id": "a1",
            "removed": ["gone"],
            "placed": {"d": {"kind": "Folder", "source": {"Draft": 1}}, "l": {"kind": "Link", "source": {"Real": "gone"}}},
            "edited": {"a": 2},
            "seen": {"a": version, "missing": null},
            "last_draft": 2,
            "path_bytes": 7,
        }));
        let plan = json!({"stage": "a1", "root": "workspaces/acme", "steps": {
            "a": {"before": version, "after": {"Draft": 2}, "mode_of": "a"},
            "d": {"before": null, "after": {"Folder": {"mode": 493}}},
            "gone": {"before": version, "after": null},
            "l": {"before": null, "after": {"Moved": "gone"}},
        }});
        let record = |drafts| json!({"anchor": "w", "below": "b", "drafts": drafts, "plan": plan});
        let old = bytes(&json!({"anchor": "w", "below": "b", "plan": plan}));
        for (stored, again) in [(bytes(&record(json!("s"))), record(json!("s"))), (old, record(Value::Null))] {
            assert_eq!(ApplyRecord::decode(&stored).unwrap().encode().unwrap(), bytes(&again));
        }
    }
}

#[test]
fn what_applying_leaves_on_disk_keeps_its_names() {
    assert_eq!((PHASES, Ending::ALL.map(Ending::extension)), (["gather", "clear", "place"], ["applied", "overtaken"]));
    let names = [holding_folder("a1"), held_name(7, "d/a.txt"), conflict_folder("a1")];
    assert_eq!(names, [".witfold-draft-a1", "7-a.txt", "witfold-conflict-a1"]);
}

#[test]
fn file_events_keep_their_bytes() {
    use {HandleOperation as Handle, PathOperation as Path};
    let mode = rmp_serde::from_slice(&bytes(&mode())).unwrap();
    for (operation, stored) in [
        (Path::Open(mode), json!(["open", [true, false, false, false, false, false, true]])),
        (Path::Stat { follow: true }, json!(["stat", true])),
        (Path::List, json!("list")),
        (Path::ReadLink, json!("read link")),
        (Path::FollowLinks, json!("follow links")),
        (Path::Change(Change::CreateFolder), json!("CreateFolder")),
        (Path::Change(Change::RemoveFolder), json!("RemoveFolder")),
        (Path::Change(Change::RemoveFile), json!("RemoveFile")),
        (Path::Rename { to_folder: Node::Open(2), to_path: "b" }, json!(["rename", {"Open": 2}, "b"])),
        (Path::Link, json!("link")),
    ] {
        let event = PathEvent(operation, Node::Root(1), "a");
        assert_eq!(rmp_serde::to_vec(&event).unwrap(), bytes(&json!([stored, {"Root": 1}, "a"])), "{stored}");
    }
    let at = Some(NewTime::At(SystemTime::UNIX_EPOCH + Duration::from_secs(5)));
    for (operation, stored) in [
        (Handle::Stat, json!("stat")),
        (Handle::Read { offset: 1, len: 2 }, json!(["read", 1, 2])),
        (Handle::Edit(&Edit::Write { offset: 1, bytes: BINARY.into() }), json!({"Write": [1, BINARY]})),
        (Handle::Edit(&Edit::Append(BINARY.into())), json!({"Append": BINARY})),
        (Handle::Edit(&Edit::Resize(1)), json!({"Resize": 1})),
        (
            Handle::Edit(&Edit::Times { accessed: Some(NewTime::Now), modified: at }),
            json!({"Times": ["Now", {"At": [5, 0]}]}),
        ),
        (Handle::Sync, json!("sync")),
    ] {
        assert_eq!(rmp_serde::to_vec(&HandleEvent(operation, 3)).unwrap(), bytes(&json!([stored, 3])), "{stored}");
    }
}

#[test]
fn the_results_of_file_events_keep_their_bytes() {
    pinned::<Stat>(json!({
        "kind": "Special", "size": 1, "links": 2, "identity": [3, 4], "accessed": time(5), "modified": time(6), "changed": time(7),
    }));
    pinned::<Entry>(json!({"name": "a", "kind": "Link"}));
    let reason = json!(ErrorKind::Denied.because("no"));
    pinned::<Vec<FileError>>(json!([{"Failed": "Io"}, {"Refused": ["Busy", reason]}, {"Halted": reason}]));
    let faults = "Access BadHandle Busy CrossDevice Exists Invalid Io IsFolder Loop NameTooLong NoSpace NotEmpty \
        NotFolder NotFound NotPermitted TooLarge";
    pinned::<Vec<Fault>>(faults.split(' ').collect());
}
