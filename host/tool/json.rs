//! Size and depth limits for JSON from outside.

use super::{ErrorKind, Result};
use crate::support::text::clipped;
use serde_json::Value;
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;

/// Well under what JSON readers take, so that a value still fits inside a message or a stored run.
const MAX_DEPTH: usize = 64;
const SUMMARY_BYTES: usize = 200;
const SUMMARY_FIELD_BYTES: usize = 60;
/// A parsed value takes this much, however short its text.
pub(crate) const VALUE_BYTES: usize = size_of::<Value>();

/// The size of `value` as JSON text, not counting escapes. `what` names it in the error.
pub(crate) fn size(value: &Value, what: &str) -> Result<u64> {
    measure(value, MAX_DEPTH, 0)
        .map(|bytes| bytes as u64)
        .ok_or_else(|| ErrorKind::Limit.because(format!("{what} is nested more than {MAX_DEPTH} deep")))
}

/// About what `value` takes in memory. One that is nested too deeply is refused elsewhere.
pub(crate) fn memory_of(value: &Value) -> u64 {
    measure(value, MAX_DEPTH, VALUE_BYTES).unwrap_or(0) as u64
}

/// A short line about an input, in which no long field hides the others.
pub(crate) fn summary(input: &Value) -> String {
    let fields = input.as_object().into_iter().flatten().take(SUMMARY_BYTES).map(|(name, value)| {
        let value = match value {
            Value::String(text) => Value::from(clipped(text, SUMMARY_FIELD_BYTES)).to_string(),
            Value::Array(items) if items.len() == 1 => "[1 item]".into(),
            Value::Array(items) => format!("[{} items]", items.len()),
            Value::Object(_) => "{…}".into(),
            scalar => scalar.to_string(),
        };
        format!("{}: {value}", clipped(name, SUMMARY_FIELD_BYTES))
    });
    clipped(&Vec::from_iter(fields).join(", "), SUMMARY_BYTES).into()
}

/// The same for equal values, whatever the order of their keys.
pub(crate) fn digest(value: &Value) -> [u8; 32] {
    fn add(value: &Value, hash: &mut Sha256) {
        let mut begin = |kind: u8, length: usize| hash.update([&[kind][..], &(length as u64).to_le_bytes()].concat());
        match value {
            Value::String(text) => {
                begin(b'"', text.len());
                hash.update(text);
            }
            Value::Array(items) => {
                begin(b'[', items.len());
                items.iter().for_each(|item| add(item, hash));
            }
            Value::Object(fields) => {
                begin(b'{', fields.len());
                for (key, field) in BTreeMap::from_iter(fields) {
                    add(&key.as_str().into(), hash);
                    add(field, hash);
                }
            }
            scalar => hash.update(format!("={scalar};")),
        }
    }
    let mut hash = Sha256::new();
    add(value, &mut hash);
    hash.finalize().into()
}

fn measure(value: &Value, depth_left: usize, per_value: usize) -> Option<usize> {
    let text = match value {
        Value::Null | Value::Bool(_) => 4,
        Value::Number(number) => {
            number.as_i64().map_or(8, |n| n.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 1)
        }
        Value::String(text) => text.len() + 2,
        Value::Array(items) => {
            let depth_left = depth_left.checked_sub(1)?;
            items.iter().try_fold(2, |sum, item| Some(sum + measure(item, depth_left, per_value)? + 1))?
        }
        Value::Object(fields) => {
            let depth_left = depth_left.checked_sub(1)?;
            fields
                .iter()
                .try_fold(2, |sum, (key, item)| Some(sum + key.len() + 4 + measure(item, depth_left, per_value)?))?
        }
    };
    Some(text + per_value)
}
