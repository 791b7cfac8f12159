//! Turns a finished call's overlay into a plan.

use super::Stage;
use crate::files::disk::Disk;
use crate::files::exact_names::check_distinct;
use crate::files::version::{Subject, take_digests};
use crate::files::{FileResult, Files, Kind};
use crate::format::files::Version;
use crate::format::staging::{DraftId, Plan, Put, Source, StagedEntry, Step};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

const CHUNK_BYTES: usize = 256 << 10;

impl Plan {
    /// The id of the stage that it was made from.
    pub fn stage(&self) -> &str {
        &self.stage
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// The paths whose files move to another.
    pub(super) fn origins(&self) -> BTreeSet<&str> {
        let origin = |step| if let &Some(Put::Moved(ref origin)) = step { Some(origin.as_str()) } else { None };
        self.steps.values().filter_map(|step| origin(&step.after)).collect()
    }

    pub(in crate::files) fn paths(&self) -> impl Iterator<Item = &String> {
        self.steps.keys()
    }

    /// For a disk that ignores case.
    pub(in crate::files) fn check_distinct_names(&self) -> FileResult<()> {
        check_distinct(self.paths())
    }

    pub(super) fn prepare_for_wait(&mut self, real: &Disk) {
        let steps = self.steps.iter_mut();
        take_digests(steps.filter_map(|(path, step)| Some((Subject::Entry(real, path), step.before.as_mut()?))));
    }
}

impl Stage {
    /// Leaves out whatever ended as it began.
    pub(in crate::files) fn plan(&self, root: PathBuf, real: &Disk, drafts: &Disk) -> FileResult<Plan> {
        let overlay = self.overlay.lock();
        let mut steps = BTreeMap::new();
        for path in overlay.removed.iter().chain(overlay.edited.keys()).chain(overlay.placed.keys()) {
            let is_removed = overlay.removed.contains(path);
            let is_edited = overlay.edited.contains_key(path) && !is_removed;
            let in_place = is_edited.then(|| StagedEntry { kind: Kind::File, source: Source::Real(path.clone()) });
            let before = overlay.reads.version(Path::new(path)).filter(|_| is_removed || is_edited);
            let mut permissions_of = None;
            let after = match overlay.placed.get(path).cloned().or(in_place) {
                None => None,
                Some(StagedEntry { kind: Kind::Folder, .. })
                    if before.is_some_and(|old| old.stamp.kind == Kind::Folder) =>
                {
                    continue;
                }
                Some(StagedEntry { kind: Kind::Folder, source }) => Some(Put::Folder {
                    mode: if let Source::Real(origin) = source { real.mode(&origin).ok() } else { None },
                }),
                Some(StagedEntry { source: Source::Draft(draft), .. }) => {
                    let has_same_mode =
                        || real.mode(path).is_ok_and(|old| drafts.mode(&draft.to_string()).ok() == Some(old));
                    let replaces_file = before.is_some_and(|old| old.stamp.kind == Kind::File);
                    permissions_of = (replaces_file && has_same_mode()).then(|| path.clone());
                    Some(Put::Draft(draft))
                }
                Some(StagedEntry { source: Source::Real(origin), .. }) => match overlay.edited.get(&origin) {
                    Some(draft) => {
                        permissions_of = Some(origin);
                        Some(Put::Draft(*draft))
                    }
                    None if origin == *path => continue,
                    None => Some(Put::Moved(origin)),
                },
            };
            steps.insert(path.clone(), Step { before, after, permissions_of });
        }
        let mut plan = Plan { stage: overlay.id.clone(), root, steps };
        let origins: BTreeSet<String> = plan.origins().into_iter().map(String::from).collect();
        plan.steps.retain(|path, step| match step {
            Step { before: Some(before), after: Some(Put::Draft(draft)), .. } if !origins.contains(path) => {
                !has_same_bytes(real, path, *before, drafts, *draft).unwrap_or(false)
            }
            _ => true,
        });
        Ok(plan)
    }
}

fn has_same_bytes(real: &Disk, path: &str, before: Version, drafts: &Disk, draft: DraftId) -> FileResult<bool> {
    let (new, size) = (drafts.peek(&draft.to_string())?, before.stamp.size);
    if before.stamp.kind != Kind::File
        || new.stat()?.size != size
        || !Subject::Entry(real, path).is_unchanged(&mut Some(before))?
    {
        return Ok(false);
    }
    let old = real.peek(path)?;
    for offset in (0..size).step_by(CHUNK_BYTES) {
        if old.read(offset, CHUNK_BYTES)? != new.read(offset, CHUNK_BYTES)? {
            return Ok(false);
        }
    }
    Ok(true)
}
