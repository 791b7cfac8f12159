//! The file trait, its layers, and one call's view of them.
//!
//! Paths open handles, and handles read and write. A path is relative to a mount's root and can
//! never lead out of it.

mod call_files;
mod changes;
mod disk;
mod error;
mod exact_names;
mod forms;
mod ledger;
mod lent;
mod mounts;
mod plugin_lock;
mod quota;
mod read_only;
mod read_set;
mod run_files;
mod staging;
mod tmp;
mod version;
mod walk;
mod workspace_lock;

pub(crate) use crate::format::file_events::{
    Change, Edit, Entry, Fault, FileError, HandleId, Kind, NewTime, Node, OpenMode, Stat,
};
pub(crate) use call_files::CallFiles;
#[cfg(feature = "search")]
pub(crate) use changes::ChangeFeed;
pub(crate) use changes::change_listener;
pub(crate) use disk::create_folder;
pub(crate) use error::FileResult;
pub(crate) use forms::Forms;
pub(crate) use lent::LentFile;
#[cfg(feature = "search")]
pub(crate) use mounts::RealWorkspace;
pub(crate) use mounts::{ChooseRoot, FileSetup, Volumes};
pub(crate) use run_files::RunFiles;
pub(crate) use staging::{
    Applied, ChangeReport, Stage, check_drafts, discard_staged, discard_unused_drafts, sweep_staged, was_applied,
};
pub(crate) use tmp::{check_tmp, sweep_tmp};
#[cfg(feature = "search")]
pub(crate) use workspace_lock::SharedGuard;
pub(crate) use workspace_lock::finish_applying;

use crate::support::paths::{self, Ahead, Met};
use bytes::Bytes;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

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

    /// The plain path of what `path` leads to, which need not exist.
    fn follow_links(&self, path: &str) -> FileResult<String> {
        Ok(paths::resolve(path, |step, ahead| look(self, step, ahead, true))?.path)
    }

    /// Opens a file for the host to read, from which the call learns nothing.
    fn peek(&self, path: &str) -> FileResult<Arc<dyn OpenFile>> {
        Ok(self.open(path, OpenMode { read: true, follow: true, ..OpenMode::default() })?.0)
    }
}

/// One step of resolving a path. `follow` says whether a link at its very end is followed.
fn look(files: &(impl Files + ?Sized), step: &str, ahead: Ahead, follow: bool) -> FileResult<Met> {
    match files.stat(step, false).map(|stat| stat.kind) {
        Ok(Kind::Link) if follow || ahead != Ahead::Nothing => files.read_link(step).map(Met::Link),
        Ok(Kind::Folder) => Ok(Met::Folder),
        Ok(_) => Ok(Met::Other),
        Err(error) if error.is_not_found() => Ok(Met::Nothing),
        Err(error) => Err(error),
    }
}

pub(crate) trait OpenFile: Send + Sync {
    fn stat(&self) -> FileResult<Stat>;

    /// Up to `len` bytes; none at the end of the file.
    fn read(&self, offset: u64, len: usize) -> FileResult<Bytes>;

    fn edit(&self, edit: &Edit) -> FileResult<()>;

    fn sync(&self) -> FileResult<()>;
}

impl Stat {
    /// For a folder that is there, but tells nothing of itself.
    const OF_CLOSED_FOLDER: Self = Self {
        kind: Kind::Folder,
        size: 0,
        links: 1,
        identity: (0, 0),
        accessed: UNIX_EPOCH,
        modified: UNIX_EPOCH,
        changed: UNIX_EPOCH,
    };
}

impl OpenMode {
    pub fn can_write(self) -> bool {
        self.write || self.create || self.truncate
    }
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
