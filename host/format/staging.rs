//! Staged changes: in a waiting run, and on disk while they are applied.
//!
//! Paths here are *plain*: from the workspace's root, with no `.`, `..` or link on the way.
//!
//! | where | what |
//! | --- | --- |
//! | a snapshot | an [`Overlay`] while the tool waits, and a [`Plan`] once it has ended |
//! | `.witfold/staged/TENANT/RUN/STAGE/` | the *drafts*: what the tool wrote, each named by its [`DraftId`] |
//! | `.witfold/applying/WORKSPACE.PHASE` | an [`ApplyRecord`], whose extension is one of [`PHASES`] |
//! | the workspace's [`holding_folder`] | the files on their way to their places, by [`held_name`] |
//! | `.witfold/staged/TENANT/RUN/STAGE.ENDING` | the receipt of a plan that was applied, by [`Ending::extension`] |

use super::file_events::Kind;
use super::files::{ReadSet, Version};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// The name of a file or an empty folder among the drafts.
pub(crate) type DraftId = u64;

/// How the staged view differs from the real tree.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Overlay {
    /// The stage's, and the name of its drafts' folder.
    #[serde(rename = "id")]
    pub id: String,
    /// The id that the stage began with, if it has moved to another. The places of its files have this one.
    #[serde(rename = "first_id", default, skip_serializing_if = "Option::is_none")]
    pub first_id: Option<String>,
    /// Real entries that have left their place. A folder's contents are listed one by one.
    #[serde(rename = "removed")]
    pub removed: BTreeSet<String>,
    /// What stands in a place where it really does not. Nothing real shows through a folder here.
    #[serde(rename = "placed")]
    pub placed: BTreeMap<String, StagedEntry>,
    /// Real files that have been written, wherever they stand now.
    #[serde(rename = "edited")]
    pub edited: BTreeMap<String, DraftId>,
    /// Of the real tree.
    #[serde(rename = "seen")]
    pub reads: ReadSet,
    #[serde(rename = "last_draft")]
    pub last_draft: DraftId,
    /// The length of the paths that have been changed.
    #[serde(rename = "path_bytes")]
    pub path_bytes: usize,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct StagedEntry {
    #[serde(rename = "kind")]
    pub kind: Kind,
    #[serde(rename = "source")]
    pub source: Source,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Source {
    #[serde(rename = "Real")]
    Real(String),
    #[serde(rename = "Draft")]
    Draft(DraftId),
}

/// What a finished call has changed, path by path.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Plan {
    #[serde(rename = "stage")]
    pub stage: String,
    /// The workspace's name.
    #[serde(rename = "root")]
    pub root: PathBuf,
    /// A folder sorts before its contents.
    #[serde(rename = "steps")]
    pub steps: BTreeMap<String, Step>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Step {
    #[serde(rename = "before")]
    pub before: Option<Version>,
    #[serde(rename = "after")]
    pub after: Option<Put>,
    /// The real file whose permissions the draft has, and keeps if they change. Format 4 has none.
    #[serde(rename = "mode_of", default, skip_serializing_if = "Option::is_none")]
    pub permissions_of: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Put {
    /// A folder that was moved keeps its permissions.
    #[serde(rename = "Folder")]
    Folder {
        #[serde(rename = "mode")]
        mode: Option<u32>,
    },
    #[serde(rename = "Draft")]
    Draft(DraftId),
    /// What is at that path now, which has a step of its own.
    #[serde(rename = "Moved")]
    Moved(String),
}

/// All that another host needs to finish a plan. Paths are from the project folder, which may be elsewhere there.
#[derive(Serialize, Deserialize)]
pub(crate) struct ApplyRecord {
    /// The workspace, with `below`.
    #[serde(rename = "anchor")]
    pub anchor: PathBuf,
    #[serde(rename = "below")]
    pub below: PathBuf,
    /// Format 4 has none.
    #[serde(rename = "drafts", default)]
    pub drafts: Option<PathBuf>,
    #[serde(rename = "plan")]
    pub plan: Plan,
}

impl ApplyRecord {
    pub fn encode(&self) -> Result<Vec<u8>, rmp_serde::encode::Error> {
        rmp_serde::to_vec_named(self)
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        rmp_serde::from_slice(bytes).ok()
    }
}

pub(crate) const GATHER: &str = "gather";
pub(crate) const CLEAR: &str = "clear";
pub(crate) const PLACE: &str = "place";
/// In their order.
pub(crate) const PHASES: [&str; 3] = [GATHER, CLEAR, PLACE];

/// How applying ended.
#[derive(Clone, Copy)]
pub(crate) enum Ending {
    Whole,
    /// Someone took the places of some files, which are in the [`conflict_folder`].
    Overtaken,
}

impl Ending {
    pub const ALL: [Self; 2] = [Self::Whole, Self::Overtaken];

    pub fn extension(self) -> &'static str {
        match self {
            Self::Whole => "applied",
            Self::Overtaken => "overtaken",
        }
    }
}

/// Starts the name of something in a workspace that is being written. No tool can give such a name.
pub(crate) const TEMPORARY: &str = ".witfold-draft-";

/// Whether the host could have made this name. The built-in tools show all others.
pub(crate) fn is_temporary(name: &str) -> bool {
    name.strip_prefix(TEMPORARY).is_some_and(|id| id.len() == 16 && id.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

pub(crate) fn holding_folder(stage: &str) -> String {
    format!("{TEMPORARY}{stage}")
}

/// For the step with this index and path.
pub(crate) fn held_name(index: usize, path: &str) -> String {
    let name = path.rsplit('/').next().unwrap_or(path);
    format!("{index}-{}", &name[..name.floor_char_boundary(200)])
}

/// What the holding folder is renamed to, if files are left in it.
pub(crate) fn conflict_folder(stage: &str) -> String {
    format!("witfold-conflict-{stage}")
}
