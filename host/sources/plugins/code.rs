//! A plugin's machine code, mapped at its first call so that a host with many plugins starts quickly.

use crate::call::Frame;
use crate::format::snapshot::PluginVersion;
use crate::policy::HostSettings;
use crate::sandbox::{Mapping, Nans, Prepared, Sandbox};
use crate::tool::{ErrorKind, Result};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use std::sync::Arc;
use tokio::task::AbortHandle;
use tokio_util::task::AbortOnDropHandle;

pub(super) struct Code {
    pub sandbox: Arc<Sandbox>,
    pub version: PluginVersion,
    native: Variant,
    /// For calls that may be replayed on another CPU.
    canonical: Variant,
}

#[derive(Default)]
struct Variant {
    mapping: Arc<Mapping>,
    compiling: Mutex<Option<Compiling>>,
}

struct Compiling {
    task: AbortHandle,
    result: Shared<BoxFuture<'static, Result<()>>>,
}

impl Code {
    pub fn new(sandbox: &Arc<Sandbox>, version: &PluginVersion) -> Arc<Self> {
        let (native, canonical) = Default::default();
        Arc::new(Self { sandbox: sandbox.clone(), version: version.clone(), native, canonical })
    }

    /// If the code has to be compiled first, that takes neither the call's time nor its place.
    pub async fn prepared_for(&self, call: &Frame) -> Result<Arc<Prepared>> {
        let nans = if call.canonical_nans { Nans::Canonical } else { Nans::Native };
        if let Ok(prepared) = self.map(nans) {
            return prepared;
        }
        // Boxed, so that this rare path does not enlarge the future of every call.
        let compiled = Box::pin(call.attempt.admission.aside(self.prepared(nans, call.tool.policy.host))).await;
        // These bytes compiled once, so a failure now is this host's and must not cost an answer.
        compiled.map_err(|error| ErrorKind::Busy.because(error.message))
    }

    pub async fn prepared(&self, nans: Nans, limits: HostSettings) -> Result<Arc<Prepared>> {
        let compiling = &self.variant(nans).compiling;
        // A result is only for those who waited for it.
        compiling.lock().take_if(|earlier| earlier.task.is_finished());
        if let Ok(prepared) = self.map(nans) {
            return prepared;
        }
        let result = compiling.lock().get_or_insert_with(|| self.begin_compiling(nans, limits)).result.clone();
        result.await?;
        self.map(nans).map_err(|error| ErrorKind::InvalidInput.because(format!("it cannot be loaded: {error:#}")))?
    }

    fn variant(&self, nans: Nans) -> &Variant {
        match nans {
            Nans::Native => &self.native,
            Nans::Canonical => &self.canonical,
        }
    }

    fn map(&self, nans: Nans) -> wasmtime::Result<Result<Arc<Prepared>>> {
        self.sandbox.map(&self.version, nans, &self.variant(nans).mapping)
    }

    /// In a task of its own, so that it goes on when a caller gives up, and the next one finds it done.
    fn begin_compiling(&self, nans: Nans, limits: HostSettings) -> Compiling {
        let (sandbox, version) = (self.sandbox.clone(), self.version.clone());
        let task = AbortOnDropHandle::new(tokio::spawn(async move { sandbox.compile(&version, nans, &limits).await }));
        let stopped = |error| Err(ErrorKind::Busy.because(format!("compiling it was cut short: {error}")));
        Compiling {
            task: task.abort_handle(),
            result: task.map(move |ended| ended.unwrap_or_else(stopped)).boxed().shared(),
        }
    }
}
