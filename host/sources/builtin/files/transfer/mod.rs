//! The steps of `/v1/files`, made of what the file tools are made of.
//!
//! Here `conflict` means only that the file is not as the caller expected. What else stands in the way is a `tool_error`.

mod listing;

pub(crate) use listing::{Listed, Listing, Page};

use super::super::authority;
use super::super::tree::{READING, at, locate};
use super::Workspace;
use crate::call::{BoundTool, Call, NativeTool};
use crate::files::{Fault, FileError, Kind, OpenFile, Stat, Upload};
use crate::policy::workspace::WorkspacePath;
use crate::policy::{Access, Policy, WORKSPACE};
use crate::tool::{Error, ErrorKind, Object, Result};
use std::sync::{Arc, LazyLock};

/// Says whether the file, or the lack of one, is what the caller means to change.
pub(crate) type Expectation<'e> = &'e (dyn Fn(Option<Stat>) -> bool + Sync);

pub(crate) enum Found {
    File(OpenedFile),
    Folder(Listing),
}

/// It holds no lock, and counts towards the tenant's disk use even once it is deleted.
pub(crate) struct OpenedFile {
    pub path: WorkspacePath,
    pub file: Arc<dyn OpenFile>,
    pub stat: Stat,
}

pub(crate) struct Stored {
    pub path: WorkspacePath,
    pub stat: Stat,
    pub created: bool,
    /// Syncing it makes the new name durable.
    pub folder: Arc<dyn OpenFile>,
}

/// What the steps run as. It shares the built-in tools' turn, and is in no catalog.
pub(crate) fn stand_in(policy: &Arc<Policy>) -> BoundTool {
    static TOOL: LazyLock<Arc<NativeTool>> =
        LazyLock::new(|| NativeTool::new("files", "", async |_: Object, _| Ok(())).into());
    BoundTool { authority: Some(authority(Access::Write)), ..BoundTool::new(TOOL.clone(), None, policy) }
}

/// A slash at the end of `written` says that it is a folder, in all of these.
pub(crate) async fn find(call: Call, written: &str, page: Page) -> Result<Found> {
    if let Some(path) = in_unmade_workspace(&call, written)? {
        if !path.is_root() {
            return Err(explain(&path)(Fault::NotFound.into()));
        }
        return Ok(Found::Folder(Listing { path, entries: Vec::new(), next_after: None }));
    }
    let path = locate_printed(&call, written).await?;
    let files = call.frame.files().view().await.map_err(explain(&path))?;
    let (file, stat) = files.open(path.relative(), READING).map_err(absent_below_file).map_err(explain(&path))?;
    check_slash(written, &path, &stat)?;
    match stat.kind {
        Kind::Folder => listing::list(files, path, page).await.map(Found::Folder),
        _ => Ok(Found::File(OpenedFile { path, file, stat })),
    }
}

/// Refuses now what [`store`] would refuse, so that nothing is sent in vain.
pub(crate) async fn begin_upload(call: Call, written: &str, size: u64, expected: Expectation<'_>) -> Result<Upload> {
    if written.ends_with('/') || WorkspacePath::parse(written)?.is_root() {
        return Err(ErrorKind::InvalidInput.because("the path is a folder's; end it with the file's name"));
    }
    if let Some(path) = in_unmade_workspace(&call, written)?.filter(|_| !expected(None)) {
        return Err(unexpected(&path, None));
    }
    let (path, workspace) = (locate_printed(&call, written).await?, Workspace::of(&call));
    workspace.prepare_to_replace(&path).await.map_err(explain(&path))?;
    workspace.check(&path, expected).await?;
    workspace.files.begin_upload(path.relative(), size).map_err(explain(&path))
}

pub(crate) async fn store(call: Call, written: &str, upload: &Upload, expected: Expectation<'_>) -> Result<Stored> {
    let (path, workspace) = (locate_printed(&call, written).await?, Workspace::of(&call));
    let (target, temporary) = workspace.prepare_to_replace(&path).await.map_err(explain(&path))?;
    let created = workspace.check(&path, expected).await?.is_none();
    let storing = async {
        workspace.make_folders(&path.parent()).await?;
        let filled = workspace.files.take_in(upload, temporary.relative()).await;
        workspace.finish_replacing(&target, &temporary, filled, expected).await?;
        let stat = workspace.stat(&target).await?;
        let (folder, _) = workspace.files.view().await?.open(target.parent().relative(), READING)?;
        Ok(Stored { path: path.clone(), stat, created, folder })
    };
    storing.await.map_err(explain(&path))
}

/// Returns the path, and how many files and folders there were.
pub(crate) async fn delete(
    call: Call,
    written: &str,
    recursive: bool,
    expected: Expectation<'_>,
) -> Result<(WorkspacePath, usize)> {
    if let Some(path) = in_unmade_workspace(&call, written)? {
        return Err(explain(&path)(Fault::NotFound.into()));
    }
    let (path, workspace) = (locate_printed(&call, written).await?, Workspace::of(&call));
    let stat = workspace.stat(&path).await.map_err(absent_below_file).map_err(explain(&path))?;
    check_slash(written, &path, &stat)?;
    workspace.check(&path, expected).await?;
    let deleted = workspace.delete(&path, recursive).await?;
    Ok((path, deleted))
}

impl Workspace<'_> {
    /// This takes the turn, so no other request and no built-in tool changes the file until the step ends.
    async fn check(&self, path: &WorkspacePath, expected: Expectation<'_>) -> Result<Option<Stat>> {
        let found = match self.files.stat(self.root, path.relative(), true).await {
            Err(error) if error.is_passing() || matches!(error, FileError::Halted(_)) => return Err(at(path)(error)),
            found => found.ok(),
        };
        if expected(found) { Ok(found) } else { Err(unexpected(path, found)) }
    }
}

pub(crate) fn unexpected(path: &WorkspacePath, found: Option<Stat>) -> Error {
    let state = if found.is_some() { "exists, and is not" } else { "does not exist, and so is not" };
    ErrorKind::Conflict.because(format!("{path} {state} what the request's conditions ask for; read it again"))
}

/// The path, if the tenant has no workspace. Looking for a file must not begin a tenant, or bring back a deleted one.
fn in_unmade_workspace(call: &Call, written: &str) -> Result<Option<WorkspacePath>> {
    call.frame.files().has_no_workspace_yet().then(|| WorkspacePath::parse(written)).transpose()
}

/// A URL has no relative paths, so what tools print for a folder named `workspace` must have one meaning.
async fn locate_printed(call: &Call, written: &str) -> Result<WorkspacePath> {
    let path = WorkspacePath::parse(written)?;
    if path.relative().split('/').next() == Some(&WORKSPACE[1..]) {
        return locate(call, path.relative()).await;
    }
    locate(call, written).await.map_err(|error| match WorkspacePath::other_meaning(written) {
        Some(other) if error.kind == ErrorKind::InvalidInput => error.kind.because(format!(
            "{written} could mean two things, as the workspace has its own `workspace`; write {other} for that, or else {path}"
        )),
        _ => error,
    })
}

fn check_slash(written: &str, path: &WorkspacePath, stat: &Stat) -> Result<()> {
    if written.ends_with('/') && stat.kind != Kind::Folder {
        return Err(ErrorKind::ToolError.because(format!("{path} is no folder; leave out the slash at its end")));
    }
    Ok(())
}

fn absent_below_file(error: FileError) -> FileError {
    if matches!(error, FileError::Failed(Fault::NotFolder)) { Fault::NotFound.into() } else { error }
}

/// In the tools' words, with a kind that a program can go by.
fn explain(path: &WorkspacePath) -> impl Fn(FileError) -> Error {
    move |error| {
        let kind = match &error {
            FileError::Failed(Fault::NotFound) => Some(ErrorKind::NotFound),
            FileError::Failed(Fault::NameTooLong | Fault::Invalid) => Some(ErrorKind::InvalidInput),
            FileError::Failed(Fault::Access | Fault::NotPermitted) => Some(ErrorKind::Denied),
            FileError::Failed(Fault::TooLarge) => Some(ErrorKind::Limit),
            FileError::Failed(Fault::Io) => Some(ErrorKind::HostError),
            _ => None,
        };
        let worded = at(path)(error);
        Error { kind: kind.unwrap_or(worded.kind), ..worded }
    }
}
