//! What the credential means over MCP. The conformance suite covers the protocol itself.

use super::Served;
use crate::harness::*;
use reqwest::Method;
use serde_json::{Value, json};

pub fn posting(api: &Api, message: Value) -> reqwest::RequestBuilder {
    api.request(Method::POST, "/mcp").header("accept", "application/json, text/event-stream").json(&message)
}

async fn request(api: &Api, method: &str, params: Value, takes_tasks: bool) -> Replied {
    send(stateless(api, method, params, takes_tasks)).await
}

/// On 2026-07-28, from a client that can show forms.
pub fn stateless(api: &Api, method: &str, mut params: Value, takes_tasks: bool) -> reqwest::RequestBuilder {
    let extensions = if takes_tasks { json!({"io.modelcontextprotocol/tasks": {}}) } else { json!({}) };
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "tests", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}, "extensions": extensions},
    });
    let name = params["name"].as_str().or(params["taskId"].as_str()).unwrap_or_default().to_owned();
    let request = posting(api, json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
    request.header("mcp-protocol-version", "2026-07-28").header("mcp-method", method).header("mcp-name", name)
}

#[tokio::test]
async fn a_caller_is_never_asked_to_approve_and_cannot_answer_unasked() {
    let served = Served::new("", &["waits"]);
    let (caller, accept) = (served.holder("--tenant acme"), json!({"action": "accept", "content": {"approve": true}}));
    let gated = json!({"name": "waits_gated", "arguments": null, "inputResponses": {"answer": accept}});
    let told = request(&caller, "tools/call", gated.clone(), false).await.expect(200, &["waiting:", "run_status"]);
    let run = caller.get("/v1/runs").await.body["runs"][0].clone();
    let wait = run["waiting"]["id"].as_str().unwrap();
    assert!(!told.to_string().contains(wait));

    let mut repeated = gated;
    repeated["requestState"] = wait.into();
    request(&caller, "tools/call", repeated.clone(), false).await.expect(403, &["an approver must answer"]);
    let task = json!({"taskId": run["run"], "inputResponses": {format!("{wait}.answer"): accept}});
    request(&caller, "tasks/get", json!({"taskId": run["run"]}), true).await.expect(200, &["working"]);
    request(&caller, "tasks/update", task.clone(), true).await.expect(403, &["an approver must answer"]);
    let stranger = served.holder("--tenant globex --role admin");
    request(&stranger, "tools/call", repeated.clone(), false).await.expect(200, &["not one that this server gave"]);
    request(&stranger, "tasks/update", task, true).await.expect(200, &["no such task"]);
    request(&served.holder("--all-tenants --role admin"), "tools/list", json!({}), false)
        .await
        .expect(403, &["one tenant"]);
    assert_eq!(served.project.read("workspaces/acme/log"), "");

    request(&caller, "tools/call", json!({"name": "waits_question"}), false).await.expect(200, &["input_required"]);
    request(&served.holder("--tenant acme --answers approval"), "tools/call", repeated, false)
        .await
        .expect(200, &["structuredContent"]);
    assert_eq!(served.project.read("workspaces/acme/log"), "gated 100\n");
}

#[tokio::test]
async fn a_session_belongs_to_the_credential_that_began_it() {
    let served = Served::new("", &["waits"]);
    let (caller, approver) = (served.holder("--tenant acme"), served.holder("--tenant acme --role approver"));
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}, "clientInfo": {"name": "t", "version": "1"}});
    let begin = async |api| {
        let greeted =
            send(posting(api, json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}))).await;
        let session = greeted.headers["mcp-session-id"].clone();
        let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        send(posting(api, initialized).header("mcp-session-id", &session)).await.expect(202, &[]);
        session
    };
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "waits_gated"}});
    let (own, approvers) = (begin(&caller).await, begin(&approver).await);
    send(posting(&caller, call.clone()).header("mcp-session-id", &approvers)).await.expect(404, &[]);
    let told = send(posting(&caller, call).header("mcp-session-id", &own)).await.expect(200, &["waiting:"]);
    assert!(!told.to_string().contains("elicitation/create"));

    // An open stream does not hold up a stop.
    let stream =
        caller.request(Method::GET, "/mcp").header("accept", "text/event-stream").header("mcp-session-id", &own);
    let _open = stream.send().await.unwrap();
    assert!(!served.server.stop().contains("cut off"));
}
