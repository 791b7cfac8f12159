//! Reads many files of a workspace. Links are listed, and never followed.

use crate::call::Call;
use crate::files::{Entry, Fault, FileError, FileResult, Files, Forms, Kind, OpenFile, OpenMode, Stat};
use crate::format::staging::is_temporary;
use crate::policy::workspace::WorkspacePath;
use crate::support::names::has_other_forms;
use crate::tool::{Error, ErrorKind, Result};
use bytesize::ByteSize;
use std::ops::ControlFlow;
use std::sync::Arc;

/// Nothing can be opened by a longer path, though renames can put things there.
pub(super) const LONGEST_PATH: usize = 4095;

/// Reading, editing and a reader take the whole file in memory.
pub(super) const MAX_FILE_SIZE: ByteSize = ByteSize::mib(64);

pub(super) const READING: OpenMode = OpenMode {
    read: true,
    follow: true,
    write: false,
    create: false,
    exclusive: false,
    truncate: false,
    folder: false,
};

/// The path that a caller means, with its names in the form that the workspace has them in.
pub(crate) async fn locate(call: &Call, written: &str) -> Result<WorkspacePath> {
    let path = WorkspacePath::parse(written)?;
    if WorkspacePath::other_meaning(written).is_none() && !has_other_forms(written) {
        return Ok(path);
    }
    locate_in(&*call.frame.files().view().await.map_err(at(&path))?, written)
}

pub(crate) fn locate_in(files: &dyn Files, written: &str) -> Result<WorkspacePath> {
    let stored = |path: WorkspacePath| WorkspacePath::of_plain(Forms::default().as_stored(files, path.relative()));
    let path = stored(WorkspacePath::parse(written)?);
    match WorkspacePath::other_meaning(written).map(stored) {
        Some(other) if files.stat(other.relative(), false).is_ok() => Err(ErrorKind::InvalidInput.because(format!(
            "{written:?} could mean two things, as the workspace has its own `workspace`; write {:?} for that, or else {:?}",
            other.relative(),
            path.relative()
        ))),
        _ => Ok(path),
    }
}

/// Visits what lies under `start` depth first, by name; or `start` itself if it is no folder.
/// `visit` says whether to enter a folder.
pub(super) fn walk(
    files: &dyn Files,
    start: &WorkspacePath,
    mut visit: impl FnMut(WorkspacePath, Kind) -> ControlFlow<(), bool>,
) -> FileResult<()> {
    let list = |folder: WorkspacePath| -> FileResult<_> {
        let mut entries = files.list(folder.relative())?;
        entries.retain(|entry| !is_temporary(&entry.name));
        entries.sort_unstable_by(|a, b| b.name.cmp(&a.name));
        Ok((folder, entries))
    };
    // Names, as whole paths could take a thousand times the memory.
    let mut levels = match files.stat(start.relative(), true)?.kind {
        Kind::Folder => vec![list(start.clone())?],
        kind => vec![(start.parent(), vec![Entry { name: start.name().into(), kind }])],
    };
    while let Some((parent, entries)) = levels.last_mut() {
        let Some(Entry { name, kind }) = entries.pop() else {
            levels.pop();
            continue;
        };
        let path = parent.join(&name);
        let folder = (kind == Kind::Folder && path.relative().len() <= LONGEST_PATH).then(|| path.clone());
        let ControlFlow::Continue(enters) = visit(path, kind) else { break };
        if let Some(folder) = folder.filter(|_| enters) {
            levels.extend(if_reachable(list(folder))?);
        }
    }
    Ok(())
}

/// `None` for what has gone or is closed to the host. Trouble of the host's own stays an error.
pub(super) fn if_reachable<T>(result: FileResult<T>) -> FileResult<Option<T>> {
    match result {
        Err(FileError::Failed(fault) | FileError::Refused(fault, _)) if !matches!(fault, Fault::Busy | Fault::Io) => {
            Ok(None)
        }
        result => result.map(Some),
    }
}

pub(super) fn open(files: &dyn Files, path: &WorkspacePath) -> FileResult<(Arc<dyn OpenFile>, Stat)> {
    let (file, stat) = files.open(path.relative(), READING)?;
    if stat.kind == Kind::File { Ok((file, stat)) } else { Err(Fault::IsFolder.into()) }
}

/// The first `size` bytes, or all that there are.
pub(super) fn read_all(size: u64, read: impl Fn(u64, usize) -> FileResult<bytes::Bytes>) -> FileResult<Vec<u8>> {
    let mut bytes = Vec::from(read(0, size as usize)?);
    while (bytes.len() as u64) < size {
        let more = read(bytes.len() as u64, size as usize - bytes.len())?;
        if more.is_empty() {
            break;
        }
        bytes.extend_from_slice(&more);
    }
    Ok(bytes)
}

/// Words a failure for the caller, who knows the file only by this path.
pub(super) fn at(path: &WorkspacePath) -> impl Fn(FileError) -> Error {
    move |error| {
        let why = match error {
            FileError::Halted(error) => return error,
            FileError::Refused(_, reason) => return reason.about(path),
            FileError::Failed(Fault::NotFound)
                if matches!(path.relative().split_once('/'), Some(("tmp" | "data", _))) =>
            {
                "does not exist; list its folder to see what does. A plugin's own /tmp and /data are not in the workspace, so have it write in /workspace"
            }
            FileError::Failed(Fault::NotFound) => "does not exist; list its folder to see what does",
            FileError::Failed(Fault::Exists) => "already exists",
            FileError::Failed(Fault::IsFolder) => "is a folder; name a file",
            FileError::Failed(Fault::NotFolder) => "has a file where a folder is needed; choose another path",
            FileError::Failed(Fault::NotEmpty) => "is not empty; set `recursive` to delete what it holds",
            FileError::Failed(Fault::Access | Fault::NotPermitted) => "is closed to the host; check its permissions",
            FileError::Failed(Fault::NameTooLong) => "has a name that is too long; choose a shorter one",
            FileError::Failed(Fault::Loop) => "is a link that leads in a circle; delete it",
            FileError::Failed(fault) => &format!("cannot be used ({fault}); the operator must check the disk"),
        };
        ErrorKind::ToolError.because(format!("{path} {why}"))
    }
}
