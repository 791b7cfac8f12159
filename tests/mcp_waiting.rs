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

fn accepting(content: Value) -> Value {
    json!({"action": "accept", "content": content})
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

/// A client for each way that a form's answer can take.
fn on_every_route(project: &Project) -> [Client; 3] {
    [("2025-11-25", asks()), (STATELESS, asks()), (STATELESS, takes_tasks())]
        .map(|(revision, capabilities)| Client::start(project, &[], revision, capabilities))
}

/// Calls the tool and gives `reply` to its one form. Returns the form's schema, and the response as text.
fn fill_in(client: &mut Client, tool: &str, arguments: Value, reply: Value) -> (Value, String) {
    // With the same context, it would be a retry of the call before.
    let id = client
        .send("tools/call", json!({"name": tool, "arguments": arguments, "_meta": {"round": rand::random::<u32>()}}));
    let first = client.receive(|message| message["method"] == "elicitation/create" || message["id"] == id);
    let (asked, task) = (&first["result"], json!({"taskId": first["result"]["taskId"]}));
    let (form, response) = if first.get("method").is_some() {
        client.write(json!({"id": first["id"], "result": reply}));
        (first.clone(), client.response(id))
    } else if asked.get("requestState").is_some() {
        (asked["inputRequests"]["answer"].clone(), repeat(client, tool, asked, reply))
    } else {
        let requests = client.result("tasks/get", task.clone())["inputRequests"].take();
        let (key, form) = requests.as_object().unwrap().iter().next().unwrap();
        (
            form.clone(),
            client.request("tasks/update", json!({"taskId": task["taskId"], "inputResponses": {key: reply}})),
        )
    };
    (form["params"]["requestedSchema"].clone(), response.to_string())
}

/// How the newest run's wait was answered.
fn last_answer(project: &Project) -> Value {
    let timeline = project.json(&["runs"])[0]["timeline"].take();
    let answered = timeline.as_array().unwrap().iter().find(|moment| moment["event"] == "answered");
    answered.map_or(Value::Null, |moment| moment["answer"].clone())
}

#[test]
fn only_the_boolean_true_approves_on_every_route() {
    let project = Project::new(GRANT, &["waits"]);
    let lesser = [json!(null), json!({}), json!([true]), json!({"reason": "fine"}), json!({"Approve": true})];
    let lesser = lesser.into_iter().chain([json!(null), json!("true"), json!(1)].map(|it| json!({"approve": it})));
    let mut unclear: Vec<_> = lesser.map(|content| (accepting(content), "the boolean true")).collect();
    unclear.push((json!({"action": "accept"}), "the boolean true"));
    unclear.push((accepting(json!({"approve": true, "input": {"n": 1}})), "has no field"));
    for mut client in on_every_route(&project) {
        for (reply, why) in unclear.clone() {
            let (form, response) = fill_in(&mut client, "waits_gated", json!({}), reply);
            assert!(form["required"] == json!(["approve"]) && form["properties"]["approve"].get("default").is_none());
            assert_says(&response, &[why, "wait"]);
        }
        for (reply, verb) in [
            (accepting(json!({"approve": false, "input": 1})), "declined"),
            (json!({"action": "decline", "content": {"approve": true}}), "declined"),
            (accepting(json!({"approve": true, "reason": ""})), "approved"),
        ] {
            fill_in(&mut client, "waits_gated", json!({}), reply);
            assert_eq!(last_answer(&project), verb);
        }
        client.close();
    }
    assert_eq!(project.json(&["runs", "--state", "waiting"]).as_array().unwrap().len(), 3 * unclear.len());
    assert_eq!(project.read(LOG), "gated 100\n".repeat(3));
}

#[test]
fn an_empty_form_answers_nothing_and_no_default_says_yes() {
    let project = Project::new("", &["asks"]);
    let flat = |properties: Value| json!({"type": "object", "properties": properties});
    let preset = flat(json!({"approved": {"type": "boolean", "default": true}, "note": {"type": "string"}}));
    let (optional, bare) = (flat(json!({"note": {"type": "string"}})), flat(json!({})));
    let mut clients = on_every_route(&project);
    let tools = ["asks_question", "asks_question", "asks_suspension"];
    for (client, tool) in clients.iter_mut().zip(tools) {
        let mut reply = |schema: &Value, content| fill_in(client, tool, json!({"schema": schema}), accepting(content));
        for content in [json!(null), json!({"note": "hm"}), json!({"approved": null})] {
            assert_says(&reply(&preset, content).1, &["must be set to true or false"]);
        }
        for schema in [&optional, &bare, &json!({"type": "object"})] {
            assert_says(&reply(schema, json!({})).1, &["nothing filled in"]);
        }
        assert_eq!(last_answer(&project), Value::Null);
        let (form, _) = reply(&bare, json!({"witfold_confirm": false}));
        assert_eq!((&form["required"], last_answer(&project)), (&json!(["witfold_confirm"]), json!("declined")));
        reply(&preset, json!({"approved": false}));
        assert_eq!(last_answer(&project), "resumed");
    }
    let confirmed = accepting(json!({"witfold_confirm": true}));
    let (_, response) = fill_in(&mut clients[0], "asks_question", json!({"schema": optional}), confirmed);
    assert_says(&response, &[r#""structuredContent":{}"#]);

    let asked = clients[1].call("asks_question", json!({"schema": flat(json!({"first": optional, "second": preset}))}));
    let replies = json!({"first": accepting(json!({"note": "hi"})), "second": accepting(json!({}))});
    let again = json!({"name": "asks_question", "requestState": asked["requestState"], "inputResponses": replies});
    assert_says(&clients[1].request("tools/call", again).to_string(), &["waiting:", "approved"]);
}

#[test]
fn at_a_terminal_no_empty_line_or_end_of_input_says_yes() {
    let project = Project::new(GRANT, &["asks", "waits"]);
    let ask = r#"call asks_question '{"schema": {"properties": {"approved": {"type": "boolean", "default": true}}}}'"#;
    on_a_terminal(&project, ask, "y\n\nn\n").expect(0, &["\"approved\": false"]);
    on_a_terminal(&project, ask, "y\n\n\u{4}").expect(3, &["witfold resume"]);
    on_a_terminal(&project, "call waits_gated", "yeah\n\u{4}").expect(3, &["witfold approve"]);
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
    let (asked, accept) = (client.call("waits_gated", json!({"n": 1})), accepting(json!({"approve": true})));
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
