//! The file trait, its layers, and one call's view of them.
//!
//! Paths open handles, and handles read and write. A path is relative to a mount's root and can
//! never lead out of it.

mod changes;
mod disk;
mod error;
mod footprint;
mod gate;
mod ledger;
mod mounts;
mod quota;
mod read_only;
mod session;
mod staging;
mod turn;
mod walk;

#[cfg(feature = "search")]
pub(crate) use changes::ChangeFeed;
pub(crate) use changes::change_listener;
pub(crate) use error::{Fault, FileError, FileResult};
pub(crate) use footprint::{Footprint, HandleId};
#[cfg(feature = "search")]
pub(crate) use gate::Pass;
pub(crate) use gate::finish_applying;
#[cfg(feature = "search")]
pub(crate) use mounts::View;
pub(crate) use mounts::{ChooseRoot, Scope, Volumes};
pub(crate) use session::{Node, Session};
pub(crate) use staging::{Applied, Overlay, Plan, Report, Stage, discard_staged, sweep_staged, was_applied};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::SystemTime;

/// Starts the name of something that is being written, which no built-in tool shows.
pub(crate) const DRAFT: &str = ".witfold-draft-";

pub(crate) trait Files: Send + Sync {
    /// Opens a regular file or a folder, and nothing else.
    fn open(&self, path: &str, mode: OpenMode) -> FileResult<(Arc<dyn OpenFile>, Stat)>;

    fn stat(&self, path: &str, follow: bool) -> FileResult<Stat>;

    fn list(&self, path: &str) -> FileResult<Vec<Entry>>;

    fn read_link(&self, path: &str) -> FileResult<String>;

    fn change(&self, path: &str, change: Change) -> FileResult<()>;

    /// Fails as the smallest write would, and changes nothing.
    fn check_room(&self) -> FileResult<()> {
        Ok(())
    }
}

pub(crate) trait OpenFile: Send + Sync {
    fn stat(&self) -> FileResult<Stat>;

    /// Up to `len` bytes; none at the end of the file.
    fn read(&self, offset: u64, len: usize) -> FileResult<Bytes>;

    fn edit(&self, edit: &Edit) -> FileResult<()>;

    fn sync(&self) -> FileResult<()>;
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct OpenMode {
    pub read: bool,
    pub write: bool,
    pub create: bool,
    pub exclusive: bool,
    pub truncate: bool,
    /// Fails unless the path is a folder.
    pub folder: bool,
    /// Follows a link at the end of the path.
    pub follow: bool,
}

impl OpenMode {
    pub fn can_write(self) -> bool {
        self.write || self.create || self.truncate
    }
}

/// A change to the tree.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) enum Change<'a> {
    CreateFolder,
    RemoveFolder,
    RemoveFile,
    RenameTo(&'a str),
    /// Renames a file, which takes on the permissions of the one that it replaces.
    Supersede(&'a str),
}

/// A change to an open file. A write is whole or an error.
#[derive(Debug, Serialize)]
pub(crate) enum Edit {
    Write { offset: u64, bytes: Bytes },
    Append(Bytes),
    Resize(u64),
    Times { accessed: Option<NewTime>, modified: Option<NewTime> },
}

/// `Now` stays symbolic, so that the event is the same on replay.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) enum NewTime {
    Now,
    At(SystemTime),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    File,
    Folder,
    Link,
    Special,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Folder => "folder",
            Self::Link => "link",
            Self::Special => "special",
        }
    }
}

/// Times are never before 1970.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Stat {
    pub kind: Kind,
    pub size: u64,
    pub links: u64,
    /// The device and the inode.
    pub identity: (u64, u64),
    pub accessed: SystemTime,
    pub modified: SystemTime,
    pub changed: SystemTime,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub name: String,
    pub kind: Kind,
}
