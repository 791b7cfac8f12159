//! A file on its way into a workspace. It lies where a call's `/tmp` would, so it is charged to its tenant,
//! holds no lock on the workspace, and is removed after a host that died.

use super::mounts::open;
use super::quota::Quota;
use super::tmp::Tmp;
use super::{Edit, Fault, FileError, FileResult, FileSetup, Files, NewTime, OpenFile, OpenMode};
use crate::format::files::TmpState;
use crate::policy::TMP;
use crate::support::blocking;
use bytes::Bytes;
use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};
use tokio::task::JoinHandle;

const NAME: &str = "upload";
/// The disk writes this much while the next arrives. So little is left to wait for at the end, and a
/// fast client cannot fill the machine's memory with unwritten pages.
const SYNC_BYTES: u64 = 32 << 20;
/// A run's folder that has not changed for ten minutes can be taken for a leftover.
const SIGN_OF_LIFE: Duration = Duration::from_mins(1);

pub(crate) struct Upload {
    file: Arc<dyn OpenFile>,
    files: Quota,
    tmp: Tmp,
    written: u64,
    unsynced: u64,
    syncing: Option<JoinHandle<FileResult<()>>>,
    showed_life_at: Instant,
}

impl Upload {
    /// `announced` bytes are charged at once.
    pub(super) fn begin(setup: &FileSetup, announced: u64) -> FileResult<Self> {
        let (volumes, tenant) = (setup.volumes.clone(), setup.tenant.clone());
        let tmp = Tmp::open(&setup.policy.layout, volumes, tenant, setup.run, &TmpState::Empty)?;
        let files = setup.quota(open(&tmp.folder, TMP, true)?);
        let (file, _) = files.open(NAME, OpenMode { write: true, create: true, ..OpenMode::default() })?;
        file.edit(&Edit::Resize(announced))?;
        Ok(Self { file, files, tmp, written: 0, unsynced: 0, syncing: None, showed_life_at: Instant::now() })
    }

    pub async fn write(&mut self, bytes: Bytes) -> FileResult<()> {
        let length = bytes.len() as u64;
        // What was announced has been charged, but takes the disk's room only now.
        self.files.0.check_reserve(length)?;
        self.file.edit(&Edit::Write { offset: self.written, bytes })?;
        (self.written, self.unsynced) = (self.written + length, self.unsynced + length);
        if self.unsynced >= SYNC_BYTES {
            self.begin_sync().await?;
        }
        if self.showed_life_at.elapsed() >= SIGN_OF_LIFE {
            self.showed_life_at = Instant::now();
            let touch = |folder| File::open(folder)?.set_modified(SystemTime::now());
            self.tmp.folder.anchor.parent().map(touch).transpose()?;
        }
        Ok(())
    }

    /// Makes it durable.
    pub async fn finish(&mut self) -> FileResult<()> {
        // The kernel's own stamp moves in ticks, within which two versions would look alike.
        self.file.edit(&Edit::Times { accessed: None, modified: Some(NewTime::Now) })?;
        self.begin_sync().await?;
        self.until_synced().await
    }

    pub(super) fn move_to(&self, workspace: Quota, path: &str) -> FileResult<()> {
        let (own, workspace) = (&self.files.0.disk, &workspace.0);
        match own.move_to(NAME, &workspace.disk, path) {
            Err(FileError::Failed(Fault::CrossDevice)) => {
                // The copy takes over the charge.
                workspace.check_reserve(self.written)?;
                blocking(|| own.copy_to(NAME, &workspace.disk, path))
            }
            moved => moved,
        }
    }

    async fn begin_sync(&mut self) -> FileResult<()> {
        self.until_synced().await?;
        let file = self.file.clone();
        (self.syncing, self.unsynced) = (Some(tokio::task::spawn_blocking(move || file.sync())), 0);
        Ok(())
    }

    async fn until_synced(&mut self) -> FileResult<()> {
        let Some(syncing) = self.syncing.take() else { return Ok(()) };
        syncing.await.map_err(io::Error::other)?
    }
}
