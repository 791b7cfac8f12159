//! One tenant cannot push another's lines out of the audit log, or make its calls wait for the disk.

use crate::harness::*;
use serde_json::{Value, json};
use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use witfold::{Answer, Host};

const SIZE: usize = 32 << 10;
const SMALL_LOG: &str = "host.audit_size = '32KiB'\nplugins.waits.workspace = 'write'";
/// Several times what a host with a small log keeps in memory.
const FLOOD: u64 = 4000;

async fn call_unknown_tool(host: &Host, id: &str) {
    host.try_as(tenant(id), &"x".repeat(128), json!({})).await;
}

async fn flood(host: &Host, calls: u64) {
    for _ in 0..calls {
        call_unknown_tool(host, "noisy").await;
    }
}

/// The tenant's lines in both files.
fn lines_of(project: &Project, id: &str) -> Vec<Value> {
    let log = project.read(".witfold/audit.1.jsonl") + &project.read(".witfold/audit.jsonl");
    assert!(log.len() <= SIZE, "{}", log.len());
    log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).filter(|line| line["tenant"] == id).collect()
}

/// How many of the tenant's records are there, and how many are counted as dropped.
fn kept_and_dropped(project: &Project, id: &str) -> (u64, u64) {
    let lines = lines_of(project, id);
    let kept = lines.iter().filter(|line| line.get("tool").is_some()).count() as u64;
    (kept, lines.iter().filter_map(|line| line["dropped"].as_u64()).sum())
}

#[track_caller]
fn assert_only_the_flood_lost_lines(project: &Project, quiet_calls: u64, noisy_calls: u64) {
    assert_eq!(kept_and_dropped(project, "quiet"), (quiet_calls, 0));
    let (kept, dropped) = kept_and_dropped(project, "noisy");
    assert!(kept > 10 && dropped > 0 && kept + dropped == noisy_calls, "{kept} kept, {dropped} dropped");
}

#[tokio::test(flavor = "multi_thread")]
async fn floods_from_several_hosts_cost_only_their_tenant_lines_and_its_answers_go_last() {
    let project = Project::new(SMALL_LOG, &["waits"]);
    let (first, second) = (project.host().await, project.host().await);
    call_unknown_tool(&first, "quiet").await;
    let wait = first.try_as(tenant("noisy"), "waits_gated", json!({})).await.waiting();
    first.reply(&wait, Answer::Approve).await.done();
    let floods = [first, second].map(|host| tokio::spawn(async move { flood(&host, FLOOD).await }));
    futures::future::try_join_all(floods).await.unwrap();
    assert_only_the_flood_lost_lines(&project, 1, 2 + 2 * FLOOD);
    let mut gated = lines_of(&project, "noisy");
    gated.retain(|line| line["tool"] == "waits_gated");
    assert_eq!(gated.iter().map(|line| &line["answer"]).collect::<Vec<_>>(), ["approved"]);
}

#[tokio::test]
async fn a_plugin_cannot_make_its_lines_long() {
    let project = Project::new("", &["steps"]);
    let host = project.host().await;
    host.try_call("steps_run", json!({"steps": [["call", "x".repeat(100_000), {}]]})).await;
    drop(host);
    assert_says(&project.audit().last().unwrap()["refusals"].to_string(), &["xxx"]);
    assert!(project.read(".witfold/audit.jsonl").len() < 2000);
}

#[tokio::test(flavor = "multi_thread")]
async fn while_the_disk_stalls_only_the_flood_waits_for_it() {
    let project = Project::new(SMALL_LOG, &[]);
    let (host, calls) = (project.host().await, Arc::new(AtomicU64::new(0)));
    let lock = fs::File::create(project.path(".witfold/audit.lock")).unwrap();
    lock.lock().unwrap();
    let (flooded, counted) = (host.clone(), calls.clone());
    let flooding = tokio::spawn(async move {
        while counted.fetch_add(1, Relaxed) < FLOOD {
            flood(&flooded, 1).await;
        }
    });
    eventually("the flood stood still", async || {
        let before = calls.load(Relaxed);
        tokio::time::sleep(Duration::from_millis(200)).await;
        before > 0 && before == calls.load(Relaxed)
    })
    .await;
    let quiet = tokio::spawn(async move {
        for _ in 0..3 {
            call_unknown_tool(&host, "quiet").await;
        }
        host
    });
    let host = tokio::time::timeout(PATIENCE, quiet).await.unwrap().unwrap();
    assert!(!flooding.is_finished());
    drop(lock);
    flooding.await.unwrap();
    host.shutdown().await;
    assert_only_the_flood_lost_lines(&project, 3, FLOOD);
}

#[tokio::test]
async fn while_the_file_cannot_be_written_only_the_flood_loses_lines() {
    let project = Project::new(SMALL_LOG, &[]);
    let host = project.host().await;
    fs::create_dir(project.path(".witfold/audit.jsonl")).unwrap();
    for _ in 0..2 {
        call_unknown_tool(&host, "quiet").await;
        flood(&host, FLOOD).await;
    }
    call_unknown_tool(&host, "quiet").await;
    fs::remove_dir(project.path(".witfold/audit.jsonl")).unwrap();
    host.shutdown().await;
    assert_only_the_flood_lost_lines(&project, 3, 2 * FLOOD);
}

#[tokio::test]
async fn whatever_a_killed_writer_left_no_line_is_lost_or_doubled() {
    let line = |tool: &str| format!("{}\n", json!({"time": "", "tenant": "quiet", "tool": tool}));
    let (older, current) = (line("older"), line("current"));
    let (both, torn) = (format!("{older}{current}"), format!("{current}{}", &line(&"x".repeat(2000))[..1500]));
    for left in [
        vec![("1.jsonl", &*older), ("jsonl", &torn)],
        vec![("1.jsonl", &older), ("jsonl", &current), ("partial", &both[..older.len() + 9])],
        vec![("1.jsonl", &older), ("jsonl", &current), ("next", &both)],
        vec![("1.jsonl", &older), ("next", &both)],
        vec![("1.jsonl", &both)],
    ] {
        let project = Project::new(SMALL_LOG, &[]);
        left.iter().for_each(|(end, lines)| project.write(&format!(".witfold/audit.{end}"), lines));
        for calls in [1, 200] {
            flood(&project.host().await, calls).await;
            let tools: Vec<_> = lines_of(&project, "quiet").iter().map(|line| line["tool"].clone()).collect();
            assert_eq!(tools, ["older", "current"], "{left:?}");
        }
        assert_only_the_flood_lost_lines(&project, 2, 201);
    }
}
