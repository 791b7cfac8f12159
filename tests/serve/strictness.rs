//! Every route refuses what it does not understand, before it has any effect.

use super::Served;
use crate::harness::*;
use reqwest::Method;
use serde_json::{Value, json};

/// Bodies that break the schema's shape: an unknown field or an array, in each object that is closed.
fn misshapen(schema: &Value, valid: &Value) -> Vec<Value> {
    let schema = schema["$ref"].as_str().map_or(schema, |place| OPENAPI.pointer(&place[1..]).unwrap());
    if schema["additionalProperties"] != false {
        return Vec::new();
    }
    let with = |key: &str, value: Value| {
        let mut body = valid.clone();
        body[key] = value;
        body
    };
    let mut bodies = vec![with("surplus", json!(false)), valid.as_object().unwrap().values().cloned().collect()];
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        bodies.extend(misshapen(property, &json!({})).into_iter().map(|part| with(key, part)));
    }
    bodies
}

#[tokio::test]
async fn every_operation_refuses_what_the_document_does_not_describe() {
    let served = Served::new("", &["waits"]);
    let (nobody, code) = (served.server.api(""), served.server.sign_in.split_once("#sign-in=").unwrap().1);
    let session = nobody.post("/v1/sign-in", json!({"code": code})).await.expect(200, &[]);
    let (operator, admin) =
        (served.server.api(session["token"].as_str().unwrap()), served.holder("--role admin --files write"));
    served.project.write("workspaces/default/kept", "kept");
    let held = admin.call("waits_gated", json!({})).await.expect(202, &[]);
    let asked = admin.call("waits_question", json!({})).await.expect(202, &[]);
    let link = served.project.json(&["token", "link"]);
    let link = json!({"code": link["sign_in"].as_str().unwrap().split_once('=').unwrap().1});
    let (runs_before, mut tried) = (admin.get("/v1/runs").await.body, 0);

    for (route, operations) in OPENAPI["paths"].as_object().unwrap() {
        // All else is right, so that a request which got through would show.
        let (api, id, valid) = match route.as_str() {
            "/v1/waits/{id}/resume" => (&admin, &asked["waiting"]["id"], json!({"answer": {"name": "Ada"}})),
            "/v1/sign-in" => (&nobody, &held["run"], link.clone()),
            "/v1/sign-out" => (&operator, &held["run"], json!({})),
            route if route.starts_with("/v1/waits") => (&admin, &held["waiting"]["id"], json!({})),
            _ => (&admin, &held["run"], json!({})),
        };
        let path =
            route.replace("{id}", id.as_str().unwrap()).replace("{name}", "waits_free").replace("{file}", "main.js");
        let path = path.replace("{path}", "kept").replace("by-key", "by-key?key=k");
        let with_surplus = format!("{path}{}surplus=1", if path.contains('?') { '&' } else { '?' });
        for (method, operation) in operations.as_object().unwrap() {
            assert!(operation["responses"].get("400").is_some(), "{method} {route} documents no 400");
            let method: Method = method.to_uppercase().parse().unwrap();
            let mut refuses = async |path: &str, body: String, cause: &str| {
                let replied = send(api.request(method.clone(), path).body(body.clone())).await;
                assert_eq!(replied.status, 400, "{method} {path} {body}: {}", replied.body);
                if method != Method::HEAD {
                    replied.expect(400, &["invalid_input", cause]);
                }
                tried += 1;
            };
            refuses(&with_surplus, valid.to_string(), "surplus").await;
            if operation.pointer("/requestBody/content/application~1octet-stream").is_some() {
                continue;
            }
            for body in ["null", "false", "[]", "no", "{} {}"] {
                refuses(&path, body.into(), "the body").await;
            }
            refuses(&path, r#"{"input": {"n": 1, "n": 2}}"#.into(), "two values").await;
            let schema = match operation.pointer("/requestBody/content/application~1json/schema") {
                Some(schema) => schema.clone(),
                None => json!({"additionalProperties": false}),
            };
            let bodies = misshapen(&schema, &valid);
            assert!(!bodies.is_empty() || route == "/mcp", "{route} documents an open body");
            for body in bodies {
                refuses(&path, body.to_string(), "the body").await;
            }
        }
    }
    assert!(tried > 200, "{tried}");
    for body in [json!({"approve": false}), json!({"n": 1})] {
        admin.answer(&held, "approve", body).await.expect(400, &["unknown field"]);
    }
    assert_eq!(operator.get("/v1/runs").await.expect(200, &[])["runs"], runs_before["runs"]);
    assert_eq!(served.project.read("workspaces/default/log"), "");
    assert_eq!(served.project.read("workspaces/default/kept"), "kept");
    nobody.post("/v1/sign-in", link).await.expect(200, &[]);
}

#[test]
fn an_agents_context_over_mcp_is_an_object_with_known_fields() {
    let project = Project::new("", &["probe"]);
    let mut client = Client::start(&project, &[], "2026-07-28", json!({}));
    for agent in [json!(["call", "thread"]), json!({"thread": "t"})] {
        let call = json!({"name": "probe_echo", "arguments": {"text": ""}, "_meta": {"witfold/agent": agent}});
        assert_says(&client.result("tools/call", call).to_string(), &["invalid_context", "threadId"]);
    }
}

#[tokio::test]
async fn what_is_given_twice_must_be_the_same() {
    let served = Served::new("", &["waits"]);
    let caller = served.holder("");
    let call = || caller.request(Method::POST, "/v1/tools/waits_free/call");
    send(call().body(r#"{"input": {"n": 1}, "input": {"n": 1}}"#)).await.expect(200, &["done"]);
    send(call().body(r#"{"context": {"a": [{"b": 1, "\u0062": 2}]}}"#)).await.expect(400, &["two values"]);
    send(call().header("idempotency-key", "a").header("idempotency-key", "b")).await.expect(400, &["two values"]);
    send(call().bearer_auth("wft_other")).await.expect(400, &["two values"]);
    caller.get(r#"/v1/tools?context={"a":1,"a":2}"#).await.expect(400, &["two values"]);
    caller.get("/v1/runs?state=waiting&state=done").await.expect(400, &["duplicate"]);
    assert_eq!(served.project.read("workspaces/default/log"), "free 1\n");
}
