//! Components that know nothing of witfold: each exported function is a tool.

use super::{Code, Description, check_tool_count, wit_json, wit_schema};
use crate::call::{Call, Tool};
use crate::sandbox::Guest;
use crate::sandbox::outline::{Exports, Function, Shape, Skipped};
use crate::support::blocking;
use crate::tool::{Error, ErrorKind, Output, Result, Schema, ToolSpec};
use async_trait::async_trait;
use serde_json::Value;
use std::sync::Arc;
use wasmtime::component::{Component, ComponentExportIndex, Val};
use wasmtime::format_err;

struct PlainTool {
    spec: ToolSpec,
    function: Arc<Function>,
    code: Arc<Code>,
}

pub(super) fn tool(function: Function, code: Arc<Code>) -> Arc<dyn Tool> {
    let function = Arc::new(function);
    Arc::new(PlainTool { spec: spec_of(&function), function, code })
}

pub(super) fn describe(Exports { functions: exported, command, mut skipped }: Exports) -> Result<Description> {
    check_tool_count(exported.len())?;
    let mut functions = Vec::new();
    for function in exported {
        match blocking(|| spec_of(&function.clone().into()).check()) {
            Ok(()) => functions.push(function),
            Err(error) => skipped.push(Skipped { name: function.name, reason: error.message }),
        }
    }
    if functions.is_empty() && command.is_none() {
        let reasons: String =
            skipped.iter().take(10).map(|export| format!("; {}: {}", export.name, export.reason)).collect();
        return Err(ErrorKind::InvalidInput.because(format!(
            "it exports no function that can be a tool{reasons}; export one, as a plugin from `witfold new` does"
        )));
    }
    Ok(Description::Plain(Exports { functions, command, skipped }))
}

fn spec_of(function: &Arc<Function>) -> ToolSpec {
    fn output(function: &Function) -> Option<&Shape> {
        match &function.result {
            Some(Shape::Result(cases)) => cases.first().and_then(|ok| ok.shape.as_ref()),
            other => other.as_ref(),
        }
    }
    let schema = |make: fn(&Function) -> Value| {
        let function = function.clone();
        Schema::made_on_demand(move || make(&function))
    };
    let description = function.docs.clone().unwrap_or_else(|| format!("Calls the function `{}`.", function.name));
    let mut spec = ToolSpec::new(&function.tool_name, description, schema(|it| wit_schema::of_fields(&it.params)));
    spec.output_schema = output(function).map(|_| schema(|it| output(it).map(wit_schema::of).unwrap_or_default()));
    spec
}

impl PlainTool {
    fn find_export(&self, component: &Component) -> Option<ComponentExportIndex> {
        let interface = match &self.function.interface {
            Some(name) => Some(component.get_export_index(None, name.as_str())?),
            None => None,
        };
        component.get_export_index(interface.as_ref(), self.function.name.as_str())
    }
}

#[async_trait]
impl Tool for PlainTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn run(&self, mut input: Value, call: Call) -> Result<Output> {
        let params = self.function.params.iter().map(|param| wit_json::take_field(&mut input, param));
        let params = params.collect::<Result<Vec<_>>>()?;
        let prepared = &self.code.prepared_for(&call.frame).await?;
        let export = self.find_export(prepared.component.component());
        let mut result = self.function.result.as_ref().map(|_| Val::Bool(false));
        let calling = self.code.sandbox.run(prepared, call, async |store, instance| {
            Guest::start_without_sdk(store, instance);
            let function = export.and_then(|export| instance.get_func(&mut *store, export));
            let function = function.ok_or_else(|| format_err!("the export {} is missing", self.function.name))?;
            function.call_async(store, &params, result.as_mut_slice()).await
        });
        calling.await?;
        let to_json = |val: Option<Val>| val.map_or(Ok(Value::Null), wit_json::to_json);
        match result {
            Some(Val::Result(Ok(ok))) => to_json(ok.map(|val| *val)).map(Output::from),
            Some(Val::Result(Err(err))) => Err(match to_json(err.map(|val| *val))? {
                Value::String(message) => Error::tool(message),
                Value::Null => Error::tool("the tool failed and gave no reason"),
                details => Error::tool(details),
            }),
            other => to_json(other).map(Output::from),
        }
    }
}
