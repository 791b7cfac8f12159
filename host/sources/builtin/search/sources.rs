//! Reads what one call's index is made from: the workspace's files, and content in the store.

use super::super::text::decode;
use super::super::tree::{at, if_reachable, open, read_all};
use super::snapshot::{IndexEntry, Source};
use crate::files::{RealWorkspace, Stat};
use crate::policy::workspace::WorkspacePath;
use crate::store::LazyStore;
use crate::store::workspace::{GivenText, Space};
use crate::tool::Result;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;
use xxhash_rust::xxh3::xxh3_64;

/// The kernel stamps files by a clock that moves in ticks of up to 10 ms.
const TICK: Duration = Duration::from_millis(12);

pub(super) struct Sources {
    pub view: RealWorkspace,
    pub store: Arc<LazyStore>,
    pub space: Space,
}

pub(super) fn digest(text: &str) -> u64 {
    xxh3_64(text.as_bytes())
}

pub(super) fn stamp(stat: &Stat, max_bytes: u64) -> u64 {
    let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
    (stat.identity.1, stat.size, stat.modified, stat.changed, stat.size > max_bytes).hash(&mut hasher);
    hasher.digest()
}

impl Sources {
    /// A file's kind, stamp and text, unless it has gone.
    pub fn file(&self, path: &WorkspacePath, max_bytes: u64) -> Result<Option<(Source, u64, String)>> {
        let read = open(&*self.view.files, path).and_then(|(file, stat)| {
            if stat.size > max_bytes {
                return Ok((Source::TooLarge, stamp(&stat, max_bytes), String::new()));
            }
            // A second change within the same tick would leave the stamp as it is.
            std::thread::sleep(stat.changed.elapsed().map_or(Duration::ZERO, |age| TICK.saturating_sub(age)));
            let text = decode(&read_all(stat.size, |offset, len| file.read(offset, len))?);
            Ok((
                if text.is_some() { Source::File } else { Source::Binary },
                stamp(&stat, max_bytes),
                text.unwrap_or_default(),
            ))
        });
        if_reachable(read).map_err(at(path))
    }

    pub fn given(&self, path: &WorkspacePath) -> Result<Option<GivenText>> {
        self.store.open()?.given_text(&self.space, path)
    }

    /// The text that `record` was made from, unless that has changed or gone.
    pub fn text(&self, record: &IndexEntry) -> Result<Option<GivenText>> {
        let text = match record.source {
            Source::Given => self.given(&record.path)?,
            _ => {
                let file = self.file(&record.path, crate::policy::workspace::MAX_FILE_BYTES)?;
                file.map(|(.., content)| GivenText { content, metadata: None })
            }
        };
        Ok(text.filter(|text| digest(&text.content) == record.digest))
    }
}
