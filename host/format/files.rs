//! What a waiting run keeps of its files, so that they can be reopened and nobody's update is overwritten.
//!
//! A *place* is a path that starts with its folder's name, and so is the same for nested calls and in
//! a copy of the project.

use super::file_events::{HandleId, Kind, OpenMode};
use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::SystemTime;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct FileState {
    #[serde(rename = "handles")]
    pub handles: BTreeMap<HandleId, HeldFile>,
    /// The contents of open files that the run had deleted, each with its handles.
    #[serde(rename = "deleted")]
    pub deleted: Vec<(Vec<HandleId>, Bytes)>,
    #[serde(rename = "next_handle")]
    pub last_handle: HandleId,
    /// By place.
    #[serde(rename = "seen", deserialize_with = "reads_of_any_format")]
    pub reads: ReadSet,
}

/// What a waiting call has at `/tmp`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum TmpState {
    /// The call began before guests had `/tmp` and a working folder, and must replay without either.
    #[default]
    #[serde(rename = "absent")]
    Absent,
    #[serde(rename = "empty")]
    Empty,
    /// The name of its folder, among the run's drafts.
    #[serde(rename = "kept")]
    Kept(String),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct HeldFile {
    /// How deeply its call is nested.
    #[serde(rename = "depth")]
    pub depth: usize,
    #[serde(rename = "mount")]
    pub mount: usize,
    #[serde(rename = "in_tmp", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_in_tmp: bool,
    /// `None` if the run has deleted the file.
    #[serde(rename = "place")]
    pub place: Option<PathBuf>,
    #[serde(rename = "kind")]
    pub kind: Kind,
    #[serde(rename = "mode")]
    pub mode: OpenMode,
}

/// What a run takes each path to hold.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct ReadSet {
    pub paths: BTreeMap<PathBuf, Read>,
    /// The length of all the paths, once it has been counted.
    #[serde(skip)]
    pub path_bytes: Option<usize>,
    /// The paths that Unicode can spell in several ways, by their NFC, once they have been gathered.
    #[serde(skip)]
    pub spellings: Option<BTreeMap<String, BTreeSet<PathBuf>>>,
    #[serde(skip)]
    pub has_overflowed: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Read {
    /// `None` if nothing was there.
    pub version: Option<Version>,
    /// False for what was read before a wait.
    #[serde(skip)]
    pub is_recent: bool,
}

/// A file as it once was.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Version {
    #[serde(flatten)]
    pub stamp: Stamp,
    /// Taken when a run waits. Format 4 has none.
    #[serde(rename = "sha256", default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
}

/// Differs whenever a file does, and also once it has been copied or touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    #[serde(rename = "kind")]
    pub kind: Kind,
    #[serde(rename = "size")]
    pub size: u64,
    #[serde(rename = "inode")]
    pub inode: u64,
    #[serde(rename = "modified")]
    pub modified: SystemTime,
    /// No program can set this time. Format 4 left it out of a [`FileState`].
    #[serde(rename = "changed")]
    pub changed: Option<SystemTime>,
}

/// The SHA-256 of a file's contents, or of a link's target.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Bytes", into = "Bytes")]
pub(crate) struct Digest(pub [u8; 32]);

impl From<Digest> for Bytes {
    fn from(digest: Digest) -> Self {
        Self::copy_from_slice(&digest.0)
    }
}

impl TryFrom<Bytes> for Digest {
    type Error = std::array::TryFromSliceError;

    fn try_from(bytes: Bytes) -> Result<Self, Self::Error> {
        bytes[..].try_into().map(Self)
    }
}

fn reads_of_any_format<'de, D: Deserializer<'de>>(from: D) -> Result<ReadSet, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Stored {
        Current(Option<Version>),
        V4 {
            #[serde(rename = "version", deserialize_with = "Option::deserialize")]
            inode_size_modified: Option<(u64, u64, SystemTime)>,
        },
    }
    let version = |stored| match stored {
        Stored::Current(version) => version,
        Stored::V4 { inode_size_modified } => inode_size_modified.map(|(inode, size, modified)| Version {
            stamp: Stamp { kind: Kind::File, size, inode, modified, changed: None },
            digest: None,
        }),
    };
    let stored = BTreeMap::<PathBuf, Stored>::deserialize(from)?.into_iter();
    let paths = stored.map(|(place, stored)| (place, Read { version: version(stored), is_recent: false })).collect();
    Ok(ReadSet { paths, ..ReadSet::default() })
}

#[cfg(test)]
mod tests;
