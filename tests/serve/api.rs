//! The JSON API.

use super::Served;
use crate::harness::*;
use reqwest::Method;
use serde_json::{Value, json};
use std::time::Duration;

#[tokio::test]
async fn a_call_gives_its_outcome_under_a_status_that_says_whose_fault_it_is() {
    let served = Served::new("", &["probe", "waits"]);
    let caller = served.holder("");
    caller.get("/v1/tools").await.expect(200, &["probe_echo", "inputSchema"]);
    caller.get("/v1/tools?format=anthropic").await.expect(200, &["input_schema"]);
    assert_eq!(caller.call("probe_echo", json!({"text": "é\n"})).await.expect(200, &[])["output"], "é\n");
    caller.call("waits_undeclared", json!({})).await.expect(200, &["failed", "denied"]);
    caller.call("probe_echo", json!({"text": []})).await.expect(400, &["invalid_input", "text"]);
    caller.call("probe_ecko", json!({})).await.expect(404, &["did you mean probe_echo"]);
    let raw = |body: &'static str| send(caller.request(Method::POST, "/v1/tools/waits_free/call").body(body));
    raw("").await.expect(200, &["100"]);
    raw("\u{feff}{\"input\": {\"n\": 3}}\r\n").await.expect(200, &["\"n\":3"]);
    raw("{\"n\": 3}").await.expect(400, &["unknown field `n`", "input"]);
    raw("{\"input\":").await.expect(400, &["line 1"]);
    caller.get("/v1/nothing").await.expect(404, &["openapi.json"]);
    caller.get("/v1/tools/probe_echo/call").await.expect(405, &["openapi.json"]);
    eventually("it was ready", async || caller.get("/readyz").await.status == 200).await;
}

#[tokio::test]
async fn a_run_is_listed_answered_once_and_keeps_a_timeline() {
    let served = Served::new("", &["waits"]);
    let approver = served.holder("--role approver --name ana");
    let first = approver.call("waits_rounds", json!({"n": 2})).await.expect(202, &[]);
    approver.answer(&first, "approve", json!({})).await.expect(400, &["resume it"]);
    approver.answer(&first, "resume", json!({"answer": "many"})).await.expect(400, &["the answer"]);
    let second = approver.answer(&first, "resume", json!({"answer": 1})).await.expect(200, &["waiting"]);
    approver.answer(&first, "resume", json!({"answer": 1})).await.expect(409, &["already been answered"]);
    approver.answer(&second, "decline", json!({"reason": "enough"})).await.expect(200, &["declined", "enough"]);
    let run = approver.get(&format!("/v1/runs/{}", first["run"].as_str().unwrap())).await.expect(200, &["ana"]);
    let events: Vec<_> = run["timeline"].as_array().unwrap().iter().map(|moment| moment["event"].clone()).collect();
    assert_eq!(events, ["started", "waiting", "answered", "waiting", "answered", "failed"]);

    let mut held = Vec::new();
    for n in 0..3 {
        tokio::time::sleep(Duration::from_millis(2)).await;
        held.push(approver.call("waits_gated", json!({"n": n})).await.expect(202, &[]));
    }
    let page = approver.get("/v1/runs?state=waiting&limit=2").await.expect(200, &[]);
    let rest = format!("/v1/runs?state=waiting&limit=2&before={}", page["next_before"].as_str().unwrap());
    let rest = approver.get(&rest).await.expect(200, &[]);
    assert_eq!(
        [&page["runs"][0]["run"], &rest["runs"][0]["run"], &rest["next_before"]],
        [&held[2]["run"], &held[0]["run"], &Value::Null]
    );
    let cancel = format!("/v1/runs/{}/cancel", held[0]["run"].as_str().unwrap());
    approver.post(&cancel, json!({})).await.expect(200, &["cancelled"]);
    approver.post(&cancel, json!({})).await.expect(409, &["already ended"]);
    approver.answer(&held[0], "approve", json!({})).await.expect(409, &["cancelled"]);
    approver.get("/v1/runs?limit=0").await.expect(400, &["limit"]);
}

#[tokio::test]
async fn waiting_for_a_change_ends_when_another_process_makes_one() {
    let served = Served::new("", &["waits"]);
    let caller = served.holder("");
    let watch = |path: String| {
        let caller = caller.clone();
        tokio::spawn(async move { caller.get(&path).await.expect(200, &[]) })
    };
    let empty = caller.get("/v1/runs?state=waiting&wait=0").await.expect(200, &[]);
    let inbox = watch(format!("/v1/runs?state=waiting&wait=55&after={}", empty["version"].as_str().unwrap()));
    served.project.json(&["call", "waits_gated", "--tenant", "other"]);
    tokio::time::sleep(Duration::from_millis(600)).await;
    assert!(!inbox.is_finished(), "another tenant's run ended the wait");
    let held = served.project.json(&["call", "waits_gated"]);
    let listed = inbox.await.unwrap()["runs"][0].clone();
    assert_eq!(listed["waiting"]["id"], held["waiting"]["id"]);

    let run = watch(format!("/v1/runs/{}?wait=55&after={}", held["run"].as_str().unwrap(), listed["revision"]));
    tokio::time::sleep(Duration::from_millis(200)).await;
    assert!(!run.is_finished());
    served.project.json(&["approve", held["waiting"]["id"].as_str().unwrap()]);
    assert_ne!(run.await.unwrap()["status"], "waiting");
}

#[tokio::test]
async fn calls_with_one_idempotency_key_run_once() {
    let served = Served::new("", &["waits"]);
    let (acme, globex) = (served.holder("--tenant acme --role approver"), served.holder("--tenant globex"));
    let keyed =
        |api: &Api, key: &str, tool: &str, input: Value| send(api.calling(tool, input).header("idempotency-key", key));
    let retries = futures::future::join_all((0..8).map(|_| keyed(&acme, "k", "waits_free", json!({"n": 1})))).await;
    let outcomes: Vec<_> = retries.into_iter().map(|it| it.expect(200, &["done"])).collect();
    assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]));
    keyed(&acme, "k", "waits_free", json!({"n": 2})).await.expect(409, &["other input"]);
    assert_ne!(keyed(&globex, "k", "waits_free", json!({"n": 1})).await.expect(200, &[])["run"], outcomes[0]["run"]);
    keyed(&acme, &"k".repeat(256), "waits_free", json!({})).await.expect(400, &["255"]);

    // A refused call did nothing, so it does not spend its key.
    keyed(&acme, "mended", "waits_free", json!({"n": -1})).await.expect(400, &[]);
    keyed(&acme, "mended", "waits_free", json!({"n": 3})).await.expect(200, &["done"]);

    let held = keyed(&acme, "held", "waits_gated", json!({"n": 4})).await.expect(202, &[]);
    assert_eq!(keyed(&acme, "held", "waits_gated", json!({"n": 4})).await.expect(202, &[]), held);
    acme.answer(&held, "approve", json!({})).await.expect(200, &[]);
    keyed(&acme, "held", "waits_gated", json!({"n": 4})).await.expect(200, &["done"]);
    let again =
        served.project.json(&["call", "waits_free", r#"{"n":1}"#, "--tenant", "acme", "--idempotency-key", "k"]);
    assert_eq!(again, outcomes[0]);
    assert_eq!(served.project.read("workspaces/acme/log"), "free 1\nfree 3\ngated 4\n");
}

fn slow_write() -> Value {
    let ops =
        [programs::open("a", programs::CREATE, programs::WRITE), json!({"Sleep": 1000}), json!({"Append": [1, "x"]})];
    json!({"ops": ops})
}

#[tokio::test]
async fn a_keyed_call_goes_on_when_its_client_has_gone() {
    let served = Served::new(programs::POLICY, &["file_program"]);
    let caller = served.holder("");
    let request = || caller.calling("file_program_run", slow_write()).header("idempotency-key", "k");
    let first = tokio::spawn(request().send());
    eventually("the call began", async || served.project.path("workspaces/default/a").exists()).await;
    first.abort();
    send(request()).await.expect(200, &["done"]);
    assert_eq!(served.project.read("workspaces/default/a"), "x");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stop_lets_calls_finish_and_ends_whatever_only_waits() {
    let mut served = Served::new(programs::POLICY, &["file_program"]);
    let caller = served.holder("");
    let waiting = tokio::spawn(send(caller.request(Method::GET, "/v1/runs?wait=55")));
    let call = tokio::spawn(send(caller.calling("file_program_run", slow_write())));
    eventually("the call began", async || served.project.path("workspaces/default/a").exists()).await;
    served.server.signal_to_stop();
    call.await.unwrap().expect(200, &["done"]);
    waiting.await.unwrap().expect(200, &[]);
    assert!(served.server.child.wait().unwrap().success());
    assert_eq!(served.project.audit().len(), 1);
}

#[test]
fn a_taken_address_or_a_wrong_setting_is_named() {
    let served = Served::new("", &[]);
    served
        .project
        .cli(&["serve", "--listen", &served.server.url["http://".len()..]])
        .expect(2, &["cannot listen", "--listen"]);
    for (table, cause) in [
        ("[serve]\nurl = 'https://a.example/tools'", "no path"),
        ("[serve]\nhosts = ['a.example:80']", "no scheme or port"),
        ("[serve.jwt]\njwks = 'http://a.example'\nissuer = 'i'\naudience = 'a'\ntenant_claim = 't'", "https"),
    ] {
        Project::new(table, &[]).cli(&["serve"]).expect(2, &["[serve]", cause]);
    }
}
