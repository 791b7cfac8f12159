//! `workspace_write_file` and `workspace_mkdir`.

use super::super::tree::{READING, at, locate};
use super::super::typed::Report;
use super::Workspace;
use crate::call::Call;
use crate::files::{Change, Edit, Fault, FileError, FileResult, Kind, OpenMode, Stat};
use crate::format::staging::TEMPORARY;
use crate::policy::workspace::WorkspacePath;
use crate::tool::{ErrorKind, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Write a text file in the workspace, and make its folders. To change part of a file, edit it instead.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WriteFile {
    /// From the workspace's root, such as /notes/todo.md.
    path: String,
    content: String,
    /// Replace the file if it exists.
    #[serde(default)]
    overwrite: bool,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Written {
    path: String,
    bytes: usize,
    /// False if a file was replaced.
    created: bool,
}

impl Report for Written {}

pub(super) async fn write_file(input: WriteFile, call: Call) -> Result<Written> {
    let (path, workspace) = (locate(&call, &input.path).await?, Workspace::of(&call));
    let created = match workspace.stat(&path).await {
        Ok(stat) if stat.kind == Kind::Folder => return Err(at(&path)(Fault::IsFolder.into())),
        Ok(_) if input.overwrite => false,
        Ok(_) => {
            return Err(ErrorKind::Conflict.because(format!("{path} already exists; set `overwrite` to replace it")));
        }
        Err(error) if error.is_not_found() => true,
        Err(error) => return Err(at(&path)(error)),
    };
    let bytes = input.content.len();
    workspace.make_folders(&path.parent()).await.map_err(at(&path))?;
    let is_expected = |now: Option<Stat>| input.overwrite || now.is_none();
    workspace.replace(&path, input.content.into(), is_expected).await.map_err(at(&path))?;
    Ok(Written { path: path.to_string(), bytes, created })
}

/// Make a folder in the workspace, and those that lead to it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct MakeFolder {
    path: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Made {
    path: String,
    /// False if it was there already.
    created: bool,
}

impl Report for Made {}

pub(super) async fn mkdir(input: MakeFolder, call: Call) -> Result<Made> {
    let path = locate(&call, &input.path).await?;
    let created = Workspace::of(&call).make_folders(&path).await.map_err(at(&path))?;
    Ok(Made { path: path.to_string(), created })
}

impl Workspace<'_> {
    /// Writes a temporary file and renames it, so that no reader and no crash meets half a file. Plugins do
    /// not share these tools' turn, so `is_expected` sees the old file at the last moment.
    pub(super) async fn replace(
        &self,
        path: &WorkspacePath,
        bytes: Vec<u8>,
        is_expected: impl Fn(Option<Stat>) -> bool,
    ) -> FileResult<()> {
        let path = self.behind_links(path).await?;
        // A rename would not ask whether the file may be written.
        match self.open(&path, OpenMode { write: true, ..OpenMode::default() }).await {
            Err(error) if !error.is_not_found() => return Err(error),
            _ => {}
        }
        let temporary = path.parent().join(&format!("{TEMPORARY}{:016x}", rand::random::<u64>()));
        let file = self
            .open(&temporary, OpenMode { write: true, create: true, exclusive: true, ..OpenMode::default() })
            .await?;
        let finished = async {
            self.files.edit(file.id, &Edit::Write { offset: 0, bytes: bytes.into() })?;
            self.files.sync(file.id)?;
            drop(file);
            if !is_expected(self.stat(&path).await.ok()) {
                return Err(Fault::Busy.refused(ErrorKind::Conflict, "someone else changed it just now; read it again"));
            }
            self.files.supersede(self.root, temporary.relative(), path.relative()).await
        }
        .await;
        if finished.is_err() {
            let _ = self.files.change(self.root, temporary.relative(), Change::RemoveFile).await;
        }
        finished
    }

    /// Writing to a link changes its target, and leaves the link.
    async fn behind_links(&self, path: &WorkspacePath) -> FileResult<WorkspacePath> {
        if !self.stat(path).await.is_ok_and(|stat| stat.kind == Kind::Link) {
            return Ok(path.clone());
        }
        let target = self.files.follow_links(self.root, path.relative()).await?;
        WorkspacePath::parse(&target).map_err(|_| Fault::NameTooLong.into())
    }

    /// Whether the last one was new.
    async fn make_folders(&self, path: &WorkspacePath) -> FileResult<bool> {
        let mut created = false;
        for folder in path.steps() {
            created = match self.files.change(self.root, folder.relative(), Change::CreateFolder).await {
                Err(FileError::Failed(Fault::Exists)) => {
                    self.open(&folder, OpenMode { folder: true, ..READING }).await?;
                    false
                }
                made => made.map(|()| true)?,
            };
            tokio::task::consume_budget().await;
        }
        Ok(created)
    }
}
