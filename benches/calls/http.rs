//! A guest's request to a loopback server, beside the same request made natively plus an echo call.

use crate::measure::{Times, host, output, report};
use anyhow::{Result, ensure};
use axum::extract::Path;
use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde_json::json;
use witfold::Request;

pub async fn run() -> Result<()> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let origin = format!("http://{}", listener.local_addr()?);
    let pages = axum::Router::new().route("/{bytes}", axum::routing::get(async |Path(bytes)| "x".repeat(bytes)));
    tokio::spawn(axum::serve(listener, pages).into_future());
    let policy = format!("plugins.fetch.http = ['{origin}']");
    let (host, _dir) = host(&policy, &["examples/fetch", "test-guests/declares_everything"]).await?;
    let client = Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>();
    for (bytes, rounds) in [(5, 200), (1_000_000, 4)] {
        let (url, text) = (format!("{origin}/{bytes}"), "x".repeat(bytes));
        let [mut guest, mut native, mut echo] = <[Times; 3]>::default();
        for _ in 0..rounds {
            for _ in 0..50 {
                let request = Request::new("fetch_get", json!({"url": url}));
                ensure!(output(guest.time(host.call(request)).await)?["body"] == text);
            }
            for _ in 0..50 {
                let get = async { anyhow::Ok(client.get(url.parse()?).await?.collect().await?.to_bytes()) };
                ensure!(native.time(get).await? == text);
            }
            for _ in 0..50 {
                let request = Request::new("declares_everything_echo", json!({"text": text}));
                ensure!(output(echo.time(host.call(request)).await)? == text);
            }
        }
        let both = native.median_micros() + echo.median_micros();
        report(&format!("GET {bytes} B, Rust SDK"), guest.median_micros(), "native plus echo", both);
    }
    Ok(())
}
