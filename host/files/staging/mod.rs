//! Staged changes: a call works on a private view of the workspace, and what it did there becomes
//! real only as a whole.
//!
//! The view is a small [`Overlay`] in memory, and *drafts* in the host's own folder, which hold the
//! bytes. Everything here costs by what was changed, and not by the size of the workspace.

mod apply;
mod conflicts;
mod diff;
mod file;
mod leftovers;
mod operations;
mod overlay;
mod plan;
mod receipt;
mod renames;
mod resolve;

pub(super) use apply::{Application, conflict, finish_interrupted, sync_folders_above};
pub(crate) use diff::ChangeReport;
pub(super) use leftovers::discard;
pub(crate) use leftovers::{discard_staged, discard_unused_drafts, sweep_staged};
pub(super) use operations::Staged;
pub(crate) use receipt::{Applied, was_applied};

use super::disk::Disk;
use super::exact_names::Spelling;
use super::quota::Quota;
use super::version::Subject;
use super::{Fault, FileError, FileResult, Files, Volumes};
use crate::format::staging::Overlay;
use crate::policy::{HostFolder, Layout};
use crate::support::blocking;
use crate::tool::{ErrorKind, Result, RunId, TenantId};
use parking_lot::Mutex;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// One reviewed call's changes, which the calls nested in it share.
pub(crate) struct Stage {
    pub(super) drafts: HostFolder,
    overlay: Mutex<Overlay>,
    /// The real tree and the drafts, once a call has used the view.
    disks: OnceLock<(Arc<Disk>, Arc<Quota>)>,
    /// Once a stored run needs the drafts, they and the receipt go when that run ends.
    is_kept: AtomicBool,
    /// Whether no stored run refers to any of its drafts.
    pub(super) is_disposable: bool,
    volumes: Arc<Volumes>,
    tenant: TenantId,
}

impl Stage {
    /// `earlier` is what the call had staged when it began to wait.
    pub fn new(layout: &Layout, volumes: Arc<Volumes>, tenant: TenantId, run: RunId, earlier: Option<Overlay>) -> Self {
        let mut overlay = earlier.unwrap_or_else(Overlay::new);
        let is_disposable = !overlay.has_drafts();
        if is_disposable {
            // Each try has its own, as a host that was taken for dead may still be writing.
            overlay.move_to_new_folder();
        }
        let is_kept = AtomicBool::new(!is_disposable);
        let drafts = layout.drafts(&tenant, run, &overlay.id);
        Self { drafts, overlay: overlay.into(), disks: OnceLock::new(), is_kept, is_disposable, volumes, tenant }
    }

    /// Makes the drafts durable, and returns what a resumed call needs besides them.
    pub fn keep(&self) -> FileResult<Overlay> {
        self.keep_drafts()?;
        let mut overlay = self.overlay.lock().clone();
        let real = self.disks.get().map(|(real, _)| &**real);
        overlay.reads.prepare_for_wait(|path| Some(Subject::Entry(real?, path.to_str()?)));
        Ok(overlay)
    }

    /// For changes that a stored run is applying: if its host dies, the receipt tells how it ends.
    pub fn keep_receipt(&self) {
        self.is_kept.store(true, Relaxed);
    }

    fn keep_drafts(&self) -> FileResult<()> {
        let overlay = self.overlay.lock();
        if overlay.has_drafts() {
            let drafts = Disk::open_ambient(&self.drafts, false)?;
            blocking(|| drafts.sync(overlay.drafts().map(|draft| draft.to_string()).chain([".".into()]).collect()))?;
            sync_folders_above(&self.drafts.anchor)?;
        }
        self.is_kept.store(true, Relaxed);
        Ok(())
    }

    /// How the places of files in the view begin.
    pub(super) fn name(&self) -> PathBuf {
        let overlay = self.overlay.lock();
        format!(".witfold/{}", overlay.first_id.as_ref().unwrap_or(&overlay.id)).into()
    }

    /// For the host's own use. `None` if no call has used the view since the run last began.
    pub(super) fn view(self: &Arc<Self>) -> Option<Staged> {
        self.disks.get().cloned().map(|(real, drafts)| Staged::new(self, real, drafts, Spelling::new(false)))
    }

    pub(super) fn has_changes(&self) -> bool {
        self.overlay.lock().has_changes()
    }
}

/// Before a call is replayed: without its drafts it would fail, and its answer be spent.
pub(crate) fn check_drafts(layout: &Layout, tenant: &TenantId, run: RunId, overlay: &Overlay) -> Result<()> {
    if !overlay.has_drafts() {
        return Ok(());
    }
    let check = || {
        let drafts = Disk::open_ambient(&layout.drafts(tenant, run, &overlay.id), false)?;
        overlay.drafts().try_for_each(|draft| drafts.stat(&draft.to_string(), false).map(drop))
    };
    blocking(check).map_err(|error| lost_draft(error).into_reason())
}

fn lost_draft(error: FileError) -> FileError {
    let why = format!("nothing was applied, as a staged file is lost ({error}); restore .witfold/staged");
    if error.is_passing() { error } else { Fault::Io.refused(ErrorKind::HostError, why) }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if !*self.is_kept.get_mut() {
            leftovers::discard(&self.drafts.anchor, &self.volumes, &self.tenant);
            receipt::Receipt::of(&self.drafts.anchor).remove();
            // The run's own folder, unless an earlier call has drafts in it.
            let _ = self.drafts.anchor.parent().map(std::fs::remove_dir);
        }
    }
}
