//! Sockets and HTTP are linked, so that components built with default settings load, and denied.

use super::Guest;
use crate::tool::ErrorKind;
use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::p2::bindings::sockets::{ip_name_lookup, tcp_create_socket, udp_create_socket};
use wasmtime_wasi::sockets::{WasiSockets, WasiSocketsCtxView, WasiSocketsView};
use wasmtime_wasi_http::p2::bindings::http::types::ErrorCode;
use wasmtime_wasi_http::p2::types::{HostFutureIncomingResponse, HostOutgoingRequest};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView};

/// For one set of headers, or one chunk of a body. Each handle that a guest holds may cost this much.
const BUFFER_BYTES: usize = 16 << 10;

pub(super) struct Http {
    settings: WasiHttpCtx,
    hooks: SendsNothing,
}

impl Default for Http {
    fn default() -> Self {
        let mut settings = WasiHttpCtx::new();
        settings.set_field_size_limit(BUFFER_BYTES);
        Self { settings, hooks: SendsNothing }
    }
}

pub(super) fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    tcp_create_socket::add_to_linker::<_, WasiSockets>(linker, refused_sockets)?;
    udp_create_socket::add_to_linker::<_, WasiSockets>(linker, refused_sockets)?;
    ip_name_lookup::add_to_linker::<_, WasiSockets>(linker, refused_sockets)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
    linker.instance("wasi:http/outgoing-handler@0.2.12")?.func_wrap("handle", refuse_request)
}

/// The stock context does the refusing. This notes why.
fn refused_sockets(guest: &mut Guest) -> WasiSocketsCtxView<'_> {
    guest
        .frame()
        .refusals
        .note(None, ErrorKind::Denied.because("plugins cannot use sockets or look up names, and no grant allows it"));
    guest.sockets()
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        self.asked();
        let Http { settings, hooks } = &mut self.wasi.http;
        WasiHttpCtxView { ctx: settings, hooks, table: &mut self.table }
    }
}

type Handled = Result<Resource<HostFutureIncomingResponse>, ErrorCode>;

/// Refuses at once and not through a future, whose timing would differ on replay.
fn refuse_request(
    mut store: StoreContextMut<Guest>,
    (request, _): (Resource<HostOutgoingRequest>, Option<Resource<RequestOptions>>),
) -> wasmtime::Result<(Handled,)> {
    let guest = store.data_mut();
    let request = guest.table.delete(request)?;
    let reason = ErrorKind::Denied.because("plugins cannot make HTTP requests, and no grant allows it");
    guest.frame().refusals.note(request.authority.as_deref(), reason);
    Ok((Err(ErrorCode::HttpRequestDenied),))
}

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

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        BUFFER_BYTES
    }
}
