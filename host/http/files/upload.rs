//! `PUT`.

use super::conditions::etag;
use super::{FileRequest, entry, refuse};
use crate::files::{FileError, Kind, Stat, Upload};
use crate::http::caller::Caller;
use crate::http::input::broken_body;
use crate::http::lingering;
use crate::http::reply::{Handled, Refusal};
use crate::policy::FileAccess;
use crate::sources::builtin::transfer::{self, Stored};
use crate::tool::{ErrorKind, Result, TenantId};
use axum::Json;
use axum::body::{Body, HttpBody};
use axum::http::header::{CONTENT_ENCODING, CONTENT_RANGE, CONTENT_TYPE, ETAG, TRANSFER_ENCODING};
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use http_body_util::BodyExt;
use serde::Deserialize;
use std::time::Duration;
use tokio::time::timeout;

/// The part that is being written, and the next.
const BUFFER_BYTES: usize = 256 << 10;
/// An upload may take any time, but not stand still for this long.
const STALL_TIME: Duration = Duration::from_mins(1);

#[derive(Deserialize)]
pub(in crate::http) struct PutQuery {
    tenant: Option<TenantId>,
}

/// A request's body, and whether its client is sending it.
struct Arriving {
    body: Body,
    is_on_its_way: bool,
}

pub(in crate::http) async fn put(mut caller: Caller, PutQuery { tenant }: PutQuery, body: Body) -> Handled {
    let mut arriving =
        Arriving { body, is_on_its_way: lingering::is_on_its_way(&caller.head.method, &caller.head.headers) };
    let handled = match FileRequest::begin(&caller, tenant, FileAccess::Write) {
        Ok(mut request) => {
            let handled = store(&mut caller, &mut request, &mut arriving).await;
            request.finish(handled)
        }
        Err(refusal) => Err(refusal),
    };
    if handled.is_err() && arriving.is_on_its_way {
        let discarding = lingering::discard(arriving.body);
        tokio::spawn(async move { caller.host().in_share_of(&caller.charged_to, discarding).await });
    }
    handled
}

async fn store(caller: &mut Caller, request: &mut FileRequest, arriving: &mut Arriving) -> Handled {
    let FileRequest { call, path, conditions } = request;
    check_is_whole_file(&caller.head.headers)?;
    let _transfer = caller.holder.allowance.admit_transfer()?;
    caller.share.grow(BUFFER_BYTES)?;
    let expected = |found: Option<Stat>| conditions.allow_change(found.as_ref());
    let size = arriving.body.size_hint().lower();
    let mut upload = call.step(|call| transfer::begin_upload(call, path, size, &expected)).await.map_err(refuse)?;

    arriving.is_on_its_way = true;
    call.transferring(receive(caller, &mut arriving.body, &mut upload)).await??;
    caller.check_again().await?;

    let stored = call.step(|call| transfer::store(call, path, &upload, &expected)).await;
    let Stored { path, stat, created, folder } = stored.map_err(refuse)?;
    folder.sync().map_err(FileError::into_reason)?;
    let status = if created { StatusCode::CREATED } else { StatusCode::OK };
    Ok((status, [(ETAG, etag(&stat))], Json(entry(&path, Kind::File, Some(&stat)))).into_response())
}

/// A body that ends before its `Content-Length`, or without its last chunk, gives an error here.
async fn receive(caller: &Caller, body: &mut Body, upload: &mut Upload) -> Result<(), Refusal> {
    let stalled = |_| {
        let error = ErrorKind::Timeout.because("no more of the file came for a minute; send it again");
        Refusal::new(StatusCode::REQUEST_TIMEOUT, error)
    };
    while let Some(frame) = timeout(STALL_TIME, body.frame()).await.map_err(stalled)? {
        caller.check_again().await?;
        let bytes = frame.map_err(broken_body)?.into_data().unwrap_or_default();
        upload.write(bytes).await.map_err(FileError::into_reason)?;
    }
    Ok(upload.finish().await.map_err(FileError::into_reason)?)
}

/// Any of these would be stored as it came, which is not what its sender means.
fn check_is_whole_file(headers: &HeaderMap) -> Result<()> {
    let has = |name, is_wrong: fn(&str) -> bool| {
        let values = headers.get_all(name).into_iter();
        values.map(|value| String::from_utf8_lossy(value.as_bytes()).to_ascii_lowercase()).any(|it| is_wrong(&it))
    };
    let why = if has(CONTENT_RANGE, |_| true) {
        "a file cannot be sent in parts; send all of it, without Content-Range"
    } else if has(CONTENT_ENCODING, |it| it != "identity") || has(TRANSFER_ENCODING, |it| it != "chunked") {
        "an upload is not decoded; send the file's own bytes, without Content-Encoding"
    } else if has(CONTENT_TYPE, |it| it.starts_with("multipart/form-data")) {
        "the body is a multipart form; send the file's own bytes as the body, as `curl -T` does"
    } else {
        return Ok(());
    };
    Err(ErrorKind::InvalidInput.because(why))
}
