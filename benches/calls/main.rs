//! Times every feature through every interface, and the library beside the bare work that it has to do.
//!
//!     cargo bench --bench calls -- [GROUP]...
//!
//! The groups are `payloads`, `plugins`, `tenants`, `files`, `journals`, `builtins`, `search`, `staging`,
//! `crowd`, `echo`, `waits`, `http`, `server` and `floods`.

mod bare;
mod crowd;
mod echo;
mod features;
mod floods;
mod http;
mod interfaces;
mod measure;
mod server;
mod waits;
mod wire;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::{Builder, Runtime};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<()> {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let wants = move |name: &str| chosen.is_empty() || chosen.iter().any(|it| it == name);
    let (most, wants_server, wants_floods) = (getrlimit(Resource::Nofile).maximum, wants("server"), wants("floods"));
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most })?;
    measure::build_guests()?;
    let runtime = Runtime::new()?;
    // On a worker thread, where a server's calls run.
    runtime.block_on(runtime.spawn(async move {
        if wants("crowd") {
            crowd::run().await?;
        }
        if wants("echo") {
            echo::run().await?;
        }
        if wants("waits") {
            waits::run().await?;
        }
        if wants("http") {
            http::run().await?;
        }
        features::run(&wants).await
    }))??;
    drop(runtime);
    let one_thread = Builder::new_current_thread().enable_all().build()?;
    if wants_server {
        one_thread.block_on(server::run())?;
    }
    if wants_floods { one_thread.block_on(floods::run()) } else { Ok(()) }
}
