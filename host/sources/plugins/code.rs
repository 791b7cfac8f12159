//! A plugin's machine code, mapped at its first call so that a host with many plugins starts quickly.

use crate::policy::HostSettings;
use crate::sandbox::{Prepared, Sandbox};
use crate::store::PluginVersion;
use crate::tool::Result;
use std::sync::Arc;
use tokio::sync::OnceCell;

pub(super) struct Code {
    pub sandbox: Arc<Sandbox>,
    pub version: PluginVersion,
    component: OnceCell<Arc<Prepared>>,
}

impl Code {
    pub fn new(sandbox: &Arc<Sandbox>, version: &PluginVersion) -> Arc<Self> {
        Arc::new(Self { sandbox: sandbox.clone(), version: version.clone(), component: OnceCell::new() })
    }

    pub async fn prepared(&self, limits: &HostSettings) -> Result<&Arc<Prepared>> {
        if let Some(component) = self.component.get() {
            return Ok(component);
        }
        // Boxed, so that this rare path does not enlarge the future of every call.
        Box::pin(self.component.get_or_try_init(|| self.sandbox.prepare(&self.version, limits))).await
    }
}
