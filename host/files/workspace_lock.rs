//! Keeps calls out of a workspace while staged changes are applied to it, across processes.
//!
//! A call holds a shared lock on the lock file. Whoever applies holds the *keeper's* lock, puts a
//! byte in the lock file, and then locks that alone. So a call that finds the file empty is done
//! at once, and one that finds a byte but no keeper knows that a host has died.
//!
//! New calls stand back for a keeper, or overlapping ones would keep it waiting for ever. But a call
//! inside may be stuck, waiting for a turn that one of those holds, or the keeper. It says so with a
//! second byte, and then calls that hold a turn are let in, and the keeper gives up its own.

use super::staging::finish_interrupted;
use super::{Fault, FileError, FileResult};
use crate::format::staging::PHASES;
use crate::policy::Layout;
use crate::support::{blocking, idling};
use crate::tool::ErrorKind;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(super) const LOOK_EVERY: Duration = Duration::from_millis(2);

// The lengths of the lock file.
const OPEN: u64 = 0;
const CLOSING: u64 = 1;
const STUCK: u64 = 2;

#[derive(Clone)]
pub(crate) struct WorkspaceLock {
    pub(super) project: PathBuf,
    /// The folder of all runs' drafts.
    pub(super) staged: PathBuf,
    file: PathBuf,
    record: PathBuf,
    change_log: PathBuf,
}

/// While this is held, no staged change is applied.
pub(crate) struct SharedGuard {
    locked: File,
}

/// While this is held, no call is in the workspace.
pub(super) struct ExclusiveGuard {
    workspace_lock: WorkspaceLock,
    file: File,
    _keeper: File,
}

impl WorkspaceLock {
    /// `id` is the workspace's.
    pub(super) fn new(layout: &Layout, id: &str) -> Self {
        let (file, record, change_log) =
            (layout.workspace_locks().join(id), layout.applying().join(id), layout.change_logs().join(id));
        Self { project: layout.project().into(), staged: layout.staging_folders().0, file, record, change_log }
    }

    /// Those of the workspaces that a plan is being applied to, or was when its host died.
    pub(super) fn all_with_records(layout: &Layout) -> io::Result<Vec<Self>> {
        let workspace_lock =
            |record: fs::DirEntry| Self::new(layout, &record.path().file_stem().unwrap_or_default().to_string_lossy());
        match fs::read_dir(layout.applying()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            records => records?.map(|record| record.map(workspace_lock)).collect(),
        }
    }

    pub(super) fn try_lock_shared(&self, holds_turn: bool) -> FileResult<Option<SharedGuard>> {
        let file = open_lock(&self.file)?;
        if !is_taken(file.try_lock_shared())? {
            return Ok(None);
        }
        let state = file.metadata()?.len();
        let is_clear = state == OPEN
            || self.try_keeping()?.map(|_keeper| file.set_len(OPEN)).transpose()?.is_some()
            || state == STUCK && holds_turn && self.phase().is_none();
        Ok(is_clear.then_some(SharedGuard { locked: file }))
    }

    pub(super) async fn lock_shared(&self, holds_turn: bool) -> FileResult<SharedGuard> {
        loop {
            match self.try_lock_shared(holds_turn)? {
                Some(guard) => return Ok(guard),
                None => tokio::time::sleep(2 * LOOK_EVERY).await,
            }
        }
    }

    /// Waits until the calls that are in the workspace have ended. `unstick` gives up the keeper's turn.
    pub(super) async fn lock_exclusively(&self, unstick: impl Fn()) -> FileResult<ExclusiveGuard> {
        let file = open_lock(&self.file)?;
        let pause = async || {
            if file.metadata().is_ok_and(|found| found.len() == STUCK) {
                unstick();
            }
            tokio::time::sleep(LOOK_EVERY).await;
        };
        let keeper = loop {
            match self.try_keeping()? {
                Some(keeper) => break keeper,
                None => pause().await,
            }
        };
        let exclusive = ExclusiveGuard { workspace_lock: self.clone(), file: open_lock(&self.file)?, _keeper: keeper };
        exclusive.file.set_len(CLOSING)?;
        idling(|| exclusive.file.sync_all())?;
        while !is_taken(exclusive.file.try_lock())? {
            pause().await;
        }
        Ok(exclusive)
    }

    pub(super) fn record(&self, phase: &str) -> PathBuf {
        self.record.with_extension(phase)
    }

    /// All that the host keeps on disk for it.
    pub(super) fn files(&self) -> impl Iterator<Item = PathBuf> {
        let locks = [self.file.clone(), self.file.with_extension("keeper"), self.change_log.clone()];
        PHASES.map(|phase| self.record(phase)).into_iter().chain(locks)
    }

    /// Takes the keeper's lock if it is free, and finishes what the last keeper left.
    pub(super) fn try_keeping(&self) -> FileResult<Option<File>> {
        let keeper = open_lock(&self.file.with_extension("keeper"))?;
        if !is_taken(keeper.try_lock())? {
            return Ok(None);
        }
        if self.phase().is_some() {
            blocking(|| finish_interrupted(self)).map_err(unfinished)?;
            // Without its log, a search looks at everything.
            let _ = fs::remove_file(&self.change_log);
        }
        Ok(Some(keeper))
    }
}

impl SharedGuard {
    pub(super) fn is_waited_for(&self) -> bool {
        self.locked.metadata().is_ok_and(|found| found.len() != OPEN)
    }

    /// If this fails, the run's patience ends the wait.
    pub(super) fn say_stuck(&self) {
        let _ = self.locked.set_len(STUCK);
    }
}

impl Drop for ExclusiveGuard {
    fn drop(&mut self) {
        if self.workspace_lock.phase().is_none() {
            let _ = self.file.set_len(OPEN);
        }
    }
}

/// So that the workspaces of a host that died are whole again for other programs too.
pub(crate) fn finish_applying(layout: &Layout) -> FileResult<()> {
    let workspace_locks = WorkspaceLock::all_with_records(layout).unwrap_or_default();
    workspace_locks.iter().map(|workspace_lock| workspace_lock.try_keeping().map(drop)).fold(Ok(()), Result::and)
}

pub(super) fn open_lock(path: &Path) -> FileResult<File> {
    let open = || File::options().read(true).append(true).create(true).open(path);
    let opened = open().or_else(|_| fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| open()));
    let unwritable = |error| {
        let why = format!("the host cannot write in .witfold ({error}); the operator must make it writable");
        Fault::Io.refused(ErrorKind::Denied, why)
    };
    opened.map_err(|error| FileError::of_host(error, unwritable))
}

pub(super) fn is_taken(tried: Result<(), TryLockError>) -> io::Result<bool> {
    match tried {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

fn unfinished(error: FileError) -> FileError {
    let why = format!(
        "the workspace is closed until approved changes have been applied, which fails ({error}); the operator must check its disk"
    );
    Fault::Busy.refused(ErrorKind::Busy, why)
}
