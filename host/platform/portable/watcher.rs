//! `notify`, which watches the whole tree from a thread of its own. So it hears of a change a moment later.

use crate::platform::Watcher;
use crate::support::names::as_text;
use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _, WatcherKind};
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

/// It cannot tell that a disk is remote, where others' changes raise no events.
const TRUSTED_FOR: Duration = Duration::from_secs(30);
/// Changes pile up while nobody asks. Past this many, the whole tree counts as changed.
const MAX_CHANGES: usize = 1000;

struct Notified {
    changed: Arc<Mutex<BTreeSet<String>>>,
    _watcher: RecommendedWatcher,
}

pub(crate) fn watch(root: &Path) -> Option<Box<dyn Watcher>> {
    // kqueue holds a descriptor for each file, and polling is no better than a walk.
    if matches!(RecommendedWatcher::kind(), WatcherKind::Kqueue | WatcherKind::PollWatcher) {
        return None;
    }
    // Events name real paths.
    let (root, changed) = (root.canonicalize().ok()?, Arc::<Mutex<BTreeSet<_>>>::default());
    let (prefix, heard) = (root.clone(), changed.clone());
    let hear = move |event: notify::Result<Event>| {
        let mut changed = heard.lock();
        match event {
            Ok(event) if !event.need_rescan() && changed.len() < MAX_CHANGES => {
                let paths = event.paths.iter().filter_map(|path| path.strip_prefix(&prefix).ok());
                changed.extend(paths.map(as_text));
            }
            _ => *changed = [".".into()].into(),
        }
    };
    let config = Config::default().with_follow_symlinks(false).with_event_kinds(EventKindMask::CORE);
    let mut watcher = RecommendedWatcher::new(hear, config).ok()?;
    watcher.watch(&root, RecursiveMode::Recursive).ok()?;
    Some(Box::new(Notified { changed, _watcher: watcher }))
}

impl Watcher for Notified {
    fn watch(&mut self, _: &str) {}

    fn trusted_for(&self) -> Option<Duration> {
        Some(TRUSTED_FOR)
    }

    fn changes(&mut self) -> Vec<String> {
        std::mem::take(&mut *self.changed.lock()).into_iter().collect()
    }
}

#[cfg(all(test, any(target_os = "linux", target_os = "macos")))]
mod tests {
    use super::*;
    use std::fs;
    use std::time::Instant;

    #[test]
    fn a_write_deep_in_a_linked_root_is_heard_by_its_path() {
        let (folder, began) = (tempfile::tempdir().unwrap(), Instant::now());
        fs::create_dir_all(folder.path().join("real/a/b")).unwrap();
        std::os::unix::fs::symlink("real", folder.path().join("link")).unwrap();
        let mut watcher = watch(&folder.path().join("link")).unwrap();
        fs::write(folder.path().join("real/a/b/c"), "").unwrap();
        while !watcher.changes().contains(&"a/b/c".into()) {
            assert!(began.elapsed() < Duration::from_mins(2));
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
