//! The ways that need Linux.

#[cfg(feature = "search")]
mod watcher;

#[cfg(feature = "search")]
pub(super) use watcher::watch;

use super::{Program, is_remote, lower_limit};
use rustix::io::{ReadWriteFlags, pwritev2};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::fs::File;
use std::io::{self, IoSlice};
use std::os::fd::BorrowedFd;
use std::path::Path;
use tokio::net::unix::pipe;

/// Not 9p or virtiofs, through which a sandbox or a virtual machine sees a disk of its own machine.
const NETWORK_FILE_SYSTEMS: [&str; 15] = [
    "nfs",
    "nfs4",
    "cifs",
    "smb3",
    "afs",
    "ceph",
    "lustre",
    "gpfs",
    "beegfs",
    "fuse.ceph-fuse",
    "fuse.gcsfuse",
    "fuse.glusterfs",
    "fuse.rclone",
    "fuse.s3fs",
    "fuse.sshfs",
];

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

#[cfg(feature = "server")]
pub(super) fn copy_durably(file: &File, folder: BorrowedFd, name: &Path) -> io::Result<()> {
    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, openat};
    use std::os::fd::AsRawFd;
    let Ok(nameless) =
        openat(folder, ".", OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::from_raw_mode(0o666))
    else {
        return super::portable::copy_durably(file, folder, name);
    };
    let mut copy = File::from(nameless);
    io::copy(&mut &*file, &mut copy)?;
    copy.sync_all()?;
    Ok(linkat(CWD, format!("/proc/self/fd/{}", copy.as_raw_fd()), folder, name, AtFlags::SYMLINK_FOLLOW)?)
}

pub(super) fn network_volume(path: &Path) -> Option<String> {
    let device = rustix::fs::stat(path).ok()?.st_dev;
    let device = format!("{}:{}", rustix::fs::major(device), rustix::fs::minor(device));
    let mounts = std::fs::read("/proc/self/mountinfo").ok()?;
    let mounts = String::from_utf8_lossy(&mounts);
    let mount = mounts.lines().find(|line| line.split(' ').nth(2) == Some(&device))?;
    let mut fields = mount.split_once(" - ")?.1.split(' ');
    let (kind, source) = (fields.next()?, fields.next()?);
    (NETWORK_FILE_SYSTEMS.contains(&kind) || is_remote(source)).then(|| format!("{source} ({kind})"))
}

pub(super) fn sync_file_system(folder: BorrowedFd) -> io::Result<bool> {
    rustix::fs::syncfs(folder)?;
    Ok(true)
}
