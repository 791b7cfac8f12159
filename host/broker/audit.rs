//! One line for each call, in a log of bounded size that several processes can share.
//!
//! Calls only queue their records. A thread formats and writes them in batches.

use super::telemetry;
use crate::call::{Run, Served, Stop};
use crate::policy::Project;
use crate::tool::text::clipped;
use crate::tool::{Answer, Error, ErrorKind, Outcome, Output, Refusals, RunId, TenantId, blocking};
use bytesize::ByteSize;
use parking_lot::{Condvar, Mutex};
use serde::Serialize;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

/// The most that a killed host loses.
const BATCH_TIME: Duration = Duration::from_millis(20);
/// If the disk falls this far behind, calls wait for it.
const MAX_QUEUED: usize = 50_000;
/// About that many records are kept while the file cannot be written.
const MAX_UNWRITTEN_BYTES: usize = 16 << 20;
const RETRY_AFTER: Duration = Duration::from_secs(1);

pub(super) struct Audit(Arc<Log>);

struct Log {
    path: PathBuf,
    queue: Mutex<Queue>,
    has_work: Condvar,
    size: Mutex<ByteSize>,
    /// Whole lines. Held while writing, which keeps batches in order.
    unwritten: Mutex<Vec<u8>>,
    #[cfg(feature = "telemetry")]
    metrics: telemetry::Metrics,
}

#[derive(Default)]
struct Queue {
    entries: Vec<Entry>,
    closed: bool,
}

struct Entry {
    time: SystemTime,
    duration: Duration,
    run: RunId,
    tenant: TenantId,
    /// The name alone, if no such tool was found.
    tool: Result<Arc<Served>, Box<str>>,
    caller: Option<Arc<Served>>,
    credential: Option<Box<str>>,
    /// What the person did, and who that was.
    answer: Option<(&'static str, Box<str>)>,
    outcome: &'static str,
    error: Option<ErrorKind>,
    refusals: Vec<Error>,
}

/// The record of a call under way. If it is dropped unfinished, the call was cancelled.
pub(super) struct Record {
    log: Arc<Log>,
    began: Instant,
    entry: Option<Entry>,
    pub span: tracing::Span,
    /// Present once the tool has begun to run.
    pub refusals: Option<Arc<Refusals>>,
}

impl Audit {
    pub fn start(project: &Project, size: ByteSize) -> io::Result<Self> {
        let (path, size) = (project.private("audit.jsonl"), Mutex::new(size));
        let log = Arc::new(Log {
            path,
            size,
            unwritten: Mutex::default(),
            queue: Mutex::default(),
            has_work: Condvar::new(),
            #[cfg(feature = "telemetry")]
            metrics: telemetry::Metrics::new(),
        });
        let writer = log.clone();
        std::thread::Builder::new().name("witfold-audit".into()).spawn(move || writer.keep_writing())?;
        Ok(Self(log))
    }

    pub fn set_size(&self, size: ByteSize) {
        *self.0.size.lock() = size;
    }

    pub fn begin(&self, run: &Run, name: &str, caller: Option<Arc<Served>>) -> Record {
        let name = clipped(name, 128);
        let span = telemetry::begin(run, &name, caller.is_some());
        let entry = Entry {
            time: SystemTime::now(),
            duration: Duration::ZERO,
            run: run.id,
            tenant: run.context.tenant.clone(),
            tool: Err(name.into()),
            caller,
            credential: run.context.credential.clone(),
            answer: None,
            outcome: "failed",
            error: Some(ErrorKind::Cancelled),
            refusals: Vec::new(),
        };
        Record { log: self.0.clone(), began: Instant::now(), entry: Some(entry), span, refusals: None }
    }

    pub fn flush(&self) {
        self.0.flush();
    }
}

impl Drop for Audit {
    fn drop(&mut self) {
        self.0.queue.lock().closed = true;
        self.0.has_work.notify_one();
        self.0.flush();
    }
}

impl Record {
    pub fn set_answer(&mut self, run: &Run, answer: &Answer) {
        if let Some(entry) = &mut self.entry {
            entry.answer = run.answered_by.clone().map(|by| (answer.verb(), by));
        }
    }

    pub fn has_run(&self) -> bool {
        self.refusals.is_some()
    }

    pub fn set_tool(&mut self, tool: &Arc<Served>) {
        self.span.record("gen_ai.tool.description", tool.spec.description.as_str());
        if let Some(entry) = &mut self.entry {
            entry.tool = Ok(tool.clone());
        }
    }

    pub fn finish(self, outcome: &Outcome) {
        match outcome {
            Outcome::Done { .. } => self.end("done", None),
            Outcome::Failed { error, .. } => self.end("failed", Some(error.kind)),
            Outcome::Waiting { .. } => self.end("waiting", None),
        }
    }

    pub fn finish_nested(self, ended: &Result<Output, Stop>) {
        match ended {
            Ok(_) => self.end("done", None),
            Err(Stop::Failed(error)) => self.end("failed", Some(error.kind)),
            Err(Stop::Waiting(_)) => self.end("waiting", None),
        }
    }

    fn end(mut self, outcome: &'static str, error: Option<ErrorKind>) {
        if let Some(entry) = &mut self.entry {
            (entry.outcome, entry.error) = (outcome, error);
        }
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let Some(mut entry) = self.entry.take() else { return };
        telemetry::end(&self.span, entry.outcome, entry.error);
        entry.duration = self.began.elapsed();
        entry.refusals = self.refusals.as_ref().map(|refusals| refusals.reasons()).unwrap_or_default();
        let mut queue = self.log.queue.lock();
        queue.entries.push(entry);
        let (queued, closed) = (queue.entries.len(), queue.closed);
        drop(queue);
        if closed || queued >= MAX_QUEUED {
            blocking(|| self.log.flush());
        } else if queued == 1 {
            self.log.has_work.notify_one();
        }
    }
}

impl Log {
    fn keep_writing(&self) {
        loop {
            let is_behind = !self.unwritten.lock().is_empty();
            let mut queue = self.queue.lock();
            self.has_work.wait_while(&mut queue, |queue| queue.entries.is_empty() && !queue.closed && !is_behind);
            if queue.closed {
                return;
            }
            drop(queue);
            std::thread::sleep(if is_behind { RETRY_AFTER } else { BATCH_TIME });
            self.flush();
        }
    }

    fn flush(&self) {
        let mut lines = self.unwritten.lock();
        let entries = std::mem::take(&mut self.queue.lock().entries);
        #[cfg(feature = "telemetry")]
        for Entry { tool, outcome, error, duration, .. } in &entries {
            self.metrics.count(tool.as_ref().ok().map(|tool| tool.spec.name.as_str()), outcome, *error, *duration);
        }
        let (was_behind, path) = (!lines.is_empty(), self.path.display());
        if lines.len() > MAX_UNWRITTEN_BYTES && !entries.is_empty() {
            tracing::error!("{} audit records are lost, as {path} still cannot be written", entries.len());
        } else if let Err(error) = entries.iter().try_for_each(|entry| entry.write(&mut lines)) {
            tracing::error!("audit records are lost: {error}");
        }
        if lines.is_empty() {
            return;
        }
        let max_bytes = self.size.lock().as_u64() / 2;
        match self.append(&mut lines, max_bytes) {
            Ok(()) => lines.shrink_to_fit(),
            Err(_) if was_behind => {}
            Err(error) => {
                tracing::error!("audit records are lost unless {path} can be written before the host stops: {error}");
            }
        }
    }

    /// Takes what it has written out of `lines`. When the file would pass `max_bytes`, it replaces the
    /// older one and a new one is begun.
    fn append(&self, lines: &mut Vec<u8>, max_bytes: u64) -> io::Result<()> {
        let lock = File::create(self.path.with_extension("lock"))?;
        lock.lock()?;
        loop {
            let mut file = File::options().append(true).create(true).open(&self.path)?;
            let written = file.metadata()?.len();
            let ends = memchr::memchr_iter(b'\n', lines).map(|end| end + 1).enumerate();
            let fitting =
                ends.take_while(|&(index, end)| written + end as u64 <= max_bytes || (written, index) == (0, 0));
            let end = fitting.last().map_or(0, |(_, end)| end);
            // Half a line would spoil the next one too.
            file.write_all(&lines[..end]).inspect_err(|_| drop(file.set_len(written)))?;
            lines.drain(..end);
            if lines.is_empty() {
                return Ok(());
            }
            fs::rename(&self.path, self.path.with_extension("1.jsonl"))?;
        }
    }
}

impl Entry {
    fn write(&self, lines: &mut Vec<u8>) -> io::Result<()> {
        #[derive(Serialize)]
        struct Line<'e> {
            time: String,
            run: RunId,
            tenant: &'e TenantId,
            tool: &'e str,
            digest: Option<&'e str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            caller: Option<&'e str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            credential: Option<&'e str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            answer: Option<&'e str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            answered_by: Option<&'e str>,
            outcome: &'e str,
            #[serde(skip_serializing_if = "Option::is_none")]
            error: Option<ErrorKind>,
            duration_ms: f64,
            refusals: &'e [Error],
        }
        let line = Line {
            time: humantime::format_rfc3339_millis(self.time).to_string(),
            run: self.run,
            tenant: &self.tenant,
            tool: self.tool.as_ref().map_or_else(|name| &**name, |tool| &tool.spec.name),
            digest: self.tool.as_ref().ok().and_then(|tool| Some(tool.plugin.as_ref()?.digest.as_str())),
            caller: self.caller.as_ref().map(|caller| caller.spec.name.as_str()),
            credential: self.credential.as_deref(),
            answer: self.answer.as_ref().map(|(verb, _)| *verb),
            answered_by: self.answer.as_ref().map(|(_, by)| &**by),
            outcome: self.outcome,
            error: self.error,
            duration_ms: self.duration.as_micros() as f64 / 1000.0,
            refusals: &self.refusals,
        };
        serde_json::to_writer(&mut *lines, &line)?;
        lines.write_all(b"\n")
    }
}
