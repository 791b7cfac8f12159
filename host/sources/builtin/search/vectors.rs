//! Gives every passage of a snapshot its vector, and scores documents by their best passage.

use super::super::typed::on_thread;
use super::embedding::{Embedder, Purpose, embed};
use super::passages::{PassageKey, key, passages};
use super::snapshot::{IndexEntry, Snapshot};
use super::vector_file::{Quantized, VectorFile};
use super::{Job, Part, lock_file, unusable};
use crate::support::blocking;
use crate::tool::{ErrorKind, Result};
use sha2::{Digest, Sha256};
use std::collections::HashSet;
use std::fs::{self, TryLockError};
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

/// Vectors of text that is gone are kept, in case it returns, until they outnumber the rest by this.
const SPARE_ROWS: usize = 10_000;
/// The memory that a row takes besides its byte for each dimension.
const BYTES_PER_ROW: usize = 48;
const LOCK_POLL: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(super) struct Vectors {
    file: VectorFile,
    model: String,
    /// The snapshot that the two lists below are for.
    snapshot: Weak<Snapshot>,
    /// The row of every passage, document by document. `None` where the file changed before it was read.
    rows: Vec<Option<u32>>,
    /// Where each document's passages start in `rows`, and where the last one's end.
    starts: Vec<usize>,
}

impl Vectors {
    pub fn covers(&self, snapshot: &Arc<Snapshot>, model: &str) -> bool {
        self.snapshot.as_ptr() == Arc::as_ptr(snapshot) && self.model == model
    }

    /// Embeds what has no vector yet, and returns how many passages that was. Each batch is stored
    /// as it ends, so a call that is cut short loses little.
    pub async fn fill(
        &mut self,
        home: &Path,
        snapshot: &Arc<Snapshot>,
        embedder: &dyn Embedder,
        job: &Arc<Job>,
    ) -> Result<usize> {
        let model = embedder.model().await?;
        if self.covers(snapshot, &model) {
            return Ok(0);
        }
        let lock = lock_file(&home.join("vectors.lock"))?;
        while let Err(error) = lock.try_lock() {
            let TryLockError::WouldBlock = error else { return Err(unusable(error)) };
            tokio::time::sleep(LOCK_POLL).await;
        }
        self.snapshot = Weak::new();
        let (mut missing, incomplete) = blocking(|| {
            self.open(home, model).map_err(unusable)?;
            let is_missing = |key: &&PassageKey| !self.file.rows.contains_key(key);
            let records = snapshot.records.iter().filter(|record| record.passages.iter().any(|key| is_missing(&key)));
            let incomplete: Vec<_> = records.cloned().collect();
            let missing: HashSet<_> =
                incomplete.iter().flat_map(|record| record.passages.iter().filter(is_missing)).copied().collect();
            Ok::<_, crate::tool::Error>((missing, incomplete))
        })?;
        job.weigh(Part::Vectors, self.bytes());
        let (total, mut done, mut incomplete) = (missing.len(), 0, incomplete.into_iter());
        let (batch_size, mut texts) = (embedder.batch_size().max(1), Vec::new());
        while done < total {
            job.report("Embedding passages", done, total);
            job.check_time(done, total)?;
            let reader = job.clone();
            (texts, missing, incomplete) = on_thread(move || {
                while texts.len() < batch_size
                    && let Some(record) = incomplete.next()
                {
                    texts.extend(missing_passages(&record, &mut missing, &reader)?);
                }
                Ok((texts, missing, incomplete))
            })
            .await?;
            let batch: Vec<_> = texts.drain(..batch_size.min(texts.len())).collect();
            if batch.is_empty() {
                break;
            }
            let vectors = embed(embedder, &batch, Purpose::Passage).await?;
            self.check_dimensions(&vectors[0])?;
            let bytes_to_come = (total - done) * (vectors[0].len() + BYTES_PER_ROW);
            if job.check_room(Part::Vectors, self.bytes() + bytes_to_come).is_err() {
                blocking(|| self.keep_only(snapshot)).map_err(unusable)?;
                job.check_room(Part::Vectors, self.bytes() + bytes_to_come)?;
            }
            let rows = batch.iter().zip(&vectors).map(|(text, vector)| (key(text), Quantized::new(vector)));
            blocking(|| self.file.append(rows)).map_err(unusable)?;
            job.weigh(Part::Vectors, self.bytes());
            done += batch.len();
        }
        blocking(|| self.align(snapshot)).map_err(unusable)?;
        job.weigh(Part::Vectors, self.bytes());
        Ok(done)
    }

    pub fn query(&self, vector: &[f32]) -> Result<Quantized> {
        self.check_dimensions(vector).map(|()| Quantized::new(vector))
    }

    /// The cosine and the number of the document's best passage.
    pub fn best_passage(&self, place: usize, query: &Quantized) -> Option<(f32, usize)> {
        let rows = self.rows[self.starts[place]..self.starts[place + 1]].iter().enumerate();
        let cosines = rows.filter_map(|(passage, row)| Some((self.file.cosine((*row)?, query), passage)));
        cosines.reduce(|best, next| if next.0 > best.0 { next } else { best })
    }

    /// The cosine of two passages, each given by its document's place and its number.
    pub fn likeness(&self, a: (usize, usize), b: (usize, usize)) -> Option<f32> {
        let row = |(place, passage): (usize, usize)| self.rows[self.starts[place] + passage];
        Some(self.file.cosine_of_rows(row(a)?, row(b)?))
    }

    /// Another model's vectors are deleted.
    fn open(&mut self, home: &Path, model: String) -> std::io::Result<()> {
        let path = home.join(format!("{}.vectors", hex::encode(&Sha256::digest(&model)[..16])));
        if self.file.path != path {
            for other in fs::read_dir(home)?.flatten().map(|entry| entry.path()) {
                if other != path && other.extension() == path.extension() {
                    fs::remove_file(other)?;
                }
            }
            (self.file, self.model) = (VectorFile::new(path), model);
        }
        self.file.catch_up()
    }

    fn align(&mut self, snapshot: &Arc<Snapshot>) -> std::io::Result<()> {
        let keys = || snapshot.records.iter().flat_map(|record| &record.passages);
        if self.file.rows.len() > 2 * keys().count() + SPARE_ROWS {
            self.keep_only(snapshot)?;
        }
        self.rows = keys().map(|key| self.file.rows.get(key).copied()).collect();
        let ends = snapshot.records.iter().scan(0, |end, record| {
            *end += record.passages.len();
            Some(*end)
        });
        self.starts = [0].into_iter().chain(ends).collect();
        self.snapshot = Arc::downgrade(snapshot);
        Ok(())
    }

    /// Drops the vectors of text that is gone.
    fn keep_only(&mut self, snapshot: &Snapshot) -> std::io::Result<()> {
        let keys: HashSet<_> = snapshot.records.iter().flat_map(|record| &record.passages).copied().collect();
        if self.file.rows.keys().all(|key| keys.contains(key)) { Ok(()) } else { self.file.keep_only(&keys) }
    }

    fn bytes(&self) -> usize {
        self.file.rows.len() * (self.file.dimensions + BYTES_PER_ROW)
    }

    fn check_dimensions(&self, vector: &[f32]) -> Result<()> {
        let (now, before) = (vector.len(), self.file.dimensions);
        if before == 0 || now == before {
            return Ok(());
        }
        Err(ErrorKind::ToolError.because(format!(
            "the embedding model now gives {now} dimensions, not {before}; the operator must give it a new name, or delete .witfold/search"
        )))
    }
}

fn missing_passages(record: &IndexEntry, missing: &mut HashSet<PassageKey>, job: &Job) -> Result<Vec<String>> {
    let text = job.sources.text(record)?.map(|text| text.content).unwrap_or_default();
    Ok(passages(&text)
        .map(|passage| &text[passage])
        .filter(|passage| missing.remove(&key(passage)))
        .map(String::from)
        .collect())
}
