//! Compiles components, and runs each call in a fresh instance.

mod bindings;
mod cache;
mod checksum;
mod compiler;
mod engine;
mod functions;
mod guest;
mod host_calls;
mod imports;
pub(crate) mod outline;
mod preview1;
mod spares;
mod tables;
mod ticker;
mod wasi;

pub(crate) use bindings::{DynamicIndices, PluginIndices, types};
pub(crate) use cache::{Cache, digest_of};
pub(crate) use engine::MAX_NESTING;
pub(crate) use guest::Guest;
pub(crate) use spares::{Prepared, putting_off_chores};

use crate::call::Call;
use crate::policy::{HostSettings, Policy, Project};
use crate::store::PluginVersion;
use crate::tool::{ErrorKind, Result, blocking_in_task};
use compiler::{Compiler, Job};
use outline::Outline;
use spares::Spares;
use std::path::PathBuf;
use std::sync::Arc;
use ticker::Ticker;
use wasmtime::component::{Component, Instance, Linker};
use wasmtime::{Engine, Store};

pub(crate) struct Sandbox {
    pub cache: Cache,
    engine: Engine,
    linker: Linker<Guest>,
    compiler: Compiler,
    ticker: Ticker,
    spares: Spares,
}

impl Sandbox {
    pub fn new(project: &Project, policy: &Policy, compiler: Option<PathBuf>) -> Result<Self> {
        let start = || {
            let engine = engine::for_running(policy.host.calls.get(), spares::MAX_INSTANCES)?;
            let mut linker = Linker::new(&engine);
            wasi::add_to_linker(&mut linker)?;
            imports::add_to_linker(&mut linker)?;
            preview1::add_to_linker(&mut linker)?;
            let (cache, ticker) = (Cache::new(project, &policy.areas.local, &engine), Ticker::start(engine.clone())?);
            wasmtime::Result::<_>::Ok(Self {
                cache,
                engine,
                linker,
                compiler: Compiler::new(compiler),
                ticker,
                spares: Spares::default(),
            })
        };
        start().map_err(|error| ErrorKind::Busy.because(format!("the sandbox cannot start: {error:#}")))
    }

    /// What the component exports. `wit` is source text to take descriptions from.
    pub async fn outline(
        &self,
        version: &PluginVersion,
        wit: Option<String>,
        limits: &HostSettings,
    ) -> Result<Outline> {
        let reply = self.compiler.run(Job::Outline(wit), version, &self.cache, limits).await?;
        let reply = std::fs::read(reply.path()).map_err(cache::unusable)?;
        rmp_serde::from_slice(&reply).map_err(|_| self.compiler.is_no_compiler())
    }

    /// Maps the component's machine code, compiling it first if that is missing or damaged.
    pub async fn prepare(&self, version: &PluginVersion, limits: &HostSettings) -> Result<Arc<Prepared>> {
        let digest = &version.digest;
        let component = match self.map(digest) {
            Ok(component) => component,
            Err(_) => {
                let code = self.compiler.run(Job::Compile, version, &self.cache, limits).await?;
                blocking_in_task(|| cache::publish(code, &self.cache.code_path(digest))).await?;
                self.map(digest)
                    .map_err(|error| ErrorKind::InvalidInput.because(format!("it cannot be loaded: {error:#}")))?
            }
        };
        self.linker.instantiate_pre(&component).map(Prepared::new).map_err(|error| {
            ErrorKind::InvalidInput.because(format!(
                "it needs something that this host does not offer, which is WASI 0.2 and witfold:tool 0.1: {error:#}"
            ))
        })
    }

    #[expect(unsafe_code)]
    fn map(&self, digest: &str) -> wasmtime::Result<Component> {
        self.cache.check_code(digest)?;
        // SAFETY: only this user can enter the cache, and no guest can be granted it. Its files are
        // the compiler's own output, are published whole by rename, and never change afterwards.
        unsafe { Component::deserialize_file(&self.engine, self.cache.code_path(digest)) }
    }

    /// Makes an instance for this one call, and lets `work` use it.
    pub async fn run<T>(
        &self,
        prepared: &Arc<Prepared>,
        call: Call,
        work: impl AsyncFnOnce(&mut Store<Guest>, Instance) -> wasmtime::Result<T>,
    ) -> Result<T> {
        let _ticking = self.ticker.keep_ticking();
        let (mut store, instance) = match self.spares.take(prepared, call) {
            Ok((store, instance)) => (store, Ok(instance)),
            Err(call) => {
                let mut store = Guest::new_store(&self.engine, call);
                let instance = prepared.component.instantiate_async(&mut store).await;
                (store, instance)
            }
        };
        let result = match instance {
            Ok(instance) => work(&mut store, instance).await,
            Err(error) => Err(error),
        };
        let result = result.map_err(|trap| store.data().explain(trap));
        self.spares.replace(prepared, store);
        result
    }
}
