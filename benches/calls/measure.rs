//! What the benchmarks share: a project, a stopwatch and a way to print.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tempfile::TempDir;
use witfold::{Host, Outcome, Wait};

pub const WITFOLD: &str = env!("CARGO_BIN_EXE_witfold");

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn build_guests() -> Result<()> {
    let status = std::process::Command::new(repository().join("scripts/build-guests")).arg("--tests").status()?;
    ensure!(status.success(), "the guests do not build");
    Ok(())
}

/// `name` is such as `examples/notes`.
pub fn guest(name: &str) -> PathBuf {
    repository().join(format!("target/{name}.wasm"))
}

pub async fn host(policy: &str, guests: &[&str]) -> Result<(Host, TempDir)> {
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    std::fs::create_dir(dir.path().join("plugins"))?;
    std::fs::write(dir.path().join("witfold.toml"), policy)?;
    for file in guests.iter().map(|name| guest(name)) {
        std::fs::copy(&file, dir.path().join("plugins").join(file.file_name().unwrap_or_default()))?;
    }
    let host = Host::open(dir.path()).await?;
    host.list().await;
    Ok((host, dir))
}

pub fn output(outcome: Outcome) -> Result<Value> {
    let Outcome::Done { output, .. } = outcome else { bail!("not done: {outcome:?}") };
    Ok(output.value)
}

pub fn wait(outcome: Outcome) -> Result<Wait> {
    let Outcome::Waiting { waiting, .. } = outcome else { bail!("not waiting: {outcome:?}") };
    Ok(*waiting)
}

#[derive(Default)]
pub struct Times(Vec<Duration>);

impl Times {
    pub async fn time<T>(&mut self, work: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let result = work.await;
        self.0.push(began.elapsed());
        result
    }

    pub fn median_micros(&mut self) -> f64 {
        self.percentile_micros(50)
    }

    pub fn percentile_micros(&mut self, percent: usize) -> f64 {
        self.0.sort();
        self.0[self.0.len() * percent / 100].as_secs_f64() * 1e6
    }
}

pub fn report(what: &str, ours: f64, beside: &str, theirs: f64) {
    println!("{what:44} {ours:9.1} µs   {beside:30} {theirs:9.1} µs   {:.2}x", ours / theirs);
}

pub fn resident_mib(process: u32) -> Result<f64> {
    let sizes = std::fs::read_to_string(format!("/proc/{process}/statm"))?;
    Ok(sizes.split(' ').nth(1).context("no resident size")?.parse::<f64>()? * 4096.0 / f64::from(1 << 20))
}
