//! Finds what stands in a plan's way, and keeps the tool's side when something does.

use super::overlay::{Mark, join, or_root, parent};
use super::plan::{Plan, Put, Step};
use crate::files::disk::Disk;
use crate::files::{FileError, FileResult, Files, Kind};
use crate::policy::Area;
use crate::support::text::one_line;
use std::collections::{BTreeSet, HashMap};

const MAX_NAMED: usize = 50;

/// The real tree as it is now. What lies behind a link counts as missing.
struct Present<'p> {
    real: &'p Disk,
    is_folder: HashMap<&'p str, bool>,
}

impl<'p> Present<'p> {
    fn mark(&mut self, path: &'p str) -> FileResult<Option<Mark>> {
        if self.has_folder(parent(path))? { Mark::at(self.real, path) } else { Ok(None) }
    }

    fn has_folder(&mut self, path: &'p str) -> FileResult<bool> {
        if let Some(known) = self.is_folder.get(path) {
            return Ok(*known);
        }
        for outer in path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]) {
            if !self.is_folder.contains_key(outer) {
                let is_folder = self.is_folder[parent(outer)]
                    && Mark::at(self.real, outer)?.is_some_and(|mark| mark.kind == Kind::Folder);
                self.is_folder.insert(outer, is_folder);
            }
        }
        Ok(self.is_folder[path])
    }
}

impl Plan {
    /// The paths that someone else has changed. Fails if the host could not make some change, so
    /// that this is not found out halfway.
    pub(super) fn conflicts(&self, real: &Disk) -> FileResult<BTreeSet<String>> {
        let mut present = Present { real, is_folder: [("", true)].into() };
        let (mut conflicts, mut folders, origins) = (BTreeSet::new(), BTreeSet::from([""]), self.origins());
        for (path, Step { before, after }) in &self.steps {
            let (now, folder) = (present.mark(path)?, parent(path));
            let is_folder = now.is_some_and(|now| now.kind == Kind::Folder);
            let is_as_wanted = match after {
                Some(Put::Folder { .. }) => is_folder,
                None => now.is_none(),
                Some(_) => false,
            };
            let has_place = after.is_none() || self.steps.contains_key(folder) || present.has_folder(folder)?;
            if !has_place || now != *before && (!is_as_wanted || origins.contains(path.as_str())) {
                conflicts.insert(path.clone());
            } else if is_folder && !is_as_wanted {
                let inside = real.names(path)?.into_iter().map(|name| join(path, &name));
                conflicts.extend(inside.filter(|inner| !self.steps.contains_key(inner)));
            }
            folders.extend(present.has_folder(folder)?.then_some(folder));
        }
        let device = real.stat(".", false)?.identity.0;
        for folder in folders {
            if !real.may_write(or_root(folder)) || real.stat(or_root(folder), false)?.identity.0 != device {
                return Err(FileError::denied(format!(
                    "nothing was applied, as /{} is closed to the host or is another disk; the operator must check it",
                    one_line(folder)
                )));
            }
        }
        Ok(conflicts)
    }

    /// Lays out the files that the tool wrote under their own paths in `folder`.
    pub(super) fn keep_drafts(&self, drafts: &Area, folder: &Area) -> FileResult<bool> {
        let mut kept_any = false;
        for (path, step) in &self.steps {
            if let Some(Put::Draft(draft)) = step.after {
                // From a descriptor, as the path may be too long to follow the folder's own.
                let folder = Disk::open_ambient(folder, true)?;
                folder.make_parents(path)?;
                match Disk::open_ambient(drafts, false)?.move_to(&draft.to_string(), &folder, path) {
                    // A host that died had moved it.
                    Err(error) if error.is_not_found() && folder.stat(path, false).is_ok() => {}
                    moved => moved?,
                }
                kept_any = true;
            }
        }
        Ok(kept_any)
    }
}

pub(super) fn name_all(paths: &BTreeSet<String>) -> String {
    let mut named: Vec<_> = paths.iter().take(MAX_NAMED).map(|path| format!("/{}", one_line(path))).collect();
    named.extend((paths.len() > MAX_NAMED).then(|| format!("and {} more", paths.len() - MAX_NAMED)));
    named.join(", ")
}
