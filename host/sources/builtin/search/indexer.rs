//! Brings one index up to date.

use super::super::documents::{Document, Format};
use super::super::tree::{at, if_reachable, open, walk};
use super::freshness::Freshness;
use super::passages::{key, passages};
use super::snapshot::{FIELDS, IndexEntry, Snapshot, Source, commit_of, document_bytes, open_index};
use super::sources::{Loaded, Sources, digest};
use super::{Job, Part, lock_file, unusable};
use crate::files::Kind;
use crate::platform;
use crate::policy::workspace::{IndexRule, WorkspacePath};
use crate::sources::parallel::{THREADS, each_in_parallel, in_parallel};
use crate::tool::{Error, Result};
use std::ops::ControlFlow::{Break, Continue};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;
use tantivy::merge_policy::LogMergePolicy;
use tantivy::{IndexWriter, TantivyDocument, TantivyError, Term};

/// The number rises when terms, passages or records change their form.
const FOLDER: &str = "words-1";
/// A user gets few watchers, and a smaller workspace is walked in a few milliseconds.
const FILES_WORTH_WATCHING: usize = 1000;
const MEMORY_PER_THREAD: usize = 48 << 20;

pub(super) struct Indexer {
    folder: PathBuf,
    pub freshness: Freshness,
    snapshot: Option<Arc<Snapshot>>,
}

enum Failure {
    /// The index is only a cache, so this is mended by starting anew.
    Index(TantivyError),
    Other(Error),
}

impl From<TantivyError> for Failure {
    fn from(error: TantivyError) -> Self {
        Self::Index(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// One document that should be in the index.
struct Wanted {
    path: WorkspacePath,
    origin: Origin,
    /// Its place in the old snapshot.
    place: Option<usize>,
    /// Its stamp there.
    stamp: Option<u64>,
}

#[derive(Clone, Copy)]
enum Origin {
    File { max_bytes: u64 },
    Given { digest: u64 },
}

impl Indexer {
    pub fn new(home: &Path) -> Self {
        Self { folder: home.join(FOLDER), freshness: Freshness::default(), snapshot: None }
    }

    pub fn refresh(&mut self, job: &Job) -> Result<Arc<Snapshot>> {
        self.freshness.gather(&job.sources, &job.policy, &job.volumes)?;
        self.snapshot.take_if(|snapshot| snapshot.language != job.settings().language);
        if let Some(snapshot) = self.snapshot.as_ref().filter(|_| self.freshness.doubtful.is_empty()) {
            return Ok(snapshot.clone());
        }
        let lock = lock_file(&self.folder.with_extension("lock"))?;
        lock.lock().map_err(unusable)?;
        let mut updated = self.update(job);
        if let Err(Failure::Index(error)) = &updated {
            tracing::warn!("a search index is being rebuilt: {error}");
            std::fs::remove_dir_all(&self.folder).map_err(unusable)?;
            self.snapshot = None;
            updated = self.update(job);
        }
        match updated {
            Ok(snapshot) => {
                self.freshness.doubtful = job.sources.timed_out.lock().drain(..).collect();
                job.weigh(Part::Documents, snapshot.bytes);
                Ok(self.snapshot.insert(snapshot).clone())
            }
            Err(Failure::Index(error)) => Err(unusable(error)),
            Err(Failure::Other(error)) => Err(error),
        }
    }

    fn update(&mut self, job: &Job) -> Result<Arc<Snapshot>, Failure> {
        let old = match &self.snapshot {
            Some(snapshot) if snapshot.commit == commit_of(&self.folder) => snapshot.clone(),
            earlier => {
                // Whoever wrote this may have been building it anew, or for another policy.
                self.freshness.doubt_everything();
                Snapshot::load(&self.folder, job.settings().language, earlier.as_deref())?.into()
            }
        };
        let starts = self.freshness.to_compare(&job.sources);
        let is_whole = starts.iter().any(WorkspacePath::is_root);
        let (mut wanted, mut unwanted, mut bytes) = (Vec::new(), Vec::new(), if is_whole { 0 } else { old.bytes });
        for start in &starts {
            let near = old.near(start);
            let mut is_kept = vec![false; near.len()];
            let mut found = self.wanted_under(start, job)?;
            if is_whole
                && self.freshness.watcher.is_none()
                && found.len() >= FILES_WORTH_WATCHING
                && let Some(watcher) = platform::watch(&job.sources.view.folder.path())
            {
                // Only a walk that begins after the watching misses nothing.
                self.freshness.watcher = Some(watcher);
                found = self.wanted_under(start, job)?;
            }
            for (path, origin) in found {
                let place = old.find(&path).inspect(|place| is_kept[place - near.start] = true);
                bytes += if is_whole || place.is_none() { document_bytes(&path) } else { 0 };
                wanted.push(Wanted { path, origin, place, stamp: place.map(|place| old.records[place].stamp) });
            }
            job.check_room(Part::Documents, bytes)?;
            let records = old.records[near].iter().zip(is_kept);
            unwanted.extend(
                records.filter(|(record, is_kept)| !is_kept && record.path.below(start).is_some()).map(|it| it.0),
            );
        }
        let differs = in_parallel(&wanted, || {
            |batch: &[Wanted]| batch.iter().map(|it| it.differs(&old, &job.sources)).collect::<Vec<_>>()
        });
        let mut differs = differs.into_iter().flatten();
        wanted.retain(|_| differs.next() == Some(true));
        // Files that cannot be opened are tried at each walk, and must not cost a commit each time.
        let can_open = |it: &Wanted| {
            !matches!(it.origin, Origin::File { .. })
                || it.place.is_some()
                || open(&*job.sources.view.files, &it.path).is_ok()
        };
        let snapshot = if unwanted.is_empty() && !wanted.iter().any(can_open) {
            old
        } else {
            self.write(&wanted, &unwanted, job)?;
            Snapshot::load(&self.folder, job.settings().language, Some(&old))?.into()
        };
        if is_whole {
            self.freshness.walked_at = Some(Instant::now());
        }
        Ok(snapshot)
    }

    /// Given content hides a file of the same path, in any Unicode form.
    fn wanted_under(&mut self, start: &WorkspacePath, job: &Job) -> Result<Vec<(WorkspacePath, Origin)>> {
        let Freshness { wishes, watcher, .. } = &mut self.freshness;
        let rules: Vec<&IndexRule> = job.settings().auto_index.iter().chain(wishes.rules.values()).collect();
        let mut enters = |folder: &WorkspacePath| {
            let enters = rules.iter().any(|rule| rule.pattern.reaches_into(folder));
            watcher.iter_mut().filter(|_| enters).for_each(|watcher| watcher.watch(folder.relative()));
            enters
        };
        let texts = wishes.texts.range(start.clone()..);
        let texts = texts.take_while(|(path, _)| start.is_root() || path.relative().starts_with(start.relative()));
        let mut wanted: Vec<_> = texts
            .filter(|(path, _)| path.below(start).is_some())
            .map(|(path, &digest)| (path.clone(), Origin::Given { digest }))
            .collect();
        if enters(start) {
            let (mut bytes, mut room) = (0, Ok(()));
            let is_given = |path: &WorkspacePath| wishes.texts.contains_key(path);
            let is_hidden = |path: &WorkspacePath| {
                is_given(path) || !wishes.texts.is_empty() && job.sources.aliases(path).any(|alias| is_given(&alias))
            };
            let walked = walk(&*job.sources.view.files, start, |path, kind| {
                if kind == Kind::File && !is_hidden(&path) {
                    let limits =
                        rules.iter().filter(|rule| rule.pattern.matches(&path)).map(|rule| rule.max_file_bytes);
                    if let Some(max_bytes) = limits.max() {
                        bytes += document_bytes(&path);
                        room = job.check_room(Part::Documents, bytes);
                        wanted.push((path, Origin::File { max_bytes }));
                    }
                    return if room.is_ok() { Continue(false) } else { Break(()) };
                }
                Continue(kind == Kind::Folder && enters(&path))
            });
            room.and(if_reachable(walked).map_err(at(start)))?;
        }
        Ok(wanted)
    }

    fn write(&self, wanted: &[Wanted], unwanted: &[&Arc<IndexEntry>], job: &Job) -> Result<(), Failure> {
        let (documents, others): (Vec<_>, Vec<_>) = wanted.iter().partition(|it| Format::of(&it.path, &[]).is_some());
        // A document has about ten times the text of another file.
        let threads = if others.len() + 10 * documents.len() > 5000 { THREADS.min(4) } else { 1 };
        let mut writer: IndexWriter = open_index(&self.folder, job.settings().language)?
            .writer_with_num_threads(threads, threads * MEMORY_PER_THREAD)?;
        let mut merging = LogMergePolicy::default();
        merging.set_del_docs_ratio_before_merge(0.1);
        merging.set_min_layer_size(100);
        writer.set_merge_policy(Box::new(merging));
        let replaced = wanted.iter().filter(|it| it.place.is_some()).map(|it| &it.path);
        for path in replaced.chain(unwanted.iter().map(|record| &record.path)) {
            writer.delete_term(Term::from_field_text(FIELDS.path, path.relative()));
        }
        // tantivy queues 10,000 documents of any size, so large ones are committed in stages.
        let (mut queued_bytes, mut done) = (0, 0);
        let mut add = |loaded: Result<Option<(TantivyDocument, usize)>>, report_every: usize| {
            if done % report_every == 0 {
                job.report("Indexing files", done, wanted.len());
            }
            done += 1;
            let Some((document, bytes)) = loaded? else { return Ok(()) };
            writer.add_document(document)?;
            queued_bytes += bytes.saturating_sub(4096);
            if queued_bytes > MEMORY_PER_THREAD {
                writer.commit()?;
                queued_bytes = 0;
            }
            Ok(())
        };
        let added = others
            .iter()
            .try_for_each(|next| add(next.document(&job.sources), 256))
            .and_then(|()| each_in_parallel(&documents, |next| next.document(&job.sources), |loaded| add(loaded, 1)));
        // Also if the call's time has run out, so that the next goes on from here.
        writer.commit()?;
        writer.wait_merging_threads()?;
        added
    }
}

impl Wanted {
    fn differs(&self, old: &Snapshot, sources: &Sources) -> bool {
        let Some(record) = self.place.map(|place| &old.records[place]) else { return true };
        match self.origin {
            Origin::Given { digest } => record.source != Source::Given || record.digest != digest,
            Origin::File { max_bytes } => !sources
                .view
                .files
                .stat(self.path.relative(), true)
                .is_ok_and(|now| sources.stamp(&now, max_bytes, record.source) == record.stamp),
        }
    }

    /// With the length of its text. `None` if it has gone meanwhile.
    fn document(&self, sources: &Sources) -> Result<Option<(TantivyDocument, usize)>> {
        let read = match self.origin {
            Origin::File { max_bytes } => sources.file(&self.path, max_bytes, self.stamp)?,
            Origin::Given { .. } => sources.given(&self.path)?.map(|given| Loaded {
                source: Source::Given,
                stamp: 0,
                document: Document { text: given.content, ..Document::default() },
                cached: None,
            }),
        };
        let Some(Loaded { source, stamp, document: Document { text, left_out, .. }, cached }) = read else {
            return Ok(None);
        };
        let left_out = left_out.map(Box::from);
        let passages = passages(&text).map(|passage| key(&text[passage])).collect();
        let record =
            IndexEntry { path: self.path.clone(), source, stamp, digest: digest(&text), passages, left_out, cached };
        let mut document = TantivyDocument::with_capacity(text.len() + 256);
        document.add_text(FIELDS.path, self.path.relative());
        document.add_text(FIELDS.body, &text);
        document.add_bytes(FIELDS.record, &rmp_serde::to_vec(&record).map_err(unusable)?);
        Ok(Some((document, text.len())))
    }
}
