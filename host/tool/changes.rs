//! Staged file changes, as an approver sees them.

use crate::support::text::{one_line, printable};
use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use std::fmt;

/// The payload of a wait of kind `changes`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Changes {
    /// How many of `files` are new.
    pub created: usize,
    /// How many have other contents.
    pub modified: usize,
    /// How many are gone.
    pub deleted: usize,
    /// How many have another path.
    pub moved: usize,
    /// Every change, by path.
    pub files: Vec<ChangedFile>,
    /// A unified diff of the text files.
    pub diff: String,
    /// What else the plugin may do, and may have done already.
    pub not_held_back: Vec<String>,
}

/// One change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChangedFile {
    /// From the workspace's root. A folder's ends in `/`.
    pub path: String,
    /// What happens to it.
    pub change: ChangeKind,
    /// `file`, `folder`, `link` or `special`.
    pub kind: String,
    /// Where it comes from, if it was moved here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Whether a file that was moved also has other contents.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub edited: bool,
    /// Its new length or, if it is deleted, its old one.
    pub size: u64,
    /// Why the diff leaves out its contents, or its old ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_shown: Option<NotShown>,
}

/// What happens to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    /// It is new.
    Created,
    /// It gets other contents.
    Modified,
    /// It goes.
    Deleted,
    /// It gets what was at another path.
    Moved,
}

/// Why a file's contents are not in a diff.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NotShown {
    /// It is not UTF-8 text.
    Binary,
    /// It is over 256 KiB.
    Large,
    /// The diff had reached 1 MiB.
    #[serde(rename = "too many")]
    TooMany,
}

impl Changes {
    pub(crate) fn new(files: Vec<ChangedFile>, diff: String) -> Self {
        use ChangeKind::{Created, Deleted, Modified, Moved};
        let [created, modified, deleted, moved] =
            [Created, Modified, Deleted, Moved].map(|kind| files.iter().filter(|file| file.change == kind).count());
        Self { created, modified, deleted, moved, files, diff, not_held_back: Vec::new() }
    }

    /// Such as "1 created, 2 deleted".
    pub(crate) fn summary(&self) -> String {
        let hidden = self.files.iter().filter(|file| file.not_shown.is_some()).count();
        let counts = [
            (self.created, "created"),
            (self.modified, "modified"),
            (self.deleted, "deleted"),
            (self.moved, "moved"),
            (hidden, "of them not in the diff"),
        ];
        let parts = counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}"));
        parts.collect::<Vec<_>>().join(", ")
    }
}

/// The summary comes again at the end, which is what stays on a terminal.
impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for ChangedFile { path, change, from, edited, size, not_shown, .. } in &self.files {
            write!(f, "  {:8} {}", format!("{change:?}").to_lowercase(), one_line(path))?;
            if let Some(from) = from {
                write!(f, ", from {}{}", one_line(from), if *edited { ", with edits" } else { "" })?;
            }
            if let Some(why) = not_shown {
                write!(f, " ({}, not shown: ", ByteSize(*size))?;
                why.serialize(&mut *f).and_then(|()| f.write_str(")"))?;
            }
            writeln!(f)?;
        }
        [""].into_iter().chain(self.diff.lines()).try_for_each(|line| writeln!(f, "{}", printable(line)))?;
        write!(f, "\nIn all: {}.", self.summary())?;
        if !self.not_held_back.is_empty() {
            f.write_str("\nReview does not hold back what else the plugin may do:")?;
        }
        self.not_held_back.iter().try_for_each(|ability| write!(f, "\n  {}", one_line(ability)))
    }
}
