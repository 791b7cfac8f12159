//! The rules for names that hold for every call: one file for all Unicode forms, and none under the host's own names.

use super::CallFiles;
use super::target::Target;
use crate::files::{FileError, FileResult};
use crate::format::staging::{TEMPORARY, is_temporary};
use crate::policy::{Access, BUILT_IN, DATA, WORKSPACE};
use crate::support::case::fold;
use crate::support::names::has_other_forms;
use crate::support::paths;

impl CallFiles {
    /// Comes once the call has entered the mount. A plugin's own folders keep their names as it writes them.
    pub(super) fn in_stored_form<'s>(&self, mut target: Target<'s>) -> Target<'s> {
        if target.mount.tmp.is_some() || self.places[target.index] == DATA {
            return target;
        }
        let mount = target.mount;
        if has_other_forms(&target.path) {
            target.path = self.forms.as_stored(&*mount.files, &target.path);
            target.place = mount.name.clone();
            target.place.extend(paths::plain(&target.path).filter(|plain| !plain.is_empty()));
        }
        if self.tracks_reads {
            self.run_files.lock().reads.carry_over_to(&target.place, |other| {
                let path = other.strip_prefix(&mount.name).ok().and_then(|path| path.to_str());
                path.is_none_or(|path| mount.files.stat(path, false).is_ok())
            });
        }
        target
    }

    /// Renaming a file to another form of its own name gives it that form.
    pub(super) fn destination<'s>(&self, from: &Target, written: Target<'s>) -> Target<'s> {
        let name = paths::last_name(&written.path).to_owned();
        let mut to = self.behind_links(self.in_stored_form(written), false);
        if to.place == from.place && has_other_forms(&name) {
            to.path = paths::join(paths::parent(&to.path), &name);
            to.place.set_file_name(name);
        }
        to
    }

    /// The built-in tools open no new file but their drafts, whose final names are checked.
    pub(super) fn check_new_file(&self, target: &Target) -> FileResult<()> {
        let is_built_in = self.setup.authority.as_ref().is_some_and(|authority| authority.plugin == BUILT_IN);
        if is_built_in { Ok(()) } else { check_new_name(target) }
    }

    /// The guest's path for what the built-in tools call `path`, if the workspace has that or its folder.
    pub fn meant_in_workspace(&self, path: &str) -> Option<String> {
        let plain = paths::plain(path).filter(|plain| !plain.is_empty())?;
        let mount = self.places.iter().find(|place| std::path::Path::new(path).starts_with(place));
        if mount.is_some_and(|place| place == WORKSPACE) || self.setup.lacks_workspace() {
            return None;
        }
        // The guest has a `/data` too, so that the workspace has one says little.
        let proof =
            Some(paths::parent(&plain)).filter(|folder| !folder.is_empty() && mount.is_none()).unwrap_or(&plain);
        let target = self.in_stored_form(self.resolve(self.workspace(), proof, Access::Read).ok()?);
        target.mount.files.stat(&target.path, false).ok().map(|_| format!("{WORKSPACE}/{plain}"))
    }
}

pub(super) fn check_new_name(Target { mount, path, .. }: &Target) -> FileResult<()> {
    let name = paths::last_name(path.trim_end_matches('/'));
    let is_reserved = name.starts_with('.') && fold(name).starts_with(TEMPORARY) && mount.workspace_lock.is_some();
    // A user's file that has a like name already can still be written.
    if is_reserved && (is_temporary(&fold(name)) || mount.files.stat(path, false).is_err()) {
        return Err(FileError::denied(format!("names that start with {TEMPORARY} are the host's own; choose another")));
    }
    Ok(())
}
