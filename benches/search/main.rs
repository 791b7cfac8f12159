//! Measures search against its baselines, each pair in one run.
//!
//!     cargo bench --bench search -- [scale] [grep] [vectors] [tenants] [quality=FOLDER] [hybrid=FOLDER]
//!
//! Without arguments it runs the first four, on text that it makes up. FOLDER holds a test collection
//! in BEIR's layout: `corpus.jsonl`, `queries.jsonl` and `qrels.tsv`.

mod quality;
mod scale;

use serde_json::Value;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use witfold::{Host, HostBuilder, Outcome, Request};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mut parts: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    if parts.is_empty() {
        parts = ["scale", "grep", "vectors", "tenants"].map(String::from).into();
    }
    for part in parts {
        println!("\n{part} (load {})", &std::fs::read_to_string("/proc/loadavg")?[..4]);
        // Starts the peak anew.
        std::fs::write("/proc/self/clear_refs", "5")?;
        match part.split_once('=').unwrap_or((&part, "")) {
            ("scale", _) => scale::index_and_query().await?,
            ("grep", _) => scale::grep().await?,
            ("vectors", _) => scale::vectors().await?,
            ("tenants", _) => scale::tenants().await?,
            ("quality", folder) => quality::measure(Path::new(folder), false).await?,
            ("hybrid", folder) => quality::measure(Path::new(folder), true).await?,
            _ => anyhow::bail!("no part is named {part}"),
        }
    }
    Ok(())
}

fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("search-{name}"))
}

/// A host with no index yet. `settings` goes under `[search]`.
fn fresh_host(project: &Path, settings: &str) -> anyhow::Result<HostBuilder> {
    let _ = std::fs::remove_dir_all(project.join(".witfold"));
    host(project, settings)
}

fn host(project: &Path, settings: &str) -> anyhow::Result<HostBuilder> {
    std::fs::create_dir_all(project)?;
    std::fs::write(
        project.join("witfold.toml"),
        format!("[workspace]\n[search]\nallow_direct_access = true\n{settings}"),
    )?;
    Ok(Host::builder(project))
}

/// The tool's output, and how long the call took.
async fn call(host: &Host, tool: &str, input: Value) -> anyhow::Result<(Value, Duration)> {
    let began = Instant::now();
    match host.call(Request::new(tool, input)).await {
        Outcome::Done { output, .. } => Ok((output.value, began.elapsed())),
        outcome => anyhow::bail!("{tool}: {outcome:?}"),
    }
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

fn compare(what: &str, ours: Duration, baseline: &str, theirs: Duration) {
    println!("  {what}: {ours:.2?}; {baseline}: {theirs:.2?}; ratio {:.2}", ours.div_duration_f64(theirs));
}

/// A field of `/proc/self/status`, in MiB.
fn memory(field: &str) -> anyhow::Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1));
    Ok(value.unwrap_or_default().parse::<u64>()? / 1024)
}
