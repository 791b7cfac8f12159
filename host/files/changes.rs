//! The layer that tells search indexes, in any process, which paths have changed.
//!
//! Paths are appended to a log, each ended by a NUL. The log exists only once an index has asked for
//! it. Deleting it is always safe: its readers then look at everything. Each machine has its own
//! logs, and hears of the others' changes through the store.

use super::{Change, Edit, Entry, FileResult, Files, OpenFile, OpenMode, Stat, Volumes};
use crate::store::Listener;
use bytes::Bytes;
use parking_lot::Mutex;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

const MAX_LOG_BYTES: u64 = 1 << 20;
/// As JSON, six times this still fits in an announcement.
const MAX_ANNOUNCED_BYTES: usize = 1024;
/// The root's path.
const EVERYTHING: &str = "";
const NEVER: u64 = u64::MAX;

pub(super) struct ChangeLog {
    folder: PathBuf,
    /// The workspace's id.
    name: String,
    /// False for a mount that only overlaps the workspace, whose paths mean something else there.
    is_workspace: bool,
    renames: AtomicU64,
    volumes: Arc<Volumes>,
    /// Entries for the other machines, which get them when the call ends.
    unannounced: Mutex<String>,
}

impl ChangeLog {
    pub fn new(folder: PathBuf, name: String, is_workspace: bool, volumes: Arc<Volumes>) -> Self {
        Self { folder, name, is_workspace, renames: 0.into(), volumes, unannounced: Mutex::default() }
    }

    pub fn note(&self, path: &str) {
        let entry = format!("{}\0", if self.is_workspace { path } else { EVERYTHING });
        append(&self.folder.join(&self.name), &entry);
        let mut unannounced = self.unannounced.lock();
        if unannounced.len() <= MAX_ANNOUNCED_BYTES {
            unannounced.push_str(&entry);
        }
    }
}

impl Drop for ChangeLog {
    fn drop(&mut self) {
        let entries = self.unannounced.get_mut().as_str();
        let Some(store) = self.volumes.shared_store.as_ref().filter(|_| !entries.is_empty()) else { return };
        let entries = if entries.len() > MAX_ANNOUNCED_BYTES { &format!("{EVERYTHING}\0") } else { entries };
        let news = serde_json::json!([self.name, entries]).to_string();
        if let Err(error) = store.open().and_then(|store| store.announce(&news)) {
            tracing::warn!("other hosts' searches will be late to see a change: {error}");
        }
    }
}

/// Copies what other machines announce into the logs in `folder`.
pub(crate) fn change_listener(folder: PathBuf) -> Listener {
    Arc::new(move |news| match news.and_then(|news| serde_json::from_str::<(&str, String)>(news).ok()) {
        Some((name, entries)) if hex::decode(name).is_ok() => append(&folder.join(name), &entries),
        _ => drop(fs::remove_dir_all(&folder)),
    })
}

fn append(path: &Path, entries: &str) {
    let log = File::options().append(true).open(path);
    match log.and_then(|mut log| log.write_all(entries.as_bytes()).and_then(|()| log.stream_position())) {
        Ok(length) if length < MAX_LOG_BYTES => {}
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        _ => drop(fs::remove_file(path)),
    }
}

pub(super) struct Noted<T> {
    pub inner: T,
    pub log: Arc<ChangeLog>,
}

impl<T: Files> Files for Noted<T> {
    fn open(&self, path: &str, mode: OpenMode) -> FileResult<(Arc<dyn OpenFile>, Stat)> {
        let (inner, stat) = self.inner.open(path, mode)?;
        if !mode.can_write() {
            return Ok((inner, stat));
        }
        let renames = self.log.renames.load(SeqCst);
        let file = NotedFile { inner, log: self.log.clone(), path: path.into(), renames, noted_at: NEVER.into() };
        if mode.create || mode.truncate {
            file.note_unless_pending();
        }
        Ok((Arc::new(file), stat))
    }

    fn stat(&self, path: &str, follow: bool) -> FileResult<Stat> {
        self.inner.stat(path, follow)
    }

    fn list(&self, path: &str) -> FileResult<Vec<Entry>> {
        self.inner.list(path)
    }

    fn read_link(&self, path: &str) -> FileResult<String> {
        self.inner.read_link(path)
    }

    fn check_room(&self) -> FileResult<()> {
        self.inner.check_room()
    }

    fn change(&self, path: &str, change: Change) -> FileResult<()> {
        self.inner.change(path, change)?;
        self.log.note(path);
        if let Change::RenameTo(to) | Change::Supersede(to) = change {
            self.log.renames.fetch_add(1, SeqCst);
            self.log.note(to);
        }
        Ok(())
    }
}

struct NotedFile {
    inner: Arc<dyn OpenFile>,
    log: Arc<ChangeLog>,
    path: String,
    /// The log's count when the file was opened. After a rename, `path` may be out of date.
    renames: u64,
    /// The host's count of looks when the file was last noted.
    noted_at: AtomicU64,
}

impl NotedFile {
    fn note(&self) {
        self.log.note(if self.log.renames.load(SeqCst) == self.renames { &self.path } else { EVERYTHING });
    }

    /// A run of writes costs one entry, unless this host has searched in between.
    fn note_unless_pending(&self) {
        let looks = self.log.volumes.looks.load(SeqCst);
        if self.noted_at.swap(looks, SeqCst) != looks {
            self.note();
        }
    }
}

impl OpenFile for NotedFile {
    fn stat(&self) -> FileResult<Stat> {
        self.inner.stat()
    }

    fn read(&self, offset: u64, len: usize) -> FileResult<Bytes> {
        self.inner.read(offset, len)
    }

    fn edit(&self, edit: &Edit) -> FileResult<()> {
        self.inner.edit(edit).inspect(|()| self.note_unless_pending())
    }

    fn sync(&self) -> FileResult<()> {
        self.inner.sync()
    }
}

/// Another host may have searched while the file was being written.
impl Drop for NotedFile {
    fn drop(&mut self) {
        if *self.noted_at.get_mut() != NEVER {
            self.note();
        }
    }
}

/// Reads a change log.
#[cfg(feature = "search")]
#[derive(Default)]
pub(crate) struct ChangeFeed(Option<File>);

#[cfg(feature = "search")]
impl ChangeFeed {
    /// The paths noted since the last look, as their writers spelled them.
    pub fn look(&mut self, log: &Path, volumes: &Volumes) -> io::Result<Vec<String>> {
        use std::io::Read;
        use std::os::unix::fs::MetadataExt;
        if let Some(mut file) = self.0.take() {
            let mut entries = Vec::new();
            file.read_to_end(&mut entries)?;
            volumes.looks.fetch_add(1, SeqCst);
            if file.metadata()?.nlink() > 0 && entries.last().is_none_or(|last| *last == 0) {
                self.0 = Some(file);
                return Ok(String::from_utf8_lossy(&entries).split_terminator('\0').map(String::from).collect());
            }
        }
        fs::create_dir_all(log.parent().unwrap_or(log))?;
        self.0.insert(File::options().read(true).append(true).create(true).open(log)?).seek(io::SeekFrom::End(0))?;
        volumes.looks.fetch_add(1, SeqCst);
        Ok(vec![EVERYTHING.into()])
    }
}
