//! How much of the server one tenant's requests may take.

use super::reply::Refusal;
use crate::tool::ErrorKind;
use axum::http::StatusCode;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use std::num::NonZeroU32;
use std::sync::Arc;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A tenant's open requests may hold as much as this many of the largest bodies.
const BODIES: usize = 8;
/// What an open request counts for besides its body.
const REQUEST_BYTES: usize = 64 << 10;

/// The rate, and the size of the largest body.
pub(super) type Terms = (NonZeroU32, usize);

pub(super) struct Allowance {
    pub terms: Terms,
    requests: DefaultDirectRateLimiter,
    bytes: Arc<Semaphore>,
}

/// What one open request has taken.
pub(super) struct Share(OwnedSemaphorePermit);

impl Allowance {
    pub fn new(terms @ (rate, max_body): Terms) -> Self {
        let bytes = Semaphore::new(max_body.saturating_mul(BODIES).min(Semaphore::MAX_PERMITS));
        Self { terms, requests: RateLimiter::direct(Quota::per_second(rate)), bytes: bytes.into() }
    }

    pub fn admit(&self) -> Result<Share, Refusal> {
        self.requests.check().map_err(|_| {
            let rate = self.terms.0;
            too_many(format!("the tenant is over {rate} requests a second; slow down, or raise `rate` under [serve]"))
        })?;
        take(&self.bytes, REQUEST_BYTES).map(Share)
    }
}

impl Share {
    pub fn grow(&mut self, bytes: usize) -> Result<(), Refusal> {
        take(self.0.semaphore(), bytes).map(|more| self.0.merge(more))
    }
}

fn take(from: &Arc<Semaphore>, bytes: usize) -> Result<OwnedSemaphorePermit, Refusal> {
    let taken = from.clone().try_acquire_many_owned(bytes as u32);
    taken.map_err(|_| too_many("the tenant has too many or too large requests open; wait for some to end"))
}

pub(super) fn too_many(why: impl Into<String>) -> Refusal {
    Refusal::new(StatusCode::TOO_MANY_REQUESTS, ErrorKind::Busy.because(why))
}
