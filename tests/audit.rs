//! Each call leaves one record, without arguments or results, in a log of bounded size.

use crate::harness::*;
use serde_json::json;

#[tokio::test]
async fn each_call_leaves_one_record_and_none_holds_a_value() {
    let project = Project::new("", &["probe"]);
    let host = project.host().await;
    let run = host.try_as(tenant("acme"), "probe_echo", json!({"text": "MARKER"})).await.run();
    host.try_call("probe_read_file", json!({"path": "/workspace/MARKER"})).await;
    host.try_call("probe_echo", json!({"MARKER": 1})).await;
    host.try_call("no\nsuch", json!({})).await;
    let digest = host.plugin("probe").await.unwrap().sha256;
    drop(host);
    let records = project.audit();
    let column = |key: &str| json!(records.iter().map(|record| &record[key]).collect::<Vec<_>>());
    assert_eq!(column("tool"), json!(["probe_echo", "probe_read_file", "probe_echo", "no\nsuch"]));
    assert_eq!(column("outcome"), json!(["done", "failed", "failed", "failed"]));
    assert_eq!(column("error"), json!([null, "denied", "invalid_input", "not_found"]));
    assert_eq!(column("digest"), json!([digest, digest, digest, null]));
    assert_eq!((&records[0]["run"], &records[0]["tenant"]), (&json!(run), &json!("acme")));
    assert!(records[0]["duration_ms"].as_f64() > Some(0.0));
    assert_says(&records[1]["refusals"].to_string(), &["may not read /workspace"]);
    assert!(!project.read(".witfold/audit.jsonl").contains("MARKER"));
}

#[tokio::test]
async fn the_log_stays_within_its_size_and_keeps_the_newest() {
    let project = Project::new("host.audit_size = '8KiB'", &[]);
    let host = project.host().await;
    for call in 0..500 {
        host.try_call(&format!("tool_{call}"), json!({})).await;
    }
    host.shutdown().await;
    let size = project.read(".witfold/audit.jsonl").len() + project.read(".witfold/audit.1.jsonl").len();
    assert!((3500..=8192).contains(&size), "{size}");
    assert_eq!(project.audit().last().unwrap()["tool"], "tool_499");
}
