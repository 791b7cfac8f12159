//! `GET` and `HEAD`.

use super::conditions::{etag, modified};
use super::{FileRequest, entry, refuse};
use crate::broker::DirectCall;
use crate::files::{FileError, Stat};
use crate::http::ServerState;
use crate::http::caller::{Caller, authenticate};
use crate::http::input::Nothing;
use crate::http::reply::{self, Handled, Refusal};
use crate::policy::FileAccess;
use crate::sources::builtin::transfer::{self, Found, Listed, Listing, OpenedFile, Page};
use crate::tool::{ErrorKind, TenantId};
use axum::body::{Body, Bytes};
use axum::http::header::{
    ACCEPT_RANGES, CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_RANGE, CONTENT_SECURITY_POLICY, CONTENT_TYPE, ETAG,
    IF_RANGE, LAST_MODIFIED, RANGE,
};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use http_range::{HttpRange, HttpRangeParseError};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};
use std::convert::Infallible;
use std::ops::Range;
use std::time::Duration;
use tokio::sync::{OwnedSemaphorePermit, mpsc};

/// Small enough to be still in the processor's cache when it is sent.
const PART_BYTES: u64 = 256 << 10;
/// One that is nearly sent, one behind it in the connection, and one that is ready.
const PARTS_HELD: u64 = 3;
/// A connection has room again only once megabytes have drained, which takes a slow client minutes.
const STALL_TIME: Duration = Duration::from_mins(10);
const MAX_PAGE: usize = 1000;
const ESCAPED_IN_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

#[derive(Deserialize)]
pub(in crate::http) struct GetQuery {
    tenant: Option<TenantId>,
    #[serde(default)]
    search: String,
    #[serde(default)]
    after: String,
    limit: Option<usize>,
}

/// The body of a reply whose head is ready.
struct Download {
    opened: OpenedFile,
    range: Range<u64>,
    _transfer: Option<OwnedSemaphorePermit>,
}

pub(in crate::http) async fn get(mut caller: Caller, query: GetQuery, _: Nothing) -> Handled {
    let GetQuery { tenant, search, after, limit } = query;
    let page = Page { search, after, limit: limit.unwrap_or(MAX_PAGE) };
    if !(1..=MAX_PAGE).contains(&page.limit) {
        return Err(ErrorKind::InvalidInput.because(format!("`limit` is 1 to {MAX_PAGE}")).into());
    }
    let mut request = FileRequest::begin(&caller, tenant, FileAccess::Read)?;
    match prepare(&mut caller, &mut request, page).await {
        Ok((response, Some(download))) => Ok(download.start(caller, request.call, response)),
        whole => request.finish(whole.map(|(response, _)| caller.share.cover(response))),
    }
}

async fn prepare(
    caller: &mut Caller,
    FileRequest { call, path, conditions }: &mut FileRequest,
    page: Page,
) -> Result<(Response, Option<Download>), Refusal> {
    let opened = match call.step(|call| transfer::find(call, path, page)).await.map_err(refuse)? {
        Found::Folder(listing) => return Ok((list(listing)?, None)),
        Found::File(opened) => opened,
    };
    let (stat, tag) = (opened.stat, etag(&opened.stat));
    if !conditions.is_as_known(Some(&stat)) {
        return Err(refuse(transfer::unexpected(&opened.path, Some(stat))));
    }
    if conditions.is_cached(&stat) {
        return Ok(((StatusCode::NOT_MODIFIED, [(ETAG, tag)]).into_response(), None));
    }
    let part = wanted_part(&caller.head, &tag, stat.size)?;
    let range = part.clone().unwrap_or(0..stat.size);
    let length = range.end - range.start;
    let headers = [
        // Whatever the file holds, no browser shows it as a page of this origin.
        (CONTENT_TYPE, "application/octet-stream".into()),
        (CONTENT_DISPOSITION, attachment(opened.path.name())),
        (CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'".into()),
        (CONTENT_LENGTH, length.to_string()),
        (ACCEPT_RANGES, "bytes".into()),
        (LAST_MODIFIED, httpdate::fmt_http_date(modified(&stat))),
        (ETAG, tag),
    ];
    let status = if part.is_some() { StatusCode::PARTIAL_CONTENT } else { StatusCode::OK };
    let extent = part.map(|part| [(CONTENT_RANGE, format!("bytes {}-{}/{}", part.start, part.end - 1, stat.size))]);
    let response = (status, extent, headers, ()).into_response();
    if caller.head.method == Method::HEAD {
        return Ok((response, None));
    }
    let transfer = (length > PART_BYTES).then(|| caller.holder.allowance.admit_transfer()).transpose()?;
    caller.share.grow(length.min(PARTS_HELD * PART_BYTES) as usize)?;
    Ok((response, Some(Download { opened, range, _transfer: transfer })))
}

fn list(Listing { path, entries, next_after }: Listing) -> Handled {
    let entries: Value = entries.iter().map(|Listed { path, kind, stat }| entry(path, *kind, stat.as_ref())).collect();
    reply::ok(json!({"path": path.to_string(), "entries": entries, "next_after": next_after}))
}

/// `None` for the whole file, which is a right reply to several ranges too. A date in `If-Range` is too coarse to count.
fn wanted_part(Parts { method, headers, .. }: &Parts, tag: &str, size: u64) -> Result<Option<Range<u64>>, Refusal> {
    let applies = method == Method::GET && headers.get(IF_RANGE).is_none_or(|known| known == tag);
    let Some(asked) = headers.get(RANGE).filter(|_| applies) else { return Ok(None) };
    match HttpRange::parse_bytes(asked.as_bytes(), size).as_deref() {
        Ok(&[HttpRange { start, length: length @ 1.. }]) => Ok(Some(start..start + length)),
        Err(HttpRangeParseError::NoOverlap) => {
            let error = ErrorKind::InvalidInput.because(format!("the file has {size} bytes; ask for a range in them"));
            Err(Refusal::new(StatusCode::RANGE_NOT_SATISFIABLE, error)
                .with_header(CONTENT_RANGE, format!("bytes */{size}")))
        }
        _ => Ok(None),
    }
}

/// RFC 6266, with a plain name for clients that know no other.
fn attachment(name: &str) -> String {
    let plain = name.replace(|it: char| !it.is_ascii_alphanumeric() && !" .-_()".contains(it), "_");
    format!("attachment; filename=\"{plain}\"; filename*=UTF-8''{}", utf8_percent_encode(name, ESCAPED_IN_NAME))
}

impl Download {
    /// A task of its own reads the file, as nothing polls a body whose client has stopped reading.
    fn start(self, caller: Caller, call: DirectCall, response: Response) -> Response {
        let Caller { server, head, share, charged_to, .. } = caller;
        let ((sender, mut receiver), connection) = (mpsc::channel(1), share.closer());
        tokio::spawn(async move {
            let sending = server.host.in_share_of(&charged_to, self.send(&server, &head, &sender));
            let sent = call.transferring(sending).await.unwrap_or_else(|stopped| Err(stopped.kind));
            // The status is long gone, so only a body that is too short can tell of a failure.
            if sent.is_err() {
                connection.cancel();
            }
            call.finish(sent.err());
        });
        let parts = futures::stream::poll_fn(move |cx| receiver.poll_recv(cx).map(|it| it.map(Ok::<_, Infallible>)));
        share.cover(response.map(|_| Body::from_stream(parts)))
    }

    async fn send(self, server: &ServerState, head: &Parts, sender: &mpsc::Sender<Bytes>) -> Result<(), ErrorKind> {
        let (OpenedFile { file, stat, .. }, mut range) = (&self.opened, self.range.clone());
        let failed = |error: FileError| error.into_reason().kind;
        while !range.is_empty() {
            let room = tokio::time::timeout(STALL_TIME, sender.reserve()).await.map_err(|_| ErrorKind::Timeout)?;
            let room = room.map_err(|_| ErrorKind::Cancelled)?;
            authenticate(server, head).await.map_err(|refusal| refusal.kind())?;
            let bytes = file.read(range.start, (range.end - range.start).min(PART_BYTES) as usize).map_err(failed)?;
            if bytes.is_empty() || has_changed(stat, &file.stat().map_err(failed)?) {
                return Err(ErrorKind::Conflict);
            }
            range.start += bytes.len() as u64;
            room.send(bytes);
        }
        Ok(())
    }
}

/// A file that is replaced or deleted loses a link, which moves its `changed` but leaves its contents.
fn has_changed(then: &Stat, now: &Stat) -> bool {
    (then.size, then.modified) != (now.size, now.modified) || then.changed != now.changed && then.links == now.links
}
