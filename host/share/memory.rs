//! The host's memory and its pool of instances, which all calls draw on.
//!
//! A tenant may hold three quarters of what the other tenants leave, so some is always free for one
//! that has none. Its calls that can wait stop at half, which leaves room for those that cannot.

use crate::support::sweep_if_full;
use crate::tool::TenantId;
use bytesize::ByteSize;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::ops::{Add, Sub};
use std::sync::{Arc, LazyLock};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use tokio::sync::Notify;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Amount {
    pub bytes: u64,
    /// In the pool. Most instances take one.
    pub slots: u64,
}

pub(crate) struct Memory {
    state: Mutex<State>,
    freed: Notify,
}

/// One tenant's, until it is dropped.
pub(crate) struct Held {
    memory: Arc<Memory>,
    tenant: TenantId,
    amount: Amount,
}

#[derive(Default)]
struct State {
    limit: Amount,
    held: Amount,
    tenants: HashMap<TenantId, Holder>,
}

#[derive(Default)]
struct Holder {
    held: Amount,
    /// Keeps the order of the tenant's calls that wait for memory.
    line: Arc<tokio::sync::Mutex<()>>,
}

impl Memory {
    pub(super) fn new(slots: u32) -> Arc<Self> {
        let state = State { limit: Amount::slots(slots.into()), ..State::default() };
        Self { state: state.into(), freed: Notify::new() }.into()
    }

    pub(super) fn set_limit(&self, limit: ByteSize) {
        self.state.lock().limit.bytes = limit.as_u64();
        self.freed.notify_waiters();
    }

    pub fn hold_nothing(self: &Arc<Self>, tenant: &TenantId) -> Held {
        Held { memory: self.clone(), tenant: tenant.clone(), amount: Amount::default() }
    }

    /// `None` if the tenant has no room for it.
    pub fn try_hold(self: &Arc<Self>, tenant: &TenantId, amount: Amount) -> Option<Held> {
        let mut held = self.hold_nothing(tenant);
        held.try_grow(amount).then_some(held)
    }

    /// Waits behind the tenant's earlier calls until this much can be had.
    pub(super) async fn hold(self: &Arc<Self>, tenant: &TenantId, amount: Amount) -> Held {
        let line = self.state.lock().holder(tenant).line.clone();
        let _first = line.lock().await;
        loop {
            let freed = self.freed.notified();
            let mut held = self.hold_nothing(tenant);
            if held.try_grow_modestly(amount) {
                return held;
            }
            freed.await;
        }
    }

    pub fn limit(&self) -> Amount {
        self.state.lock().limit
    }

    /// Whether the tenant would get this much on a host that held nothing else.
    pub(super) fn could_give(&self, wanted: Amount) -> bool {
        wanted.fits_quarters_of(3, self.limit())
    }

    /// `modest` is what the taker holds, if it is one that can wait.
    fn try_take(&self, tenant: &TenantId, more: Amount, modest: Option<Amount>) -> bool {
        let state = &mut *self.state.lock();
        let own = state.tenants.get(tenant).map(|holder| holder.held).unwrap_or_default();
        let (wanted, left_by_others) = (own + more, state.limit - (state.held - own));
        // Only what grows is checked: the tenant may be over its share of the other, as others have grown.
        let growing = Amount {
            bytes: if more.bytes > 0 { wanted.bytes } else { 0 },
            slots: if more.slots > 0 { wanted.slots } else { 0 },
        };
        let quarters = if modest.is_some_and(|held| held != own) { 2 } else { 3 };
        if !growing.fits_quarters_of(quarters, left_by_others) {
            return false;
        }
        state.held = state.held + more;
        state.holder(tenant).held = wanted;
        true
    }

    fn give_back(&self, tenant: &TenantId, amount: Amount) {
        let mut state = self.state.lock();
        state.held = state.held - amount;
        let holder = state.holder(tenant);
        holder.held = holder.held - amount;
        drop(state);
        self.freed.notify_waiters();
    }
}

impl Held {
    pub fn amount(&self) -> Amount {
        self.amount
    }

    #[must_use]
    pub fn try_grow(&mut self, more: Amount) -> bool {
        self.take(more, None)
    }

    pub(super) fn try_grow_modestly(&mut self, more: Amount) -> bool {
        self.take(more, Some(self.amount))
    }

    fn take(&mut self, more: Amount, modest: Option<Amount>) -> bool {
        let has_grown = self.memory.try_take(&self.tenant, more, modest);
        if has_grown {
            self.amount = self.amount + more;
        }
        has_grown
    }

    pub(super) fn give_back(&mut self, part: Amount) {
        if part != Amount::default() {
            self.memory.give_back(&self.tenant, part);
            self.amount = self.amount - part;
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.give_back(self.amount);
    }
}

impl State {
    fn holder(&mut self, tenant: &TenantId) -> &mut Holder {
        sweep_if_full(&mut self.tenants, |it| it.held != Amount::default() || Arc::strong_count(&it.line) > 1);
        self.tenants.entry(tenant.clone()).or_default()
    }
}

impl Amount {
    pub fn bytes(bytes: u64) -> Self {
        Self { bytes, slots: 0 }
    }

    pub fn slots(slots: u64) -> Self {
        Self { bytes: 0, slots }
    }

    fn fits_quarters_of(self, quarters: u64, whole: Self) -> bool {
        let fits = |part: u64, whole: u64| part <= whole - whole / 4 * (4 - quarters);
        fits(self.bytes, whole.bytes) && fits(self.slots, whole.slots)
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { bytes: self.bytes.saturating_add(other.bytes), slots: self.slots.saturating_add(other.slots) }
    }
}

/// Stops at zero.
impl Sub for Amount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { bytes: self.bytes.saturating_sub(other.bytes), slots: self.slots.saturating_sub(other.slots) }
    }
}

/// The other half is for what is not counted, such as code and indexes, and for the page cache.
pub(super) fn default_limit() -> u64 {
    static LIMIT: LazyLock<u64> = LazyLock::new(|| available_memory().map_or(2 << 30, |bytes| bytes / 2));
    *LIMIT
}

/// The container's, or else the machine's.
fn available_memory() -> Option<u64> {
    let (mut system, own) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    let only_limits = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, only_limits);
    let container = system.process(own).and_then(|process| process.cgroup_limits());
    Some(container.map_or(system.total_memory(), |limits| limits.total_memory)).filter(|bytes| *bytes > 0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed, TestRunner};

    #[test]
    fn tenants_together_stay_within_the_limit_and_one_alone_leaves_a_quarter() {
        let config = Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() };
        let steps = prop::collection::vec((0..3usize, 1..400u64, any::<bool>()), 0..80);
        let checked = TestRunner::new(config).run(&steps, |steps| {
            let (memory, mut held) = (Memory::new(0), [0; 3]);
            memory.set_limit(ByteSize(1000));
            for (index, bytes, takes) in steps {
                let (tenant, others) = (index.to_string().parse().unwrap(), held.iter().sum::<u64>() - held[index]);
                if !takes {
                    memory.give_back(&tenant, Amount::bytes(std::mem::take(&mut held[index])));
                } else if memory.try_take(&tenant, Amount::bytes(bytes), None) {
                    held[index] += bytes;
                    prop_assert!(1000 - others - held[index] >= (1000 - others) / 4);
                } else {
                    prop_assert!(4 * (held[index] + bytes) > 3 * (1000 - others));
                }
            }
            Ok(())
        });
        checked.unwrap();
    }
}
