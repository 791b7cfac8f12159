//! Tools call tools by grant, through the same pipeline.

use crate::harness::*;
use serde_json::{Value, json};
use witfold::Answer::{Approve, Decline, Resume};
use witfold::ErrorKind::{Denied, NotFound, Timeout, ToolError};

const POLICY: &str = "plugins.waits.workspace = 'write'
plugins.calls_tools.calls = ['calls_tools_*', 'waits_*', 'counter_*', 'runaway_spin', 'probe_echo']\n";

fn through(depth: u32, tool: &str, input: Value) -> Value {
    (1..depth)
        .fold(json!({"tool": tool, "input": input}), |inner, _| json!({"tool": "calls_tools_call", "input": inner}))
}

#[tokio::test]
async fn a_nested_call_is_repaired_validated_audited_and_for_the_same_tenant() {
    let project = Project::new(POLICY, &["calls_tools", "waits"]);
    let host = project.host().await;
    assert_eq!(
        host.try_as(tenant("a"), "calls_tools_call", through(1, "waits_free", json!({"n": "2"}))).await.done(),
        json!({"n": 2})
    );
    assert_eq!(project.read("workspaces/a/log"), "free 2\n");
    host.try_call("calls_tools_call", through(1, "waits_free", json!({"n": -1}))).await.failed(ToolError, &["`n`"]);
    host.shutdown().await;
    let records = project.audit();
    assert_eq!((&records[0]["caller"], &records[0]["run"]), (&json!("calls_tools_call"), &records[1]["run"]));
}

#[tokio::test]
async fn it_needs_the_request_and_the_grant_and_a_pattern_means_one_plugin() {
    let project = Project::new(POLICY, &["calls_tools", "probe", "runaway"]);
    project.write("plugins/counter_x.wasm", wat::constant("get", 1));
    let host = project.host().await;
    let call = |tool| host.try_call("calls_tools_call", through(1, tool, json!({})));
    call("runaway_sleep").await.failed(Denied, &["`witfold grant calls_tools --calls runaway_sleep`"]);
    for tool in ["probe_echo", "counter_x_get", "run_status", "nothing"] {
        call(tool).await.failed(Denied, &["does not request that"]);
    }
}

#[tokio::test]
async fn depth_is_bounded_and_a_full_host_does_not_deadlock() {
    let project = Project::new(&format!("{POLICY}host.calls = 1"), &["calls_tools", "counter"]);
    let host = project.host().await;
    assert_eq!(host.try_call("calls_tools_call", through(4, "counter_add", json!({}))).await.done(), 1);
    host.try_call("calls_tools_call", through(5, "counter_add", json!({}))).await.failed(ToolError, &["nested 4 deep"]);
}

#[tokio::test]
async fn a_callee_runs_within_its_callers_time_and_read_only_promise() {
    let policy = format!("{POLICY}plugins.calls_tools.limits.time = '2s'\nplugins.runaway.limits.time = '1h'");
    let project = Project::new(&policy, &["calls_tools", "runaway", "counter"]);
    let host = project.host().await;
    host.try_call("calls_tools_catch", through(1, "runaway_spin", json!({}))).await.failed(Timeout, &["2s"]);
    host.try_call("calls_tools_launder", through(1, "counter_add", json!({})))
        .await
        .failed(ToolError, &["declares itself read-only"]);
}

#[tokio::test]
async fn a_callee_that_waits_makes_its_callers_wait_durably() {
    let project = Project::new(&format!("{POLICY}tools.waits_rounds.approval = true"), &["calls_tools", "waits"]);
    let held =
        project.host().await.try_call("calls_tools_call", through(2, "waits_rounds", json!({"n": 1}))).await.waiting();
    assert_eq!((held.tool.as_str(), &held.input), ("waits_rounds", &json!({"n": 1})));
    let suspended = project.host().await.reply(&held, Approve).await.waiting();
    assert_eq!(project.host().await.reply(&suspended, Resume(json!(9))).await.done(), json!([9]));
    assert_eq!(project.read("workspaces/default/log").lines().count(), 2);
}

#[tokio::test]
async fn a_declined_callee_is_an_error_for_its_caller_and_a_removed_one_ends_the_run() {
    let project = Project::new(POLICY, &["calls_tools", "waits"]);
    let host = project.host().await;
    let hold = async || host.try_call("calls_tools_catch", through(1, "waits_gated", json!({}))).await.waiting();
    assert_eq!(host.reply(&hold().await, Decline(None)).await.done(), json!({"caught": "declined"}));
    let wait = hold().await;
    std::fs::remove_file(project.path("plugins/waits.wasm")).unwrap();
    project.host().await.reply(&wait, Approve).await.failed(NotFound, &["was removed"]);
    assert_eq!(project.read("workspaces/default/log"), "");
}

#[tokio::test]
async fn a_revoked_call_is_not_made_after_its_approval() {
    let project = Project::new(POLICY, &["calls_tools", "waits"]);
    let wait = project.host().await.try_call("calls_tools_call", through(1, "waits_gated", json!({}))).await.waiting();
    project.write("witfold.toml", "plugins.waits.workspace = 'write'");
    project.host().await.reply(&wait, Approve).await.failed(Denied, &["may not call waits_gated"]);
    assert_eq!(project.read("workspaces/default/log"), "");
}
