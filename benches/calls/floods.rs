//! What one tenant's flood does to a quiet tenant's latency, over the JSON API.

use crate::interfaces::tenants;
use crate::measure::{Times, host};
use crate::wire::{Connection, Server, post};
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use std::cell::Cell;
use std::time::Duration;
use tokio::runtime::Builder;
use tokio_util::sync::CancellationToken;

const POLICY: &str = "
runs.open_per_tenant = 10000000
tools.steps_peek.approval = 'input.steps.exists(a, input.steps.exists(b, a + b < 0))'
tools.steps_wait.approval = true";
const SAMPLES: usize = 1000;
const PACE: Duration = Duration::from_millis(3);

struct Flood {
    name: &'static str,
    connections: usize,
    tool: &'static str,
    /// For a connection's nth request.
    body: Box<dyn Fn(u64) -> String + Send>,
    /// What a reply holds if the host did the costly work.
    proof: &'static str,
}

fn floods() -> Vec<Flood> {
    let fixed = |name, connections, tool, input: Value, proof| {
        let body = json!({"input": input}).to_string();
        Flood { name, connections, tool, body: Box::new(move |_| body.clone()), proof }
    };
    let unlike = |n| json!({"input": {"n": n}}).to_string();
    vec![
        fixed("echoes", 300, "probe_echo", json!({"text": "hello"}), "hello"),
        fixed("endless loops", 300, "unruly_spin", json!({}), ""),
        Flood {
            body: Box::new(|_| "{\"input\":".into()),
            ..fixed("invalid JSON", 300, "probe_echo", json!({}), "JSON")
        },
        fixed("costly schemas", 32, "steps_schema", json!({"numbers": vec![1999; 100_000]}), "took over"),
        fixed("costly rules", 32, "steps_peek", json!({"steps": Vec::from_iter(0..3000)}), "took over"),
        fixed("4 MB inputs", 16, "probe_echo", json!({"text": "x".repeat(4_000_000)}), "xxx"),
        Flood { body: Box::new(unlike), ..fixed("stored waits", 300, "steps_wait", json!({}), "waiting") },
    ]
}

/// It must run on a runtime of one thread. The flood has another.
pub async fn run() -> Result<()> {
    for flood in floods() {
        let (host, dir) = host(POLICY, &["test-guests/probe", "test-guests/steps", "examples/unruly"]).await?;
        let (server, tenants) = (Server::start(dir.path()).await?, tenants(&host, 2).await?);
        let echo = post("/v1/tools/probe_echo/call", &tenants[0].1, "", r#"{"input":{"text":"hello"}}"#);
        let (name, alone) = (flood.name, latencies(&server, &echo).await?);
        let (stop, address, token) = (CancellationToken::new(), server.address.clone(), tenants[1].1.clone());
        let stopped = stop.clone();
        let flooding = std::thread::spawn(move || {
            Builder::new_current_thread().enable_all().build()?.block_on(send(flood, &address, &token, stopped))
        });
        tokio::time::sleep(Duration::from_secs(1)).await;
        let beside = latencies(&server, &echo).await?;
        stop.cancel();
        let served = flooding.join().map_err(|_| anyhow::anyhow!("the flood panicked"))??;
        let show = |index: usize| {
            format!("{:5.0} µs, alone {:4.0}, {:4.1}x", beside[index], alone[index], beside[index] / alone[index])
        };
        println!("beside {name:15} p50 {}   p99 {}   the flood had {served} replies", show(0), show(1));
    }
    Ok(())
}

/// Returns how many replies came.
async fn send(flood: Flood, address: &str, token: &str, stop: CancellationToken) -> Result<u64> {
    let (path, sent, served) = (format!("/v1/tools/{}/call", flood.tool), Cell::new(0), Cell::new(0));
    let repeat = async |_| -> Result<()> {
        let mut connection = Connection::to(address).await?;
        loop {
            let request = post(&path, token, "", &(flood.body)(sent.replace(sent.get() + 1)));
            let (_, reply) = connection.exchange(&request).await?;
            let is_right = flood.proof.is_empty() || memchr::memmem::find(reply, flood.proof.as_bytes()).is_some();
            ensure!(is_right, "{}: {}", flood.name, String::from_utf8_lossy(&reply[..reply.len().min(500)]));
            served.set(served.get() + 1);
        }
    };
    stop.run_until_cancelled(futures::future::try_join_all((0..flood.connections).map(repeat))).await.transpose()?;
    Ok(served.get())
}

/// The median and the 99th percentile of paced calls.
async fn latencies(server: &Server, request: &[u8]) -> Result<[f64; 2]> {
    let (mut connection, mut times) = (server.connect().await?, Times::default());
    for _ in 0..SAMPLES {
        tokio::time::sleep(PACE).await;
        let (status, reply) = times.time(connection.exchange(request)).await?;
        ensure!(status == 200 && reply.ends_with(br#""output":"hello"}"#), "{}", String::from_utf8_lossy(reply));
    }
    Ok([50, 99].map(|percent| times.percentile_micros(percent)))
}
