//! What is recorded of one call, and its line.

use crate::call::BoundTool;
use crate::tool::{Error, ErrorKind, Remember, RunId, TenantId};
use serde::Serialize;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub(super) struct Entry {
    pub time: SystemTime,
    pub duration: Duration,
    pub run: RunId,
    pub tenant: TenantId,
    /// The name alone, if no such tool was found.
    pub tool: Result<Arc<BoundTool>, Box<str>>,
    pub caller: Option<Arc<BoundTool>>,
    pub credential: Option<Box<str>>,
    /// What the person did, and who that was.
    pub answer: Option<(&'static str, Box<str>)>,
    pub terms: Option<Box<Terms>>,
    pub cancelled_by: Option<Box<str>>,
    /// The run that stood for this call.
    pub repeats: Option<RunId>,
    /// Otherwise it tells how a stored run ended between calls.
    #[cfg_attr(not(feature = "telemetry"), expect(dead_code))]
    pub is_call: bool,
    pub outcome: &'static str,
    pub error: Option<ErrorKind>,
    pub refusals: Vec<Error>,
}

/// What goes with a yes.
#[derive(Default, Serialize)]
pub(super) struct Terms {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub edited: bool,
    /// How many changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remember: Option<Remember>,
    /// The id of the earlier yes that is used or revoked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remembered: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revoked_by: Option<Box<str>>,
}

impl Entry {
    pub fn cancelled(run: RunId, tenant: &TenantId, tool: &str) -> Self {
        Self {
            time: SystemTime::now(),
            duration: Duration::ZERO,
            run,
            tenant: tenant.clone(),
            tool: Err(tool.into()),
            caller: None,
            credential: None,
            answer: None,
            terms: None,
            cancelled_by: None,
            repeats: None,
            is_call: true,
            outcome: "failed",
            error: Some(ErrorKind::Cancelled),
            refusals: Vec::new(),
        }
    }

    /// About how much memory it takes, queued or as a line.
    pub fn size(&self) -> usize {
        let names = [
            self.tool.as_ref().err(),
            self.credential.as_ref(),
            self.answer.as_ref().map(|(_, by)| by),
            self.cancelled_by.as_ref(),
        ];
        let messages = self.refusals.iter().map(|refusal| refusal.message.len());
        size_of::<Self>() + names.into_iter().flatten().map(|name| name.len()).chain(messages).sum::<usize>()
    }

    /// [`super::thinning`] finds a line's tenant by the order of these fields.
    pub fn write(&self, lines: &mut Vec<u8>) -> io::Result<()> {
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
            #[serde(flatten)]
            terms: Option<&'e Terms>,
            #[serde(skip_serializing_if = "Option::is_none")]
            cancelled_by: Option<&'e str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            repeats: Option<RunId>,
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
            terms: self.terms.as_deref(),
            cancelled_by: self.cancelled_by.as_deref(),
            repeats: self.repeats,
            outcome: self.outcome,
            error: self.error,
            duration_ms: self.duration.as_micros() as f64 / 1000.0,
            refusals: &self.refusals,
        };
        serde_json::to_writer(&mut *lines, &line)?;
        lines.write_all(b"\n")
    }
}
