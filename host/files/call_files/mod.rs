//! One call's files: its mounts behind the journal, the locks and the check for lost updates.

mod links;
mod locks;
mod names;
mod review;
mod target;
#[cfg(feature = "server")]
mod upload;
mod waiting;

use super::forms::Forms;
use super::mounts::Mounted;
use super::plugin_lock::PluginLock;
use super::run_files::Handle;
use super::{
    Change, Edit, Entry, Fault, FileError, FileResult, FileSetup, Files, HandleId, Kind, Node, OpenMode, RunFiles, Stat,
};
use crate::format::file_events::{HandleEvent, HandleOperation, PathEvent, PathOperation};
use crate::format::files::Stamp;
use crate::journal::{Effect, Journal};
use crate::policy::{Access, Limit, Refusals, TMP, WORKSPACE};
use crate::tool::ErrorKind;
use bytes::Bytes;
use names::check_new_name;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::sync::{Arc, OnceLock};
use target::Target;

/// One read is quick enough to do on a worker thread.
const MAX_READ_BYTES: u64 = 1 << 20;

pub(crate) struct CallFiles {
    setup: FileSetup,
    places: Vec<String>,
    mounted: Vec<OnceLock<Mounted>>,
    journal: Arc<Journal>,
    refusals: Arc<Refusals>,
    run_files: Arc<Mutex<RunFiles>>,
    plugin_lock: PluginLock,
    forms: Forms,
    depth: usize,
    /// Whether the run can wait, and so must remember what it reads.
    tracks_reads: bool,
}

impl CallFiles {
    pub fn new(
        setup: FileSetup,
        journal: Arc<Journal>,
        refusals: Arc<Refusals>,
        caller: Option<&CallFiles>,
        run_files: Arc<Mutex<RunFiles>>,
    ) -> Self {
        let places = setup.places();
        let callers = caller.map(|caller| &caller.plugin_lock);
        Self {
            plugin_lock: PluginLock::new(
                setup.plugin_lock_files(),
                setup.read_only,
                callers,
                &setup.admission,
                &setup.volumes,
            ),
            depth: caller.map_or(0, |caller| caller.depth + 1),
            tracks_reads: journal.is_recording() || caller.is_some(),
            mounted: places.iter().map(|_| OnceLock::new()).collect(),
            forms: Forms::default(),
            places,
            setup,
            journal,
            refusals,
            run_files,
        }
    }

    /// Where the guest sees each mount, by index.
    pub fn places(&self) -> &[String] {
        &self.places
    }

    pub async fn open(&self, folder: Node, path: &str, mode: OpenMode) -> FileResult<(HandleId, Kind)> {
        let access = if mode.can_write() { Access::Write } else { Access::Read };
        self.at_path(PathOperation::Open(mode), folder, path, access, |target| {
            self.check_open_files()?;
            if mode.create {
                self.check_new_file(&target)?;
            }
            let open = || target.mount.files.open(&target.path, mode);
            if mode.can_write() {
                self.announce_change(&target, true)?;
            }
            let opened = if mode.create || mode.truncate {
                self.check_room_for_answer(&target)
                    .and_then(|()| self.changing(target.mount, &[&target], mode.truncate, open))
            } else {
                open()
            };
            self.check_look(&target, opened.as_ref().ok().map(|(_, stat)| stat))?;
            let (file, stat) = opened.inspect_err(|error| self.note_if_absent(&target, error))?;
            if mode.read {
                self.note_name_read(&target, stat);
            }
            let handle = Handle {
                depth: self.depth,
                mount: target.index,
                is_in_tmp: target.mount.tmp.is_some(),
                place: Some(target.place),
                kind: stat.kind,
                mode,
                held_over: false,
                file: Ok(file),
            };
            Ok((self.run_files.lock().add_handle(handle), stat.kind))
        })
        .await
    }

    pub async fn stat(&self, folder: Node, path: &str, follow: bool) -> FileResult<Stat> {
        if path == "." && self.is_workspace_without_grant(folder) {
            // So that `chdir` works. A relative path is then refused, instead of leading somewhere else.
            let event = PathEvent(PathOperation::Stat { follow }, folder, path);
            return self.journal.record_async(event, async { Ok(Stat::OF_CLOSED_FOLDER) }).await?;
        }
        self.at_path(PathOperation::Stat { follow }, folder, path, Access::Read, |target| {
            let stat = target.mount.files.stat(&target.path, follow);
            self.check_look(&target, stat.as_ref().ok())?;
            stat.inspect_err(|error| self.note_if_absent(&target, error))
        })
        .await
    }

    pub async fn list(&self, folder: Node) -> FileResult<Vec<Entry>> {
        self.at_path(PathOperation::List, folder, ".", Access::Read, |target| {
            let entries = target.mount.files.list(&target.path);
            self.check_listing(&target).and(entries)
        })
        .await
        .inspect(|entries| self.forms.note_listing(entries))
    }

    pub async fn read_link(&self, folder: Node, path: &str) -> FileResult<String> {
        self.at_path(PathOperation::ReadLink, folder, path, Access::Read, |target| {
            let link = target.mount.files.read_link(&target.path);
            self.check_look(&target, None).and(link)
        })
        .await
    }

    /// The plain path, from the mount's root, of the file that writing to `path` would change.
    pub async fn follow_links(&self, folder: Node, path: &str) -> FileResult<String> {
        let follow = |target: Target| target.mount.files.follow_links(&target.path);
        self.at_path(PathOperation::FollowLinks, folder, path, Access::Write, follow).await
    }

    /// Creates or removes. For a rename, see [`Self::rename`].
    pub async fn change(&self, folder: Node, path: &str, change: Change<'_>) -> FileResult<()> {
        let removes = !matches!(change, Change::CreateFolder);
        if !removes && self.is_known_to_exist(folder, path).await {
            return self
                .at_path(PathOperation::Change(change), folder, path, Access::Read, |_| Err(Fault::Exists.into()))
                .await;
        }
        self.at_path(PathOperation::Change(change), folder, path, Access::Write, |target| {
            if !removes {
                check_new_name(&target)?;
                self.check_room_for_answer(&target)?;
            }
            self.announce_change(&target, false)?;
            self.forget_if_link(&target);
            self.changing(target.mount, &[&target], removes, || target.mount.files.change(&target.path, change))?;
            if removes {
                self.run_files.lock().note_removal(&target.place);
            }
            Ok(())
        })
        .await
    }

    pub async fn rename(&self, folder: Node, path: &str, to_folder: Node, to_path: &str) -> FileResult<()> {
        self.move_by(|to| Change::RenameTo(to), folder, path, to_folder, to_path).await
    }

    /// Puts a finished temporary file in a file's place, in one step.
    pub async fn supersede(&self, folder: Node, temporary: &str, path: &str) -> FileResult<()> {
        self.move_by(|to| Change::Supersede(to), folder, temporary, folder, path).await
    }

    /// The root of the workspace.
    pub fn workspace(&self) -> Node {
        Node::Root(self.places.iter().position(|place| place == WORKSPACE).unwrap_or(usize::MAX))
    }

    /// The workspace without the journal and the plugin's lock, for the host's own tools that read many files.
    pub async fn view(&self) -> FileResult<Arc<dyn Files>> {
        let mount = self.resolve(self.workspace(), ".", Access::Read)?.mount;
        self.enter_workspace(mount).await.map(|()| mount.files.clone())
    }

    /// As [`Self::view`], but without staged changes. Whoever reads through it locks it first.
    #[cfg(feature = "search")]
    pub fn real_view(&self) -> FileResult<super::RealWorkspace> {
        self.setup.real_view()
    }

    async fn move_by(
        &self,
        how: fn(&str) -> Change,
        folder: Node,
        path: &str,
        to_folder: Node,
        to_path: &str,
    ) -> FileResult<()> {
        self.at_path(PathOperation::Rename { to_folder, to_path }, folder, path, Access::Write, |from| {
            let to = self.resolve(to_folder, to_path, Access::Write)?;
            if to.index != from.index {
                // As between disks, so that a library's "move" falls back to copying.
                return Err(Fault::CrossDevice.into());
            }
            let to = self.destination(&from, to);
            check_new_name(&to)?;
            self.announce_change(&from, false).and_then(|()| self.announce_change(&to, false))?;
            [&from, &to].into_iter().for_each(|target| self.forget_if_link(target));
            self.changing(from.mount, &[&from, &to], true, || {
                let is_current = self.run_files.lock().reads.before_change(&from.place, from.subject(), false)?;
                from.mount.files.change(&from.path, how(&to.path))?;
                let mut run_files = self.run_files.lock();
                run_files.note_rename(&from.place, &to.place);
                // Moving a file changes its stamp.
                if is_current {
                    run_files.reads.after_change(&to.place, to.subject());
                }
                Ok(())
            })
        })
        .await
    }

    pub async fn link(&self, folder: Node, path: &str) -> FileResult<()> {
        self.at_path(PathOperation::Link, folder, path, Access::Write, |_| Err(FileError::link())).await
    }

    pub fn stat_open(&self, id: HandleId) -> FileResult<Stat> {
        self.at_handle(HandleOperation::Stat, id, |handle| {
            let stat = handle.file?.stat();
            self.check_open_read().and(stat)
        })
    }

    pub fn read(&self, id: HandleId, offset: u64, len: u64) -> FileResult<Bytes> {
        self.at_handle(HandleOperation::Read { offset, len }, id, |handle| {
            let file = handle.file?;
            if !handle.mode.read {
                return Err(Fault::BadHandle.into());
            }
            // Through an old handle a guest may read only the rest, and so miss a change.
            if let Some(place) = handle.place.filter(|_| self.tracks_reads && !handle.held_over && !handle.is_in_tmp) {
                self.run_files.lock().reads.note_read(&place, Stamp::of_file(file.stat()));
            }
            let bytes = file.read(offset, len.min(MAX_READ_BYTES) as usize);
            self.check_open_read().and(bytes)
        })
    }

    pub fn edit(&self, id: HandleId, edit: &Edit) -> FileResult<()> {
        self.at_handle(HandleOperation::Edit(edit), id, |handle| {
            let file = handle.file.clone()?;
            if !handle.mode.can_write() && !matches!(edit, Edit::Times { .. }) {
                return Err(if let Edit::Resize(_) = edit { Fault::Invalid } else { Fault::BadHandle }.into());
            }
            if !handle.mode.can_write() {
                self.before_setting_times(&handle)?;
            }
            let target = if self.tracks_reads { self.target_of(&handle).ok() } else { None };
            target.iter().try_for_each(|target| self.check_room_for_answer(target))?;
            let overwrites = matches!(edit, Edit::Write { .. } | Edit::Resize(_));
            let mount = self.mount(handle.mount, Access::Read)?;
            self.changing(mount, target.as_ref().as_slice(), overwrites, || file.edit(edit))
        })
    }

    pub fn sync(&self, id: HandleId) -> FileResult<()> {
        self.at_handle(HandleOperation::Sync, id, |handle| handle.file?.sync())
    }

    /// Needs no journal: ids are never reused, so on replay there is nothing to close.
    pub fn close(&self, id: HandleId) {
        let closed = self.run_files.lock().handles.remove(&id);
        drop(closed);
    }

    async fn at_path<T: Serialize + DeserializeOwned>(
        &self,
        event: PathOperation<'_>,
        folder: Node,
        path: &str,
        access: Access,
        operation: impl FnOnce(Target) -> FileResult<T>,
    ) -> FileResult<T> {
        // The other operations leave no mark in the read set.
        let follows_last_link = match event {
            PathOperation::Open(OpenMode { follow, .. }) | PathOperation::Stat { follow } => Some(follow),
            PathOperation::Change(_) | PathOperation::Rename { .. } => Some(false),
            _ => None,
        };
        let live = async {
            let target = self.resolve(folder, path, access)?;
            self.enter(target.mount, access).await?;
            let target = self.in_stored_form(target);
            operation(if let Some(follow) = follows_last_link { self.behind_links(target, follow) } else { target })
        };
        let result = self.journal.record_async(PathEvent(event, folder, path), live).await?;
        result.inspect_err(|error| self.note_refusal(error, folder, path))
    }

    fn at_handle<T: Serialize + DeserializeOwned>(
        &self,
        event: HandleOperation<'_>,
        id: HandleId,
        operation: impl FnOnce(Handle) -> FileResult<T>,
    ) -> FileResult<T> {
        let result = self.journal.record(HandleEvent(event, id), || operation(self.handle(id)?))?;
        result.inspect_err(|error| self.note_refusal(error, Node::Open(id), ""))
    }

    /// Every change passes here. `overwrites` says whether it can destroy what someone else wrote.
    fn changing<T>(
        &self,
        mount: &Mounted,
        targets: &[&Target],
        overwrites: bool,
        change: impl FnOnce() -> FileResult<T>,
    ) -> FileResult<T> {
        let mut known = Vec::new();
        for target in targets {
            if self.run_files.lock().reads.before_change(&target.place, target.subject(), overwrites)? {
                known.push(target);
            }
        }
        match (&mount.tmp, mount.is_disposable) {
            // A call that starts over, or is resumed again, gets another.
            (Some(_), true) => {}
            (None, true) if !targets.is_empty() => self.journal.before(Effect::Draft)?,
            _ => self.journal.before(Effect::Change)?,
        }
        let result = change();
        for target in known {
            self.run_files.lock().reads.after_change(&target.place, target.subject());
        }
        result
    }

    /// A resumed run's first effect spends its answer, so a host that is short of something finds out before.
    fn check_room_for_answer(&self, Target { mount, path, .. }: &Target) -> FileResult<()> {
        if !self.journal.has_unspent_answer() {
            return Ok(());
        }
        let tried = [mount.files.check_room(), mount.files.stat(path, true).map(drop)];
        tried.into_iter().filter_map(Result::err).find(FileError::is_passing).map_or(Ok(()), Err)
    }

    /// For a guest whose libc passes on `tmp/a` as `/tmp/a`. A file that was meant for the workspace would be lost.
    pub async fn check_means_tmp(&self, folder: Node, path: &str) -> FileResult<()> {
        let is_tmp = matches!(folder, Node::Root(index) if self.places.get(index).is_some_and(|place| place == TMP));
        let may_be_either = is_tmp && self.setup.has_own_tmp() && !self.setup.lacks_workspace();
        if !may_be_either || self.stat(self.workspace(), "tmp", true).await.is_err() {
            return Ok(());
        }
        let why = "the workspace has a `tmp` too, and this program cannot say which it means; write /workspace/tmp/NAME, or rename that folder";
        self.refusals.note(Some(&format!("tmp/{path}")), ErrorKind::Denied.because(why));
        Err(Fault::NotPermitted.into())
    }

    pub fn is_workspace_without_grant(&self, folder: Node) -> bool {
        let is_workspace = |index: usize| self.places.get(index).is_some_and(|place| place == WORKSPACE);
        matches!(folder, Node::Root(index) if is_workspace(index)) && self.setup.lacks_workspace()
    }

    fn handle(&self, id: HandleId) -> FileResult<Handle> {
        Ok(self.run_files.lock().handles.get(&id).cloned().ok_or(Fault::BadHandle)?)
    }

    fn check_open_files(&self) -> FileResult<()> {
        let Limit { value: limit, setting } = self.setup.limits.open_files();
        let open = self.run_files.lock().handles.values().filter(|handle| handle.depth == self.depth).count();
        if open < limit as usize {
            return Ok(());
        }
        Err(Fault::Busy.refused(
            ErrorKind::Limit,
            format!("the call has {limit} open files, which is its limit; close some, or raise {setting}"),
        ))
    }

    /// A tool that finds no file starts from nothing, and must not overwrite one made meanwhile.
    fn note_if_absent(&self, target: &Target, error: &FileError) {
        if self.tracks_reads_in(target.mount) && error.is_not_found() && matches!(target.subject().stamp(), Ok(None)) {
            self.run_files.lock().reads.note_read(&target.place, None);
        }
    }

    fn note_refusal(&self, error: &FileError, node: Node, path: &str) {
        let FileError::Refused(_, reason) = error else { return };
        if error.is_passing() && self.journal.has_unspent_answer() {
            self.journal.put_off(reason.clone());
        }
        let start = match node {
            Node::Root(index) => Some(self.places[index].clone()),
            Node::Open(id) => (self.handle(id).and_then(|handle| self.target_of(&handle)).ok())
                .map(|target| format!("{}/{}", self.places[target.index], target.path)),
        };
        let attempt = start.map(|start| if matches!(path, "" | ".") { start } else { format!("{start}/{path}") });
        self.refusals.note(attempt.as_deref(), reason.clone());
    }
}
