//! What a finished call has changed, path by path. These types are part of the store's format.

use super::Stage;
use super::overlay::{DraftId, Mark, Node, Source};
use crate::files::disk::Disk;
use crate::files::{FileResult, Files, Kind, OpenMode};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

const CHUNK_BYTES: usize = 256 << 10;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(in crate::files) stage: String,
    /// The workspace's name.
    pub(in crate::files) root: PathBuf,
    /// A folder sorts before its contents.
    pub(super) steps: BTreeMap<String, Step>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Step {
    pub before: Option<Mark>,
    pub after: Option<Put>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Put {
    /// A folder that was moved keeps its permissions.
    Folder {
        mode: Option<u32>,
    },
    Draft(DraftId),
    /// What is at that path now, which has a step of its own.
    Moved(String),
}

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
}

impl Stage {
    /// Leaves out whatever ended as it began.
    pub(in crate::files) fn plan(&self, root: PathBuf, real: &Disk, drafts: &Disk) -> FileResult<Plan> {
        let overlay = self.overlay.lock();
        let mut steps = BTreeMap::new();
        for path in overlay.removed.iter().chain(overlay.edited.keys()).chain(overlay.placed.keys()) {
            let is_removed = overlay.removed.contains(path);
            let is_edited = overlay.edited.contains_key(path) && !is_removed;
            let in_place = is_edited.then(|| Node { kind: Kind::File, source: Source::Real(path.clone()) });
            let before = overlay.seen.get(path).copied().flatten().filter(|_| is_removed || is_edited);
            let after = match overlay.placed.get(path).cloned().or(in_place) {
                None => None,
                Some(Node { kind: Kind::Folder, .. }) if before.is_some_and(|old| old.kind == Kind::Folder) => continue,
                Some(Node { kind: Kind::Folder, source }) => Some(Put::Folder {
                    mode: if let Source::Real(origin) = source { real.mode(&origin).ok() } else { None },
                }),
                Some(Node { source: Source::Draft(draft), .. }) => Some(Put::Draft(draft)),
                Some(Node { source: Source::Real(origin), .. }) => match overlay.edited.get(&origin) {
                    Some(draft) => Some(Put::Draft(*draft)),
                    None if origin == *path => continue,
                    None => Some(Put::Moved(origin)),
                },
            };
            steps.insert(path.clone(), Step { before, after });
        }
        let mut plan = Plan { stage: overlay.id.clone(), root, steps };
        let origins: BTreeSet<String> = plan.origins().into_iter().map(String::from).collect();
        plan.steps.retain(|path, step| match step {
            Step { before: Some(before), after: Some(Put::Draft(draft)) } if !origins.contains(path) => {
                !has_same_bytes(real, path, *before, drafts, *draft).unwrap_or(false)
            }
            _ => true,
        });
        Ok(plan)
    }
}

fn has_same_bytes(real: &Disk, path: &str, before: Mark, drafts: &Disk, draft: DraftId) -> FileResult<bool> {
    let reading = OpenMode { read: true, ..OpenMode::default() };
    let ((old, old_stat), (new, new_stat)) = (real.open(path, reading)?, drafts.open(&draft.to_string(), reading)?);
    if Mark::of(old_stat) != before || before.kind != Kind::File || new_stat.size != before.size {
        return Ok(false);
    }
    for offset in (0..before.size).step_by(CHUNK_BYTES) {
        if old.read(offset, CHUNK_BYTES)? != new.read(offset, CHUNK_BYTES)? {
            return Ok(false);
        }
    }
    Ok(true)
}
