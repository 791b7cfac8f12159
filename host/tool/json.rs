//! Size and depth limits for JSON from outside.

use super::{ErrorKind, Result};
use bytesize::ByteSize;
use serde_json::Value;

/// Well under what JSON readers take, so that a value still fits inside a message or a stored run.
const MAX_DEPTH: usize = 64;

/// The size of `value` as JSON text, not counting escapes. `what` names it in the error.
pub(crate) fn size(value: &Value, what: &str) -> Result<u64> {
    measure(value, MAX_DEPTH)
        .map(|bytes| bytes as u64)
        .ok_or_else(|| ErrorKind::Limit.because(format!("{what} is nested more than {MAX_DEPTH} deep")))
}

/// Refuses more than `limit` bytes, naming the `[limits]` key that raises it.
pub(crate) fn check_size(bytes: u64, what: &str, limit: ByteSize, setting: &str) -> Result<()> {
    if bytes <= limit.as_u64() {
        return Ok(());
    }
    Err(ErrorKind::Limit.because(format!(
        "{what} has {}, over the limit of {limit}; make it smaller, or raise `{setting}` under [limits]",
        ByteSize(bytes)
    )))
}

fn measure(value: &Value, depth_left: usize) -> Option<usize> {
    Some(match value {
        Value::Null | Value::Bool(_) => 4,
        Value::Number(number) => {
            number.as_i64().map_or(8, |n| n.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 1)
        }
        Value::String(text) => text.len() + 2,
        Value::Array(items) => {
            let depth_left = depth_left.checked_sub(1)?;
            items.iter().try_fold(2, |sum, item| Some(sum + measure(item, depth_left)? + 1))?
        }
        Value::Object(fields) => {
            let depth_left = depth_left.checked_sub(1)?;
            fields.iter().try_fold(2, |sum, (key, item)| Some(sum + key.len() + 4 + measure(item, depth_left)?))?
        }
    })
}
