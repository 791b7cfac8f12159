//! Plugins that export `witfold:tool`.

use super::{Code, check_tool_count};
use crate::call::{Call, Frame, Tool};
use crate::policy::{Policy, Requests};
use crate::sandbox::{Guest, PluginIndices, types};
use crate::support::blocking;
use crate::support::text::clipped;
use crate::tool::{Content, Context, Error, ErrorKind, Output, Result, Schema, ToolSpec, foreign, json};
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;
use wasmtime::Store;
use wasmtime::component::{Instance, InstancePre};

/// `describe` only builds a record. An interpreter does that in milliseconds.
const DESCRIBE_TIME: Duration = Duration::from_secs(5);
const MAX_DECLARATION_BYTES: usize = 256 << 10;

struct ContractTool {
    spec: ToolSpec,
    code: Arc<Code>,
}

pub(super) fn tool(spec: ToolSpec, code: Arc<Code>) -> Arc<dyn Tool> {
    Arc::new(ContractTool { spec, code })
}

#[async_trait]
impl Tool for ContractTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn run(&self, input: Value, call: Call) -> Result<Output> {
        let frame = call.frame.clone();
        let prepared = &self.code.prepared_for(&frame).await?;
        let returned = self.code.sandbox.run(prepared, call, async |store, instance| {
            let exports = match prepared.exports.get() {
                Some(exports) => exports,
                None => {
                    PluginIndices::new(&prepared.component).map(|exports| prepared.exports.get_or_init(|| exports))?
                }
            };
            let plugin = exports.load(&mut *store, &instance)?;
            plugin.witfold_tool_provider().call_call(store, &self.spec.name, &serde_json::to_string(&input)?).await
        });
        read_output(returned.await?.map_err(Error::tool)?, &frame)
    }
}

fn read_output(output: types::Output, call: &Frame) -> Result<Output> {
    let parse = |text: &str, what| call.parse(text, ErrorKind::InvalidOutput, what);
    let content = output.content.into_iter().map(|block| {
        Ok(match block {
            types::Content::Text(text) => Content::text(text),
            types::Content::Image(media) => Content::image(BASE64_STANDARD.encode(media.data), media.mime_type),
            types::Content::Audio(media) => Content::audio(BASE64_STANDARD.encode(media.data), media.mime_type),
            types::Content::Other(block) => {
                serde_json::from_value(parse(&block, "a content block")?).map_err(|error| {
                    ErrorKind::InvalidOutput.because(format!("a content block is not in MCP's form: {error}"))
                })?
            }
        })
    });
    Ok(Output {
        value: parse(&output.value, "the output")?,
        model_view: output.model_view.map(|view| parse(&view, "the model's view")).transpose()?,
        content: content.collect::<Result<_>>()?,
        ..Output::default()
    })
}

/// Asks the plugin for its manifest, with no capabilities at all, and checks it.
pub(super) async fn describe(code: &Code, policy: &Arc<Policy>) -> Result<(Requests, Vec<ToolSpec>)> {
    let frame = Frame::without_capabilities(policy, policy.limits(Some(&code.version.name)), Context::default());
    let manifest = ask(code, frame, "describe", async |component, store, instance| {
        PluginIndices::new(component)?.load(&mut *store, &instance)?.witfold_tool_provider().call_describe(store).await
    });
    let manifest = manifest.await?;
    let mut requests: Requests = read_declaration(&manifest.requests, "its requests")?;
    requests.check().map_err(|error| error.about("its requests"))?;
    let tools = blocking(|| read_tools(manifest.tools))?;
    requests.context.extend(tools.iter().flat_map(|tool| &tool.options.context_schema).flat_map(Schema::properties));
    requests.context.sort();
    requests.context.dedup();
    Ok((requests, tools))
}

/// Runs an export that only describes, in a fresh instance and for a short time.
pub(super) async fn ask<T>(
    code: &Code,
    frame: Arc<Frame>,
    export: &str,
    work: impl AsyncFnOnce(&InstancePre<Guest>, &mut Store<Guest>, Instance) -> wasmtime::Result<T>,
) -> Result<T> {
    let prepared = &code.prepared_for(&frame).await?;
    let asking = code.sandbox.run(prepared, Call { frame: frame.clone() }, async |store, instance| {
        work(&prepared.component, store, instance).await
    });
    match tokio::time::timeout(DESCRIBE_TIME, asking).await {
        Ok(answer) => answer.map_err(|error| {
            frame.refusals.explain(error).about(format_args!("its `{export}` failed, which its author must mend"))
        }),
        Err(_) => Err(ErrorKind::Timeout.because(format!(
            "its `{export}` did not return within {DESCRIBE_TIME:?}; its author must make it quicker"
        ))),
    }
}

pub(super) fn read_tools(declared: Vec<types::Tool>) -> Result<Vec<ToolSpec>> {
    check_tool_count(declared.len())?;
    let mut tools: Vec<ToolSpec> = Vec::new();
    for tool in declared {
        let about = |part: &str| format!("the {part} of {:?}", clipped(&tool.name, 100));
        let input_schema = read_declaration(&tool.input_schema, &about("input schema"))?;
        let output_schema = tool.output_schema.map(|schema| read_declaration(&schema, &about("output schema")));
        let spec = ToolSpec {
            output_schema: output_schema.transpose()?,
            options: read_declaration(&tool.options, &about("options"))?,
            ..ToolSpec::new(&tool.name, clipped(&tool.description, MAX_DECLARATION_BYTES), input_schema)
        };
        spec.check()?;
        if tools.iter().any(|earlier| earlier.name == spec.name) {
            return Err(invalid(format!("it declares the tool {} twice", spec.name)));
        }
        tools.push(spec);
    }
    Ok(tools)
}

fn read_declaration<T: DeserializeOwned>(text: &str, what: &str) -> Result<T> {
    if text.len() > MAX_DECLARATION_BYTES {
        return Err(invalid(format!("{what}: over {} KiB", MAX_DECLARATION_BYTES >> 10)));
    }
    let value = serde_json::from_slice(&foreign::mend(text.as_bytes()).text)
        .map_err(|error| invalid(format!("{what}: not JSON: {error}")))?;
    json::size(&value, what)?;
    serde_json::from_value(value)
        .map_err(|error| invalid(format!("{what}: {error}; the plugin may need a newer witfold")))
}

fn invalid(message: String) -> Error {
    ErrorKind::InvalidInput.because(clipped(&message, 1000))
}
