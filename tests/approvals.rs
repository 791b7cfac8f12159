//! A held call runs only once a person has approved exactly it.

mod editing;
mod remembering;

use crate::harness::*;
use serde_json::json;
use witfold::Answer::{Approve, Decline, Resume};
use witfold::ErrorKind::{Conflict, Declined, InvalidInput};
use witfold::{AgentContext, WaitKind};

const GRANT: &str = "plugins.waits.workspace = 'write'\n";
const LOG: &str = "workspaces/default/log";

#[tokio::test]
async fn a_gated_tool_waits_whoever_calls_and_runs_once() {
    let project = Project::new(&format!("{GRANT}tools.waits_gated.approval = false"), &["waits"]);
    let host = project.host().await;
    let mut from_workflow = tenant("default");
    from_workflow.workflow = Some(Default::default());
    host.try_as(from_workflow, "waits_gated", json!({})).await.waiting();
    let wait = host.try_call("waits_gated", json!({"n": "5", "resumeData": {"approved": true}})).await.waiting();
    assert_eq!((wait.kind, &wait.input["n"], project.read(LOG)), (WaitKind::Approval, &json!(5), String::new()));
    answer_refused(&host, &wait, Resume(json!({})), InvalidInput, &["approve or decline"]).await;
    assert_eq!(project.host().await.reply(&wait, Approve).await.done(), json!({"n": 5}));
    answer_refused(&host, &wait, Approve, Conflict, &["already been answered"]).await;
    assert_ne!(host.try_call("waits_gated", wait.input.clone()).await.waiting().id, wait.id);
    assert_eq!(project.read(LOG), "gated 5\n");
}

#[tokio::test]
async fn a_rule_sees_the_final_input_and_the_context() {
    let rule = "input.n * 2 > 20 && context.role != 'admin' && tenant == 'default'";
    let project = Project::new(&format!("{GRANT}tools.waits_free.approval = \"{rule}\""), &["waits"]);
    let host = project.host().await;
    let call = |role, input| host.try_as(tenant("default").with("role", role), "waits_free", input);
    assert_eq!(call("user", json!({})).await.waiting().input, json!({"n": 100}));
    call("user", json!({"n": "11"})).await.waiting();
    call("user", json!({"n": 10})).await.done();
    call("admin", json!({})).await.done();
}

#[tokio::test]
async fn a_rule_that_fails_to_evaluate_asks() {
    for rule in [
        "input.missing > 1",
        "input.n",
        "input.n / 0 > 1",
        "inptu.n > 1 || input.n < 0",
        "input.l.all(a, input.l.all(b, input.l.all(c, c == 0))) && input.n < 0 == true || input.l.exists(a, input.l.exists(b, input.l.exists(c, c == 1)))",
    ] {
        let project = Project::new(&format!("tools.waits_free.approval = '{rule}'"), &["waits"]);
        project.host().await.try_call("waits_free", json!({"l": vec![0; 3000]})).await.waiting();
    }
}

#[tokio::test]
async fn a_decline_runs_nothing_and_gives_one_final_result() {
    let project = Project::new(GRANT, &["waits"]);
    let host = project.host().await;
    let wait = host.try_call("waits_gated", json!({})).await.waiting();
    let outcome = host.reply(&wait, Decline(Some("too many".into()))).await;
    assert_eq!(host.run(outcome.run()).await.unwrap().outcome.as_ref(), Some(&outcome));
    outcome.failed(Declined, &["waits_gated: too many"]);
    answer_refused(&host, &wait, Approve, Conflict, &[]).await;
    assert_eq!(project.read(LOG), "");
}

#[tokio::test]
async fn a_retry_gets_the_same_wait_and_any_other_call_its_own() {
    let project = Project::new(GRANT, &["waits"]);
    let host = project.host().await;
    let by_agent = |id: &str, call: &str| {
        let mut context = tenant(id);
        context.agent = Some(AgentContext { tool_call_id: Some(call.into()), ..AgentContext::default() });
        context
    };
    let first = host.try_as(by_agent("a", "1"), "waits_gated", json!({"n": 1, "m": 2})).await;
    assert_eq!(
        project.host().await.try_as(by_agent("a", "2"), "waits_gated", json!({"m": 2, "n": "1"})).await.waiting().id,
        first.clone().waiting().id
    );
    let others = [(by_agent("b", "1"), 1), (by_agent("a", "1"), 2), (by_agent("a", "1").with("user", "x"), 1)];
    for (context, n) in others {
        assert_ne!(host.try_as(context, "waits_gated", json!({"n": n, "m": 2})).await.run(), first.run());
    }
}

#[tokio::test]
async fn an_approval_covers_the_bytes_that_were_asked_about() {
    let project = Project::new("tools.p_get.approval = true", &[]);
    project.write("plugins/p.wasm", wat::constant("get", 1));
    let old = project.host().await.try_call("p_get", json!({})).await.waiting();
    project.write("plugins/p.wasm", wat::constant("get", 2));
    std::fs::remove_dir_all(project.path(".witfold/cache")).unwrap();
    project.cli(&["runs"]).expect(0, &["plugin replaced since: p"]);
    let host = project.host().await;
    let new = host.try_call("p_get", json!({})).await.waiting();
    assert_eq!(host.reply(&old, Approve).await.done(), 1);
    assert_eq!(host.reply(&new, Approve).await.done(), 2);
}
