//! Synchronous work inside async tasks.

use std::cell::Cell;
use std::time::Duration;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::OwnedSemaphorePermit;

/// A worker waits this long for a lock before it hands its tasks to another thread. If it did so at every
/// collision, a busy host would spread over dozens of threads, each with a heap of its own.
const BRIEF_HOLD: Duration = Duration::from_micros(200);

thread_local! {
    /// The part of its tenant's cores that this thread is working on.
    pub(crate) static CORE: Cell<Option<OwnedSemaphorePermit>> = const { Cell::new(None) };
}

/// Runs slow synchronous work without stalling the other tasks of this worker thread.
pub(crate) fn blocking<T>(work: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}

/// As [`blocking`], for work that only waits, as for a database. The tenant's other calls get its core.
pub(crate) fn idling<T>(wait: impl FnOnce() -> T) -> T {
    drop(CORE.take());
    blocking(wait)
}

/// As [`blocking`], for a background task. Its runtime may have shut down meanwhile, and a task that
/// went on to use a timer then would panic. Yielding lets it be dropped instead.
pub(crate) async fn blocking_in_task<T>(work: impl FnOnce() -> T) -> T {
    let result = blocking(work);
    tokio::task::yield_now().await;
    result
}

/// As [`blocking`], if the work is on more JSON than is handled sooner than a thread is woken.
pub(crate) fn blocking_if_large<T>(bytes: u64, work: impl FnOnce() -> T) -> T {
    if bytes > 256 << 10 { blocking(work) } else { work() }
}

/// Locks a mutex that another thread may hold through slow work.
pub(crate) fn lock_patiently<T>(mutex: &parking_lot::Mutex<T>) -> parking_lot::MutexGuard<'_, T> {
    mutex.try_lock_for(BRIEF_HOLD).unwrap_or_else(|| idling(|| mutex.lock()))
}
