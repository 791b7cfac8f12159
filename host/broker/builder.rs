//! Puts a host together.

use super::audit::Audit;
use super::catalog::{Catalog, Sources};
use super::run_status::RunStatus;
use super::watch::{PolicyFile, follow};
use super::{Core, Host};
use crate::call::{Closure, Tool, ToolSource};
use crate::files::change_listener;
use crate::network::Network;
use crate::policy::Project;
use crate::sandbox::{Sandbox, slots_for};
use crate::share::Shares;
use crate::sources::builtin::{BuiltinOptions, Builtins};
use crate::sources::plugins::Folder;
use crate::sources::upstream::Upstreams;
use crate::store::LazyStore;
use crate::tool::{Context, ErrorKind, Result};
use parking_lot::Mutex;
use std::path::PathBuf;
use std::sync::Arc;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

impl Host {
    /// Opens the project in `dir` with default settings.
    pub async fn open(dir: impl Into<PathBuf>) -> Result<Self> {
        Self::builder(dir).open().await
    }

    /// Begins to set up a host for the project in `dir`.
    pub fn builder(dir: impl Into<PathBuf>) -> HostBuilder {
        HostBuilder {
            dir: dir.into(),
            natives: Vec::new(),
            closures: Vec::new(),
            builtins: BuiltinOptions::default(),
            compiler: None,
            stays_up: true,
        }
    }
}

/// Stops the background work when the last clone of the host is dropped.
pub(super) struct Tasks {
    core: Arc<Core>,
    _running: Vec<AbortOnDropHandle<()>>,
}

impl Drop for Tasks {
    fn drop(&mut self) {
        self.core.audit.flush();
    }
}

/// Sets up a [`Host`].
#[must_use]
pub struct HostBuilder {
    dir: PathBuf,
    natives: Vec<Arc<dyn Tool>>,
    closures: Vec<(String, Arc<dyn ToolSource>)>,
    pub(super) builtins: BuiltinOptions,
    compiler: Option<PathBuf>,
    stays_up: bool,
}

impl HostBuilder {
    /// Serves a native tool from the start, so that runs which waited on it can be taken up.
    pub fn tool(mut self, tool: impl Tool) -> Self {
        self.natives.push(Arc::new(tool));
        self
    }

    /// Serves, as `NAME_TOOL`, whichever tools `tools` gives for a caller's context. It runs for every
    /// list and for every call that has this prefix, so keep it quick.
    pub fn dynamic_tools<T: Tool>(
        mut self,
        name: &str,
        tools: impl Fn(&Context) -> Result<Vec<T>> + Send + Sync + 'static,
    ) -> Self {
        self.closures.push((name.into(), Arc::new(Closure(tools))));
        self
    }

    /// Compiles plugins with this `witfold` binary, of the same version, instead of with a second
    /// process of the running program. Needed only where witfold is loaded as a shared library.
    pub fn compiler(mut self, program: impl Into<PathBuf>) -> Self {
        self.compiler = Some(program.into());
        self
    }

    /// For a program that exits after a call or two: the host then takes up no runs that other
    /// hosts left, which exiting would interrupt, and logs no problems.
    pub fn short_lived(mut self) -> Self {
        self.stays_up = false;
        self
    }

    /// Reads the policy. Plugins that are not in the cache go on compiling in the background.
    pub async fn open(self) -> Result<Host> {
        let project = Project::at(&self.dir)?;
        let (policy_file, policy) = PolicyFile::open(&project).await?;
        let policy = Arc::new(policy);
        project.make_private_folder()?;
        let shares = Shares::new(&policy.host, slots_for(policy.host.calls.get()));
        let sandbox = Arc::new(Sandbox::new(&project, &policy, self.compiler, shares.memory.clone())?);
        let audit = Audit::start(&project, policy.host.audit_size);
        let mut folder = Folder::new(&project, sandbox.clone());
        project.check_plugins_readable()?;
        folder.scan(&policy);
        let store = LazyStore::new(&project, &policy, change_listener(policy.layout.change_logs()));
        let builtins = Builtins::new((&project, &policy), store.clone(), self.builtins);
        let (network, list_changed) = (Network::new(store.clone()), Arc::new(Notify::new()));
        let announce = list_changed.clone();
        let sources = Sources {
            upstreams: Upstreams::new(&project, network.clone(), move || announce.notify_one()),
            builtins: builtins.clone(),
            policy: policy.clone(),
            policy_error: None,
            slots: Default::default(),
            natives: Vec::new(),
            closures: self.closures,
        };
        let core = Arc::new(Core {
            network,
            audit: audit.map_err(|error| ErrorKind::Busy.because(format!("the audit log cannot start: {error}")))?,
            shares,
            catalog: watch::Sender::new(Catalog::build(&sources).into()),
            sources: Mutex::new(sources),
            builtins,
            store,
            held: Default::default(),
            background: Default::default(),
            stays_up: self.stays_up,
            project,
            sandbox,
        });
        self.natives.iter().try_for_each(|tool| tool.spec().check())?;
        let mut natives = [Arc::new(RunStatus::new(Arc::downgrade(&core))) as _].into_iter().chain(self.natives);
        core.update(|sources| {
            sources.slots = folder.slots();
            natives.try_for_each(|tool| sources.add_native(tool))
        })?;
        // Only that workspace stays closed.
        if let Err(error) = core.finish_applying() {
            tracing::error!("{error}");
        }
        let mut running = vec![tokio::spawn(follow(core.clone(), policy_file, folder, list_changed))];
        running.extend(self.stays_up.then(|| tokio::spawn(core.clone().keep_up())));
        let tasks = Tasks { core: core.clone(), _running: running.into_iter().map(AbortOnDropHandle::new).collect() };
        Ok(Host { core, _tasks: tasks.into() })
    }
}
