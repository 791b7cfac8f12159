//! The ways that work on any Unix system.

#[cfg(feature = "search")]
mod watcher;

#[cfg(feature = "search")]
pub(super) use watcher::watch;

use super::{Program, is_remote};
use bytesize::ByteSize;
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use tokio::net::unix::pipe;

/// A process can overshoot its limit by what it touches in this time.
const MEASURE_EVERY: Duration = Duration::from_millis(10);
/// macOS has no hard limit, but may refuse a soft one above this.
const MAX_DESCRIPTORS: u64 = 10_240;

pub(super) fn own_program() -> Program {
    Program::now_at(std::env::current_exe().unwrap_or_default())
}

pub(super) fn limit_own_memory(bytes: u64) -> io::Result<()> {
    let mut system = System::new().map_err(io::Error::other)?;
    let own = sysinfo::get_current_pid().map_err(io::Error::other)?;
    let mut check = move || {
        let only_memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, only_memory);
        let held = system.process(own)?.memory();
        if held > bytes {
            let _ = writeln!(io::stderr(), "it was found to hold {}", ByteSize(held));
            std::process::abort();
        }
        Some(())
    };
    check().ok_or_else(|| io::Error::other("this system does not tell a process how much memory it holds"))?;
    let keep_checking = move || {
        loop {
            std::thread::sleep(MEASURE_EVERY);
            check();
        }
    };
    std::thread::Builder::new().spawn(keep_checking).map(drop)
}

pub(super) fn raise_descriptor_limit() -> io::Result<()> {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let raised = current.map(|current| current.max(maximum.unwrap_or(MAX_DESCRIPTORS)));
    Ok(setrlimit(Resource::Nofile, Rlimit { current: raised, maximum })?)
}

pub(super) fn boot_id() -> Option<String> {
    System::boot_time().ok().map(|seconds| seconds.to_string())
}

/// A copy of the descriptor would share its flags with other processes.
pub(super) fn own_stdout_pipe() -> io::Result<pipe::Sender> {
    Err(io::ErrorKind::Unsupported.into())
}

/// The descriptor is one call's own, and a call does one thing with it at a time.
pub(super) fn append(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    let flags = fcntl_getfl(file)?;
    fcntl_setfl(file, flags | OFlags::APPEND)?;
    let written = file.write_all(bytes);
    fcntl_setfl(file, flags)?;
    written
}

#[cfg(feature = "server")]
pub(super) fn copy_durably(file: &File, folder: BorrowedFd, name: &Path) -> io::Result<()> {
    let new = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut copy = File::from(rustix::fs::openat(folder, name, new, rustix::fs::Mode::from_raw_mode(0o666))?);
    io::copy(&mut &*file, &mut copy)?;
    copy.sync_all()
}

/// POSIX fixes the form of this report, and has no call that gives a mount's source.
pub(super) fn network_volume(path: &Path) -> Option<String> {
    let report = Command::new("df").arg("-P").arg(path).output().ok()?.stdout;
    let report = String::from_utf8_lossy(&report);
    let source = report.lines().nth(1)?.split(' ').next()?;
    is_remote(source).then(|| source.into())
}

/// `sync` would write every disk, and need not wait for any.
pub(super) fn sync_file_system(_: BorrowedFd) -> io::Result<bool> {
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::FileExt;

    #[test]
    fn an_append_lands_after_what_others_wrote_and_later_writes_land_where_they_are_told() {
        let other = tempfile::NamedTempFile::new().unwrap();
        let file = other.reopen().unwrap();
        append(&file, b"a").unwrap();
        other.as_file().write_all_at(b"bc", 1).unwrap();
        append(&file, b"d").unwrap();
        file.write_all_at(b"A", 0).unwrap();
        assert_eq!(std::fs::read(other.path()).unwrap(), b"Abcd");
    }
}
