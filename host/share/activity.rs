//! Each tenant's work on this host, so that deleting a tenant can stop all of it and wait for its end.

use crate::support::sweep_if_full;
use crate::tool::{Error, ErrorKind, Result, TenantId};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use tokio_util::sync::CancellationToken;

/// Whatever may still change a tenant's data holds this.
#[derive(Default)]
pub(crate) struct Activity(CancellationToken);

#[derive(Default)]
pub(crate) struct Activities(Mutex<HashMap<TenantId, Arc<Activity>>>);

impl Activity {
    pub async fn unless_stopped<F: Future>(&self, work: Pin<&mut F>) -> Result<F::Output> {
        self.0.run_until_cancelled(work).await.ok_or_else(being_deleted)
    }

    /// Fails once the tenant has been stopped. For work that changes nothing, and so holds up no deletion.
    pub fn checker(self: &Arc<Self>) -> impl Fn() -> Result<()> + use<> {
        let activity = Arc::downgrade(self);
        // Only a deletion removes one that is watched.
        move || activity.upgrade().filter(|it| !it.0.is_cancelled()).map(drop).ok_or_else(being_deleted)
    }
}

fn being_deleted() -> Error {
    ErrorKind::Denied.because(
        "the tenant is being deleted; if that was interrupted, the operator can finish it with `witfold tenant delete`",
    )
}

impl Activities {
    /// `is_being_deleted` is asked only for a tenant that has been stopped.
    pub fn of(&self, tenant: &TenantId, is_being_deleted: impl FnOnce() -> bool) -> Arc<Activity> {
        let mut all = self.0.lock();
        if let Some(activity) = all.get(tenant).filter(|it| !it.0.is_cancelled() || is_being_deleted()) {
            return activity.clone();
        }
        sweep_if_full(&mut all, |it| Arc::strong_count(it) + Arc::weak_count(it) > 1 || it.0.is_cancelled());
        all.entry(tenant.clone()).insert_entry(Arc::default()).get().clone()
    }

    /// Stops these tenants and no others, and returns their work so far. Refused calls do not join that.
    pub fn stop(&self, tenants: &[TenantId]) -> Vec<Weak<Activity>> {
        let mut all = self.0.lock();
        all.retain(|_, it| !it.0.is_cancelled());
        let stopped = Arc::new(Activity::default());
        stopped.0.cancel();
        let running = tenants.iter().filter_map(|tenant| all.insert(tenant.clone(), stopped.clone()));
        running.inspect(|it| it.0.cancel()).map(|it| Arc::downgrade(&it)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checker_learns_of_a_deletion_however_many_tenants_came_between() {
        let (activities, watched) = (Activities::default(), TenantId::default());
        let check = activities.of(&watched, || false).checker();
        for number in 0..100 {
            activities.of(&number.to_string().parse().unwrap(), || false);
        }
        assert!(check().is_ok());
        let running = activities.stop(&[watched]);
        assert!(check().is_err() && running[0].upgrade().is_none());
    }
}
