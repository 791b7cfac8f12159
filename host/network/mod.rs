//! Outgoing HTTP, and the credentials that the host adds to it.
//!
//! A request is sent whole and its response is read whole. That is what lets the host take an echoed
//! credential out however it is split, and record an exchange as one result.

mod client;
mod credentials;
mod exchanges;
mod own;
mod pools;
mod request;

pub(crate) use client::Network;
pub(crate) use credentials::Secrets;
pub(crate) use exchanges::{ExchangeId, Exchanges, Settled};
#[cfg(any(feature = "search", feature = "server"))]
pub(crate) use own::describe;
pub(crate) use own::host_client;
pub(crate) use request::{Caller, Request};

use crate::tool::Error;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// These types are recorded in journals, and so are part of the store's format.
pub(crate) type Exchanged = Result<Response, Failure>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Response {
    pub status: u16,
    pub headers: Vec<(String, Bytes)>,
    pub body: Bytes,
}

/// The guest sees the cause, and the caller the reason.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub cause: Cause,
    pub reason: Error,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Cause {
    Denied,
    Invalid,
    Unreachable,
    Broken,
    Timeout,
    TooLarge,
}

impl Cause {
    fn with(self, reason: Error) -> Failure {
        Failure { cause: self, reason }
    }
}
