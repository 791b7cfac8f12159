//! What a caller asks for.

use crate::call::{OnProgress, Progress};
use crate::tool::Context;
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;

/// One call of one tool.
#[must_use]
pub struct Request {
    pub(super) tool: String,
    pub(super) input: Value,
    pub(crate) context: Context,
    pub(super) on_progress: Option<OnProgress>,
    pub(super) idempotency_key: Option<String>,
    /// A call that outlasts this is stored, and goes on by itself.
    pub(super) patience: Option<Duration>,
    pub(super) may_be_retry: bool,
}

impl Request {
    /// A call for the default tenant, with no context.
    pub fn new(tool: impl Into<String>, input: Value) -> Self {
        let (context, on_progress, idempotency_key, patience, may_be_retry) = Default::default();
        Self { tool: tool.into(), input, context, on_progress, idempotency_key, patience, may_be_retry }
    }

    /// Sets the tenant and everything else that the call carries.
    pub fn context(mut self, context: Context) -> Self {
        self.context = context;
        self
    }

    /// Makes a retry safe: of a tenant's calls with this key one runs, and all get its outcome for as
    /// long as the run is kept. The call then goes on even if its future is dropped.
    pub fn idempotency_key(mut self, key: impl Into<String>) -> Self {
        self.idempotency_key = Some(key.into());
        self
    }

    /// Is told of the tool's progress. It runs on the tool's thread, so it must not block.
    pub fn on_progress(self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.report_to(Some(Arc::new(report)))
    }

    pub(crate) fn report_to(self, on_progress: Option<OnProgress>) -> Self {
        Self { on_progress, ..self }
    }

    /// For a caller that retries without a key. An identical call of its own that has waited then stands for this one,
    /// until it has been given that call's end.
    pub(crate) fn by_model(self, patience: Option<Duration>) -> Self {
        Self { may_be_retry: true, patience, ..self }
    }
}
