//! Everything that witfold stores and must read again in a later release.
//!
//! Values are MessagePack, with the tags that are written out here: Rust names may change, and tags may not.
//! The library's public types, such as `Wait`, `Outcome`, `Context`, `Grant`, `Remembered` and `TokenInfo`, are
//! stored under the names that users see, which do not change either.
//!
//! | where | what | module |
//! | --- | --- | --- |
//! | `runs` | where a run stands | [`run`] |
//! | `moments` | its timeline, an entry to a row | [`timeline`] |
//! | `checkpoints` | what it needs to go on after its wait | [`snapshot`], [`files`], [`staging`] |
//! | `journal_parts` | what entered its tools, a row for each stretch between waits | [`journal`], [`file_events`], [`network`] |
//! | `notices` | what receivers have yet to be told | [`notice`] |
//! | `.witfold/applying` | changes that are being applied | [`staging`] |
//! | `search_wishes` | what was asked to be indexed | `search` |
//!
//! To change a run, a moment or a snapshot by more than a field with a default, raise [`VERSION`] and
//! read the old one in a module like [`v4`]. A journal cannot be converted, so its events only grow in number.

pub(crate) mod file_events;
pub(crate) mod files;
pub(crate) mod journal;
pub(crate) mod network;
pub(crate) mod notice;
pub(crate) mod run;
#[cfg(feature = "search")]
pub(crate) mod search;
pub(crate) mod snapshot;
pub(crate) mod staging;
#[cfg(test)]
mod tests;
pub(crate) mod timeline;
pub(crate) mod v4;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The first byte of a run, a moment or a snapshot.
const VERSION: u8 = 5;

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>, rmp_serde::encode::Error> {
    let mut bytes = vec![VERSION];
    rmp_serde::encode::write_named(&mut bytes, value).map(|()| bytes)
}

/// `None` if the bytes cannot be read. Those of format 4 have no version, and go to `from_v4`.
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8], from_v4: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
    match bytes {
        [VERSION, value @ ..] => rmp_serde::from_slice(value).ok(),
        _ => from_v4(bytes),
    }
}
