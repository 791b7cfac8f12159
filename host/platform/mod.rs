//! All that is particular to Linux, each with a portable way beside it, which other Unix systems compile.
//!
//! A debug build on Linux takes the portable ways if `WITFOLD_TEST_PORTABLE` is 1. A release build ignores that.

#[cfg(target_os = "linux")]
mod linux;
mod portable;
mod program;
#[cfg(feature = "search")]
mod watcher;

pub(crate) use program::Program;
#[cfg(feature = "search")]
pub(crate) use watcher::Watcher;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;
use tokio::net::unix::pipe;

/// Declares functions that `linux` and `portable` both have.
macro_rules! either_way {
    ($($(#[$attribute:meta])* fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        $(#[$attribute])*
        pub(crate) fn $name($($argument: $type),*) $(-> $result)? {
            #[cfg(target_os = "linux")]
            if !is_testing_portable_ways() {
                return linux::$name($($argument),*);
            }
            portable::$name($($argument),*)
        }
    )*};
}

either_way! {
    /// The running program, and never a later version in its place.
    fn own_program() -> Program;

    /// Ends this process if it takes more memory than this.
    fn limit_own_memory(bytes: u64) -> io::Result<()>;

    /// Lets this process open as many files as the system allows.
    fn raise_descriptor_limit() -> io::Result<()>;

    /// Differs after the machine has restarted.
    fn boot_id() -> Option<String>;

    /// Standard output, if it is a pipe that can be made non-blocking for this process alone.
    fn own_stdout_pipe() -> io::Result<pipe::Sender>;

    /// Lands at the end even while others append, without making the descriptor append-only.
    fn append(file: &File, bytes: &[u8]) -> io::Result<()>;

    /// Copies `file` to a new name in `folder`. On Linux, a process that dies meanwhile leaves no part of it.
    #[cfg(feature = "server")]
    fn copy_durably(file: &File, folder: BorrowedFd, name: &Path) -> io::Result<()>;

    /// Makes all of a file system durable. `false` if there is no way to, so that each file must be synced.
    fn sync_file_system(folder: BorrowedFd) -> io::Result<bool>;

    /// What the network volume that holds `path` is called. `None` for any other, and in doubt.
    fn network_volume(path: &Path) -> Option<String>;

    /// `None` if the tree cannot be watched.
    #[cfg(feature = "search")]
    fn watch(root: &Path) -> Option<Box<dyn Watcher>>;
}

#[cfg(target_os = "linux")]
fn is_testing_portable_ways() -> bool {
    static IS_ASKED: std::sync::LazyLock<bool> =
        std::sync::LazyLock::new(|| std::env::var_os("WITFOLD_TEST_PORTABLE").is_some_and(|value| value == "1"));
    cfg!(debug_assertions) && *IS_ASKED
}

/// Whether a mount's source is of the form `SERVER:/PATH` or `//SERVER/SHARE`.
fn is_remote(source: &str) -> bool {
    source.starts_with("//") || !source.starts_with('/') && source.contains(":/")
}

/// For good, and never to more than it is.
pub(crate) fn lower_limit(resource: Resource, limit: u64) -> io::Result<()> {
    let limit = Some(getrlimit(resource).current.map_or(limit, |current| current.min(limit)));
    Ok(setrlimit(resource, Rlimit { current: limit, maximum: limit })?)
}
