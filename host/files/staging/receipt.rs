//! Tells whether a plan has been applied, whichever host did the work.
//!
//! The last step of applying renames the plan's record into its run's folder, where it is the
//! receipt. So a plan that was begun has a record or a receipt, or else was undone.

use super::apply::sync_folders_above;
use crate::files::workspace_lock::WorkspaceLock;
use crate::format::staging::{Ending, conflict_folder};
use crate::policy::Layout;
use crate::support::blocking;
use crate::tool::{ErrorKind, Result, RunId, TenantId};
use std::path::{Path, PathBuf};
use std::{fs, io};

/// What has become of a plan.
#[derive(Debug, PartialEq)]
pub(crate) enum Applied {
    /// None of it is real.
    No,
    /// With an error if someone changed some of its files meanwhile.
    Yes(Result<()>),
    /// A host is applying it now, or the disk fails.
    NotYetKnown,
}

/// First finishes or undoes what a host that died had begun of this plan.
pub(crate) fn was_applied(layout: &Layout, tenant: &TenantId, run: RunId, stage: &str) -> Applied {
    let settle = || {
        let mut is_unsettled = false;
        for workspace_lock in WorkspaceLock::all_with_records(layout)? {
            if workspace_lock.has_record_of(stage)? {
                let _ = workspace_lock.try_keeping();
                is_unsettled |= workspace_lock.has_record_of(stage)?;
            }
        }
        io::Result::Ok(is_unsettled)
    };
    match blocking(|| (settle(), Receipt::of(&layout.drafts(tenant, run, stage).anchor).read())) {
        (_, Ok(Some(result))) => Applied::Yes(result),
        (Ok(false), Ok(None)) => Applied::No,
        _ => Applied::NotYetKnown,
    }
}

impl Ending {
    pub(super) fn result(self, stage: &str) -> Result<()> {
        match self {
            Self::Whole => Ok(()),
            Self::Overtaken => Err(ErrorKind::Conflict.because(format!(
                "someone changed files while these changes were applied; theirs stand, and the tool's are in /{}",
                conflict_folder(stage)
            ))),
        }
    }
}

/// Lies beside its stage's drafts, and outlasts them. Its name says all that it has to say.
pub(super) struct Receipt<'d> {
    drafts: &'d Path,
}

impl<'d> Receipt<'d> {
    pub fn of(drafts: &'d Path) -> Self {
        Self { drafts }
    }

    pub fn read(&self) -> io::Result<Option<Result<()>>> {
        for ending in Ending::ALL {
            if self.path(ending).try_exists()? {
                return Ok(Some(ending.result(&self.drafts.file_name().unwrap_or_default().to_string_lossy())));
            }
        }
        Ok(None)
    }

    pub fn make_from(&self, record: &Path, ending: Ending) -> io::Result<()> {
        let path = self.path(ending);
        match fs::rename(record, &path) {
            // The run has been cleared, so nobody will ask.
            Err(error) if error.kind() == io::ErrorKind::NotFound => fs::remove_file(record),
            renamed => {
                renamed.and_then(|()| sync_folders_above(&path))?;
                // It counts towards the tenant's disk use.
                let _ = fs::File::options().write(true).truncate(true).open(&path);
                Ok(())
            }
        }
    }

    pub fn remove(&self) {
        for ending in Ending::ALL {
            let _ = fs::remove_file(self.path(ending));
        }
    }

    fn path(&self, ending: Ending) -> PathBuf {
        self.drafts.with_extension(ending.extension())
    }
}
