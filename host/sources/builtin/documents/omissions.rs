//! Names the files that a search or a grep could not look into.

use crate::policy::workspace::WorkspacePath;
use crate::support::text::{clipped, one_line};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Of each list. The rest are only counted.
const MAX_NAMED: usize = 100;
/// Files that are no documents only fill up a short list, as a workspace can have thousands.
#[cfg(feature = "search")]
const SHORT_LIST: usize = 20;
/// These lines share a page with the results.
const MAX_SHOWN_BYTES: usize = 800;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Omissions {
    /// The first files that were left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    skipped: Vec<Omission>,
    /// The first documents of which a part was left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    incomplete: Vec<Omission>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Omission {
    path: String,
    reason: String,
}

impl Omissions {
    pub(in crate::sources::builtin) fn note_skipped(&mut self, path: &WorkspacePath, reason: &str) {
        note(&mut self.skipped, path, reason);
    }

    /// For a file that is no document, once all documents are noted.
    #[cfg(feature = "search")]
    pub(in crate::sources::builtin) fn note_if_room(&mut self, path: &WorkspacePath, reason: &str) {
        if self.skipped.len() < SHORT_LIST {
            self.note_skipped(path, reason);
        }
    }

    pub(in crate::sources::builtin) fn note_incomplete(&mut self, path: &WorkspacePath, reason: &str) {
        note(&mut self.incomplete, path, reason);
    }

    pub fn lines(&self) -> String {
        let named =
            [("Skipped", &self.skipped), ("Incomplete", &self.incomplete)].into_iter().flat_map(|(how, list)| {
                list.iter().map(move |Omission { path, reason }| format!("{how}: {}: {reason}", one_line(path)))
            });
        Vec::from_iter(named).join("\n")
    }

    pub(in crate::sources::builtin) fn for_model(&self) -> String {
        let lines = self.lines();
        if lines.is_empty() { lines } else { format!("[{}]\n", clipped(&lines, MAX_SHOWN_BYTES)) }
    }
}

/// Keeps the first by path, in whatever order they come.
fn note(list: &mut Vec<Omission>, path: &WorkspacePath, reason: &str) {
    let path = path.to_string();
    list.insert(list.partition_point(|other| other.path < path), Omission { path, reason: reason.into() });
    list.truncate(MAX_NAMED);
}
