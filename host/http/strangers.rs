//! What requests without a known credential may cost.
//!
//! Behind a proxy they all come from one address, and among them are health checks and good tokens
//! that have not been seen yet. So none is refused for the sake of the others: they are slowed.

use crate::tool::{ErrorKind, Result};
use axum::http::HeaderValue;
use axum::http::header::RETRY_AFTER;
use axum::response::Response;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;

/// A connection carries one request at a time, so this paces it. Health checks commonly get a second.
const DELAY: Duration = Duration::from_millis(500);
/// Unknown credentials that are checked at once.
const TURNS: usize = 2;
/// A failed check keeps its turn this many times as long again. So forgeries get half a core at most.
const REST_FACTOR: u32 = 3;
/// A check that took longer was waiting for the store, and not working.
const MAX_REST: Duration = Duration::from_millis(50);

pub(super) struct Strangers {
    replies: DefaultDirectRateLimiter,
    turns: Arc<Semaphore>,
}

impl Strangers {
    pub fn new(rate: NonZeroU32) -> Self {
        Self { replies: RateLimiter::direct(Quota::per_second(rate)), turns: Semaphore::new(TURNS).into() }
    }

    /// Over the rate, a reply is late but the same. A 429 would keep a client from renewing its token.
    pub async fn pace(&self, response: &mut Response) {
        if self.replies.check().is_err() {
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
            tokio::time::sleep(DELAY).await;
        }
    }

    /// Runs the costly check of a credential when its turn has come. `denied` means that it is a bad one.
    pub async fn check<T>(&self, check: impl FnOnce() -> Result<T>) -> Result<T> {
        let (turn, began) = (self.turns.clone().acquire_owned().await, Instant::now());
        let checked = check();
        if checked.as_ref().is_err_and(|error| error.kind == ErrorKind::Denied) {
            let rest = tokio::time::sleep((began.elapsed() * REST_FACTOR).min(MAX_REST));
            // In a task of its own, so that hanging up does not cut it short.
            tokio::spawn(async move { drop((rest.await, turn)) });
        }
        checked
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;

    /// On one thread, no rest ends before the test awaits.
    #[tokio::test]
    async fn only_a_failed_check_makes_the_next_one_wait() {
        let strangers = Strangers::new(NonZeroU32::MIN);
        let at_once = |result: Result<()>| strangers.check(|| result).now_or_never().is_some();
        assert!((0..10).all(|_| at_once(Ok(())) && at_once(Err(ErrorKind::Busy.because("the store is away")))));
        assert!((0..TURNS).all(|_| at_once(Err(ErrorKind::Denied.because("forged")))));
        assert!(!at_once(Ok(())));
        strangers.check(|| Ok(())).await.unwrap();
    }
}
