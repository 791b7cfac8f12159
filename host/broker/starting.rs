//! Puts a broker together.

use super::Broker;
use super::audit::Audit;
use super::catalog::{Catalog, Sources};
use super::watch::{PolicyFile, follow};
use crate::call::ToolSource;
use crate::files::change_listener;
use crate::network::Network;
use crate::notices::Courier;
use crate::policy::Project;
use crate::sandbox::{Sandbox, slots_for};
use crate::share::Shares;
use crate::sources::builtin::{BuiltinOptions, Builtins};
use crate::sources::plugins::Folder;
use crate::sources::upstream::Upstreams;
use crate::store::LazyStore;
use crate::tool::{ErrorKind, Result};
use parking_lot::Mutex;
use std::path::PathBuf;
use std::sync::Arc;
use tokio::sync::{Notify, watch};

pub(crate) struct Setup {
    pub dir: PathBuf,
    pub closures: Vec<(String, Arc<dyn ToolSource>)>,
    pub builtins: BuiltinOptions,
    pub compiler: Option<PathBuf>,
    pub stays_up: bool,
}

impl Broker {
    /// Also returns the work that keeps the catalog in step with the project's folder.
    pub async fn start(setup: Setup) -> Result<(Arc<Self>, impl Future<Output = ()>)> {
        let project = Project::at(&setup.dir)?;
        let (policy_file, policy) = PolicyFile::open(&project).await?;
        let policy = Arc::new(policy);
        project.make_private_folder()?;
        let shares = Shares::new(&policy.host, slots_for(policy.host.calls.get()));
        let sandbox = Arc::new(Sandbox::new(&project, &policy, setup.compiler, shares.memory.clone())?);
        let audit = Audit::start(&project, policy.host.audit_size);
        let mut folder = Folder::new(&project, sandbox.clone());
        project.check_plugins_readable()?;
        folder.scan(&policy);
        let store = LazyStore::new(&project, &policy, change_listener(policy.layout.change_logs()));
        #[cfg(feature = "telemetry")]
        if setup.stays_up {
            super::telemetry::observe(&store);
        }
        let builtins = Builtins::new((&project, &policy), store.clone(), setup.builtins);
        let (network, list_changed) = (Network::new(store.clone(), shares.cores.clone()), Arc::new(Notify::new()));
        let announce = list_changed.clone();
        let sources = Sources {
            upstreams: Upstreams::new(&project, network.clone(), move || announce.notify_one()),
            builtins: builtins.clone(),
            policy: policy.clone(),
            policy_error: None,
            slots: Default::default(),
            natives: Vec::new(),
            closures: setup.closures,
        };
        let broker = Arc::new(Self {
            network,
            audit: audit.map_err(|error| ErrorKind::Busy.because(format!("the audit log cannot start: {error}")))?,
            courier: Courier::new(),
            shares,
            catalog: watch::Sender::new(Catalog::build(&sources).into()),
            sources: Mutex::new(sources),
            builtins,
            store,
            stays_up: setup.stays_up,
            project,
            sandbox,
        });
        // Publishing a catalog is what logs its problems.
        broker.update(|sources| sources.slots = folder.slots());
        Ok((broker.clone(), follow(broker, policy_file, folder, list_changed)))
    }
}
