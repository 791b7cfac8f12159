//! Models send `"arguments": null`, which rmcp does not take for a tool call.

use serde_json::{Value, json};

const KEY: &[u8] = b"\"arguments\"";

/// Any other message comes back as it is, without being parsed.
pub(crate) fn without_null_arguments(message: Vec<u8>) -> Vec<u8> {
    let is_null = |at: usize| {
        let value = message[at + KEY.len()..].trim_ascii_start().strip_prefix(b":");
        value.is_some_and(|value| value.trim_ascii_start().starts_with(b"null"))
    };
    let mend = || {
        let mut message: Value = serde_json::from_slice(&message).ok()?;
        *message.pointer_mut("/params/arguments").filter(|arguments| arguments.is_null())? = json!({});
        Some(format!("{message}\n").into_bytes())
    };
    memchr::memmem::find_iter(&message, KEY).any(is_null).then(mend).flatten().unwrap_or(message)
}
