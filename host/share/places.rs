//! Shares the host's places for running calls fairly between tenants.

use crate::policy::HostSettings;
use crate::tool::{ErrorKind, Result, TenantId};
use parking_lot::Mutex;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

pub(crate) struct Places {
    /// What the instance pool was sized for. A later edit can only lower it.
    most_calls: u32,
    state: Mutex<State>,
    /// Once set, no new call waits for a place.
    pub stopping: CancellationToken,
}

#[derive(Default)]
struct State {
    calls: u32,
    calls_per_tenant: u32,
    running: u32,
    lines: HashMap<TenantId, Line>,
    /// The tenants that have calls waiting, the one served longest ago first.
    rotation: VecDeque<TenantId>,
    tickets: u64,
}

#[derive(Default)]
struct Line {
    running: u32,
    /// By ticket, so that a call which comes back is ahead of later ones.
    waiting: BTreeMap<u64, oneshot::Sender<()>>,
    /// Calls that have begun, and wait for something other than a place.
    aside: u32,
}

/// A place among the running calls, or in line for one. Dropping it gives up either.
pub(super) struct Place {
    places: Arc<Places>,
    tenant: TenantId,
    ticket: u64,
    is_aside: bool,
}

/// Resolves when a call in line gets its place.
pub(super) type Called = oneshot::Receiver<()>;

impl Places {
    pub fn new(settings: &HostSettings) -> Arc<Self> {
        Self { most_calls: settings.calls.get(), state: Mutex::default(), stopping: CancellationToken::new() }.into()
    }

    /// A place, and unless it is free at once, what to wait for.
    pub(super) fn join(
        self: &Arc<Self>,
        tenant: &TenantId,
        settings: &HostSettings,
    ) -> Result<(Place, Option<Called>)> {
        let state = &mut *self.state.lock();
        state.calls = settings.calls.get().min(self.most_calls);
        state.calls_per_tenant = settings.calls_per_tenant.get();
        state.tickets += 1;
        let (running, waiting) = state.lines.get(tenant).map_or((0, 0), |line| (line.running, line.waiting.len()));
        if waiting >= settings.queue as usize && (waiting > 0 || !state.has_room_for(running)) {
            return Err(ErrorKind::Busy.because(format!(
                "the tenant has {running} calls running and {waiting} waiting; try again later, or raise `queue` under [host]"
            )));
        }
        let (ticket, called) = (state.tickets, state.line_up(tenant, state.tickets));
        Ok((Place { places: self.clone(), tenant: tenant.clone(), ticket, is_aside: false }, called))
    }

    pub(super) async fn wait(&self, called: Called, settings: &HostSettings) -> Result<()> {
        match self.stopping.run_until_cancelled(tokio::time::timeout(settings.queue_time, called)).await {
            Some(Ok(_)) => Ok(()),
            Some(Err(_)) => Err(ErrorKind::Busy.because(format!(
                "the call found no free place within {}; try again later, or raise `calls` and `calls_per_tenant` under [host]",
                humantime::format_duration(settings.queue_time)
            ))),
            None => Err(ErrorKind::Busy.because("the host is stopping, and the call had not begun; try again")),
        }
    }
}

impl State {
    /// The last quarter of the places is kept for tenants that have none.
    fn has_room_for(&self, tenant_running: u32) -> bool {
        let kept = if tenant_running == 0 { 0 } else { self.calls / 4 };
        tenant_running < self.calls_per_tenant && self.running + kept < self.calls
    }

    fn line_up(&mut self, tenant: &TenantId, ticket: u64) -> Option<Called> {
        let has_room = self.has_room_for(self.lines.get(tenant).map_or(0, |line| line.running));
        let line = self.lines.entry(tenant.clone()).or_default();
        if line.waiting.is_empty() && has_room {
            line.running += 1;
            self.running += 1;
            return None;
        }
        self.rotation.extend(line.waiting.is_empty().then(|| tenant.clone()));
        let (call, called) = oneshot::channel();
        line.waiting.insert(ticket, call);
        Some(called)
    }

    /// Gives free places to the waiting tenants that have the fewest.
    fn call_next(&mut self) {
        loop {
            let mut counts = self.rotation.iter().map(|tenant| self.lines[tenant].running).enumerate();
            let idle = counts.clone().find(|(_, running)| *running == 0);
            let next = idle.or_else(|| counts.by_ref().min_by_key(|(_, running)| *running));
            let next = next.filter(|(_, running)| self.has_room_for(*running));
            let Some(tenant) = next.and_then(|(index, _)| self.rotation.remove(index)) else { return };
            let line = self.lines.entry(tenant.clone()).or_default();
            if let Some((_, call)) = line.waiting.pop_first() {
                line.running += 1;
                self.running += 1;
                let _ = call.send(());
            }
            self.rotation.extend((!line.waiting.is_empty()).then_some(tenant));
        }
    }
}

impl Places {
    /// Calls that stand aside still hold instances and files. So only this many of a tenant's leave
    /// their places to others, and the rest keep theirs for whichever comes back first.
    fn most_aside(&self) -> u32 {
        self.most_calls.max(16)
    }
}

impl Place {
    pub fn step_aside(&mut self) {
        let state = &mut *self.places.state.lock();
        let Some(line) = state.lines.get_mut(&self.tenant) else { return };
        self.is_aside = true;
        line.aside += 1;
        if line.aside <= self.places.most_aside() {
            line.running -= 1;
            state.running -= 1;
            state.call_next();
        }
    }

    pub fn come_back(&mut self) -> Option<Called> {
        let state = &mut *self.places.state.lock();
        let line = state.lines.get_mut(&self.tenant).filter(|_| std::mem::take(&mut self.is_aside))?;
        line.aside -= 1;
        if line.aside >= self.places.most_aside() { None } else { state.line_up(&self.tenant, self.ticket) }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let state = &mut *self.places.state.lock();
        let Some(line) = state.lines.get_mut(&self.tenant) else { return };
        let had_place = if self.is_aside {
            line.aside -= 1;
            line.aside >= self.places.most_aside()
        } else {
            line.waiting.remove(&self.ticket).is_none()
        };
        if had_place {
            line.running -= 1;
            state.running -= 1;
        } else if line.waiting.is_empty() {
            state.rotation.retain(|tenant| *tenant != self.tenant);
        }
        if line.running == 0 && line.aside == 0 && line.waiting.is_empty() {
            state.lines.remove(&self.tenant);
        }
        state.call_next();
    }
}
