//! The one gate that every call passes, and the catalog of the tools behind it.

mod audit;
mod catalog;
mod holding;
mod lookup;
mod names;
mod pipeline;
mod reading;
mod revival;
mod servers;
mod starting;
pub(crate) mod telemetry;
mod watch;

pub(crate) use audit::AuditRecord;
pub(crate) use catalog::Catalog;
pub use catalog::{PluginInfo, Problem};
pub(crate) use pipeline::Position;
pub use servers::ServerInfo;
pub(crate) use starting::Setup;

use crate::call::Tool;
use crate::network::Network;
use crate::notices::Courier;
use crate::policy::{Policy, Project};
use crate::sandbox::Sandbox;
use crate::share::Shares;
use crate::sources::builtin::Builtins;
use crate::store::LazyStore;
use crate::support::text::printable;
use crate::tool::Result;
use audit::Audit;
use catalog::Sources;
use parking_lot::Mutex;
use std::sync::Arc;

/// The built-in tool that fetches a run's outcome.
pub(crate) const RUN_STATUS: &str = "run_status";

pub(crate) struct Broker {
    pub project: Project,
    pub sandbox: Arc<Sandbox>,
    pub builtins: Arc<Builtins>,
    pub shares: Shares,
    pub audit: Audit,
    pub courier: Courier,
    pub store: Arc<LazyStore>,
    pub catalog: tokio::sync::watch::Sender<Arc<Catalog>>,
    /// A host that stays up logs problems as they arise. A command shows them itself.
    pub stays_up: bool,
    network: Arc<Network>,
    sources: Mutex<Sources>,
}

impl Broker {
    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.borrow().clone()
    }

    pub fn policy(&self) -> Arc<Policy> {
        self.catalog.borrow().policy.clone()
    }

    /// The catalog once it is `ready`, or as it is after the stated wait for compiling.
    pub async fn catalog_when(&self, ready: impl Fn(&Catalog) -> bool) -> Arc<Catalog> {
        let catalog = self.catalog();
        if ready(&catalog) {
            return catalog;
        }
        let mut changes = self.catalog.subscribe();
        let waiting = async { drop(changes.wait_for(|catalog| ready(catalog)).await) };
        let _ = tokio::time::timeout(catalog.policy.host.load_wait, waiting).await;
        self.catalog()
    }

    pub fn add_natives(&self, tools: Vec<Arc<dyn Tool>>) -> Result<()> {
        tools.iter().try_for_each(|tool| tool.spec().check())?;
        self.update(|sources| tools.into_iter().try_for_each(|tool| sources.add_native(tool)))
    }

    /// Sends the notices that are due, closes upstream servers, and writes out the audit log.
    pub async fn close(&self) {
        if self.courier.has_begun()
            && let Ok(store) = self.store.open()
        {
            self.courier.send_last(&store, &self.policy()).await;
        }
        let upstreams = self.sources.lock().upstreams.clone();
        upstreams.close().await;
        self.audit.flush();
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
