//! Tells all hosts, in any process, which tenants are being deleted, and finds out when they have let go of them.
//!
//! Every host holds a shared lock on the *roll*. A deletion begins by renaming the roll to the tenant's
//! name, which marks the tenant until the deletion ends. A host that finds the roll gone joins a new one,
//! stops the tenants that are marked, and only then unlocks the old. So once no mark is locked, no host
//! works for a marked tenant, or will.

use super::FileResult;
use super::workspace_lock::{is_taken, open_lock};
use crate::policy::Layout;
use crate::tool::TenantId;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

// No tenant's folder name has a dot.
const ROLL: &str = ".hosts";
const TURN: &str = ".deleter";

#[derive(Clone)]
pub(crate) struct Deletions(PathBuf);

/// A host's lock on the roll.
pub(crate) struct Attendance(File);

/// Only one process at a time begins and finishes deletions.
pub(crate) struct Deleter {
    deletions: Deletions,
    _turn: File,
}

impl Deletions {
    pub fn of(layout: &Layout) -> Self {
        Self(layout.deletions())
    }

    pub fn pending(&self) -> FileResult<Vec<TenantId>> {
        Ok(tenants_in(&self.0)?)
    }

    /// In doubt, it is.
    pub fn is_pending(&self, tenant: &TenantId) -> bool {
        self.mark(tenant).try_exists().unwrap_or(true)
    }

    /// Comes before [`Self::pending`] is read.
    pub fn attend(&self) -> FileResult<Attendance> {
        loop {
            let attendance = Attendance(open_lock(&self.0.join(ROLL))?);
            if is_taken(attendance.0.try_lock_shared())? && self.is_current(&attendance)? {
                return Ok(attendance);
            }
        }
    }

    /// Whether no deletion has begun since. Opening the roll gets past the caches of a network volume.
    pub fn is_current(&self, attendance: &Attendance) -> FileResult<bool> {
        Ok(open_lock(&self.0.join(ROLL))?.metadata()?.ino() == attendance.0.metadata()?.ino())
    }

    /// `None` while another process is deleting.
    pub fn try_take_turn(&self) -> FileResult<Option<Deleter>> {
        let turn = open_lock(&self.0.join(TURN))?;
        Ok(is_taken(turn.try_lock())?.then(|| Deleter { deletions: self.clone(), _turn: turn }))
    }

    fn mark(&self, tenant: &TenantId) -> PathBuf {
        self.0.join(tenant.folder_name())
    }
}

impl Deleter {
    /// From here on, the deletion is finished whatever happens to this process.
    pub fn begin(&self, tenant: &TenantId) -> FileResult<()> {
        let (folder, mark) = (&self.deletions.0, self.deletions.mark(tenant));
        if !mark.try_exists()? {
            open_lock(&folder.join(ROLL))?;
            fs::rename(folder.join(ROLL), mark)?;
        }
        Ok(File::open(folder)?.sync_all()?)
    }

    /// A host may still hold the roll of any earlier deletion, so each mark counts.
    pub fn have_hosts_let_go(&self) -> FileResult<bool> {
        for tenant in self.deletions.pending()? {
            if !is_taken(open_lock(&self.deletions.mark(&tenant))?.try_lock())? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Durable, or a mark that came back after a power cut would delete the tenant's next life.
    pub fn end(&self, tenant: &TenantId) -> FileResult<()> {
        fs::remove_file(self.deletions.mark(tenant))?;
        Ok(File::open(&self.deletions.0)?.sync_all()?)
    }
}

/// The tenants whose names are in this folder.
pub(crate) fn tenants_in(folder: &Path) -> io::Result<Vec<TenantId>> {
    Ok(names_in(folder)?.iter().filter_map(|name| TenantId::from_folder_name(name)).collect())
}

pub(super) fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect(),
    }
}
