//! The Model Context Protocol, revisions 2025-06-18 to 2026-07-28. It only translates.

mod asking;
mod context;
mod forms;
mod progress;
mod results;
mod server;
mod stdio;
mod tasks;

pub use server::Server;
pub use stdio::serve_stdio;
