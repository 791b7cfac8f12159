//! Keeps what a run takes each path to hold, so that it overwrites nothing that it has not seen.

use super::version::{Subject, take_digests};
use super::{FileError, FileResult};
use crate::format::files::{Read, ReadSet, Stamp, Version};
use crate::support::names::{composed, has_other_forms};
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// These two bound the host's memory.
const MAX_PATHS: usize = 100_000;
const MAX_PATH_BYTES: usize = 16 << 20;
/// Of one path. Each is looked for on the disk when another is first used.
const MAX_SPELLINGS: usize = 8;

impl ReadSet {
    /// `None` also for a path that was not read.
    pub(super) fn version(&self, path: &Path) -> Option<Version> {
        self.paths.get(path)?.version
    }

    pub(super) fn contains(&self, path: &Path) -> bool {
        self.paths.contains_key(path)
    }

    pub(super) fn has_any_in(&self, folder: &Path) -> bool {
        self.inside(folder).next().is_some()
    }

    /// The run has read the file, or found it missing, and so knows of every change up to now.
    pub(super) fn note_read(&mut self, path: &Path, stamp: Option<Stamp>) {
        let Some(read) = self.paths.get_mut(path) else { return self.note_glimpse(path, stamp) };
        read.is_recent = true;
        read.restamp(stamp);
    }

    /// The run relies on the file, but has learnt nothing of changes since it last read it.
    pub(super) fn note_glimpse(&mut self, path: &Path, stamp: Option<Stamp>) {
        if !self.contains(path) {
            self.insert_if_room(path.into(), Read::recent(stamp));
        }
    }

    /// As [`Self::note_glimpse`], for a new path of a caller that has its own bound on those.
    pub(super) fn insist(&mut self, path: &Path, stamp: Option<Stamp>) {
        self.insert(path.into(), Read::recent(stamp));
    }

    /// What the run knows of `path` in another Unicode form holds for it too, unless that form `exists` as a twin.
    pub(super) fn carry_over_to(&mut self, path: &Path, exists: impl Fn(&Path) -> bool) {
        let spellings = self.spellings.get_or_insert_with(|| {
            let mut spellings = BTreeMap::new();
            self.paths.keys().for_each(|path| note_spelling(&mut spellings, path));
            spellings
        });
        if spellings.is_empty() || self.paths.contains_key(path) {
            return;
        }
        let others = spellings.get(&*composed(&path.to_string_lossy())).into_iter().flatten();
        if let Some(read) = others.filter(|other| !exists(other)).find_map(|other| self.paths.get(other)).cloned() {
            self.insert_if_room(path.into(), read);
        }
    }

    /// What the run knows of `from` holds for `to`, unless it knows that itself.
    pub(super) fn carry_over(&mut self, from: &Path, to: &Path) {
        if let Some(read) = self.paths.get(from).filter(|_| !self.contains(to)).cloned() {
            self.insert_if_room(to.into(), read);
        }
    }

    pub(super) fn forget(&mut self, path: &Path) {
        self.note_rename(path, |_| None);
    }

    /// Whether the run's knowledge of the file is current, so that its own change may update it.
    /// An `overwrite` on knowledge from before a wait that is not current is a conflict.
    pub(super) fn before_change(&mut self, path: &Path, file: Subject, overwrite: bool) -> FileResult<bool> {
        let Some(read) = self.paths.get_mut(path) else { return Ok(false) };
        match file.is_unchanged(&mut read.version)? {
            false if overwrite && !read.is_recent => Err(FileError::conflict()),
            is_current => Ok(is_current),
        }
    }

    pub(super) fn after_change(&mut self, path: &Path, file: Subject) {
        if let Some(read) = self.paths.get_mut(path) {
            // Not by `restamp`: a change within one tick of the disk's clock can leave the stamp as it was.
            read.version = file.stamp().ok().flatten().map(Version::from);
        }
    }

    /// `moved` gives the new path of each that is `from` or lies in it.
    pub(super) fn note_rename(&mut self, from: &Path, moved: impl Fn(&Path) -> Option<PathBuf>) {
        for old in self.inside(from).cloned().collect::<Vec<_>>() {
            *self.path_bytes() -= old.as_os_str().len();
            self.forget_spelling(&old);
            if let Some((read, new)) = self.paths.remove(&old).zip(moved(&old)) {
                self.insert_if_room(new, read);
            }
        }
    }

    /// `subject` gives the file at each path, if it is within reach.
    pub(super) fn prepare_for_wait<'r>(&'r mut self, subject: impl Fn(&'r Path) -> Option<Subject<'r>>) {
        self.paths.values_mut().for_each(|read| read.is_recent = false);
        take_digests(self.paths.iter_mut().filter_map(|(path, read)| subject(path).zip(read.version.as_mut())));
    }

    fn inside(&self, folder: &Path) -> impl Iterator<Item = &PathBuf> {
        self.paths.range(folder.to_owned()..).map(|(path, _)| path).take_while(move |path| path.starts_with(folder))
    }

    fn insert_if_room(&mut self, path: PathBuf, read: Read) {
        if self.paths.len() < MAX_PATHS && *self.path_bytes() + path.as_os_str().len() <= MAX_PATH_BYTES {
            self.insert(path, read);
        } else {
            self.has_overflowed = true;
        }
    }

    fn insert(&mut self, path: PathBuf, read: Read) {
        let (length, before) = (path.as_os_str().len(), *self.path_bytes());
        self.spellings.iter_mut().for_each(|spellings| note_spelling(spellings, &path));
        if self.paths.insert(path, read).is_none() {
            *self.path_bytes() = before + length;
        }
    }

    fn forget_spelling(&mut self, path: &Path) {
        let Some(spellings) = &mut self.spellings else { return };
        if let Entry::Occupied(mut forms) = spellings.entry(composed(&path.to_string_lossy()).into()) {
            forms.get_mut().remove(path);
            if forms.get().is_empty() {
                forms.remove();
            }
        }
    }

    fn path_bytes(&mut self) -> &mut usize {
        self.path_bytes.get_or_insert_with(|| self.paths.keys().map(|path| path.as_os_str().len()).sum())
    }
}

fn note_spelling(spellings: &mut BTreeMap<String, BTreeSet<PathBuf>>, path: &Path) {
    if let Some(text) = path.to_str().filter(|text| has_other_forms(text)) {
        let forms = spellings.entry(composed(text).into()).or_default();
        if forms.len() < MAX_SPELLINGS {
            forms.insert(path.into());
        }
    }
}

impl Read {
    fn recent(stamp: Option<Stamp>) -> Self {
        Self { version: stamp.map(Version::from), is_recent: true }
    }

    /// Keeps the digest of a file that has not changed.
    fn restamp(&mut self, stamp: Option<Stamp>) {
        if self.version.map(|version| version.stamp) != stamp {
            self.version = stamp.map(Version::from);
        }
    }
}
