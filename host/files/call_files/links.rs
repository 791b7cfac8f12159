//! A run knows each file under one place, whichever links it was reached through.

use super::CallFiles;
use super::target::Target;
use crate::files::{Kind, Stat, look};
use crate::format::files::Stamp;
use crate::support::paths;

impl CallFiles {
    /// `follow` says whether a link at the path's very end counts.
    pub(super) fn behind_links<'s>(&self, mut target: Target<'s>, follow: bool) -> Target<'s> {
        if !self.tracks_reads_in(target.mount) {
            return target;
        }
        let files = &*target.mount.files;
        // A path that leads nowhere is left to the operation, which says why.
        let Ok(resolved) = paths::resolve(&target.path, |step, ahead| look(files, step, ahead, follow)) else {
            return target;
        };
        let mut place = target.mount.name.clone();
        place.extend(paths::plain(&resolved.path).filter(|plain| !plain.is_empty()));
        if place != target.place {
            // The link may have led elsewhere when the run read through it.
            self.run_files.lock().reads.carry_over(&target.place, &place);
            target.named = Some(std::mem::replace(&mut target.place, place));
        }
        target
    }

    /// Lets [`Self::behind_links`] notice that a link has been turned to another file.
    pub(super) fn note_name_read(&self, target: &Target, found: Stat) {
        if let Some(named) = target.named.as_ref().filter(|_| found.kind == Kind::File) {
            self.run_files.lock().reads.note_read(named, Some(Stamp::from(found)));
        }
    }

    /// Removing or replacing a link loses nothing of the file that was read through it.
    pub(super) fn forget_if_link(&self, target: &Target) {
        let path = target.place.strip_prefix(&target.mount.name).ok().and_then(|path| path.to_str());
        let is_link = |path| target.mount.files.stat(path, false).is_ok_and(|stat| stat.kind == Kind::Link);
        let is_known = self.run_files.lock().reads.contains(&target.place);
        if is_known && path.is_some_and(is_link) {
            self.run_files.lock().reads.forget(&target.place);
        }
    }
}
