//! Finds the tool that a stored call began on.

use super::Broker;
use super::catalog::{Catalog, disabled};
use crate::call::{BoundTool, Stop};
use crate::format::snapshot::{PausedCall, PluginTool, PluginVersion};
use crate::sources::plugins::Plugin;
use crate::support::blocking;
use crate::tool::{Context, ErrorKind, Result};
use std::sync::Arc;

impl Broker {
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
