//! A folder that holds one file from memory, which is all that a reader of documents sees.

use super::{Change, Edit, Entry, Fault, FileError, FileResult, Files, Kind, OpenFile, OpenMode, Stat};
use crate::support::paths;
use bytes::Bytes;
use std::sync::Arc;

#[derive(Clone)]
pub(crate) struct LentFile {
    pub name: String,
    pub bytes: Bytes,
}

/// The file's bytes, or `None` for its folder.
struct Opened(Option<Bytes>);

pub(super) fn beyond_lent_file() -> FileError {
    FileError::denied("a reader can only read the one file that it is given; its author must do without more")
}

impl LentFile {
    fn find(&self, path: &str) -> FileResult<Opened> {
        match paths::plain(path).ok_or_else(FileError::escape)? {
            name if name == self.name => Ok(Opened(Some(self.bytes.clone()))),
            name if name.is_empty() => Ok(Opened(None)),
            _ => Err(Fault::NotFound.into()),
        }
    }
}

impl Files for LentFile {
    fn open(&self, path: &str, mode: OpenMode) -> FileResult<(Arc<dyn OpenFile>, Stat)> {
        if mode.can_write() {
            return Err(beyond_lent_file());
        }
        match self.find(path)? {
            Opened(Some(_)) if mode.folder => Err(Fault::NotFolder.into()),
            opened => opened.stat().map(|stat| (Arc::new(opened) as _, stat)),
        }
    }

    fn stat(&self, path: &str, _: bool) -> FileResult<Stat> {
        self.find(path)?.stat()
    }

    fn list(&self, path: &str) -> FileResult<Vec<Entry>> {
        match self.find(path)? {
            Opened(Some(_)) => Err(Fault::NotFolder.into()),
            Opened(None) => Ok(vec![Entry { name: self.name.clone(), kind: Kind::File }]),
        }
    }

    fn read_link(&self, path: &str) -> FileResult<String> {
        self.find(path).and(Err(Fault::Invalid.into()))
    }

    fn change(&self, _: &str, _: Change) -> FileResult<()> {
        Err(beyond_lent_file())
    }
}

impl OpenFile for Opened {
    fn stat(&self) -> FileResult<Stat> {
        let folder = Stat::OF_CLOSED_FOLDER;
        let of_file = |bytes: &Bytes| Stat { kind: Kind::File, size: bytes.len() as u64, identity: (0, 1), ..folder };
        Ok(self.0.as_ref().map_or(folder, of_file))
    }

    fn read(&self, offset: u64, len: usize) -> FileResult<Bytes> {
        let bytes = self.0.as_ref().ok_or(Fault::IsFolder)?;
        let start = offset.min(bytes.len() as u64) as usize;
        Ok(bytes.slice(start..start + len.min(bytes.len() - start)))
    }

    fn edit(&self, _: &Edit) -> FileResult<()> {
        Err(beyond_lent_file())
    }

    fn sync(&self) -> FileResult<()> {
        Ok(())
    }
}
