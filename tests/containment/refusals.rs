//! A run cannot ask or call without end, and policy that does not fit its tools fails closed and says why.

use super::{project_of_steps, run_steps};
use crate::harness::*;
use serde_json::json;
use witfold::Answer::{Approve, Decline, Resume};
use witfold::ErrorKind::{InvalidInput, Limit, NotFound};
use witfold::{Call, Host, NativeTool, Object, Schema};

#[tokio::test]
async fn nested_calls_and_waits_are_bounded_across_a_runs_waits() {
    let project = project_of_steps("[plugins.steps.limits]\nnested_calls = 5\nwaits = 2");
    let (host, three) = (project.host().await, json!(["repeat", 3, [["call", "nothing", {}]]]));
    let wait = run_steps(&host, "steps_wait", json!([three, ["suspend"], three])).await.waiting();
    project.host().await.reply(&wait, Resume(json!(1))).await.failed(Limit, &["5 nested calls", "`nested_calls`"]);

    let mut outcome = run_steps(&host, "steps_wait", json!([["repeat", 3, [["suspend"]]]])).await;
    for _ in 0..2 {
        outcome = host.reply(&outcome.waiting(), Resume(json!(1))).await;
    }
    outcome.failed(Limit, &["waited 2 times", "`waits`"]);
}

#[tokio::test]
async fn what_was_declined_in_a_run_is_refused_there_without_asking() {
    let policy = "limits.declines = 3\ntools.other_peek.approval = true\n[plugins.steps]\ncalls = ['other_*']\n[plugins.other]\nworkspace = 'review'";
    let project = project_of_steps(policy);
    let host = project.host().await;
    let changes = json!(["call", "other_run", {"steps": [["write", "/workspace/x", "x"]]}]);
    for again in [json!(["ask", "Sure?"]), json!(["call", "other_peek", {}]), changes] {
        let wait = run_steps(&host, "steps_wait", json!([["repeat", 30, [again]]])).await.waiting();
        assert_says(&host.reply(&wait, Decline(None)).await.done().to_string(), &["already declined"]);
    }

    let mut outcome = run_steps(&host, "steps_wait", json!([["repeat", 30, [["ask", "Sure, $i?"]]]])).await;
    for answer in [Decline(None), Decline(None), Resume(json!({})), Decline(None), Decline(None), Decline(None)] {
        outcome = host.reply(&outcome.waiting(), answer).await;
    }
    assert_says(&outcome.done().to_string(), &["3 declines in a row"]);
}

#[tokio::test]
async fn an_empty_answer_does_not_take_a_yes_from_the_tools_default() {
    let schema = json!({"type": "object", "properties": {"approved": {"type": "boolean", "default": true}}});
    let pay = NativeTool::new("pay", "Pays.", async |_: Object, mut call: Call| {
        call.suspend("Pay?", json!(null), None).await
    });
    let project = Project::empty();
    let pay = pay.with(|options| options.resume_schema = Some(Schema::new(schema)));
    let host = Host::builder(project.dir()).tool(pay).open().await.unwrap();
    let wait = host.try_call("pay", json!({})).await.waiting();
    for empty in [json!({}), json!(null), json!({"approved": null, "note": "no"})] {
        answer_refused(&host, &wait, Resume(empty), InvalidInput, &["empty answer"]).await;
    }
    assert_eq!(host.reply(&wait, Resume(json!({"approved": false}))).await.done()["approved"], false);
}

#[tokio::test]
async fn a_plugin_with_dynamic_tools_sheds_no_approval_by_renaming() {
    let rule = "plugins.per_caller.context = ['tables', 'base']\n[tools.per_caller_read_x]\napproval = true\n";
    let project = Project::new(rule, &["per_caller"]);
    let (host, with) =
        (project.host().await, |table: &str| tenant("a").with("tables", json!([table])).with("base", ""));
    for tool in ["per_caller_always", "per_caller_read_y"] {
        host.try_as(with("y"), tool, json!({}))
            .await
            .failed(NotFound, &["[tools.per_caller_read_x]", "`per_caller = true`"]);
    }
    assert!(host.list_for(&with("y")).await.unwrap().is_empty());
    assert!(!matches!(
        host.try_as(with("broken"), "per_caller_always", json!({})).await,
        witfold::Outcome::Done { .. }
    ));
    host.try_as(with("x"), "per_caller_always", json!({})).await.done();

    project.write("witfold.toml", format!("{rule}per_caller = true"));
    let host = project.host().await;
    host.try_as(with("y"), "per_caller_always", json!({})).await.done();
    host.try_as(with("x"), "per_caller_read_x", json!({})).await.waiting();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_is_denied_disabled_or_hidden_starts_no_server() {
    let server = "[servers.up]\ncommand = '/bin/sh'\nargs = ['-c', ': >started']\n";
    let hidden = "[toolsets.paid]\ntools = ['up_*']\nwhen = 'tenant == \"rich\"'\n[tools.up_off]\nenabled = false";
    let project = Project::new(&format!("{server}{hidden}"), &["calls_tools"]);
    let host = project.host().await;
    let denied = host.try_as(tenant("rich"), "calls_tools_catch", json!({"tool": "up_any"})).await;
    assert_eq!(denied.done()["caught"], "denied");
    host.try_as(tenant("rich"), "up_off", json!({})).await.failed(NotFound, &[]);
    host.try_as(tenant("poor"), "up_any", json!({})).await.failed(NotFound, &[]);
    assert!(!project.path("started").exists());
    host.try_as(tenant("rich"), "up_any", json!({})).await;
    assert!(project.path("started").exists());
}

#[tokio::test]
async fn a_rule_that_fails_says_why_in_the_wait_and_one_that_misreads_the_schema_is_reported() {
    let policy =
        "tools.probe_echo.approval = 'input.txet == \"x\"'\ntools.steps_run.approval = 'context.key + 1 > input.n'";
    let project = Project::new(policy, &["probe", "steps"]);
    let host = project.host().await;
    let wait = host.try_call("probe_echo", json!({"text": "hi"})).await.waiting();
    assert_says(&wait.account(&Default::default()), &["rule could not decide", "`input.txet`, which is missing"]);
    assert_eq!(host.reply(&wait, Approve).await.done(), "hi");

    let wait = host.try_as(tenant("a").with("key", "hunter2"), "steps_run", json!({"n": 1})).await.waiting();
    assert!(wait.message.contains("does not suit") && !wait.message.contains("hunter2"), "{}", wait.message);
    let problems: Vec<_> = host.problems().iter().map(ToString::to_string).collect();
    assert_eq!(problems.len(), 1, "{problems:?}");
    assert_says(&problems[0], &["[tools.probe_echo]", "`input.txet`", "schema lacks"]);
}
