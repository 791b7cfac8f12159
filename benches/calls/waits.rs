//! Suspending and resuming `expenses`, beside the commits and the calls that this cannot do without.

use crate::measure::{Times, host, output, report, wait};
use anyhow::{Context, Result};
use serde_json::json;
use witfold::{Answer, Request};

/// The wait, the answer, the first effect and the outcome.
const COMMITS: usize = 4;

pub async fn run() -> Result<()> {
    let policy = "plugins.expenses.workspace = 'write'\nplugins.waits.workspace = 'write'";
    let (host, dir) = host(policy, &["examples/expenses", "test-guests/waits"]).await?;
    let database = rusqlite::Connection::open(dir.path().join("bare.db"))?;
    database.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE rows (body BLOB)")?;
    let database = parking_lot::Mutex::new(database);
    let [mut ours, mut commits, mut calls] = <[Times; 3]>::default();
    for _ in 0..1000 {
        let cycle = async {
            let wait = wait(host.call(Request::new("expenses_submit", json!({"item": "pen", "amount": 3}))).await)?;
            output(host.answer(&wait.id, Answer::Resume(json!({"approved": true}))).await?)
        };
        ours.time(cycle).await?;
        let insert =
            |_| database.lock().prepare_cached("INSERT INTO rows VALUES (zeroblob(500))")?.execute([]).map(drop);
        commits.time(async { (0..COMMITS).try_for_each(insert) }).await?;
        // Each appends a line, as each half of `expenses` does.
        let append = || host.call(Request::new("waits_free", json!({})));
        calls.time(async { output(append().await).and(output(append().await)) }).await?;
    }
    report(
        "suspend and resume",
        ours.median_micros(),
        "4 commits and 2 calls",
        commits.median_micros() + calls.median_micros(),
    );
    let (few, many) = (bytes_written(100).await?, bytes_written(1000).await?);
    println!("bytes written by a run: {many} for 1,000 waits, {few} for 100: {:.1}x", many as f64 / few as f64);
    Ok(())
}

/// By the whole process, as Linux counts it. The run reads 4 kB before each wait.
async fn bytes_written(waits: u32) -> Result<u64> {
    let (host, dir) = host("plugins.steps.workspace = 'read'\nlimits.waits = 1000", &["test-guests/steps"]).await?;
    std::fs::create_dir_all(dir.path().join("workspaces/default"))?;
    std::fs::write(dir.path().join("workspaces/default/page"), [b'x'; 4000])?;
    let written = || -> Result<u64> {
        let counts = std::fs::read_to_string("/proc/self/io")?;
        Ok(counts.lines().find_map(|line| line.strip_prefix("wchar: ")).context("no count of bytes")?.parse()?)
    };
    let (before, steps) = (written()?, json!([["repeat", waits, [["size", "/workspace/page"], ["suspend"]]]]));
    let mut outcome = host.call(Request::new("steps_wait", json!({"steps": steps}))).await;
    for _ in 0..waits {
        outcome = host.answer(&wait(outcome)?.id, Answer::Resume(json!(1))).await?;
    }
    output(outcome)?;
    Ok(written()? - before)
}
