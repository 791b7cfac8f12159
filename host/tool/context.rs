//! Who is calling, and from where.

use super::{Object, Result, TenantId, json};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Everything that a call carries besides its input.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Context {
    /// Whose files and runs the call works with.
    pub tenant: TenantId,
    /// Request context that the operator or the embedding program vouches for. Rules read this.
    pub request: Object,
    /// Request context that came with the request itself. `request` wins over it, and rules see
    /// only the keys that `[context] from_request` allows.
    pub claimed: Object,
    /// If not empty, the caller gets only the tools of these toolsets.
    pub toolsets: Vec<String>,
    /// Present when an agent calls.
    pub agent: Option<AgentContext>,
    /// Present when a workflow calls.
    pub workflow: Option<WorkflowContext>,
    /// Present when the call came over MCP.
    pub mcp: Option<McpContext>,
    /// The W3C trace context of the caller's span, which becomes the parent of the call's.
    pub traceparent: Option<String>,
    /// What goes with `traceparent`.
    pub tracestate: Option<String>,
    /// The name of the credential that the call came with, for the audit log.
    #[serde(rename = "credential")]
    pub(crate) credential: Option<Box<str>>,
    /// Present if that credential has only some of the tenant's runs.
    #[serde(rename = "scope")]
    pub(crate) scope: Option<String>,
}

impl Context {
    /// An empty context for this tenant.
    pub fn new(tenant: TenantId) -> Self {
        Self { tenant, ..Self::default() }
    }

    /// Adds a request-context value.
    pub fn with(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.request.insert(key.into(), value.into());
        self
    }

    /// The size of all that a request can set.
    pub(crate) fn claimed_size(&self, what: &str) -> Result<u64> {
        self.measure_claims(|value| json::size(value, what))
    }

    /// What that takes in memory.
    pub(crate) fn claimed_memory(&self) -> u64 {
        self.measure_claims(|value| Ok(json::memory_of(value))).unwrap_or(0)
    }

    fn measure_claims(&self, measure: impl Fn(&Value) -> Result<u64>) -> Result<u64> {
        let (agent, workflow, mcp) = (self.agent.iter(), self.workflow.iter(), self.mcp.iter());
        let objects = [&self.claimed]
            .into_iter()
            .chain(workflow.clone().map(|it| &it.state))
            .chain(mcp.clone().map(|it| &it.meta));
        let ids = agent.clone().flat_map(|it| [&it.tool_call_id, &it.thread_id, &it.resource_id]);
        let ids = ids
            .chain(workflow.flat_map(|it| [&it.run_id, &it.workflow_id]))
            .chain([&self.traceparent, &self.tracestate]);
        let client = mcp.flat_map(|it| [&it.client_name, &it.client_version]);
        let text: usize =
            objects.clone().flat_map(Object::keys).chain(ids.flatten()).chain(client).map(String::len).sum();
        let values = objects.flat_map(Object::values).chain(agent.flat_map(|it| &it.messages).flatten());
        values.map(measure).sum::<Result<u64>>().map(|bytes| bytes + text as u64)
    }

    /// The request context: vouched values, and the claimed ones that pass `trusts`.
    pub(crate) fn merged(&self, trusts: impl Fn(&str) -> bool) -> Object {
        let claimed = self.claimed.iter().filter(|(key, _)| trusts(key));
        claimed.chain(&self.request).map(|(key, value)| (key.clone(), value.clone())).collect()
    }
}

/// The conversation that a call belongs to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct AgentContext {
    /// The model's id for this tool call.
    pub tool_call_id: Option<String>,
    /// The conversation.
    pub thread_id: Option<String>,
    /// The user or thing that the conversation is about.
    pub resource_id: Option<String>,
    /// The messages so far. A plugin reads them only by grant.
    pub messages: Option<Vec<Value>>,
}

/// The workflow that a call is a step of.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct WorkflowContext {
    /// The workflow's own id for its run.
    pub run_id: Option<String>,
    /// The workflow.
    pub workflow_id: Option<String>,
    /// State that a tool can read and merge into. The outcome returns the new state.
    pub state: Object,
}

/// The MCP request that a call came in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct McpContext {
    /// The name that the client gives itself.
    pub client_name: String,
    /// The version that the client states.
    pub client_version: String,
    /// The request's `_meta` keys that are not request context. A plugin reads them only by grant.
    pub meta: Object,
}
