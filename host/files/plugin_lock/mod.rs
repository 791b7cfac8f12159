//! WASI has no file locks, so the calls of one plugin for one tenant take turns, across processes. A call
//! has its *turn* while it holds the plugin's lock.
//!
//! A call that has had no effect reads without its turn. After each read, and when it takes the turn
//! for its first effect, it looks at the trail that the turn's holders leave. If one of them has
//! changed what it read, it is started over, and then takes the turn first. So its guest never sees
//! half a change, and never acts on what is out of date.

mod keys;
mod lock;
mod trail;

pub(super) use keys::PathKeys;

use super::workspace_lock::{LOOK_EVERY, SharedGuard, WorkspaceLock, open_lock};
use super::{FileError, FileResult, Volumes};
use crate::share::Admission;
use keys::Key;
use parking_lot::Mutex;
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use trail::{Follower, Writer};

/// A call that has read more collides with every change.
const MAX_KEYS_READ: usize = 100_000;

/// One call's claim on its plugin's turn. Dropping it gives up the turn.
pub(super) struct PluginLock {
    /// The callers' come first, so that a change made through several nested calls is not interleaved either.
    locks: Vec<LockFile>,
    /// Counts the calls of the run.
    id: u64,
    run: Arc<RunLocks>,
}

#[derive(Clone)]
struct LockFile {
    file: PathBuf,
    /// Read-only calls overlap with each other.
    is_shared: bool,
    /// The outermost call that needs it.
    owner: u64,
}

/// What a call shares with the calls nested in it.
struct RunLocks {
    admission: Arc<Admission>,
    volumes: Arc<Volumes>,
    calls: AtomicU64,
    held: Mutex<Vec<(LockFile, Writer)>>,
    reads: Mutex<Reads>,
    /// Held from the run's first touch of the workspace, so that it sees no change half applied.
    guard: Mutex<Option<Arc<SharedGuard>>>,
}

/// What a tentative run has read without its turns.
#[derive(Default)]
struct Reads {
    keys: HashSet<Key>,
    trails: Vec<(PathBuf, Follower)>,
}

impl PluginLock {
    /// `files` are empty where the operator lets calls overlap.
    pub fn new(
        files: Vec<PathBuf>,
        reads_only: bool,
        caller: Option<&PluginLock>,
        admission: &Arc<Admission>,
        volumes: &Arc<Volumes>,
    ) -> Self {
        let new_run = || {
            let (calls, held, reads, guard) = Default::default();
            Arc::new(RunLocks { admission: admission.clone(), volumes: volumes.clone(), calls, held, reads, guard })
        };
        let run = caller.map_or_else(new_run, |caller| caller.run.clone());
        let (id, mut locks) = (run.calls.fetch_add(1, Relaxed), caller.map(|it| it.locks.clone()).unwrap_or_default());
        for file in files {
            if locks.iter().all(|lock| lock.file != file) {
                locks.push(LockFile { file, is_shared: reads_only, owner: id });
            }
        }
        Self { locks, id, run }
    }

    /// Comes before a read of something that the plugin can write.
    pub async fn before_read(&self) -> FileResult<()> {
        if self.run.admission.is_tentative() && self.follow_trails().is_ok() { Ok(()) } else { self.take().await }
    }

    /// Comes before the guest sees what was read. `keys` are not needed for a file that is open.
    pub fn after_read(&self, keys: impl FnOnce() -> Vec<Key>) -> FileResult<()> {
        let Reads { keys: read, trails } = &mut *self.run.reads.lock();
        if trails.is_empty() {
            return Ok(());
        }
        let keys = keys();
        if read.len() < MAX_KEYS_READ {
            read.extend(&keys);
        }
        let was_read = |key| read.len() >= MAX_KEYS_READ || read.contains(&key);
        if trails.iter_mut().any(|(_, trail)| trail.has_collided(was_read, &keys)) {
            return Err(self.run.admission.collide().into());
        }
        Ok(())
    }

    /// Comes before a change, under the turn.
    pub fn before_change(&self, keys: impl FnOnce() -> Vec<Key>) -> FileResult<()> {
        let mut held = self.run.held.lock();
        if held.is_empty() {
            return Ok(());
        }
        let keys = keys();
        Ok(held.iter_mut().try_for_each(|(_, trail)| trail.note(&keys))?)
    }

    /// Whether what the run has read holds only until someone else changes it.
    pub fn has_read_without_it(&self) -> bool {
        !self.run.reads.lock().trails.is_empty()
    }

    /// Fails if what the run has read so far is out of date.
    pub async fn take(&self) -> FileResult<()> {
        while let Some(busy) = self.take_free_locks()? {
            let waiting = async {
                tokio::select! {
                    locked = lock::lock(&busy.file, busy.is_shared, &self.run.volumes) => locked,
                    given_up = self.make_way_for_applying() => Err(given_up),
                }
            };
            let waiting = self.run.admission.wait_for("another call of this plugin to end", waiting);
            let file = Box::pin(waiting).await??;
            self.run.held.lock().push((busy.clone(), Writer::new(file)));
        }
        self.settle_reads()
    }

    /// For a tentative call that cannot wait where it is. If the turn is taken, it is started over.
    pub fn take_at_once(&self) -> FileResult<()> {
        match self.take_free_locks()? {
            Some(_) => Err(self.run.admission.collide().into()),
            None => self.settle_reads(),
        }
    }

    /// For a call whose tool has ended.
    pub fn give_up(&self) {
        self.run.held.lock().retain(|(lock, _)| lock.owner != self.id);
    }

    /// The run's guard, if it is in the workspace, and otherwise a new one.
    pub async fn share_workspace(&self, workspace_lock: &WorkspaceLock) -> FileResult<Arc<SharedGuard>> {
        if let Some(guard) = self.run.guard.lock().clone() {
            return Ok(guard);
        }
        if let Some(guard) = workspace_lock.try_lock_shared(false)? {
            return Ok(guard.into());
        }
        let entering = workspace_lock.lock_shared(!self.run.held.lock().is_empty());
        Ok(Box::pin(self.run.admission.wait_for("changes to be applied to the workspace", entering)).await??.into())
    }

    pub async fn enter_workspace(&self, workspace_lock: &WorkspaceLock) -> FileResult<()> {
        let guard = self.share_workspace(workspace_lock).await?;
        *self.run.guard.lock() = Some(guard);
        Ok(())
    }

    pub fn leave_workspace(&self) {
        drop(self.run.guard.lock().take());
    }

    /// Takes them in their order, and returns the first that someone else holds.
    fn take_free_locks(&self) -> FileResult<Option<&LockFile>> {
        let mut held = self.run.held.lock();
        for lock in &self.locks {
            if held.iter().all(|(had, _)| had.file != lock.file) {
                let Some(file) = lock::try_lock(&lock.file, lock.is_shared, &self.run.volumes)? else {
                    return Ok(Some(lock));
                };
                held.push((lock.clone(), Writer::new(file)));
            }
        }
        Ok(None)
    }

    fn settle_reads(&self) -> FileResult<()> {
        self.after_read(Vec::new)?;
        *self.run.reads.lock() = Reads::default();
        self.run.admission.stop_reading_tentatively();
        Ok(())
    }

    fn follow_trails(&self) -> FileResult<()> {
        let trails = &mut self.run.reads.lock().trails;
        for LockFile { file, .. } in &self.locks {
            if trails.iter().all(|(followed, _)| followed != file) {
                trails.push((file.clone(), Follower::new(open_lock(file)?)?));
            }
        }
        Ok(())
    }

    /// Whoever applies changes waits for this run to leave the workspace, and the turn's holder may be
    /// waiting for that, or be the one. So a run that can start over does, and any other says that it is stuck.
    async fn make_way_for_applying(&self) -> FileError {
        let Some(guard) = self.run.guard.lock().clone() else { return std::future::pending().await };
        loop {
            tokio::time::sleep(10 * LOOK_EVERY).await;
            if guard.is_waited_for() {
                if self.run.admission.is_tentative() {
                    return self.run.admission.collide().into();
                }
                guard.say_stuck();
            }
        }
    }
}

impl Drop for PluginLock {
    fn drop(&mut self) {
        self.give_up();
    }
}
