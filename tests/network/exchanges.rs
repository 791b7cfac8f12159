//! Limits, TLS, and exchanges across a suspension.

use super::{SEND, site};
use crate::harness::*;
use rustls::pki_types::PrivateKeyDer;
use serde_json::json;
use std::sync::Arc;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use witfold::Answer::Resume;
use witfold::ErrorKind::{Limit, Timeout};

fn project_for(a: &Mock, limits: &str) -> Project {
    Project::new(&format!("plugins.uses_network.http = ['{}']\n[limits]\n{limits}", a.url), &["uses_network"])
}

#[tokio::test]
async fn a_server_that_never_answers_or_never_stops_meets_a_limit() {
    let a = site().await;
    let at = |path: &str| json!({"url": format!("{}{path}", a.url)});
    let project = project_for(&a, "http_time = '300ms'");
    for path in ["/silent", "/stalling"] {
        project.host().await.try_call(SEND, at(path)).await.failed(Timeout, &["300ms", "http_time"]);
    }
    let project = project_for(&a, "http_size = '1MiB'\nhttp_requests = 3");
    let host = project.host().await;
    host.try_call(SEND, at("/endless")).await.failed(Limit, &["http_size"]);
    host.try_call(SEND, json!({"url": a.url, "times": 3})).await.done();
    host.try_call(SEND, json!({"url": a.url, "times": 4})).await.failed(Limit, &["http_requests"]);
    assert_eq!(a.lines().iter().filter(|line| *line == "GET /").count(), 6);
}

#[tokio::test]
async fn a_post_before_a_suspension_is_not_sent_again() {
    let a = site().await;
    let project = project_for(&a, "");
    let input = json!({"url": format!("{}/body", a.url), "method": "POST", "body": "once", "then_wait": true});
    let wait = project.host().await.try_call(SEND, input).await.waiting();
    assert_eq!(project.host().await.reply(&wait, Resume(json!(1))).await.done()["body"], "once");
    assert_eq!(a.lines(), ["POST /body"]);
}

#[tokio::test]
async fn a_race_replays_the_same_way_and_its_loser_is_still_there() {
    let a = site().await;
    let project = project_for(&a, "");
    let input = json!({"authority": format!("127.0.0.1:{}", a.port)});
    let wait = project.host().await.try_call("uses_network_race", input).await.waiting();
    let resumed = project.host().await.reply(&wait, Resume(json!(1))).await.done();
    assert_eq!(resumed, json!({"first": json!(wait)["payload"], "statuses": [202, 200]}));
    assert_eq!(a.lines().len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
#[expect(deprecated, reason = "the host is built with this provider alone")]
async fn tls_trusts_the_systems_roots_and_no_others() {
    let certified = || rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let ours = certified();
    let settings = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![ours.cert.der().clone()], PrivateKeyDer::Pkcs8(ours.signing_key.serialize_der().into()));
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(settings.unwrap()));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        loop {
            let Ok(mut stream) = acceptor.accept(listener.accept().await.unwrap().0).await else { continue };
            assert!(stream.read(&mut [0; 4096]).await.unwrap() > 0);
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 6\r\n\r\nsecure").await.unwrap();
            stream.shutdown().await.unwrap();
        }
    });
    let project = Project::new(&format!("plugins.fetch.http = ['{url}']"), &["fetch"]);
    for (root, code, text) in [(ours.cert.pem(), 0, "secure"), (certified().cert.pem(), 1, "certificate")] {
        project.write("roots.pem", root);
        let mut command = project.command(&["call", "fetch_get", &json!({"url": url}).to_string()]);
        Ran::of(command.env("SSL_CERT_FILE", project.path("roots.pem")), "").expect(code, &[text]);
    }
}
