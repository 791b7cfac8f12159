//! How a file operation fails.

use super::{Fault, FileError};
use crate::support::paths::DeadEnd;
use crate::tool::{Error, ErrorKind};
use rustix::io::Errno;
use std::io;

pub(crate) type FileResult<T> = Result<T, FileError>;

impl Fault {
    pub fn refused(self, kind: ErrorKind, reason: impl Into<String>) -> FileError {
        FileError::Refused(self, kind.because(reason))
    }
}

impl FileError {
    pub fn denied(reason: impl Into<String>) -> Self {
        Fault::NotPermitted.refused(ErrorKind::Denied, reason)
    }

    pub fn escape() -> Self {
        Self::denied("the path leads out of the folder that it starts in; use a path inside a granted folder")
    }

    pub fn special_file() -> Self {
        Self::denied("it is a FIFO, a socket or a device; only regular files and folders can be opened")
    }

    pub fn link() -> Self {
        Self::denied("plugins cannot create or move links; copy the file instead")
    }

    pub fn conflict() -> Self {
        Fault::Busy.refused(
            ErrorKind::Conflict,
            "someone else changed this file while the run waited; call the tool again, so that it reads the new contents",
        )
    }

    /// For a failure of the host's own, which `explain` words unless it is a shortage.
    pub fn of_host(error: io::Error, explain: impl FnOnce(io::Error) -> Self) -> Self {
        Error::shortage(&error).map_or_else(|| explain(error), |reason| Self::Refused(Fault::Busy, reason))
    }

    /// For where the host fails, and not a guest.
    pub fn into_reason(self) -> Error {
        match self {
            Self::Refused(_, reason) | Self::Halted(reason) => reason,
            Self::Failed(fault) => {
                ErrorKind::Limit.because(format!("the host's disk failed ({fault}); the operator must check it"))
            }
        }
    }

    /// Whether a later try may work.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Refused(_, reason) if reason.kind == ErrorKind::Busy)
    }

    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Failed(Fault::NotFound))
    }
}

impl From<Fault> for FileError {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault)
    }
}

impl From<DeadEnd> for FileError {
    fn from(dead_end: DeadEnd) -> Self {
        match dead_end {
            DeadEnd::Escape => Self::escape(),
            DeadEnd::Loop => Fault::Loop.into(),
            DeadEnd::NotFolder => Fault::NotFolder.into(),
            DeadEnd::NotFound => Fault::NotFound.into(),
        }
    }
}

impl From<Error> for FileError {
    fn from(error: Error) -> Self {
        Self::Halted(error)
    }
}

impl From<Errno> for FileError {
    fn from(errno: Errno) -> Self {
        io::Error::from(errno).into()
    }
}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> Self {
        if let Some(reason) = Error::shortage(&error) {
            let is_disk = matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
            return Self::Refused(if is_disk { Fault::NoSpace } else { Fault::Busy }, reason);
        }
        Self::Failed(match Errno::from_io_error(&error) {
            Some(Errno::ACCESS) => Fault::Access,
            Some(Errno::ROFS) => {
                let why = "the host's disk is read-only; the operator must mount it for writing";
                return Fault::Access.refused(ErrorKind::Denied, why);
            }
            Some(Errno::BADF) => Fault::BadHandle,
            Some(Errno::BUSY) => Fault::Busy,
            Some(Errno::XDEV) => Fault::CrossDevice,
            Some(Errno::EXIST) => Fault::Exists,
            Some(Errno::INVAL) => Fault::Invalid,
            Some(Errno::ISDIR) => Fault::IsFolder,
            Some(Errno::LOOP) => Fault::Loop,
            Some(Errno::NAMETOOLONG) => Fault::NameTooLong,
            Some(Errno::NOTEMPTY) => Fault::NotEmpty,
            Some(Errno::NOTDIR) => Fault::NotFolder,
            Some(Errno::NOENT) => Fault::NotFound,
            Some(Errno::PERM) => Fault::NotPermitted,
            Some(Errno::FBIG) => Fault::TooLarge,
            Some(Errno::NXIO) => return Self::special_file(),
            // cap-std reports an escape with a kind but no number.
            None if error.kind() == io::ErrorKind::PermissionDenied => return Self::escape(),
            None if error.kind() == io::ErrorKind::InvalidInput => Fault::Invalid,
            _ => Fault::Io,
        })
    }
}
