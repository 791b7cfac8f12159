//! How an HTTP exchange ended, in a journal or a snapshot.

use crate::tool::Error;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Counts a call's requests from 1, the same on every replay.
pub(crate) type ExchangeId = u32;
pub(crate) type Exchanged = Result<Response, Failure>;
/// The results that the guest had not taken when it began to wait.
pub(crate) type Settled = BTreeMap<ExchangeId, Exchanged>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Response {
    #[serde(rename = "status")]
    pub status: u16,
    #[serde(rename = "headers")]
    pub headers: Vec<(String, Bytes)>,
    #[serde(rename = "body")]
    pub body: Bytes,
}

/// The guest sees the cause, and the caller the reason.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    #[serde(rename = "cause")]
    pub cause: Cause,
    #[serde(rename = "reason")]
    pub reason: Error,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Cause {
    #[serde(rename = "Denied")]
    Denied,
    #[serde(rename = "Invalid")]
    Invalid,
    #[serde(rename = "Unreachable")]
    Unreachable,
    #[serde(rename = "Broken")]
    Broken,
    #[serde(rename = "Timeout")]
    Timeout,
    #[serde(rename = "TooLarge")]
    TooLarge,
}
