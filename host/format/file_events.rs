//! A tool's file operations and their results, as its journal has them.
//!
//! An event's fingerprint has the names of variants and the order of fields in it, so neither may change.

use crate::tool::Error;
use bytes::Bytes;
use serde::{Deserialize, Serialize, Serializer};
use std::time::SystemTime;

/// Counts a run's open files from 1.
pub(crate) type HandleId = u64;

/// Something that a guest holds open.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) enum Node {
    /// The root of the mount with this index. Holding it costs and touches nothing.
    #[serde(rename = "Root")]
    Root(usize),
    #[serde(rename = "Open")]
    Open(HandleId),
}

/// Stored as a list: the operation, the folder that the path starts in, and the path.
#[derive(Serialize)]
pub(crate) struct PathEvent<'e>(pub PathOperation<'e>, pub Node, pub &'e str);

pub(crate) enum PathOperation<'e> {
    Open(OpenMode),
    Stat { follow: bool },
    List,
    ReadLink,
    FollowLinks,
    Change(Change<'e>),
    Rename { to_folder: Node, to_path: &'e str },
    Link,
}

impl Serialize for PathOperation<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Open(mode) => ("open", mode).serialize(to),
            Self::Stat { follow } => ("stat", follow).serialize(to),
            Self::List => "list".serialize(to),
            Self::ReadLink => "read link".serialize(to),
            Self::FollowLinks => "follow links".serialize(to),
            Self::Change(change) => change.serialize(to),
            Self::Rename { to_folder, to_path } => ("rename", to_folder, to_path).serialize(to),
            Self::Link => "link".serialize(to),
        }
    }
}

/// Stored as a list.
#[derive(Serialize)]
pub(crate) struct HandleEvent<'e>(pub HandleOperation<'e>, pub HandleId);

pub(crate) enum HandleOperation<'e> {
    Stat,
    Read { offset: u64, len: u64 },
    Edit(&'e Edit),
    Sync,
}

impl Serialize for HandleOperation<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Stat => "stat".serialize(to),
            Self::Read { offset, len } => ("read", offset, len).serialize(to),
            Self::Edit(edit) => edit.serialize(to),
            Self::Sync => "sync".serialize(to),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct OpenMode {
    #[serde(rename = "read")]
    pub read: bool,
    #[serde(rename = "write")]
    pub write: bool,
    #[serde(rename = "create")]
    pub create: bool,
    #[serde(rename = "exclusive")]
    pub exclusive: bool,
    #[serde(rename = "truncate")]
    pub truncate: bool,
    /// Fails unless the path is a folder.
    #[serde(rename = "folder")]
    pub folder: bool,
    /// Follows a link at the end of the path.
    #[serde(rename = "follow")]
    pub follow: bool,
}

/// A change to the tree.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) enum Change<'a> {
    #[serde(rename = "CreateFolder")]
    CreateFolder,
    #[serde(rename = "RemoveFolder")]
    RemoveFolder,
    #[serde(rename = "RemoveFile")]
    RemoveFile,
    #[serde(rename = "RenameTo")]
    RenameTo(&'a str),
    /// Renames a file, which takes on the permissions of the one that it replaces.
    #[serde(rename = "Supersede")]
    Supersede(&'a str),
}

/// A change to an open file. A write is whole or an error.
#[derive(Debug, Serialize)]
pub(crate) enum Edit {
    #[serde(rename = "Write")]
    Write { offset: u64, bytes: Bytes },
    #[serde(rename = "Append")]
    Append(Bytes),
    #[serde(rename = "Resize")]
    Resize(u64),
    #[serde(rename = "Times")]
    Times { accessed: Option<NewTime>, modified: Option<NewTime> },
}

/// `Now` stays symbolic, so that the event is the same on replay.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) enum NewTime {
    #[serde(rename = "Now")]
    Now,
    #[serde(rename = "At")]
    At(SystemTime),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    #[serde(rename = "File")]
    File,
    #[serde(rename = "Folder")]
    Folder,
    #[serde(rename = "Link")]
    Link,
    #[serde(rename = "Special")]
    Special,
}

/// Times are never before 1970.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Stat {
    #[serde(rename = "kind")]
    pub kind: Kind,
    #[serde(rename = "size")]
    pub size: u64,
    #[serde(rename = "links")]
    pub links: u64,
    /// The device and the inode.
    #[serde(rename = "identity")]
    pub identity: (u64, u64),
    #[serde(rename = "accessed")]
    pub accessed: SystemTime,
    #[serde(rename = "modified")]
    pub modified: SystemTime,
    #[serde(rename = "changed")]
    pub changed: SystemTime,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    #[serde(rename = "name")]
    pub name: String,
    #[serde(rename = "kind")]
    pub kind: Kind,
}

/// No host path is ever part of it.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub(crate) enum FileError {
    /// As any file system might fail.
    #[error("{0}")]
    #[serde(rename = "Failed")]
    Failed(Fault),
    /// The host said no. The guest sees the fault, and the caller the reason.
    #[error("{1}")]
    #[serde(rename = "Refused")]
    Refused(Fault, Error),
    /// The call is over, and the guest must not go on.
    #[error("{0}")]
    #[serde(rename = "Halted")]
    Halted(Error),
}

/// Error numbers by name, as the numbers differ between the hosts that may replay a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{self:?}")]
pub(crate) enum Fault {
    #[serde(rename = "Access")]
    Access,
    #[serde(rename = "BadHandle")]
    BadHandle,
    #[serde(rename = "Busy")]
    Busy,
    #[serde(rename = "CrossDevice")]
    CrossDevice,
    #[serde(rename = "Exists")]
    Exists,
    #[serde(rename = "Invalid")]
    Invalid,
    #[serde(rename = "Io")]
    Io,
    #[serde(rename = "IsFolder")]
    IsFolder,
    #[serde(rename = "Loop")]
    Loop,
    #[serde(rename = "NameTooLong")]
    NameTooLong,
    #[serde(rename = "NoSpace")]
    NoSpace,
    #[serde(rename = "NotEmpty")]
    NotEmpty,
    #[serde(rename = "NotFolder")]
    NotFolder,
    #[serde(rename = "NotFound")]
    NotFound,
    #[serde(rename = "NotPermitted")]
    NotPermitted,
    #[serde(rename = "TooLarge")]
    TooLarge,
}
