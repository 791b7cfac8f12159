//! A tool's definition in the forms that clients and model providers take.

use super::schema::publish::{ANTHROPIC_STRICT, ClosedForm, GEMINI, OPENAI_STRICT, under};
use super::{Object, Schema, ToolSpec};
use rmcp::model::ProtocolVersion;
use serde_json::{Value, json};

/// Where a result that is no object stands in MCP's `structuredContent`, which must be one.
pub(crate) const RESULT_KEY: &str = "result";
/// Where an MCP result says that its call waits.
pub(crate) const WAITING_KEY: &str = "witfold/waiting";
/// Where a result says what an approver has changed.
pub(crate) const AMENDED_KEY: &str = "witfold/amended";

/// Who a definition is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    /// An entry of MCP's `tools/list`.
    Mcp,
    /// An entry of `tools` in OpenAI's Chat Completions API.
    #[value(name = "openai")]
    OpenAi,
    /// An entry of `tools` in Anthropic's Messages API.
    Anthropic,
    /// As `openai`, with `strict` set for every tool.
    #[value(name = "openai-strict")]
    #[serde(rename = "openai-strict")]
    OpenAiStrict,
    /// An entry of `functionDeclarations` in the Gemini API.
    Gemini,
}

/// What a tool's entry in MCP's list promises of its results.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ResultForm {
    /// Nothing, as it lists no output schema.
    Free,
    /// Nothing, and they are another server's.
    Relayed,
    /// A `structuredContent`: the output, which stands under [`RESULT_KEY`] if `is_wrapped`, or a wait if `may_wait`.
    Listed { is_wrapped: bool, may_wait: bool },
}

impl ToolSpec {
    /// The tool's definition, with its options for that provider applied.
    pub fn definition(&self, format: Format) -> Value {
        match format {
            Format::Mcp => json!(self.for_mcp(&ProtocolVersion::V_2026_07_28)),
            Format::OpenAi => self.for_openai(self.is_strict_for("openai")),
            Format::OpenAiStrict => self.for_openai(true),
            Format::Anthropic => self.for_anthropic(),
            Format::Gemini => self.for_gemini(),
        }
    }

    pub(crate) fn result_form(&self, may_wait: bool) -> ResultForm {
        match self.listed_output() {
            Some(schema) => ResultForm::Listed { is_wrapped: !schema.describes_object(), may_wait },
            None if self.is_relayed => ResultForm::Relayed,
            None => ResultForm::Free,
        }
    }

    pub(crate) fn for_mcp(&self, revision: &ProtocolVersion) -> rmcp::model::Tool {
        let options = &self.options;
        let input = self.input_schema.published_over_mcp(*revision >= ProtocolVersion::V_2026_07_28);
        let mut tool = rmcp::model::Tool::new(self.name.clone(), self.description.clone(), input);
        tool.output_schema = self.listed_output().map(|schema| self.structured_content(schema).into());
        tool.title.clone_from(&options.annotations.title);
        tool.annotations = Some(options.annotations.clone()).filter(|annotations| *annotations != Default::default());
        let mut meta = options.meta.clone();
        meta.extend(options.tool_type.as_ref().map(|tool_type| ("witfold/toolType".into(), json!(tool_type))));
        let unlisted = self.output_schema.as_ref().filter(|_| tool.output_schema.is_none());
        meta.extend(unlisted.map(|schema| ("witfold/outputSchema".into(), json!(schema))));
        tool.meta = (!meta.is_empty()).then_some(rmcp::model::MetaObject(meta));
        tool
    }

    /// A listed schema demands `structuredContent`, which many clients show the model in place of its view.
    fn listed_output(&self) -> Option<&Schema> {
        self.output_schema.as_ref().filter(|_| !self.options.model_view)
    }

    fn structured_content(&self, output: &Schema) -> Object {
        let published = output.published_as_output();
        let mut schema = if output.describes_object() { published } else { under(RESULT_KEY, published) };
        schema.insert("type".into(), "object".into());
        if self.may_wait { or_waiting(schema) } else { schema }
    }

    fn for_openai(&self, is_strict: bool) -> Value {
        let mut function = self.for_provider("openai", "parameters", is_strict.then_some(&OPENAI_STRICT));
        function.extend(is_strict.then(|| ("strict".into(), true.into())));
        json!({"type": "function", "function": function})
    }

    fn for_anthropic(&self) -> Value {
        self.for_provider("anthropic", "input_schema", self.is_strict_for("anthropic").then_some(&ANTHROPIC_STRICT))
            .into()
    }

    /// Gemini refuses an object with no fields, and a name that starts with neither a letter nor `_`.
    fn for_gemini(&self) -> Value {
        let mut function = self.for_provider("gemini", "parameters", Some(&GEMINI));
        if function["parameters"]["properties"] == json!({}) {
            function.shift_remove("parameters");
        }
        if needs_gemini_prefix(&self.name) {
            function.insert("name".into(), format!("_{}", self.name).into());
        }
        function.into()
    }

    fn is_strict_for(&self, provider: &str) -> bool {
        self.options.provider_options.get(provider).and_then(|options| options.get("strict"))
            == Some(&Value::Bool(true))
    }

    /// Options cannot change which tool the provider thinks this is.
    fn for_provider(&self, provider: &str, schema_key: &str, closed: Option<&ClosedForm>) -> Object {
        let mut definition = Object::from_iter([
            ("name".into(), json!(self.name)),
            ("description".into(), json!(self.description)),
            (schema_key.into(), self.input_schema.published_as_input(closed).into()),
        ]);
        for (key, value) in self.options.provider_options.get(provider).into_iter().flatten() {
            let key = snake_case(key);
            if key != "type" {
                definition.entry(key).or_insert_with(|| value.clone());
            }
        }
        definition
    }
}

/// The name of the tool that Gemini knows by `name`, if that may be another.
pub(crate) fn without_gemini_prefix(name: &str) -> Option<&str> {
    name.strip_prefix('_').filter(|own| needs_gemini_prefix(own))
}

fn needs_gemini_prefix(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_digit() || c == '-')
}

/// The fields stay at the root, where clients look for them. What a wait lacks becomes an alternative.
fn or_waiting(schema: Object) -> Object {
    let stays = ["type", "title", "description", "properties", "additionalProperties", "$defs"];
    let (mut schema, done): (Object, Object) =
        schema.into_iter().partition(|(keyword, _)| stays.contains(&&**keyword) || keyword.starts_with("x-"));
    let properties = schema.entry("properties").or_insert(json!({}));
    properties[WAITING_KEY] =
        json!({"description": "Stands alone, in place of the output, while the call waits for a person."});
    properties[AMENDED_KEY] = json!({"description": "What an approver changed."});
    if !done.is_empty() {
        schema.insert("anyOf".into(), json!([done, {"required": [WAITING_KEY]}, {"required": [AMENDED_KEY]}]));
    }
    schema
}

/// Frameworks write `cacheControl` for the API's `cache_control`.
fn snake_case(key: &str) -> String {
    key.chars()
        .flat_map(|c| c.is_ascii_uppercase().then_some('_').into_iter().chain([c.to_ascii_lowercase()]))
        .collect()
}
