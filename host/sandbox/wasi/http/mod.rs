//! `wasi:http`. Its plain data types are wasmtime-wasi-http's. Bodies on their way out and responses
//! on their way in are the host's own, as the timing of the stock ones would differ on replay.

mod body;
mod held;

use super::streams::Writer;
use super::{Guest, retype};
use crate::call::Frame;
use crate::format::journal::Event;
use crate::network::{Cause, ExchangeId, Failure, Request, Response};
use crate::support::text::clipped;
use async_trait::async_trait;
use body::{Body, BodySink, SharedBody};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use wasmtime::Result;
use wasmtime::component::{Linker, Resource, ResourceType};
use wasmtime_wasi::p2::{DynOutputStream, DynPollable, Pollable, subscribe};
use wasmtime_wasi_http::p2::bindings::http::types::{ErrorCode, Scheme};
use wasmtime_wasi_http::p2::body::{HostIncomingBody, HostOutgoingBody};
use wasmtime_wasi_http::p2::types::{HostFutureIncomingResponse, HostIncomingResponse, HostOutgoingRequest};
use wasmtime_wasi_http::{
    Error, FieldMap, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
};

const VERSION: &str = "0.2.12";
/// For one set of headers.
const MAX_HEADER_BYTES: usize = 16 << 10;

pub(super) struct Http {
    settings: WasiHttpCtx,
    hooks: SendsNothing,
    /// The bodies of requests that have not been handed over, by the request's handle.
    bodies: HashMap<u32, SharedBody>,
    requests: ExchangeId,
    /// The requests whose results the guest can still take.
    awaited: HashSet<ExchangeId>,
    bytes_written: Arc<AtomicU64>,
    held: held::Held,
}

impl Default for Http {
    fn default() -> Self {
        let mut settings = WasiHttpCtx::new();
        settings.set_field_size_limit(MAX_HEADER_BYTES);
        Self {
            settings,
            hooks: SendsNothing,
            bodies: HashMap::new(),
            requests: 0,
            awaited: HashSet::new(),
            bytes_written: Arc::default(),
            held: Default::default(),
        }
    }
}

struct PendingResponse {
    call: Arc<Frame>,
    id: ExchangeId,
    authority: String,
    is_taken: bool,
}

#[async_trait]
impl Pollable for PendingResponse {
    async fn ready(&mut self) {
        if !self.is_taken {
            self.call.exchanges.finished(self.id).await;
        }
    }
}

pub(super) fn add_to_linker(linker: &mut Linker<Guest>) -> Result<()> {
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
    let mut handler = linker.instance(&format!("wasi:http/outgoing-handler@{VERSION}"))?;
    handler.func_wrap("handle", |mut store, (request, options): (_, Option<Resource<RequestOptions>>)| {
        if let Some(ignored) = options {
            store.data_mut().table.delete(ignored)?;
        }
        Ok((store.data_mut().handle_request(request)?,))
    })?;
    let mut types = linker.instance(&format!("wasi:http/types@{VERSION}"))?;
    held::add_to_linker(&mut types)?;
    types.func_wrap("[method]outgoing-request.body", |mut store, (request,)| {
        Ok((store.data_mut().begin_body(&request)?,))
    })?;
    types
        .func_wrap("[method]outgoing-body.write", |mut store, (body,)| Ok((store.data_mut().body_stream(&body)?,)))?;
    types.func_wrap("[static]outgoing-body.finish", |mut store, (body, trailers)| {
        Ok((store.data_mut().finish_body(&body, trailers)?,))
    })?;
    types.func_wrap("[method]future-incoming-response.get", |mut store, (pending,)| {
        Ok((store.data_mut().take_response(&pending)?,))
    })?;
    types.func_wrap(
        "[method]future-incoming-response.subscribe",
        |mut store, (pending,): (Resource<HostFutureIncomingResponse>,)| {
            Ok::<(Resource<DynPollable>,), _>((subscribe(
                &mut store.data_mut().table,
                Resource::<PendingResponse>::new_borrow(pending.rep()),
            )?,))
        },
    )?;
    types.resource("outgoing-body", ResourceType::host::<HostOutgoingBody>(), |mut store, rep| {
        store.data_mut().abandon_body(rep)
    })?;
    types.resource("future-incoming-response", ResourceType::host::<HostFutureIncomingResponse>(), |mut store, rep| {
        store.data_mut().drop_response(rep)
    })
}

type Taken = Option<Result<Result<Resource<HostIncomingResponse>, ErrorCode>, ()>>;

impl Guest {
    fn handle_request(
        &mut self,
        handle: Resource<HostOutgoingRequest>,
    ) -> Result<Result<Resource<HostFutureIncomingResponse>, ErrorCode>> {
        let body = self.wasi.http.bodies.remove(&handle.rep());
        let made = self.table.delete(handle)?;
        let Ok(method) = TryInto::<http::Method>::try_into(made.method) else {
            return Ok(Err(ErrorCode::HttpRequestMethodInvalid));
        };
        let request = Request {
            method: method.to_string(),
            scheme: match made.scheme {
                Some(Scheme::Http) => "http".into(),
                Some(Scheme::Https) | None => "https".into(),
                Some(Scheme::Other(_)) => return Ok(Err(ErrorCode::HttpProtocolError)),
            },
            authority: made.authority.unwrap_or_default(),
            path_with_query: made.path_with_query.unwrap_or_default(),
            headers: http::HeaderMap::clone(&made.headers),
            body: Bytes::new(),
        };
        self.wasi.http.requests = self.wasi.http.requests.saturating_add(1);
        self.wasi.http.awaited.insert(self.wasi.http.requests);
        let pending = PendingResponse {
            call: self.call.frame.clone(),
            id: self.wasi.http.requests,
            authority: clipped(&request.authority, 256).into(),
            is_taken: false,
        };
        // A handle is used again, so its entry may be that of an earlier request that was dropped.
        let body = body.filter(|_| made.body.is_some()).unwrap_or_else(Body::finished_empty);
        if body.lock().is_abandoned {
            self.frame().exchanges.finish(pending.id, Err(abandoned()));
        } else {
            body.lock().waiting = Some((pending.id, request));
            self.send_if_complete(&body)?;
            // A request that waits for its body has a copy of headers that were shared until now.
            self.count_held()?;
        }
        Ok(Ok(retype(&self.table.push(pending)?)))
    }

    fn send_if_complete(&self, body: &SharedBody) -> Result<()> {
        if let Some((id, request)) = body.lock().take_request(self.frame())? {
            self.frame().send_request(id, request)?;
            self.forget_unless_awaited(id);
        }
        Ok(())
    }

    /// A guest can have any number of requests refused, so their results must not pile up.
    fn forget_unless_awaited(&self, id: ExchangeId) {
        if !self.wasi.http.awaited.contains(&id) {
            self.frame().exchanges.forget(id);
        }
    }

    fn drop_response(&mut self, rep: u32) -> Result<()> {
        let PendingResponse { id, .. } = self.table.delete(Resource::new_own(rep))?;
        self.wasi.http.awaited.remove(&id);
        self.frame().exchanges.forget(id);
        Ok(())
    }

    fn begin_body(
        &mut self,
        request: &Resource<HostOutgoingRequest>,
    ) -> Result<Result<Resource<HostOutgoingBody>, ()>> {
        if self.table.get_mut(request)?.body.replace(as_wasi_body(Bytes::new())).is_some() {
            return Ok(Err(()));
        }
        let body = SharedBody::default();
        self.wasi.http.bodies.insert(request.rep(), body.clone());
        Ok(Ok(retype(&self.table.push(body)?)))
    }

    fn body_stream(&mut self, body: &Resource<HostOutgoingBody>) -> Result<Result<Resource<DynOutputStream>, ()>> {
        let body = self.table.get::<SharedBody>(&retype(body))?.clone();
        if std::mem::replace(&mut body.lock().has_stream, true) {
            return Ok(Err(()));
        }
        let sink =
            BodySink { body, call: self.call.frame.clone(), bytes_written: self.wasi.http.bytes_written.clone() };
        Ok(Ok(self.table.push(Writer::boxed(sink))?))
    }

    fn finish_body(
        &mut self,
        body: &Resource<HostOutgoingBody>,
        trailers: Option<Resource<FieldMap>>,
    ) -> Result<Result<(), ErrorCode>> {
        let body = self.table.delete::<SharedBody>(retype(body))?;
        if let Some(trailers) = trailers {
            self.table.delete(trailers)?;
        }
        body.lock().is_finished = true;
        self.send_if_complete(&body).map(Ok)
    }

    /// A body that is dropped unfinished is never sent.
    fn abandon_body(&mut self, rep: u32) -> Result<()> {
        let body = self.table.delete(Resource::<SharedBody>::new_own(rep))?;
        let mut body = body.lock();
        body.is_abandoned = true;
        if let Some((id, _)) = body.waiting.take() {
            let call = self.frame();
            call.journal.record(Event::RequestAbandoned(id), || call.exchanges.finish(id, Err(abandoned())))?;
            self.forget_unless_awaited(id);
        }
        Ok(())
    }

    fn take_response(&mut self, pending: &Resource<HostFutureIncomingResponse>) -> Result<Taken> {
        let pending = self.table.get_mut::<PendingResponse>(&retype(pending))?;
        if pending.is_taken {
            return Ok(Some(Err(())));
        }
        let Some(exchanged) = pending.call.take_response(pending.id, &pending.authority)? else { return Ok(None) };
        pending.is_taken = true;
        Ok(Some(Ok(match exchanged {
            Err(failure) => Err(failure.cause.into()),
            Ok(Response { status, headers, body }) => {
                let headers = headers.into_iter().filter_map(|(name, value)| {
                    Some((name.parse().ok()?, http::HeaderValue::from_maybe_shared(value).ok()?))
                });
                let headers = FieldMap::new_immutable(
                    &mut self.wasi.http.hooks,
                    headers.collect::<Vec<(http::HeaderName, _)>>().into_iter().collect(),
                );
                Ok(self.table.push(HostIncomingResponse {
                    status,
                    headers,
                    body: Some(HostIncomingBody::new(as_wasi_body(body))),
                })?)
            }
        })))
    }
}

fn abandoned() -> Failure {
    let reason = crate::tool::Error::tool("a request was not sent, as its body was dropped unfinished");
    Failure { cause: Cause::Broken, reason }
}

fn as_wasi_body(bytes: Bytes) -> WasiBody {
    Full::new(bytes).map_err(|never| match never {}).boxed_unsync()
}

impl From<Cause> for ErrorCode {
    fn from(cause: Cause) -> Self {
        match cause {
            Cause::Denied => Self::HttpRequestDenied,
            Cause::Invalid => Self::HttpRequestUriInvalid,
            Cause::Unreachable => Self::DestinationUnavailable,
            Cause::Broken => Self::HttpResponseIncomplete,
            Cause::Timeout => Self::HttpResponseTimeout,
            Cause::TooLarge => Self::HttpResponseBodySize(None),
        }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        self.asked();
        let Http { settings, hooks, .. } = &mut self.wasi.http;
        WasiHttpCtxView { ctx: settings, hooks, table: &mut self.table }
    }
}

/// wasmtime-wasi-http wants a sender, which the functions above leave no way to reach.
struct SendsNothing;

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

impl WasiHttpHooks for SendsNothing {
    fn send_request(
        &mut self,
        _: http::Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Pending<()>,
    ) -> Pending<(http::Response<WasiBody>, Pending<()>)> {
        Box::new(async { Err(Error::HttpRequestDenied) })
    }

    /// For the body of a response, which only a server would send.
    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        MAX_HEADER_BYTES
    }
}
