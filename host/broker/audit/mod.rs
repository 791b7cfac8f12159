//! One line for each call, in a log of bounded size that several processes can share.
//!
//! Calls only queue their records. A thread formats and writes them in batches. Wherever room
//! runs out, the tenants that hold the most are the ones that wait or lose lines.

mod entry;
mod files;
mod log;
mod thinning;

use super::telemetry;
use crate::call::{Attempt, BoundTool, Stop};
use crate::format::run::{Phase, Run};
use crate::policy::{Project, Refusals};
use crate::support::text::clipped;
use crate::tool::{Approval, ErrorKind, Outcome, Output, Remembered, RunId, TenantId};
use bytesize::ByteSize;
use entry::{Entry, Terms};
use log::Log;
use std::io;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

/// For a refusal's message or a credential's name. A plugin or a caller can choose parts of those.
const MAX_TEXT_BYTES: usize = 512;
const MAX_NAME_BYTES: usize = 128;

pub(crate) struct Audit(Arc<Log>);

/// The record of a call under way. If it is dropped unfinished, the call was cancelled.
pub(crate) struct AuditRecord {
    log: Arc<Log>,
    began: Instant,
    entry: Option<Entry>,
    pub span: tracing::Span,
    /// Present once the tool has begun to run.
    pub refusals: Option<Arc<Refusals>>,
}

impl Audit {
    pub fn start(project: &Project, size: ByteSize) -> io::Result<Self> {
        let log = Arc::new(Log::new(project.private("audit.jsonl"), size));
        let writer = log.clone();
        std::thread::Builder::new().name("witfold-audit".into()).spawn(move || writer.keep_writing())?;
        Ok(Self(log))
    }

    pub fn set_size(&self, size: ByteSize) {
        self.0.set_size(size);
    }

    pub fn begin(&self, attempt: &Attempt, name: &str, caller: Option<Arc<BoundTool>>) -> AuditRecord {
        let name = clipped(name, MAX_NAME_BYTES);
        let span = telemetry::begin(attempt, &name, caller.is_some());
        let credential = attempt.context.credential.as_deref().map(shortened);
        let entry = Entry { caller, credential, ..Entry::cancelled(attempt.run, &attempt.context.tenant, &name) };
        AuditRecord { log: self.0.clone(), began: Instant::now(), entry: Some(entry), span, refusals: None }
    }

    /// For a run that was cancelled, expired or lost its host. No line may yet have the answer that it had.
    pub fn note_end_from_outside(&self, run: &Run) {
        let (outcome, error, cancelled_by) = match run.phase() {
            Phase::Failed { error, cancelled_by, .. } => {
                ("failed", Some(error.kind), cancelled_by.as_deref().map(shortened))
            }
            _ => ("done", None, None),
        };
        let answer = run.timeline.last_answer.as_ref().map(|(answer, by)| (answer.verb(), shortened(by)));
        let entry = Entry::cancelled(run.id, &run.tenant, &clipped(&run.tool, MAX_NAME_BYTES));
        self.0.add(Entry { is_call: false, outcome, error, cancelled_by, answer, ..entry });
    }

    pub fn note_revoked(&self, Remembered { id, run, tenant, tool, .. }: &Remembered, by: &str) {
        let terms = Terms { remembered: Some(id.clone()), revoked_by: Some(shortened(by)), ..Terms::default() };
        let entry = Entry::cancelled(*run, tenant, tool);
        self.0.add(Entry { is_call: false, outcome: "revoked", error: None, terms: Some(terms.into()), ..entry });
    }

    /// `deed` stands in the place of an outcome.
    pub fn note_about_tenant(&self, tenant: &TenantId, deed: &'static str) {
        let entry = Entry::cancelled(RunId::starting_at(SystemTime::now()), tenant, "");
        self.0.add(Entry { is_call: false, outcome: deed, error: None, ..entry });
    }

    pub fn flush(&self) {
        self.0.flush();
    }
}

impl Drop for Audit {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl AuditRecord {
    pub fn set_answer(&mut self, attempt: &Attempt) {
        let (Some(entry), Some(unspent)) = (&mut self.entry, &attempt.answer) else { return };
        let Approval { input, leave_out, remember } = &unspent.terms;
        entry.answer = Some((unspent.answer.verb(), shortened(&unspent.by)));
        let left_out = (!leave_out.is_empty()).then_some(leave_out.len());
        entry.terms = Some(Terms { edited: input.is_some(), left_out, remember: *remember, ..Terms::default() }.into());
    }

    /// For a call that an earlier yes covers.
    pub fn set_remembered(&mut self, Remembered { id, by, .. }: &Remembered) {
        if let Some(entry) = &mut self.entry {
            entry.answer = Some(("approved", shortened(by)));
            entry.terms = Some(Terms { remembered: Some(id.clone()), ..Terms::default() }.into());
        }
    }

    pub fn has_run(&self) -> bool {
        self.refusals.is_some()
    }

    pub fn set_tool(&mut self, tool: &Arc<BoundTool>) {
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

    pub fn set_repeats(&mut self, earlier: RunId) {
        if let Some(entry) = &mut self.entry {
            entry.repeats = Some(earlier);
        }
    }

    /// For a repeat whose caller does not wait for the outcome.
    pub fn finish_early(self) {
        self.end("waiting", None);
    }

    pub fn finish_nested(self, ended: &Result<Output, Stop>) {
        match ended {
            Ok(_) => self.end("done", None),
            Err(Stop::Failed(error) | Stop::NotNow(error)) => self.end("failed", Some(error.kind)),
            Err(Stop::Waiting(_)) => self.end("waiting", None),
        }
    }

    pub(super) fn end(mut self, outcome: &'static str, error: Option<ErrorKind>) {
        if let Some(entry) = &mut self.entry {
            (entry.outcome, entry.error) = (outcome, error);
        }
    }
}

impl Drop for AuditRecord {
    fn drop(&mut self) {
        let Some(mut entry) = self.entry.take() else { return };
        telemetry::end(&self.span, entry.outcome, entry.error);
        entry.duration = self.began.elapsed();
        let reasons = self.refusals.iter().flat_map(|refusals| refusals.reasons());
        entry.refusals = reasons.map(|reason| reason.kind.because(shortened(&reason.message))).collect();
        self.log.add(entry);
    }
}

fn shortened(text: &str) -> Box<str> {
    clipped(text, MAX_TEXT_BYTES).into()
}
