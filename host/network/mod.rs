//! Outgoing HTTP, and the credentials that the host adds to it.
//!
//! A request is sent whole and its response is read whole. That is what lets the host take an echoed
//! credential out however it is split, and record an exchange as one result.

mod budget;
mod client;
mod connector;
mod credentials;
mod decoding;
mod exchanges;
mod own;
mod pools;
mod proxy;
mod request;
mod route;
mod scrubbing;
mod spelling;
mod tenants;

pub(crate) use crate::format::network::{Cause, ExchangeId, Exchanged, Failure, Response, Settled};
pub(crate) use client::Network;
pub(crate) use exchanges::Exchanges;
pub(crate) use own::describe;
pub(crate) use own::host_client;
pub(crate) use proxy::check_proxy_variables;
pub(crate) use request::{Caller, Request};
pub(crate) use scrubbing::{Scrubber, Secrets};

use crate::tool::Error;

impl Cause {
    fn with(self, reason: Error) -> Failure {
        Failure { cause: self, reason }
    }
}
