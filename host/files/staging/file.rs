//! A real file, opened in the staged view. Its first change copies it to a draft, which every
//! handle on it then uses.

use super::Staged;
use crate::files::{Change, Edit, FileResult, Files, Kind, NewTime, OpenFile, OpenMode, Stat};
use crate::format::staging::{DraftId, Overlay};
use crate::support::blocking;
use bytes::Bytes;
use std::sync::{Arc, OnceLock};

const CHUNK_BYTES: usize = 1 << 20;

pub(super) struct RealFile {
    view: Staged,
    origin: String,
    real: Arc<dyn OpenFile>,
    as_opened: Stat,
    mode: OpenMode,
    draft: OnceLock<Arc<dyn OpenFile>>,
}

impl RealFile {
    pub fn new(view: Staged, origin: String, real: Arc<dyn OpenFile>, as_opened: Stat, mode: OpenMode) -> Self {
        let mode = OpenMode { read: mode.read, write: mode.can_write(), ..OpenMode::default() };
        Self { view, origin, real, as_opened, mode, draft: OnceLock::new() }
    }

    fn current(&self) -> FileResult<&Arc<dyn OpenFile>> {
        if let Some(draft) = self.draft.get() {
            return Ok(draft);
        }
        let Some(draft) = self.view.overlay().edited.get(&self.origin).copied() else { return Ok(&self.real) };
        let (file, _) = self.view.drafts.open(&draft.to_string(), self.mode)?;
        Ok(self.draft.get_or_init(|| file))
    }

    /// Only the first `bytes` are needed.
    fn copy(&self, overlay: &mut Overlay, bytes: u64) -> FileResult<DraftId> {
        overlay.make_room(&self.origin)?;
        overlay.rely_on(&self.view.real, &self.origin)?;
        let (draft, drafts) = (overlay.next_draft(), &self.view.drafts);
        let name = draft.to_string();
        let copy = || {
            let (to, _) = drafts.open(&name, OpenMode { create: true, exclusive: true, ..OpenMode::default() })?;
            let (from, _) = self.view.real.open(&self.origin, OpenMode { read: true, ..OpenMode::default() })?;
            let mut copied = 0;
            while let chunk = from.read(copied, (bytes - copied).min(CHUNK_BYTES as u64) as usize)?
                && !chunk.is_empty()
            {
                copied += chunk.len() as u64;
                to.edit(&Edit::Append(chunk))?;
            }
            to.edit(&Edit::Times { accessed: None, modified: Some(NewTime::At(self.as_opened.modified)) })?;
            drafts.0.disk.set_mode(&name, self.view.real.mode(&self.origin)?)
        };
        let copied = if bytes > CHUNK_BYTES as u64 { blocking(copy) } else { copy() };
        copied.inspect_err(|_| drop(drafts.change(&name, Change::RemoveFile))).map(|()| draft)
    }
}

impl OpenFile for RealFile {
    fn stat(&self) -> FileResult<Stat> {
        Ok(Stat { identity: self.as_opened.identity, ..self.current()?.stat()? })
    }

    fn read(&self, offset: u64, len: usize) -> FileResult<Bytes> {
        self.current()?.read(offset, len)
    }

    fn edit(&self, edit: &Edit) -> FileResult<()> {
        // A folder's times are no change that a person could review.
        if self.as_opened.kind == Kind::Folder {
            return Ok(());
        }
        let mut overlay = self.view.overlay();
        if !overlay.edited.contains_key(&self.origin) {
            let size = self.real.stat()?.size;
            let draft = self.copy(&mut overlay, if let Edit::Resize(kept) = edit { size.min(*kept) } else { size })?;
            overlay.edited.insert(self.origin.clone(), draft);
        }
        drop(overlay);
        self.current()?.edit(edit)
    }

    /// Drafts are made durable when they are kept or applied.
    fn sync(&self) -> FileResult<()> {
        Ok(())
    }
}
