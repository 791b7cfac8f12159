//! Where a call's file operations meet its plugin's lock and the workspace's.

use super::target::Target;
use super::{CallFiles, Handle, Mounted, Node};
use crate::files::{FileError, FileResult, Kind, Stat};
use crate::policy::Access;
use crate::tool::Result;

impl CallFiles {
    /// Comes before an effect outside the files, which may follow from what the call has read.
    pub async fn before_other_effect(&self) -> Result<()> {
        let taken = if self.plugin_lock.has_read_without_it() { self.plugin_lock.take().await } else { Ok(()) };
        taken.map_err(|error| self.journal.halt(error.into_reason()))
    }

    /// As [`Self::before_other_effect`], where the call cannot wait.
    pub fn before_other_effect_at_once(&self) -> Result<()> {
        let taken = if self.plugin_lock.has_read_without_it() { self.plugin_lock.take_at_once() } else { Ok(()) };
        taken.map_err(|error| self.journal.halt(error.into_reason()))
    }

    /// For reading through [`Self::real_view`].
    #[cfg(feature = "search")]
    pub async fn share_workspace(
        &self,
        view: &crate::files::RealWorkspace,
    ) -> FileResult<std::sync::Arc<crate::files::SharedGuard>> {
        self.plugin_lock.share_workspace(&view.workspace_lock).await
    }

    pub(super) async fn enter(&self, mount: &Mounted, access: Access) -> FileResult<()> {
        if mount.is_writable {
            self.halting(if access == Access::Read {
                self.plugin_lock.before_read().await
            } else {
                self.plugin_lock.take().await
            })?;
        }
        self.enter_workspace(mount).await
    }

    pub(super) async fn enter_workspace(&self, mount: &Mounted) -> FileResult<()> {
        let Some(workspace_lock) = &mount.workspace_lock else { return Ok(()) };
        self.halting(self.plugin_lock.enter_workspace(workspace_lock).await)
    }

    pub(super) fn check_look(&self, target: &Target, found: Option<&Stat>) -> FileResult<()> {
        self.check_read(target, || target.keys().looked_at(found))
    }

    pub(super) fn check_listing(&self, target: &Target) -> FileResult<()> {
        self.check_read(target, || target.keys().listed())
    }

    pub(super) fn check_open_read(&self) -> FileResult<()> {
        self.halting(self.plugin_lock.after_read(Vec::new))
    }

    /// `is_in_place` unless an entry is made, moved or removed whatever stands there.
    pub(super) fn announce_change(&self, target: &Target, is_in_place: bool) -> FileResult<()> {
        if self.setup.read_only || !target.mount.is_writable {
            return Ok(());
        }
        let before = || target.mount.files.stat(&target.path, true).ok();
        self.plugin_lock.before_change(|| target.keys().changed(before().as_ref(), is_in_place))
    }

    /// The one change that needs no handle for writing.
    pub(super) fn before_setting_times(&self, handle: &Handle) -> FileResult<()> {
        let Some(target) = self.target_of(handle).ok().filter(|target| target.mount.is_writable) else { return Ok(()) };
        self.before_other_effect_at_once()?;
        self.announce_change(&target, true)
    }

    /// Many programs begin by making a folder that is there already, which must not cost them the turn.
    pub(super) async fn is_known_to_exist(&self, folder: Node, path: &str) -> bool {
        if !self.setup.admission.is_tentative() || self.setup.read_only {
            return false;
        }
        let Ok(target) = self.resolve(folder, path, Access::Write) else { return false };
        target.mount.is_writable
            && self.enter(target.mount, Access::Read).await.is_ok()
            && target
                .mount
                .files
                .stat(&target.path, false)
                .is_ok_and(|stat| stat.kind == Kind::Folder && self.check_look(&target, Some(&stat)).is_ok())
    }

    fn check_read(&self, target: &Target, keys: impl FnOnce() -> Vec<u64>) -> FileResult<()> {
        if target.mount.is_writable { self.halting(self.plugin_lock.after_read(keys)) } else { Ok(()) }
    }

    /// A call that is given up, or has waited too long, must not go on.
    fn halting(&self, result: FileResult<()>) -> FileResult<()> {
        result.map_err(|error| match error {
            FileError::Halted(reason) => self.journal.halt(reason).into(),
            error => error,
        })
    }
}
