//! What one tenant can ask of the server is bounded.

use super::Served;
use crate::harness::*;
use reqwest::Method;
use serde_json::json;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

#[tokio::test]
async fn a_body_past_the_limits_is_refused_without_being_read() {
    let served = Served::new("", &["probe"]);
    let caller = served.holder("");
    for (path, token, status) in
        [("/v1/tools/probe_echo/call", &*caller.token, "413"), ("/mcp", &caller.token, "413"), ("/mcp", "none", "401")]
    {
        let mut stream = tokio::net::TcpStream::connect(&caller.url["http://".len()..]).await.unwrap();
        let head = format!(
            "POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\nContent-Length: 9999999999\r\n\r\n"
        );
        stream.write_all(head.as_bytes()).await.unwrap();
        let mut reply = [0; 12];
        stream.read_exact(&mut reply).await.unwrap();
        assert_eq!(String::from_utf8_lossy(&reply), format!("HTTP/1.1 {status}"));
    }
    let endless = futures::stream::repeat_with(|| std::io::Result::Ok(vec![b' '; 1 << 20]));
    let chunked = caller.request(Method::POST, "/v1/tools/probe_echo/call").body(reqwest::Body::wrap_stream(endless));
    // The server may close the connection before the client has read why.
    assert!(try_send(chunked).await.map_or(true, |replied| replied.status == 413));
    let deep = format!("{{\"input\": {}", "[".repeat(1_000_000));
    send(caller.request(Method::POST, "/v1/tools/probe_echo/call").body(deep)).await.expect(400, &["recursion limit"]);
    let text = "é".repeat(2 << 20);
    assert_eq!(caller.call("probe_echo", json!({"text": text})).await.expect(200, &[])["output"], text);
}

#[tokio::test]
async fn a_tenant_over_its_rate_is_refused_and_others_are_not() {
    let served = Served::new("[serve]\nrate = 5\n", &[]);
    let (flooder, its_other_token, other) =
        (served.holder("--tenant a"), served.holder("--tenant a"), served.holder("--tenant b"));
    let flood = (0..100).map(|n| [&flooder, &its_other_token][n % 2].get("/v1/me"));
    let refused: Vec<_> = futures::future::join_all(flood).await.into_iter().filter(|it| it.status != 200).collect();
    other.get("/v1/me").await.expect(200, &[]);
    assert!(refused.len() > 50, "{} were refused", refused.len());
    for replied in refused {
        assert_eq!(replied.headers["retry-after"], "1");
        replied.expect(429, &["5 requests a second", "`rate`"]);
    }
    eventually("the tenant was served again", async || flooder.get("/v1/me").await.status == 200).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tenant_that_fills_its_places_leaves_room_for_another() {
    let served = Served::new("[host]\ncalls = 4\ncalls_per_tenant = 2\nqueue = 2\n", &["unruly", "probe"]);
    let (flooder, other) = (served.holder("--tenant a"), served.holder("--tenant b"));
    let mut flood = tokio::task::JoinSet::new();
    (0..5).for_each(|_| drop(flood.spawn(try_send(flooder.calling("unruly_spin", json!({}))))));
    flood.join_next().await.unwrap().unwrap().unwrap().expect(503, &["busy", "`queue`"]);
    other.call("probe_echo", json!({"text": "still here"})).await.expect(200, &["still here"]);

    // A client that goes away takes its calls with it.
    flood.abort_all();
    let echo = || flooder.calling("probe_echo", json!({"text": ""})).timeout(Duration::from_secs(20));
    eventually("the places were free", async || send(echo()).await.status == 200).await;
}

#[tokio::test]
async fn what_a_request_can_make_the_server_parse_or_store_is_bounded() {
    let served = Served::new("[limits]\ninput = '1MiB'\n[runs]\nspace_per_tenant = '2MiB'\n", &["probe", "waits"]);
    let (caller, other) = (served.holder("--role approver"), served.holder("--tenant other"));
    let zeros = format!("{{\"input\": [{}0]}}", "0,".repeat(2_000_000));
    send(caller.request(Method::POST, "/v1/tools/none/call").body(zeros)).await.expect(413, &["JSON values"]);
    let text = "\\\",".repeat(300_000);
    caller
        .post("/v1/tools/waits_gated/call", json!({"context": {"a": text, "b": text}}))
        .await
        .expect(200, &["the context has"]);

    let keyed =
        |api: &Api, key: u32| send(api.calling("probe_echo", json!({"text": text})).header("idempotency-key", key));
    for key in 0..3 {
        keyed(&caller, key).await.expect(200, &["done"]);
    }
    keyed(&caller, 3).await.expect(200, &["limit", "space_per_tenant"]);
    keyed(&other, 3).await.expect(200, &["done"]);
    let listed = caller.get("/v1/runs").await.expect(200, &[]);
    assert!(listed["runs"].as_array().unwrap().len() == 3 && listed.to_string().len() < 2000);
    assert_eq!(
        caller.get(&format!("/v1/runs/{}", listed["runs"][0]["run"].as_str().unwrap())).await.body["output"],
        text
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn replies_that_a_tenant_does_not_read_count_against_it() {
    let served = Served::new("[limits]\ninput = '1MiB'\n", &["probe"]);
    let (caller, other) = (served.holder(""), served.holder("--tenant other"));
    served.project.write(".witfold/data/default/probe/a", "x".repeat(8_000_000));
    let mut unread = Vec::new();
    while unread.last().is_none_or(|reply: &reqwest::Response| reply.status() == 200) {
        assert!(unread.len() < 40);
        unread.push(caller.calling("probe_read_file", json!({"path": "/data/a"})).send().await.unwrap());
    }
    assert_eq!(unread.last().unwrap().status(), 429);
    other.get("/v1/me").await.expect(200, &[]);
    drop(unread);
    eventually("the tenant was served again", async || caller.get("/v1/me").await.status == 200).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stop_refuses_the_calls_that_have_not_begun() {
    let served = Served::new("[limits]\ntime = '3s'\n[host]\ncalls_per_tenant = 1\nqueue = 1\n", &["unruly"]);
    let (caller, mut calls) = (served.holder(""), tokio::task::JoinSet::new());
    (0..3).for_each(|_| drop(calls.spawn(send(caller.calling("unruly_spin", json!({}))))));
    calls.join_next().await.unwrap().unwrap().expect(503, &["`queue`"]);
    served.server.signal_to_stop();
    calls.join_next().await.unwrap().unwrap().expect(503, &["stopping"]);
    calls.join_next().await.unwrap().unwrap().expect(200, &["timeout"]);
}
