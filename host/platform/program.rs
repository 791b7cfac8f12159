//! A program to start.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fmt, io};

pub(crate) struct Program {
    path: PathBuf,
    /// Of the only file that may be started, if the path can come to lead to another.
    identity: Option<(u64, u64)>,
}

impl Program {
    /// Whatever is at `path` when it is started.
    pub fn at(path: PathBuf) -> Self {
        Self { path, identity: None }
    }

    /// Only the file that is at `path` now.
    pub(super) fn now_at(path: PathBuf) -> Self {
        Self { identity: Some(identity_of(&path).unwrap_or_default()), path }
    }

    pub fn path(&self) -> io::Result<&Path> {
        if self.identity.is_some() && self.identity != identity_of(&self.path) {
            return Err(io::Error::other("its file has been replaced or removed; restart the host"));
        }
        Ok(&self.path)
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}

fn identity_of(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}
