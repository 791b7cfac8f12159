//! Hears of changes in a tree, so that a large one need not be walked for them.

use std::time::Duration;

/// Paths are relative to the root, and may have `.` as a part.
pub(crate) trait Watcher: Send + Sync {
    /// Comes before listing the folder, so that no change falls between the two.
    fn watch(&mut self, folder: &str);

    /// How long to rely on it before the tree is walked for what it misses. `None` once it has given up.
    fn trusted_for(&self) -> Option<Duration>;

    /// The paths that have changed since the last call; the root, if events were lost.
    fn changes(&mut self) -> Vec<String>;
}
