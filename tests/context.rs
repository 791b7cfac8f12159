//! A plugin reads only the context that it requests and is granted.

use crate::harness::*;
use serde_json::json;
use witfold::ErrorKind::InvalidContext;
use witfold::{Answer, Outcome};

const GRANT: &str = "[plugins.reads_context]\ncontext = ['plan', 'userId', 'apiKey', 'vendor/locale']\n";
const AGENT: &str = r#"{"toolCallId": "call-1", "threadId": "t", "resourceId": "r", "messages": [{"role": "user"}]}"#;

#[test]
fn a_key_needs_both_the_request_and_the_grant_and_so_do_messages() {
    let project = Project::new("", &["reads_context"]);
    let flags = [
        "--tenant",
        "acme",
        "--context",
        "plan=a=b",
        "--context-json",
        r#"{"apiKey": "k", "plan": "lost", "userId": 7}"#,
        "--agent",
        AGENT,
    ];
    let show = || project.json(&[&["call", "reads_context_show"][..], &flags].concat());
    let outcome = show();
    let agent = json!({"toolCallId": "call-1", "threadId": "t", "resourceId": "r", "messages": null});
    assert_eq!(
        outcome["output"],
        json!({"tenant": "acme", "run": outcome["run"], "request": {}, "agent": agent, "workflow": null, "mcp": null})
    );
    project.write("witfold.toml", format!("{GRANT}messages = true"));
    let seen = show()["output"].take();
    assert_eq!(seen["request"], json!({"plan": "a=b", "userId": 7}));
    assert_eq!(seen["agent"]["messages"], json!([{"role": "user"}]));
}

#[tokio::test]
async fn the_context_schema_is_checked_before_the_tool_runs() {
    let project = Project::new("", &["reads_context"]);
    let call = async |user: &str| {
        project.host().await.try_as(tenant("a").with("userId", user), "reads_context_user", json!({})).await
    };
    call("7").await.failed(InvalidContext, &["userId", "`witfold grant reads_context --context userId`"]);
    project.write("witfold.toml", GRANT);
    assert_eq!(call("7").await.done(), json!({"userId": 7}));
    assert!(!call("sk-secret").await.failed(InvalidContext, &["`userId`"]).message.contains("sk-secret"));
}

#[test]
fn workflow_state_merges_and_comes_back_in_the_outcome() {
    let project = Project::new("", &["reads_context"]);
    let workflow = r#"{"runId": "r", "workflowId": "w", "state": {"a": 1}}"#;
    let outcome = project.json(&["call", "reads_context_merge", r#"{"b": 2}"#, "--workflow", workflow]);
    assert_eq!((&outcome["output"], &outcome["state"]), (&json!({"a": 1, "b": 2}), &json!({"a": 1, "b": 2})));
    project.cli(&["call", "reads_context_merge", r#"{"b": 2}"#]).expect(1, &["no workflow context"]);
}

#[tokio::test]
async fn context_and_state_outlive_a_wait_and_are_never_on_disk_in_clear() {
    let project = Project::new(&format!("{GRANT}[tools.reads_context_merge]\napproval = true"), &["reads_context"]);
    let mut context = tenant("a").with("apiKey", "MARKER-context");
    context.workflow = Some(serde_json::from_value(json!({"state": {"a": "MARKER-state"}})).unwrap());
    let wait =
        project.host().await.try_as(context, "reads_context_merge", json!({"b": "MARKER-input"})).await.waiting();
    assert!(project.files_holding("MARKER").is_empty());
    let Outcome::Done { state, .. } = project.host().await.reply(&wait, Answer::Approve).await else {
        panic!("not done")
    };
    assert_eq!(json!(state), json!({"a": "MARKER-state", "b": "MARKER-input"}));
    assert!(project.files_holding("MARKER").is_empty());
}

#[test]
fn over_mcp_the_operators_context_wins_over_the_requests() {
    let project = Project::new(GRANT, &["reads_context"]);
    let mut client = Client::start(&project, &["--tenant", "acme", "--context", "plan=free"], "2026-07-28", json!({}));
    let meta = json!({
        "plan": "pro", "userId": 7, "apiKey": "k", "tenant": "other", "vendor/locale": "fr", "vendor/location": "home",
        "witfold/agent": {"threadId": "t"}, "witfold/workflow": {"state": {"a": 1}},
    });
    let result = client.result("tools/call", json!({"name": "reads_context_show", "_meta": meta}));
    let seen = &result["structuredContent"];
    assert_eq!((&seen["tenant"], &seen["request"]), (&json!("acme"), &json!({"plan": "free", "userId": 7})));
    assert_eq!(seen["mcp"], json!({"client": {"name": "tests", "version": "1"}, "meta": {"vendor/locale": "fr"}}));
    assert_eq!((&seen["agent"]["threadId"], &result["_meta"]["witfold/state"]), (&json!("t"), &json!({"a": 1})));
}

#[tokio::test]
async fn a_request_cannot_set_a_key_that_a_rule_reads_unless_allowed() {
    let call = async |policy: String| {
        let project = Project::new(&policy, &["calculator"]);
        let mut context = tenant("a");
        context.claimed.insert("plan".into(), "pro".into());
        project.host().await.try_as(context, "calculator_calculate", json!({"operation": "add", "a": 1, "b": 1})).await
    };
    let policy = |rule| format!("tools.calculator_calculate.approval = \"{rule}\"\n");
    for rule in ["context.plan != 'pro'", "context['plan'] != 'pro'", "!('plan' in context)", "!has(context.plan)"] {
        call(policy(rule)).await.failed(InvalidContext, &["\"plan\"", "from_request"]);
        call(policy(rule) + "context.from_request = ['plan']").await.done();
    }
    call(policy("!context.exists(key, context[key] == 'pro')")).await.waiting();
}
