//! Reads and drops the rest of an upload that is refused. Closing a connection with unread bytes resets it,
//! and a client that is still sending would then never see the refusal.

use axum::body::{Body, Bytes, HttpBody};
use axum::http::header::EXPECT;
use axum::http::{HeaderMap, Method, Request};
use http_body_util::BodyExt;
use hyper::body::{Frame, SizeHint};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

const FOR_CALLER: Duration = Duration::from_secs(10);
/// For a request that has no share of the host, as its credential, route or query is wrong.
const FOR_STRANGER: Duration = Duration::from_secs(2);
/// A frame costs the same work whatever its size, so beyond the first ones a stranger's must have this much on average.
const LEAST_FRAME_BYTES: usize = 256;
const FIRST_FRAMES: usize = 1024;

/// Whether the client is sending an upload without having been asked to.
pub(super) fn is_on_its_way(method: &Method, headers: &HeaderMap) -> bool {
    method == Method::PUT && !headers.contains_key(EXPECT)
}

/// Whoever drops an upload's body from now on has the rest of it read.
pub(super) fn guard(request: Request<Body>) -> Request<Body> {
    if is_on_its_way(request.method(), request.headers()) { request.map(|it| Body::new(Guarded(it))) } else { request }
}

/// To be run in the share of the caller's tenant.
pub(super) async fn discard(mut body: Body) {
    let _ = tokio::time::timeout(FOR_CALLER, async { while let Some(Ok(_)) = body.frame().await {} }).await;
}

async fn discard_cheaply(mut body: Body, time: Duration) {
    let reading = async {
        let (mut frames, mut bytes) = (0, 0);
        while frames < FIRST_FRAMES + bytes / LEAST_FRAME_BYTES
            && let Some(Ok(frame)) = body.frame().await
        {
            (frames, bytes) = (frames + 1, bytes + frame.data_ref().map_or(0, Bytes::len));
        }
    };
    let _ = tokio::time::timeout(time, reading).await;
}

struct Guarded(Body);

impl HttpBody for Guarded {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        Pin::new(&mut self.0).poll_frame(cx)
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        if !self.0.is_end_stream() {
            tokio::spawn(discard_cheaply(std::mem::take(&mut self.0), FOR_STRANGER));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::StreamExt;
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    #[tokio::test]
    async fn a_body_of_tiny_frames_is_soon_given_up() {
        for (size, expected) in [(1, 1028), (1000, 10_000)] {
            let read = Arc::new(AtomicUsize::new(0));
            let counted = read.clone();
            let frames = futures::stream::iter(0..10_000).map(move |_| {
                counted.fetch_add(1, Relaxed);
                Ok::<_, axum::Error>(vec![0; size])
            });
            discard_cheaply(Body::from_stream(frames), Duration::MAX).await;
            assert_eq!(read.load(Relaxed), expected);
        }
    }
}
