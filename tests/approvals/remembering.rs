//! A yes that also covers later calls.

use super::{GRANT, LOG};
use crate::harness::*;
use serde_json::{Value, json};
use std::time::Duration;
use witfold::Answer::{Approve, Decline, Resume};
use witfold::ErrorKind::{Denied, InvalidInput, NotFound};
use witfold::{Approval, Host, Identity, Outcome, Remember, Role, WaitKind};

const NESTED: &str = "plugins.calls_tools.calls = ['waits_*', 'calls_tools_*']\n";
const HOUR: Remember = Remember::For(Duration::from_hours(1));

fn remembering(remember: Remember) -> Approval {
    Approval::default().remember(remember)
}

fn gated(n: u32) -> Value {
    json!({"tool": "waits_gated", "input": {"n": n}})
}

async fn each(host: &Host, calls: &[Value]) -> Outcome {
    host.try_call("calls_tools_each", json!({"calls": calls})).await
}

fn holder(name: &str, tenant: &str, role: Role) -> Identity {
    Identity::new(name, Some(tenant.parse().unwrap()), role)
}

#[tokio::test]
async fn for_a_run_it_covers_that_tool_in_that_run_across_waits_and_hosts() {
    let project = Project::new(&format!("{GRANT}{NESTED}tools.waits_free.approval = true"), &["waits", "calls_tools"]);
    let host = project.host().await;
    let calls = [gated(1), gated(2), json!({"tool": "waits_free"}), gated(3)];
    let first = each(&host, &calls).await.waiting();
    let ana = host.runs_for(holder("ana", "default", Role::Approver));
    let other_tool = ana.approve(&first.id, remembering(Remember::Run)).await.unwrap().waiting();
    assert_eq!((&*other_tool.tool, project.read(LOG)), ("waits_free", "gated 1\ngated 2\n".into()));
    each(&host, &[gated(4)]).await.waiting();
    let [given] = &ana.remembered(None).await.unwrap()[..] else { panic!() };
    host.shutdown().await;

    project.cli(&["approve", &other_tool.id]).expect(0, &[]);
    assert_eq!(project.read(LOG), "gated 1\ngated 2\nfree 100\ngated 3\n");
    let uses = project.audit().into_iter().filter(|line| line["remembered"] == *given.id);
    let uses = Vec::from_iter(uses.map(|line| json!([line["tool"], line["answered_by"], line["outcome"]])));
    assert_eq!(uses, vec![json!(["waits_gated", "ana", "done"]); 2]);
    assert_eq!(project.sql("SELECT COUNT(*) FROM remembered"), 0);
}

#[tokio::test]
async fn the_retry_of_a_call_that_is_still_held_joins_it_and_runs_once() {
    let project = Project::new(&format!("{GRANT}tools.waits_gated.remember = '1h'"), &["waits"]);
    let host = project.host().await;
    let call = async |n| host.try_call("waits_gated", json!({"n": n})).await;
    let (first, second) = (call(1).await.waiting(), call(2).await.waiting());
    host.approve(&second.id, remembering(HOUR)).await.unwrap().done();
    assert_eq!(call(1).await.waiting().id, first.id);
    call(3).await.done();
    host.reply(&first, Approve).await.done();
    assert_eq!(project.read(LOG), "gated 2\ngated 3\ngated 1\n");
}

#[tokio::test]
async fn a_no_still_stands_and_a_revocation_reaches_the_run() {
    let project = Project::new(&format!("{GRANT}{NESTED}"), &["waits", "calls_tools"]);
    let host = project.host().await;
    let caught = |call| json!({"tool": "calls_tools_catch", "input": call});
    let calls = [caught(gated(1)), gated(2), caught(gated(1)), json!({"tool": "waits_question"}), gated(3)];
    let second = host.reply(&each(&host, &calls).await.waiting(), Decline(None)).await.waiting();
    let question = host.approve(&second.id, remembering(Remember::Run)).await.unwrap().waiting();
    assert_eq!(project.read(LOG), "gated 2\n");
    project.cli(&["remembered", "revoke", project.json(&["remembered"])[0]["id"].as_str().unwrap()]).expect(0, &[]);
    assert_eq!(host.reply(&question, Resume(json!({"name": "x"}))).await.waiting().input, json!({"n": 3}));
}

#[tokio::test]
async fn for_a_time_it_covers_that_tenant_tool_and_digest_until_it_is_revoked() {
    let policy =
        "tools.p_get = { approval = true, remember = '8h' }\ntools.q_get = { approval = true, remember = '8h' }";
    let project = Project::new(policy, &[]);
    ["p", "q"].iter().for_each(|name| project.write(&format!("plugins/{name}.wasm"), wat::constant("get", 1)));
    let call = |tool, tenant, code| _ = project.cli(&["call", tool, "--tenant", tenant]).expect(code, &[]);
    let held = project.json(&["call", "p_get", "--tenant", "a"]);
    let approve = |time| project.cli(&["approve", held["waiting"]["id"].as_str().unwrap(), "--remember", time]);
    approve("9h").expect(1, &["up to 8h", "[tools.p_get]"]);
    approve("0s").expect(1, &["up to 8h"]);
    approve("always").expect(2, &["`run`, or a duration"]);
    approve("8h").expect(0, &[]);
    project.cli(&["runs", "show", held["run"].as_str().unwrap()]).expect(0, &["Remembered for: 8h"]);
    for (tool, tenant, code) in [("p_get", "a", 0), ("p_get", "b", 3), ("q_get", "a", 3)] {
        call(tool, tenant, code);
    }
    project.write("plugins/p.wasm", wat::constant("get", 2));
    call("p_get", "a", 3);
    project.write("plugins/p.wasm", wat::constant("get", 1));
    call("p_get", "a", 0);

    let id = project.json(&["remembered"])[0]["id"].as_str().unwrap().to_owned();
    project.cli(&["remembered", "--tenant", "a"]).expect(0, &[&id, "p_get", "operator"]);
    project.cli(&["remembered", "--tenant", "b"]).expect(0, &["No approval"]);
    let running = project.host().await;
    running.try_as(tenant("a"), "p_get", json!({})).await.done();
    project.cli(&["remembered", "revoke", &id]).expect(0, &["Revoked"]);
    running.try_as(tenant("a"), "p_get", json!({})).await.waiting();
    project.cli(&["remembered", "revoke", &id]).expect(1, &["no such remembered approval"]);
    running.shutdown().await;
    let lines = Vec::from_iter(project.audit().into_iter().filter(|line| line["remembered"] == *id));
    let count = |key| lines.iter().filter(|line| line[key] == "operator").count();
    assert_eq!((count("answered_by"), count("revoked_by")), (3, 1));
}

#[tokio::test]
async fn it_ends_with_its_time_and_with_what_the_operator_allows() {
    let allowing = |time: &str| format!("{GRANT}[tools.waits_gated]\n{time}");
    let project = Project::new(&allowing("remember = '8h'"), &["waits"]);
    let host = project.host().await;
    for (id, remember) in [("brief", Remember::For(Duration::from_millis(1))), ("long", HOUR)] {
        let wait = host.try_as(tenant(id), "waits_gated", json!({})).await.waiting();
        host.approve(&wait.id, remembering(remember)).await.unwrap().done();
    }
    host.try_as(tenant("brief"), "waits_gated", json!({})).await.waiting();
    host.try_as(tenant("long"), "waits_gated", json!({})).await.done();
    assert_eq!(project.json(&["remembered"]).as_array().unwrap().len(), 1);
    for setting in ["remember = '1ms'", ""] {
        project.write("witfold.toml", allowing(setting));
        project.cli(&["call", "waits_gated", "--tenant", "long"]).expect(3, &[]);
    }
    let wait = host.try_call("waits_gated", json!({})).await.waiting();
    project.cli(&["approve", &wait.id, "--remember", "1h"]).expect(1, &["unless the operator sets `remember`"]);
}

#[tokio::test]
async fn only_an_approver_of_the_tenant_gives_sees_or_revokes_one_for_a_time() {
    let project = Project::new(&format!("{GRANT}tools.waits_gated.remember = '8h'"), &["waits"]);
    let host = project.host().await;
    let mut caller = holder("app", "a", Role::Caller);
    caller.answers = vec![WaitKind::Approval];
    let [caller, own, other] =
        [caller, holder("ana", "a", Role::Approver), holder("bo", "b", Role::Admin)].map(|who| host.runs_for(who));
    let wait = host.try_as(tenant("a"), "waits_gated", json!({})).await.waiting();
    assert_eq!(caller.approval_options(&wait.id).await.unwrap().remember_up_to, None);
    assert_eq!(own.approval_options(&wait.id).await.unwrap().remember_up_to, Some(Duration::from_hours(8)));
    assert_eq!(caller.approve(&wait.id, remembering(HOUR)).await.unwrap_err().kind, Denied);
    own.approve(&wait.id, remembering(HOUR)).await.unwrap().done();
    let id = own.remembered(None).await.unwrap().remove(0).id;
    assert_eq!(other.remembered(None).await.unwrap(), []);
    assert_eq!(other.revoke_remembered(&id).await.unwrap_err().kind, NotFound);
    assert_eq!(caller.remembered(None).await.unwrap_err().kind, Denied);
    assert_eq!(caller.revoke_remembered(&id).await.unwrap_err().kind, Denied);
    host.try_as(tenant("a"), "waits_gated", json!({})).await.done();
}

#[tokio::test]
async fn an_answer_that_loses_is_not_remembered_and_no_yes_covers_later_changes() {
    let policy = "plugins.waits.workspace = 'review'\ntools.waits_gated.remember = '8h'";
    let project = Project::new(policy, &["waits"]);
    let host = project.host().await;
    let declined = host.try_call("waits_gated", json!({})).await.waiting();
    host.reply(&declined, Decline(None)).await;
    host.approve(&declined.id, remembering(HOUR)).await.unwrap_err();
    let held = host.try_call("waits_gated", json!({})).await.waiting();
    assert_eq!(held.kind, WaitKind::Approval);

    let changes = host.approve(&held.id, remembering(HOUR)).await.unwrap().waiting();
    assert_eq!(host.approve(&changes.id, remembering(Remember::Run)).await.unwrap_err().kind, InvalidInput);
    host.reply(&changes, Approve).await.done();
    assert_eq!(host.try_call("waits_gated", json!({})).await.waiting().kind, WaitKind::Changes);
}
