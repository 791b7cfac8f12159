//! Finds where a guest's path leads in the staged view.

use super::Staged;
use crate::files::{Fault, FileResult, Kind};
use crate::format::staging::{Overlay, Source, StagedEntry};
use crate::support::names::on_disk;
use crate::support::paths::{self, Ahead, Met, Resolved};

/// As Linux has it.
const MAX_NAME_BYTES: usize = 255;

pub(super) struct Found {
    pub path: String,
    pub node: Option<StagedEntry>,
    /// Whether the path ends in `.` or `..`, and so names no entry of a folder.
    pub ends_in_dots: bool,
    pub ends_in_slash: bool,
}

impl Staged {
    /// `follows` says whether to follow a link at the end, given whether a slash comes after it.
    pub(super) fn resolve(&self, overlay: &Overlay, path: &str, follows: impl Fn(bool) -> bool) -> FileResult<Found> {
        if path.contains('\0') {
            return Err(Fault::Invalid.into());
        }
        let mut node = None;
        let Resolved { path, ends_in_dots, ends_in_slash } = paths::resolve(path, |step, ahead| {
            node = self.entry(overlay, step)?;
            FileResult::Ok(match &node {
                Some(StagedEntry { kind: Kind::Link, source: Source::Real(link) })
                    if ahead == Ahead::Steps || follows(ahead == Ahead::Slash) =>
                {
                    Met::Link(self.real.read_link_as_it_is(link)?)
                }
                Some(StagedEntry { kind: Kind::Folder, .. }) => Met::Folder,
                Some(_) => Met::Other,
                None => Met::Nothing,
            })
        })?;
        if ends_in_dots {
            let real = || StagedEntry { kind: Kind::Folder, source: Source::Real(path.clone()) };
            node = Some(overlay.placed.get(&path).cloned().unwrap_or_else(real));
        }
        Ok(Found { path, node, ends_in_dots, ends_in_slash })
    }

    fn entry(&self, overlay: &Overlay, path: &str) -> FileResult<Option<StagedEntry>> {
        if on_disk(paths::last_name(path)).as_os_str().len() > MAX_NAME_BYTES {
            return Err(Fault::NameTooLong.into());
        }
        let node = overlay.entry(&self.real, path)?;
        if node.is_some() && !overlay.placed.contains_key(path) {
            self.spelling.check(&*self.real, path)?;
        }
        Ok(node)
    }
}
