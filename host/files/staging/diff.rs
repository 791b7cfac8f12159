//! A plan as a person and a rule see it.

use super::renames::{Lines, best_pairs};
use super::{Stage, lost_draft};
use crate::files::disk::Disk;
use crate::files::{FileResult, Files, Kind, OpenMode};
use crate::format::staging::{DraftId, Plan, Put, Step};
use crate::support::text::one_line;
use crate::tool::{ChangeKind, ChangedFile, Changes, NotShown};
use serde_json::{Value, json};
use similar::TextDiff;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

const MAX_FILE_BYTES: u64 = 256 << 10;
const MAX_DIFF_BYTES: usize = 1 << 20;
/// After this, diffs are still right, but no longer the shortest.
const DIFF_TIME: Duration = Duration::from_secs(1);
/// Of the deleted files and of the created ones, this many are compared in search of renames, with this much text.
const MOST_COMPARED: usize = 200;
const MOST_COMPARED_BYTES: u64 = 2 << 20;

/// A file on one of the two disks.
type Side<'r> = Option<(&'r Disk, String)>;
/// A change, with its old and its new contents.
type Entry<'r> = (ChangedFile, Side<'r>, Side<'r>);

pub(crate) struct ChangeReport {
    pub plan: Plan,
    real: Disk,
    drafts: Disk,
    draft_sizes: HashMap<DraftId, u64>,
}

impl ChangeReport {
    pub(in crate::files) fn new(plan: Plan, real: Disk, drafts: Disk) -> FileResult<Self> {
        let mut draft_sizes = HashMap::new();
        for step in plan.steps.values() {
            if let Some(Put::Draft(draft)) = step.after {
                draft_sizes.insert(draft, drafts.stat(&draft.to_string(), false).map_err(lost_draft)?.size);
            }
        }
        Ok(Self { plan, real, drafts, draft_sizes })
    }

    /// Makes the stage's drafts durable, and returns the plan as it is stored while a person decides.
    pub fn keep(mut self, stage: &Stage) -> FileResult<Plan> {
        stage.keep_drafts()?;
        self.plan.prepare_for_wait(&self.real);
        Ok(self.plan)
    }

    /// The value of `changes` in a rule.
    pub fn for_rule(&self) -> Value {
        let files: Vec<_> = self.files().map(|(file, ..)| file).collect();
        let paths: Vec<_> = files.iter().flat_map(|file| file.from.iter().chain([&file.path])).cloned().collect();
        let written = files.iter().filter(|file| matches!(file.change, ChangeKind::Created | ChangeKind::Modified));
        let bytes: u64 = written.map(|file| file.size).sum();
        let Changes { created, modified, deleted, moved, files, .. } = Changes::new(files, String::new());
        json!({
            "count": files.len(), "created": created, "modified": modified, "deleted": deleted, "moved": moved,
            "bytes": bytes, "paths": paths, "files": files,
        })
    }

    pub fn for_person(&self) -> FileResult<Changes> {
        let (mut files, mut diff, deadline) = (self.with_renames()?, String::new(), Instant::now() + DIFF_TIME);
        let mut with_text: Vec<_> = files.iter_mut().filter(|(_, old, new)| old.is_some() || new.is_some()).collect();
        // If not all fits, the contents of deleted files matter least.
        with_text.sort_by_key(|(file, ..)| file.change == ChangeKind::Deleted);
        for (file, old, new) in with_text {
            let name = |side: &Side, prefix, path: &str| {
                side.as_ref().map_or("/dev/null".into(), |_| format!("{prefix}{}", one_line(path)))
            };
            let compared = if diff.len() < MAX_DIFF_BYTES {
                match (self.text(old)?, self.text(new)?) {
                    // Or writing over a picture would hide any script.
                    (Err(why), Ok(new_text)) if !new_text.is_empty() => {
                        file.not_shown = Some(why);
                        Ok((String::new(), new_text))
                    }
                    (old_text, new_text) => old_text.and_then(|old_text| Ok((old_text, new_text?))),
                }
            } else {
                Err(NotShown::TooMany)
            };
            match compared {
                Ok((old_text, new_text)) if old_text == new_text => file.edited = false,
                Ok((old_text, new_text)) => {
                    let old_path = file.from.as_ref().filter(|_| file.edited).unwrap_or(&file.path);
                    diff.push_str(&format!("--- {}\n+++ {}\n", name(old, "a", old_path), name(new, "b", &file.path)));
                    write_hunks(&mut diff, &old_text, &new_text, deadline);
                }
                Err(why) => file.not_shown = Some(why),
            }
        }
        Ok(Changes::new(files.into_iter().map(|(file, ..)| file).collect(), diff))
    }

    /// A deleted file and a created one become one move, if the tool renamed the file or they are much alike.
    fn with_renames(&self) -> FileResult<Vec<Entry<'_>>> {
        let mut files = Vec::from_iter(self.files());
        let mut rated = self.note_origins(&mut files)?;
        let has = |change| files.iter().any(|(file, ..)| file.change == change);
        if has(ChangeKind::Deleted) && has(ChangeKind::Created) {
            let deleted = self.lines(&files, ChangeKind::Deleted)?;
            for (new, new_lines) in self.lines(&files, ChangeKind::Created)? {
                rated.extend(deleted.iter().map(|(old, old_lines)| (old_lines.likeness(&new_lines), [*old, new])));
            }
        }
        let mut merged = HashSet::new();
        for [old, new] in best_pairs(rated) {
            let (from, old_side) = (files[old].0.path.clone(), files[old].1.take());
            let (file, side, _) = &mut files[new];
            (file.change, file.from, file.edited, *side) = (ChangeKind::Moved, Some(from), true, old_side);
            merged.insert(old);
        }
        Ok(files.into_iter().enumerate().filter(|(index, _)| !merged.contains(index)).map(|(_, file)| file).collect())
    }

    /// Gives each file that was renamed and edited its `from`, so that neither end is left out alone.
    /// Returns those that can be shown as one move. One that was emptied, or has no diff, is a deletion to a person.
    fn note_origins(&self, files: &mut [Entry]) -> FileResult<Vec<(usize, [usize; 2])>> {
        let deleted = files.iter().enumerate().filter(|(_, (file, ..))| file.change == ChangeKind::Deleted);
        let deleted: HashMap<_, _> = deleted.map(|(index, (file, ..))| (file.path.clone(), index)).collect();
        let mut moves = Vec::new();
        for (index, (file, ..)) in files.iter_mut().enumerate().filter(|(_, (_, _, new))| new.is_some()) {
            let path = &file.path[1..];
            let Some(origin) = self.plan.steps[path].permissions_of.as_ref().filter(|origin| *origin != path) else {
                continue;
            };
            let from = file.from.insert(format!("/{origin}"));
            if file.change == ChangeKind::Created && file.size > 0 {
                moves.extend(deleted.get(from).map(|old| [*old, index]));
            }
        }
        let mut rated = Vec::new();
        for [old, new] in moves {
            if self.text(&files[old].1)?.is_ok() && self.text(&files[new].2)?.is_ok() {
                rated.push((usize::MAX, [old, new]));
            }
        }
        Ok(rated)
    }

    /// Of the text files with this change, by their index.
    fn lines(&self, files: &[Entry], change: ChangeKind) -> FileResult<Vec<(usize, Lines)>> {
        let (mut all, mut bytes) = (Vec::new(), 0);
        let is_candidate = |it: &ChangedFile| {
            it.change == change && it.kind == "file" && it.from.is_none() && it.size <= MAX_FILE_BYTES
        };
        let candidates = files.iter().enumerate().filter(|(_, (file, ..))| is_candidate(file));
        for (index, (file, old, new)) in candidates.take(MOST_COMPARED) {
            bytes += file.size;
            if bytes > MOST_COMPARED_BYTES {
                break;
            }
            let text = self.text(if change == ChangeKind::Deleted { old } else { new })?;
            all.extend(text.ok().map(|text| (index, Lines::of(&text))));
        }
        Ok(all)
    }

    fn text(&self, side: &Side) -> FileResult<Result<String, NotShown>> {
        let Some((disk, path)) = side else { return Ok(Ok(String::new())) };
        let read = || -> FileResult<_> {
            let (file, stat) = disk.open(path, OpenMode { read: true, ..OpenMode::default() })?;
            (stat.size <= MAX_FILE_BYTES).then(|| file.read(0, stat.size as usize)).transpose()
        };
        Ok(match read() {
            Ok(Some(bytes)) => {
                String::from_utf8(bytes.into()).ok().filter(|text| !text.contains('\0')).ok_or(NotShown::Binary)
            }
            Ok(None) => Err(NotShown::Large),
            // Nobody is asked to approve text that could be applied later, and was not shown.
            Err(error) if error.is_passing() || std::ptr::eq(*disk, &self.drafts) => return Err(lost_draft(error)),
            Err(_) => Err(NotShown::Binary),
        })
    }

    /// Each with the contents to compare. What has only moved has none.
    fn files(&self) -> impl Iterator<Item = Entry<'_>> {
        let origins = self.plan.origins();
        self.plan
            .steps
            .iter()
            .flat_map(move |(path, Step { before, after, .. })| {
                let entry = |change, kind: Kind, size, from: Option<&String>| {
                    let path = format!("/{path}{}", if kind == Kind::Folder { "/" } else { "" });
                    let from = from.map(|origin| format!("/{origin}"));
                    ChangedFile { path, change, kind: kind.name().into(), from, edited: false, size, not_shown: None }
                };
                let lost = before.map(|old| old.stamp).filter(|_| !origins.contains(path.as_str()));
                let old = lost.filter(|old| old.kind == Kind::File).map(|_| (&self.real, path.clone()));
                let put = after.as_ref().map(|put| match put {
                    Put::Folder { .. } => (Kind::Folder, 0, None, None),
                    Put::Draft(draft) => {
                        (Kind::File, self.draft_sizes[draft], None, Some((&self.drafts, draft.to_string())))
                    }
                    Put::Moved(origin) => {
                        let moved = self.plan.steps.get(origin).and_then(|step| step.before);
                        let (kind, size) = moved.map_or((Kind::File, 0), |it| (it.stamp.kind, it.stamp.size));
                        (kind, size, Some(origin), Some((&self.real, origin.clone())))
                    }
                });
                match put {
                    Some((Kind::File, size, from, new)) if old.is_some() => {
                        [Some((entry(ChangeKind::Modified, Kind::File, size, from), old, new)), None]
                    }
                    put => [
                        lost.map(|lost| (entry(ChangeKind::Deleted, lost.kind, lost.size, None), old, None)),
                        put.map(|(kind, size, from, new)| match from {
                            Some(_) => (entry(ChangeKind::Moved, kind, size, from), None, None),
                            None => (entry(ChangeKind::Created, kind, size, None), None, new),
                        }),
                    ],
                }
            })
            .flatten()
    }
}

/// Only a line feed ends a line, as in the tools that read diffs, and unlike in `similar`'s own output.
fn write_hunks(diff: &mut String, old: &str, new: &str, deadline: Instant) {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let lines = TextDiff::configure().deadline(deadline).diff_slices(&old, &new);
    for hunk in lines.unified_diff().iter_hunks() {
        diff.push_str(&format!("{}\n", hunk.header()));
        for line in hunk.iter_changes() {
            let ending = if line.value().ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" };
            diff.push_str(&format!("{}{}{ending}", line.tag(), line.value()));
        }
    }
}
