//! JSON Schemas from untrusted authors.

mod faults;
mod legacy_syntax;
mod metered;
mod modern;
mod pattern;
pub(super) mod publish;
mod references;
mod repair;
mod restore;
mod types;
mod validator;

use super::{Error, ErrorKind, Object, Result, json};
use crate::support::{blocking, blocking_if_large, text};
use modern::{for_each_subschema, list, target};
use publish::ClosedForm;
use repair::Repairer;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::sync::{Arc, LazyLock, OnceLock};
use types::{OBJECT, Types};
use validator::{Validator, drop_bad_defaults};

const MAX_BYTES: u64 = 256 << 10;
/// How many references and alternatives are followed to find a field.
const MAX_PARTS: usize = 256;

/// A JSON Schema. It is compiled at its first use, and never fetches anything.
#[derive(Clone, Deserialize)]
#[serde(from = "Value")]
pub struct Schema(Arc<Parts>);

struct Parts {
    json: LazyLock<Value, Box<dyn FnOnce() -> Value + Send>>,
    types: OnceLock<Types>,
    compiled: OnceLock<Box<Result<Compiled>>>,
}

struct Compiled {
    /// With only the defaults that can be filled in.
    modern: Value,
    validator: Validator,
    /// Whether some reader knows a field by another name.
    has_aliases: bool,
}

impl Schema {
    /// Wraps a schema document.
    pub fn new(json: Value) -> Self {
        Self::made_on_demand(|| json)
    }

    /// For a host with many plugins to start quickly.
    pub(crate) fn made_on_demand(make: impl FnOnce() -> Value + Send + 'static) -> Self {
        Self(Parts { json: LazyLock::new(Box::new(make)), types: OnceLock::new(), compiled: OnceLock::new() }.into())
    }

    /// The schema of what `T` deserializes from.
    pub fn of<T: JsonSchema>() -> Self {
        Self::generate::<T>(SchemaSettings::draft2020_12().for_deserialize())
    }

    /// The schema of what `T` serializes to.
    pub fn of_output<T: JsonSchema>() -> Self {
        Self::generate::<T>(SchemaSettings::draft2020_12().for_serialize())
    }

    fn generate<T: JsonSchema>(mut settings: SchemaSettings) -> Self {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
        let mut schema = settings.into_generator().into_root_schema_for::<T>();
        schema.remove("title");
        Self::new(schema.to_value())
    }

    /// The schema document.
    pub fn json(&self) -> &Value {
        &self.0.json
    }

    /// The same in draft 2020-12, with all that it refers to under `$defs`. One that [`Self::check`] refuses takes anything.
    pub(crate) fn modern(&self) -> Value {
        modern::modern(self.json()).unwrap_or(true.into())
    }

    /// Whether it takes only objects.
    pub(crate) fn describes_object(&self) -> bool {
        self.types() == OBJECT
    }

    pub(crate) fn takes_objects(&self) -> bool {
        self.types() & OBJECT != 0
    }

    fn types(&self) -> Types {
        *self.0.types.get_or_init(|| {
            let modern = self.modern();
            types::types(&modern, &modern, &mut 0)
        })
    }

    /// The names of the top-level properties.
    pub(crate) fn properties(&self) -> Vec<String> {
        let modern = self.modern();
        let parts = with_their_parts(&modern, vec![&modern]);
        parts.into_iter().flat_map(modern::properties).map(|(name, _)| name.clone()).collect()
    }

    /// Whether the schema lists the fields on the way to `path`, and one of them is not among those.
    pub(crate) fn lacks_field(&self, path: &[String]) -> bool {
        let root = self.modern();
        let mut schemas = vec![&root];
        for name in path {
            schemas = with_their_parts(&root, schemas);
            let is_map = |schema: &&Value| {
                schema.get("patternProperties").is_some()
                    || schema.get("additionalProperties").is_some_and(|rest| *rest != false)
            };
            let lists: Vec<_> = schemas.iter().filter_map(|schema| schema["properties"].as_object()).collect();
            if lists.is_empty() || schemas.iter().any(is_map) {
                return false;
            }
            schemas = lists.into_iter().filter_map(|fields| fields.get(name)).collect();
        }
        schemas.is_empty()
    }

    /// Refuses a schema that cannot be compiled.
    pub(crate) fn check(&self) -> Result<()> {
        if self.0.compiled.get().is_some() {
            return self.compiled().map(drop);
        }
        let compiled = blocking(|| compile(self.json()))?;
        // Patterns can be large, and a plugin's many schemas are all checked before any is used.
        if !compiled.validator.has_patterns {
            let _ = self.0.compiled.set(Ok(compiled).into());
        }
        Ok(())
    }

    /// Undoes what a published form of this schema asked of a tool's input.
    pub(crate) fn restore(&self, input: &mut Value) -> Result<()> {
        let Compiled { modern, has_aliases, .. } = self.compiled()?;
        blocking_if_large(json::memory_of(input), || {
            if restore::drop_absent(input) || *has_aliases {
                Repairer::new(modern, input).restore(input, &[modern], 0);
            }
            restore::read_texts(input, 0)
        })
    }

    /// Mends what models commonly get wrong, and fills in defaults.
    pub(crate) fn repair(&self, value: &mut Value) {
        if let Ok(Compiled { modern, .. }) = self.compiled() {
            blocking_if_large(json::memory_of(value), || repair::repair(value, modern, modern));
        }
    }

    /// Names every bad field of `value`, but quotes no value: it may be secret, or huge.
    pub(crate) fn validate(&self, value: &Value, kind: ErrorKind, what: &str) -> Result<()> {
        self.compiled()?.validator.validate(value, kind, what)
    }

    /// An input's schema for a reader that wants `closed`, or else for one that takes most of JSON Schema.
    pub(super) fn published_as_input(&self, closed: Option<&ClosedForm>) -> Object {
        let modern = self.modern();
        closed.map_or_else(|| publish::open_input(&modern), |form| publish::closed_input(&modern, form))
    }

    /// Since 2026-07-28, MCP has its clients take all of draft 2020-12.
    pub(crate) fn published_over_mcp(&self, takes_whole_draft: bool) -> Object {
        let as_written = takes_whole_draft.then(|| publish::as_written(self.json())).flatten();
        as_written.unwrap_or_else(|| {
            let declared = self.json().get("$schema").filter(|uri| *uri == publish::DRAFT);
            declared
                .map(|uri| ("$schema".into(), uri.clone()))
                .into_iter()
                .chain(self.published_as_input(None))
                .collect()
        })
    }

    pub(super) fn published_as_output(&self) -> Object {
        publish::output(&self.modern())
    }

    fn compiled(&self) -> Result<&Compiled> {
        Result::as_ref(self.0.compiled.get_or_init(|| blocking(|| compile(self.json())).into())).map_err(Error::clone)
    }
}

impl From<Value> for Schema {
    fn from(json: Value) -> Self {
        Self::new(json)
    }
}

impl Serialize for Schema {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.json().serialize(to)
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.json() == other.json()
    }
}

impl std::fmt::Debug for Schema {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.json())
    }
}

fn compile(schema: &Value) -> Result<Compiled> {
    let refuse = |why: String| ErrorKind::InvalidInput.because(text::clipped(&why, 500));
    if json::size(schema, "the schema")? > MAX_BYTES {
        return Err(refuse(format!("it is larger than {} KiB", MAX_BYTES >> 10)));
    }
    let mut modern = modern::modern(schema).map_err(refuse)?;
    let validator = Validator::new(modern.clone()).map_err(refuse)?;
    drop_bad_defaults(&mut modern).map_err(refuse)?;
    let mut has_aliases = false;
    for_each_subschema(&mut modern, &mut |subschema, _| {
        let listed = subschema.get("properties").and_then(Value::as_object).into_iter().flat_map(Object::keys);
        let required = subschema.get("required").and_then(Value::as_array).into_iter().flatten();
        let mut names = listed.map(String::as_str).chain(required.filter_map(Value::as_str));
        has_aliases |= names.any(|name| publish::aliases(name).is_some());
    });
    Ok(Compiled { modern, validator, has_aliases })
}

/// Adds all that `schemas` are made of, their alternatives too.
fn with_their_parts<'s>(root: &'s Value, mut schemas: Vec<&'s Value>) -> Vec<&'s Value> {
    let mut index = 0;
    while let Some(&schema) = schemas.get(index).filter(|_| index < MAX_PARTS) {
        let parts = ["allOf", "anyOf", "oneOf"].iter().flat_map(|keyword| list(schema, keyword));
        schemas
            .extend(target(root, schema).into_iter().chain(parts).chain(schema.get("then")).chain(schema.get("else")));
        index += 1;
    }
    schemas
}
