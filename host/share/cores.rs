//! Shares the cores between tenants.
//!
//! A tenant's futures are polled only while it has a core to spare, and what the polls take is
//! counted. A busy tenant is polled off the runtime's workers, which so stay free to read requests,
//! and on a host that serves others too it leaves them a quarter of the cores.

use crate::support::{CORE, blocking, sweep_if_full};
use crate::tool::TenantId;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use std::cell::Cell;
use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A tenant is busy once it has used over an eighth of a core for a moment.
const QUIET_FRACTION: u32 = 8;
const MOMENT: Duration = Duration::from_millis(100);
/// How long it can still count as busy after it has stopped.
const LONGEST_COOLING: Duration = Duration::from_secs(2);
/// For this long after another tenant's call, room is kept for its next.
const KEEP_ROOM: Duration = Duration::from_mins(5);
/// Leaving the worker costs little beside a poll of this length.
const LONG_POLL: Duration = Duration::from_millis(1);
/// Threads that a tenant may have besides, which only wait, as for the database.
const IDLING_THREADS: usize = 16;
/// What a request costs outside its handler, in HTTP and in the kernel, with a margin.
#[cfg(feature = "server")]
const REQUEST_COST: Duration = Duration::from_micros(100);

thread_local! {
    /// Whether this thread is inside a poll that is being counted.
    static IS_COUNTED: Cell<bool> = const { Cell::new(false) };
}

pub(crate) struct Cores {
    all: u32,
    /// What a busy tenant gets beside others.
    beside_others: u32,
    tenants: Mutex<Tenants>,
}

#[derive(Default)]
struct Tenants {
    shares: HashMap<TenantId, Arc<Share>>,
    last: Option<TenantId>,
    /// Until when the host counts as serving several.
    several_until: Option<Instant>,
}

struct Share {
    /// Has `all * beside_others` permits, so that either number of polls can divide them evenly.
    cores: Arc<Semaphore>,
    threads: Arc<Semaphore>,
    usage: Mutex<Usage>,
}

struct Usage {
    /// When a quiet tenant would have used as much.
    quiet_at: Instant,
    had_long_poll: bool,
    #[cfg(feature = "server")]
    next_request_at: Instant,
}

/// Lets one poll run.
struct Permit {
    core: OwnedSemaphorePermit,
    _thread: OwnedSemaphorePermit,
    leaves_worker: bool,
}

impl Cores {
    pub fn new() -> Self {
        let all = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
        Self { all, beside_others: (all - all.div_ceil(4)).max(1), tenants: Mutex::default() }
    }

    /// Runs `work` within the tenant's share. Inside another such run, it adds nothing.
    pub fn run<F: Future>(&self, tenant: &TenantId, work: F) -> impl Future<Output = F::Output> {
        // Boxed, as each layer that held a call's future in place would copy it, and double its size.
        let (mut work, mut share, mut in_line) = (Box::pin(work), None, None::<BoxFuture<Permit>>);
        poll_fn(move |cx| {
            if IS_COUNTED.get() {
                return work.as_mut().poll(cx);
            }
            let share = share.get_or_insert_with(|| self.share_of(tenant));
            let permit = ready!(self.poll_permit(share, &mut in_line, cx));
            let _counting = Counting::begin(share, permit.core);
            if permit.leaves_worker { blocking(|| work.as_mut().poll(cx)) } else { work.as_mut().poll(cx) }
        })
    }

    /// Holds a busy tenant's requests to the rate that its cores can take, so that they wait here
    /// and not ahead of other tenants' in the runtime.
    #[cfg(feature = "server")]
    pub async fn pace_request(&self, tenant: &TenantId) {
        let (share, now) = (self.share_of(tenant), Instant::now());
        let due = {
            let mut usage = share.usage.lock();
            usage.add(REQUEST_COST, now);
            if !usage.is_busy(now) || !self.serves_several(now) {
                return;
            }
            usage.next_request_at = usage.next_request_at.max(now) + REQUEST_COST / self.beside_others;
            usage.next_request_at
        };
        // A timer is late by up to a millisecond.
        if due > now + Duration::from_millis(1) {
            tokio::time::sleep_until(due.into()).await;
        }
    }

    fn share_of(&self, tenant: &TenantId) -> Arc<Share> {
        let (tenants, now) = (&mut *self.tenants.lock(), Instant::now());
        if tenants.last.as_ref() != Some(tenant) && tenants.last.replace(tenant.clone()).is_some() {
            tenants.several_until = Some(now + KEEP_ROOM);
        }
        if let Some(share) = tenants.shares.get(tenant) {
            return share.clone();
        }
        let is_busy = |share: &Share| share.usage.try_lock().is_none_or(|usage| usage.is_busy(now));
        sweep_if_full(&mut tenants.shares, |share| Arc::strong_count(share) > 1 || is_busy(share));
        let share = Share {
            cores: Semaphore::new((self.all * self.beside_others) as usize).into(),
            threads: Semaphore::new(self.all as usize + IDLING_THREADS).into(),
            usage: Mutex::new(Usage {
                quiet_at: now,
                had_long_poll: false,
                #[cfg(feature = "server")]
                next_request_at: now,
            }),
        };
        tenants.shares.entry(tenant.clone()).or_insert(share.into()).clone()
    }

    fn serves_several(&self, now: Instant) -> bool {
        self.tenants.lock().several_until.is_some_and(|until| now < until)
    }

    fn poll_permit(&self, share: &Share, in_line: &mut Option<BoxFuture<Permit>>, cx: &mut Context) -> Poll<Permit> {
        let waiting = match in_line {
            Some(waiting) => waiting,
            None => match self.permit_or_line(share) {
                Ok(permit) => return Poll::Ready(permit),
                Err(waiting) => in_line.insert(waiting),
            },
        };
        let permit = ready!(waiting.as_mut().poll(cx));
        *in_line = None;
        Poll::Ready(permit)
    }

    fn permit_or_line(&self, share: &Share) -> Result<Permit, BoxFuture<'static, Permit>> {
        let now = Instant::now();
        let (is_busy, had_long_poll) = {
            let usage = share.usage.lock();
            (usage.is_busy(now), usage.had_long_poll)
        };
        let makes_room = is_busy && self.serves_several(now);
        let parts = if makes_room { self.all } else { self.beside_others };
        let (cores, threads) = (&share.cores, &share.threads);
        if let Ok(_thread) = threads.clone().try_acquire_owned()
            && let Ok(core) = cores.clone().try_acquire_many_owned(parts)
        {
            return Ok(Permit { core, _thread, leaves_worker: makes_room || is_busy && had_long_poll });
        }
        let (cores, threads) = (cores.clone(), threads.clone());
        Err(Box::pin(async move {
            let _thread = threads.acquire_owned().await.expect("it is never closed");
            let core = cores.acquire_many_owned(parts).await.expect("it is never closed");
            // Whoever had to wait belongs to a tenant that is using all of its share.
            Permit { core, _thread, leaves_worker: true }
        }))
    }
}

impl Usage {
    fn is_busy(&self, now: Instant) -> bool {
        self.quiet_at > now + MOMENT
    }

    fn add(&mut self, used: Duration, now: Instant) {
        self.quiet_at = (self.quiet_at.max(now) + used * QUIET_FRACTION).min(now + LONGEST_COOLING);
    }
}

/// Counts one poll, even one that panics.
struct Counting<'s> {
    share: &'s Share,
    began: Instant,
}

impl<'s> Counting<'s> {
    fn begin(share: &'s Share, core: OwnedSemaphorePermit) -> Self {
        IS_COUNTED.set(true);
        CORE.set(Some(core));
        Self { share, began: Instant::now() }
    }
}

impl Drop for Counting<'_> {
    fn drop(&mut self) {
        let now = Instant::now();
        let mut usage = self.share.usage.lock();
        usage.add(now - self.began, now);
        usage.had_long_poll = now - self.began > LONG_POLL;
        drop((usage, CORE.take()));
        IS_COUNTED.set(false);
    }
}
