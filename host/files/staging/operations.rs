//! The layer that keeps every change to itself. It fails wherever the real tree would.

use super::Stage;
use super::file::RealFile;
use super::overlay::Growth;
use super::resolve::Found;
use crate::files::disk::Disk;
use crate::files::exact_names::Spelling;
use crate::files::quota::Quota;
use crate::files::{Change, Edit, Entry, Fault, FileError, FileResult, Files, Kind, OpenFile, OpenMode, Stat};
use crate::format::staging::{Overlay, Source, StagedEntry};
use crate::support::paths::{join, or_root};
use crate::support::{blocking, lock_patiently};
use parking_lot::MutexGuard;
use std::sync::Arc;

#[derive(Clone)]
pub(in crate::files) struct Staged {
    pub real: Arc<Disk>,
    pub drafts: Arc<Quota>,
    stage: Arc<Stage>,
    /// Of the real tree.
    pub spelling: Arc<Spelling>,
}

impl Files for Staged {
    fn open(&self, path: &str, mode: OpenMode) -> FileResult<(Arc<dyn OpenFile>, Stat)> {
        let (mut overlay, must_be_new) = (self.overlay(), mode.create && mode.exclusive);
        let follows =
            |slash: bool| if mode.create { mode.follow && !must_be_new && !slash } else { mode.follow || slash };
        let found = self.resolve(&overlay, path, follows)?;
        if mode.create && found.ends_in_slash && !found.ends_in_dots {
            return Err(Fault::IsFolder.into());
        }
        if mode.create && found.node.is_none() {
            overlay.make_room(&found.path)?;
            let draft = overlay.next_draft();
            let opened = self.drafts.open(&draft.to_string(), mode)?;
            overlay.placed.insert(found.path, StagedEntry { kind: Kind::File, source: Source::Draft(draft) });
            return Ok(opened);
        }
        let node = existing(&mut overlay, found)?;
        match node.kind {
            _ if must_be_new => return Err(Fault::Exists.into()),
            Kind::Link => return Err(Fault::Loop.into()),
            Kind::Special => return Err(FileError::special_file()),
            Kind::File | Kind::Folder => {}
        }
        let origin = match node.source {
            Source::Draft(draft) => return self.drafts.open(&draft.to_string(), mode),
            Source::Real(origin) => origin,
        };
        // Opening the real file checks the right to write it, and changes nothing.
        let harmless = OpenMode { write: mode.can_write(), create: false, truncate: false, follow: false, ..mode };
        let (real, stat) = self.real.open(or_root(&origin), harmless)?;
        if mode.read && !mode.truncate {
            overlay.note_read(&origin, Some(stat.into()));
        }
        drop(overlay);
        let file = RealFile::new(self.clone(), origin, real, stat, mode);
        if mode.truncate {
            file.edit(&Edit::Resize(0))?;
        }
        file.stat().map(|stat| (Arc::new(file) as _, stat))
    }

    fn stat(&self, path: &str, follow: bool) -> FileResult<Stat> {
        let mut overlay = self.overlay();
        let found = self.resolve(&overlay, path, |slash| follow || slash)?;
        match existing(&mut overlay, found)?.source {
            Source::Draft(draft) => self.drafts.stat(&draft.to_string(), false),
            Source::Real(origin) => {
                let real = self.real.stat(or_root(&origin), false)?;
                let Some(draft) = overlay.edited.get(&origin) else { return Ok(real) };
                Ok(Stat { identity: real.identity, ..self.drafts.stat(&draft.to_string(), false)? })
            }
        }
    }

    fn list(&self, path: &str) -> FileResult<Vec<Entry>> {
        let overlay = self.overlay();
        overlay.list(&self.real, &self.resolve(&overlay, &format!("{path}/."), |_| true)?.path)
    }

    fn read_link(&self, path: &str) -> FileResult<String> {
        let mut overlay = self.overlay();
        let found = self.resolve(&overlay, path, |slash| slash)?;
        match existing(&mut overlay, found)? {
            StagedEntry { kind: Kind::Link, source: Source::Real(origin) } => self.real.read_link(&origin),
            _ => Err(Fault::Invalid.into()),
        }
    }

    fn follow_links(&self, path: &str) -> FileResult<String> {
        Ok(self.resolve(&self.overlay(), path, |_| true)?.path)
    }

    fn peek(&self, path: &str) -> FileResult<Arc<dyn OpenFile>> {
        let overlay = self.overlay();
        let draft = match self.resolve(&overlay, path, |_| true)?.node.ok_or(Fault::NotFound)?.source {
            Source::Draft(draft) => draft,
            Source::Real(origin) => match overlay.edited.get(&origin) {
                Some(draft) => *draft,
                None => return self.real.peek(or_root(&origin)),
            },
        };
        self.drafts.0.disk.peek(&draft.to_string())
    }

    fn check_room(&self) -> FileResult<()> {
        self.drafts.check_room()
    }

    fn change(&self, path: &str, change: Change) -> FileResult<()> {
        let mut overlay = self.overlay();
        // As in cap-std, a slash makes a removal look inside what the path leads to.
        let looks_inside = path.ends_with('/') && matches!(change, Change::RemoveFile | Change::RemoveFolder);
        let found = self.resolve(&overlay, &if looks_inside { join(path, ".") } else { path.into() }, |_| false)?;
        match (change, found.node.as_ref().map(|node| node.kind)) {
            (Change::CreateFolder, None) => {
                overlay.make_room(&found.path)?;
                let draft = overlay.next_draft();
                self.drafts.change(&draft.to_string(), change)?;
                overlay.placed.insert(found.path, StagedEntry { kind: Kind::Folder, source: Source::Draft(draft) });
                Ok(())
            }
            (Change::CreateFolder, Some(_)) => Err(Fault::Exists.into()),
            (Change::RenameTo(to), _) => self.rename(&mut overlay, found, to, false),
            (Change::Supersede(to), _) => self.rename(&mut overlay, found, to, true),
            (_, None) => Err(Fault::NotFound.into()),
            (Change::RemoveFile, Some(Kind::Folder)) => Err(Fault::IsFolder.into()),
            (Change::RemoveFolder, Some(kind)) if kind != Kind::Folder => Err(Fault::NotFolder.into()),
            (Change::RemoveFolder, _) if found.ends_in_dots => Err(Fault::Invalid.into()),
            (Change::RemoveFile | Change::RemoveFolder, _) => self.remove(&mut overlay, &found),
        }
    }
}

impl Staged {
    pub fn new(stage: &Arc<Stage>, real: Arc<Disk>, drafts: Arc<Quota>, spelling: Spelling) -> Self {
        stage.disks.get_or_init(|| (real.clone(), drafts.clone()));
        Self { real, drafts, stage: stage.clone(), spelling: spelling.into() }
    }

    pub(super) fn overlay(&self) -> MutexGuard<'_, Overlay> {
        lock_patiently(&self.stage.overlay)
    }

    fn remove(&self, overlay: &mut Overlay, Found { path, node, .. }: &Found) -> FileResult<()> {
        let Some(StagedEntry { kind, source }) = node else { return Ok(()) };
        if *kind == Kind::Folder && !overlay.list(&self.real, path)?.is_empty() {
            return Err(Fault::NotEmpty.into());
        }
        if !overlay.placed.contains_key(path) {
            overlay.make_room(path)?;
        }
        if let Source::Draft(draft) = source {
            let removal = if *kind == Kind::Folder { Change::RemoveFolder } else { Change::RemoveFile };
            self.drafts.change(&draft.to_string(), removal)?;
        }
        overlay.vacate(&self.real, path)
    }

    fn rename(&self, overlay: &mut Overlay, from: Found, to: &str, keeps_permissions: bool) -> FileResult<()> {
        if from.node.as_ref().is_some_and(|node| node.kind == Kind::Link) {
            return Err(FileError::link());
        }
        let to = self.resolve(overlay, to, |_| false)?;
        if from.ends_in_dots || to.ends_in_dots {
            return Err(Fault::Busy.into());
        }
        let node = from.node.ok_or(Fault::NotFound)?;
        let is_inside = |inner: &str, outer: &str| inner.starts_with(&join(outer, ""));
        match (node.kind == Kind::Folder, to.node.as_ref().map(|old| old.kind == Kind::Folder)) {
            (false, _) if from.ends_in_slash || to.ends_in_slash => return Err(Fault::NotFolder.into()),
            _ if from.path == to.path => return Ok(()),
            _ if is_inside(&to.path, &from.path) => return Err(Fault::Invalid.into()),
            _ if is_inside(&from.path, &to.path) => return Err(Fault::NotEmpty.into()),
            (true, Some(false)) => return Err(Fault::NotFolder.into()),
            (false, Some(true)) => return Err(Fault::IsFolder.into()),
            _ => {}
        }
        if keeps_permissions && let (Source::Draft(draft), Some(old)) = (&node.source, &to.node) {
            let (drafts, name) = (&self.drafts.0.disk, draft.to_string());
            match &old.source {
                Source::Real(origin) => drafts.set_mode(&name, self.real.mode(origin)?),
                Source::Draft(old) => drafts.set_mode(&name, drafts.mode(&old.to_string())?),
            }?;
        }
        let moves = self.with_contents(overlay, from.path, to.path.clone(), node)?;
        self.remove(overlay, &to)?;
        for (from, to, node) in moves {
            overlay.vacate(&self.real, &from)?;
            overlay.placed.insert(to, node);
        }
        Ok(())
    }

    /// Each entry that moves, with its old and its new path. Makes room as it goes, so as to
    /// stop early in a tree that is too large.
    fn with_contents(
        &self,
        overlay: &mut Overlay,
        from: String,
        to: String,
        node: StagedEntry,
    ) -> FileResult<Vec<(String, String, StagedEntry)>> {
        let mut growth = Growth::default();
        [&from, &to].into_iter().try_for_each(|path| overlay.reserve(&mut growth, path))?;
        let (is_folder, mut moves, mut listed) = (node.kind == Kind::Folder, vec![(from, to, node)], 0);
        let mut gather = || {
            while let Some((from, to, node)) = moves.get(listed).cloned() {
                listed += 1;
                for Entry { name, kind } in
                    if node.kind == Kind::Folder { overlay.list(&self.real, &from)? } else { Vec::new() }
                {
                    let (path, new_path) = (join(&from, &name), join(&to, &name));
                    [&path, &new_path].into_iter().try_for_each(|path| overlay.reserve(&mut growth, path))?;
                    let node = overlay
                        .placed
                        .get(&path)
                        .cloned()
                        .unwrap_or(StagedEntry { kind, source: Source::Real(path.clone()) });
                    moves.push((path, new_path, node));
                }
            }
            FileResult::Ok(())
        };
        if is_folder {
            blocking(&mut gather)?
        }
        overlay.grow(growth);
        Ok(moves)
    }
}

/// A tool that finds no file starts from nothing, and must not overwrite one made meanwhile.
fn existing(overlay: &mut Overlay, found: Found) -> FileResult<StagedEntry> {
    match found.node {
        Some(node) if found.ends_in_slash && node.kind != Kind::Folder => Err(Fault::NotFolder.into()),
        Some(node) => Ok(node),
        None => {
            overlay.note_read(&found.path, None);
            Err(Fault::NotFound.into())
        }
    }
}
