//! Reads what one call's index is made from: the workspace's files, and content in the store.

use super::super::documents::{Document, Documents, Format, Sections, Standing, too_large};
use super::super::text::decode;
use super::super::tree::{MAX_FILE_SIZE, at, if_reachable, open, read_all};
use super::snapshot::{CachedText, IndexEntry, Source};
use crate::files::{RealWorkspace, Stat};
use crate::policy::workspace::{MAX_FILE_BYTES, WorkspacePath};
use crate::store::LazyStore;
use crate::store::workspace::{GivenText, Space};
use crate::tool::{Object, Result};
use parking_lot::Mutex;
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
    pub documents: Documents,
    /// The documents that have timed out for the first time, and get one more try.
    pub timed_out: Mutex<Vec<WorkspacePath>>,
}

/// What a file or a given text holds for the index.
pub(super) struct Loaded {
    pub source: Source,
    pub stamp: u64,
    /// Empty for what is skipped, and then `left_out` may say why.
    pub document: Document,
    pub cached: Option<Box<CachedText>>,
}

/// What a hit is shown from.
pub(super) struct Text {
    pub content: String,
    pub metadata: Option<Object>,
    pub sections: Sections,
}

pub(super) fn digest(text: &str) -> u64 {
    xxh3_64(text.as_bytes())
}

impl Sources {
    /// Differs once a file that was found to be `source` must be read again.
    pub fn stamp(&self, stat: &Stat, max_bytes: u64, source: Source) -> u64 {
        let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
        (stat.identity.1, stat.size, stat.modified, stat.changed, stat.size > max_bytes).hash(&mut hasher);
        // No stamp from before there were readers has this, so a PDF that was taken for text is read again.
        let is_for_reader = matches!(source, Source::Document | Source::Unread);
        is_for_reader.then(|| (self.documents.version(), max_bytes)).hash(&mut hasher);
        hasher.digest()
    }

    /// `None` if the file has gone. Of a document, `max_bytes` limits the text, as most of its size is pictures.
    /// `indexed` is the stamp that the index has for it.
    pub fn file(&self, path: &WorkspacePath, max_bytes: u64, indexed: Option<u64>) -> Result<Option<Loaded>> {
        let unread = |reason| (Source::Unread, Document { left_out: Some(reason), ..Document::default() });
        let read = open(&*self.view.files, path).and_then(|(file, stat)| {
            if stat.size > max_bytes && Format::of(path, &file.read(0, 8)?).is_none() {
                return Ok((stat, Err((Source::TooLarge, Document::default()))));
            }
            if stat.size > MAX_FILE_SIZE.as_u64() {
                return Ok((stat, Err(unread(too_large()))));
            }
            // A second change within the same tick would leave the stamp as it is.
            std::thread::sleep(stat.changed.elapsed().map_or(Duration::ZERO, |age| TICK.saturating_sub(age)));
            Ok((stat, Ok(read_all(stat.size, |offset, len| file.read(offset, len))?)))
        });
        let Some((stat, bytes)) = if_reachable(read).map_err(at(path))? else { return Ok(None) };
        let mut standing = Standing::Final(None);
        let (source, document) = match bytes.map(|bytes| (Format::of(path, &bytes), bytes)) {
            Err(skipped) => skipped,
            Ok((Some(format), bytes)) => {
                let reading;
                (reading, standing) = self.documents.read(format, || Ok(bytes.into()))?;
                match reading {
                    Ok(document) if document.text.len() as u64 <= max_bytes => (Source::Document, document),
                    Ok(_) => unread("its text is over `max_file_bytes`".into()),
                    Err(reason) => unread(reason),
                }
            }
            Ok((None, bytes)) => match decode(&bytes) {
                Some(text) => (Source::File, Document { text, ..Document::default() }),
                None => (Source::Binary, Document::default()),
            },
        };
        let stamp = self.stamp(&stat, max_bytes, source);
        let (stamp, cached) = match standing {
            // Inverted, it has the file read again. That marks the first try also where the cache cannot.
            Standing::FirstTimeout if indexed != Some(!stamp) => {
                self.timed_out.lock().push(path.clone());
                (!stamp, None)
            }
            Standing::Final(Some(key)) if source == Source::Document => {
                (stamp, Some(Box::new(CachedText { key, stamp: self.stamp(&stat, MAX_FILE_BYTES, source) })))
            }
            _ => (stamp, None),
        };
        Ok(Some(Loaded { source, stamp, document, cached }))
    }

    pub fn given(&self, path: &WorkspacePath) -> Result<Option<GivenText>> {
        self.store.open()?.given_text(&self.space, path)
    }

    /// The text that `record` was made from, unless that has changed or gone.
    pub fn text(&self, record: &IndexEntry) -> Result<Option<Text>> {
        let text = match record.source {
            Source::Given => self.given(&record.path)?.map(|GivenText { content, metadata }| Text {
                content,
                metadata,
                sections: Sections::default(),
            }),
            _ => {
                let document = match self.cached(record) {
                    None => self.file(&record.path, MAX_FILE_BYTES, None)?.map(|loaded| loaded.document),
                    cached => cached,
                };
                document.map(|Document { text, sections, .. }| Text { content: text, metadata: None, sections })
            }
        };
        Ok(text.filter(|text| digest(&text.content) == record.digest))
    }

    fn cached(&self, record: &IndexEntry) -> Option<Document> {
        let CachedText { key, stamp } = record.cached.as_deref()?;
        let now = self.view.files.stat(record.path.relative(), true).ok()?;
        (self.stamp(&now, MAX_FILE_BYTES, record.source) == *stamp).then(|| self.documents.cached(key)?.ok())?
    }

    /// The other Unicode forms of `path`, but for those that are files of their own.
    pub fn aliases(&self, path: &WorkspacePath) -> impl Iterator<Item = WorkspacePath> {
        path.other_forms().into_iter().filter(|other| self.view.files.stat(other.relative(), false).is_err())
    }
}
