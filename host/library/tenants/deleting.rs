//! Deletes a tenant. Once that has begun, whoever comes next finishes it.

use crate::broker::Broker;
use crate::files::{Deleter, Deletions, FileError, erase_tenant, indexed_roots, note_for_other_machines};
use crate::library::Host;
use crate::library::tokens::TRUST;
use crate::policy::KeptFolder;
use crate::support::blocking;
use crate::tool::{ErrorKind, Result, TenantId};
use std::time::{Duration, Instant};

/// For another deletion to end, and again for hosts to stop a tenant's calls and its indexing.
const PATIENCE: Duration = Duration::from_mins(1);
const LOOK_EVERY: Duration = Duration::from_millis(20);

impl Host {
    /// Stops the tenant's calls on every host, and removes its files, runs, memories, indexes, secrets and tokens.
    /// The audit log stays. Returns the folders that are not the host's to delete.
    ///
    /// If this is cut short, the tenant stays refused until a host that stays up, or the next deletion, has finished it.
    pub async fn delete_tenant(&self, tenant: &TenantId) -> Result<Vec<KeptFolder>> {
        let (broker, policy) = (&self.broker, self.policy());
        // A store that cannot be used is found out before anything is lost.
        if let Some(store) = broker.store.existing()? {
            store.claim_old_wishes(tenant, &indexed_roots(&policy.layout, tenant))?;
        }
        let (deletions, kept) = (Deletions::of(&policy.layout), policy.roots.kept_of(tenant));
        let began = Instant::now();
        let deleter = loop {
            match deletions.try_take_turn().map_err(FileError::into_reason)? {
                Some(deleter) => break deleter,
                None if began.elapsed() < PATIENCE => tokio::time::sleep(LOOK_EVERY).await,
                None => {
                    return Err(ErrorKind::Busy.because(
                        "nothing was deleted, as another deletion has not ended; if its process is suspended, continue it or end it, and try again",
                    ));
                }
            }
        };
        if broker.store.is_shared() {
            blocking(|| note_for_other_machines(&policy.layout, tenant))?;
        }
        blocking(|| deleter.begin(tenant)).map_err(FileError::into_reason)?;
        let finished = finish_deletions(broker, &deleter, PATIENCE).await;
        match finished {
            Err(error) if deletions.is_pending(tenant) => {
                Err(error.about(format_args!("the deletion of {tenant} has begun, and is not finished")))
            }
            // Another tenant's trouble is that one's deleter's to tell.
            _ => Ok(kept),
        }
    }
}

pub(super) async fn finish_deletions(broker: &Broker, deleter: &Deleter, patience: Duration) -> Result<()> {
    let (policy, store) = (broker.policy(), broker.store.existing()?);
    let pending = Deletions::of(&policy.layout).pending().map_err(FileError::into_reason)?;
    if let Some(store) = &store {
        pending.iter().try_for_each(|tenant| store.remove_tokens_of(tenant))?;
    }
    let began = Instant::now();
    while !deleter.have_hosts_let_go().map_err(FileError::into_reason)? {
        if began.elapsed() >= patience {
            return Err(ErrorKind::Busy.because(
                "a host on this project has not let go of the tenant; if one is suspended, continue it or end it, and delete the tenant again",
            ));
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
    // A token that a server still trusted would make the tenant anew.
    tokio::time::sleep(TRUST.saturating_sub(began.elapsed())).await;
    // A call may have made the store before it was stopped.
    let store = broker.store.existing()?;
    let erase = |tenant: &TenantId| {
        store.as_ref().map_or(Ok(()), |store| store.delete_tenant(tenant))?;
        erase_tenant(&policy, tenant)
    };
    let end = |(tenant, erased): (&TenantId, Result<()>)| {
        erased?;
        broker.audit.note_about_tenant(tenant, "tenant_deleted");
        broker.audit.flush();
        deleter.end(tenant).map_err(FileError::into_reason)
    };
    blocking(|| {
        let erased = Vec::from_iter(pending.iter().map(erase));
        if let Some(store) = store.as_ref().filter(|_| erased.iter().any(Result::is_ok)) {
            store.scrub()?;
        }
        pending.iter().zip(erased).map(end).fold(Ok(()), Result::and)
    })
}
