//! Reads many files of a workspace. Links are listed, and never followed.

use crate::files::{Entry, Fault, FileError, FileResult, Files, Kind, OpenFile, OpenMode, Stat};
use crate::format::staging::TEMPORARY;
use crate::policy::workspace::WorkspacePath;
use crate::tool::{Error, ErrorKind};
use std::ops::ControlFlow;
use std::sync::Arc;

/// Nothing can be opened by a longer path, though renames can put things there.
pub(super) const LONGEST_PATH: usize = 4095;

pub(super) const READING: OpenMode = OpenMode {
    read: true,
    follow: true,
    write: false,
    create: false,
    exclusive: false,
    truncate: false,
    folder: false,
};

/// Visits what lies under `start` depth first, by name; or `start` itself if it is no folder.
/// `visit` says whether to enter a folder.
pub(super) fn walk(
    files: &dyn Files,
    start: &WorkspacePath,
    mut visit: impl FnMut(WorkspacePath, Kind) -> ControlFlow<(), bool>,
) -> FileResult<()> {
    let list = |folder: WorkspacePath| -> FileResult<_> {
        let mut entries = files.list(folder.relative())?;
        entries.retain(|entry| !entry.name.starts_with(TEMPORARY));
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
