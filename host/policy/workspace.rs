//! The tables of `witfold.toml` that switch on the built-in tools.

use super::Condition;
use crate::tool::Schema;
use serde::Deserialize;
use serde_json::Value;

#[cfg(feature = "search")]
mod search;
#[cfg(feature = "search")]
pub(crate) use search::{DEFAULT_FILE_BYTES, IndexRule, MAX_FILE_BYTES, Model, SearchSettings};

mod paths;
pub(crate) use paths::{Pattern, WorkspacePath};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct WorkspaceSettings {
    pub root: String,
    pub shared: bool,
    /// Holds for plugins too, whatever they are granted.
    pub read_only: bool,
    /// Whether the file tools' changes are staged.
    pub review: bool,
    pub auto_apply: Condition,
    /// The tool that turns a document into text.
    pub reader: Option<String>,
}

impl Default for WorkspaceSettings {
    fn default() -> Self {
        Self {
            root: "workspaces/{tenant}".into(),
            shared: false,
            read_only: false,
            review: false,
            auto_apply: Condition::Never,
            reader: None,
        }
    }
}

#[cfg(not(feature = "search"))]
#[derive(Clone, Debug)]
pub(crate) enum SearchSettings {}

#[cfg(not(feature = "search"))]
impl<'de> Deserialize<'de> for SearchSettings {
    fn deserialize<D: serde::Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(serde::de::Error::custom("this build has no search; remove [search], or build with the feature `search`"))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "MemoryTable")]
pub(crate) struct MemorySettings {
    pub scope: MemoryScope,
    pub form: MemoryForm,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum MemoryScope {
    #[default]
    Resource,
    Thread,
}

#[derive(Clone, Debug)]
pub(crate) enum MemoryForm {
    /// An object, which updates are merged into.
    Schema(Schema),
    /// Text, which an update replaces.
    Template(String),
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct MemoryTable {
    scope: MemoryScope,
    schema: Option<Value>,
    template: Option<String>,
}

impl TryFrom<MemoryTable> for MemorySettings {
    type Error = String;

    fn try_from(MemoryTable { scope, schema, template }: MemoryTable) -> Result<Self, String> {
        let form = match (schema, template) {
            (Some(_), Some(_)) => return Err("working memory takes a `schema` or a `template`, not both".into()),
            (None, template) => MemoryForm::Template(template.unwrap_or_default()),
            (Some(schema), None) => {
                let schema = Schema::new(match schema {
                    Value::String(json) => {
                        serde_json::from_str(&json).map_err(|error| format!("`schema` is not JSON: {error}"))?
                    }
                    table => table,
                });
                schema.check().map_err(|error| format!("`schema`: {error}"))?;
                if !schema.describes_object() {
                    return Err("`schema` must have \"type\": \"object\"".into());
                }
                MemoryForm::Schema(schema)
            }
        };
        Ok(Self { scope, form })
    }
}
