//! Tools that depend on the caller.

use crate::bindings::types;
use crate::link::RealHost;
use crate::{Context, Declaration, Result, Returned, Value};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use std::rc::Rc;

type Handler = Box<dyn FnOnce(&str) -> Result<types::Output, String>>;

/// One of the tools that a [`dynamic_tools`](crate::dynamic_tools) function returns.
#[must_use]
pub struct DynamicTool {
    name: String,
    declaration: Declaration,
    run: Handler,
}

impl DynamicTool {
    /// The handler's types give the schemas.
    pub fn new<I: DeserializeOwned + JsonSchema, O: Returned>(
        name: impl Into<String>,
        description: impl Into<String>,
        handler: impl Fn(I, Context) -> Result<O> + 'static,
    ) -> Self {
        let declaration = Declaration::of(description, &handler);
        Self { name: name.into(), declaration, run: Box::new(|input| crate::run(input, handler)) }
    }

    /// Sets options for this tool alone, as in `.with(|tool| tool.approval())`.
    pub fn with(self, options: impl FnOnce(Declaration) -> Declaration) -> Self {
        Self { declaration: options(self.declaration), ..self }
    }

    /// Replaces the schema that the input's type gives, such as with this caller's choices.
    pub fn input_schema(mut self, schema: Value) -> Self {
        self.declaration.input_schema = schema;
        self
    }
}

#[doc(hidden)]
pub struct DynamicRegistration {
    pub options: fn(Declaration) -> Declaration,
    pub tools: fn(Context) -> Result<Vec<DynamicTool>>,
}

inventory::collect!(DynamicRegistration);

fn registered() -> Option<&'static DynamicRegistration> {
    inventory::iter::<DynamicRegistration>().next()
}

/// Holds what the function's options request.
pub(crate) fn requests() -> Option<Declaration> {
    registered().map(|it| (it.options)(Declaration::of("", |_: Value, _| Ok::<_, ()>(()))))
}

fn tools() -> Result<Vec<DynamicTool>, String> {
    let Some(registered) = registered() else { return Ok(Vec::new()) };
    let tools = (registered.tools)(Context::new(Rc::new(RealHost))).map_err(|error| format!("{error:#}"))?;
    Ok(tools.into_iter().map(|tool| tool.with(registered.options)).collect())
}

pub(crate) fn call(name: &str, input: &str) -> Result<types::Output, String> {
    let tool = tools()?.into_iter().find(|tool| tool.name == name);
    (tool.ok_or_else(|| format!("this plugin has no tool named {name}"))?.run)(input)
}

#[doc(hidden)]
pub struct DynamicProvider;

impl crate::bindings::dynamic::exports::witfold::tool::dynamic::Guest for DynamicProvider {
    fn tools_for() -> Result<Vec<types::Tool>, String> {
        Ok(tools()?.into_iter().map(|tool| tool.declaration.into_wire(tool.name)).collect())
    }
}
