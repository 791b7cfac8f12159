//! What one run has of the host while it runs: a place, memory, and a clock that stops while it waits in line.
//!
//! Until its first effect a call can be given up and started over, which is how it gets out of the
//! way when it cannot have memory, or has read what another call was changing.

use super::Shares;
use super::memory::{Amount, Held, Memory};
use super::places::Place;
use crate::policy::HostSettings;
use crate::tool::{Error, ErrorKind, Result, TenantId};
use parking_lot::Mutex;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

pub(crate) struct Admission {
    tenant: TenantId,
    /// Unset for an instance that is made ahead of its call.
    memory: OnceLock<Arc<Memory>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    place: Option<Place>,
    /// How much longer the run may wait for turns and memory.
    patience: Duration,
    waited: Duration,
    waiting_since: Option<Instant>,
    used: Amount,
    /// Kept for the run, whether it uses it or not.
    reserved: Amount,
    held: Option<Held>,
    footing: Footing,
    /// Set once the call has had its turn, or has to take it before it reads.
    needs_turn_to_read: bool,
    is_beside_caller: bool,
}

/// Whether a call can still be given up and started over.
#[derive(Clone, Copy, Default)]
enum Footing {
    Tentative,
    /// Given up, as another call changed what it read.
    Collided,
    /// Given up, as it could not have this much memory.
    Lacking(Amount),
    /// It has had no effect, but cannot start over, as when it replays or runs native code.
    #[default]
    Firm,
    HasHadEffect,
}

impl State {
    fn can_start_over(&self) -> bool {
        !matches!(self.footing, Footing::Firm | Footing::HasHadEffect)
    }

    fn has_had_effect(&self) -> bool {
        matches!(self.footing, Footing::HasHadEffect)
    }
}

/// Gives up the run's place when it is dropped.
pub(crate) struct Admitted<'a>(&'a Admission);

/// Memory that counts towards the host's limit until this is dropped.
pub(crate) struct Charge {
    admission: Arc<Admission>,
    amount: Amount,
}

impl Admission {
    pub fn new(tenant: TenantId) -> Arc<Self> {
        Self { tenant, memory: OnceLock::new(), state: Mutex::default() }.into()
    }

    pub fn draw_on(&self, memory: &Arc<Memory>) {
        self.memory.get_or_init(|| memory.clone());
    }

    /// For a reader. Its caller holds memory too, so it would wait for ever for over half of the host's.
    pub fn draw_beside_caller(&self, memory: &Arc<Memory>) {
        self.draw_on(memory);
        self.state.lock().is_beside_caller = true;
    }

    /// Waits for a place. `size` is what the call holds meanwhile, and is asked only of one that has to wait.
    pub async fn enter(
        &self,
        shares: &Shares,
        settings: &HostSettings,
        size: impl FnOnce() -> u64,
    ) -> Result<Admitted<'_>> {
        let (place, called) = shares.places.join(&self.tenant, settings)?;
        if let Some(called) = called {
            let _input = shares.arriving.try_hold(&self.tenant, Amount::bytes(size())).ok_or_else(|| {
                ErrorKind::Busy.because(
                    "the tenant's waiting calls hold too much input; try again later, or raise `memory` under [host]",
                )
            })?;
            Box::pin(shares.places.wait(called, settings)).await?;
        }
        self.draw_on(&shares.memory);
        let mut state = self.state.lock();
        (state.place, state.patience) = (Some(place), settings.queue_time);
        Ok(Admitted(self))
    }

    /// The time by a clock that stands still while the run waits in line.
    pub fn now(&self) -> Instant {
        let state = self.state.lock();
        state.waiting_since.unwrap_or_else(Instant::now) - state.waited
    }

    /// `due` is by [`Self::now`].
    pub async fn sleep_until(&self, due: Instant) {
        while let Some(left) = due.checked_duration_since(self.now()).filter(|left| !left.is_zero()) {
            tokio::time::sleep(left).await;
        }
    }

    /// Waits with the clock stopped, and without a place.
    pub async fn aside<T>(&self, waiting: impl Future<Output = T>) -> T {
        {
            let mut state = self.state.lock();
            state.waiting_since = Some(Instant::now());
            state.place.iter_mut().for_each(Place::step_aside);
        }
        let result = waiting.await;
        let called = self.state.lock().place.as_mut().and_then(Place::come_back);
        if let Some(called) = called {
            let _ = called.await;
        }
        let state = &mut *self.state.lock();
        state.waited += state.waiting_since.take().map_or(Duration::ZERO, |since| since.elapsed());
        result
    }

    /// As [`Self::aside`], for as long as the run's patience lasts. `what` is what it waits for.
    pub async fn wait_for<T>(&self, what: &str, waiting: impl Future<Output = T>) -> Result<T> {
        let (patience, began) = (self.state.lock().patience, Instant::now());
        let result = self.aside(tokio::time::timeout(patience, waiting)).await;
        let mut state = self.state.lock();
        state.patience = patience.saturating_sub(began.elapsed());
        let kind = if state.has_had_effect() { ErrorKind::Timeout } else { ErrorKind::Busy };
        result.map_err(|_| {
            kind.because(format!(
                "the call waited too long for {what}; try again later, or raise `queue_time` under [host]"
            ))
        })
    }

    /// Comes before the run's tool runs. Whoever it waits for may take `time`, so it waits that long at least.
    pub fn begin(&self, time: Duration, can_start_over: bool) {
        let mut state = self.state.lock();
        state.patience = state.patience.max(time);
        state.footing = if can_start_over { Footing::Tentative } else { Footing::Firm };
    }

    pub fn note_effect(&self) {
        self.state.lock().footing = Footing::HasHadEffect;
    }

    pub fn forbid_starting_over(&self) {
        let mut state = self.state.lock();
        if state.can_start_over() {
            state.footing = Footing::Firm;
        }
    }

    pub fn has_had_effect(&self) -> bool {
        self.state.lock().has_had_effect()
    }

    /// Whether the call may read without its turn, as it can still be started over under it.
    pub fn is_tentative(&self) -> bool {
        let state = self.state.lock();
        state.can_start_over() && !state.needs_turn_to_read
    }

    pub fn stop_reading_tentatively(&self) {
        self.state.lock().needs_turn_to_read = true;
    }

    /// Gives up a tentative call. The error only stops its guest, and reaches no caller.
    pub fn collide(&self) -> Error {
        let mut state = self.state.lock();
        state.needs_turn_to_read = true;
        if state.can_start_over() {
            state.footing = Footing::Collided;
        }
        ErrorKind::Busy.because("the call starts over, as another call has changed what it read")
    }

    pub fn is_given_up(&self) -> bool {
        matches!(self.state.lock().footing, Footing::Collided | Footing::Lacking(_))
    }

    /// Waits until a call that was given up can start over. `limit` is the most memory that its tool may use.
    pub async fn start_over(&self, limit: u64) -> Result<()> {
        let footing = std::mem::replace(&mut self.state.lock().footing, Footing::Tentative);
        let (Footing::Lacking(lacked), Some(memory)) = (footing, self.memory.get()) else { return Ok(()) };
        // Enough for it seldom to start over again, and not so much that other tenants' use keeps it waiting.
        let ample = limit.max(2 * lacked.bytes).min(memory.limit().bytes / 4).max(lacked.bytes);
        let wanted = Amount { bytes: ample, ..lacked };
        drop(self.state.lock().held.take());
        let held = self.wait_for("memory (see `memory` under [host])", memory.hold(&self.tenant, wanted)).await?;
        let mut state = self.state.lock();
        (state.reserved, state.held) = (wanted, Some(held));
        Ok(())
    }

    pub fn charge(self: &Arc<Self>) -> Charge {
        Charge { admission: self.clone(), amount: Amount::default() }
    }

    fn take(&self, more: Amount) -> Result<()> {
        let Some(memory) = self.memory.get() else { return Ok(()) };
        let state = &mut *self.state.lock();
        let (wanted, can_start_over) = (state.used + more, state.can_start_over());
        if state.is_beside_caller && !memory.could_give(wanted + Amount::bytes(wanted.bytes)) {
            return Err(ErrorKind::OutOfMemory.because(
                "it needs over half of the memory that the host gives one tenant; raise `memory` under [host]",
            ));
        }
        let held = state.held.get_or_insert_with(|| memory.hold_nothing(&self.tenant));
        let lacking = wanted - held.amount();
        let is_held = if can_start_over { held.try_grow_modestly(lacking) } else { held.try_grow(lacking) };
        if is_held {
            state.used = wanted;
            return Ok(());
        }
        if !memory.could_give(wanted) {
            return Err(ErrorKind::OutOfMemory
                .because("the call needs more memory than the host gives one tenant; raise `memory` under [host]"));
        }
        if can_start_over {
            state.footing = Footing::Lacking(wanted);
        }
        let kind = if state.has_had_effect() { ErrorKind::OutOfMemory } else { ErrorKind::Busy };
        Err(kind.because(
            "the tenant's calls hold all the memory or instances that it can have now; run fewer at once, or raise `memory` or `calls` under [host]",
        ))
    }

    fn give_back(&self, amount: Amount) {
        let state = &mut *self.state.lock();
        state.used = state.used - amount;
        if let Some(held) = &mut state.held {
            let kept = state.used + (state.reserved - state.used);
            held.give_back(held.amount() - kept);
        }
    }
}

impl Drop for Admitted<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        (state.place, state.reserved) = (None, Amount::default());
        drop(state);
        self.0.give_back(Amount::default());
    }
}

impl Charge {
    /// An error would not repeat on replay, so a guest may see it only through its journal.
    pub fn grow(&mut self, more: Amount) -> Result<()> {
        self.admission.take(more)?;
        self.amount = self.amount + more;
        Ok(())
    }

    pub fn grow_to(&mut self, bytes: u64) -> Result<()> {
        if bytes > self.amount.bytes { self.grow(Amount::bytes(bytes - self.amount.bytes)) } else { Ok(()) }
    }

    pub fn shrink(&mut self, less: Amount) {
        self.admission.give_back(less);
        self.amount = self.amount - less;
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.admission.give_back(self.amount);
    }
}
