//! Notices changes to the sources of plugins.

use super::Source;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use walkdir::{DirEntry, WalkDir};

const INTERVAL: Duration = Duration::from_millis(200);
/// What builds write, besides hidden files.
const GENERATED: [&str; 5] = ["target", "Cargo.lock", "node_modules", "package-lock.json", "__pycache__"];

type Snapshot = Vec<(PathBuf, u64, SystemTime)>;

pub(crate) struct Watcher<'a> {
    seen: Vec<(&'a Source, Snapshot)>,
}

impl<'a> Watcher<'a> {
    /// Make it before the first build, so that an edit during that build is not missed.
    pub fn new(sources: &'a [Source]) -> Self {
        Self { seen: sources.iter().map(|source| (source, snapshot(&source.folder))).collect() }
    }

    /// Waits until a plugin's files have changed and come to rest.
    pub async fn changed(&mut self) -> &'a Source {
        loop {
            tokio::time::sleep(INTERVAL).await;
            for (source, seen) in &mut self.seen {
                let mut has_changed = false;
                while std::mem::replace(seen, snapshot(&source.folder)) != *seen {
                    has_changed = true;
                    tokio::time::sleep(INTERVAL).await;
                }
                if has_changed {
                    return source;
                }
            }
        }
    }
}

fn snapshot(folder: &Path) -> Snapshot {
    let is_source = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        !name.starts_with('.') && !GENERATED.contains(&&*name)
    };
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_source);
    let stamp = |entry: DirEntry| {
        let found = entry.metadata().ok().filter(|found| found.is_file())?;
        Some((entry.into_path(), found.len(), found.modified().ok()?))
    };
    entries.flatten().filter_map(stamp).collect()
}
