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
#[cfg(feature = "server")]
pub(crate) use {asking::Forbidden, server::LastList};

/// Models send `"arguments": null`, which rmcp does not take for a tool call.
#[cfg(feature = "server")]
pub(crate) fn without_null_arguments(message: Vec<u8>) -> Vec<u8> {
    let is_null = |at: usize| {
        message[at..]
            .splitn(2, |byte| *byte == b':')
            .last()
            .is_some_and(|rest| rest.trim_ascii_start().starts_with(b"null"))
    };
    let mended = memchr::memmem::find_iter(&message, b"\"arguments\"").any(is_null).then(|| {
        let mut message: serde_json::Value = serde_json::from_slice(&message).ok()?;
        *message.pointer_mut("/params/arguments").filter(|arguments| arguments.is_null())? = serde_json::json!({});
        serde_json::to_vec(&message).ok()
    });
    mended.flatten().unwrap_or(message)
}
