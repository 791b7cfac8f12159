//! The life of a run: it is called, perhaps waits and is answered, and ends.
//!
//! [`state`] has every change that a stored run can undergo, [`lease`] stores each, and [`ending`] is
//! the one way for an attempt to end. A call that never waits passes only through [`calling`] and [`ending`].

mod answering;
mod approving;
mod calling;
mod cancelling;
mod ending;
mod handle;
mod lease;
mod reading;
mod request;
mod state;
mod status_tool;
#[cfg(test)]
mod tests;
mod upkeep;
mod view;

pub use approving::ApprovalOptions;
pub(crate) use calling::Called;
pub use handle::Runs;
pub use request::Request;
pub(crate) use status_tool::RunStatus;
pub use view::StoredRun;

use crate::broker::Broker;
use crate::tool::{ErrorKind, Outcome, Result, RunId, TenantId};
use parking_lot::Mutex;
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::Arc;
use tokio_util::task::TaskTracker;

pub(crate) struct Runner {
    broker: Arc<Broker>,
    /// The stored runs that this host is working on, each with its number of [`Hold`]s.
    held: Mutex<HashMap<RunId, u32>>,
    /// The unreadable runs that the log has named.
    named: Mutex<HashSet<RunId>>,
    background: TaskTracker,
}

/// Comes before a run is stored as this host's. A run of this host's that has no hold counts as left by it.
struct Hold(Arc<Runner>, RunId);

impl Runner {
    pub fn new(broker: Arc<Broker>) -> Arc<Self> {
        Arc::new(Self { broker, held: Mutex::default(), named: Mutex::default(), background: TaskTracker::new() })
    }

    /// Waits for the runs that go on by themselves.
    pub async fn close(&self) {
        self.background.close();
        self.background.wait().await;
    }

    fn hold(self: &Arc<Self>, run: RunId) -> Hold {
        *self.held.lock().entry(run).or_default() += 1;
        Hold(self.clone(), run)
    }

    /// Begins `work` now, in a task of its own, so that its outcome is stored even if its caller goes away.
    fn detach<W: Future<Output = Outcome> + Send + 'static>(
        &self,
        tenant: TenantId,
        work: W,
    ) -> impl Future<Output = Result<Outcome>> + use<W> {
        let (broker, activity) = (self.broker.clone(), self.broker.activity_of(&tenant));
        let running = async move { activity.unless_stopped(pin!(broker.shares.cores.run(&tenant, work))).await };
        let task = self.background.spawn(running);
        async {
            task.await.map_err(|why| ErrorKind::Interrupted.because(format!("the host stopped in the run: {why}")))?
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if let Entry::Occupied(mut holds) = self.0.held.lock().entry(self.1) {
            *holds.get_mut() -= 1;
            if *holds.get() == 0 {
                holds.remove();
            }
        }
    }
}
