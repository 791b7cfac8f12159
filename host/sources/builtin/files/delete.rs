//! `workspace_delete`.

use super::super::tree::{LONGEST_PATH, READING, at, locate};
use super::super::typed::Report;
use super::Workspace;
use crate::call::Call;
use crate::files::{Change, Entry, Fault, FileError, Kind, Node, OpenMode};
use crate::policy::workspace::WorkspacePath;
use crate::tool::{ErrorKind, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Delete a file or folder in the workspace, for good.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Delete {
    path: String,
    /// Delete a folder with all that it holds.
    #[serde(default)]
    recursive: bool,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Deleted {
    path: String,
    /// How many files and folders.
    deleted: usize,
}

impl Report for Deleted {}

pub(super) async fn delete(input: Delete, call: Call) -> Result<Deleted> {
    let (path, workspace) = (locate(&call, &input.path).await?, Workspace::of(&call));
    if path.is_root() {
        return Err(ErrorKind::InvalidInput.because("the workspace's root cannot be deleted; name something in it"));
    }
    let kind = workspace.stat(&path).await.map_err(at(&path))?.kind;
    let deleted = if input.recursive && kind == Kind::Folder {
        workspace.remove_tree(&path).await?
    } else {
        workspace.remove(&path, kind).await.map(|()| 1)?
    };
    Ok(Deleted { path: path.to_string(), deleted })
}

impl Workspace<'_> {
    /// Returns how many files and folders there were. A call that is cut short leaves a smaller tree.
    async fn remove_tree(&self, top: &WorkspacePath) -> Result<usize> {
        let first = if is_too_deep(top) { self.move_up(top, top).await? } else { top.clone() };
        let (mut trees, mut removed) = (vec![first], 0);
        while let Some(tree) = trees.pop() {
            // The folders that lead from `tree` to where the work is, each with what is left in it.
            let mut levels = vec![self.list(tree).await?];
            while let Some((folder, entries)) = levels.last_mut() {
                match entries.pop().map(|entry| (folder.join(&entry.name), entry.kind)) {
                    Some((path, Kind::Folder)) if is_too_deep(&path) => {
                        trees.push(self.move_up(&path, top).await?);
                    }
                    Some((path, Kind::Folder)) => levels.push(self.list(path).await?),
                    Some((path, kind)) => {
                        self.remove(&path, kind).await?;
                        removed += 1;
                    }
                    // `top` goes last, as it may hold the trees that were moved up.
                    None if folder == top && !trees.is_empty() => {
                        trees.insert(0, top.clone());
                        levels.pop();
                    }
                    None => {
                        self.remove(folder, Kind::Folder).await?;
                        removed += 1;
                        levels.pop();
                    }
                }
                tokio::task::consume_budget().await;
            }
        }
        Ok(removed)
    }

    /// Renames can nest folders deeper than a path reaches. This brings one back: into `top`, or as
    /// near to it as leaves room.
    async fn move_up(&self, folder: &WorkspacePath, top: &WorkspacePath) -> Result<WorkspacePath> {
        let parent = top.steps().take_while(|step| step.relative().len() < LONGEST_PATH / 2).last();
        let moved = parent.unwrap_or_default().join(&format!("deleting-{:016x}", rand::random::<u64>()));
        match self.files.rename(self.root, folder.relative(), self.root, moved.relative()).await {
            // A reviewed change must name every path.
            Err(FileError::Failed(Fault::NameTooLong)) => Err(ErrorKind::Limit.because(format!(
                "{top} holds paths over {LONGEST_PATH} bytes, which cannot be reviewed; \
                 the operator must delete it, or turn off `review` under [workspace]"
            ))),
            renamed => renamed.map(|()| moved).map_err(at(folder)),
        }
    }

    async fn list(&self, folder: WorkspacePath) -> Result<(WorkspacePath, Vec<Entry>)> {
        let opened = self.open(&folder, OpenMode { follow: false, ..READING }).await.map_err(at(&folder))?;
        let entries = self.files.list(Node::Open(opened.id)).await.map_err(at(&folder))?;
        Ok((folder, entries))
    }

    async fn remove(&self, path: &WorkspacePath, kind: Kind) -> Result<()> {
        let change = if kind == Kind::Folder { Change::RemoveFolder } else { Change::RemoveFile };
        self.files.change(self.root, path.relative(), change).await.map_err(at(path))
    }
}

/// Whether a name in this folder could be out of a path's reach. A name has up to 255 bytes.
fn is_too_deep(folder: &WorkspacePath) -> bool {
    folder.relative().len() + 256 > LONGEST_PATH
}
