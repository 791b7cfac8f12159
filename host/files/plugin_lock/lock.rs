//! The lock on a turn's file, which holds across processes.

use crate::files::workspace_lock::{is_taken, open_lock};
use crate::files::{FileResult, Volumes};
use std::fs::File;
use std::io;
use std::path::Path;
use tokio::sync::oneshot;

/// `None` if it is held, or an earlier call waits for it.
pub(super) fn try_lock(path: &Path, shared: bool, volumes: &Volumes) -> FileResult<Option<File>> {
    let line = volumes.line_for(path);
    let Ok(_first) = line.try_lock() else { return Ok(None) };
    Ok(ask(open_lock(path)?, shared)?.ok())
}

pub(super) async fn lock(path: &Path, shared: bool, volumes: &Volumes) -> FileResult<File> {
    // One call at a time asks the kernel, which keeps the order and bounds the waiting threads.
    let first = volumes.line_for(path).lock_owned().await;
    let file = match ask(open_lock(path)?, shared)? {
        Ok(locked) => return Ok(locked),
        Err(file) => file,
    };
    // Not tokio's blocking pool, whose shutdown would wait for another process.
    let (sender, receiver) = oneshot::channel();
    std::thread::Builder::new().name("witfold-turn".into()).spawn(move || {
        let locked = if shared { file.lock_shared() } else { file.lock() };
        drop(first);
        let _ = sender.send(locked.map(|()| file));
    })?;
    Ok(receiver.await.map_err(io::Error::other)??)
}

/// The file, locked or not.
fn ask(file: File, shared: bool) -> io::Result<Result<File, File>> {
    Ok(if is_taken(if shared { file.try_lock_shared() } else { file.try_lock() })? { Ok(file) } else { Err(file) })
}
