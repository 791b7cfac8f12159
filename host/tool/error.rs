//! The one error type that callers see.

use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use std::{fmt, io};

/// A result whose error is witfold's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something failed, in words that a model or an operator can act on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The class of failure, for programs.
    pub kind: ErrorKind,
    /// The cause and its remedy.
    pub message: String,
}

/// The classes of failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// There is no such tool, run or wait.
    NotFound,
    /// The input, an answer or the configuration is wrong.
    InvalidInput,
    /// The context lacks something, or holds something that it must not.
    InvalidContext,
    /// The tool's result breaks its own schema.
    InvalidOutput,
    /// The tool itself reported a failure.
    ToolError,
    /// The policy forbids it.
    Denied,
    /// A person said no.
    Declined,
    /// The time limit was reached.
    Timeout,
    /// The memory limit was reached.
    OutOfMemory,
    /// Another limit was reached.
    Limit,
    /// The tool trapped or panicked.
    Crashed,
    /// The host died after the run had begun to have effects.
    Interrupted,
    /// The caller or the operator stopped the run.
    Cancelled,
    /// Nobody answered in time.
    Expired,
    /// Somebody else changed the file, or answered first.
    Conflict,
    /// The host cannot do it now; a later try may work.
    Busy,
    /// The host's own setup or data is at fault, as with a wrong key, and the operator must mend it.
    HostError,
}

impl ErrorKind {
    /// An error of this kind.
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { kind: self, message: message.into() }
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Error {
    /// A tool's own failure, which the model can read.
    pub fn tool(message: impl fmt::Display) -> Self {
        ErrorKind::ToolError.because(message.to_string())
    }

    pub(crate) fn panicked() -> Self {
        ErrorKind::Crashed.because("the tool panicked; the host's log says why")
    }

    /// `Some` if the host has run out of something that a later try may find.
    pub(crate) fn shortage(error: &io::Error) -> Option<Self> {
        Some(ErrorKind::Busy.because(match Errno::from_io_error(error)? {
            Errno::MFILE | Errno::NFILE => "the host is out of file descriptors; raise `ulimit -n`",
            Errno::NOSPC | Errno::DQUOT => "the host's disk is full; the operator must make room",
            _ => return None,
        }))
    }

    /// What the host lacks, or has lost, is no fault of the call's.
    pub(crate) fn is_the_hosts(&self) -> bool {
        matches!(self.kind, ErrorKind::Busy | ErrorKind::HostError)
    }

    /// `busy` invites a retry, which could repeat what a tool has already done.
    pub(crate) fn without_retry(self) -> Self {
        if self.kind == ErrorKind::Busy { ErrorKind::Limit.because(self.message) } else { self }
    }

    /// Says what the error is about, in front of its message.
    pub(crate) fn about(self, subject: impl fmt::Display) -> Self {
        self.kind.because(format!("{subject}: {}", self.message))
    }
}
