//! Waits over MCP: where the client cannot ask, cancels, repeats itself, or takes tasks.

use crate::harness::*;
use serde_json::{Value, json};

const GRANT: &str = "plugins.waits.workspace = 'write'";
const STATELESS: &str = "2026-07-28";
const LOG: &str = "workspaces/default/log";

fn asks() -> Value {
    json!({"elicitation": {}})
}

fn takes_tasks() -> Value {
    json!({"elicitation": {}, "extensions": {"io.modelcontextprotocol/tasks": {}}})
}

fn repeat(client: &mut Client, tool: &str, asked: &Value, reply: Value) -> Value {
    client.request(
        "tools/call",
        json!({"name": tool, "requestState": asked["requestState"], "inputResponses": {"answer": reply}}),
    )
}

/// The model is told to wait, without the id that would let it answer; then a person approves.
fn assert_left_waiting(project: &Project, client: &mut Client, result: &Value) {
    let run = project.json(&["runs", "--state", "waiting"])[0].take();
    let wait = run["waiting"]["id"].as_str().unwrap();
    assert_says(&result.to_string(), &["A person must answer", "run_status", run["run"].as_str().unwrap()]);
    let status = client.call("run_status", json!({"run": run["run"]}));
    assert!(!format!("{result}{status}").contains(wait));
    project.cli(&["approve", wait]).expect(0, &[]);
    assert_eq!(client.call("run_status", json!({"run": run["run"]}))["structuredContent"]["output"], json!({"n": 100}));
}

#[test]
fn a_client_that_cannot_ask_leaves_the_run_waiting() {
    let project = Project::new(GRANT, &["waits"]);
    for revision in ["2025-06-18", STATELESS] {
        let mut client = Client::start(&project, &[], revision, json!({}));
        let result = client.call("waits_gated", json!({}));
        assert_left_waiting(&project, &mut client, &result);
    }
}

#[test]
fn a_cancelled_form_is_no_decline() {
    let project = Project::new(GRANT, &["waits"]);
    let mut client = Client::start(&project, &[], "2025-11-25", asks());
    let id = client.send("tools/call", json!({"name": "waits_gated"}));
    let asked = client.receive(|message| message["method"] == "elicitation/create");
    client.write(json!({"id": asked["id"], "result": {"action": "cancel"}}));
    let result = client.response(id);
    assert_left_waiting(&project, &mut client, &result);

    let mut client = Client::start(&project, &[], STATELESS, asks());
    let asked = client.call("waits_gated", json!({}));
    let result = repeat(&mut client, "waits_gated", &asked, json!({"action": "cancel"}));
    assert_left_waiting(&project, &mut client, &result);
}

#[test]
fn an_answer_from_elsewhere_ends_a_call_that_is_asking() {
    let project = Project::new(GRANT, &["waits"]);
    let mut client = Client::start(&project, &[], "2025-06-18", asks());
    let id = client.send("tools/call", json!({"name": "waits_gated"}));
    client.receive(|message| message["method"] == "elicitation/create");
    project.cli(&["approve", project.json(&["runs"])[0]["waiting"]["id"].as_str().unwrap()]).expect(0, &[]);
    assert_eq!(client.response(id)["result"]["structuredContent"], json!({"n": 100}));
}

#[test]
fn a_request_state_counts_once_and_only_for_its_tenant_and_tool() {
    let project = Project::new(GRANT, &["waits"]);
    let mut client = Client::start(&project, &[], STATELESS, asks());
    let (asked, accept) = (client.call("waits_gated", json!({"n": 1})), json!({"action": "accept", "content": {}}));
    assert_eq!(asked["resultType"], "input_required");
    let mut stranger = Client::start(&project, &["--tenant", "other"], STATELESS, asks());
    assert_eq!(repeat(&mut stranger, "waits_gated", &asked, accept.clone())["error"]["code"], -32602);
    assert_eq!(repeat(&mut client, "waits_free", &asked, accept.clone())["error"]["code"], -32602);
    assert_eq!(
        repeat(&mut client, "waits_gated", &json!({"requestState": "w00"}), accept.clone())["error"]["code"],
        -32602
    );
    assert_eq!(
        repeat(&mut client, "waits_gated", &asked, accept.clone())["result"]["structuredContent"],
        json!({"n": 1})
    );
    assert_says(&repeat(&mut client, "waits_gated", &asked, accept).to_string(), &["conflict", "did not count"]);
    assert_eq!(project.read(LOG), "gated 1\n");
}

#[test]
fn an_answer_that_no_flat_form_holds_is_asked_for_as_json_until_it_fits() {
    let project = Project::new(GRANT, &["waits"]);
    let mut client = Client::start(&project, &[], STATELESS, asks());
    let asked = client.call("waits_nested_answer", json!({}));
    assert_eq!(asked["inputRequests"]["answer"]["params"]["requestedSchema"]["properties"]["answer"]["type"], "string");
    let mut reply = |text: &str| {
        repeat(&mut client, "waits_nested_answer", &asked, json!({"action": "accept", "content": {"answer": text}}))
    };
    assert_says(&reply("{}")["result"]["inputRequests"].to_string(), &["That answer was refused", "members"]);
    assert_eq!(
        reply(r#"{"members": [{"name": "Ada"}]}"#)["result"]["structuredContent"],
        json!({"members": [{"name": "Ada"}]})
    );
}

async fn task_when(client: &mut Client, task: &Value, status: &str) -> Value {
    let mut get = || client.result("tasks/get", json!({"taskId": task["taskId"]}));
    eventually(status, async || get()["status"] == status).await;
    get()
}

#[tokio::test]
async fn a_task_is_a_run_that_outlives_its_server_and_belongs_to_its_tenant() {
    let project = Project::new(GRANT, &["waits"]);
    let task = Client::start(&project, &[], STATELESS, takes_tasks()).call("waits_rounds", json!({"n": 2}));
    assert_eq!((&task["resultType"], &task["taskId"]), (&json!("task"), &project.json(&["runs"])[0]["run"]));
    let mut stranger = Client::start(&project, &["--tenant", "other"], STATELESS, takes_tasks());
    for method in ["tasks/get", "tasks/cancel"] {
        assert_eq!(stranger.request(method, json!({"taskId": task["taskId"]}))["error"]["code"], -32602);
    }
    let (mut client, mut keys) = (Client::start(&project, &[], STATELESS, takes_tasks()), Vec::new());
    for answer in [5, 6] {
        keys.extend(
            task_when(&mut client, &task, "input_required").await["inputRequests"].as_object().unwrap().keys().cloned(),
        );
        for key in &keys {
            let responses = json!({key: {"action": "accept", "content": {"answer": answer}}});
            client.result("tasks/update", json!({"taskId": task["taskId"], "inputResponses": responses}));
        }
    }
    assert_eq!(
        task_when(&mut client, &task, "completed").await["result"]["structuredContent"],
        json!({"result": [5, 6]})
    );
}

#[tokio::test]
async fn a_long_call_becomes_a_task_that_finishes_or_is_cancelled() {
    let project = Project::new("limits.time = '1h'\nhost.calls = 2", &["runaway"]);
    let mut client = Client::start(&project, &[], STATELESS, takes_tasks());
    let ids =
        [3000, 1_000_000].map(|n| client.send("tools/call", json!({"name": "runaway_sleep", "arguments": {"n": n}})));
    let [short, endless] = ids.map(|id| client.response(id)["result"].take());
    client.result("tasks/cancel", json!({"taskId": endless["taskId"]}));
    task_when(&mut client, &endless, "cancelled").await;
    assert_eq!(task_when(&mut client, &short, "completed").await["result"]["content"][0]["text"], "rested");
    client.close();
}
