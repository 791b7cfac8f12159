//! The one gate that every call passes, and the runs that outlive a call.

mod answers;
mod audit;
mod builder;
mod catalog;
mod host;
mod keyed;
mod lookup;
mod names;
mod pipeline;
mod request;
mod run_status;
mod secrets;
#[cfg(feature = "server")]
mod serving;
pub(crate) mod telemetry;
mod ticket;
pub(crate) mod tokens;
mod upkeep;
mod watch;
pub mod workspace;

pub use builder::HostBuilder;
pub use catalog::{PluginInfo, Problem};
pub use host::Host;
pub(crate) use host::Started;
pub use request::Request;

use crate::network::Network;
use crate::policy::{Policy, Project};
use crate::sandbox::Sandbox;
use crate::share::Shares;
use crate::sources::builtin::Builtins;
use crate::store::LazyStore;
use crate::support::text::printable;
use crate::tool::RunId;
use audit::Audit;
use catalog::{Catalog, Sources};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use tokio_util::task::TaskTracker;

/// What the public [`Host`] and its background tasks share.
struct Core {
    project: Project,
    sandbox: Arc<Sandbox>,
    builtins: Arc<Builtins>,
    network: Arc<Network>,
    shares: Shares,
    audit: Audit,
    sources: Mutex<Sources>,
    catalog: tokio::sync::watch::Sender<Arc<Catalog>>,
    store: Arc<LazyStore>,
    /// The stored runs that this host is working on.
    held: Mutex<HashMap<RunId, usize>>,
    /// Runs that go on without a caller waiting for them.
    background: TaskTracker,
    /// A host that stays up logs problems as they arise. A command shows them itself.
    stays_up: bool,
}

impl Core {
    fn catalog(&self) -> Arc<Catalog> {
        self.catalog.borrow().clone()
    }

    fn policy(&self) -> Arc<Policy> {
        self.catalog.borrow().policy.clone()
    }

    /// The catalog once it is `ready`, or as it is after the stated wait for compiling.
    async fn catalog_when(&self, ready: impl Fn(&Catalog) -> bool) -> Arc<Catalog> {
        let catalog = self.catalog();
        if ready(&catalog) {
            return catalog;
        }
        let mut changes = self.catalog.subscribe();
        let waiting = async { drop(changes.wait_for(|catalog| ready(catalog)).await) };
        let _ = tokio::time::timeout(catalog.policy.host.load_wait, waiting).await;
        self.catalog()
    }

    /// Changes what the catalog is made from, and publishes the new one.
    fn update<T>(&self, change: impl FnOnce(&mut Sources) -> T) -> T {
        let mut sources = self.sources.lock();
        let changed = change(&mut sources);
        let (old, new) = (self.catalog(), Arc::new(Catalog::build(&sources)));
        for problem in new.problems.iter().filter(|problem| self.stays_up && !old.problems.contains(problem)) {
            tracing::warn!("{}", printable(&problem.to_string()));
        }
        self.shares.follow(&new.policy.host);
        self.audit.set_size(new.policy.host.audit_size);
        self.catalog.send_replace(new);
        changed
    }
}
