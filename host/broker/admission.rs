//! Shares the host's places for running calls fairly between tenants.

use crate::policy::HostSettings;
use crate::tool::{ErrorKind, Result, TenantId};
use parking_lot::Mutex;
use std::collections::{BTreeMap, HashMap, VecDeque};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

/// For the input and context of one tenant's waiting calls together.
const MAX_QUEUED_BYTES: u64 = 256 << 20;

pub(super) struct Admission {
    /// What the instance pool was sized for. A later edit can only lower it.
    most_calls: u32,
    state: Mutex<State>,
    /// Once set, no call waits for a place.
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
    waiting: BTreeMap<u64, (oneshot::Sender<()>, u64)>,
    waiting_bytes: u64,
}

/// A place among the running calls, or in line for one. Dropping it gives up either.
pub(super) struct Place<'a> {
    admission: &'a Admission,
    tenant: &'a TenantId,
    ticket: u64,
}

impl Admission {
    pub fn new(settings: &HostSettings) -> Self {
        Self { most_calls: settings.calls.get(), state: Mutex::default(), stopping: CancellationToken::new() }
    }

    /// `size` is asked only of a call that has to wait.
    pub async fn admit<'a>(
        &'a self,
        tenant: &'a TenantId,
        settings: &HostSettings,
        size: impl FnOnce() -> u64,
    ) -> Result<Place<'a>> {
        let (place, called) = {
            let state = &mut *self.state.lock();
            state.calls = settings.calls.get().min(self.most_calls);
            state.calls_per_tenant = settings.calls_per_tenant.get();
            state.tickets += 1;
            let line = state.lines.get(tenant);
            let (running, waiting, bytes) =
                line.map_or((0, 0, 0), |it| (it.running, it.waiting.len(), it.waiting_bytes));
            let called = if waiting == 0 && state.has_room_for(running) {
                state.running += 1;
                state.lines.entry(tenant.clone()).or_default().running += 1;
                None
            } else if waiting < settings.queue as usize && bytes < MAX_QUEUED_BYTES {
                let (call, called) = oneshot::channel();
                let (line, size) = (state.lines.entry(tenant.clone()).or_default(), size());
                line.waiting.insert(state.tickets, (call, size));
                line.waiting_bytes += size;
                state.rotation.extend((waiting == 0).then(|| tenant.clone()));
                Some(called)
            } else {
                return Err(ErrorKind::Busy.because(format!(
                    "the tenant has {running} calls running and {waiting} waiting; try again later, or raise `queue` under [host]"
                )));
            };
            (Place { admission: self, tenant, ticket: state.tickets }, called)
        };
        let Some(called) = called else { return Ok(place) };
        match Box::pin(self.stopping.run_until_cancelled(tokio::time::timeout(settings.queue_time, called))).await {
            Some(Ok(_)) => Ok(place),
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

    /// Gives free places to the waiting tenants that have the fewest.
    fn call_next(&mut self) {
        loop {
            let mut counts = self.rotation.iter().map(|tenant| self.lines[tenant].running).enumerate();
            let idle = counts.clone().find(|(_, running)| *running == 0);
            let next = idle.or_else(|| counts.by_ref().min_by_key(|(_, running)| *running));
            let next = next.filter(|(_, running)| self.has_room_for(*running));
            let Some(tenant) = next.and_then(|(index, _)| self.rotation.remove(index)) else { return };
            let line = self.lines.entry(tenant.clone()).or_default();
            if let Some((_, (call, size))) = line.waiting.pop_first() {
                line.waiting_bytes -= size;
                line.running += 1;
                self.running += 1;
                let _ = call.send(());
            }
            self.rotation.extend((!line.waiting.is_empty()).then_some(tenant));
        }
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let state = &mut *self.admission.state.lock();
        let Some(line) = state.lines.get_mut(self.tenant) else { return };
        if line.waiting.remove(&self.ticket).inspect(|(_, size)| line.waiting_bytes -= size).is_none() {
            line.running -= 1;
            state.running -= 1;
        } else if line.waiting.is_empty() {
            state.rotation.retain(|tenant| tenant != self.tenant);
        }
        if line.running == 0 && line.waiting.is_empty() {
            state.lines.remove(self.tenant);
        }
        state.call_next();
    }
}
