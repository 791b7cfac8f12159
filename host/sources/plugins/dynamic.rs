//! Plugins that compute further tools from the request context.

use super::{Code, contract};
use crate::call::{Dynamic, Frame, Tool, ToolSource};
use crate::policy::Need;
use crate::sandbox::DynamicIndices;
use crate::tool::{Context, Error, Result, blocking};
use async_trait::async_trait;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;

/// The lists of the latest contexts. Without them every call would compile its schemas anew.
const REMEMBERED: usize = 256;

type Tools = Vec<Arc<dyn Tool>>;

pub(super) struct DynamicTools {
    code: Arc<Code>,
    lists: Mutex<VecDeque<(String, Tools)>>,
}

impl DynamicTools {
    pub fn new(code: Arc<Code>) -> Arc<Self> {
        Arc::new(Self { code, lists: Mutex::default() })
    }
}

#[async_trait]
impl ToolSource for DynamicTools {
    async fn tools(&self, served: &Dynamic, context: &Context) -> Result<Tools> {
        let mut granted = Context::new(context.tenant.clone());
        granted.request = context.merged(|_| true);
        granted.request.retain(|key, _| served.plugin.as_ref().is_some_and(|(_, may)| may.allows(Need::Context(key))));
        let key = serde_json::json!([granted.tenant, granted.request]).to_string();
        if let Some((_, tools)) = self.lists.lock().iter().find(|(known, _)| *known == key) {
            return Ok(tools.clone());
        }
        let frame = Frame::without_capabilities(&served.policy, served.limits(), granted);
        let listed = contract::ask(&self.code, frame, "tools-for", async |component, store, instance| {
            let exports = DynamicIndices::new(component)?.load(&mut *store, &instance)?;
            exports.witfold_tool_dynamic().call_tools_for(store).await
        });
        let listed = listed.await?.map_err(Error::tool)?;
        let tools: Tools = blocking(|| contract::read_tools(listed))?
            .into_iter()
            .map(|spec| contract::tool(spec, self.code.clone()))
            .collect();
        let mut lists = self.lists.lock();
        lists.truncate(REMEMBERED - 1);
        lists.push_front((key, tools.clone()));
        Ok(tools)
    }
}
