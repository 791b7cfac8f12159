//! A client that listens for changes of its tools makes the host keep neither the list nor a large context.

use super::watched::{MIB, Watched};
use crate::harness::*;
use futures::future::join_all;
use reqwest::{Method, Response};
use serde_json::{Value, json};
use std::time::Duration;

const STREAMS: usize = 12;
const POLICY: &str = "plugins.hoards.context = ['count', 'padding', 'salt']\n";

async fn send_mcp(api: &Api, method: &str, mut meta: Value) -> Response {
    meta["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
    meta["io.modelcontextprotocol/clientInfo"] = json!({"name": "tests", "version": "1"});
    meta["io.modelcontextprotocol/clientCapabilities"] = json!({});
    let params = json!({"notifications": {"toolsListChanged": true}, "_meta": meta});
    let request = api.request(Method::POST, "/mcp").header("accept", "application/json, text/event-stream");
    let request = request.header("mcp-protocol-version", "2026-07-28").header("mcp-method", method);
    let request = request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
    request.send().await.unwrap().error_for_status().unwrap()
}

/// Changes the list until every stream has announced that. So each has taken two looks at it.
async fn change_list(project: &Project, streams: &mut [Response]) {
    let announced = join_all(streams.iter_mut().map(async |stream| {
        while !String::from_utf8_lossy(&stream.chunk().await.unwrap().unwrap()).contains("tools/list_changed") {}
    }));
    let changing = async {
        for round in 0..PATIENCE.as_secs() {
            project.write("witfold.toml", format!("{POLICY}plugins.hoards.prefix = 'p{round}'"));
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    tokio::select! { _ = announced => {}, () = changing => panic!("no change was announced") }
}

/// What each stream makes the host hold, if it is opened with this `_meta`.
async fn bytes_per_stream(meta: Value) -> usize {
    let project = Project::new(POLICY, &["hoards"]);
    let mut host = Watched::start(&project);
    host.api.token = project.token("--tenant acme");
    let mut streams = vec![send_mcp(&host.api, "subscriptions/listen", meta.clone()).await];
    change_list(&project, &mut streams).await;
    let before = host.reset_peak();
    for _ in 0..STREAMS {
        streams.push(send_mcp(&host.api, "subscriptions/listen", meta.clone()).await);
    }
    project.write("plugins/more.wasm", wat::constant("get", 1));
    change_list(&project, &mut streams).await;
    host.reset_peak().saturating_sub(before) / STREAMS
}

#[tokio::test]
async fn a_stream_keeps_no_copy_of_the_list() {
    let bytes = bytes_per_stream(json!({"count": 24, "padding": 250_000})).await;
    assert!(bytes < 3 * MIB, "{bytes} bytes, for a list of 6 MB");
}

#[tokio::test]
async fn a_stream_keeps_no_copy_of_a_large_context() {
    let bytes = bytes_per_stream(json!({"unread": "x".repeat(3 * MIB)})).await;
    assert!(bytes < 5 * MIB, "{bytes} bytes, of which the open request has 3 MiB");
}

#[test]
fn a_list_for_a_context_too_large_to_keep_is_not_announced_as_changed() {
    let project = Project::new(POLICY, &["hoards"]);
    let mut client = Client::start(&project, &[], "2025-06-18", json!({}));
    for _ in 0..5 {
        let listed = client.result("tools/list", json!({"_meta": {"count": 1, "unread": "x".repeat(100_000)}}));
        assert_says(&listed.to_string(), &["hoards_t0"]);
        client.call("hoards_refused", json!({"times": 1}));
    }
    assert_eq!(client.others, [] as [Value; 0]);
}
