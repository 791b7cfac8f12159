//! Parses and compiles untrusted components in a child process, under limits on time and memory.
//!
//! The child is the running program itself: any program that links witfold turns into the compiler,
//! before `main`, when it is started with `WITFOLD_COMPILER_JOB`. It reads standard input, writes
//! standard output, and opens nothing.

use super::cache::{self, Cache};
use super::{engine, outline};
use crate::policy::HostSettings;
use crate::tool::text::clipped;
use crate::tool::{Error, ErrorKind, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::thread::available_parallelism;
use tempfile::NamedTempFile;
use tokio::sync::Semaphore;

/// Holds the job's name, its bytes of memory and its seconds.
const JOB_VARIABLE: &str = "WITFOLD_COMPILER_JOB";
/// The child's exit code for input that it refuses, with the reason on standard error.
const REFUSED: i32 = 65;

#[derive(Clone, Copy, Debug)]
pub(super) enum Job {
    Outline,
    Compile,
}

pub(super) struct Compiler {
    program: PathBuf,
    /// More than one, so that a compilation that hangs does not hold up the rest.
    places: Semaphore,
}

impl Compiler {
    pub fn new(program: Option<PathBuf>) -> Self {
        // This path names the running program even after its file was replaced by an upgrade.
        let program = program.unwrap_or_else(|| "/proc/self/exe".into());
        Self { program, places: Semaphore::new(available_parallelism().map_or(1, usize::from).clamp(3, 6)) }
    }

    pub async fn run(&self, job: Job, input: File, cache: &Cache, limits: &HostSettings) -> Result<NamedTempFile> {
        let _place = self.places.acquire().await;
        let (time, memory) = (limits.compile_time, limits.compile_memory);
        let output = cache.scratch_file().map_err(cache::unusable)?;
        let cannot_start =
            |error| ErrorKind::Busy.because(format!("the compiler {} cannot run: {error}", self.program.display()));
        let child = tokio::process::Command::new(&self.program)
            .env(JOB_VARIABLE, format!("{job:?} {} {}", memory.as_u64(), time.as_secs() + 1))
            .env("RUST_BACKTRACE", "0")
            .stdin(input)
            .stdout(output.reopen().map_err(cache::unusable)?)
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(cannot_start)?;
        let Ok(ended) = tokio::time::timeout(time, child.wait_with_output()).await else {
            return Err(ErrorKind::Timeout.because(format!(
                "compiling it took over {}; raise `compile_time` under [host]",
                humantime::format_duration(time)
            )));
        };
        let ended = ended.map_err(cannot_start)?;
        let complaint = String::from_utf8_lossy(&ended.stderr);
        let complaint = clipped(complaint.trim(), 1000);
        match ended.status.code() {
            Some(0) => Ok(output),
            Some(REFUSED) => Err(ErrorKind::InvalidInput.because(complaint)),
            _ => Err(ErrorKind::OutOfMemory.because(format!(
                "the compiler died ({}), most likely at its memory limit of {memory}; raise `compile_memory` under [host]. It said: {complaint}",
                ended.status
            ))),
        }
    }

    pub fn is_no_compiler(&self) -> Error {
        ErrorKind::Busy.because(format!(
            "{} did not act as the compiler; pass the path of a witfold binary to HostBuilder::compiler",
            self.program.display()
        ))
    }
}

// SAFETY: without the variable this only reads the environment. With it the process never reaches
// `main`, and uses nothing that Rust's runtime sets up for `main`.
#[ctor::ctor(unsafe)]
fn become_the_compiler_if_asked() {
    if let Ok(job) = std::env::var(JOB_VARIABLE) {
        std::process::exit(match work(&job) {
            Ok(()) => 0,
            Err(error) => {
                eprintln!("{error:#}");
                REFUSED
            }
        });
    }
}

fn work(job: &str) -> anyhow::Result<()> {
    let [name, memory, seconds] = job.split(' ').collect::<Vec<_>>()[..] else {
        anyhow::bail!("{JOB_VARIABLE} is witfold's own; unset it");
    };
    lower(Resource::Data, memory.parse()?)?;
    lower(Resource::Core, 0)?;
    // Ends a hung compiler whose parent was killed.
    lower(Resource::Cpu, seconds.parse::<u64>()? * available_parallelism()?.get() as u64)?;
    // Calls come first. Failing to lower the priority harms nothing else.
    let _ = rustix::process::nice(10);
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    let output = match name {
        "Outline" => outline::reply(&input)?,
        _ => wasmtime::Engine::new(&engine::for_compiling())
            .and_then(|engine| engine.precompile_component(&input))
            .map_err(|error| anyhow::anyhow!("it does not compile: {error:#}"))?,
    };
    let mut stdout = io::stdout();
    stdout.write_all(&output)?;
    Ok(stdout.flush()?)
}

fn lower(resource: Resource, limit: u64) -> io::Result<()> {
    let limit = Some(getrlimit(resource).current.map_or(limit, |current| current.min(limit)));
    Ok(setrlimit(resource, Rlimit { current: limit, maximum: limit })?)
}
