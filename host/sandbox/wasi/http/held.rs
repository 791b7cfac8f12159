//! Bounds the requests and headers that the host holds for a guest.
//!
//! wasmtime-wasi-http limits one set of headers, but not their sum, and keeps a method or an
//! authority of any length. So every function that can enlarge one of them is wrapped here.

use super::{Guest, MAX_HEADER_BYTES, SharedBody};
use crate::network;
use crate::tool::ErrorKind;
use http::HeaderMap;
use std::any::Any;
use wasmtime::component::{LinkerInstance, Resource};
use wasmtime::{Result, bail};
use wasmtime_wasi_http::p2::HeaderResult;
use wasmtime_wasi_http::p2::bindings::http::types::{self as stock, HeaderError, HostFields, Method};
use wasmtime_wasi_http::p2::types::{HostOutgoingRequest, HostOutgoingResponse};
use wasmtime_wasi_http::{FieldMap, WasiHttpView};

/// For a method or an authority. No URL can be longer.
const MAX_PART_BYTES: usize = 64 << 10;
/// More than this never fit in a set of headers.
const MAX_VALUES: usize = MAX_HEADER_BYTES / 16;
/// Only what is held beyond this counts towards the call's memory. Real programs stay far below it.
const FREE_BYTES: u64 = 4 << 20;
/// One change adds 200 KiB at the most, so counting after each is not worth the walk.
const CHANGES_PER_COUNT: u32 = 16;
/// Besides its text. A fixed cost, as it must be the same on every host that replays the call.
const BYTES_PER_HEADER: usize = 320;

#[derive(Default)]
pub(super) struct Held {
    changes: u32,
    charged: u64,
}

type Fields = Resource<FieldMap>;
type Request = Resource<HostOutgoingRequest>;

pub(super) fn add_to_linker(types: &mut LinkerInstance<Guest>) -> Result<()> {
    types.func_wrap("[static]fields.from-list", |mut store, (entries,)| {
        let made = store.data_mut().http().from_list(entries);
        Ok((store.data_mut().changed_fields(made)?,))
    })?;
    types.func_wrap("[method]fields.append", |mut store, (fields, name, value)| {
        let appended = store.data_mut().http().append(fields, name, value);
        Ok((store.data_mut().changed_fields(appended)?,))
    })?;
    types.func_wrap("[method]fields.set", |mut store, (fields, name, mut values): (Fields, _, Vec<_>)| {
        // The stock function converts them all before it finds that they are too many.
        values.truncate(MAX_VALUES);
        let (guest, rep) = (store.data_mut(), fields.rep());
        let set = guest.http().set(fields, name, values).and_then(|()| guest.shrink_fields(rep));
        Ok((guest.changed_fields(set)?,))
    })?;
    types.func_wrap("[method]fields.delete", |mut store, (fields, name): (Fields, _)| {
        let (guest, rep) = (store.data_mut(), fields.rep());
        let deleted = guest.http().delete(fields, name).and_then(|()| guest.shrink_fields(rep));
        Ok((guest.changed_fields(deleted)?,))
    })?;
    types.func_wrap("[method]outgoing-request.set-method", |mut store, (request, method): (Request, Method)| {
        let (guest, bytes) = (store.data_mut(), method_bytes(&method));
        Ok((guest
            .set_part(bytes, |guest| stock::HostOutgoingRequest::set_method(&mut guest.http(), request, method))?,))
    })?;
    types.func_wrap("[method]outgoing-request.set-authority", |mut store, (request, text): (Request, _)| {
        let (guest, bytes) = (store.data_mut(), text_bytes(&text));
        Ok((guest
            .set_part(bytes, |guest| stock::HostOutgoingRequest::set_authority(&mut guest.http(), request, text))?,))
    })?;
    types.func_wrap("[method]outgoing-request.set-path-with-query", |mut store, (request, text): (Request, _)| {
        let (guest, bytes) = (store.data_mut(), text_bytes(&text));
        let set = |guest: &mut Guest| stock::HostOutgoingRequest::set_path_with_query(&mut guest.http(), request, text);
        Ok((guest.set_part(bytes, set)?,))
    })
}

impl Guest {
    fn changed_fields<T>(&mut self, result: HeaderResult<T>) -> Result<Result<T, HeaderError>> {
        self.count_held()?;
        match result {
            Ok(value) => Ok(Ok(value)),
            Err(error) => error.downcast().map(Err),
        }
    }

    /// A map keeps the room of what was taken out of it, which no count would see.
    fn shrink_fields(&mut self, rep: u32) -> HeaderResult<()> {
        let (fields, mut shrunk) = (self.table.get_mut(&Fields::new_borrow(rep))?, FieldMap::new_mutable(usize::MAX));
        for (name, value) in fields.iter() {
            shrunk.append_raw(name.clone(), value.clone())?;
        }
        shrunk.set_mutable(MAX_HEADER_BYTES);
        *fields = shrunk;
        Ok(())
    }

    fn set_part(
        &mut self,
        bytes: usize,
        set: impl FnOnce(&mut Self) -> Result<Result<(), ()>>,
    ) -> Result<Result<(), ()>> {
        if bytes > MAX_PART_BYTES {
            let reason = format!(
                "a request's method, host and path can each have {} KiB; send the data in its body",
                MAX_PART_BYTES >> 10
            );
            self.asked().frame().refusals.note(None, ErrorKind::Limit.because(reason));
            return Ok(Err(()));
        }
        let result = set(self)?;
        self.count_held().map(|()| result)
    }

    pub(super) fn count_held(&mut self) -> Result<()> {
        let held = &mut self.wasi.http.held;
        held.changes = (held.changes + 1) % CHANGES_PER_COUNT;
        if held.changes > 0 {
            return Ok(());
        }
        let bytes: usize = self.table.iter_mut().map(|resource| bytes_of(resource)).sum();
        let (due, charged) = ((bytes as u64).saturating_sub(FREE_BYTES), held.charged);
        if due < charged {
            self.return_memory(charged - due);
        } else if due > charged && !self.take_memory(due - charged) {
            bail!("it held too many HTTP requests and headers");
        }
        self.wasi.http.held.charged = due;
        Ok(())
    }
}

/// Incoming responses are left out, as `http_size` bounds them.
fn bytes_of(resource: &dyn Any) -> usize {
    if let Some(fields) = resource.downcast_ref::<FieldMap>() {
        header_bytes(fields)
    } else if let Some(response) = resource.downcast_ref::<HostOutgoingResponse>() {
        header_bytes(&response.headers)
    } else if let Some(request) = resource.downcast_ref::<HostOutgoingRequest>() {
        let url = text_bytes(&request.authority) + text_bytes(&request.path_with_query);
        method_bytes(&request.method) + url + header_bytes(&request.headers)
    } else if let Some(body) = resource.downcast_ref::<SharedBody>()
        && let Some((_, request)) = &body.lock().waiting
    {
        request_bytes(request)
    } else {
        0
    }
}

/// Without its body.
pub(super) fn request_bytes(request: &network::Request) -> usize {
    request.method.len() + request.authority.len() + request.path_with_query.len() + header_bytes(&request.headers)
}

fn header_bytes(headers: &HeaderMap) -> usize {
    headers.iter().map(|(name, value)| BYTES_PER_HEADER + name.as_str().len() + value.len()).sum()
}

fn method_bytes(method: &Method) -> usize {
    if let Method::Other(name) = method { name.len() } else { 0 }
}

fn text_bytes(text: &Option<String>) -> usize {
    text.as_ref().map_or(0, String::len)
}
