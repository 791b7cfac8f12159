//! Plugins that compute further tools from the request context.

use super::{Code, check_tool_count, contract};
use crate::call::{Dynamic, Frame, Tool, ToolSource};
use crate::policy::Need;
use crate::sandbox::{DynamicIndices, types};
use crate::sources::fair_cache::FairCache;
use crate::support::blocking;
use crate::tool::{Context, Error, ErrorKind, Result, Schema, ToolSpec};
use async_trait::async_trait;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

/// A thousand tools of twenty described fields each fit.
const MAX_LIST_BYTES: usize = 64 << 20;
/// For the lists of one plugin's latest contexts. Without them every call would compile its schemas anew.
const REMEMBERED_BYTES: usize = 2 * MAX_LIST_BYTES;
const IDLE_TIME: Duration = Duration::from_secs(20);
/// What a list costs besides its tools, so that empty ones are bounded too.
const BYTES_PER_LIST: usize = 16 << 10;
const BYTES_PER_VALUE: usize = 128;

pub(super) struct DynamicTools {
    code: Arc<Code>,
    /// By the SHA-256 of the request context.
    lists: FairCache<[u8; 32], [Listed]>,
}

enum Listed {
    Compiled(Arc<dyn Tool>),
    /// Ten bytes of a regular expression can compile to megabytes, which no estimate would see.
    /// So such a tool's schemas are compiled by the call that uses them, and go with it.
    WithPatterns(Box<ToolSpec>),
}

impl DynamicTools {
    pub fn new(code: Arc<Code>) -> Arc<Self> {
        Arc::new(Self { code, lists: FairCache::new(IDLE_TIME) })
    }

    /// With the memory that they take. One at a time, so that it stops before it holds too much.
    fn read_list(&self, declared: Vec<types::Tool>) -> Result<(Arc<[Listed]>, usize)> {
        check_tool_count(declared.len())?;
        let (mut list, mut names, mut bytes) = (Vec::new(), HashSet::new(), BYTES_PER_LIST);
        for tool in declared {
            let spec = contract::read_tools(vec![tool])?.remove(0);
            if !names.insert(spec.name.clone()) {
                return Err(ErrorKind::InvalidInput.because(format!("it lists the tool {} twice", spec.name)));
            }
            let json = json!(spec);
            bytes += compiled_bytes(&json, 1, 0);
            if bytes > MAX_LIST_BYTES {
                return Err(ErrorKind::Limit.because(format!(
                    "they would take over {} MiB of the host's memory; its author must list fewer, or with smaller schemas",
                    MAX_LIST_BYTES >> 20
                )));
            }
            list.push(if has_pattern(&json) {
                Listed::WithPatterns(with_schemas(spec, |schema| Schema::new(schema.json().clone())).into())
            } else {
                Listed::Compiled(contract::tool(spec, self.code.clone()))
            });
        }
        Ok((list.into(), bytes))
    }

    fn tool(&self, listed: &Listed) -> Arc<dyn Tool> {
        let own_copy = |schema: Schema| Schema::made_on_demand(move || schema.json().clone());
        match listed {
            Listed::Compiled(tool) => tool.clone(),
            Listed::WithPatterns(spec) => contract::tool(with_schemas((**spec).clone(), own_copy), self.code.clone()),
        }
    }
}

#[async_trait]
impl ToolSource for DynamicTools {
    async fn tools(&self, served: &Dynamic, context: &Context) -> Result<Vec<Arc<dyn Tool>>> {
        let mut granted = Context::new(context.tenant.clone());
        granted.request = context.merged(|_| true);
        granted.request.retain(|key, _| served.plugin.as_ref().is_some_and(|(_, may)| may.allows(Need::Context(key))));
        let key = Sha256::digest(json!(granted.request).to_string()).into();
        let list = match self.lists.get(&context.tenant, &key) {
            Some(list) => list,
            None => {
                let frame = Frame::without_capabilities(&served.policy, served.limits(), granted);
                let declared = contract::ask(&self.code, frame, "tools-for", async |component, store, instance| {
                    let exports = DynamicIndices::new(component)?.load(&mut *store, &instance)?;
                    exports.witfold_tool_dynamic().call_tools_for(store).await
                });
                let declared = declared.await?.map_err(Error::tool)?;
                let (list, bytes) = blocking(|| self.read_list(declared))?;
                self.lists.keep(&context.tenant, key, list, bytes, REMEMBERED_BYTES)
            }
        };
        Ok(list.iter().map(|listed| self.tool(listed)).collect())
    }
}

/// An estimate from above. A validator keeps the path to each keyword, and may copy a value once
/// for each keyword around it, as `not` does.
fn compiled_bytes(value: &Value, depth: usize, path: usize) -> usize {
    let inside = match value {
        Value::String(text) => text.len() * depth,
        Value::Array(items) => items.iter().map(|item| compiled_bytes(item, depth + 1, path)).sum(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, field)| key.len() * depth + compiled_bytes(field, depth + 1, path + key.len()))
            .sum(),
        _ => 0,
    };
    BYTES_PER_VALUE * depth + path + inside
}

fn has_pattern(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_pattern),
        Value::Object(fields) => fields.iter().any(|(key, field)| {
            key == "pattern" && field.is_string() || key == "patternProperties" || has_pattern(field)
        }),
        _ => false,
    }
}

fn with_schemas(mut spec: ToolSpec, replace: impl Fn(Schema) -> Schema) -> ToolSpec {
    let options = &mut spec.options;
    let optional =
        [&mut spec.output_schema, &mut options.context_schema, &mut options.suspend_schema, &mut options.resume_schema];
    for schema in optional.into_iter().flatten().chain([&mut spec.input_schema]) {
        *schema = replace(schema.clone());
    }
    spec
}
