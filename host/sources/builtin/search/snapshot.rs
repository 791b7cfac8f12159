//! One tenant's index on disk, and an unchanging view of it.
//!
//! Each document stores an [`IndexEntry`] of where it came from, so one commit keeps the terms and the
//! list of what is indexed in step, across crashes and processes. The text itself is not stored.

use super::passages::PassageKey;
use super::words::WordTokenizer;
use crate::policy::workspace::{Language, WorkspacePath};
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, LazyLock};
use tantivy::directory::MmapDirectory;
use tantivy::index::SegmentId;
use tantivy::query::Bm25StatisticsProvider;
use tantivy::schema::{Field, IndexRecordOption, STORED, Schema, TextFieldIndexing, TextOptions, Value};
use tantivy::{DocAddress, Index, ReloadPolicy, Searcher, SegmentReader, TantivyDocument, TantivyError, Term};

/// The schema holds this name, so an index that was made for another language does not open, and is rebuilt.
fn tokenizer(language: Language) -> String {
    if language == Language::default() { "words".into() } else { format!("words-{}", language.0.name()) }
}

pub(super) struct Fields {
    schema: Schema,
    pub path: Field,
    pub body: Field,
    pub record: Field,
}

/// The fields have the same numbers in every language.
pub(super) static FIELDS: LazyLock<Fields> = LazyLock::new(|| fields(Language::default()));

fn fields(language: Language) -> Fields {
    let indexed = |how: TextFieldIndexing| TextOptions::default().set_indexing_options(how);
    let words =
        TextFieldIndexing::default().set_tokenizer(&tokenizer(language)).set_index_option(IndexRecordOption::WithFreqs);
    let mut schema = Schema::builder();
    Fields {
        path: schema
            .add_text_field("path", indexed(TextFieldIndexing::default().set_tokenizer("raw").set_fieldnorms(false))),
        body: schema.add_text_field("body", indexed(words)),
        record: schema.add_bytes_field("record", STORED),
        schema: schema.build(),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Source {
    File,
    /// Given to `workspace_index_content`.
    Given,
    Binary,
    TooLarge,
    /// Text from the reader.
    Document,
    /// A document that gave none.
    Unread,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct IndexEntry {
    pub path: WorkspacePath,
    pub source: Source,
    /// Differs once the source may have changed.
    pub stamp: u64,
    /// Of the text.
    pub digest: u64,
    pub passages: Box<[PassageKey]>,
    /// What of a document is missing, or why all is.
    #[serde(default)]
    pub left_out: Option<Box<str>>,
    #[serde(default)]
    pub cached: Option<Box<CachedText>>,
}

/// Finds a document's text without reading its file.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct CachedText {
    pub key: String,
    /// The file's, whatever limit on its size it was indexed under.
    pub stamp: u64,
}

impl IndexEntry {
    pub fn is_text(&self) -> bool {
        matches!(self.source, Source::File | Source::Given | Source::Document)
    }

    /// The memory that it takes, by estimate.
    fn bytes(&self) -> usize {
        let cached = self.cached.as_ref().map_or(0, |cached| size_of::<CachedText>() + cached.key.len());
        document_bytes(&self.path)
            + size_of_val(&*self.passages)
            + cached
            + self.left_out.as_deref().map_or(0, str::len)
    }
}

/// The memory that a document takes besides its passages, with the copies that a refresh makes.
pub(super) fn document_bytes(path: &WorkspacePath) -> usize {
    256 + 3 * path.relative().len()
}

pub(super) fn open_index(folder: &Path, language: Language) -> tantivy::Result<Index> {
    std::fs::create_dir_all(folder)?;
    let index = Index::open_or_create(MmapDirectory::open(folder)?, fields(language).schema)?;
    index.tokenizers().register(&tokenizer(language), WordTokenizer::new(language));
    Ok(index)
}

pub(super) struct Snapshot {
    pub searcher: Searcher,
    pub language: Language,
    /// The index's `meta.json`, which every commit changes.
    pub commit: Vec<u8>,
    /// What is indexed, in the order of its paths. A place in this list names a document.
    pub records: Vec<Arc<IndexEntry>>,
    /// For each segment and document, its place, unless it is deleted.
    pub places: Vec<Vec<Option<u32>>>,
    /// For each place, its segment and document.
    pub addresses: Vec<DocAddress>,
    /// The records that are text.
    pub searchable: usize,
    /// The records of documents that gave no text.
    pub unreadable: usize,
    /// The memory that the records take, by estimate.
    pub bytes: usize,
    /// With the deleted ones, as tantivy's other statistics are.
    texts: u64,
    segments: Vec<Arc<[Arc<IndexEntry>]>>,
}

impl Snapshot {
    /// The caller holds the index's lock. Segments that `earlier` has are not read again.
    pub fn load(folder: &Path, language: Language, earlier: Option<&Self>) -> tantivy::Result<Self> {
        // tantivy panics at some truncated files.
        catch_unwind(AssertUnwindSafe(|| Self::read(folder, language, earlier)))
            .unwrap_or_else(|_| Err(damaged("a file is cut short")))
    }

    fn read(folder: &Path, language: Language, earlier: Option<&Self>) -> tantivy::Result<Self> {
        let index = open_index(folder, language)?;
        if earlier.is_none() {
            // `Index::validate_checksum` passes over a file whose name is damaged in `.managed.json`.
            let segments: Vec<_> = index.searchable_segment_ids()?.iter().map(SegmentId::uuid_string).collect();
            for file in std::fs::read_dir(folder)? {
                let name = file?.file_name();
                let is_in_use = segments.iter().any(|id| name.as_encoded_bytes().starts_with(id.as_bytes()));
                if is_in_use && !index.directory().validate_checksum(name.as_ref())? {
                    return Err(damaged("a checksum is wrong"));
                }
            }
        }
        let searcher = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?.searcher();
        let known = |segment: &SegmentReader| {
            let earlier = earlier?;
            let index =
                earlier.searcher.segment_readers().iter().position(|it| it.segment_id() == segment.segment_id());
            Some(Ok(earlier.segments[index?].clone()))
        };
        let readers = searcher.segment_readers();
        let segments =
            readers.iter().map(|it| known(it).unwrap_or_else(|| read_records(it))).collect::<Result<Vec<_>, _>>()?;
        let mut alive = Vec::with_capacity(searcher.num_docs() as usize);
        for (segment, (reader, records)) in readers.iter().zip(&segments).enumerate() {
            alive.extend(
                records
                    .iter()
                    .enumerate()
                    .filter(|(doc, _)| !reader.is_deleted(*doc as u32))
                    .map(|(doc, record)| (record, segment, doc)),
            );
        }
        alive.sort_by(|a, b| a.0.path.cmp(&b.0.path));
        let mut places: Vec<_> = segments.iter().map(|records| vec![None; records.len()]).collect();
        for (place, (_, segment, doc)) in alive.iter().enumerate() {
            places[*segment][*doc] = Some(place as u32);
        }
        Ok(Self {
            commit: commit_of(folder),
            searchable: alive.iter().filter(|(record, ..)| record.is_text()).count(),
            addresses: alive.iter().map(|&(_, segment, doc)| DocAddress::new(segment as u32, doc as u32)).collect(),
            unreadable: alive.iter().filter(|(record, ..)| record.source == Source::Unread).count(),
            bytes: alive.iter().map(|(record, ..)| record.bytes()).sum(),
            records: alive.into_iter().map(|(record, ..)| record.clone()).collect(),
            texts: segments.iter().flat_map(|records| records.iter()).filter(|record| record.is_text()).count() as u64,
            places,
            segments,
            searcher,
            language,
        })
    }

    pub fn find(&self, path: &WorkspacePath) -> Option<usize> {
        self.records.binary_search_by(|record| record.path.cmp(path)).ok()
    }

    /// The places of all that is at or under `path`, and of a few neighbours whose names start alike.
    pub fn near(&self, path: &WorkspacePath) -> Range<usize> {
        let start = self.records.partition_point(|record| record.path < *path);
        let is_near = |record: &Arc<IndexEntry>| path.is_root() || record.path.relative().starts_with(path.relative());
        start..start + self.records[start..].partition_point(is_near)
    }
}

fn damaged(why: impl ToString) -> TantivyError {
    TantivyError::InternalError(why.to_string())
}

pub(super) fn commit_of(folder: &Path) -> Vec<u8> {
    std::fs::read(folder.join("meta.json")).unwrap_or_default()
}

fn read_records(segment: &SegmentReader) -> tantivy::Result<Arc<[Arc<IndexEntry>]>> {
    let store = segment.get_store_reader(1)?;
    let read = |document: tantivy::Result<TantivyDocument>| {
        let document = document?;
        let bytes = document.get_first(FIELDS.record).and_then(|value| value.as_bytes()).unwrap_or_default();
        rmp_serde::from_slice(bytes).map(Arc::new).map_err(damaged)
    };
    store.iter(None).map(read).collect()
}

/// Skipped files are documents too, but must not sway the scores.
impl Bm25StatisticsProvider for Snapshot {
    fn total_num_tokens(&self, field: Field) -> tantivy::Result<u64> {
        self.searcher.total_num_tokens(field)
    }

    fn total_num_docs(&self) -> tantivy::Result<u64> {
        Ok(self.texts.max(1))
    }

    fn doc_freq(&self, term: &Term) -> tantivy::Result<u64> {
        self.searcher.doc_freq(term)
    }
}
