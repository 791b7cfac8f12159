//! Plugins that export `witfold:tool`.

use super::{Code, Description, check_tool_count};
use crate::call::{Call, Frame, Tool};
use crate::policy::{Policy, Requests};
use crate::sandbox::{PluginIndices, types};
use crate::tool::text::clipped;
use crate::tool::{Content, Error, ErrorKind, Output, Result, Schema, ToolSpec, blocking, json};
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// `describe` only builds a record. An interpreter does that in milliseconds.
const DESCRIBE_TIME: Duration = Duration::from_secs(5);
const MAX_DECLARATION_BYTES: usize = 256 << 10;

struct ContractTool {
    spec: ToolSpec,
    code: Arc<Code>,
    exports: OnceLock<PluginIndices>,
}

pub(super) fn tool(spec: ToolSpec, code: Arc<Code>) -> Arc<dyn Tool> {
    Arc::new(ContractTool { spec, code, exports: OnceLock::new() })
}

#[async_trait]
impl Tool for ContractTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn run(&self, input: Value, call: Call) -> Result<Output> {
        let frame = call.0.clone();
        let prepared = self.code.prepared(&frame.tool.policy.host).await?;
        let returned = self.code.sandbox.run(prepared, call, async |store, instance| {
            let exports = match self.exports.get() {
                Some(exports) => exports,
                None => PluginIndices::new(&prepared.component).map(|exports| self.exports.get_or_init(|| exports))?,
            };
            let plugin = exports.load(&mut *store, &instance)?;
            plugin.witfold_tool_provider().call_call(store, &self.spec.name, &input.to_string()).await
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
    })
}

/// Asks the plugin for its manifest, with no capabilities at all, and checks it.
pub(super) async fn describe(code: &Arc<Code>, plugin: &str, policy: &Arc<Policy>) -> Result<Description> {
    let prepared = code.prepared(&policy.host).await?;
    let exports = PluginIndices::new(&prepared.component)
        .map_err(|error| invalid(format!("its exports do not match witfold:tool: {error:#}")))?;
    let frame = Frame::without_capabilities(policy, policy.limits(Some(plugin)));
    let describing = code.sandbox.run(prepared, Call(frame.clone()), async |store, instance| {
        exports.load(&mut *store, &instance)?.witfold_tool_provider().call_describe(store).await
    });
    let manifest = match tokio::time::timeout(DESCRIBE_TIME, describing).await {
        Ok(described) => described.map_err(|error| frame.refusals.explain(error).about("its `describe` failed"))?,
        Err(_) => {
            return Err(ErrorKind::Timeout.because(format!("its `describe` did not return within {DESCRIBE_TIME:?}")));
        }
    };
    blocking(|| read_manifest(manifest))
}

fn read_manifest(manifest: types::Manifest) -> Result<Description> {
    check_tool_count(manifest.tools.len())?;
    let mut requests: Requests = read_declaration(&manifest.requests, "its requests")?;
    requests.check().map_err(|error| error.about("its requests"))?;
    let mut tools: Vec<ToolSpec> = Vec::new();
    for tool in manifest.tools {
        let about = |part: &str| format!("the {part} of {:?}", clipped(&tool.name, 100));
        let spec = ToolSpec {
            input_schema: read_declaration(&tool.input_schema, &about("input schema"))?,
            output_schema: tool
                .output_schema
                .map(|schema| read_declaration(&schema, &about("output schema")))
                .transpose()?,
            options: read_declaration(&tool.options, &about("options"))?,
            description: clipped(&tool.description, MAX_DECLARATION_BYTES).into(),
            name: tool.name,
        };
        spec.check()?;
        if tools.iter().any(|earlier| earlier.name == spec.name) {
            return Err(invalid(format!("it declares the tool {} twice", spec.name)));
        }
        requests.context.extend(spec.options.context_schema.iter().flat_map(Schema::properties).cloned());
        tools.push(spec);
    }
    requests.context.sort();
    requests.context.dedup();
    Ok(Description::Contract { requests, tools })
}

fn read_declaration<T: DeserializeOwned>(text: &str, what: &str) -> Result<T> {
    if text.len() > MAX_DECLARATION_BYTES {
        return Err(invalid(format!("{what}: over {} KiB", MAX_DECLARATION_BYTES >> 10)));
    }
    let value = serde_json::from_str(text).map_err(|error| invalid(format!("{what}: not JSON: {error}")))?;
    json::size(&value, what)?;
    serde_json::from_value(value)
        .map_err(|error| invalid(format!("{what}: {error}; the plugin may need a newer witfold")))
}

fn invalid(message: String) -> Error {
    ErrorKind::InvalidInput.because(clipped(&message, 1000))
}
