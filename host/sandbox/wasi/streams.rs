//! Streams that are always ready and do their work at once. So no write can land after its call
//! has ended, and their scheduling is the same on replay.

use crate::files::{CallFiles, Edit, FileError, HandleId};
use async_trait::async_trait;
use bytes::Bytes;
use std::sync::Arc;
use wasmtime_wasi::p2::{DynOutputStream, InputStream, OutputStream, Pollable, StreamError, StreamResult};

const WRITE_BUDGET: usize = 1 << 20;

/// An open file or folder, closed when its descriptor and its streams are all gone.
pub(super) struct Opened {
    pub files: Arc<CallFiles>,
    pub id: HandleId,
}

impl Drop for Opened {
    fn drop(&mut self) {
        self.files.close(self.id);
    }
}

pub(super) trait Sink: Send + 'static {
    fn take(&mut self, bytes: Bytes) -> StreamResult<()>;
}

pub(super) struct Writer<S>(S);

impl<S: Sink> Writer<S> {
    pub fn boxed(sink: S) -> DynOutputStream {
        Box::new(Self(sink))
    }
}

#[async_trait]
impl<S: Sink> Pollable for Writer<S> {
    async fn ready(&mut self) {}
}

#[async_trait]
impl<S: Sink> OutputStream for Writer<S> {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.0.take(bytes)
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(WRITE_BUDGET)
    }
}

pub(super) struct FileSink {
    pub file: Arc<Opened>,
    /// `None` appends.
    pub offset: Option<u64>,
}

impl Sink for FileSink {
    fn take(&mut self, bytes: Bytes) -> StreamResult<()> {
        let next = self.offset.map(|offset| offset.saturating_add(bytes.len() as u64));
        let edit = match self.offset {
            _ if bytes.is_empty() => return Ok(()),
            Some(offset) => Edit::Write { offset, bytes },
            None => Edit::Append(bytes),
        };
        self.file.files.edit(self.file.id, &edit)?;
        self.offset = next;
        Ok(())
    }
}

pub(super) struct FileReader {
    pub file: Arc<Opened>,
    pub offset: u64,
}

#[async_trait]
impl Pollable for FileReader {
    async fn ready(&mut self) {}
}

#[async_trait]
impl InputStream for FileReader {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let bytes = self.file.files.read(self.file.id, self.offset, size as u64)?;
        self.offset += bytes.len() as u64;
        if bytes.is_empty() && size > 0 { Err(StreamError::Closed) } else { Ok(bytes) }
    }
}

impl From<FileError> for StreamError {
    fn from(error: FileError) -> Self {
        match error {
            FileError::Failed(fault) | FileError::Refused(fault, _) => Self::LastOperationFailed(fault.into()),
            FileError::Halted(error) => Self::Trap(error.into()),
        }
    }
}
