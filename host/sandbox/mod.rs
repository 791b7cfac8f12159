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
mod runtime;
mod spares;
mod stack;
mod tables;
mod ticker;
mod wasi;

pub(crate) use bindings::{DynamicIndices, PluginIndices, types};
pub(crate) use cache::{Cache, digest_of};
pub(crate) use engine::{MAX_NESTING, Nans, slots_for};
pub(crate) use guest::Guest;
pub(crate) use spares::{Prepared, putting_off_chores};

use crate::call::Call;
use crate::format::snapshot::PluginVersion;
use crate::policy::{HostSettings, Policy, Project};
use crate::share::Memory;
use crate::support::{blocking, blocking_in_task, lock_patiently};
use crate::tool::{ErrorKind, Result};
use compiler::{Compiler, Job};
use outline::Outline;
use parking_lot::Mutex;
use runtime::Runtime;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use wasmtime::component::{Component, Instance};
use wasmtime::{Engine, Store};

/// The pool is replaced once it holds this much unused, and has had no call for this long.
const WORTH_GIVING_BACK: u64 = 16 << 20;
const GIVE_BACK_WHEN_IDLE_FOR: Duration = Duration::from_secs(5);
/// Calls that keep coming would fill a new pool again, but a trickle must not keep all that a burst left.
const GIVE_BACK_IN_USE_AFTER: Duration = Duration::from_mins(5);

/// Where a plugin keeps its component between calls. It is emptied when the runtime is replaced.
pub(crate) type Mapping = Mutex<Option<Arc<Prepared>>>;

pub(crate) struct Sandbox {
    pub cache: Cache,
    compiler: Compiler,
    memory: Arc<Memory>,
    current: Mutex<Current>,
}

struct Current {
    runtime: Arc<Runtime>,
    mappings: Vec<Weak<Mapping>>,
    /// When the pool last had little to give back.
    needed_at: Instant,
    used_at: Instant,
}

impl Current {
    fn start(memory: &Memory) -> Result<Self> {
        let runtime = Runtime::start(memory.limit().slots as u32)?;
        Ok(Self { runtime, mappings: Vec::new(), needed_at: Instant::now(), used_at: Instant::now() })
    }
}

impl Sandbox {
    pub fn new(project: &Project, policy: &Policy, compiler: Option<PathBuf>, memory: Arc<Memory>) -> Result<Self> {
        let current = Current::start(&memory)?;
        let cache = Cache::new(project, &policy.layout.local, &current.runtime.engine);
        Ok(Self { cache, compiler: Compiler::new(compiler), memory, current: current.into() })
    }

    /// Gives back what the pool has kept since a burst of calls. Those under way end on the old one.
    pub fn give_back_memory(&self) {
        let mut current = self.current.lock();
        let unused = current.runtime.unused_bytes();
        if unused < WORTH_GIVING_BACK {
            current.needed_at = Instant::now();
        }
        if current.runtime.was_used.swap(false, Relaxed) {
            current.used_at = Instant::now();
        }
        let is_idle = current.used_at.elapsed() > GIVE_BACK_WHEN_IDLE_FOR;
        let patience = if is_idle { GIVE_BACK_WHEN_IDLE_FOR } else { GIVE_BACK_IN_USE_AFTER };
        let is_due =
            current.needed_at.elapsed() > patience || unused > WORTH_GIVING_BACK.max(self.memory.limit().bytes / 2);
        drop(current);
        if is_due && let Ok(new) = blocking(|| Current::start(&self.memory)) {
            let old = std::mem::replace(&mut *self.current.lock(), new);
            blocking(|| {
                old.mappings.iter().filter_map(Weak::upgrade).for_each(|mapping| drop(mapping.lock().take()));
                drop(old);
            });
        }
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

    /// Puts the component's machine code in the cache.
    pub async fn compile(&self, version: &PluginVersion, nans: Nans, limits: &HostSettings) -> Result<()> {
        let code = self.compiler.run(Job::Compile(nans), version, &self.cache, limits).await?;
        blocking_in_task(|| cache::publish(code, &self.cache.code_path(&version.digest, nans))).await
    }

    /// Fails if the machine code is missing or damaged, and inside that if it cannot be linked.
    pub fn map(
        &self,
        version: &PluginVersion,
        nans: Nans,
        mapping: &Arc<Mapping>,
    ) -> wasmtime::Result<Result<Arc<Prepared>>> {
        let mut mapped = lock_patiently(mapping);
        if let Some(prepared) = &*mapped {
            return Ok(Ok(prepared.clone()));
        }
        let runtime = {
            let mut current = self.current.lock();
            current.mappings.retain(|other| other.strong_count() > 0 && other.as_ptr() != Arc::as_ptr(mapping));
            current.mappings.push(Arc::downgrade(mapping));
            current.runtime.clone()
        };
        Ok(match runtime.linker.instantiate_pre(&self.load(&runtime.engine, &version.digest, nans)?) {
            Ok(linked) => Ok(mapped.insert(Prepared::new(linked, runtime)).clone()),
            Err(error) => Err(ErrorKind::InvalidInput.because(format!(
                "it needs something that this host does not offer, which is WASI 0.2 and witfold:tool 0.1: {error:#}; build it without that import"
            ))),
        })
    }

    #[expect(unsafe_code)]
    fn load(&self, engine: &Engine, digest: &str, nans: Nans) -> wasmtime::Result<Component> {
        self.cache.check_code(digest, nans)?;
        // SAFETY: only this user can enter the cache, and no guest can be granted it. Its files are
        // the compiler's own output, are published whole by rename, and never change afterwards.
        unsafe { Component::deserialize_file(engine, self.cache.code_path(digest, nans)) }
    }

    /// Makes an instance for this one call, and lets `work` use it.
    pub async fn run<T>(
        &self,
        prepared: &Arc<Prepared>,
        call: Call,
        work: impl AsyncFnOnce(&mut Store<Guest>, Instance) -> wasmtime::Result<T>,
    ) -> Result<T> {
        let Runtime { engine, ticker, spares, was_used, .. } = &*prepared.runtime;
        was_used.store(true, Relaxed);
        let _ticking = ticker.keep_ticking();
        call.frame.attempt.admission.draw_on(&self.memory);
        let (mut store, made_ahead) = match spares.take(prepared, call) {
            Ok((store, instance)) => (store, Some(instance)),
            Err(call) => (Guest::new_store(engine, call), None),
        };
        store.data_mut().charge_instance(prepared.slots)?;
        let (stack, charge) = (store.data().stack.clone(), store.data().frame().attempt.admission.charge());
        let running = async {
            let instance = match made_ahead {
                Some(instance) => instance,
                None => prepared.component.instantiate_async(&mut store).await?,
            };
            work(&mut store, instance).await
        };
        let result = stack.charging(charge, running).await?;
        let result = result.map_err(|trap| store.data().explain(trap));
        spares.replace(prepared, store);
        result
    }
}
