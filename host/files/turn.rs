//! WASI has no file locks, so the calls of one plugin for one tenant take turns, across processes.

use super::gate::{is_taken, open_lock};
use super::{FileResult, Volumes};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use tokio::sync::{OnceCell, oneshot};

/// One call's place in line. It holds the turn from [`Turn::take`] until it is dropped.
pub(super) struct Turn {
    /// `None` where the operator lets calls overlap.
    lock_file: Option<PathBuf>,
    /// Read-only calls overlap with each other, but see no half-made change.
    reads_only: bool,
    caller: Option<Arc<Turn>>,
    held: OnceCell<File>,
    pub is_waiting: AtomicBool,
}

impl Turn {
    pub fn new(lock_file: Option<PathBuf>, reads_only: bool, caller: Option<Arc<Turn>>) -> Self {
        Self { lock_file, reads_only, caller, held: OnceCell::new(), is_waiting: false.into() }
    }

    /// Takes the turns of this call and its callers, so that a change made through several nested
    /// calls is not interleaved either.
    pub async fn take(&self, volumes: &Volumes) -> FileResult<()> {
        if self.held.initialized() {
            return Ok(());
        }
        let chain: Vec<&Turn> = std::iter::successors(Some(self), |turn| turn.caller.as_deref()).collect();
        let mut taken = Vec::new();
        for turn in chain.into_iter().rev() {
            if let Some(path) = turn.lock_file.as_ref().filter(|path| !taken.contains(path)) {
                self.is_waiting.store(true, Ordering::Relaxed);
                let locked = turn.held.get_or_try_init(|| lock(path, turn.reads_only, volumes)).await;
                self.is_waiting.store(false, Ordering::Relaxed);
                locked?;
                taken.push(path);
            }
        }
        Ok(())
    }

    /// For a call whose tool has ended.
    pub fn give_up(&self) {
        let _ = self.held.get().map(File::unlock);
    }
}

async fn lock(path: &Path, shared: bool, volumes: &Volumes) -> FileResult<File> {
    // One call at a time asks the kernel, which keeps the order and bounds the waiting threads.
    let doorway = volumes.doorway(path).lock_owned().await;
    let file = open_lock(path)?;
    if is_taken(if shared { file.try_lock_shared() } else { file.try_lock() })? {
        return Ok(file);
    }
    // Not tokio's blocking pool, whose shutdown would wait for another process.
    let (sender, receiver) = oneshot::channel();
    std::thread::Builder::new().name("witfold-turn".into()).spawn(move || {
        let locked = if shared { file.lock_shared() } else { file.lock() };
        drop(doorway);
        let _ = sender.send(locked.map(|()| file));
    })?;
    Ok(receiver.await.map_err(io::Error::other)??)
}
