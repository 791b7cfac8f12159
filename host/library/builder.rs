//! Puts a host together.

use super::Host;
use super::tenants::follow_deletions;
use crate::broker::{Broker, Setup};
use crate::call::{Closure, Tool};
use crate::files::sweep_tmp;
use crate::runs::{RunStatus, Runner};
use crate::sources::builtin::BuiltinOptions;
use crate::tool::{Context, Result};
use std::path::PathBuf;
use std::sync::Arc;
use tokio_util::task::AbortOnDropHandle;

impl Host {
    /// Opens the project in `dir` with default settings.
    pub async fn open(dir: impl Into<PathBuf>) -> Result<Self> {
        Self::builder(dir).open().await
    }

    /// Begins to set up a host for the project in `dir`.
    pub fn builder(dir: impl Into<PathBuf>) -> HostBuilder {
        let (closures, builtins) = (Vec::new(), BuiltinOptions::default());
        HostBuilder {
            setup: Setup { dir: dir.into(), closures, builtins, compiler: None, stays_up: true },
            natives: Vec::new(),
        }
    }
}

/// Stops the background work when the last clone of the host is dropped.
pub(super) struct Tasks {
    broker: Arc<Broker>,
    _running: Vec<AbortOnDropHandle<()>>,
}

impl Drop for Tasks {
    fn drop(&mut self) {
        self.broker.audit.flush();
    }
}

/// Sets up a [`Host`].
#[must_use]
pub struct HostBuilder {
    pub(super) setup: Setup,
    natives: Vec<Arc<dyn Tool>>,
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
        self.setup.closures.push((name.into(), Arc::new(Closure(tools))));
        self
    }

    /// Compiles plugins with this `witfold` binary, of the same version, instead of with a second
    /// process of the running program. Needed only where witfold is loaded as a shared library.
    pub fn compiler(mut self, program: impl Into<PathBuf>) -> Self {
        self.setup.compiler = Some(program.into());
        self
    }

    /// For a program that exits after a call or two: the host then takes up no runs that other
    /// hosts left, which exiting would interrupt, and logs no problems.
    pub fn short_lived(mut self) -> Self {
        self.setup.stays_up = false;
        self
    }

    /// Reads the policy. Plugins that are not in the cache go on compiling in the background.
    pub async fn open(self) -> Result<Host> {
        let (broker, following) = Broker::start(self.setup).await?;
        follow_deletions(&broker);
        let runner = Runner::new(broker.clone());
        let status = Arc::new(RunStatus::new(Arc::downgrade(&runner)));
        broker.add_natives([status as _].into_iter().chain(self.natives).collect())?;
        sweep_tmp(&broker.policy().layout);
        // Only that workspace stays closed.
        if let Err(error) = runner.finish_applying() {
            tracing::error!("{error}");
        }
        let mut running = vec![tokio::spawn(following)];
        running.extend(broker.stays_up.then(|| tokio::spawn(runner.clone().keep_up())));
        let tasks =
            Tasks { broker: broker.clone(), _running: running.into_iter().map(AbortOnDropHandle::new).collect() };
        Ok(Host { broker, runner, _tasks: tasks.into() })
    }
}
