//! Runs tools under `cargo test`, with no host and no WebAssembly.
//!
//! ```
//! use witfold_sdk::testing::FakeContext;
//! use witfold_sdk::{Context, Result, json, tool};
//!
//! /// Count a visit, once a person allows it.
//! #[tool(suspends)]
//! fn visit(cx: Context) -> Result<bool> {
//!     let allowed: bool = cx.suspend("Allow?", &cx.tenant())?;
//!     cx.storage().set("visits", &1)?;
//!     Ok(allowed)
//! }
//!
//! let fake = FakeContext::new().tenant("acme").answer(true);
//! assert!(visit(fake.context())?);
//! assert_eq!(fake.seen().waits, [("Allow?".into(), json!("acme"))]);
//! assert_eq!(fake.context().storage().get("visits")?, Some(1));
//! # Ok::<(), witfold_sdk::Error>(())
//! ```

use crate::bindings::types;
use crate::link::Link;
use crate::{Context, Level, Result, Value, json};
use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{env, fs};

/// Makes contexts for a tool, and keeps what the tool did. Its files are in a temporary folder.
#[must_use]
pub struct FakeContext(Rc<FakeHost>);

/// What a tool asked of a [`FakeContext`], in order.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Seen {
    /// The message and the payload of each `suspend` and `ask`.
    pub waits: Vec<(String, Value)>,
    /// The name and the input of each nested call.
    pub calls: Vec<(String, Value)>,
    /// Each line that was logged.
    pub logs: Vec<(Level, String)>,
    /// Each report of progress.
    pub reports: Vec<(f64, Option<f64>, Option<String>)>,
}

type StandIn = Box<dyn Fn(Value) -> Result<Value>>;

struct FakeHost {
    folder: PathBuf,
    workspace: PathBuf,
    data: PathBuf,
    caller: RefCell<Value>,
    replies: RefCell<VecDeque<types::Reply>>,
    tools: RefCell<HashMap<String, StandIn>>,
    seen: RefCell<Seen>,
}

impl Default for FakeContext {
    fn default() -> Self {
        Self::new()
    }
}

impl FakeContext {
    /// For the tenant `default`, with no request context.
    pub fn new() -> Self {
        let folder = env::temp_dir().join(format!("witfold-{:x}", RandomState::new().hash_one(())));
        let (workspace, data) = (folder.join("workspace"), folder.join("data"));
        [&folder, &workspace, &data].into_iter().try_for_each(fs::create_dir).expect("a temporary folder can be made");
        Self(Rc::new(FakeHost {
            folder,
            workspace,
            data,
            caller: json!({"tenant": "default", "run": "test", "request": {}}).into(),
            replies: RefCell::default(),
            tools: RefCell::default(),
            seen: RefCell::default(),
        }))
    }

    /// Sets the tenant.
    pub fn tenant(self, id: &str) -> Self {
        self.with("tenant", id.into())
    }

    /// Sets the request context, an object.
    pub fn request(self, values: Value) -> Self {
        self.with("request", values)
    }

    /// Sets the agent context, as `witfold call --agent` takes it.
    pub fn agent(self, agent: Value) -> Self {
        self.with("agent", agent)
    }

    /// Sets the workflow context, as `witfold call --workflow` takes it.
    pub fn workflow(self, mut workflow: Value) -> Self {
        if workflow["state"].is_null() {
            workflow["state"] = json!({});
        }
        self.with("workflow", workflow)
    }

    /// Sets the MCP context: `{"client": {"name", "version"}, "meta"}`.
    pub fn mcp(self, mcp: Value) -> Self {
        self.with("mcp", mcp)
    }

    /// Adds what a person says to the next `suspend` or `ask`.
    pub fn answer(self, answer: impl Into<Value>) -> Self {
        self.0.replies.borrow_mut().push_back(types::Reply::Accepted(answer.into().to_string()));
        self
    }

    /// Has a person decline the next `suspend` or `ask`.
    pub fn decline(self, reason: Option<&str>) -> Self {
        self.0.replies.borrow_mut().push_back(types::Reply::Declined(reason.map(Into::into)));
        self
    }

    /// Adds a stand-in for a tool that is called.
    pub fn tool(self, name: &str, stand_in: impl Fn(Value) -> Result<Value> + 'static) -> Self {
        self.0.tools.borrow_mut().insert(name.into(), Box::new(stand_in));
        self
    }

    /// A context to pass to a tool, or to look at its files, storage and workflow state.
    pub fn context(&self) -> Context {
        Context::new(self.0.clone())
    }

    /// What the tool has done so far.
    pub fn seen(&self) -> Seen {
        self.0.seen.borrow().clone()
    }

    fn with(self, key: &str, value: Value) -> Self {
        self.0.caller.borrow_mut()[key] = value;
        self
    }
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).expect("the SDK writes JSON")
}

fn failure(kind: &str, message: impl Into<String>) -> types::Failure {
    types::Failure { kind: kind.into(), message: message.into() }
}

impl FakeHost {
    fn reply(&self, message: &str, payload: Value) -> types::Reply {
        self.seen.borrow_mut().waits.push((message.into(), payload));
        let reply = self.replies.borrow_mut().pop_front();
        reply.unwrap_or_else(|| panic!("the FakeContext has no answer left for {message:?}"))
    }
}

impl Link for FakeHost {
    fn workspace(&self) -> &Path {
        &self.workspace
    }

    fn data(&self) -> &Path {
        &self.data
    }

    fn context(&self) -> String {
        self.caller.borrow().to_string()
    }

    fn suspend(&self, message: &str, payload: &str, _: Option<&str>) -> Result<String, types::Failure> {
        match self.reply(message, parse(payload)) {
            types::Reply::Accepted(answer) => Ok(answer),
            types::Reply::Declined(reason) => Err(failure("declined", reason.unwrap_or("declined".into()))),
        }
    }

    fn ask(&self, message: &str, _: &str) -> types::Reply {
        self.reply(message, Value::Null)
    }

    fn call_tool(&self, name: &str, input: &str) -> Result<String, types::Failure> {
        self.seen.borrow_mut().calls.push((name.into(), parse(input)));
        let tools = self.tools.borrow();
        let missing = || failure("denied", format!("the FakeContext has no tool named {name}; add it with `tool`"));
        let output = tools.get(name).ok_or_else(missing)?(parse(input));
        output.map(|output| output.to_string()).map_err(|error| failure("tool_error", format!("{error:#}")))
    }

    fn merge_state(&self, patch: &str) -> Result<(), types::Failure> {
        let Value::Object(patch) = parse(patch) else { return Err(failure("invalid_input", "a patch is an object")) };
        let mut caller = self.caller.borrow_mut();
        let state = caller.pointer_mut("/workflow/state").and_then(Value::as_object_mut);
        state.ok_or_else(|| failure("invalid_context", "the call is no step of a workflow"))?.extend(patch);
        Ok(())
    }

    fn log(&self, level: Level, message: &str) {
        self.seen.borrow_mut().logs.push((level, message.into()));
    }

    fn progress(&self, done: f64, total: Option<f64>, message: Option<&str>) {
        self.seen.borrow_mut().reports.push((done, total, message.map(Into::into)));
    }
}

impl Drop for FakeHost {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Failure, Reply};

    fn kind<T>(result: Result<T>) -> String {
        result.err().unwrap().downcast::<Failure>().unwrap().kind
    }

    #[test]
    fn people_answer_and_decline_in_order() {
        let cx = FakeContext::new().answer(3).decline(Some("no")).decline(None).context();
        assert_eq!(cx.ask::<u8>("How many?").unwrap(), Reply::Accepted(3));
        assert_eq!(cx.ask::<u8>("More?").unwrap(), Reply::Declined(Some("no".into())));
        assert_eq!(kind(cx.suspend::<u8>("Sure?", &())), "declined");
    }

    #[test]
    fn nested_calls_reach_their_stand_ins_alone() {
        let fake = FakeContext::new().tool("first", |input| Ok(input[0].clone()));
        assert_eq!(fake.context().call::<u8>("first", &[7]).unwrap(), 7);
        assert_eq!(kind(fake.context().call::<u8>("other", &[7])), "denied");
        assert_eq!(fake.seen().calls[0], ("first".into(), json!([7])));
    }

    #[test]
    fn state_is_merged_only_in_a_workflow() {
        assert_eq!(kind(FakeContext::new().context().merge_state(&json!({}))), "invalid_context");
        let cx = FakeContext::new().workflow(json!({"state": {"a": 1}})).context();
        cx.merge_state(&json!({"b": 2})).unwrap();
        assert_eq!(json!(cx.workflow().unwrap().state), json!({"a": 1, "b": 2}));
    }

    #[test]
    fn files_last_as_long_as_the_fake() {
        let fake = FakeContext::new();
        let path = fake.context().workspace().join("note");
        fs::write(&path, "kept").unwrap();
        drop(fake);
        assert!(!path.exists());
    }
}
