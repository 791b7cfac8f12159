//! Shares out `connections`.
//!
//! A proxy sends any tenant's request on any connection. So a connection is a tenant's only while it
//! carries that tenant's request. At all other times it can be closed to make room for a new one.

use super::reply::{Refusal, too_many};
use crate::tool::{ErrorKind, TenantId};
use parking_lot::Mutex;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

/// A connection has this long to bring its next request, however full the server is.
const GRACE: Duration = Duration::from_secs(1);
/// A tenant may hold this many connections for each that no tenant holds: three quarters if it is alone.
const HELD_PER_SPARE: usize = 3;

pub(super) struct Places {
    total: usize,
    free: Arc<Semaphore>,
    table: Mutex<Table>,
    /// Whether a new connection waits for a place.
    is_crowded: AtomicBool,
}

#[derive(Default)]
struct Table {
    /// Connections that have never carried a credential.
    strangers: Line,
    /// Those that have, and are between requests.
    idle: Line,
    held: HashMap<Option<TenantId>, usize>,
    all_held: usize,
    last_id: u64,
}

/// Connections by how long they have been of no use to a tenant, each with what closes it.
type Line = BTreeMap<(Instant, u64), CancellationToken>;

/// One connection's.
pub(super) struct Place {
    places: Arc<Places>,
    id: u64,
    /// Only changed while the table is locked.
    usage: Mutex<Usage>,
    credentials_seen: AtomicU64,
    pub evicted: CancellationToken,
    _permit: OwnedSemaphorePermit,
}

struct Usage {
    /// A request can begin while the last one's reply is still being sent.
    claims: usize,
    unclaimed_since: Instant,
}

/// Makes a connection a tenant's, until it is dropped.
pub(super) struct Claim {
    place: Arc<Place>,
    tenant: Option<TenantId>,
}

impl Places {
    pub fn new(total: usize) -> Arc<Self> {
        Arc::new(Self { total, free: Semaphore::new(total).into(), table: Mutex::default(), is_crowded: false.into() })
    }

    /// Finds a place for a new connection, and closes another for it if need be.
    pub async fn take(self: &Arc<Self>) -> Arc<Place> {
        let mut permit = self.free.clone().try_acquire_owned().ok();
        let permit = loop {
            self.is_crowded.store(permit.is_none(), Relaxed);
            if let Some(permit) = permit {
                break permit;
            }
            let pause = self.table.lock().evict();
            permit = tokio::time::timeout(pause, self.free.clone().acquire_owned()).await.ok().and_then(Result::ok);
        };
        let (mut table, now, evicted) = (self.table.lock(), Instant::now(), CancellationToken::new());
        table.last_id += 1;
        let (id, usage) = (table.last_id, Usage { claims: 0, unclaimed_since: now }.into());
        table.strangers.insert((now, id), evicted.clone());
        Arc::new(Place { places: self.clone(), id, usage, credentials_seen: 0.into(), evicted, _permit: permit })
    }
}

impl Table {
    /// Closes the first of the longer line, so that neither kind can crowd the other out. Returns when to try again.
    fn evict(&mut self) -> Duration {
        let line = if self.strangers.len() >= self.idle.len() { &mut self.strangers } else { &mut self.idle };
        let Some(first) = line.first_entry() else { return GRACE };
        let grace_left = GRACE.saturating_sub(first.key().0.elapsed());
        if grace_left.is_zero() {
            first.remove().cancel();
            return GRACE;
        }
        grace_left
    }

    fn leave_line(&mut self, key: (Instant, u64)) {
        self.idle.remove(&key).or_else(|| self.strangers.remove(&key));
    }
}

impl Place {
    /// How many of its requests have had a good credential.
    pub fn credentials_seen(&self) -> u64 {
        self.credentials_seen.load(Relaxed)
    }

    /// Whether to close after this reply. A connection that is used all the time would never be evicted.
    pub fn must_make_way(&self) -> bool {
        let Places { is_crowded, table, total, .. } = &*self.places;
        is_crowded.load(Relaxed) && table.lock().strangers.len() * 2 < *total
    }

    pub fn claim(self: Arc<Self>, tenant: Option<TenantId>) -> Result<Claim, Refusal> {
        self.credentials_seen.fetch_add(1, Relaxed);
        let (mut table, mut usage) = (self.places.table.lock(), self.usage.lock());
        if self.evicted.is_cancelled() {
            return Err(ErrorKind::Busy.because("the server is closing this connection; open another").into());
        }
        let (held, spare) = (table.held.get(&tenant), self.places.total.saturating_sub(table.all_held));
        if held.is_some_and(|&held| held >= spare * HELD_PER_SPARE) {
            return Err(too_many(
                "the tenant's open requests have their share of `connections` under [serve]; wait for some to end",
            ));
        }
        *table.held.entry(tenant.clone()).or_default() += 1;
        table.all_held += 1;
        table.leave_line((usage.unclaimed_since, self.id));
        usage.claims += 1;
        drop((table, usage));
        Ok(Claim { place: self, tenant })
    }
}

impl Claim {
    pub fn closer(&self) -> CancellationToken {
        self.place.evicted.clone()
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.places.table.lock().leave_line((self.usage.get_mut().unclaimed_since, self.id));
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let (mut table, mut usage) = (self.place.places.table.lock(), self.place.usage.lock());
        table.all_held -= 1;
        match table.held.get_mut(&self.tenant) {
            Some(held) if *held > 1 => *held -= 1,
            _ => _ = table.held.remove(&self.tenant),
        }
        usage.claims -= 1;
        if usage.claims == 0 {
            usage.unclaimed_since = Instant::now();
            table.idle.insert((usage.unclaimed_since, self.place.id), self.place.evicted.clone());
        }
    }
}
