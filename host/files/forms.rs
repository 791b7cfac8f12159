//! Finds a file whose name is asked for in another Unicode form than the disk has it in.

use super::{Entry, Files};
use crate::support::blocking_if_large;
use crate::support::names::{composed, decomposed, has_other_forms};
use crate::support::paths::{join, or_root};
use parking_lot::Mutex;
use std::collections::{BTreeSet, HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64;

/// Listing a larger folder for each new file would make filling it quadratic, so there only NFC and NFD are tried,
/// and not the forms between them.
const MAX_LISTED: usize = 1024;
/// The size of such a folder on most disks, which spares even one listing.
const MAX_LISTED_BYTES: u64 = 64 << 10;
const MAX_TWINS: usize = 1 << 16;

/// What one call has learned of names.
#[derive(Default)]
pub(crate) struct Forms {
    large_folders: Mutex<HashSet<u64>>,
    twins: Mutex<HashSet<u64>>,
    /// By folder, if what is listed once can be kept.
    listed: Option<Mutex<HashMap<String, Uncomposed>>>,
}

/// A folder's names that are not in NFC, by their NFC.
type Uncomposed = HashMap<String, String>;

impl Forms {
    /// For many look-ups with no change between them.
    pub fn of_one_moment() -> Self {
        Self { listed: Some(Mutex::default()), ..Self::default() }
    }

    /// Names that one folder has in two forms stay apart from now on, or a copy of it would lose a file.
    pub(super) fn note_listing(&self, entries: &[Entry]) {
        let (mut seen, mut twins) = (HashSet::new(), self.twins.lock());
        for key in entries.iter().filter(|entry| !entry.name.is_ascii()).map(|entry| key_of(&entry.name)) {
            if !seen.insert(key) && twins.len() < MAX_TWINS {
                twins.insert(key);
            }
        }
    }

    /// `path` with each name as it exists. One that exists as it is written, or in no form, stays.
    pub fn as_stored(&self, files: &dyn Files, path: &str) -> String {
        if !has_other_forms(path) || files.stat(path, false).is_ok() {
            return path.into();
        }
        // Looking at every step costs the square of the depth.
        blocking_if_large((path.len() * path.len()) as u64, || {
            path.split('/').fold(String::new(), |folder, name| {
                join(&folder, self.stored_name(files, &folder, name).as_deref().unwrap_or(name))
            })
        })
    }

    fn stored_name(&self, files: &dyn Files, folder: &str, name: &str) -> Option<String> {
        if !has_other_forms(name) || self.twins.lock().contains(&key_of(name)) {
            return None;
        }
        let wanted = composed(name);
        let mut usual = vec![name.into(), wanted.to_string(), decomposed(name)];
        usual.dedup();
        usual.into_iter().find(|form| files.stat(&join(folder, form), false).is_ok()).or_else(|| {
            let list = || self.uncomposed_in(files, or_root(folder));
            match &self.listed {
                Some(listed) => listed.lock().entry(folder.into()).or_insert_with(list).get(&*wanted).cloned(),
                None => list().remove(&*wanted),
            }
        })
    }

    /// Of twins, the one that sorts first.
    fn uncomposed_in(&self, files: &dyn Files, folder: &str) -> Uncomposed {
        let names = self.list_if_small(files, folder).into_iter().flatten().map(|entry| entry.name);
        let names = BTreeSet::from_iter(names.filter(|name| composed(name) != *name));
        names.into_iter().rev().map(|name| (composed(&name).into(), name)).collect()
    }

    /// A folder's size does not tell on every disk, nor for a staged one.
    fn list_if_small(&self, files: &dyn Files, folder: &str) -> Option<Vec<Entry>> {
        let key = key_of(folder);
        if self.large_folders.lock().contains(&key) || files.stat(folder, true).ok()?.size > MAX_LISTED_BYTES {
            return None;
        }
        let entries = files.list(folder).ok()?;
        self.large_folders.lock().extend((entries.len() > MAX_LISTED).then_some(key));
        Some(entries)
    }
}

fn key_of(name: &str) -> u64 {
    xxh3_64(composed(name).as_bytes())
}
