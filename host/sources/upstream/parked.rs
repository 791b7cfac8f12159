//! Conversations whose runs wait for a person.

use super::within_share;
use crate::store::Store;
use crate::tool::{ErrorKind, Result, RunId, TenantId};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// Of all servers together. That is 2,048 ordinary conversations, and half as many for one tenant.
const MAX_BYTES: usize = 256 << 20;
/// A run is stored just after its conversation is parked, unless that fails.
const TIME_TO_STORE: Duration = Duration::from_mins(2);

/// By a random name.
pub(super) struct Parked<C>(Mutex<HashMap<u64, Entry<C>>>);

struct Entry<C> {
    conversation: C,
    tenant: TenantId,
    run: RunId,
    /// The run's when it was last read, which is slower than asking for this.
    revision: Option<i64>,
    bytes: usize,
    since: Instant,
    expire: Duration,
}

impl<C> Parked<C> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn park(
        &self,
        name: u64,
        conversation: C,
        bytes: usize,
        tenant: &TenantId,
        run: RunId,
        expire: Duration,
    ) -> Result<()> {
        let mut parked = self.0.lock();
        let held = parked.values().filter(|entry| entry.tenant == *tenant).map(|entry| entry.bytes).sum();
        if !within_share(held, parked.values().map(|entry| entry.bytes).sum(), MAX_BYTES) {
            return Err(ErrorKind::Limit.because(
                "the server asked a question, but the tenant has its share of open ones, so the call was cancelled; \
                 answer or cancel the runs that wait",
            ));
        }
        let (tenant, since) = (tenant.clone(), Instant::now());
        parked.insert(name, Entry { conversation, tenant, run, revision: None, bytes, since, expire });
        Ok(())
    }

    pub fn holds(&self, name: u64) -> bool {
        self.0.lock().contains_key(&name)
    }

    pub fn take(&self, name: u64) -> Option<C> {
        self.0.lock().remove(&name).map(|entry| entry.conversation)
    }

    /// Returns whether any are left.
    pub fn drop_expired(&self) -> bool {
        let mut parked = self.0.lock();
        parked.retain(|_, entry| entry.since.elapsed() < entry.expire);
        !parked.is_empty()
    }

    /// Any host can end a run, so only the store knows.
    pub fn drop_ended(&self, store: &Store) -> Result<()> {
        let runs: Vec<_> = self.0.lock().iter().map(|(name, it)| (*name, it.run, it.revision, it.since)).collect();
        for (name, run, known, since) in runs {
            let revision = store.revision(run)?;
            let has_ended = match revision {
                None => known.is_some() || since.elapsed() > TIME_TO_STORE,
                Some(_) if revision == known => continue,
                // A run that cannot be read is left to expire, and keeps no other from being looked at.
                Some(_) => match store.run(run) {
                    Ok(run) => run.is_none_or(|run| run.has_ended()),
                    Err(_) => continue,
                },
            };
            if has_ended {
                self.take(name);
            } else {
                self.0.lock().entry(name).and_modify(|entry| entry.revision = revision);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenant_that_has_its_share_is_refused_and_pushes_no_other_out() {
        let (parked, run) = (Parked::new(), uuid::Uuid::nil().to_string().parse().unwrap());
        let park = |name, tenant: &str| parked.park(name, (), 1 << 20, &tenant.parse().unwrap(), run, Duration::MAX);
        park(0, "quiet").unwrap();
        assert_eq!((1..1000).filter(|name| park(*name, "noisy").is_ok()).count(), 128);
        assert_eq!(park(1000, "noisy").unwrap_err().kind, ErrorKind::Limit);
        assert!(parked.holds(0) && park(1001, "quiet").is_ok());
        (1..=2).for_each(|name| parked.take(name).unwrap());
        park(1000, "noisy").unwrap();
    }
}
