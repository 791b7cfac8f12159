//! One server's connections, and each tenant's share of them.

use super::calls::{Caller, Calls, Listener};
use super::connection::Connection;
use super::target::Target;
use super::within_share;
use crate::tool::{Result, TenantId};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};
use tokio::sync::OnceCell;

const MAX_CONNECTIONS: usize = 128;
/// Long, as what a server remembers between calls ends with its connection.
const IDLE_TIME: Duration = Duration::from_hours(1);
/// A server that fails at once is not started again for every call.
const RESTART_PAUSE: Duration = Duration::from_secs(1);

/// The place of one connection, which its first user opens. It is in use while anyone else holds it.
pub(super) struct Line {
    pub key: Key,
    pub calls: Arc<Calls>,
    /// With the time of the attempt.
    pub opened: OnceCell<(Result<Arc<Connection>>, Instant)>,
}

/// Callers with equal keys can use one connection.
#[derive(Clone, PartialEq)]
pub(super) struct Key {
    /// `None` for a shared server.
    pub tenant: Option<TenantId>,
    pub target: Target,
}

impl Line {
    pub fn connection(&self) -> Option<&Arc<Connection>> {
        self.opened.get()?.0.as_ref().ok()
    }

    fn is_alive(&self) -> bool {
        match self.opened.get() {
            None => true,
            Some((Ok(connection), _)) => connection.is_open(),
            Some((Err(_), tried_at)) => tried_at.elapsed() < RESTART_PAUSE,
        }
    }
}

/// A call's place on a line.
pub(super) struct Seat {
    pub line: Arc<Line>,
    tag: u64,
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.line.calls.remove(self.tag);
    }
}

struct Entry {
    line: Arc<Line>,
    /// Whose share it counts towards: the last tenant to find it without calls.
    holder: TenantId,
    used_at: Instant,
}

impl Entry {
    fn is_idle(&self) -> bool {
        Arc::strong_count(&self.line) == 1
    }

    fn lend(&mut self) -> Arc<Line> {
        self.used_at = Instant::now();
        self.line.clone()
    }

    fn seat(&mut self, listener: &Arc<Listener>) -> Seat {
        if self.line.calls.is_empty() {
            self.holder = listener.caller.tenant.clone();
        }
        self.line.calls.add(listener.clone());
        Seat { line: self.lend(), tag: listener.tag }
    }
}

#[derive(Default)]
pub(super) struct Lines {
    /// The oldest comes first and is preferred, so that calls one after another meet one process.
    entries: Vec<Entry>,
    asks_blindly: Arc<AtomicBool>,
}

impl Lines {
    /// `None` if the tenant can have no further connection.
    pub fn for_list(&mut self, key: &Key, tenant: &TenantId) -> Option<Arc<Line>> {
        let index = self.find(key, |_| true).or_else(|| self.add(key, tenant))?;
        Some(self.entries[index].lend())
    }

    /// `None` if the tenant can have no further connection.
    pub fn for_call(&mut self, key: &Key, listener: &Arc<Listener>) -> Option<Seat> {
        let caller = &listener.caller;
        let index = self.find(key, |entry| self.suits(entry, caller)).or_else(|| self.add(key, &caller.tenant))?;
        Some(self.entries[index].seat(listener))
    }

    /// For a server that cannot run twice. Its questions may then be cancelled, but calls go on.
    pub fn any_open(&mut self, key: &Key, listener: &Arc<Listener>) -> Option<Seat> {
        let index = self.find(key, |entry| entry.line.connection().is_some())?;
        Some(self.entries[index].seat(listener))
    }

    /// Drops the connections that have died, are spent, or have been idle too long.
    pub fn tidy(&mut self, now: Instant) {
        self.entries.iter_mut().filter(|entry| !entry.is_idle()).for_each(|entry| entry.used_at = now);
        self.entries.retain(|entry| {
            let is_stale = now.saturating_duration_since(entry.used_at) >= IDLE_TIME;
            !entry.is_idle() || entry.line.is_alive() && !entry.line.calls.is_spent() && !is_stale
        });
    }

    pub fn take(&mut self, is_wanted: impl Fn(&Key) -> bool) -> Vec<Arc<Line>> {
        self.entries.extract_if(.., |entry| is_wanted(&entry.line.key)).map(|entry| entry.line).collect()
    }

    fn find(&self, key: &Key, suits: impl Fn(&Entry) -> bool) -> Option<usize> {
        self.entries.iter().position(|entry| entry.line.key == *key && entry.line.is_alive() && suits(entry))
    }

    fn suits(&self, entry: &Entry, caller: &Caller) -> bool {
        let takes_over = entry.holder != caller.tenant && entry.line.calls.is_empty();
        entry.line.calls.has_room_for(caller) && (!takes_over || self.may_gain_one(&caller.tenant))
    }

    fn may_gain_one(&self, tenant: &TenantId) -> bool {
        let held = self.held_by(tenant);
        held == 0 || within_share(held, self.entries.len(), MAX_CONNECTIONS)
    }

    fn held_by(&self, tenant: &TenantId) -> usize {
        self.entries.iter().filter(|entry| entry.holder == *tenant).count()
    }

    fn add(&mut self, key: &Key, tenant: &TenantId) -> Option<usize> {
        self.tidy(Instant::now());
        let held = self.held_by(tenant);
        if !within_share(held, self.entries.len(), MAX_CONNECTIONS) {
            // Only a tenant that has none closes another's: one of whoever has most.
            let may_go = |entry: &Entry| entry.is_idle() && (held == 0 || entry.holder == *tenant);
            let order = |entry: &Entry| (std::cmp::Reverse(self.held_by(&entry.holder)), entry.used_at);
            let idle = self.entries.iter().enumerate().filter(|(_, entry)| may_go(entry));
            let (index, _) = idle.min_by_key(|(_, entry)| order(entry))?;
            self.entries.remove(index);
        }
        let line = Line { key: key.clone(), calls: Calls::new(self.asks_blindly.clone()), opened: OnceCell::new() };
        self.entries.push(Entry { line: line.into(), holder: tenant.clone(), used_at: Instant::now() });
        Some(self.entries.len() - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(lines: &mut Lines, tenant: &str, user: usize) -> Option<Arc<Line>> {
        let (tenant, target) = (
            tenant.parse::<TenantId>().unwrap(),
            Target::Http { url: format!("user:{user}").parse().unwrap(), headers: vec![] },
        );
        lines.for_list(&Key { tenant: Some(tenant.clone()), target }, &tenant)
    }

    #[test]
    fn a_connection_is_closed_an_hour_after_its_last_use() {
        let mut lines = Lines::default();
        let (in_use, idle) = (line(&mut lines, "a", 0).unwrap(), Arc::downgrade(&line(&mut lines, "a", 1).unwrap()));
        let began = Instant::now();
        lines.tidy(began + IDLE_TIME / 2);
        assert!(idle.upgrade().is_some());
        lines.tidy(began + IDLE_TIME);
        assert!(idle.upgrade().is_none());
        drop(in_use);
        lines.tidy(began + IDLE_TIME * 3 / 2);
        assert_eq!(lines.entries.len(), 1);
    }

    #[test]
    fn only_a_tenant_without_a_connection_closes_anothers() {
        let mut lines = Lines::default();
        let quiet = Arc::downgrade(&line(&mut lines, "quiet", 0).unwrap());
        for tenant in 0..20 {
            (0..200).for_each(|user| assert!(line(&mut lines, &format!("t{tenant}"), user).is_some()));
        }
        assert_eq!(lines.entries.len(), MAX_CONNECTIONS);
        assert!(quiet.upgrade().is_some());
    }
}
