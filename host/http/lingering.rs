//! Reads and drops the rest of an upload that is refused. Closing a connection with unread bytes resets it,
//! and a client that is still sending would then never see the refusal.

use axum::body::Body;
use axum::http::Method;
use axum::http::header::EXPECT;
use axum::http::request::Parts;
use http_body_util::BodyExt;
use std::time::Duration;

pub(super) const FOR_CALLER: Duration = Duration::from_secs(10);
/// For a request that has no share of the host, as its credential or its query is wrong.
pub(super) const FOR_STRANGER: Duration = Duration::from_secs(2);

/// Whether the client is sending an upload without having been asked to.
pub(super) fn is_on_its_way(head: &Parts) -> bool {
    head.method == Method::PUT && !head.headers.contains_key(EXPECT)
}

pub(super) async fn discard(mut body: Body, time: Duration) {
    let _ = tokio::time::timeout(time, async { while let Some(Ok(_)) = body.frame().await {} }).await;
}
