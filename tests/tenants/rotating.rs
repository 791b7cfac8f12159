use super::{Filled, project};
use crate::harness::*;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

const ROTATE: [&str; 2] = ["key", "rotate"];
const KEY: &str = ".witfold/key";
const RECALL: [&str; 4] = ["call", "get_working_memory", "{}", "--tenant=acme"];

fn with_key(project: &Project, args: &[&str], key: &str) -> Ran {
    Ran::of(project.command(args).env("WITFOLD_KEY", key), "")
}

fn with_a_memory() -> Project {
    let project = Project::new("[memory]", &[]);
    project.cli(&["call", "update_working_memory", r#"{"memory": "Likes tea."}"#, "--tenant=acme"]).expect(0, &[]);
    project
}

#[tokio::test(flavor = "multi_thread")]
async fn all_opens_with_the_new_key_and_nothing_with_the_old() {
    let project = project("");
    let server = Server::start(&project);
    let acme = Filled::new(&project, &server, "acme", "ours").await;
    let once = ["call", "steps_run", r#"{"steps": [["count", "/data/n"]]}"#, "--idempotency-key=k"];
    let (first, old) = (project.json(&once), project.read(KEY));
    project.cli(&ROTATE).expect(1, &["open in 1 other", "witfold serve"]);
    assert_eq!(project.read(KEY), old);
    server.stop();

    for _ in 0..2 {
        // The database may take a moment to notice that a connection has gone.
        eventually("it was alone", async || project.cli(&ROTATE).code == 0).await;
    }
    assert_ne!(project.read(KEY), old);
    assert_eq!(project.files_holding(old.trim()), [] as [std::path::PathBuf; 0]);
    with_key(&project, &RECALL, &old).expect(1, &["another key"]);
    assert_eq!(project.json(&once), first);
    acme.check_is_whole(&project, &Server::start(&project)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_kill_at_any_moment_loses_nothing() {
    let (project, memories) = (with_a_memory(), 100);
    let host = project.host().await;
    for number in 0..memories {
        host.try_as(tenant(&format!("t{number}")), "update_working_memory", json!({"memory": "x"})).await.done();
    }
    drop(host);
    let mut whole = Duration::ZERO;
    eventually("it was alone", async || {
        let began = Instant::now();
        let is_done = project.cli(&ROTATE).code == 0;
        whole = began.elapsed();
        is_done
    })
    .await;
    let kills = rounds(12, 200);
    for kill in 0..kills {
        let mut rotating = project.command(&ROTATE).spawn().unwrap();
        tokio::time::sleep(whole * kill / kills).await;
        rotating.kill().unwrap();
        rotating.wait().unwrap();
        project.cli(&RECALL).expect(0, &["Likes tea."]);
    }
    // It would refuse a record that is under another key.
    let has_all = async || project.json(&ROTATE)["records"] == memories + 1;
    eventually("every record was read", has_all).await;
}

#[tokio::test]
async fn a_key_that_was_not_yet_put_in_place_is_found() {
    let project = with_a_memory();
    let old = project.read(KEY);
    eventually("it was alone", async || project.cli(&ROTATE).code == 0).await;
    let new = project.read(KEY);
    fs::rename(project.path(KEY), project.path(".witfold/key.new")).unwrap();
    project.write(KEY, old);
    fs::set_permissions(project.path(KEY), fs::Permissions::from_mode(0o600)).unwrap();
    project.cli(&RECALL).expect(0, &["Likes tea."]);
    assert_eq!(project.read(KEY), new);
    assert!(!project.path(".witfold/key.new").exists());
}

#[tokio::test]
async fn a_key_in_a_variable_is_changed_to_the_one_that_the_operator_gives() {
    let project = with_a_memory();
    let (old, new) = (project.read(KEY), "5a".repeat(32));
    fs::remove_file(project.path(KEY)).unwrap();
    let to = |new: &str| Ran::of(project.command(&ROTATE).env("WITFOLD_KEY", &old).env("WITFOLD_NEW_KEY", new), "");
    with_key(&project, &ROTATE, &old).expect(1, &["WITFOLD_NEW_KEY", "openssl rand"]);
    to("password").expect(1, &["WITFOLD_NEW_KEY must hold 64"]);
    to(&old).expect(1, &["the same"]);
    // Whoever does not know whether it went through runs it again.
    for _ in 0..2 {
        eventually("it was alone", async || to(&new).stdout.contains("Set WITFOLD_KEY")).await;
    }
    with_key(&project, &RECALL, &new).expect(0, &["Likes tea."]);
    with_key(&project, &RECALL, &old).expect(1, &["another key"]);
    assert!(!project.path(KEY).exists());
}

#[tokio::test]
async fn a_damaged_record_is_named_and_left_only_on_request() {
    let project = with_a_memory();
    Ran::of(&mut project.command(&["secret", "set", "A"]), "value").expect(0, &[]);
    project.sql("UPDATE secrets SET name = 'B' RETURNING 1");
    let key = project.read(KEY);
    eventually("it was named", async || project.cli(&ROTATE).stderr.contains("\"secret B default\" is damaged")).await;
    assert_eq!(project.read(KEY), key);
    let skipping = async || project.json(&["key", "rotate", "--skip-damaged"])["damaged"] == 1;
    eventually("it was skipped", skipping).await;
    project.cli(&RECALL).expect(0, &["Likes tea."]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_host_that_was_cut_off_during_the_change_writes_nothing_with_the_old_key() {
    let (database, project) = (Postgres::start(), Project::empty());
    fs::write(project.path("witfold.toml"), format!("[memory]\n[store]\nurl = '{}'\nlocal = '.witfold'", database.url))
        .unwrap();
    let server = Server::start(&project);
    let api = server.api(&project.token("--tenant acme"));
    api.call("update_working_memory", json!({"memory": "before"})).await.expect(200, &["done"]);
    kill_process(Pid::from_child(&server.child), Signal::STOP).unwrap();
    database.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()");
    eventually("it was alone", async || project.cli(&ROTATE).code == 0).await;
    kill_process(Pid::from_child(&server.child), Signal::CONT).unwrap();
    let update = async || api.call("update_working_memory", json!({"memory": "after"})).await.body.to_string();
    eventually("the host knew", async || update().await.contains("key has been changed")).await;
    project.cli(&RECALL).expect(0, &["before"]);
}
