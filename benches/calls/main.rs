//! Times the library beside the bare work that it has to do, taking turns in one run.
//!
//!     cargo bench --bench calls -- [echo] [waits] [http] [crowd]

mod bare;
mod crowd;
mod echo;
mod http;
mod measure;
mod waits;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let wants = move |name: &str| chosen.is_empty() || chosen.iter().any(|it| it == name);
    measure::build_guests()?;
    // On a worker thread, where a server's calls run.
    tokio::spawn(async move {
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
        Ok(())
    })
    .await?
}
