//! How the staged view differs from the real tree. These types are part of the store's format.
//!
//! Paths here are *plain*: from the root, with no `.`, `..` or link on the way. The root is empty.

use crate::files::disk::Disk;
use crate::files::{Entry, Fault, FileError, FileResult, Files, Kind, Stat};
use crate::support::blocking;
use crate::tool::ErrorKind;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::SystemTime;

/// These two bound the host's memory, and the list that a person is shown.
const MAX_CHANGES: usize = 200_000;
const MAX_PATH_BYTES: usize = 32 << 20;
const MAX_SEEN: usize = 100_000;
/// As Linux has them.
const MAX_LINKS: usize = 40;
const MAX_NAME_BYTES: usize = 255;
const MAX_LENGTH: usize = 4095;
/// Following a path costs the square of its depth, so a deeper one leaves the worker thread to other calls.
const QUICK_DEPTH: usize = 32;

/// The name of a file or an empty folder among the drafts.
pub(super) type DraftId = u64;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Overlay {
    pub(super) id: String,
    /// Real entries that have left their place. A folder's contents are listed one by one.
    pub(super) removed: BTreeSet<String>,
    /// What stands in a place where it really does not. Nothing real shows through a folder here.
    pub(super) placed: BTreeMap<String, Node>,
    /// Real files that have been written, wherever they stand now.
    pub(super) edited: BTreeMap<String, DraftId>,
    /// What the call takes each real path to be.
    pub(super) seen: BTreeMap<String, Option<Mark>>,
    last_draft: DraftId,
    path_bytes: usize,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Node {
    pub kind: Kind,
    pub source: Source,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Source {
    Real(String),
    Draft(DraftId),
}

/// Differs once someone has changed an entry. A folder's does not follow its contents.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Mark {
    pub kind: Kind,
    pub size: u64,
    inode: u64,
    modified: SystemTime,
    changed: SystemTime,
}

impl Mark {
    pub fn of(stat: Stat) -> Self {
        let (Stat { kind, size, modified, changed, .. }, never) = (stat, SystemTime::UNIX_EPOCH);
        match kind {
            Kind::Folder => Self { kind, size: 0, inode: 0, modified: never, changed: never },
            _ => Self { kind, size, inode: stat.identity.1, modified, changed },
        }
    }

    /// `None` if nothing is there.
    pub fn at(real: &Disk, path: &str) -> FileResult<Option<Self>> {
        match real.stat(path, false) {
            Err(FileError::Failed(Fault::NotFound | Fault::NotFolder)) => Ok(None),
            stat => stat.map(|stat| Some(Self::of(stat))),
        }
    }

    /// Still holds after another name of the same file has been moved or removed.
    pub fn has_contents_of(self, other: Self) -> bool {
        self == Self { changed: self.changed, ..other }
    }
}

/// What changes that are not made yet would add to an overlay.
#[derive(Default)]
pub(super) struct Growth {
    paths: usize,
    bytes: usize,
}

/// Where a guest's path leads.
pub(super) struct Found {
    pub path: String,
    pub node: Option<Node>,
    /// Whether the path ends in `.` or `..`, and so names no entry of a folder.
    pub ends_in_dots: bool,
    pub ends_in_slash: bool,
}

impl Overlay {
    pub(super) fn new() -> Self {
        let (removed, placed, edited, seen) = Default::default();
        let id = format!("{:016x}", rand::random::<u64>());
        Self { id, removed, placed, edited, seen, last_draft: 0, path_bytes: 0 }
    }

    pub(super) fn has_changes(&self) -> bool {
        !(self.removed.is_empty() && self.placed.is_empty() && self.edited.is_empty())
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

    /// Follows `path` as the kernel would, were the view real. `follows` says whether to follow a link
    /// at the end, given whether a slash comes after it.
    pub(super) fn resolve(&self, real: &Disk, path: &str, follows: impl Fn(bool) -> bool) -> FileResult<Found> {
        let follow = || self.follow(real, path, follows);
        if path.matches('/').count() > QUICK_DEPTH { blocking(follow) } else { follow() }
    }

    fn follow(&self, real: &Disk, path: &str, follows: impl Fn(bool) -> bool) -> FileResult<Found> {
        fn parts(path: &str) -> impl DoubleEndedIterator<Item = String> {
            path.split('/').filter(|part| !part.is_empty()).map(String::from)
        }
        if path.contains('\0') {
            return Err(Fault::Invalid.into());
        }
        let (mut pending, mut ends_in_slash) = (VecDeque::from_iter(parts(path)), path.ends_with('/'));
        let (mut folder, mut links) = (String::new(), 0);
        while let Some(name) = pending.pop_front() {
            let is_last = pending.is_empty();
            match name.as_str() {
                "." => continue,
                ".." if folder.is_empty() => return Err(FileError::escape()),
                ".." => {
                    folder.truncate(parent(&folder).len());
                    continue;
                }
                name if name.len() > MAX_NAME_BYTES => return Err(Fault::NameTooLong.into()),
                _ => {}
            }
            let path = join(&folder, &name);
            match self.entry(real, &path)? {
                Some(Node { kind: Kind::Link, source: Source::Real(link) }) if !is_last || follows(ends_in_slash) => {
                    let target = real.read_link_as_it_is(&link)?;
                    links += 1;
                    if links > MAX_LINKS || target.starts_with('/') {
                        return Err(if links > MAX_LINKS { Fault::Loop.into() } else { FileError::escape() });
                    }
                    ends_in_slash |= is_last && target.ends_with('/');
                    parts(&target).rev().for_each(|part| pending.push_front(part));
                }
                node if is_last => return Ok(Found { path, node, ends_in_dots: false, ends_in_slash }),
                Some(Node { kind: Kind::Folder, .. }) => folder = path,
                Some(_) => return Err(Fault::NotFolder.into()),
                None => return Err(Fault::NotFound.into()),
            }
        }
        let node = self.placed.get(&folder).cloned();
        let node = node.unwrap_or_else(|| Node { kind: Kind::Folder, source: Source::Real(folder.clone()) });
        Ok(Found { path: folder, node: Some(node), ends_in_dots: true, ends_in_slash })
    }

    /// The parent of `path` must be a folder of the view.
    fn entry(&self, real: &Disk, path: &str) -> FileResult<Option<Node>> {
        if let Some(node) = self.placed.get(path) {
            return Ok(Some(node.clone()));
        }
        if self.removed.contains(path) || self.placed.contains_key(parent(path)) {
            return Ok(None);
        }
        Ok(Mark::at(real, path)?.map(|mark| Node { kind: mark.kind, source: Source::Real(path.into()) }))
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
    pub(super) fn note_read(&mut self, path: &str, mark: Option<Mark>) {
        let is_real =
            !self.removed.contains(path) && !self.edited.contains_key(path) && !self.placed.contains_key(path);
        if let Some(seen) = self.seen.get_mut(path) {
            *seen = if is_real { mark } else { *seen };
        } else if is_real && self.seen.len() < MAX_SEEN && self.path_bytes < MAX_PATH_BYTES / 2 {
            self.path_bytes += path.len();
            self.seen.insert(path.into(), mark);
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
        if !self.seen.contains_key(path) {
            self.seen.insert(path.into(), Mark::at(real, path)?);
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

pub(super) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

pub(super) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.into() } else { format!("{folder}/{name}") }
}

/// The root's name on a disk.
pub(super) fn or_root(path: &str) -> &str {
    if path.is_empty() { "." } else { path }
}
