//! What the clients need of a server: one of their own, and a run by its key.

use super::{POLICY, Served};
use crate::harness::*;
use serde_json::json;
use std::process::Stdio;

fn private_server(project: &Project) -> Server {
    Server::with(project, |command| {
        _ = command.arg("--private").env("WITFOLD_LISTEN", "0.0.0.0:1").stdin(Stdio::piped())
    })
}

#[tokio::test]
async fn a_private_servers_token_is_the_operators_and_ends_with_it() {
    let project =
        Project::new(&format!("{POLICY}[tools.waits_free]\napproval = 'context.plan != \"pro\"'"), &["waits"]);
    let (mut server, other) = (private_server(&project), Server::start(&project));
    assert!(server.url.starts_with("http://127.0.0.1:") && other.token.is_empty());
    let call = async |api: Api, plan: &str| {
        api.post("/v1/tools/waits_free/call?tenant=acme", json!({"context": {"plan": plan}})).await
    };
    call(server.api(&server.token), "pro").await.expect(200, &["done"]);
    let held = call(server.api(&server.token), "free").await.expect(202, &[]);
    call(other.api(&server.token), "pro").await.expect(401, &[]);
    // No other credential vouches for what its requests say.
    call(server.api(&project.token("--all-tenants --role admin")), "pro").await.expect(400, &["invalid_context"]);
    server.api(&server.token).answer(&held, "approve", json!({})).await.expect(200, &["done"]);
    project.cli(&["runs", "show", held["run"].as_str().unwrap()]).expect(0, &["by program"]);

    drop(server.child.stdin.take());
    assert!(server.child.wait().unwrap().success());
    assert!(project.files_holding(&server.token).is_empty() && !server.log().contains(&server.token));
    call(private_server(&project).api(&server.token), "pro").await.expect(401, &[]);
}

#[tokio::test]
async fn a_key_finds_its_run_only_for_those_who_could_repeat_the_call() {
    let served = Served::new("", &["waits"]);
    let (acme, ada) = (served.holder("--tenant acme"), served.holder("--tenant acme --context user=ada"));
    let by_key = "/v1/runs/by-key?key=a%2F..%26b";
    acme.get(by_key).await.expect(404, &["idempotency key"]);
    let held = send(acme.calling("waits_gated", json!({})).header("idempotency-key", "a/..&b")).await.expect(202, &[]);
    assert_eq!(acme.get(by_key).await.expect(200, &[])["waiting"], held["waiting"]);
    ada.get(by_key).await.expect(404, &[]);
    served.holder("--tenant other").get(by_key).await.expect(404, &[]);
    served.holder("--tenant other").get(&format!("{by_key}&tenant=acme")).await.expect(403, &[]);

    let approver = served.holder("--all-tenants --role approver");
    approver.get(by_key).await.expect(400, &["?tenant="]);
    approver.answer(&held, "approve", json!({})).await.expect(200, &[]);
    let ended = approver.get(&format!("{by_key}&tenant=acme")).await.expect(200, &["done"]);
    assert_eq!(ended["run"], held["run"]);
}
