//! What a search index is rebuilt from, besides the files.

use crate::policy::workspace::WorkspacePath;
use crate::tool::Object;
use serde::{Deserialize, Serialize};

/// One thing that a tenant asked to have indexed. `None` takes the wish back.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Wish {
    #[serde(rename = "Files")]
    Files {
        #[serde(rename = "path")]
        path: WorkspacePath,
        #[serde(rename = "glob")]
        glob: String,
        #[serde(rename = "max_file_bytes")]
        max_file_bytes: Option<u64>,
    },
    #[serde(rename = "Text")]
    Text {
        #[serde(rename = "path")]
        path: WorkspacePath,
        #[serde(rename = "digest")]
        digest: Option<u64>,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct GivenText {
    #[serde(rename = "content")]
    pub content: String,
    #[serde(rename = "metadata")]
    pub metadata: Option<Object>,
}
