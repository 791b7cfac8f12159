//! An approver changes a held call's input.

use super::{GRANT, LOG};
use crate::harness::*;
use serde_json::{Value, json};
use witfold::Answer::Resume;
use witfold::ErrorKind::{Cancelled, Conflict, Denied, InvalidInput, ToolError};
use witfold::{Approval, Identity, Outcome, Role, WaitKind};

const NESTED: &str = "plugins.calls_tools.calls = ['waits_*']\n";

fn with(input: Value) -> Approval {
    Approval::default().input(input)
}

#[test]
fn the_new_input_is_validated_runs_once_and_is_on_record_beside_the_old() {
    let project = Project::new(GRANT, &["waits"]);
    let held = project.json(&["call", "waits_gated", r#"{"n":80,"memo":"x"}"#, "--idempotency-key", "k"]);
    let wait = held["waiting"]["id"].as_str().unwrap();
    for (input, code, why) in [
        (r#"{"n":-1}"#, 1, "`n`"),
        (r#"{"N":5}"#, 1, "`n` would become 100"),
        (r#"{"n":"witfold_absent"}"#, 1, "`n` would become 100"),
        (r#"{"n":null}"#, 1, "`n`"),
        ("null", 1, "JSON object"),
        ("[]", 1, "JSON object"),
        ("", 2, ""),
    ] {
        project.cli(&["approve", wait, "--input", input]).expect(code, &[why]);
    }
    project.cli(&["approve", wait, "--leave-out", "/log"]).expect(1, &["no files to leave out"]);
    assert_eq!(project.read(LOG), "");

    let told = "A person changed the input of waits_gated before approving it: `n` is now 50, `memo` was removed.";
    project.cli(&["approve", wait, "--input", r#"{"n":"50"}"#]).expect(0, &[told]);
    project.cli(&["approve", wait, "--input", r#"{"n":51}"#]).expect(1, &["already been answered"]);
    assert_eq!(project.read(LOG), "gated 50\n");
    project.cli(&["runs", "show", wait]).expect(0, &[r#"Input: {"n":80,"memo":"x"}"#, r#"Edited input: {"n":50}"#]);
    assert_eq!(project.audit().last().unwrap()["edited"], true);

    let retried = project.json(&["call", "waits_gated", r#"{"n":80,"memo":"x"}"#, "--idempotency-key", "k"]);
    assert_eq!(
        retried["_meta"]["witfold/amended"]["changes"],
        json!([{"tool": "waits_gated", "changed": {"n": 50}, "removed": ["memo"]}])
    );
    assert_says(retried["content"][0]["text"].as_str().unwrap(), &[told]);
}

#[tokio::test]
async fn an_input_that_comes_out_the_same_is_a_plain_yes() {
    let project = Project::new(GRANT, &["waits"]);
    let host = project.host().await;
    let wait = host.try_call("waits_gated", json!({"n": 100})).await.waiting();
    let Outcome::Done { output, .. } = host.approve(&wait.id, with(json!({}))).await.unwrap() else { panic!() };
    assert_eq!(output, json!({"n": 100}).into());
}

#[tokio::test]
async fn the_caller_is_told_after_further_waits_on_another_host_and_of_a_failure_too() {
    let policy = format!("{GRANT}{NESTED}tools.waits_rounds.approval = true\ntools.calls_tools_call.approval = true");
    let project = Project::new(&policy, &["waits", "calls_tools"]);
    let host = project.host().await;
    let held = host.try_call("waits_rounds", json!({"n": 5})).await.waiting();
    let suspended = host.approve(&held.id, with(json!({"n": 1}))).await.unwrap().waiting();
    let refused = host.approve(&suspended.id, with(json!({"n": 2}))).await.unwrap_err();
    assert_eq!((refused.kind, &suspended.input), (InvalidInput, &json!({"n": 1})));
    let done = project.host().await.reply(&suspended, Resume(7.into())).await;
    assert_says(&json!(done)["content"].to_string(), &["`n` is now 1"]);
    assert_eq!(done.done(), json!([7]));

    let held = host.try_call("calls_tools_call", json!({"tool": "waits_free"})).await.waiting();
    let edit = with(json!({"tool": "waits_undeclared"}));
    host.approve(&held.id, edit).await.unwrap().failed(ToolError, &[r#"`tool` is now "waits_undeclared""#]);
}

#[tokio::test]
async fn the_caller_of_a_run_that_is_cancelled_later_is_told_too() {
    let project = Project::new(&format!("{GRANT}tools.waits_rounds.approval = true"), &["waits"]);
    let host = project.host().await;
    let held = host.try_call("waits_rounds", json!({"n": 5})).await.waiting();
    let Outcome::Waiting { run, .. } = host.approve(&held.id, with(json!({"n": 1}))).await.unwrap() else { panic!() };
    host.cancel(run).await.unwrap().failed(Cancelled, &["was cancelled", "`n` is now 1"]);
}

#[tokio::test]
async fn only_an_approver_edits_what_one_tool_gives_another() {
    let project = Project::new(&format!("{GRANT}{NESTED}"), &["waits", "calls_tools"]);
    let host = project.host().await;
    let mut caller = Identity::new("app", Some("default".parse().unwrap()), Role::Caller);
    caller.answers = vec![WaitKind::Approval];
    let runs = host.runs_for(caller);
    let nested = host.try_call("calls_tools_call", json!({"tool": "waits_gated", "input": {"n": 1}})).await.waiting();
    assert_eq!(runs.approval_options(&nested.id).await.unwrap().input_schema, None);
    assert_eq!(runs.approve(&nested.id, with(json!({"n": 2}))).await.unwrap_err().kind, Denied);
    let done = host.approve(&nested.id, with(json!({"n": 3}))).await.unwrap();
    assert_says(&json!(done).to_string(), &["input of waits_gated", "`n` is now 3"]);
    assert_eq!(runs.approval_options(&nested.id).await.unwrap_err().kind, Conflict);

    let own = host.try_call("waits_gated", json!({"n": 4})).await.waiting();
    runs.approve(&own.id, with(json!({"n": 5}))).await.unwrap().done();
    assert_eq!(project.read(LOG), "gated 3\ngated 5\n");
}

#[tokio::test]
async fn the_input_is_checked_against_the_bytes_that_were_asked_about() {
    let project = Project::new("plugins.p.workspace = 'write'", &[]);
    project.install("p", &guest("waits"));
    let wait = project.host().await.try_call("p_gated", json!({})).await.waiting();
    project.write("plugins/p.wasm", wat::constant("gated", 2));
    let host = project.host().await;
    assert_eq!(host.approve(&wait.id, with(json!({"n": -1}))).await.unwrap_err().kind, InvalidInput);
    assert_eq!(host.approve(&wait.id, with(json!({"n": 1}))).await.unwrap().done(), json!({"n": 1}));
}

#[test]
fn a_model_is_told_in_whichever_part_of_an_mcp_result_it_reads() {
    let project = Project::new(GRANT, &["waits"]);
    let mut client = Client::start(&project, &[], "2025-11-25", json!({}));
    let listed = client.result("tools/list", json!({}));
    let gated = listed["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == "waits_gated").unwrap();
    client.call("waits_gated", json!({"n": 80}));
    let run = project.json(&["runs"])[0].take();
    project.cli(&["approve", run["waiting"]["id"].as_str().unwrap(), "--input", r#"{"n":50}"#]).expect(0, &[]);
    let repeated = client.call("waits_gated", json!({"n": 80}));
    let status = client.call("run_status", json!({"run": run["run"]}));
    for part in [&repeated["content"], &repeated["structuredContent"], &status["content"]] {
        assert_says(&part.to_string(), &["`n` is now 50"]);
    }
    assert!(jsonschema::is_valid(&gated["outputSchema"], &repeated["structuredContent"]));
    assert!(status.get("structuredContent").is_none_or(|it| it.to_string().contains("`n` is now 50")));
}
