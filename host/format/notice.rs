//! A notice in the outbox. A receiver gets it in this form too.

use crate::policy::NoticeKind;
use crate::tool::{ErrorKind, RunId, TenantId, WaitKind};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::time::SystemTime;

/// It has no wait's id, as that is enough to answer with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Notice {
    #[serde(rename = "type")]
    pub kind: NoticeKind,
    #[serde(rename = "timestamp", with = "humantime_serde")]
    pub at: SystemTime,
    #[serde(rename = "data")]
    pub facts: Facts,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Facts {
    #[serde(rename = "run")]
    pub run: RunId,
    #[serde(rename = "tenant")]
    pub tenant: TenantId,
    /// The tool that waits or, once the run has ended, the run's own.
    #[serde(rename = "tool")]
    pub tool: String,
    #[serde(rename = "caller")]
    pub caller: Option<String>,
    #[serde(rename = "kind", default, skip_serializing_if = "Option::is_none")]
    pub wait_kind: Option<WaitKind>,
    /// Which of the run's waits it is, from 1.
    #[serde(rename = "number", default, skip_serializing_if = "Option::is_none")]
    pub wait_number: Option<u32>,
    #[serde(rename = "expires_at", default, with = "humantime_serde", skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<SystemTime>,
    /// How the wait closed, or the run ended.
    #[serde(rename = "outcome", default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<String>,
    #[serde(rename = "error", default, skip_serializing_if = "Option::is_none")]
    pub error: Option<ErrorKind>,
    #[serde(rename = "by", default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// Only for a receiver whose table asks for it.
    #[serde(rename = "request", default, skip_serializing_if = "Option::is_none")]
    pub request: Option<Asked>,
}

/// What a wait shows of the caller's and the tool's own words.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Asked {
    #[serde(rename = "message")]
    pub message: String,
    #[serde(rename = "input_summary")]
    pub input_summary: String,
    /// `None` if it is too large.
    #[serde(rename = "input")]
    pub input: Option<Value>,
}
