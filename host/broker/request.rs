//! What a caller asks for.

use crate::call::{OnProgress, Progress};
use crate::tool::Context;
use serde_json::Value;
use std::sync::Arc;

/// One call of one tool.
#[must_use]
pub struct Request {
    pub(super) tool: String,
    pub(super) input: Value,
    pub(super) context: Context,
    pub(super) on_progress: Option<OnProgress>,
    pub(super) idempotency_key: Option<String>,
}

impl Request {
    /// A call for the default tenant, with no context.
    pub fn new(tool: impl Into<String>, input: Value) -> Self {
        Self { tool: tool.into(), input, context: Context::default(), on_progress: None, idempotency_key: None }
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
}
