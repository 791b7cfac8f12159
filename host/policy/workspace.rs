//! The tables of `witfold.toml` that switch on the built-in tools.

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct WorkspaceSettings {
    pub root: String,
    pub shared: bool,
}

impl Default for WorkspaceSettings {
    fn default() -> Self {
        Self { root: "workspaces/{tenant}".into(), shared: false }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SearchSettings {}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct MemorySettings {}
