//! What a running tool can ask of the host.

use crate::bindings::types;
use crate::declaration::schema_to_read;
use crate::link::Link;
use crate::{Level, Result, Storage, Value};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Map;
use std::cell::OnceCell;
use std::path::Path;
use std::rc::Rc;

/// Who is calling, and the way to people and to other tools. Take it as a tool's last parameter.
pub struct Context {
    host: Rc<dyn Link>,
    caller: OnceCell<Caller>,
}

#[derive(Deserialize)]
struct Caller {
    tenant: String,
    run: String,
    request: Value,
    agent: Option<Agent>,
    workflow: Option<Workflow>,
    mcp: Option<Mcp>,
}

/// The conversation that a call belongs to.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Agent {
    /// The model's id for this tool call.
    pub tool_call_id: Option<String>,
    /// The conversation.
    pub thread_id: Option<String>,
    /// The user or thing that the conversation is about.
    pub resource_id: Option<String>,
    /// Present if `messages` was requested and granted.
    pub messages: Option<Vec<Value>>,
}

/// The workflow that a call is a step of.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Workflow {
    /// The workflow's own id for its run.
    pub run_id: Option<String>,
    /// The workflow.
    pub workflow_id: Option<String>,
    /// Its state, with all that has been merged so far.
    pub state: Map<String, Value>,
}

/// The MCP request that a call came in.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mcp {
    /// Who sent it.
    pub client: Client,
    /// The keys of its `_meta` that were requested and granted as context.
    pub meta: Map<String, Value>,
}

/// An MCP client, in its own words.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Client {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: String,
}

/// A person's reply to [`Context::ask`].
#[derive(Clone, Debug, PartialEq)]
pub enum Reply<T> {
    /// Their answer.
    Accepted(T),
    /// Their reason, if they gave one.
    Declined(Option<String>),
}

/// Why the host could not do what a tool asked. Get at it with `error.downcast_ref::<Failure>()`.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    /// Such as `denied`, `declined` or `invalid_input`.
    pub kind: String,
    /// The cause and its remedy.
    pub message: String,
}

impl Failure {
    fn from_wire(types::Failure { kind, message }: types::Failure) -> Self {
        Self { kind, message }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

impl Context {
    pub(crate) fn new(host: Rc<dyn Link>) -> Self {
        Self { host, caller: OnceCell::new() }
    }

    /// The tenant's files: `/workspace`, or a temporary folder in a unit test.
    pub fn workspace(&self) -> &Path {
        self.host.workspace()
    }

    /// Values that last between calls. They need no grant.
    pub fn storage(&self) -> Storage {
        Storage::within(self.host.data())
    }

    /// Whose files the call works with.
    pub fn tenant(&self) -> &str {
        &self.caller().tenant
    }

    /// The run's id, which stays the same across waits.
    pub fn run_id(&self) -> &str {
        &self.caller().run
    }

    /// One request-context value, if it was requested, granted and given.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.caller().request.get(key)
    }

    /// The request context, as the type named in `#[tool(context = Type)]`.
    pub fn request<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(T::deserialize(&self.caller().request)?)
    }

    /// Present when an agent calls.
    pub fn agent(&self) -> Option<&Agent> {
        self.caller().agent.as_ref()
    }

    /// Present when the call came over MCP.
    pub fn mcp(&self) -> Option<&Mcp> {
        self.caller().mcp.as_ref()
    }

    /// Present when a workflow calls. It is read anew each time, as its state can change.
    pub fn workflow(&self) -> Option<Workflow> {
        self.read_caller().workflow
    }

    /// Sets the fields of `patch` in the workflow's state.
    pub fn merge_state(&self, patch: &impl Serialize) -> Result<()> {
        Ok(self.host.merge_state(&serde_json::to_string(patch)?).map_err(Failure::from_wire)?)
    }

    /// Waits for an approver's answer, which may take days and outlive the host. What the tool did
    /// before is not done again. If the person declines, the call ends here.
    pub fn suspend<T: DeserializeOwned + JsonSchema>(&self, message: &str, payload: &impl Serialize) -> Result<T> {
        let schema =
            Some(schema_to_read::<T>()).filter(|schema| *schema != crate::json!({})).map(|schema| schema.to_string());
        let answer = self.host.suspend(message, &serde_json::to_string(payload)?, schema.as_deref());
        Ok(serde_json::from_str(&answer.map_err(Failure::from_wire)?)?)
    }

    /// Asks the tool's user a question, and waits as [`Context::suspend`] does.
    pub fn ask<T: DeserializeOwned + JsonSchema>(&self, message: &str) -> Result<Reply<T>> {
        Ok(match self.host.ask(message, &schema_to_read::<T>().to_string()) {
            types::Reply::Accepted(answer) => Reply::Accepted(serde_json::from_str(&answer)?),
            types::Reply::Declined(reason) => Reply::Declined(reason),
        })
    }

    /// Calls a tool named in `#[tool(calls = [...])]`. Its error is a [`Failure`].
    pub fn call<T: DeserializeOwned>(&self, tool: &str, input: &impl Serialize) -> Result<T> {
        let output = self.host.call_tool(tool, &serde_json::to_string(input)?);
        Ok(serde_json::from_str(&output.map_err(Failure::from_wire)?)?)
    }

    /// Tells the caller how far the work has come. `done` must rise.
    pub fn progress(&self, done: f64, total: Option<f64>, message: Option<&str>) {
        self.host.progress(done, total, message);
    }

    /// Writes to the operator's log, as `println!` and `eprintln!` do.
    pub fn log(&self, level: Level, message: &str) {
        self.host.log(level, message);
    }

    fn caller(&self) -> &Caller {
        self.caller.get_or_init(|| self.read_caller())
    }

    fn read_caller(&self) -> Caller {
        serde_json::from_str(&self.host.context()).expect("the host's context follows witfold:tool")
    }
}
