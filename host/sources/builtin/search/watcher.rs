//! Hears of changes from outside, so that a large workspace need not be walked for them.

use crate::policy::workspace::WorkspacePath;
use rustix::fd::OwnedFd;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::path::PathBuf;

/// ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs. Changes to a remote disk raise no events.
const LOCAL_FILE_SYSTEMS: [u32; 7] =
    [0xef53, 0x5846_5342, 0x9123_683e, 0x2fc1_2fc1, 0xf2f5_2010, 0x0102_1994, 0x794c_7630];

pub(super) struct Watcher {
    events: OwnedFd,
    root: PathBuf,
    folders: HashMap<i32, WorkspacePath>,
    is_complete: bool,
}

impl Watcher {
    pub fn new(root: PathBuf) -> Option<Self> {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        Some(Self { events, root, folders: HashMap::new(), is_complete: true })
    }

    /// Comes before listing the folder, so that no change falls between the two.
    pub fn watch(&mut self, folder: &WorkspacePath) {
        if !self.is_complete {
            return;
        }
        let path = self.root.join(folder.relative());
        let changes =
            WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::MODIFY | WatchFlags::ATTRIB;
        match inotify::add_watch(&self.events, &path, changes | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW) {
            Ok(watch)
                if rustix::fs::statfs(&path).is_ok_and(|disk| LOCAL_FILE_SYSTEMS.contains(&(disk.f_type as u32))) =>
            {
                self.folders.insert(watch, folder.clone());
            }
            Err(rustix::io::Errno::NOENT | rustix::io::Errno::NOTDIR | rustix::io::Errno::ACCESS) => {}
            _ => self.is_complete = false,
        }
    }

    /// False once a folder could not be watched.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// The paths that have changed since the last call; the root, if events were lost.
    pub fn changes(&mut self) -> Vec<WorkspacePath> {
        let (mut buffer, mut changed) = ([MaybeUninit::uninit(); 8192], Vec::new());
        let mut reader = inotify::Reader::new(&self.events, &mut buffer);
        // Bounded, as a writer may be quicker than this loop.
        for _ in 0..50_000 {
            let Ok(event) = reader.next() else { return changed };
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                break;
            } else if event.events().contains(ReadFlags::IGNORED) {
                changed.extend(self.folders.remove(&event.wd()));
            } else if let Some(folder) = self.folders.get(&event.wd()) {
                changed.extend(event.file_name().and_then(|name| name.to_str().ok()).map(|name| folder.join(name)));
            }
        }
        vec![WorkspacePath::default()]
    }
}
