//! Only what a person put in a form's own fields answers it.

use crate::harness::*;
use serde_json::{Value, json};

/// Has the tool wait under `schema`. Returns its form, and as text the result of accepting that with `content`.
fn accept(client: &mut Client, tool: &str, schema: &Value, content: Value) -> (Value, String) {
    let asked = client.call(tool, json!({"schema": schema}));
    let replies = json!({"answer": {"action": "accept", "content": content}});
    let again = json!({"name": tool, "requestState": asked["requestState"], "inputResponses": replies});
    let form = asked["inputRequests"]["answer"]["params"]["requestedSchema"].clone();
    (form, client.result("tools/call", again).to_string())
}

fn asking_client(project: &Project) -> Client {
    Client::start(project, &[], "2026-07-28", json!({"elicitation": {}}))
}

#[test]
fn no_boolean_is_preset_to_yes_for_an_approver() {
    let project = Project::new("", &["asks"]);
    let mut client = asking_client(&project);
    let (yes, no) = (json!({"type": "boolean", "default": true}), json!({"type": "boolean", "default": false}));
    let optional_yes = json!({"anyOf": [{"type": "boolean"}, {"type": "null"}], "default": true});
    let schema = json!({"type": "object", "properties": {"a": yes, "b": optional_yes, "c": no}, "required": ["a"]});
    let (form, result) = accept(&mut client, "asks_suspension", &schema, json!({"a": true, "c": false}));
    assert_eq!(form["properties"], json!({"a": {"type": "boolean"}, "b": {"type": "boolean"}, "c": no}));
    assert_eq!(form["required"], json!(["a", "b"]));
    assert_says(&result, &["waiting:", "must be set to true or false"]);

    let (form, result) = accept(&mut client, "asks_suspension", &yes, json!({"answer": false}));
    assert_eq!(form["properties"], json!({"answer": {"type": "boolean"}}));
    assert_says(&result, &[r#""result":false"#]);
    let (form, _) = accept(&mut client, "asks_question", &yes, json!({"answer": false}));
    assert_eq!(form["properties"], json!({"answer": yes}));
}

#[test]
fn a_field_that_the_form_lacks_fills_nothing_in() {
    let project = Project::new("", &["asks"]);
    let mut client = asking_client(&project);
    for properties in [json!({}), json!({"note": {"type": "string"}})] {
        let schema = json!({"type": "object", "properties": properties});
        assert_says(
            &accept(&mut client, "asks_question", &schema, json!({"x": 1})).1,
            &["waiting:", "nothing filled in"],
        );
        assert_says(
            &accept(&mut client, "asks_question", &schema, json!({"witfold_confirm": false, "x": 1})).1,
            &["declined"],
        );
    }
}
