//! Everything that witfold stores and must read again in a later release.
//!
//! Values are MessagePack, with the tags that are written out here. Rust names may change, and tags may not.

pub(crate) mod file_events;
pub(crate) mod files;
pub(crate) mod network;
pub(crate) mod staging;
