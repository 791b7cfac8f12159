//! Every host's part in a deletion: it stops the tenant's work, and lets go of what it keeps for it.

use super::deleting::finish_deletions;
use crate::broker::Broker;
use crate::files::{Attendance, Deletions, FileError, FileResult, catch_up_with_deletions, erase_local};
use crate::support::blocking_in_task;
use crate::tool::Result;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

const LOOK_EVERY: Duration = Duration::from_secs(1);
const DRAIN_EVERY: Duration = Duration::from_millis(10);
/// Between tries at a deletion that cannot be finished.
const PAUSE: Duration = Duration::from_secs(10);

struct Follower {
    deletions: Deletions,
    /// `None` while `.witfold` cannot be written.
    attendance: Option<Attendance>,
    /// Present while a deletion may be left for this host to finish.
    finish_at: Option<Instant>,
}

/// Comes before the host's first call, and goes on for as long as the broker lives.
pub(in crate::library) fn follow_deletions(broker: &Arc<Broker>) {
    let layout = &broker.policy().layout;
    let deletions = Deletions::of(layout);
    let attendance = deletions.attend().ok();
    let pending = deletions.pending();
    broker.shares.activities.stop(pending.as_deref().unwrap_or_default());
    if let Err(error) = catch_up_with_deletions(layout) {
        tracing::error!("{error}");
    }
    let finish_at = pending.map_or(true, |pending| !pending.is_empty()).then(Instant::now);
    tokio::spawn(Follower { deletions, attendance, finish_at }.run(Arc::downgrade(broker)));
}

impl Follower {
    async fn run(mut self, broker: Weak<Broker>) {
        let mut last_error = None;
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let Some(broker) = broker.upgrade() else { return };
            // Whatever fails here fails the deleter too, who says why.
            let _ = self.let_go(&broker).await;
            let error = self.finish_what_is_left(&broker).await.err();
            if let Some(error) = error.as_ref().filter(|error| last_error.as_ref() != Some(*error)) {
                tracing::error!("a tenant's deletion is not finished: {error}");
            }
            last_error = error.or(last_error.filter(|_| self.finish_at.is_some()));
            // The runtime may have shut down meanwhile, and its timer would panic.
            tokio::task::yield_now().await;
        }
    }

    async fn let_go(&mut self, broker: &Broker) -> FileResult<()> {
        if self.attendance.as_ref().map_or(Ok(false), |attendance| self.deletions.is_current(attendance))? {
            return Ok(());
        }
        let (attendance, pending) = (self.deletions.attend()?, self.deletions.pending()?);
        let work = broker.shares.activities.stop(&pending);
        while work.iter().any(|work| work.strong_count() > 0) {
            tokio::time::sleep(DRAIN_EVERY).await;
        }
        for tenant in &pending {
            broker.forget(tenant).await;
        }
        let layout = &broker.policy().layout;
        let erase = || pending.iter().try_for_each(|tenant| erase_local(layout, tenant));
        if let Err(error) = blocking_in_task(|| erase().and_then(|()| catch_up_with_deletions(layout))).await {
            tracing::error!("{error}");
        }
        (self.attendance, self.finish_at) = (Some(attendance), Some(Instant::now()));
        Ok(())
    }

    async fn finish_what_is_left(&mut self, broker: &Broker) -> Result<()> {
        if !broker.stays_up || self.finish_at.is_none_or(|time| Instant::now() < time) {
            return Ok(());
        }
        let Some(deleter) = self.deletions.try_take_turn().map_err(FileError::into_reason)? else { return Ok(()) };
        if self.deletions.pending().map_err(FileError::into_reason)?.is_empty() {
            self.finish_at = None;
            return Ok(());
        }
        // Other hosts look as often as this one.
        let finished = finish_deletions(broker, &deleter, 2 * LOOK_EVERY).await;
        self.finish_at = Some(Instant::now() + PAUSE);
        finished
    }
}
