//! How much of the server one tenant's requests may take.

use super::places::Claim;
use super::reply::{Refusal, too_many};
use crate::policy::Limit;
use crate::share::{Amount, Held};
use crate::tool::ErrorKind;
use crate::tool::foreign::mend;
use crate::tool::json::VALUE_BYTES;
use axum::body::{Body, Bytes, HttpBody};
use axum::http::header::CONTENT_LENGTH;
use axum::response::Response;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use http_body_util::BodyExt;
use std::num::NonZeroU32;
use std::sync::Arc;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

/// A tenant's open requests may hold as much as this many of the largest bodies.
const BODIES: usize = 8;
/// What an open request counts for besides its body.
const REQUEST_BYTES: usize = 64 << 10;

/// A whole body of this size is no more than its connection holds anyway.
const SMALL_BYTES: usize = 1024;
const MAX_SESSIONS: usize = 2000;
/// A session keeps its handshake, so it counts once more for each time that this fits in there.
const HANDSHAKE_BYTES: usize = 32 << 10;
/// Uploads and large downloads. Each holds a descriptor and buffers for as long as its client likes.
const MAX_TRANSFERS: usize = 64;

/// The rate, and the size of the largest body.
pub(super) type Terms = (NonZeroU32, Limit<usize>);

pub(super) struct Allowance {
    pub terms: Terms,
    requests: DefaultDirectRateLimiter,
    bytes: Arc<Semaphore>,
    sessions: Arc<Semaphore>,
    transfers: Arc<Semaphore>,
}

/// What one open request has taken.
pub(super) struct Share {
    bytes: OwnedSemaphorePermit,
    /// Its part of what the whole host allows.
    held: Held,
    connection: Claim,
}

impl Allowance {
    pub fn new(terms: Terms) -> Self {
        let (rate, max_body) = (terms.0, terms.1.value);
        let bytes = Semaphore::new(max_body.saturating_mul(BODIES).min(Semaphore::MAX_PERMITS));
        Self {
            terms,
            requests: RateLimiter::direct(Quota::per_second(rate)),
            bytes: bytes.into(),
            sessions: Semaphore::new(MAX_SESSIONS).into(),
            transfers: Semaphore::new(MAX_TRANSFERS).into(),
        }
    }

    pub fn admit(&self, connection: Claim, held: Held) -> Result<Share, Refusal> {
        self.requests.check().map_err(|_| {
            let rate = self.terms.0;
            too_many(format!("the tenant is over {rate} requests a second; slow down, or raise `rate` under [serve]"))
        })?;
        Ok(Share { bytes: take(&self.bytes, REQUEST_BYTES)?, held, connection })
    }

    pub fn admit_session(&self, handshake: &[u8]) -> Result<OwnedSemaphorePermit, Refusal> {
        let weight = 1 + (handshake.len() + mend(handshake).values * VALUE_BYTES) / HANDSHAKE_BYTES;
        self.sessions.clone().try_acquire_many_owned(weight as u32).map_err(|_| {
            too_many(format!(
                "the tenant has {MAX_SESSIONS} MCP sessions, or fewer with large handshakes; end some with DELETE"
            ))
        })
    }

    pub fn admit_transfer(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        self.transfers.clone().try_acquire_owned().map_err(|_| {
            too_many(format!("the tenant has {MAX_TRANSFERS} uploads and downloads under way; wait for some to end"))
        })
    }

    /// Whether forgetting it would let the tenant take more than its share.
    pub fn is_in_use(self: &Arc<Self>) -> bool {
        [Arc::strong_count(self), Arc::strong_count(&self.bytes), Arc::strong_count(&self.sessions)] != [1; 3]
    }

    /// What the body will take once it is parsed, beyond its length.
    pub fn parsed_size(&self, body: &[u8]) -> Result<usize, Refusal> {
        let (most, values) = (
            self.terms.1.value * (BODIES / 2) / VALUE_BYTES,
            if body.len() > REQUEST_BYTES / 8 { mend(body).values } else { 0 },
        );
        if values > most {
            let why = format!("the body has over {most} JSON values; send fewer, or raise {}", self.terms.1.setting);
            return Err(ErrorKind::Limit.because(why).into());
        }
        Ok(values * VALUE_BYTES)
    }
}

impl Share {
    pub fn grow(&mut self, bytes: usize) -> Result<(), Refusal> {
        take(self.bytes.semaphore(), bytes).map(|more| self.bytes.merge(more))?;
        if self.bytes.num_permits() < REQUEST_BYTES + SMALL_BYTES || self.held.try_grow(Amount::bytes(bytes as u64)) {
            return Ok(());
        }
        Err(too_many("the host has no memory for the tenant's request now; try again, or raise `memory` under [host]"))
    }

    /// Cancelling it closes the request's connection.
    pub fn closer(&self) -> CancellationToken {
        self.connection.closer()
    }

    /// Gives up the memory that has been counted so far, for work that can outlast the request.
    pub fn hand_over(&mut self) -> Option<OwnedSemaphorePermit> {
        self.bytes.split(self.bytes.num_permits())
    }

    /// Makes a large reply or a stream count against the tenant until the client has read it.
    pub fn cover(self, mut response: Response) -> Response {
        match response.body().size_hint().exact() {
            Some(length) if length < REQUEST_BYTES as u64 => return response,
            Some(length) => drop(response.headers_mut().insert(CONTENT_LENGTH, length.into())),
            None => {}
        }
        // It is too late to refuse, so this takes what is left.
        let share = Arc::new(self);
        let hold = move |bytes: Bytes| {
            let left = share.bytes.semaphore();
            let taken = take(left, bytes.len().min(left.available_permits()));
            Bytes::from_owner(Unsent { bytes, _taken: (share.clone(), taken.ok()) })
        };
        response.map(|body| Body::new(body.map_frame(move |frame| frame.map_data(&hold))))
    }
}

struct Unsent {
    bytes: Bytes,
    _taken: (Arc<Share>, Option<OwnedSemaphorePermit>),
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

fn take(from: &Arc<Semaphore>, bytes: usize) -> Result<OwnedSemaphorePermit, Refusal> {
    let taken = from.clone().try_acquire_many_owned(bytes as u32);
    taken.map_err(|_| too_many("the tenant has too many or too large requests open; wait for some to end"))
}
