//! `witfold serve` under load, from one thread on the same machine.

use crate::interfaces::tenants;
use crate::measure::host;
use crate::wire::{Server, post};
use anyhow::{Result, ensure};
use futures::future::try_join_all;
use std::cell::Cell;
use std::time::{Duration, Instant};

const HEALTH: &[u8] = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n";
const CONNECTIONS: usize = 64;
const TENANTS: usize = 1000;

/// It must run on a runtime of one thread.
pub async fn run() -> Result<()> {
    let (host, dir) = host("serve.public_rate = 100000000", &["test-guests/probe"]).await?;
    let (server, tenants) = (Server::start(dir.path()).await?, tenants(&host, TENANTS).await?);
    let echo =
        |tenant: usize| post("/v1/tools/probe_echo/call", &tenants[tenant].1, "", r#"{"input":{"text":"hello"}}"#);

    let mut rates = [Vec::new(), Vec::new()];
    for _ in 0..7 {
        for (request, rates) in [echo(0), HEALTH.into()].into_iter().zip(&mut rates) {
            let (began, mut served) = (Instant::now(), 0);
            load(&server, &vec![request; CONNECTIONS], || (served += 1, began.elapsed() < Duration::from_secs(1)).1)
                .await?;
            rates.push(f64::from(served) / began.elapsed().as_secs_f64());
        }
    }
    let [calls, checks] = rates.map(|mut rates| *rates.select_nth_unstable_by(3, f64::total_cmp).1);
    println!(
        "echo over the JSON API: {calls:.0} a second; the health route: {checks:.0}; {:.0}%",
        100.0 * calls / checks
    );

    let (mut served, mut sizes) = (0, Vec::new());
    load(&server, &Vec::from_iter((0..TENANTS).map(echo)), || {
        served += 1;
        sizes.extend((served % 100_000 == 0).then(|| server.resident_mib()));
        served < 1_000_000
    })
    .await?;
    println!(
        "{TENANTS} tenants and connections, MiB after each 100,000 calls: {:.1?}",
        sizes.into_iter().collect::<Result<Vec<_>>>()?
    );
    Ok(())
}

/// Sends each request again and again on a connection of its own, while `goes_on` says so.
async fn load(server: &Server, requests: &[Vec<u8>], goes_on: impl FnMut() -> bool) -> Result<()> {
    let (goes_on, has_ended) = (std::cell::RefCell::new(goes_on), Cell::new(false));
    let repeat = async |request: &Vec<u8>| {
        let mut connection = server.connect().await?;
        while !has_ended.get() {
            let (status, body) = connection.exchange(request).await?;
            ensure!(
                status == 200 && (request == HEALTH || body.ends_with(br#""output":"hello"}"#)),
                "{}",
                String::from_utf8_lossy(body)
            );
            has_ended.set(has_ended.get() || !goes_on.borrow_mut()());
        }
        Ok(())
    };
    try_join_all(requests.iter().map(repeat)).await.map(drop)
}
