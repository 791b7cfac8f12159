//! What a run holds open and what it has read. This is stored with a waiting run, so that its files
//! can be reopened and nobody's update is overwritten.
//!
//! A *place* is a path that starts with its mount's name, and so is the same for nested calls.

use super::{FileError, FileResult, Kind, OpenFile, OpenMode, Stat};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

/// Bounds the host's memory. A run that has read more files cannot wait.
const MAX_SEEN: usize = 100_000;
/// A mount's name and a path in it.
const MAX_PLACE_BYTES: usize = 2 * 4096;
const MAX_PATH_BYTES: usize = 16 << 20;

pub(crate) type HandleId = u64;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Footprint {
    pub(super) handles: BTreeMap<HandleId, Handle>,
    /// The contents of open files that the run had deleted when it began to wait, by inode.
    pub(super) deleted: Vec<(Vec<HandleId>, Bytes)>,
    next_handle: HandleId,
    seen: BTreeMap<PathBuf, Seen>,
    #[serde(skip)]
    pub(super) overflowed: bool,
    /// What the paths have grown by since the run last began.
    #[serde(skip)]
    path_bytes: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Handle {
    /// How deeply its call is nested.
    pub depth: usize,
    pub mount: usize,
    /// `None` once the run has deleted the file.
    pub place: Option<PathBuf>,
    pub kind: Kind,
    pub mode: OpenMode,
    /// Whether it was opened before a wait.
    pub held_over: bool,
    /// After a wait, an error if the file could not be reopened.
    #[serde(skip, default = "not_reopened")]
    pub file: FileResult<Arc<dyn OpenFile>>,
}

fn not_reopened() -> FileResult<Arc<dyn OpenFile>> {
    Err(FileError::conflict())
}

#[derive(Serialize, Deserialize)]
struct Seen {
    version: Version,
    before_wait: bool,
}

/// Differs once a file has been changed or replaced. `None` where there is no regular file.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Version(Option<(u64, u64, SystemTime)>);

impl Version {
    pub const ABSENT: Self = Self(None);

    pub fn of(stat: FileResult<Stat>) -> Self {
        Self(stat.ok().filter(|stat| stat.kind == Kind::File).map(|stat| (stat.identity.1, stat.size, stat.modified)))
    }
}

impl Footprint {
    pub(super) fn add_handle(&mut self, handle: Handle) -> HandleId {
        self.next_handle += 1;
        self.handles.insert(self.next_handle, handle);
        self.next_handle
    }

    /// The run has read the file, so it knows of every change up to now.
    pub(super) fn note_read(&mut self, place: &Path, version: Version) {
        match self.seen.get_mut(place) {
            Some(seen) => *seen = Seen { version, before_wait: false },
            None => self.note_glimpse(place, version),
        }
    }

    /// The run relies on the file, but has learnt nothing of changes since it last read it.
    pub(super) fn note_glimpse(&mut self, place: &Path, version: Version) {
        if !self.seen.contains_key(place) {
            self.remember(place.into(), Seen { version, before_wait: false }, 0);
        }
    }

    /// `freed` is the length of the path that this one replaces.
    fn remember(&mut self, place: PathBuf, seen: Seen, freed: usize) {
        let path_bytes = (self.path_bytes + place.as_os_str().len()).saturating_sub(freed);
        if self.seen.len() < MAX_SEEN && path_bytes <= MAX_PATH_BYTES {
            self.path_bytes = path_bytes;
            self.seen.insert(place, seen);
        } else {
            self.overflowed = true;
        }
    }

    pub(super) fn note_wait(&mut self) {
        self.seen.values_mut().for_each(|seen| seen.before_wait = true);
        self.handles.values_mut().for_each(|handle| handle.held_over = true);
    }

    /// Whether the run's knowledge of the file is current, so that its own change may update it.
    /// An `overwrite` on knowledge from before a wait that is not current is a conflict.
    pub(super) fn before_change(
        &self,
        place: &Path,
        overwrite: bool,
        now: impl FnOnce() -> Version,
    ) -> FileResult<bool> {
        match self.seen.get(place) {
            Some(seen) if seen.version == now() => Ok(true),
            Some(seen) if seen.before_wait && overwrite => Err(FileError::conflict()),
            _ => Ok(false),
        }
    }

    pub(super) fn after_change(&mut self, place: &Path, version: Version) {
        if let Some(seen) = self.seen.get_mut(place) {
            seen.version = version;
        }
    }

    pub(super) fn note_removal(&mut self, place: &Path) {
        for handle in self.handles.values_mut() {
            handle.place.take_if(|open| open == place);
        }
    }

    pub(super) fn note_rename(&mut self, from: &Path, to: &Path) {
        if from == to {
            return;
        }
        self.note_removal(to);
        let moved = |place: &Path| place.strip_prefix(from).ok().map(|rest| to.iter().chain(rest).collect::<PathBuf>());
        for handle in self.handles.values_mut() {
            if let Some(new) = handle.place.as_deref().and_then(moved) {
                // Renames can make a path of any length, and a file there could not be opened again.
                handle.place = Some(new).filter(|new| new.as_os_str().len() <= MAX_PLACE_BYTES);
                self.overflowed |= handle.place.is_none();
            }
        }
        let inside = self.seen.range(from.to_owned()..).map(|(old, _)| old).take_while(|old| old.starts_with(from));
        for old in inside.cloned().collect::<Vec<_>>() {
            if let Some((seen, new)) = self.seen.remove(&old).zip(moved(&old)) {
                self.remember(new, seen, old.as_os_str().len());
            }
        }
    }
}
