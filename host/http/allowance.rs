//! How much of the server one tenant's requests may take.

use super::places::Claim;
use super::reply::{Refusal, too_many};
use crate::tool::ErrorKind;
use axum::body::{Body, Bytes, HttpBody};
use axum::http::header::CONTENT_LENGTH;
use axum::response::Response;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use http_body_util::BodyExt;
use std::num::NonZeroU32;
use std::sync::Arc;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A tenant's open requests may hold as much as this many of the largest bodies.
const BODIES: usize = 8;
/// What an open request counts for besides its body.
const REQUEST_BYTES: usize = 64 << 10;

/// A parsed value takes this much, however short its text.
const VALUE_BYTES: usize = size_of::<serde_json::Value>();
const MAX_SESSIONS: usize = 2000;
/// A session keeps its handshake, so it counts once more for each time that this fits in there.
const HANDSHAKE_BYTES: usize = 32 << 10;

/// The rate, and the size of the largest body.
pub(super) type Terms = (NonZeroU32, usize);

pub(super) struct Allowance {
    pub terms: Terms,
    requests: DefaultDirectRateLimiter,
    bytes: Arc<Semaphore>,
    sessions: Arc<Semaphore>,
}

/// What one open request has taken.
pub(super) struct Share {
    bytes: OwnedSemaphorePermit,
    _connection: Claim,
}

impl Allowance {
    pub fn new(terms @ (rate, max_body): Terms) -> Self {
        let bytes = Semaphore::new(max_body.saturating_mul(BODIES).min(Semaphore::MAX_PERMITS));
        Self {
            terms,
            requests: RateLimiter::direct(Quota::per_second(rate)),
            bytes: bytes.into(),
            sessions: Semaphore::new(MAX_SESSIONS).into(),
        }
    }

    pub fn admit(&self, connection: Claim) -> Result<Share, Refusal> {
        self.requests.check().map_err(|_| {
            let rate = self.terms.0;
            too_many(format!("the tenant is over {rate} requests a second; slow down, or raise `rate` under [serve]"))
        })?;
        Ok(Share { bytes: take(&self.bytes, REQUEST_BYTES)?, _connection: connection })
    }

    pub fn admit_session(&self, handshake: &[u8]) -> Result<OwnedSemaphorePermit, Refusal> {
        let weight = 1 + (handshake.len() + count_values(handshake) * VALUE_BYTES) / HANDSHAKE_BYTES;
        self.sessions.clone().try_acquire_many_owned(weight as u32).map_err(|_| {
            too_many(format!(
                "the tenant has {MAX_SESSIONS} MCP sessions, or fewer with large handshakes; end some with DELETE"
            ))
        })
    }

    /// Whether forgetting it would let the tenant take more than its share.
    pub fn is_in_use(self: &Arc<Self>) -> bool {
        [Arc::strong_count(self), Arc::strong_count(&self.bytes), Arc::strong_count(&self.sessions)] != [1; 3]
    }

    /// What the body will take once it is parsed, beyond its length.
    pub fn parsed_size(&self, body: &[u8]) -> Result<usize, Refusal> {
        let (most, values) = (
            self.terms.1 * (BODIES / 2) / VALUE_BYTES,
            if body.len() > REQUEST_BYTES / 8 { count_values(body) } else { 0 },
        );
        if values > most {
            let why = format!("the body has over {most} JSON values; send fewer, or raise `input` under [limits]");
            return Err(ErrorKind::Limit.because(why).into());
        }
        Ok(values * VALUE_BYTES)
    }
}

impl Share {
    pub fn grow(&mut self, bytes: usize) -> Result<(), Refusal> {
        take(self.bytes.semaphore(), bytes).map(|more| self.bytes.merge(more))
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

/// Keys count too. Text that is not JSON gives some number, and fails to parse later.
fn count_values(mut json: &[u8]) -> usize {
    let mut count = 0;
    while !json.is_empty() {
        let (outside, quoted) = json.split_at(memchr::memchr(b'"', json).unwrap_or(json.len()));
        count += outside.iter().filter(|byte| matches!(byte, b',' | b':' | b'[')).count();
        json = quoted.get(1..).unwrap_or_default();
        while let Some(at) = memchr::memchr2(b'"', b'\\', json).or(json.len().checked_sub(1)) {
            let is_escape = json[at] == b'\\';
            json = json.get(at + 1 + usize::from(is_escape)..).unwrap_or_default();
            if !is_escape {
                break;
            }
        }
    }
    count
}

fn take(from: &Arc<Semaphore>, bytes: usize) -> Result<OwnedSemaphorePermit, Refusal> {
    let taken = from.clone().try_acquire_many_owned(bytes as u32);
    taken.map_err(|_| too_many("the tenant has too many or too large requests open; wait for some to end"))
}
