//! The file tools. They reach the workspace through the same layers as a guest.

mod browse;
mod delete;
mod edit;
mod grep;
mod image;
mod matching;
mod occurrences;
mod read;
#[cfg(feature = "server")]
pub(crate) mod transfer;
mod write;

use super::tree::{MAX_FILE_SIZE, READING, at, read_all};
use super::typed::Conduct::{Adds, Destroys, Reads};
use super::typed::builtin;
use crate::call::{Call, Tool};
use crate::files::{CallFiles, Fault, FileResult, HandleId, Kind, Node, OpenMode, Stat};
use crate::policy::Policy;
use crate::policy::workspace::{WorkspacePath, WorkspaceSettings};
use crate::support::blocking;
use crate::tool::{ErrorKind, Result};
use std::sync::Arc;

pub(super) const DELETE: &str = "workspace_delete";
pub(super) const GREP: &str = "workspace_grep";
pub(super) const READ_FILE: &str = "workspace_read_file";

pub(super) fn tools(settings: &WorkspaceSettings, policy: &Policy) -> Vec<Arc<dyn Tool>> {
    let mut tools = vec![
        builtin("workspace_list", Reads, browse::list).shared(),
        builtin("workspace_glob", Reads, browse::glob).shared(),
        builtin(GREP, Reads, grep::grep).shared(),
        builtin("workspace_stat", Reads, read::stat).shared(),
        builtin(READ_FILE, Reads, read::read_file).shared(),
        builtin("workspace_write_file", Destroys, write::write_file).shared(),
        builtin("workspace_edit_file", Destroys, edit::edit_file).shared(),
        builtin("workspace_mkdir", Adds, write::mkdir).shared(),
        builtin(DELETE, Destroys, delete::delete).shared(),
    ];
    // One that the policy has a rule for stays, and refuses: a rule that names no tool is an error.
    tools.retain(|tool| {
        !settings.read_only || tool.spec().is_read_only() || policy.tools.contains_key(&tool.spec().name)
    });
    tools
}

/// The workspace of one call.
struct Workspace<'c> {
    files: &'c CallFiles,
    root: Node,
}

/// Closes its file when dropped.
struct Opened<'c> {
    files: &'c CallFiles,
    id: HandleId,
}

impl Drop for Opened<'_> {
    fn drop(&mut self) {
        self.files.close(self.id);
    }
}

impl<'c> Workspace<'c> {
    fn of(call: &'c Call) -> Self {
        let files = call.frame.files();
        Self { files, root: files.workspace() }
    }

    async fn open(&self, path: &WorkspacePath, mode: OpenMode) -> FileResult<Opened<'c>> {
        let (id, _) = self.files.open(self.root, path.relative(), mode).await?;
        Ok(Opened { files: self.files, id })
    }

    async fn stat(&self, path: &WorkspacePath) -> FileResult<Stat> {
        self.files.stat(self.root, path.relative(), false).await
    }

    async fn read(&self, path: &WorkspacePath) -> Result<(Vec<u8>, Stat)> {
        let file = self.open(path, READING).await.map_err(at(path))?;
        let stat = self.files.stat_open(file.id).map_err(at(path))?;
        if stat.kind != Kind::File {
            return Err(at(path)(Fault::IsFolder.into()));
        }
        if stat.size > MAX_FILE_SIZE.as_u64() {
            return Err(ErrorKind::Limit
                .because(format!("{path} is over {MAX_FILE_SIZE}, too large to load; workspace_grep can search it")));
        }
        let read = || read_all(stat.size, |offset, len| self.files.read(file.id, offset, len as u64));
        let bytes = if stat.size > 1 << 20 { blocking(read) } else { read() };
        Ok((bytes.map_err(at(path))?, stat))
    }
}

fn binary(path: &WorkspacePath) -> crate::tool::Error {
    ErrorKind::ToolError.because(format!(
        "{path} is a binary file; only text can be edited, and only text, documents and images can be read"
    ))
}
