//! One call in a fresh instance, through the whole pipeline.

use crate::bare::{Bare, explain};
use crate::measure::{Times, guest, host, output, report};
use anyhow::{Result, ensure};
use serde_json::json;
use witfold::Request;

pub async fn run() -> Result<()> {
    let (host, _dir) = host("", &["test-guests/probe", "test-guests/declares_everything"]).await?;
    let bare = Bare::load(&guest("test-guests/probe")).map_err(explain)?;
    eprintln!("FUT {} {}", size_of_val(&host.call(Request::new("a", json!({})))), size_of::<witfold::Outcome>());
    for (bytes, rounds) in [(5, 200), (10_000, 50), (4_000_000, 2)] {
        let text = "x".repeat(bytes);
        let [mut plain, mut sdk, mut theirs] = <[Times; 3]>::default();
        for _ in 0..rounds {
            for (tool, times) in [("probe_echo", &mut plain), ("declares_everything_echo", &mut sdk)] {
                for _ in 0..50 {
                    let request = Request::new(tool, json!({"text": text}));
                    ensure!(output(times.time(host.call(request)).await)? == text);
                }
            }
            for _ in 0..50 {
                ensure!(theirs.time(bare.echo(&text)).await.is_ok_and(|echoed| echoed == text));
            }
        }
        report(
            &format!("echo {bytes} B, plain component"),
            plain.median_micros(),
            "bare wasmtime",
            theirs.median_micros(),
        );
        report(&format!("echo {bytes} B, Rust SDK"), sdk.median_micros(), "plain component", plain.median_micros());
    }
    Ok(())
}
