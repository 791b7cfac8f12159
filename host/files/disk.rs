//! A real folder. cap-std resolves every path beneath it. Only here are names bytes, and not [text](as_text).

use super::walk::walk;
use super::{Change, Edit, Entry, Fault, FileError, FileResult, Files, Kind, NewTime, OpenFile, OpenMode, Stat};
use crate::platform;
use crate::policy::HostFolder;
use crate::support::blocking;
use crate::support::names::{as_text, on_disk};
use bytes::Bytes;
use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsMaybeDirExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, FileType, Metadata, MetadataExt, OpenOptions, Permissions, PermissionsExt};
use rustix::buffer::spare_capacity;
use rustix::fs::{Access, AtFlags, Mode, OFlags, fsync, openat};
use std::fs::{File, FileTimes};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// A listing longer than this leaves the worker thread to other calls.
const QUICK_LISTING: usize = 1024;
/// For more files than this, syncing their whole file system is quicker.
const FEW_TO_SYNC: usize = 32;

pub(super) struct Disk(Dir);

/// Does nothing if the folder is there.
pub(crate) fn create_folder(folder: &HostFolder) -> io::Result<()> {
    Disk::open_ambient(folder, true).map(drop)
}

impl Disk {
    pub fn open_ambient(folder: &HostFolder, create: bool) -> io::Result<Self> {
        let open = || {
            let anchor = Dir::open_ambient_dir(&folder.anchor, cap_std::ambient_authority())?;
            if folder.below.as_os_str().is_empty() { Ok(anchor) } else { anchor.open_dir(&folder.below) }
        };
        match open() {
            Err(error) if create && error.kind() == io::ErrorKind::NotFound => {
                std::fs::create_dir_all(&folder.anchor)?;
                Dir::open_ambient_dir(&folder.anchor, cap_std::ambient_authority())?.create_dir_all(&folder.below)?;
                open()
            }
            opened => opened,
        }
        .map(Self)
    }

    #[cfg(test)]
    pub fn at(folder: &Path) -> Self {
        Self(Dir::open_ambient_dir(folder, cap_std::ambient_authority()).unwrap())
    }

    /// Bytes that an ordinary user can still write on this disk.
    pub fn free_space(&self) -> FileResult<u64> {
        let disk = rustix::fs::fstatvfs(&self.0)?;
        // Some network and virtual file systems report no size at all.
        Ok(if disk.f_blocks == 0 { u64::MAX } else { disk.f_bavail.saturating_mul(disk.f_frsize) })
    }
}

/// What staging needs beyond what a guest can do.
impl Disk {
    /// The permission bits.
    pub fn mode(&self, path: &str) -> FileResult<u32> {
        Ok(self.0.metadata(on_disk(path))?.mode() & 0o777)
    }

    pub fn set_mode(&self, path: &str, mode: u32) -> FileResult<()> {
        Ok(self.0.set_permissions(on_disk(path), Permissions::from_mode(mode))?)
    }

    pub fn may_write(&self, folder: &str) -> bool {
        rustix::fs::accessat(&self.0, &*on_disk(folder), Access::WRITE_OK | Access::EXEC_OK, AtFlags::EACCESS).is_ok()
    }

    pub fn read_link_as_it_is(&self, path: &str) -> FileResult<String> {
        Ok(as_text(self.0.read_link_contents(on_disk(path))?))
    }

    /// Moves links too.
    pub fn rename(&self, from: &str, to: &str) -> FileResult<()> {
        self.move_to(from, self, to)
    }

    pub fn link_or_copy(&self, from: &str, disk: &Self, to: &str) -> FileResult<()> {
        let (from, to) = (on_disk(from), on_disk(to));
        Ok(self.0.hard_link(&from, &disk.0, &to).or_else(|_| self.0.copy(&from, &disk.0, &to).map(drop))?)
    }

    pub fn move_to(&self, from: &str, disk: &Self, to: &str) -> FileResult<()> {
        Ok(self.0.rename(on_disk(from), &disk.0, on_disk(to))?)
    }

    /// Makes the folders that lead to `path`.
    pub fn make_parents(&self, path: &str) -> FileResult<()> {
        let is_missing = |end: &usize| !self.0.exists(on_disk(&path[..*end]));
        let missing: Vec<_> = path.rmatch_indices('/').map(|(end, _)| end).take_while(is_missing).collect();
        Ok(missing.into_iter().rev().try_for_each(|end| self.0.create_dir(on_disk(&path[..end])))?)
    }

    /// Only for a tree that no guest has shaped, as it recurses. It is no error if there is none.
    pub fn remove_tree(&self, path: &str) -> FileResult<()> {
        if self.0.exists(on_disk(path)) { Ok(self.0.remove_dir_all(on_disk(path))?) } else { Ok(()) }
    }

    /// Makes these files and folders durable, those that still exist.
    pub fn sync(&self, paths: Vec<String>) -> FileResult<()> {
        let reading = OpenMode { read: true, ..OpenMode::default() };
        let root = || self.0.open_with(".", OpenOptions::new().read(true).maybe_dir(true));
        if paths.len() > FEW_TO_SYNC && platform::sync_file_system(root()?.as_fd())? {
            return Ok(());
        }
        paths.iter().try_for_each(|path| match self.open(path, reading) {
            Ok((file, _)) => file.sync(),
            Err(error) if error.is_passing() => Err(error),
            Err(_) => Ok(()),
        })
    }
}

/// Makes a folder of the host's own durable, with all that is in it.
pub(super) fn sync_tree(root: &Path) -> io::Result<()> {
    let (folder, mut entries) = (File::open(root)?, 0);
    walk(root, |_, _, _| {
        entries += 1;
        Ok(())
    })?;
    if entries > FEW_TO_SYNC && platform::sync_file_system(folder.as_fd())? {
        return Ok(());
    }
    let reading = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    walk(root, |folder, name, _| fsync(openat(folder, name, reading, Mode::empty())?))?;
    folder.sync_all()
}

impl Files for Disk {
    fn open(&self, path: &str, mode: OpenMode) -> FileResult<(Arc<dyn OpenFile>, Stat)> {
        let mut options = OpenOptions::new();
        options
            .read(mode.read)
            .write(mode.can_write())
            .create(mode.create)
            .create_new(mode.create && mode.exclusive)
            .truncate(mode.truncate)
            .follow(FollowSymlinks::follow(mode.follow))
            .maybe_dir(true)
            // Otherwise opening a FIFO would block this thread for good.
            .nonblock(true);
        let file = self.0.open_with(on_disk(path), &options)?.into_std();
        let stat = OpenFile::stat(&file)?;
        match stat.kind {
            Kind::File if mode.folder => Err(Fault::NotFolder.into()),
            Kind::File | Kind::Folder => Ok((Arc::new(file), stat)),
            Kind::Link | Kind::Special => Err(FileError::special_file()),
        }
    }

    fn stat(&self, path: &str, follow: bool) -> FileResult<Stat> {
        let path = on_disk(path);
        Ok(if follow { self.0.metadata(path) } else { self.0.symlink_metadata(path) }?.into())
    }

    fn list(&self, path: &str) -> FileResult<Vec<Entry>> {
        let read = |entry: cap_std::fs::DirEntry| {
            let mut file_type = entry.file_type().ok()?;
            if file_type == FileType::unknown() {
                file_type = entry.metadata().ok()?.file_type();
            }
            Some(Entry { name: as_text(entry.file_name()), kind: kind_of(file_type) })
        };
        let mut listing = self.0.read_dir(on_disk(path))?.filter_map(|entry| entry.map(read).transpose());
        let mut entries = listing.by_ref().take(QUICK_LISTING).collect::<io::Result<Vec<_>>>()?;
        if entries.len() == QUICK_LISTING {
            blocking(|| listing.try_for_each(|entry| entry.map(|entry| entries.push(entry))))?;
        }
        Ok(entries)
    }

    fn read_link(&self, path: &str) -> FileResult<String> {
        Ok(as_text(self.0.read_link(on_disk(path))?))
    }

    fn change(&self, path: &str, change: Change) -> FileResult<()> {
        Ok(match change {
            Change::CreateFolder => self.0.create_dir(on_disk(path)),
            Change::RemoveFolder => self.0.remove_dir(on_disk(path)),
            Change::RemoveFile => self.0.remove_file(on_disk(path)),
            Change::Supersede(to) => {
                if let Ok(old) = self.0.metadata(on_disk(to)) {
                    self.0.set_permissions(on_disk(path), old.permissions())?;
                }
                return self.rename(path, to);
            }
            Change::RenameTo(to) => match self.0.symlink_metadata(on_disk(path.trim_end_matches('/'))) {
                // A relative link in a new place points at something new.
                Ok(old) if old.is_symlink() => return Err(FileError::link()),
                // cap-std drops a trailing slash, which says that the path is a folder.
                Ok(old) if !old.is_dir() && (path.ends_with('/') || to.ends_with('/')) => {
                    let to = on_disk(to);
                    let parent = to.parent().filter(|parent| !parent.as_os_str().is_empty());
                    parent.map(|parent| self.0.metadata(parent)).transpose()?;
                    return Err(Fault::NotFolder.into());
                }
                _ => return self.rename(path, to),
            },
        }?)
    }
}

impl OpenFile for File {
    fn stat(&self) -> FileResult<Stat> {
        Ok(Metadata::from_file(self)?.into())
    }

    fn read(&self, offset: u64, len: usize) -> FileResult<Bytes> {
        let mut buffer = Vec::with_capacity(len);
        rustix::io::pread(self, spare_capacity(&mut buffer), offset)?;
        buffer.truncate(len);
        Ok(buffer.into())
    }

    fn edit(&self, edit: &Edit) -> FileResult<()> {
        match edit {
            Edit::Write { offset, bytes } => self.write_all_at(bytes, *offset)?,
            Edit::Append(bytes) => platform::append(self, bytes)?,
            Edit::Resize(size) => self.set_len(*size)?,
            Edit::Times { accessed, modified } => {
                let time = |new: NewTime| if let NewTime::At(time) = new { time } else { SystemTime::now() };
                let times = accessed.map_or(FileTimes::new(), |new| FileTimes::new().set_accessed(time(new)));
                self.set_times(modified.map_or(times, |new| times.set_modified(time(new))))?;
            }
        }
        Ok(())
    }

    fn sync(&self) -> FileResult<()> {
        Ok(crate::support::idling(|| self.sync_all())?)
    }
}

fn kind_of(file_type: FileType) -> Kind {
    match (file_type.is_file(), file_type.is_dir(), file_type.is_symlink()) {
        (true, ..) => Kind::File,
        (_, true, _) => Kind::Folder,
        (.., true) => Kind::Link,
        _ => Kind::Special,
    }
}

impl From<Metadata> for Stat {
    fn from(metadata: Metadata) -> Self {
        let time =
            |seconds: i64, nanos: i64| SystemTime::UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanos as u32);
        Self {
            kind: kind_of(metadata.file_type()),
            size: metadata.len(),
            links: metadata.nlink(),
            identity: (metadata.dev(), metadata.ino()),
            accessed: time(metadata.atime(), metadata.atime_nsec()),
            modified: time(metadata.mtime(), metadata.mtime_nsec()),
            changed: time(metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}
