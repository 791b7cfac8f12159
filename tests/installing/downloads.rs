//! Plugins from URLs.

use super::*;
use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use futures::{StreamExt, stream};
use std::convert::Infallible;

async fn site() -> Mock {
    Mock::start(async |request: Received| match request.path.as_str() {
        "/p.wasm" => constant("get", 1).into_response(),
        "/latest/p.wasm" => (StatusCode::FOUND, [("location", "/p.wasm")]).into_response(),
        "/loop" => (StatusCode::FOUND, [("location", "/loop")]).into_response(),
        "/endless" => {
            Body::from_stream(stream::repeat(Ok::<_, Infallible>(Bytes::from(vec![0; 1 << 20])))).into_response()
        }
        "/stalling" => {
            Body::from_stream(stream::iter([Ok::<_, Infallible>("x")]).chain(stream::pending())).into_response()
        }
        _ => StatusCode::NOT_FOUND.into_response(),
    })
    .await
}

#[tokio::test(flavor = "multi_thread")]
async fn the_secrets_in_a_url_are_sent_but_never_shown_or_kept() {
    let (project, site) = (Project::empty(), site().await);
    for (path, code) in [("absent", 1), ("latest/p.wasm", 0)] {
        let url = format!("http://ana:hunter2@127.0.0.1:{}/{path}?token=hunter2#hunter2", site.port);
        let ran = project.cli(&["add", &url, "--yes", "--json"]);
        assert!(!format!("{:?}", ran.expect(code, &[])).contains("hunter2"), "{ran:?}");
    }
    let [_, first, redirected] = &site.received()[..] else { panic!("{:?}", site.lines()) };
    assert_eq!((first.header("authorization"), &*first.query), ("Basic YW5hOmh1bnRlcjI=", "token=hunter2"));
    assert_eq!(redirected.header("referer"), "");
    assert_eq!(table(&project, "p")["source"], format!("{}/latest/p.wasm", site.url));
    assert!(project.files_holding("hunter2").is_empty());
    assert_gives(&project, "p_get", 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_download_is_bounded() {
    let (project, site) = (Project::empty(), site().await);
    for (path, text) in [
        ("absent", "404"),
        ("loop", "too many redirects"),
        ("endless", "larger than 256"),
        ("stalling", "sent nothing for 30s"),
    ] {
        project.cli(&["add", &format!("{}/{path}", site.url), "--yes"]).expect(1, &[text]);
    }
    assert_untouched(&project);
}

#[tokio::test(flavor = "multi_thread")]
async fn plain_http_is_for_loopback_alone() {
    let (project, site) = (Project::empty(), site().await);
    // No loopback address, yet it would lead to this test's own server.
    project.cli(&["add", &format!("http://0.0.0.0:{}/p.wasm", site.port), "--yes"]).expect(2, &["use https"]);
    assert!(site.received().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_terminal_shows_the_download() {
    let (project, site) = (Project::empty(), site().await);
    let total = format!("/{} B", constant("get", 1).len());
    let mut shown = on_a_terminal(&project, &format!("add {}/p.wasm --yes", site.url), "");
    shown.stdout.truncate(shown.stdout.find("Checking").unwrap());
    shown.expect(0, &[&total]);
}
