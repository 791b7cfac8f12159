//! The thread that makes running guests yield. It rests while none runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;
use wasmtime::Engine;

/// How long a guest keeps a worker thread before others get their turn.
const TICK: Duration = Duration::from_millis(2);
/// Resting between closely spaced calls would cost each of them a wake-up.
const IDLE_TICKS_BEFORE_REST: u32 = 50;

pub(super) fn ticks_in(time: Duration) -> u64 {
    time.div_duration_f64(TICK).ceil() as u64
}

pub(super) struct Ticker {
    shared: Arc<Shared>,
    thread: Thread,
}

#[derive(Default)]
struct Shared {
    guests: AtomicUsize,
    resting: AtomicBool,
    stopped: AtomicBool,
}

pub(super) struct Ticking<'t>(&'t Shared);

impl Ticker {
    pub fn start(engine: Engine) -> std::io::Result<Self> {
        let shared = Arc::<Shared>::default();
        let state = shared.clone();
        let thread = thread::Builder::new().name("witfold-ticker".into()).spawn(move || state.tick(&engine))?;
        Ok(Self { shared, thread: thread.thread().clone() })
    }

    pub fn keep_ticking(&self) -> Ticking<'_> {
        self.shared.guests.fetch_add(1, SeqCst);
        if self.shared.resting.load(SeqCst) {
            self.thread.unpark();
        }
        Ticking(&self.shared)
    }
}

impl Shared {
    fn tick(&self, engine: &Engine) {
        let mut idle_ticks = IDLE_TICKS_BEFORE_REST;
        while !self.stopped.load(SeqCst) {
            if idle_ticks >= IDLE_TICKS_BEFORE_REST {
                self.resting.store(true, SeqCst);
                if self.guests.load(SeqCst) == 0 {
                    thread::park();
                }
                self.resting.store(false, SeqCst);
                idle_ticks = 0;
            }
            thread::sleep(TICK);
            engine.increment_epoch();
            idle_ticks = if self.guests.load(SeqCst) == 0 { idle_ticks + 1 } else { 0 };
        }
    }
}

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.guests.fetch_sub(1, SeqCst);
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        self.thread.unpark();
    }
}
