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
