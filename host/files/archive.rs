//! Writes folders that may be changing into a tar archive. No link is followed, and nothing outside a folder is read.

use super::disk::Disk;
use crate::policy::HostFolder;
use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, File, Metadata, MetadataExt, OpenOptions};
use serde::Serialize;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use tar::{Builder, EntryType, Header};

/// Something that an export lacks, or may have only in part.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Omission {
    /// Its path in the archive.
    pub path: String,
    /// What went wrong.
    pub reason: String,
}

pub(crate) struct Archive<W: Write> {
    tar: Builder<W>,
    pub omissions: Vec<Omission>,
    pub files: u64,
}

enum Found {
    Folder(Vec<PathBuf>),
    File(File),
    Link(PathBuf),
}

/// Errors are those of the archive itself. What cannot be read is an omission.
impl<W: Write> Archive<W> {
    pub fn new(out: W) -> Self {
        Self { tar: Builder::new(out), omissions: Vec::new(), files: 0 }
    }

    pub fn add_json(&mut self, name: &str, value: &impl Serialize) -> io::Result<()> {
        let text = serde_json::to_vec_pretty(value)?;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        self.tar.append_data(&mut header(EntryType::Regular, 0o600, now, text.len() as u64), name, &*text)
    }

    pub fn add_folder(&mut self, name: &str, folder: &HostFolder) -> io::Result<()> {
        let root = match Disk::open_ambient(folder, false) {
            Ok(disk) => disk.into_dir(),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            Err(error) => {
                self.omit(Path::new(name), error);
                return Ok(());
            }
        };
        let mut pending = vec![PathBuf::from(".")];
        while let Some(path) = pending.pop() {
            let stored: PathBuf = Path::new(name).join(&path).components().collect();
            match look(&root, &path) {
                Ok((metadata, Found::Folder(inside))) => {
                    self.tar.append_data(&mut header_of(EntryType::Directory, &metadata, 0), stored, io::empty())?;
                    pending.extend(inside);
                }
                Ok((metadata, Found::Link(target))) => {
                    self.tar.append_link(&mut header_of(EntryType::Symlink, &metadata, 0), stored, target)?;
                }
                Ok((metadata, Found::File(file))) => self.add_file(&stored, &metadata, &file)?,
                Err(error) => self.omit(&stored, error),
            }
        }
        Ok(())
    }

    pub fn omit(&mut self, path: &Path, reason: impl ToString) {
        self.omissions.push(Omission { path: path.display().to_string(), reason: reason.to_string() });
    }

    pub fn finish(self) -> io::Result<()> {
        self.tar.into_inner()?.flush()
    }

    fn add_file(&mut self, stored: &Path, before: &Metadata, file: &File) -> io::Result<()> {
        // The header has promised this many bytes, whatever happens to the file.
        let contents = file.chain(io::repeat(0)).take(before.len());
        let contents = io::BufReader::with_capacity(before.len().clamp(1, 1 << 20) as usize, contents);
        self.tar.append_data(&mut header_of(EntryType::Regular, before, before.len()), stored, contents)?;
        self.files += 1;
        let after = file.metadata()?;
        if (after.len(), after.modified().ok()) != (before.len(), before.modified().ok()) {
            self.omit(stored, "it changed while it was read, so its copy may be mixed");
        }
        Ok(())
    }
}

fn look(root: &Dir, path: &Path) -> io::Result<(Metadata, Found)> {
    let metadata = root.symlink_metadata(path)?;
    if metadata.is_symlink() {
        return Ok((metadata, Found::Link(root.read_link_contents(path)?)));
    }
    if metadata.is_dir() {
        let inside = root.read_dir(path)?.map(|entry| Ok(path.join(entry?.file_name())));
        let mut inside = inside.collect::<io::Result<Vec<_>>>()?;
        inside.sort_by(|one, other| other.cmp(one));
        return Ok((metadata, Found::Folder(inside)));
    }
    if metadata.is_file() {
        let file = root.open_with(path, OpenOptions::new().read(true).follow(FollowSymlinks::No).nonblock(true))?;
        if let Some(opened) = Some(file.metadata()?).filter(Metadata::is_file) {
            return Ok((opened, Found::File(file)));
        }
    }
    Err(io::Error::other("it is not a file, a folder or a link"))
}

fn header_of(kind: EntryType, metadata: &Metadata, size: u64) -> Header {
    header(kind, metadata.mode() & 0o777, metadata.mtime().try_into().unwrap_or(0), size)
}

fn header(kind: EntryType, mode: u32, modified: u64, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_mtime(modified);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header
}
