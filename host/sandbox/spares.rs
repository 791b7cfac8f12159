//! Instances made ahead of their call and torn down after it, on a thread of their own.
//!
//! An interpreter takes ten times longer to instantiate than to run a small tool. A spare is as
//! fresh as any instance: it has run only its own start-up code, has asked the host for nothing,
//! and serves one call.

use super::Guest;
use crate::call::Call;
use futures::FutureExt;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, OnceLock, Weak};
use wasmtime::Store;
use wasmtime::component::{Instance, InstancePre};

/// For all plugins together. The oldest makes way.
const MAX_SPARES: usize = 8;
const MAX_QUEUED: usize = 2;
/// Spares, instances that wait to be torn down, and the one being made.
pub(super) const MAX_INSTANCES: u32 = (MAX_SPARES + MAX_QUEUED + 1) as u32;
const SPARES_PER_PLUGIN: usize = 2;
/// Smaller components are instantiated sooner than a thread is woken.
const MIN_CODE_BYTES: usize = 4 << 20;

/// A component that is linked and ready to instantiate.
pub(crate) struct Prepared {
    pub component: InstancePre<Guest>,
    /// Cleared once its start-up turns out to need a call.
    takes_spares: AtomicBool,
    calls: AtomicU32,
}

impl Prepared {
    pub(super) fn new(component: InstancePre<Guest>) -> Arc<Self> {
        let image = component.component().image_range();
        let is_large = image.end.addr() - image.start.addr() >= MIN_CODE_BYTES;
        Arc::new(Self { component, takes_spares: is_large.into(), calls: 0.into() })
    }
}

struct Spare {
    of: Weak<Prepared>,
    store: Store<Guest>,
    instance: Instance,
}

#[derive(Default)]
pub(super) struct Spares {
    ready: Arc<Mutex<VecDeque<Spare>>>,
    maker: OnceLock<SyncSender<(Arc<Prepared>, Store<Guest>)>>,
}

impl Spares {
    /// Gives the call back if no spare fits it.
    pub fn take(&self, prepared: &Arc<Prepared>, call: Call) -> Result<(Store<Guest>, Instance), Call> {
        let fits = |spare: &Spare| spare.of.as_ptr() == Arc::as_ptr(prepared) && spare.store.data().fits(&call);
        let spare = prepared.takes_spares.load(Relaxed).then(|| {
            let mut ready = self.ready.lock();
            ready.iter().position(fits).and_then(|index| ready.remove(index))
        });
        let Some(Spare { mut store, instance, .. }) = spare.flatten() else { return Err(call) };
        Guest::assign(&mut store, call);
        Ok((store, instance))
    }

    /// Disposes of a used instance. A plugin that is called again and again gets spares in its place.
    pub fn replace(&self, prepared: &Arc<Prepared>, mut used: Store<Guest>) {
        if !prepared.takes_spares.load(Relaxed) || prepared.calls.fetch_add(1, Relaxed) < 2 {
            return;
        }
        used.data_mut().release();
        let maker = self.maker.get_or_init(|| {
            let ((sender, jobs), ready) =
                (sync_channel::<(Arc<Prepared>, Store<Guest>)>(MAX_QUEUED), self.ready.clone());
            // If the thread cannot start, sending fails, and calls do this work themselves.
            let _ = std::thread::Builder::new().name("witfold-spares".into()).spawn(move || {
                jobs.into_iter().for_each(|(prepared, used)| restock(&ready, &prepared, used));
            });
            sender
        });
        let _ = maker.try_send((prepared.clone(), used));
    }
}

fn restock(ready: &Mutex<VecDeque<Spare>>, prepared: &Arc<Prepared>, used: Store<Guest>) {
    let idle_call = Call(used.data().call.0.clone());
    drop(used);
    if ready.lock().iter().filter(|spare| spare.of.as_ptr() == Arc::as_ptr(prepared)).count() >= SPARES_PER_PLUGIN {
        return;
    }
    let mut store = Guest::new_store(prepared.component.engine(), idle_call);
    // Start-up code that runs long is given up on, as no time limit watches it here.
    store.epoch_deadline_trap();
    store.set_epoch_deadline(100);
    match prepared.component.instantiate_async(&mut store).now_or_never() {
        Some(Ok(instance)) if store.data().is_untouched() => {
            let mut ready = ready.lock();
            ready.retain(|spare| spare.of.strong_count() > 0);
            let oldest = (ready.len() == MAX_SPARES).then(|| ready.pop_front());
            ready.push_back(Spare { of: Arc::downgrade(prepared), store, instance });
            drop((ready, oldest));
        }
        Some(Err(error)) if error.is::<wasmtime::PoolConcurrencyLimitError>() => {}
        _ => prepared.takes_spares.store(false, Relaxed),
    }
}
