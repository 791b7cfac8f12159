//! A plugin's machine code, mapped at its first call so that a host with many plugins starts quickly.

use crate::call::Frame;
use crate::format::snapshot::PluginVersion;
use crate::policy::HostSettings;
use crate::sandbox::{Mapping, Prepared, Sandbox};
use crate::tool::{ErrorKind, Result};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use std::sync::Arc;
use tokio_util::task::AbortOnDropHandle;

pub(super) struct Code {
    pub sandbox: Arc<Sandbox>,
    pub version: PluginVersion,
    mapping: Arc<Mapping>,
    compiling: Mutex<Option<Shared<BoxFuture<'static, Result<()>>>>>,
}

impl Code {
    pub fn new(sandbox: &Arc<Sandbox>, version: &PluginVersion) -> Arc<Self> {
        let (mapping, compiling) = Default::default();
        Arc::new(Self { sandbox: sandbox.clone(), version: version.clone(), mapping, compiling })
    }

    /// If the code has to be compiled first, that takes neither the call's time nor its place.
    pub async fn prepared_for(&self, call: &Frame) -> Result<Arc<Prepared>> {
        match self.sandbox.map(&self.version, &self.mapping) {
            Ok(prepared) => prepared,
            // Boxed, so that this rare path does not enlarge the future of every call.
            Err(_) => Box::pin(call.attempt.admission.aside(self.prepared(call.tool.policy.host))).await,
        }
    }

    pub async fn prepared(&self, limits: HostSettings) -> Result<Arc<Prepared>> {
        let map = || self.sandbox.map(&self.version, &self.mapping);
        if let Ok(prepared) = map() {
            return prepared;
        }
        let compiling = self.compiling.lock().get_or_insert_with(|| self.begin_compiling(limits)).clone();
        let compiled = compiling.await;
        self.compiling.lock().take_if(|latest| latest.peek().is_some());
        compiled?;
        map().map_err(|error| ErrorKind::InvalidInput.because(format!("it cannot be loaded: {error:#}")))?
    }

    /// In a task of its own, so that it goes on when a caller gives up, and the next one finds it done.
    fn begin_compiling(&self, limits: HostSettings) -> Shared<BoxFuture<'static, Result<()>>> {
        let (sandbox, version) = (self.sandbox.clone(), self.version.clone());
        let task = AbortOnDropHandle::new(tokio::spawn(async move { sandbox.compile(&version, &limits).await }));
        let stopped = |error| Err(ErrorKind::Busy.because(format!("compiling it was cut short: {error}")));
        task.map(move |ended| ended.unwrap_or_else(stopped)).boxed().shared()
    }
}
