//! Finds the changes that cannot be applied without those that an approver leaves out.

use super::{ChangeKind, ChangedFile, Changes, ErrorKind, Result};
use crate::support::paths::parent;
use crate::support::text::clipped;
use std::collections::{BTreeMap, BTreeSet};

impl ChangedFile {
    /// The places that it changes, without a `/` at either end.
    fn places(&self) -> impl Iterator<Item = &str> {
        [&self.path].into_iter().chain(&self.from).map(|path| path.trim_matches('/'))
    }
}

/// The places that stay as they are.
struct Kept<'c> {
    changes_at: BTreeMap<&'c str, Vec<&'c ChangedFile>>,
    places: BTreeSet<&'c str>,
    /// The folders whose whole contents are among `places`.
    folders: BTreeSet<&'c str>,
    /// Those of `places` whose changes have not been looked at.
    pending: Vec<&'c str>,
}

impl<'c> Kept<'c> {
    fn add(&mut self, place: &'c str) {
        self.pending.extend(self.places.insert(place).then_some(place));
    }

    /// `false` if nothing changes in the folder.
    fn add_contents(&mut self, folder: &'c str) -> bool {
        let is_known = |folder| self.folders.contains(folder);
        if std::iter::successors(Some(folder), |it| Some(parent(it)).filter(|it| !it.is_empty())).any(is_known) {
            return self.contents(folder).next().is_some();
        }
        self.folders.insert(folder);
        let contents = Vec::from_iter(self.contents(folder));
        contents.iter().for_each(|place| self.add(place));
        !contents.is_empty()
    }

    fn contents(&self, folder: &str) -> impl Iterator<Item = &'c str> {
        // `0` comes just after `/`.
        let (from, to) = (format!("{folder}/"), format!("{folder}0"));
        let bounds = (std::ops::Bound::Included(&*from), std::ops::Bound::Excluded(&*to));
        self.changes_at.range::<str, _>(bounds).map(|(place, _)| *place)
    }

    fn follow(&mut self, place: &'c str) {
        for file in self.changes_at[place].clone() {
            file.places().for_each(|place| self.add(place));
            if file.change == ChangeKind::Created && file.kind == "folder" {
                self.add_contents(place);
            }
        }
        // What stays needs its folder.
        let is_deleted = |file: &&ChangedFile| file.change == ChangeKind::Deleted && file.kind == "folder";
        if self.changes_at.get(parent(place)).is_some_and(|files| files.iter().any(is_deleted)) {
            self.add(parent(place));
        }
    }
}

impl Changes {
    /// The paths of the changes that are named or in a folder that is named, and of those that need any of them.
    pub(crate) fn left_out_with(&self, named: &[String]) -> Result<Vec<String>> {
        let (changes_at, places, folders, pending) = Default::default();
        let mut kept = Kept { changes_at, places, folders, pending };
        for file in &self.files {
            file.places().for_each(|place| kept.changes_at.entry(place).or_default().push(file));
        }
        for path in named {
            let place = path.trim_matches('/');
            let (has_contents, is_changed) = (kept.add_contents(place), kept.changes_at.contains_key(place));
            if is_changed {
                kept.add(place);
            } else if !has_contents {
                return Err(ErrorKind::InvalidInput.because(format!(
                    "nothing changes at {:?}, so it cannot be left out; give a path from the wait's list of files",
                    clipped(path, 200)
                )));
            }
        }
        while let Some(place) = kept.pending.pop() {
            kept.follow(place);
        }
        if kept.places.len() == kept.changes_at.len() {
            return Err(ErrorKind::InvalidInput.because("that would leave out every change; decline them instead"));
        }
        let left_out = self.files.iter().filter(|file| file.places().any(|place| kept.places.contains(place)));
        Ok(left_out.map(|file| file.path.clone()).collect())
    }

    /// The places that the changes with these paths would change, without a `/` at either end.
    pub(crate) fn places_of(&self, paths: &[String]) -> BTreeSet<&str> {
        let paths = BTreeSet::from_iter(paths);
        self.files.iter().filter(|file| paths.contains(&file.path)).flat_map(ChangedFile::places).collect()
    }
}
