//! The records that have yet to reach the disk.

use super::entry::Entry;
use super::files::Files;
use super::thinning::thin;
use crate::support::blocking;
use crate::tool::TenantId;
use bytesize::ByteSize;
use parking_lot::{Condvar, Mutex};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// The most that a killed host loses.
const BATCH_TIME: Duration = Duration::from_millis(20);
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// The queue, and the lines that cannot be written, each hold as much as the log does, within these bounds.
const MIN_MEMORY: u64 = 256 << 10;
const MAX_MEMORY: u64 = 16 << 20;

pub(super) struct Log {
    files: Files,
    size: AtomicU64,
    queue: Mutex<Queue>,
    has_work: Condvar,
    /// Whole lines. Held while writing, which keeps batches in order.
    unwritten: Mutex<Vec<u8>>,
    #[cfg(feature = "telemetry")]
    metrics: crate::broker::telemetry::Metrics,
}

#[derive(Default)]
struct Queue {
    batch: Batch,
    closed: bool,
}

#[derive(Default)]
struct Batch {
    entries: Vec<Entry>,
    bytes: usize,
    bytes_by_tenant: HashMap<TenantId, usize>,
}

impl Batch {
    /// Returns whether the batch is past `room`, and this entry's tenant past an equal share of that.
    fn push(&mut self, entry: Entry, room: usize) -> bool {
        let (size, held) = (entry.size(), self.bytes_by_tenant.entry(entry.tenant.clone()).or_default());
        let held_before = std::mem::replace(held, *held + size);
        self.bytes += size;
        self.entries.push(entry);
        self.bytes > room && held_before >= room / self.bytes_by_tenant.len()
    }
}

impl Log {
    pub fn new(path: PathBuf, size: ByteSize) -> Self {
        Self {
            files: Files::new(path),
            size: size.as_u64().into(),
            queue: Mutex::default(),
            has_work: Condvar::new(),
            unwritten: Mutex::default(),
            #[cfg(feature = "telemetry")]
            metrics: crate::broker::telemetry::Metrics::new(),
        }
    }

    pub fn set_size(&self, size: ByteSize) {
        self.size.store(size.as_u64(), Relaxed);
    }

    fn memory(&self) -> usize {
        self.size.load(Relaxed).clamp(MIN_MEMORY, MAX_MEMORY) as usize
    }

    /// If the disk has fallen behind, the tenants that filled the queue wait for it.
    pub fn add(&self, entry: Entry) {
        let mut queue = self.queue.lock();
        let must_wait = queue.batch.push(entry, self.memory()) || queue.closed;
        let is_first = queue.batch.entries.len() == 1;
        drop(queue);
        if must_wait {
            blocking(|| self.flush());
        } else if is_first {
            self.has_work.notify_one();
        }
    }

    pub fn close(&self) {
        self.queue.lock().closed = true;
        self.has_work.notify_one();
        self.flush();
    }

    pub fn keep_writing(&self) {
        loop {
            let is_behind = !self.unwritten.lock().is_empty();
            let mut queue = self.queue.lock();
            self.has_work.wait_while(&mut queue, |queue| queue.batch.entries.is_empty() && !queue.closed && !is_behind);
            if queue.closed {
                return;
            }
            drop(queue);
            std::thread::sleep(if is_behind { RETRY_AFTER } else { BATCH_TIME });
            self.flush();
        }
    }

    pub fn flush(&self) {
        let mut lines = self.unwritten.lock();
        let Batch { entries, .. } = std::mem::take(&mut self.queue.lock().batch);
        #[cfg(feature = "telemetry")]
        for Entry { tool, outcome, error, duration, .. } in entries.iter().filter(|entry| entry.is_call) {
            self.metrics.count(tool.as_ref().ok().map(|tool| tool.spec.name.as_str()), outcome, *error, *duration);
        }
        let (was_behind, path) = (!lines.is_empty(), self.files.current.display());
        if let Err(error) = entries.into_iter().try_for_each(|entry| entry.write(&mut lines)) {
            tracing::error!("audit records are lost: {error}");
        }
        if lines.is_empty() {
            return;
        }
        match self.files.append(&mut lines, self.size.load(Relaxed) / 2) {
            Ok(()) => lines.shrink_to_fit(),
            Err(_) if was_behind => {}
            Err(error) => {
                tracing::error!("audit records are lost unless {path} can be written before the host stops: {error}");
            }
        }
        if lines.len() > self.memory() {
            // To well under the limit, so that this is not needed again for every batch.
            let mut kept = Vec::new();
            if let Ok(lost) = thin(|| Ok(&lines[..]), self.memory() as u64 / 4 * 3, &mut kept) {
                tracing::error!("{lost} audit records are lost, as {path} still cannot be written");
                *lines = kept;
            }
        }
    }
}
