//! Finds the tool that a stored call began on.

use super::Broker;
use super::catalog::{Catalog, disabled};
use crate::call::{BoundTool, Stop};
use crate::format::snapshot::{PausedCall, PluginTool, PluginVersion, Snapshot};
use crate::share::Admission;
use crate::sources::plugins::Plugin;
use crate::support::blocking;
use crate::tool::{Context, ErrorKind, Result, RunId, TenantId};
use std::sync::Arc;

impl Broker {
    /// The tool that a stored run waits in, and whether another tool called it. `None` if the run has ended.
    pub async fn waiting_tool(&self, tenant: &TenantId, run: RunId) -> Result<Option<(Arc<BoundTool>, bool)>> {
        // Finding it can take what a call takes: journals are read, and plugins loaded or asked for their tools.
        let admission = Admission::new(tenant.clone());
        let _place = admission.enter(&self.shares, &self.policy().host, || 0).await?;
        let Some(Snapshot { mut call, context, .. }) = self.store.open()?.snapshot(run)? else { return Ok(None) };
        let is_nested = call.chain().count() > 1;
        match self.revive(call.innermost(), &context).await {
            Ok(tool) => Ok(Some((tool, is_nested))),
            Err(Stop::Failed(error) | Stop::NotNow(error)) => Err(error),
            Err(Stop::Waiting(_)) => unreachable!("finding a tool asks nobody"),
        }
    }

    /// The tool that a stored call began on, under today's policy. [`Stop::NotNow`] means that another host,
    /// or this one later, may have it.
    pub(super) async fn revive(&self, call: &PausedCall, context: &Context) -> Result<Arc<BoundTool>, Stop> {
        let catalog = self.catalog_when(|catalog| !catalog.may_gain(&call.name)).await;
        let enabled = |name: &str| if catalog.policy.is_enabled(name) { Ok(()) } else { Err(disabled(name)) };
        enabled(&call.name)?;
        let Some(PluginTool(version, own_name, grant)) = &call.plugin else {
            if !catalog.has_fixed(&call.name) && !catalog.is_dynamic(&call.name) {
                return Err(Stop::NotNow(
                    ErrorKind::NotFound.because(format!("{} is a native tool of another program", call.name)),
                ));
            }
            // A server that is down, or whose credential is missing, may yet come back.
            let found = catalog.find_for(&call.name, context, &[]).await;
            let tool = found.map_err(|error| {
                if error.kind == ErrorKind::NotFound { Stop::Failed(error) } else { Stop::NotNow(error) }
            })?;
            return if tool.plugin.is_none() {
                Ok(tool)
            } else {
                Err(ErrorKind::NotFound.because(format!("{} has become a plugin's tool", call.name)).into())
            };
        };
        let plugin = self.revive_plugin(&catalog, version).await?;
        let (mut tools, dynamic) = catalog.serve(&plugin, Some(grant.clone()));
        let is_it = |tool: &BoundTool| tool.tool.spec().name == *own_name;
        if let Some(dynamic) = dynamic.filter(|_| !tools.iter().any(is_it)) {
            tools = dynamic.tools(context).await?;
        }
        let visibility = catalog.policy.visibility(context, &[])?;
        let tool =
            tools.into_iter().find(|tool| is_it(tool) && visibility.is_switched_on(&tool.spec.name, tool.source()));
        let tool = tool.ok_or_else(|| {
            ErrorKind::NotFound
                .because(format!("the plugin {} no longer offers {own_name} to this caller", version.name))
        })?;
        enabled(&tool.spec.name)?;
        Ok(tool.into())
    }

    async fn revive_plugin(&self, catalog: &Catalog, version: &PluginVersion) -> Result<Arc<Plugin>, Stop> {
        let PluginVersion { name, digest } = version;
        let slot = catalog.slots.get(name);
        let slot = slot.ok_or_else(|| {
            ErrorKind::NotFound.because(format!("the plugin {name} was removed while the run waited"))
        })?;
        catalog
            .policy
            .plugin(name)
            .check_pin(digest)
            .map_err(|error| error.about(format_args!("the version of {name} that the run began on")))?;
        catalog.check_serves(name).map_err(Stop::NotNow)?;
        if let Some(plugin) = slot.serving.as_ref().filter(|plugin| plugin.version == *version) {
            return Ok(plugin.clone());
        }
        if blocking(|| self.sandbox.cache.wasm(version)).is_err() {
            blocking(|| self.sandbox.cache.keep(&self.store.open()?.plugin_bytes(digest)?))?;
        }
        // These bytes loaded once, so a failure now is this host's and must not cost the answer.
        let loaded = Box::pin(Plugin::load(&self.sandbox, version.clone(), None, &catalog.policy)).await;
        loaded
            .map(Arc::new)
            .map_err(|error| Stop::NotNow(error.about(format_args!("the version of {name} that the run began on"))))
    }
}
