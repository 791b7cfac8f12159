//! Finds what stands in a plan's way, and keeps the tool's side when something does.

use crate::files::disk::Disk;
use crate::files::version::Subject;
use crate::files::{FileError, FileResult, Files, Forms, Kind};
use crate::format::staging::{Plan, Put, Step};
use crate::policy::HostFolder;
use crate::support::names::has_other_forms;
use crate::support::paths::{join, last_name, or_root, parent};
use crate::support::text::one_line;
use std::collections::{BTreeSet, HashMap};

const MAX_NAMED: usize = 50;

/// The real tree as it is now. What lies behind a link counts as missing.
struct Present<'p> {
    real: &'p Disk,
    is_folder: HashMap<&'p str, bool>,
    forms: Forms,
}

impl<'p> Present<'p> {
    fn kind(&mut self, path: &'p str) -> FileResult<Option<Kind>> {
        if self.has_folder(parent(path))? { self.kind_at(path) } else { Ok(None) }
    }

    fn kind_at(&self, path: &str) -> FileResult<Option<Kind>> {
        Ok(Subject::Entry(self.real, path).stamp()?.map(|stamp| stamp.kind))
    }

    /// What stands at a missing path in another Unicode form.
    fn twin_of(&mut self, path: &'p str) -> FileResult<Option<String>> {
        let may_have_one = has_other_forms(last_name(path)) && self.has_folder(parent(path))?;
        Ok(may_have_one.then(|| self.forms.as_stored(self.real, path)).filter(|stored| stored != path))
    }

    fn has_folder(&mut self, path: &'p str) -> FileResult<bool> {
        if let Some(known) = self.is_folder.get(path) {
            return Ok(*known);
        }
        for outer in path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]) {
            if !self.is_folder.contains_key(outer) {
                let is_folder = self.is_folder[parent(outer)] && self.kind_at(outer)? == Some(Kind::Folder);
                self.is_folder.insert(outer, is_folder);
            }
        }
        Ok(self.is_folder[path])
    }
}

impl Plan {
    /// The paths that someone else has changed. Fails if the host could not make some change, so
    /// that this is not found out halfway. The other files' versions get today's stamps.
    pub(super) fn conflicts(&mut self, real: &Disk) -> FileResult<BTreeSet<String>> {
        let mut present = Present { real, is_folder: [("", true)].into(), forms: Forms::of_one_moment() };
        let (mut conflicts, mut folders, origins) = (BTreeSet::new(), BTreeSet::from([""]), self.origins());
        let mut versions = Vec::with_capacity(self.steps.len());
        for (path, Step { before, after, .. }) in &self.steps {
            let (now, folder, mut before) = (present.kind(path)?, parent(path), *before);
            let is_unchanged = match now {
                Some(_) => Subject::Entry(real, path).is_unchanged(&mut before)?,
                None => before.is_none(),
            };
            versions.push(before);
            let is_folder = now == Some(Kind::Folder);
            let is_as_wanted = match after {
                Some(Put::Folder { .. }) => is_folder,
                None => now.is_none(),
                Some(_) => false,
            };
            let has_place = after.is_none() || self.steps.contains_key(folder) || present.has_folder(folder)?;
            if !has_place || !is_unchanged && (!is_as_wanted || origins.contains(path.as_str())) {
                conflicts.insert(path.clone());
            } else if is_folder && !is_as_wanted {
                let inside = real.list(path)?.into_iter().map(|entry| join(path, &entry.name));
                conflicts.extend(inside.filter(|inner| !self.steps.contains_key(inner)));
            }
            if now.is_none() && after.is_some() {
                conflicts.extend(present.twin_of(path)?.filter(|twin| !self.steps.contains_key(twin)));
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
        self.steps.values_mut().zip(versions).for_each(|(step, version)| step.before = version);
        Ok(conflicts)
    }

    /// Lays out the files that the tool wrote under their own paths in `folder`.
    pub(super) fn keep_drafts(&self, drafts: &HostFolder, folder: &HostFolder) -> FileResult<bool> {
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
