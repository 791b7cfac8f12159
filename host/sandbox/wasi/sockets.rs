//! Sockets are linked, so that components built with default settings load, and denied.

use super::Guest;
use crate::tool::ErrorKind;
use wasmtime::component::Linker;
use wasmtime_wasi::p2::bindings::sockets::{ip_name_lookup, tcp_create_socket, udp_create_socket};
use wasmtime_wasi::sockets::{WasiSockets, WasiSocketsCtxView, WasiSocketsView};

pub(super) fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    tcp_create_socket::add_to_linker::<_, WasiSockets>(linker, refused_sockets)?;
    udp_create_socket::add_to_linker::<_, WasiSockets>(linker, refused_sockets)?;
    ip_name_lookup::add_to_linker::<_, WasiSockets>(linker, refused_sockets)
}

/// The stock context does the refusing. This notes why.
fn refused_sockets(guest: &mut Guest) -> WasiSocketsCtxView<'_> {
    let reason =
        "plugins cannot use sockets or look up names; make requests through wasi:http, as the SDKs' clients do";
    guest.frame().refusals.note(None, ErrorKind::Denied.because(reason));
    guest.sockets()
}
