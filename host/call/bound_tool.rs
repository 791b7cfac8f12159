//! A tool together with the policy that it is served under.

use super::{Attempt, Tool};
use crate::format::snapshot::PluginVersion;
use crate::policy::{Authority, BUILT_IN, Condition, Limits, Naming, Need, Policy};
use crate::tool::{Context, ErrorKind, Object, Output, Result, ToolSpec, json};
use serde_json::Value;
use std::borrow::Cow;
use std::sync::Arc;

pub(crate) struct BoundTool {
    /// The tool's own spec, under the name that callers use.
    pub spec: ToolSpec,
    pub tool: Arc<dyn Tool>,
    /// `None` for the host's own tools and the embedding program's, which are trusted.
    pub plugin: Option<PluginVersion>,
    pub authority: Option<Arc<Authority>>,
    pub limits: Limits,
    pub approval: Condition,
    pub policy: Arc<Policy>,
    /// The plugin, server or closure that it comes from.
    pub source_name: Option<String>,
}

impl BoundTool {
    pub fn new(tool: Arc<dyn Tool>, plugin: Option<(PluginVersion, Arc<Authority>)>, policy: &Arc<Policy>) -> Self {
        let name = plugin.as_ref().map(|(version, _)| version.name.clone());
        Self::from_source(tool, name.as_deref(), plugin, policy)
    }

    pub fn from_source(
        tool: Arc<dyn Tool>,
        source: Option<&str>,
        plugin: Option<(PluginVersion, Arc<Authority>)>,
        policy: &Arc<Policy>,
    ) -> Self {
        let (plugin, authority) = plugin.unzip();
        let mut spec = tool.spec().clone();
        if let Some(authority) =
            authority.as_ref().filter(|authority| authority.requests.is_none() && spec.name == "run")
        {
            spec.description = policy.plugin(&authority.plugin).description.clone().unwrap_or(spec.description);
        }
        spec.name.insert_str(0, &source.map(|name| policy.prefix(name)).unwrap_or_default());
        let approval = match policy.tools.get(&spec.name) {
            _ if spec.options.require_approval => Condition::Always,
            settings => settings.and_then(|settings| settings.approval.clone()).unwrap_or_default(),
        };
        Self {
            source_name: source.map(String::from),
            limits: policy.limits(source),
            policy: policy.clone(),
            spec,
            tool,
            plugin,
            authority,
            approval,
        }
    }

    /// The `SOURCE` of the pattern `SOURCE_*`. A built-in's is the first part of its name.
    pub fn source(&self) -> &str {
        self.source_name.as_deref().or_else(|| Some(self.spec.name.split_once('_')?.0)).unwrap_or(&self.spec.name)
    }

    pub fn is_built_in(&self) -> bool {
        self.authority.as_ref().is_some_and(|authority| authority.plugin == BUILT_IN)
    }

    pub fn naming(&self, attempt: &Attempt) -> Naming {
        let ignores_case = attempt.volumes.may_ignore_case(&self.policy, self.authority.as_deref(), &attempt.context);
        Naming { is_built_in: self.is_built_in(), ignores_case }
    }

    pub fn allows(&self, need: Need) -> bool {
        self.authority.as_ref().is_none_or(|authority| authority.allows(need))
    }

    /// Whether it suspends, asks, or calls tools that might wait.
    pub fn can_wait_while_running(&self) -> bool {
        self.spec.suspends()
            || self.authority.as_ref().is_none_or(|authority| !authority.first_grant().calls.is_empty())
    }

    /// Whether it is a plugin's tool that suspends or is reviewed, or any tool that may need approval.
    pub fn is_meant_to_wait(&self) -> bool {
        self.plugin.is_some() && self.spec.suspends()
            || !matches!(self.approval, Condition::Never)
            || self.authority.as_ref().is_some_and(|authority| authority.is_reviewed())
    }

    pub fn may_wait(&self) -> bool {
        self.is_meant_to_wait() || self.can_wait_while_running()
    }

    /// Differs once the tool has become another. Of one that is no plugin's, only the definition is known.
    pub fn digest(&self) -> String {
        let ToolSpec { description, input_schema, .. } = &self.spec;
        match &self.plugin {
            Some(plugin) => plugin.digest.clone(),
            None => hex::encode(json::digest(&serde_json::json!([self.source_name, description, input_schema]))),
        }
    }

    /// The spec that callers are given.
    pub fn listed_spec(&self) -> ToolSpec {
        ToolSpec { may_wait: self.may_wait(), ..self.spec.clone() }
    }

    /// Says so if the rule for its approval reads a field that no valid input is meant to have.
    pub fn misread_by_rule(&self) -> Option<String> {
        let fields = self.approval.input_fields();
        let lacking =
            fields.iter().filter(|path| self.spec.input_schema.lacks_field(path)).min_by_key(|path| path.len())?;
        Some(format!(
            "`approval` under [tools.{}] reads `input.{}`, which the tool's schema lacks; correct the rule",
            self.spec.name,
            lacking.join(".")
        ))
    }

    /// The input that the tool will get: within limits, repaired, with defaults, and valid.
    pub fn prepare_input(&self, mut input: Value) -> Result<Value> {
        let what = "the input";
        self.limits.input().check(json::size(&input, what)?, what)?;
        if input.is_null() {
            input = Object::new().into();
        }
        self.spec.input_schema.restore(&mut input)?;
        self.spec.input_schema.repair(&mut input);
        // Repair can unfold a string into nested values.
        json::size(&input, what)?;
        self.spec.input_schema.validate(&input, ErrorKind::InvalidInput, what)?;
        if !input.is_object() {
            return Err(ErrorKind::InvalidInput.because("the input must be a JSON object"));
        }
        Ok(input)
    }

    pub fn check_output(&self, output: &Output) -> Result<()> {
        let what = "the output";
        let mut size = json::size(&output.value, what)?;
        let blocks = output.content.iter().map(|block| serde_json::json!(block));
        let blocks = blocks.chain((!output.meta.is_empty()).then(|| output.meta.clone().into()));
        for extra in blocks.map(Cow::Owned).chain(output.model_view.iter().map(Cow::Borrowed)) {
            size += json::size(&extra, what)?;
        }
        self.limits.output().check(size, what)?;
        let Some(schema) = &self.spec.output_schema else { return Ok(()) };
        schema.validate(&output.value, ErrorKind::InvalidOutput, what)
    }

    /// The part of the request context that the tool may read, checked against its schema.
    pub fn request_context(&self, context: &Context) -> Result<Object> {
        let what = "the context";
        self.limits.input().check(context.claimed_size(what)?, what)?;
        let mut visible = context.merged(|_| true);
        visible.retain(|key, _| self.allows(Need::Context(key)));
        let Some(schema) = &self.spec.options.context_schema else { return Ok(visible) };
        let mut visible = Value::Object(visible);
        schema.repair(&mut visible);
        schema.validate(&visible, ErrorKind::InvalidContext, "the request context").map_err(|mut error| {
            let ungranted = schema
                .properties()
                .into_iter()
                .filter_map(|key| self.authority.as_ref()?.check(Need::Context(&key)).err());
            ungranted.for_each(|refusal| error.message.push_str(&format!("\n{refusal}")));
            error
        })?;
        Ok(if let Value::Object(visible) = visible { visible } else { Object::new() })
    }
}
