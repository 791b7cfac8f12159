//! Walks a real tree of any depth. Renames let a guest make one deeper than a path can name, so
//! this goes from descriptor to descriptor, holds four at most, and does not recurse.

use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, Stat, fstat, openat, statat, unlinkat};
use rustix::io::{Errno, Result};
use std::ffi::{CStr, CString};
use std::io;
use std::path::Path;

const FOLDER: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

/// A folder between the root and where the walk stands.
struct Level {
    name: CString,
    identity: (u64, u64),
    /// Its folders that the walk has yet to enter.
    pending: Vec<CString>,
}

/// Calls `visit` with the folder, the name and a file's length for all that lies under `root`. A
/// folder has no length, and comes after its contents. No link below `root` is followed.
pub(super) fn walk(root: &Path, mut visit: impl FnMut(BorrowedFd, &CStr, Option<u64>) -> Result<()>) -> io::Result<()> {
    let Some(root) = if_reachable(openat(CWD, root, FOLDER, Mode::empty()))? else { return Ok(()) };
    let mut levels = vec![read(&root, CString::default(), &mut visit)?];
    let mut here = root.try_clone()?;
    while let Some(level) = levels.last_mut() {
        if let Some(name) = level.pending.pop() {
            let Some(folder) = open_in(&here, &name)? else {
                visit(here.as_fd(), &name, None)?;
                continue;
            };
            levels.push(read(&folder, name, &mut visit)?);
            here = folder;
        } else if let Some(left) = levels.pop()
            && let Some(parent) = levels.last()
        {
            let depth = levels.len();
            here = match open_level(&here, c"..", parent)? {
                Some(parent) => parent,
                None => descend_again(&root, &mut levels)?,
            };
            if levels.len() == depth {
                visit(here.as_fd(), &left.name, None)?;
            }
        }
    }
    Ok(())
}

/// For the host's own folders. It is no error if there is none.
pub(super) fn remove_tree(root: &Path) -> io::Result<()> {
    walk(root, |folder, name, length| {
        let kind = if length.is_some() { AtFlags::empty() } else { AtFlags::REMOVEDIR };
        if_reachable(unlinkat(folder, name, kind)).map(drop)
    })?;
    Ok(if_reachable(rustix::fs::rmdir(root)).map(drop)?)
}

/// Visits all but the folders in `folder`.
fn read(
    folder: &OwnedFd,
    name: CString,
    visit: &mut impl FnMut(BorrowedFd, &CStr, Option<u64>) -> Result<()>,
) -> Result<Level> {
    let mut level = Level { name, identity: identity(fstat(folder)?), pending: Vec::new() };
    let mut entries = Dir::new(rustix::io::fcntl_dupfd_cloexec(folder, 0)?)?;
    while let Some(entry) = if_reachable(entries.read().transpose())?.flatten() {
        let name = entry.file_name();
        if name == c"." || name == c".." {
            continue;
        }
        let Some(stat) = if_reachable(statat(folder, name, AtFlags::SYMLINK_NOFOLLOW))? else { continue };
        match FileType::from_raw_mode(stat.st_mode) {
            FileType::Directory => level.pending.push(name.into()),
            FileType::RegularFile => visit(folder.as_fd(), name, Some(stat.st_size as u64))?,
            _ => visit(folder.as_fd(), name, Some(0))?,
        }
    }
    Ok(level)
}

/// After a rename, `..` leads elsewhere. This drops the levels that have moved, and opens the last that has not.
fn descend_again(root: &OwnedFd, levels: &mut Vec<Level>) -> io::Result<OwnedFd> {
    let (mut here, mut depth) = (root.try_clone()?, 1);
    while let Some(level) = levels.get(depth)
        && let Some(folder) = open_level(&here, &level.name, level)?
    {
        (here, depth) = (folder, depth + 1);
    }
    levels.truncate(depth);
    Ok(here)
}

/// `None` unless `name` leads to the folder of `level`.
fn open_level(from: &OwnedFd, name: &CStr, level: &Level) -> Result<Option<OwnedFd>> {
    let Some(folder) = open_in(from, name)? else { return Ok(None) };
    Ok((identity(fstat(&folder)?) == level.identity).then_some(folder))
}

fn open_in(folder: &OwnedFd, name: &CStr) -> Result<Option<OwnedFd>> {
    if_reachable(openat(folder, name, FOLDER | OFlags::NOFOLLOW, Mode::empty()))
}

fn identity(stat: Stat) -> (u64, u64) {
    (stat.st_dev as _, stat.st_ino as _)
}

/// `None` for what has gone or been replaced meanwhile, or is out of a guest's reach too.
fn if_reachable<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::ACCESS | Errno::PERM) => Ok(None),
        result => result.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    #[test]
    fn a_folder_that_moves_away_does_not_lead_the_walk_out_of_its_root() {
        let outer = tempfile::tempdir().unwrap();
        let path = |path: &str| outer.path().join(path);
        for file in ["root/a/one/file", "root/a/two/file", "one/outside", "two/outside"] {
            fs::create_dir_all(path(file).parent().unwrap()).unwrap();
            fs::write(path(file), "").unwrap();
        }
        let mut files = Vec::new();
        walk(&path("root"), |folder, name, length| {
            if files.is_empty() {
                let is_here =
                    |it: &&str| identity(rustix::fs::stat(path(it)).unwrap()) == identity(fstat(folder).unwrap());
                let here = ["root/a/one", "root/a/two"].into_iter().find(is_here).unwrap();
                fs::rename(path(here), path("moved")).unwrap();
            }
            files.extend(length.map(|_| name.to_owned()));
            Ok(())
        })
        .unwrap();
        assert_eq!(files, [c"file", c"file"]);
    }
}
