//! Carries a call's open files across a wait.

use super::{CallFiles, Handle, MAX_READ_BYTES};
use crate::files::disk::Disk;
use crate::files::version::Subject;
use crate::files::{Change, Edit, Fault, FileError, FileResult, Files, HandleId, Kind, OpenFile, OpenMode, RunFiles};
use crate::format::files::{FileState, Stamp, TmpState};
use crate::journal::too_long;
use crate::policy::Access;
use crate::support::paths::or_root;
use crate::tool::{ErrorKind, Result};
use bytes::Bytes;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

/// `/data`, which every plugin can write.
const DATA_MOUNT: usize = 0;

impl CallFiles {
    /// Makes this call's `/tmp` outlast its wait.
    pub fn keep_tmp(&self) -> FileResult<TmpState> {
        let used = self.mounted.iter().find_map(|mount| mount.get()?.tmp.as_ref());
        used.map_or_else(|| Ok(self.setup.tmp.clone()), |tmp| tmp.keep())
    }

    /// Takes the state of the whole run's files, as its innermost call begins to wait.
    pub fn state_for_wait(&self) -> Result<FileState> {
        let mut run_files = std::mem::take(&mut *self.run_files.lock());
        let mut deleted = BTreeMap::new();
        for (id, handle) in run_files.handles.clone() {
            let Ok((stat, file)) = handle.file.and_then(|file| Ok((file.stat()?, file))) else { continue };
            match handle.place {
                _ if stat.kind != Kind::File => {}
                Some(_) if handle.is_in_tmp => {}
                Some(place) => run_files.reads.note_glimpse(&place, Some(Stamp::from(stat))),
                None => {
                    let (readable, _, handles) = deleted.entry(stat.identity).or_insert((None, stat.size, Vec::new()));
                    *readable = readable.take().or(handle.mode.read.then_some(file));
                    handles.push(id);
                }
            }
        }
        let limit = self.setup.limits.journal();
        if !run_files.can_wait() || deleted.values().map(|(_, size, _)| size).sum::<u64>() > limit.value.as_u64() {
            return Err(too_long(&limit));
        }
        for (readable, size, handles) in deleted.into_values() {
            // Where no handle can read the file, only its length can ever show.
            let contents = readable.map_or_else(|| Ok(vec![0; size as usize].into()), |file| read_whole(&*file));
            let contents = contents.map_err(|_| ErrorKind::Crashed.because("an open file cannot be read"))?;
            run_files.deleted.push((handles, contents));
        }
        if !run_files.reads.paths.is_empty() {
            // What an earlier wait left without a digest may lie in a folder that has not been used since.
            self.setup.folders().for_each(|folder| run_files.note_folder(&folder));
        }
        let trees = self.trees_read_by(&run_files);
        run_files.reads.prepare_for_wait(|place| {
            trees
                .iter()
                .find_map(|(name, files)| Some(Subject::File(&**files, place.strip_prefix(name).ok()?.to_str()?)))
        });
        Ok(run_files.into())
    }

    /// Each with how the places in it begin. Other calls of the run may have used folders that this one cannot.
    fn trees_read_by(&self, run_files: &RunFiles) -> Vec<(PathBuf, Box<dyn Files>)> {
        let mut trees = Vec::<(_, Box<dyn Files>)>::new();
        for folder in run_files.folders.iter().filter(|folder| run_files.reads.has_any_in(&folder.name)) {
            if let Ok(disk) = Disk::open_ambient(folder, false) {
                trees.push((folder.name.clone(), Box::new(disk)));
            }
        }
        if let Some(stage) = &self.setup.stage
            && let Some(view) = stage.view()
        {
            trees.push((stage.name(), Box::new(view)));
        }
        trees
    }

    /// Reopens this call's files once its replay has ended. That never creates or truncates one.
    pub async fn reopen(&self) {
        let mut handles = self.run_files.lock().handles.clone();
        handles.retain(|_, handle| handle.depth == self.depth);
        for (id, handle) in &handles {
            let file = self.reopen_one(handle).await;
            self.set_file(&[*id], &file);
        }
        let is_ours = |(ids, _): &mut (Vec<HandleId>, Bytes)| ids.iter().any(|id| handles.contains_key(id));
        let deleted: Vec<_> = self.run_files.lock().deleted.extract_if(.., is_ours).collect();
        for (ids, contents) in deleted {
            let in_tmp = ids.iter().find_map(|id| handles.get(id).filter(|handle| handle.is_in_tmp));
            self.set_file(&ids, &self.nameless_file(in_tmp.map_or(DATA_MOUNT, |handle| handle.mount), contents));
        }
    }

    async fn reopen_one(&self, handle: &Handle) -> FileResult<Arc<dyn OpenFile>> {
        self.enter(self.mount(handle.mount, Access::Read)?, Access::Write).await?;
        if handle.place.is_none() {
            // Its contents may have been restored already, for a caller that holds it too.
            return handle.file.clone().map_err(|_| Fault::NotFound.into());
        }
        let target = self.target_of(handle)?;
        if handle.mode.can_write() {
            self.announce_change(&target, true)?;
        }
        let mode = OpenMode {
            read: handle.mode.read,
            write: handle.mode.can_write(),
            folder: handle.kind == Kind::Folder,
            follow: true,
            ..OpenMode::default()
        };
        match target.mount.files.open(or_root(&target.path), mode) {
            Ok((file, _)) => Ok(file),
            Err(FileError::Failed(Fault::NotFound | Fault::IsFolder | Fault::NotFolder)) => Err(FileError::conflict()),
            Err(error) => Err(error),
        }
    }

    fn nameless_file(&self, mount: usize, contents: Bytes) -> FileResult<Arc<dyn OpenFile>> {
        let files = &self.mount(mount, Access::Write)?.files;
        let name = format!(".reopened-{:x}", rand::random::<u128>());
        let mode = OpenMode { read: true, write: true, create: true, exclusive: true, ..OpenMode::default() };
        let (file, _) = files.open(&name, mode)?;
        files.change(&name, Change::RemoveFile)?;
        file.edit(&Edit::Append(contents))?;
        Ok(file)
    }

    fn set_file(&self, ids: &[HandleId], file: &FileResult<Arc<dyn OpenFile>>) {
        let mut run_files = self.run_files.lock();
        for id in ids {
            run_files.handles.entry(*id).and_modify(|handle| handle.file = file.clone());
        }
    }
}

fn read_whole(file: &dyn OpenFile) -> FileResult<Bytes> {
    let mut contents = Vec::new();
    loop {
        match file.read(contents.len() as u64, MAX_READ_BYTES as usize)? {
            chunk if chunk.is_empty() => return Ok(contents.into()),
            chunk => contents.extend_from_slice(&chunk),
        }
    }
}
