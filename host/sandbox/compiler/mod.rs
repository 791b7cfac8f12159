//! Parses and compiles untrusted components in a child process, under limits on time and memory.
//!
//! The child is the running program itself: any program that links witfold turns into the compiler,
//! before `main`, when a host starts it with the [`handshake`]. It reads its work from standard
//! input, writes the result to standard output, and ends as soon as the host's end of its input closes.

mod handshake;

use super::cache::{self, Cache};
use super::functions::{Functions, WORTHWHILE_BYTES};
use super::{Nans, checksum, engine, outline, preview1, tables};
use crate::format::snapshot::PluginVersion;
use crate::platform::{self, Program, lower_limit};
use crate::policy::HostSettings;
use crate::support::blocking_in_task;
use crate::support::text::clipped;
use crate::tool::{Error, ErrorKind, Result};
use anyhow::anyhow;
use bytes::Bytes;
use handshake::Allowance;
use rustix::process::{Resource, Signal, getpid, kill_process};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::thread::available_parallelism;
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;

/// The child's exit code for input that it refuses, with the reason on standard error.
const REFUSED: i32 = 65;
/// Its exit code if it cannot read its work or write its result.
const DISK_FAILED: i32 = 74;

#[derive(Serialize, Deserialize)]
pub(super) enum Job {
    /// With WIT source to take descriptions from.
    Outline(Option<String>),
    Compile(Nans),
}

#[derive(Serialize, Deserialize)]
struct Order {
    job: Job,
    wasm: Bytes,
    cache: OsString,
}

pub(super) struct Compiler {
    program: Program,
    /// More than one, so that a compilation that hangs does not hold up the rest.
    places: Semaphore,
}

impl Compiler {
    pub fn new(program: Option<PathBuf>) -> Self {
        let program = program.map_or_else(platform::own_program, Program::at);
        Self { program, places: Semaphore::new(available_parallelism().map_or(1, usize::from).clamp(3, 6)) }
    }

    pub async fn run(
        &self,
        job: Job,
        version: &PluginVersion,
        cache: &Cache,
        limits: &HostSettings,
    ) -> Result<NamedTempFile> {
        let _place = self.places.acquire().await;
        let (time, memory) = (limits.compile_time, limits.compile_memory);
        let input = blocking_in_task(|| {
            let work = Order { job, wasm: cache.wasm(version)?.into(), cache: cache.folder().into() };
            rmp_serde::to_vec(&work).map_err(cache::unusable)
        });
        let input = input.await?;
        let output = cache.scratch_file().map_err(cache::unusable)?;
        let cannot_start =
            |error| ErrorKind::Busy.because(format!("the compiler {} cannot run: {error}", self.program));
        let mut command = tokio::process::Command::new(self.program.path().map_err(cannot_start)?);
        let allowance = Allowance { bytes: memory.as_u64(), seconds: time.as_secs() + 1 };
        let mut line = handshake::offer(&mut command, allowance).map_err(cannot_start)?;
        command.env("RUST_BACKTRACE", "0").stdout(output.reopen().map_err(cache::unusable)?).stderr(Stdio::piped());
        let child = command.kill_on_drop(true).spawn().map_err(cannot_start)?;
        // It holds the child's end of the line, and a write would not notice the child's death.
        drop(command);
        // If the child stops reading, its exit status says why.
        let running = async { tokio::join!(line.write_all(&input), child.wait_with_output()).1 };
        let Ok(ended) = tokio::time::timeout(time, running).await else {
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
            Some(DISK_FAILED) => Err(cache::unusable(complaint)),
            // Its own limit cannot be told from a machine that is short of memory, or from someone's signal.
            _ => Err(ErrorKind::Busy.because(format!(
                "the compiler died ({}), perhaps at its memory limit of {memory}; try again, or raise `compile_memory` under [host]. It said: {complaint}",
                ended.status
            ))),
        }
    }

    pub fn is_no_compiler(&self) -> Error {
        ErrorKind::Busy.because(format!(
            "{} did not act as the compiler; pass the path of a witfold binary to HostBuilder::compiler",
            self.program
        ))
    }
}

// SAFETY: without the handshake this only reads the environment, and at most peeks at standard input.
// With it the process never reaches `main`, and uses nothing that Rust's runtime sets up for `main`.
#[ctor::ctor(unsafe)]
fn become_the_compiler_if_asked() {
    if let Some(allowance) = handshake::accept() {
        std::process::exit(match work(allowance) {
            Ok(()) => 0,
            Err(error) => {
                let _ = writeln!(io::stderr(), "{}", clipped(&format!("{error:#}"), 4096));
                if error.is::<io::Error>() { DISK_FAILED } else { REFUSED }
            }
        });
    }
}

fn work(Allowance { bytes, seconds }: Allowance) -> anyhow::Result<()> {
    platform::limit_own_memory(bytes)?;
    lower_limit(Resource::Core, 0)?;
    // Ends a hung compiler whose host is stopped, and so keeps no time.
    lower_limit(Resource::Cpu, seconds * available_parallelism()?.get() as u64)?;
    // Calls come first. Failing to lower the priority harms nothing else.
    let _ = rustix::process::nice(10);
    let Order { job, wasm, cache } = rmp_serde::from_read(io::stdin().lock())?;
    std::thread::spawn(end_with_the_host);
    let component = preview1::as_component(wasm.into())?;
    let output = match job {
        Job::Outline(wit) => rmp_serde::to_vec_named(&outline::read(component, wit.as_deref())?)?,
        Job::Compile(nans) => {
            let code = compile(&tables::filled_lazily(component), nans, cache.as_ref());
            checksum::appended_to(code.map_err(|error| anyhow!("it does not compile: {error:#}"))?)
        }
    };
    let mut stdout = io::stdout();
    // One large write would be cached in huge pages, which a host then maps whole where it needs a few bytes.
    output.chunks(64 << 10).try_for_each(|chunk| stdout.write_all(chunk))?;
    Ok(stdout.flush()?)
}

/// The host sends nothing after the work, and the system closes its end however it dies.
fn end_with_the_host() {
    let _ = io::stdin().read_exact(&mut [0]);
    // Unlike `exit`, this is safe while other threads compile.
    let _ = kill_process(getpid(), Signal::KILL);
}

fn compile(component: &[u8], nans: Nans, cache: &Path) -> wasmtime::Result<Vec<u8>> {
    let mut config = engine::for_compiling(nans);
    let functions = (component.len() >= WORTHWHILE_BYTES).then(|| Arc::new(Functions::open(cache)));
    if let Some(functions) = &functions {
        config.enable_incremental_compilation(functions.clone())?;
    }
    let code = wasmtime::Engine::new(&config)?.precompile_component(component)?;
    // Only a shortcut for the next compilation.
    let _ = functions.map(|functions| functions.save());
    Ok(code)
}
