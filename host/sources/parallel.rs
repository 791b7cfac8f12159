//! Spreads work on many files or plugins over the cores.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Fewer items than this are not worth a thread.
const BATCH: usize = 64;
pub(super) static THREADS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8)));

/// Maps slow items one by one, and hands each result to `take` as it comes. Stops at `take`'s first failure.
#[cfg(feature = "search")]
pub(crate) fn each_in_parallel<T: Sync, R: Send, E>(
    items: &[T],
    map: impl Fn(&T) -> R + Sync,
    take: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    let (next, (sender, results)) = (AtomicUsize::new(0), std::sync::mpsc::sync_channel(*THREADS));
    let (next, map) = (&next, &map);
    std::thread::scope(|scope| {
        for sender in vec![sender; THREADS.min(items.len())] {
            let mut turns = std::iter::from_fn(|| items.get(next.fetch_add(1, Relaxed)));
            scope.spawn(move || turns.try_for_each(|item| sender.send(map(item))).is_ok());
        }
        results.into_iter().try_for_each(take)
    })
}

/// Maps batches of `items` in order, on threads of this call's own: in a shared pool, one tenant's
/// long job would hold up the others. `worker` makes each thread's function.
pub(crate) fn in_parallel<T: Sync, R: Send, W: FnMut(&[T]) -> R>(items: &[T], worker: impl Fn() -> W + Sync) -> Vec<R> {
    let (batches, next) = (items.chunks(BATCH).collect::<Vec<_>>(), AtomicUsize::new(0));
    let work = || {
        let mut map = worker();
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        turns.map_while(|turn| Some((turn, map(batches.get(turn)?)))).collect::<Vec<_>>()
    };
    let mut results = std::thread::scope(|scope| {
        let helpers: Vec<_> = (1..THREADS.min(batches.len())).map(|_| scope.spawn(work)).collect();
        let mut results = work();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_unstable_by_key(|(turn, _)| *turn);
    results.into_iter().map(|(_, result)| result).collect()
}
