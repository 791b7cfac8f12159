//! The layer that refuses every change.

use super::{Change, Edit, Entry, FileError, FileResult, Files, OpenFile, OpenMode, Stat};
use bytes::Bytes;
use std::sync::Arc;

pub(super) struct ReadOnly<T> {
    pub inner: T,
    pub refusal: FileError,
}

impl Files for ReadOnly<Box<dyn Files>> {
    fn open(&self, path: &str, mode: OpenMode) -> FileResult<(Arc<dyn OpenFile>, Stat)> {
        if mode.can_write() {
            return Err(self.refusal.clone());
        }
        let (inner, stat) = self.inner.open(path, mode)?;
        Ok((Arc::new(ReadOnly { inner, refusal: self.refusal.clone() }), stat))
    }

    fn stat(&self, path: &str, follow: bool) -> FileResult<Stat> {
        self.inner.stat(path, follow)
    }

    fn list(&self, path: &str) -> FileResult<Vec<Entry>> {
        self.inner.list(path)
    }

    fn read_link(&self, path: &str) -> FileResult<String> {
        self.inner.read_link(path)
    }

    fn follow_links(&self, path: &str) -> FileResult<String> {
        self.inner.follow_links(path)
    }

    fn peek(&self, path: &str) -> FileResult<Arc<dyn OpenFile>> {
        self.inner.peek(path)
    }

    fn change(&self, _: &str, _: Change) -> FileResult<()> {
        Err(self.refusal.clone())
    }
}

impl OpenFile for ReadOnly<Arc<dyn OpenFile>> {
    fn stat(&self) -> FileResult<Stat> {
        self.inner.stat()
    }

    fn read(&self, offset: u64, len: usize) -> FileResult<Bytes> {
        self.inner.read(offset, len)
    }

    fn edit(&self, _: &Edit) -> FileResult<()> {
        Err(self.refusal.clone())
    }

    fn sync(&self) -> FileResult<()> {
        self.inner.sync()
    }
}
