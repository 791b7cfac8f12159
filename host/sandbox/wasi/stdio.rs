//! Standard output and error, which go to the call's logs.

use super::Guest;
use super::streams::{Sink, Writer};
use crate::call::{Frame, Level};
use bytes::Bytes;
use std::sync::Arc;
use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::cli::{stderr, stdout};
use wasmtime_wasi::p2::{DynOutputStream, StreamResult};

enum Log {
    Output(Arc<Frame>),
    Error(Arc<Frame>),
}

impl Sink for Log {
    fn take(&mut self, bytes: Bytes) -> StreamResult<()> {
        match self {
            Self::Output(call) => call.logs.write(call, Level::INFO, &bytes),
            Self::Error(call) => call.logs.write_error(call, &bytes),
        }
        Ok(())
    }
}

impl stdout::Host for Guest {
    fn get_stdout(&mut self) -> Result<Resource<DynOutputStream>> {
        Ok(self.table.push(Writer::boxed(Log::Output(self.call.0.clone())))?)
    }
}

impl stderr::Host for Guest {
    fn get_stderr(&mut self) -> Result<Resource<DynOutputStream>> {
        Ok(self.table.push(Writer::boxed(Log::Error(self.call.0.clone())))?)
    }
}
