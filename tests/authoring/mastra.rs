//! Tools written for Mastra, with the import changed.

use super::built::{call, output, project_with, resume, wait_id};
use crate::harness::{Client, Project, assert_says};
use serde_json::{Value, json};

fn project() -> Project {
    let policy = "[plugins.m]\nworkspace = 'write'\ncontext = ['userId']\nmessages = true";
    project_with(policy, &[("m", "behaviours-ts")])
}

fn definition(project: &Project, format: &str, name: &str) -> Value {
    let tools = project.json(&["list", "--format", format]);
    tools.as_array().unwrap().iter().find(|tool| tool["name"] == name).unwrap().clone()
}

#[test]
fn zod_gives_schemas_descriptions_and_defaults() {
    let project = project();
    assert_eq!(
        output(call(&project, "m_convert-length", json!({"metres": 2}), &[])),
        json!({"length": 200, "unit": "cm"})
    );
    let tool = definition(&project, "mcp", "m_convert-length");
    assert_eq!(tool["inputSchema"]["properties"]["metres"]["description"], "The length");
    assert_eq!(tool["outputSchema"]["required"], json!(["length", "unit"]));
}

#[test]
fn storage_and_request_context_are_where_mastra_has_them() {
    let ran =
        project().cli(&["call", "m_keep-draft", r#"{"title":"plan","body":[1]}"#, "--context=userId=ana", "--json"]);
    assert_eq!(output(ran.json()), json!([1]));
    assert_says(&ran.stderr, &["ana keeps plan"]);
}

#[test]
fn agent_and_workflow_are_present_only_when_they_call() {
    let project = project();
    let agent = r#"--agent={"toolCallId":"c","threadId":"t","resourceId":"r","messages":["hi"]}"#;
    assert_eq!(output(call(&project, "m_conversation", json!({}), &[agent])), json!(["c", "t", "r", ["hi"]]));
    assert_eq!(output(call(&project, "m_conversation", json!({}), &[])), "no agent");
    let workflow = r#"--workflow={"runId":"7","workflowId":"tour","state":{"stops":2}}"#;
    assert_eq!(
        call(&project, "m_mark-visited", json!({}), &[workflow])["state"],
        json!({"stops": 2, "visited": "tour/7"})
    );
    assert_eq!(output(call(&project, "m_mark-visited", json!({}), &[])), "no workflow");
}

#[test]
fn required_approval_holds_the_call() {
    let project = project();
    project.write("workspaces/default/memo", "secret");
    let held = call(&project, "m_shred", json!({"document": "memo"}), &[]);
    assert_eq!(project.read("workspaces/default/memo"), "secret");
    assert_eq!(output(project.json(&["approve", wait_id(&held)])), json!({"shredded": "memo"}));
    assert!(!project.path("workspaces/default/memo").exists());
}

#[test]
fn agent_suspend_enters_execute_again_with_resume_data() {
    let project = project();
    let waiting = call(&project, "m_book-room", json!({"room": "attic"}), &[]);
    assert_eq!(waiting["waiting"]["payload"], json!({"ticket": "for attic"}));
    assert_eq!(output(resume(&project, &waiting, json!({"agreed": true}))), json!({"room": "attic", "agreed": true}));
    assert_eq!(project.read("workspaces/default/tickets"), "opened\n");
}

#[test]
fn the_model_gets_its_own_output_and_its_providers_options() {
    let project = project();
    let outcome = call(&project, "m_letters", json!({"word": "ab"}), &[]);
    assert_eq!(outcome["model_output"], json!({"count": 2}));
    assert_eq!(output(outcome), json!({"letters": ["a", "b"]}));
    assert_eq!(definition(&project, "anthropic", "m_letters")["cache_control"], json!({"type": "ephemeral"}));
}

#[test]
fn an_mcp_tool_has_its_annotations_and_elicits() {
    let project = project();
    let tool = definition(&project, "mcp", "m_wipe");
    assert_eq!((&tool["annotations"]["destructiveHint"], &tool["_meta"]["revision"]), (&json!(true), &json!("3")));
    assert_eq!(output(call(&project, "m_wipe", json!({}), &[])), "not over MCP");

    let mut client = Client::start(&project, &[], "2025-06-18", json!({"elicitation": {}}));
    let replies =
        [(json!({"action": "accept", "content": {"sure": true}}), "wiped"), (json!({"action": "decline"}), "kept")];
    for (reply, expected) in replies {
        let id = client.send("tools/call", json!({"name": "m_wipe"}));
        let question = client.receive(|message| message["method"] == "elicitation/create");
        assert_says(question["params"]["message"].as_str().unwrap(), &["Sure?"]);
        client.write(json!({"id": question["id"], "result": reply}));
        assert_says(&client.response(id)["result"]["content"].to_string(), &[expected]);
    }
}

#[test]
fn the_tools_of_a_toolset_are_served() {
    let project = project();
    for state in ["on", "off"] {
        assert_eq!(output(call(&project, &format!("m_lamp-{state}"), json!({}), &[])), state);
    }
}

#[test]
fn a_fetch_that_is_not_granted_is_an_error_that_the_tool_can_return() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let address = format!("http://{}/", server.local_addr().unwrap());
    assert_eq!(output(call(&project(), "m_fetch-page", json!({"address": address}), &[]))["error"], true);
    assert!(server.accept().is_err());
}
