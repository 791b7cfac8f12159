//! Neither strangers nor one tenant can keep others from being served over HTTP.

use crate::harness::*;
use reqwest::Method;
use serde_json::json;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

const CONNECTIONS: usize = 16;

fn with_few_connections() -> (Project, Server) {
    let project = Project::new(&format!("serve.connections = {CONNECTIONS}"), &[]);
    let server = Server::start(&project);
    (project, server)
}

async fn connect(server: &Server, sent: &str) -> TcpStream {
    let mut stream = TcpStream::connect(&server.url["http://".len()..]).await.unwrap();
    stream.write_all(sent.as_bytes()).await.unwrap();
    stream
}

/// A newcomer gets in long before the server's own time limits would free a connection.
async fn assert_newcomers_are_served(project: &Project, server: &Server) {
    for (token, path) in [(project.token("--tenant quiet"), "/v1/me"), (String::new(), "/healthz")] {
        send(server.api(&token).request(Method::GET, path).timeout(Duration::from_secs(45))).await.expect(200, &[]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flood_without_credentials_is_slowed_and_locks_nobody_out() {
    let project = Project::new("serve.public_rate = 1", &[]);
    let server = Server::start(&project);
    let mut flood = JoinSet::new();
    let kinds = [
        ("", Method::GET, "/v1/me", 401),
        ("wft_forged", Method::GET, "/v1/me", 401),
        ("", Method::POST, "/v1/sign-in", 403),
        ("", Method::GET, "/readyz", 200),
        ("", Method::GET, "/openapi.json", 200),
        ("", Method::GET, "/nowhere", 404),
    ];
    let slowed = kinds.map(|(token, method, path, status)| {
        let (api, slowed) = (server.api(token), Arc::new(AtomicUsize::new(0)));
        for _ in 0..10 {
            let (api, method, slowed) = (api.clone(), method.clone(), slowed.clone());
            let body = if method == Method::POST { json!({"code": "forged"}) } else { json!({}) };
            flood.spawn(async move {
                loop {
                    let replied = send(api.request(method.clone(), path).json(&body)).await;
                    assert_eq!(replied.status, status, "{path}");
                    slowed.fetch_add(replied.headers.contains_key("retry-after").into(), Relaxed);
                }
            });
        }
        slowed
    });
    eventually("each kind was slowed", async || slowed.iter().all(|count| count.load(Relaxed) > 0)).await;

    let newcomer = server.api(&project.token(""));
    for _ in 0..10 {
        let replied = newcomer.get("/v1/me").await;
        assert!(replied.status == 200 && !replied.headers.contains_key("retry-after"), "{replied:?}");
    }
    let (nobody, code) = (server.api(""), server.sign_in.split_once("#sign-in=").unwrap().1);
    nobody.post("/v1/sign-in", json!({"code": code})).await.expect(200, &["token"]);
    nobody.get("/healthz").await.expect(200, &[]);
    assert!(flood.try_join_next().is_none());
}

#[tokio::test]
async fn silent_and_slow_strangers_make_way_and_close_no_tenants_connection() {
    let (project, server) = with_few_connections();
    let request = format!("GET /v1/me HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\n", project.token(""));
    let mut regular = connect(&server, &format!("{request}\r\n")).await;
    regular.read_u8().await.unwrap();
    let mut strangers = Vec::new();
    for sent in ["", "GET /healthz HTTP/1.1\r\nHo"].repeat(CONNECTIONS) {
        strangers.push(connect(&server, sent).await);
    }
    assert_newcomers_are_served(&project, &server).await;
    regular.write_all(format!("{request}Connection: close\r\n\r\n").as_bytes()).await.unwrap();
    let mut replies = String::new();
    regular.read_to_string(&mut replies).await.unwrap();
    assert_eq!(replies.matches("200 OK").count(), 2, "{replies}");
}

#[tokio::test]
async fn a_tenants_open_requests_leave_connections_for_others() {
    let (project, server) = with_few_connections();
    let (greedy, mut polls) = (server.api(&project.token("--tenant greedy")), JoinSet::new());
    for _ in 0..CONNECTIONS + 4 {
        polls.spawn(send(greedy.request(Method::GET, "/v1/runs?wait=55")));
    }
    for _ in 0..CONNECTIONS / 4 + 4 {
        polls.join_next().await.unwrap().unwrap().expect(429, &["`connections`"]);
    }
    assert_newcomers_are_served(&project, &server).await;
    assert!(polls.try_join_next().is_none(), "an open request was cut off");
    polls.abort_all();
    eventually("the tenant was served again", async || greedy.get("/v1/me").await.status == 200).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tenants_idle_or_ever_busy_connections_make_way() {
    for pause in [PATIENCE, Duration::from_millis(20)] {
        let (project, server) = with_few_connections();
        let (token, mut clients) = (project.token("--tenant greedy"), JoinSet::new());
        for _ in 0..CONNECTIONS {
            let api = server.api(&token);
            api.get("/v1/me").await.expect(200, &[]);
            clients.spawn(async move {
                loop {
                    tokio::time::sleep(pause).await;
                    let _ = try_send(api.request(Method::GET, "/v1/me")).await;
                }
            });
        }
        assert_newcomers_are_served(&project, &server).await;
    }
}

#[tokio::test]
async fn mcp_sessions_count_by_what_their_handshakes_hold() {
    let project = Project::new("", &[]);
    let server = Server::start(&project);
    let [greedy, quiet] = ["greedy", "quiet"].map(|id| server.api(&project.token(&format!("--tenant {id}"))));
    let client = json!({"name": "x".repeat(14 << 20), "version": "1"});
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    let hello = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}).to_string();
    let begin = |api: &Api| {
        let request = api.request(Method::POST, "/mcp").header("accept", "application/json, text/event-stream");
        send(request.header("content-type", "application/json").body(hello.clone()))
    };
    for _ in 0..4 {
        begin(&greedy).await.expect(200, &[]);
    }
    begin(&greedy).await.expect(429, &["large handshakes"]);
    begin(&quiet).await.expect(200, &[]);
}
