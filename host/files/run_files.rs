//! What a run holds open and what it has read. Its nested calls share this, and it outlasts a wait.

use super::{FileError, FileResult, HandleId, Kind, OpenFile, OpenMode};
use crate::format::files::{FileState, HeldFile, ReadSet};
use crate::policy::HostFolder;
use bytes::Bytes;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A mount's name and a path in it.
const MAX_PLACE_BYTES: usize = 2 * 4096;

#[derive(Default)]
pub(crate) struct RunFiles {
    pub(super) handles: BTreeMap<HandleId, Handle>,
    /// The contents of open files that the run had deleted when it began to wait, until they are reopened.
    pub(super) deleted: Vec<(Vec<HandleId>, Bytes)>,
    last_handle: HandleId,
    /// By place.
    pub(super) reads: ReadSet,
    /// The real folders that the run has used since it last began.
    pub(super) folders: Vec<HostFolder>,
    has_lost_a_place: bool,
}

#[derive(Clone)]
pub(super) struct Handle {
    /// How deeply its call is nested.
    pub depth: usize,
    pub mount: usize,
    pub is_in_tmp: bool,
    /// `None` once the run has deleted the file.
    pub place: Option<PathBuf>,
    pub kind: Kind,
    pub mode: OpenMode,
    /// Whether it was opened before a wait.
    pub held_over: bool,
    /// After a wait, an error if the file could not be reopened.
    pub file: FileResult<Arc<dyn OpenFile>>,
}

impl RunFiles {
    /// False once it has lost track of something.
    pub(super) fn can_wait(&self) -> bool {
        !self.has_lost_a_place && !self.reads.has_overflowed
    }

    pub(super) fn add_handle(&mut self, handle: Handle) -> HandleId {
        self.last_handle += 1;
        self.handles.insert(self.last_handle, handle);
        self.last_handle
    }

    pub(super) fn note_folder(&mut self, folder: &HostFolder) {
        if self.folders.iter().all(|known| known.name != folder.name) {
            self.folders.push(folder.clone());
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
                self.has_lost_a_place |= handle.place.is_none();
            }
        }
        self.reads.note_rename(from, moved);
    }
}

impl From<FileState> for RunFiles {
    fn from(FileState { handles, deleted, last_handle, reads }: FileState) -> Self {
        let closed = |(id, HeldFile { depth, mount, is_in_tmp, place, kind, mode })| {
            (
                id,
                Handle {
                    depth,
                    mount,
                    is_in_tmp,
                    place,
                    kind,
                    mode,
                    held_over: true,
                    file: Err(FileError::conflict()),
                },
            )
        };
        Self { handles: handles.into_iter().map(closed).collect(), deleted, last_handle, reads, ..Self::default() }
    }
}

impl From<RunFiles> for FileState {
    fn from(RunFiles { handles, deleted, last_handle, reads, .. }: RunFiles) -> Self {
        let held = |(id, Handle { depth, mount, is_in_tmp, place, kind, mode, .. })| {
            (id, HeldFile { depth, mount, is_in_tmp, place, kind, mode })
        };
        Self { handles: handles.into_iter().map(held).collect(), deleted, last_handle, reads }
    }
}
