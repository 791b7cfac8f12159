//! Looks into an overlay, and keeps it within its bounds. Paths here are plain.

use crate::files::disk::Disk;
use crate::files::version::Subject;
use crate::files::{Entry, Fault, FileResult, Files};
use crate::format::files::Stamp;
use crate::format::staging::{DraftId, Overlay, Source, StagedEntry};
use crate::support::paths::{join, or_root, parent};
use crate::tool::ErrorKind;
use std::path::Path;

/// These two bound the host's memory, and the list that a person is shown.
const MAX_CHANGES: usize = 200_000;
const MAX_PATH_BYTES: usize = 32 << 20;
/// As Linux has it.
const MAX_LENGTH: usize = 4095;

/// What changes that are not made yet would add to an overlay.
#[derive(Default)]
pub(super) struct Growth {
    paths: usize,
    bytes: usize,
}

fn new_id() -> String {
    format!("{:016x}", rand::random::<u64>())
}

impl Overlay {
    pub(super) fn new() -> Self {
        let (removed, placed, edited, reads) = Default::default();
        Self { id: new_id(), first_id: None, removed, placed, edited, reads, last_draft: 0, path_bytes: 0 }
    }

    /// Only for one that has no drafts.
    pub(super) fn move_to_new_folder(&mut self) {
        let old = std::mem::replace(&mut self.id, new_id());
        self.first_id.get_or_insert(old);
    }

    pub(super) fn has_changes(&self) -> bool {
        !(self.removed.is_empty() && self.placed.is_empty() && self.edited.is_empty())
    }

    pub(super) fn has_drafts(&self) -> bool {
        self.drafts().next().is_some()
    }

    pub(super) fn drafts(&self) -> impl Iterator<Item = DraftId> {
        let new =
            self.placed.values().filter_map(|node| if let Source::Draft(id) = node.source { Some(id) } else { None });
        new.chain(self.edited.values().copied())
    }

    pub(super) fn next_draft(&mut self) -> DraftId {
        self.last_draft += 1;
        self.last_draft
    }

    /// The parent of `path` must be a folder of the view.
    pub(super) fn entry(&self, real: &Disk, path: &str) -> FileResult<Option<StagedEntry>> {
        if let Some(node) = self.placed.get(path) {
            return Ok(Some(node.clone()));
        }
        if self.removed.contains(path) || self.placed.contains_key(parent(path)) {
            return Ok(None);
        }
        Ok(Subject::Entry(real, path)
            .stamp()?
            .map(|stamp| StagedEntry { kind: stamp.kind, source: Source::Real(path.into()) }))
    }

    pub(super) fn list(&self, real: &Disk, folder: &str) -> FileResult<Vec<Entry>> {
        let mut entries = if self.placed.contains_key(folder) { Vec::new() } else { real.list(or_root(folder))? };
        entries.retain(|entry| {
            let path = join(folder, &entry.name);
            !self.removed.contains(&path) && !self.placed.contains_key(&path)
        });
        let prefix = join(folder, "");
        let mut from = prefix.clone();
        while let Some((path, node)) = self.placed.range(from..).next()
            && let Some(rest) = path.strip_prefix(&prefix)
        {
            from = match rest.split_once('/') {
                // `0` follows `/`, so this skips all that lies deeper.
                Some((inner, _)) => format!("{prefix}{inner}0"),
                None => {
                    entries.push(Entry { name: rest.into(), kind: node.kind });
                    format!("{path}\0")
                }
            };
        }
        Ok(entries)
    }

    /// The call has read the file, or found it missing, and so knows of every change up to now.
    pub(super) fn note_read(&mut self, path: &str, stamp: Option<Stamp>) {
        if !self.removed.contains(path) && !self.edited.contains_key(path) && !self.placed.contains_key(path) {
            self.reads.note_read(Path::new(path), stamp);
        }
    }

    /// Comes before a change at this path, and refuses if the overlay would grow too large.
    pub(super) fn make_room(&mut self, path: &str) -> FileResult<()> {
        let mut growth = Growth::default();
        self.reserve(&mut growth, path)?;
        self.grow(growth);
        Ok(())
    }

    /// As [`Self::make_room`], for one of many changes that are made together or not at all.
    pub(super) fn reserve(&self, growth: &mut Growth, path: &str) -> FileResult<()> {
        if path.len() > MAX_LENGTH {
            return Err(Fault::NameTooLong.into());
        }
        (growth.paths, growth.bytes) = (growth.paths + 1, growth.bytes + path.len());
        let count = self.removed.len() + self.placed.len() + self.edited.len() + growth.paths;
        if count > MAX_CHANGES || self.path_bytes + growth.bytes > MAX_PATH_BYTES {
            let why =
                format!("a reviewed call can change {MAX_CHANGES} paths, of 32 MiB together; change fewer in one call");
            return Err(Fault::NoSpace.refused(ErrorKind::Limit, why));
        }
        Ok(())
    }

    pub(super) fn grow(&mut self, growth: Growth) {
        self.path_bytes += growth.bytes;
    }

    /// The call is about to change this real entry, on whatever it knew of it before.
    pub(super) fn rely_on(&mut self, real: &Disk, path: &str) -> FileResult<()> {
        if !self.reads.contains(Path::new(path)) {
            self.reads.insist(Path::new(path), Subject::Entry(real, path).stamp()?);
        }
        Ok(())
    }

    /// Takes the entry at `path` out of the view.
    pub(super) fn vacate(&mut self, real: &Disk, path: &str) -> FileResult<()> {
        if self.placed.remove(path).is_none() {
            self.rely_on(real, path)?;
            self.removed.insert(path.into());
        }
        Ok(())
    }
}
