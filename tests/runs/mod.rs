//! Stored runs are listed, cancelled, expired and cleared, and their store is guarded.

mod answers;
mod cancelling;
mod record;
mod repeats;
mod trouble;

use crate::harness::*;
use serde_json::{Value, json};
use std::os::unix::fs::PermissionsExt;
use witfold::Answer::Approve;
use witfold::ErrorKind::{Busy, Expired, Limit, NotFound};

const GATED: &str = "tools.p_get.approval = true\n";

fn gated(policy: &str) -> Project {
    let project = Project::new(&format!("{GATED}{policy}"), &[]);
    project.write("plugins/p.wasm", wat::constant("get", 1));
    project
}

fn hold(project: &Project, tenant: &str) -> (String, String) {
    let outcome = project.json(&["call", "p_get", "--tenant", tenant]);
    (outcome["run"].as_str().unwrap().into(), outcome["waiting"]["id"].as_str().unwrap().into())
}

const WRITES: &str = "limits.time = '1h'\nplugins.steps.workspace = 'write'\n";
const LOG: &str = "workspaces/default/log";

fn steps(steps: Value) -> Value {
    json!({"steps": steps})
}

/// The changes of `steps` are staged and applied by a rule. `other` may call it.
fn applying_unasked() -> Project {
    let policy = "limits.time = '1h'\nplugins.other.calls = ['steps_*']\nplugins.steps = { workspace = 'review', auto_apply = true }";
    let project = Project::new(policy, &["steps"]);
    project.install("other", &guest("steps"));
    project
}

fn id_of(waiting: &Value) -> &str {
    waiting["waiting"]["id"].as_str().unwrap_or_else(|| panic!("not waiting: {waiting}"))
}

fn count(project: &Project, table: &str) -> u32 {
    project.sql(&format!("SELECT count(*) FROM {table}"))
}

#[test]
fn runs_are_listed_in_pages_shown_and_cancelled() {
    let project = gated("");
    assert_eq!(project.json(&["runs"]), json!([]));
    let [a, b, c] = ["a", "b", "c"].map(|tenant| hold(&project, tenant));
    let tenants = |args: &[&str]| {
        project
            .json(&[&["runs"], args].concat())
            .as_array()
            .unwrap()
            .iter()
            .map(|run| run["tenant"].as_str().unwrap())
            .collect::<String>()
    };
    assert_eq!(
        [tenants(&["--limit", "2"]), tenants(&["--before", &b.0]), tenants(&["--tenant", "b"])],
        ["cb", "a", "b"]
    );
    project.cli(&["runs", "show", &a.0]).expect(0, &["waiting (approval)", &format!("witfold approve {}", a.1)]);
    assert_eq!(project.json(&["runs", "cancel", &a.0])["error"]["kind"], "cancelled");
    project.cli(&["approve", &a.1]).expect(1, &["cancelled"]);
    project.cli(&["runs", "cancel", &a.0]).expect(1, &["already ended"]);
    assert_eq!(project.json(&["decline", &b.1, "--reason", "no"])["error"]["message"], "a person declined p_get: no");
    assert_eq!(tenants(&["--state", "waiting"]), "c");
    assert_eq!(project.json(&["approve", &c.1])["output"], 1);
    assert_eq!(project.json(&["runs", "show", &c.1])["output"], 1);
    assert_eq!(project.json(&["approve", "w0"])["error"]["kind"], "not_found");
}

#[tokio::test]
async fn a_wait_expires_and_old_runs_and_unused_bytes_are_cleared() {
    let project = gated("runs = { expire = '50ms', keep = '2s' }");
    let host = project.host().await;
    let wait = host.try_call("p_get", json!({})).await.waiting();
    tokio::time::sleep(std::time::Duration::from_millis(60)).await;
    answer_refused(&host, &wait, Approve, Expired, &["expired"]).await;
    assert_ne!(host.try_call("p_get", json!({})).await.waiting().id, wait.id);
    assert_eq!(count(&project, "plugins"), 1);
    project.write("plugins/p.wasm", wat::constant("get", 2));
    let tables = ["runs", "waits", "moments", "checkpoints", "plugin_uses", "plugins"];
    eventually("all is cleared", async || tables.iter().all(|table| count(&project, table) == 0)).await;
}

#[tokio::test]
async fn a_tenants_open_runs_are_capped() {
    let project = gated("runs.open_per_tenant = 2");
    let host = project.host().await;
    let call = |id, n| host.try_as(tenant(id).with("n", n), "p_get", json!({}));
    let first = call("a", 1).await.waiting();
    call("a", 2).await.waiting();
    call("a", 3).await.failed(Limit, &["2 open runs", "open_per_tenant"]);
    assert_eq!(call("a", 1).await.waiting().id, first.id);
    call("b", 1).await.waiting();
    host.reply(&first, Approve).await.done();
    call("a", 3).await.waiting();
}

#[tokio::test]
async fn a_run_is_not_resumed_once_its_plugin_is_removed_or_its_tool_disabled() {
    let project = gated("");
    let host = project.host().await;
    let [first, second] = [host.try_as(tenant("a"), "p_get", json!({})).await, host.try_call("p_get", json!({})).await];
    project.write("witfold.toml", "tools.p_get.enabled = false");
    project.host().await.reply(&first.waiting(), Approve).await.failed(NotFound, &["disabled"]);
    project.write("witfold.toml", "");
    std::fs::remove_file(project.path("plugins/p.wasm")).unwrap();
    project.host().await.reply(&second.waiting(), Approve).await.failed(NotFound, &["was removed"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_busy_host_wastes_no_answer() {
    let project = Project::new(&format!("{GATED}host = {{ calls = 1, queue = 0 }}"), &["runaway"]);
    project.write("plugins/p.wasm", wat::constant("get", 1));
    let host = witfold::Host::builder(project.dir()).short_lived().open().await.unwrap();
    let wait = host.try_call("p_get", json!({})).await.waiting();
    let _occupying = begin(&host, tenant("other"), "runaway_sleep", json!({"n": 100_000})).await;
    let outcome = host.reply(&wait, Approve).await;
    let run = outcome.run().to_string();
    outcome.failed(Busy, &["the answer is stored", &format!("witfold runs continue {run}")]);
    assert_eq!(project.json(&["runs", "continue", &run])["output"], 1);
    project.cli(&["runs", "continue", &run]).expect(1, &["is done"]);
}

#[tokio::test]
async fn run_status_shows_only_the_tenants_own_runs_and_no_wait_id() {
    let project = gated("");
    let host = project.host().await;
    assert_eq!(host.names().await, ["p_get", "run_status"]);
    let outcome = host.try_as(tenant("a"), "p_get", json!({})).await;
    let (run, wait) = (outcome.run(), outcome.waiting());
    let status = |id| host.try_as(tenant(id), "run_status", json!({"run": run}));
    assert_eq!(
        status("a").await.done(),
        json!({"status": "waiting", "run": run, "waiting": {"kind": "approval", "tool": "p_get"}})
    );
    status("b").await.failed(NotFound, &["no stored run"]);
    host.reply(&wait, Approve).await;
    assert_eq!(status("a").await.done(), json!({"status": "done", "run": run, "output": 1}));
}

#[test]
fn a_lost_wrong_or_exposed_key_is_an_error_and_loses_nothing() {
    let project = gated("");
    let (_, wait) = hold(&project, "a");
    let (file, key) = (project.path(".witfold/key"), project.read(".witfold/key"));
    let approve_with = |key: &str| Ran::of(project.command(&["approve", &wait]).env("WITFOLD_KEY", key), "");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    std::fs::set_permissions(&file, std::fs::Permissions::from_mode(0o644)).unwrap();
    project.cli(&["approve", &wait]).expect(1, &["chmod 600"]);
    std::fs::remove_file(&file).unwrap();
    project.cli(&["approve", &wait]).expect(1, &["restore the file", "WITFOLD_KEY"]);
    approve_with(&"0".repeat(64)).expect(1, &["another key"]);
    approve_with("password").expect(1, &["64 hexadecimal digits"]);
    approve_with(&key).expect(0, &["1"]);
    assert!(!file.exists());
}

#[test]
fn a_store_from_a_newer_version_is_refused() {
    let project = gated("");
    let (_, wait) = hold(&project, "a");
    project.sql("INSERT INTO migrations VALUES (99) RETURNING 1");
    project.cli(&["approve", &wait]).expect(1, &["format 99", "upgrade witfold"]);
}

#[test]
fn with_a_wrong_key_no_call_that_had_an_effect_invites_a_retry() {
    let policy = "plugins.waits.workspace = 'write'\nplugins.expenses.workspace = 'write'\nplugins.calls_tools.calls = ['waits_*']";
    let project = Project::new(policy, &["waits", "expenses", "calls_tools"]);
    let submit = ["call", "expenses_submit", r#"{"item": "pen", "amount": 1}"#];
    assert_eq!(project.json(&submit)["status"], "waiting");
    let with_wrong_key = |args: &[&str]| Ran::of(project.command(args).env("WITFOLD_KEY", "0".repeat(64)), "");
    with_wrong_key(&submit).expect(1, &["host_error", "another key"]);
    assert_eq!(project.read("workspaces/default/expenses.log").lines().count(), 1);
    with_wrong_key(&["call", "calls_tools_call", r#"{"tool": "waits_gated", "input": {"n": 1}}"#])
        .expect(1, &["interrupted", "another key"]);
}
