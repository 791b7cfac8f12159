//! The Model Context Protocol, revisions 2025-06-18 to 2026-07-28. It only translates.

mod asking;
mod context;
mod forms;
mod known;
mod null_arguments;
mod progress;
mod results;
mod server;
mod stdio;
mod tasks;

pub(crate) use null_arguments::without_null_arguments;
pub use server::Server;
pub use stdio::serve_stdio;
#[cfg(feature = "server")]
pub(crate) use {asking::Forbidden, known::LastList};
