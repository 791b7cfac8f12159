//! The ways that need Linux.

#[cfg(feature = "search")]
mod watcher;

#[cfg(feature = "search")]
pub(super) use watcher::watch;

use super::{Program, lower_limit};
use rustix::io::{ReadWriteFlags, pwritev2};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::fs::File;
use std::io::{self, IoSlice};
use std::os::fd::BorrowedFd;
use tokio::net::unix::pipe;

/// This path names the running program even after its file was replaced by an upgrade.
pub(super) fn own_program() -> Program {
    Program::at("/proc/self/exe".into())
}

/// Elsewhere this limit leaves out mapped memory, which is where allocators get theirs.
pub(super) fn limit_own_memory(bytes: u64) -> io::Result<()> {
    lower_limit(Resource::Data, bytes)
}

pub(super) fn raise_descriptor_limit() -> io::Result<()> {
    let most = getrlimit(Resource::Nofile).maximum;
    Ok(setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most })?)
}

pub(super) fn boot_id() -> Option<String> {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
}

/// Opening a pipe anew keeps it blocking for the other processes that share it.
pub(super) fn own_stdout_pipe() -> io::Result<pipe::Sender> {
    pipe::OpenOptions::new().open_sender("/proc/self/fd/1")
}

pub(super) fn append(file: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        let written = pwritev2(file, &[IoSlice::new(bytes)], 0, ReadWriteFlags::APPEND)?;
        bytes = &bytes[written..];
    }
    Ok(())
}

pub(super) fn sync_file_system(folder: BorrowedFd) -> io::Result<bool> {
    rustix::fs::syncfs(folder)?;
    Ok(true)
}
