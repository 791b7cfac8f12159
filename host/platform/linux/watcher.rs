//! inotify, read by whoever asks. So it needs no thread, and has heard of every change that came before.

use crate::platform::Watcher;
use crate::support::names::{as_text, on_disk};
use rustix::fd::OwnedFd;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs. Changes to a remote disk raise no events.
const LOCAL_FILE_SYSTEMS: [u32; 7] =
    [0xef53, 0x5846_5342, 0x9123_683e, 0x2fc1_2fc1, 0xf2f5_2010, 0x0102_1994, 0x794c_7630];

/// The system's watches are shared by all tenants, and by the user's other programs.
const MAX_FOLDERS: usize = 1 << 15;

/// It misses writes through a memory map, or through a hard link elsewhere.
const TRUSTED_FOR: Duration = Duration::from_mins(5);

struct Inotify {
    /// `None` once a folder could not be watched. The tree is then walked, and needs no watches.
    events: Option<OwnedFd>,
    root: PathBuf,
    folders: HashMap<i32, String>,
}

pub(crate) fn watch(root: &Path) -> Option<Box<dyn Watcher>> {
    let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
    Some(Box::new(Inotify { events: Some(events), root: root.into(), folders: HashMap::new() }))
}

impl Watcher for Inotify {
    fn watch(&mut self, folder: &str) {
        let Some(events) = &self.events else { return };
        let path = self.root.join(on_disk(folder));
        let changes =
            WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::MODIFY | WatchFlags::ATTRIB;
        match inotify::add_watch(events, &path, changes | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW) {
            Ok(watch)
                if self.folders.len() < MAX_FOLDERS
                    && rustix::fs::statfs(&path)
                        .is_ok_and(|disk| LOCAL_FILE_SYSTEMS.contains(&(disk.f_type as u32))) =>
            {
                self.folders.insert(watch, folder.into());
            }
            Err(rustix::io::Errno::NOENT | rustix::io::Errno::NOTDIR | rustix::io::Errno::ACCESS) => {}
            _ => (self.events, self.folders) = (None, HashMap::new()),
        }
    }

    fn trusted_for(&self) -> Option<Duration> {
        self.events.as_ref().map(|_| TRUSTED_FOR)
    }

    fn changes(&mut self) -> Vec<String> {
        let Some(events) = &self.events else { return Vec::new() };
        let (mut buffer, mut changed) = ([MaybeUninit::uninit(); 8192], Vec::new());
        let mut reader = inotify::Reader::new(events, &mut buffer);
        // Bounded, as a writer may be quicker than this loop.
        for _ in 0..50_000 {
            let Ok(event) = reader.next() else { return changed };
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                break;
            } else if event.events().contains(ReadFlags::IGNORED) {
                changed.extend(self.folders.remove(&event.wd()));
            } else if let Some(folder) = self.folders.get(&event.wd()) {
                let name = event.file_name().map(|name| as_text(OsStr::from_bytes(name.to_bytes())));
                changed.extend(name.map(|name| format!("{folder}/{name}")));
            }
        }
        vec![".".into()]
    }
}
