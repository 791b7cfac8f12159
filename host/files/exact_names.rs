//! The layer that leaves each file one name on a disk that ignores case or the Unicode form.
//!
//! Read sets, open files and overlays tell paths apart by their bytes, and a person or a rule judges a
//! change by its path. So for a call that has any of those, another spelling of a name is refused.

use super::{Change, Entry, FileError, FileResult, Files, OpenFile, OpenMode, Stat, look};
use crate::support::case::fold;
use crate::support::names::{composed, decomposed, has_other_forms};
use crate::support::paths::{self, Met, last_name, or_root, parent};
use crate::support::text::one_line;
use parking_lot::Mutex;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

/// Knows how one disk spells its names.
pub(super) struct Spelling {
    ignores_case: bool,
    /// Set once a name has been found in one Unicode form and in no other. Until then, any disk may ignore the form.
    keeps_forms_apart: AtomicBool,
    /// Of the folders on the way to the last one that had to be listed.
    listings: Mutex<HashMap<String, Listing>>,
}

struct Listing {
    /// The folder's times.
    as_of: (SystemTime, SystemTime),
    names: HashSet<String>,
}

impl Spelling {
    pub fn new(ignores_case: bool) -> Self {
        Self { ignores_case, keeps_forms_apart: false.into(), listings: Mutex::default() }
    }

    fn may_have_aliases(&self, path: &str) -> bool {
        self.ignores_case || !self.keeps_forms_apart.load(Relaxed) && has_other_forms(path)
    }

    /// Checks the last name of a plain path at which the disk has found something.
    pub fn check(&self, disk: &dyn Files, path: &str) -> FileResult<()> {
        let (folder, name) = (parent(path), last_name(path));
        if !self.may_have_aliases(name) {
            return Ok(());
        }
        if !self.ignores_case && !is_found_in_another_form(disk, folder, name) {
            self.keeps_forms_apart.store(true, Relaxed);
            return Ok(());
        }
        let as_of = disk.stat(or_root(folder), false).map(|stat| (stat.modified, stat.changed))?;
        if self.listings.lock().get(folder).is_some_and(|known| known.as_of == as_of && known.names.contains(name)) {
            return Ok(());
        }
        let names: HashSet<_> = disk.list(or_root(folder))?.into_iter().map(|entry| entry.name).collect();
        if !names.contains(name) {
            // It may have been removed just now.
            disk.stat(path, false)?;
            let folded = fold(name);
            let listed = names.iter().find(|listed| fold(listed) == folded);
            let listed = listed.map_or("its folder lists it".into(), |listed| format!("{:?}", one_line(listed)));
            return Err(FileError::denied(format!(
                "the disk has {:?} under another spelling, and takes the two for one; write it as {listed}",
                one_line(name)
            )));
        }
        let mut listings = self.listings.lock();
        listings.retain(|outer, _| std::path::Path::new(folder).starts_with(outer));
        listings.insert(folder.into(), Listing { as_of, names });
        Ok(())
    }
}

fn is_found_in_another_form(disk: &dyn Files, folder: &str, name: &str) -> bool {
    let is_found = |form: &String| form != name && disk.stat(&paths::join(folder, form), false).is_ok();
    [composed(name).into(), decomposed(name)].iter().any(is_found)
}

/// Refuses paths that such a disk would take for one.
pub(super) fn check_distinct<'p>(paths: impl Iterator<Item = &'p String>) -> FileResult<()> {
    let mut by_folded = HashMap::new();
    for path in paths {
        if let Some(other) = by_folded.insert(fold(path), path) {
            return Err(FileError::denied(format!(
                "nothing was applied, as the disk ignores case, and would take /{} and /{} for one; use only one of them",
                one_line(other),
                one_line(path)
            )));
        }
    }
    Ok(())
}

pub(super) struct ExactNames {
    pub inner: Box<dyn Files>,
    pub spelling: Spelling,
}

impl ExactNames {
    fn check(&self, path: &str, follow: bool) -> FileResult<()> {
        if !self.spelling.may_have_aliases(path) {
            return Ok(());
        }
        let mut checked = Ok(());
        // A path that leads nowhere is left to the operation, which says why.
        let _ = paths::resolve(path, |step, ahead| {
            let met = look(&*self.inner, step, ahead, follow);
            checked = match &met {
                Ok(Met::Nothing) => Ok(()),
                Ok(_) => self.spelling.check(&*self.inner, step),
                Err(error) if error.is_passing() => Err(error.clone()),
                Err(_) => Ok(()),
            };
            checked.clone().and(met)
        });
        checked
    }
}

impl Files for ExactNames {
    fn open(&self, path: &str, mode: OpenMode) -> FileResult<(Arc<dyn OpenFile>, Stat)> {
        self.check(path, mode.follow).and_then(|()| self.inner.open(path, mode))
    }

    fn stat(&self, path: &str, follow: bool) -> FileResult<Stat> {
        self.check(path, follow).and_then(|()| self.inner.stat(path, follow))
    }

    fn list(&self, path: &str) -> FileResult<Vec<Entry>> {
        self.check(path, true).and_then(|()| self.inner.list(path))
    }

    fn read_link(&self, path: &str) -> FileResult<String> {
        self.check(path, false).and_then(|()| self.inner.read_link(path))
    }

    fn follow_links(&self, path: &str) -> FileResult<String> {
        self.check(path, true).and_then(|()| self.inner.follow_links(path))
    }

    fn check_room(&self) -> FileResult<()> {
        self.inner.check_room()
    }

    fn change(&self, path: &str, change: Change) -> FileResult<()> {
        if let Change::RenameTo(to) | Change::Supersede(to) = change {
            self.check(to, false)?;
        }
        self.check(path, false).and_then(|()| self.inner.change(path, change))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::disk::Disk;
    use std::fs;

    /// Holds all its names in lower case, and finds them in any.
    struct IgnoresCase(Disk);

    impl Files for IgnoresCase {
        fn open(&self, path: &str, mode: OpenMode) -> FileResult<(Arc<dyn OpenFile>, Stat)> {
            self.0.open(&path.to_lowercase(), mode)
        }

        fn stat(&self, path: &str, follow: bool) -> FileResult<Stat> {
            self.0.stat(&path.to_lowercase(), follow)
        }

        fn list(&self, path: &str) -> FileResult<Vec<Entry>> {
            self.0.list(&path.to_lowercase())
        }

        fn read_link(&self, path: &str) -> FileResult<String> {
            self.0.read_link(&path.to_lowercase())
        }

        fn change(&self, path: &str, change: Change) -> FileResult<()> {
            self.0.change(&path.to_lowercase(), change)
        }
    }

    #[test]
    fn a_name_works_only_as_the_disk_spells_it() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("dir")).unwrap();
        fs::write(folder.path().join("dir/é"), "kept").unwrap();
        std::os::unix::fs::symlink("DIR/é", folder.path().join("link")).unwrap();
        let files = ExactNames { inner: Box::new(IgnoresCase(Disk::at(folder.path()))), spelling: Spelling::new(true) };
        let writing = OpenMode { create: true, truncate: true, follow: true, ..OpenMode::default() };
        files.open("dir/new", writing).unwrap();
        for (tried, spelled) in [
            (files.open("dir/É", writing).map(drop), "é"),
            (files.open("Dir/other", writing).map(drop), "dir"),
            (files.open("link", writing).map(drop), "dir"),
            (files.stat("dir/../dir/NEW", false).map(drop), "new"),
            (files.list("DIR").map(drop), "dir"),
            (files.read_link("Link").map(drop), "link"),
            (files.change("dir/É", Change::RemoveFile), "é"),
            (files.change("dir/new", Change::RenameTo("dir/É")), "é"),
        ] {
            let refusal = tried.unwrap_err().to_string();
            assert!(refusal.ends_with(&format!("write it as \"{spelled}\"")), "{refusal}");
        }
        assert_eq!(files.stat("dir/é", true).unwrap().size, 4);
        assert!(files.stat("dir/MISSING/a", true).unwrap_err().is_not_found());
        files.change("link", Change::RemoveFile).unwrap();
    }

    #[test]
    fn paths_that_differ_only_in_case_are_named() {
        let check = |paths: [&str; 3]| check_distinct(paths.map(String::from).iter());
        check(["a", "b", "d/a"]).unwrap();
        assert!(check(["D/a", "b", "d/A"]).unwrap_err().to_string().contains("/D/a and /d/A"));
    }
}
