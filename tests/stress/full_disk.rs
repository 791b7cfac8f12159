//! A full disk is named, costs no file and no answer, and is got over once there is room.

use super::small_disk::SmallDisk;
use super::stakes::{self, READ, REWRITE, Stakes};
use super::writing;
use crate::harness::*;
use serde_json::{Value, json};
use std::fs;

#[test]
fn with_no_byte_free_commands_name_the_disk_and_lose_nothing() {
    let mut project = stakes::project();
    let (stakes, disk) = (Stakes::raise(&project), SmallDisk::under(&mut project));
    let policy = fs::read(disk.dir.join("witfold.toml")).unwrap();
    disk.fill_but(0);
    project.cli(&READ).expect(0, &["walrus"]);
    project.cli(&REWRITE).expect(1, &["failed (limit)", "disk", "make room"]);
    project.cli(&["revoke", "probe"]).expect(2, &["witfold.toml", "No space left"]);
    for command in stakes.answers().chain([vec!["call", "waits_gated"], vec!["search", "walrus"]]) {
        project.cli(&command).expect(1, &["failed (busy)", "disk", "room"]);
    }
    disk.make_room();
    assert_eq!(fs::read(disk.dir.join("witfold.toml")).unwrap(), policy);
    stakes.assert_kept(&project, &disk.dir);
}

#[test]
fn with_room_only_for_the_host_answers_are_kept_and_files_can_be_deleted() {
    let mut project = stakes::project();
    project.write("workspaces/default/junk", "junk");
    let (stakes, disk) = (Stakes::raise(&project), SmallDisk::under(&mut project));
    disk.fill_but(8 << 20);
    project.cli(&REWRITE).expect(1, &["failed (limit)", "make room"]);
    project.cli(&["call", "file_program_run", &writing("more", "x").to_string()]).expect(1, &["limit", "make room"]);
    for answer in stakes.answers().take(3) {
        project.cli(&answer).expect(1, &["the answer is stored", "make room"]);
    }
    let removal = project.json(&["call", "file_program_run", r#"{"ops": [{"Remove": [0, "junk"]}]}"#]);
    project.cli(&["approve", removal["waiting"]["id"].as_str().unwrap()]).expect(0, &[]);
    assert!(!disk.dir.join("workspaces/default/junk").exists());
    disk.make_room();
    stakes.assert_kept(&project, &disk.dir);
}

#[test]
fn staged_changes_are_applied_whole_or_kept_however_little_room_there_is() {
    let mut project = stakes::project();
    let waiting = project.json(&["call", "file_program_run", &writing("staged", "approved").to_string()]);
    let (approve, disk) = (["approve", waiting["waiting"]["id"].as_str().unwrap()], SmallDisk::under(&mut project));
    for pages in 0.. {
        disk.fill_but(pages * 4096);
        let ran = project.cli(&approve);
        let is_applied = disk.dir.join("workspaces/default/staged").exists();
        assert_eq!(ran.code == 0, is_applied, "{ran:?}");
        if is_applied {
            break;
        }
        ran.expect(1, &["failed (busy)", "disk", "room"]);
    }
    disk.make_room();
    let tree = programs::tree(&disk.dir.join("workspaces/default"));
    let whole = [("document", "walrus"), ("staged", "approved")].map(|(path, text)| (path.into(), Some(text.into())));
    assert_eq!(tree, whole.into());
    // The last byte may go between the changes and the record of them.
    let run = project.json(&["runs", "show", approve[1]]);
    assert!(run["status"] == "done" || run["error"]["kind"] == "interrupted", "{run}");
}

#[tokio::test]
async fn a_server_goes_on_and_catches_up_by_itself() {
    const ECHOES: usize = 40;
    let mut project = stakes::project();
    project.write("late.wasm", wat::constant("get", 5));
    let (stakes, disk) = (Stakes::raise(&project), SmallDisk::under(&mut project));
    let server = Server::start(&project);
    let api = server.api(&project.token("--role admin"));
    disk.fill_but(0);
    fs::rename(disk.dir.join("late.wasm"), disk.dir.join("plugins/late.wasm")).unwrap();
    for _ in 0..ECHOES {
        assert_eq!(api.call("probe_echo", json!({"text": "up"})).await.body["output"], "up");
    }
    api.call("file_program_run", writing("more", "x")).await.expect(200, &["limit", "make room"]);
    for replied in stakes.answer_over_http(&api).await {
        assert_says(&replied.body.to_string(), &["busy", "disk", "room"]);
    }
    let log_says = |texts: [&str; 2]| texts.iter().all(|text| server.log().contains(text));
    eventually("the log tells of it", async || log_says(["No space left", "audit.jsonl"])).await;
    eventually("the new plugin has failed", async || log_says(["late", "cache of compiled code"])).await;

    disk.make_room();
    eventually("the plugin loads", async || api.call("late_get", json!({})).await.body["output"] == 5).await;
    stakes.answer_over_http(&api).await;
    eventually("the runs are done", async || stakes.are_done(&project)).await;
    server.stop();
    stakes.assert_kept(&project, &disk.dir);
    let audit = fs::read_to_string(disk.dir.join(".witfold/audit.jsonl")).unwrap();
    let records = audit.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert_eq!(records.filter(|record| record["tool"] == "probe_echo").count(), ECHOES);
}
