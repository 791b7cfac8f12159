//! JSON Schemas from untrusted authors.

use super::metered::{Budget, Metered, Seen, WithinBudget};
use super::{Error, ErrorKind, Result, json, repair};
use crate::support::{blocking, blocking_if_large, text};
use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, PatternOptions, ValidationError};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant};

const MAX_BYTES: u64 = 256 << 10;
/// For all of a schema's patterns, once compiled.
const MAX_PATTERN_BYTES: usize = 64 << 20;
/// How many references and alternatives are followed to find a field.
const MAX_PARTS: usize = 256;
const MAX_LISTED_FAULTS: usize = 50;
const VALIDATION_TIME: Duration = Duration::from_secs(1);
/// A fraction of a millisecond. Validation that needs more is begun again off the worker thread.
const QUICK_STEPS: u64 = 20_000;
/// Each step may find a fault, and all that are found are held at once.
const STEPS_TO_FIND_FAULTS: u64 = 200_000;
const METER: &str = "x-witfold-meter";

/// A JSON Schema. It is compiled at its first use, and never fetches anything.
#[derive(Clone, Deserialize)]
#[serde(from = "Value")]
pub struct Schema(Arc<Parts>);

struct Parts {
    json: LazyLock<Value, Box<dyn FnOnce() -> Value + Send>>,
    validator: OnceLock<Box<Result<Validator>>>,
}

struct Validator {
    inner: jsonschema::Validator<Metered>,
    pattern_weight: u64,
}

impl Schema {
    /// Wraps a schema document.
    pub fn new(json: Value) -> Self {
        Self::made_on_demand(|| json)
    }

    /// For a host with many plugins to start quickly.
    pub(crate) fn made_on_demand(make: impl FnOnce() -> Value + Send + 'static) -> Self {
        Self(Parts { json: LazyLock::new(Box::new(make)), validator: OnceLock::new() }.into())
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

    pub(crate) fn describes_object(&self) -> bool {
        self.json()["type"] == "object"
    }

    /// The names of the top-level properties.
    pub(crate) fn properties(&self) -> impl Iterator<Item = &String> {
        self.json()["properties"].as_object().into_iter().flat_map(|properties| properties.keys())
    }

    /// Whether the schema lists the fields on the way to `path`, and one of them is not among those.
    pub(crate) fn lacks_field(&self, path: &[String]) -> bool {
        let (root, mut schemas) = (self.json(), vec![self.json()]);
        for name in path {
            let mut index = 0;
            while let Some(&schema) = schemas.get(index).filter(|_| index < MAX_PARTS) {
                let target = schema["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?));
                let parts = ["allOf", "anyOf", "oneOf"].iter().filter_map(|keyword| schema[keyword].as_array());
                schemas.extend(
                    target.into_iter().chain(parts.flatten()).chain(schema.get("then")).chain(schema.get("else")),
                );
                index += 1;
            }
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

    /// This schema as it reads when it stands at `pointer` inside another.
    pub(crate) fn moved_to(&self, pointer: &str) -> Value {
        let mut moved = self.json().clone();
        for_each_subschema(&mut moved, &mut |subschema| {
            if let Some(Value::String(target)) = subschema.get_mut("$ref")
                && (target == "#" || target.starts_with("#/"))
            {
                target.insert_str(1, pointer);
            }
        });
        moved
    }

    /// Refuses a schema that cannot be compiled.
    pub(crate) fn check(&self) -> Result<()> {
        if self.0.validator.get().is_some() {
            return self.validator().map(drop);
        }
        let validator = blocking(|| compile(self.json()))?;
        // Patterns can be large, and a plugin's many schemas are all checked before any is used.
        if validator.pattern_weight == 1 {
            let _ = self.0.validator.set(Ok(validator).into());
        }
        Ok(())
    }

    /// Mends what models commonly get wrong, and fills in defaults.
    pub(crate) fn repair(&self, value: &mut Value) {
        blocking_if_large(json::memory_of(value), || repair::repair(value, self.json()));
    }

    /// Names every bad field of `value`, but quotes no value: it may be secret, or huge.
    pub(crate) fn validate(&self, value: &Value, kind: ErrorKind, what: &str) -> Result<()> {
        let Validator { inner, pattern_weight } = self.validator()?;
        let quick = Budget { steps: QUICK_STEPS, until: None, pattern_weight: *pattern_weight };
        if quick.spend_on(|| inner.is_valid(Seen(value))) == (true, true) {
            return Ok(());
        }
        let mut faults = blocking(|| faults_in(value, inner)).ok_or_else(|| {
            ErrorKind::Limit.because(format!(
                "checking {what} against its schema took over {VALIDATION_TIME:?}; the value must be smaller, or the schema and its references must be simpler"
            ))
        })?;
        if faults.is_empty() {
            return Ok(());
        }
        if faults.len() > MAX_LISTED_FAULTS {
            faults[MAX_LISTED_FAULTS] = "and more".into();
        }
        Err(kind.because(format!("{what} does not match its schema: {}", faults.join("; "))))
    }

    fn validator(&self) -> Result<&Validator> {
        Result::as_ref(self.0.validator.get_or_init(|| blocking(|| compile(self.json())).into())).map_err(Error::clone)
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

fn compile(schema: &Value) -> Result<Validator> {
    let refuse = |why: String| ErrorKind::InvalidInput.because(text::clipped(&why, 500));
    if json::size(schema, "the schema")? > MAX_BYTES {
        return Err(refuse(format!("it is larger than {} KiB", MAX_BYTES >> 10)));
    }
    let mut metered = schema.clone();
    let (mut outside, mut weights) = (None, Vec::new());
    for_each_subschema(&mut metered, &mut |subschema| {
        let for_names = subschema.get("patternProperties").and_then(Value::as_object).into_iter().flatten();
        let patterns = for_names.map(|(pattern, _)| &**pattern).chain(subschema.get("pattern").and_then(Value::as_str));
        weights.extend(patterns.map(weight_of));
        for keyword in ["$ref", "$dynamicRef"] {
            let Some(target) = subschema.shift_remove(keyword) else { continue };
            if !target.as_str().is_some_and(|target| target.starts_with('#')) {
                outside = Some(target.clone());
            }
            if let Value::Array(all) = subschema.entry("allOf").or_insert(json!([])) {
                all.push(json!({"if": {METER: true}, "then": {keyword: target}, "else": false}));
            }
        }
    });
    if let Some(target) = outside {
        return Err(refuse(format!("its $ref to {target} points outside it; put the definition under $defs")));
    }
    let declares_draft_7 = schema["$schema"].as_str().is_some_and(|uri| uri.contains("draft-07"));
    let inner = jsonschema::options_for::<Metered>()
        .offline()
        .with_draft(if declares_draft_7 { Draft::Draft7 } else { Draft::Draft202012 })
        .with_pattern_options(
            PatternOptions::regex().size_limit((MAX_PATTERN_BYTES / weights.len().max(1)).min(10 << 20)),
        )
        .with_keyword(METER, |_, _, _| Ok(Box::new(WithinBudget)))
        .build(&metered)
        .map_err(|error| refuse(format!("it is no valid JSON Schema at #{}: {error}", error.instance_path())))?;
    Ok(Validator { inner, pattern_weight: weights.into_iter().fold(1, u64::max) })
}

/// At least the number of states that matching may go through for each byte.
fn weight_of(pattern: &str) -> u64 {
    let repeats = pattern
        .split('{')
        .skip(1)
        .filter_map(|rest| rest.split('}').next()?.split(',').filter_map(|count| count.parse::<u64>().ok()).max());
    repeats.fold(pattern.len() as u64, |weight, count| weight.saturating_mul(count.max(1)))
}

/// `None` if it cannot be told in time whether there are any.
fn faults_in(value: &Value, validator: &jsonschema::Validator<Metered>) -> Option<Vec<String>> {
    let timed = Budget { steps: u64::MAX, until: Some(Instant::now() + VALIDATION_TIME), pattern_weight: 1 };
    match timed.spend_on(|| validator.is_valid(Seen(value))) {
        (_, false) => return None,
        (true, _) => return Some(Vec::new()),
        (false, _) => {}
    }
    let mut faults = Vec::new();
    let all = || validator.iter_errors(Seen(value)).for_each(|error| describe(&error, &mut faults));
    if !(Budget { steps: STEPS_TO_FIND_FAULTS, ..timed }).spend_on(all).1 || faults.is_empty() {
        faults = vec![first_fault(value, validator, timed), "and perhaps more".into()];
    }
    Some(faults)
}

/// For a value too large to gather all faults of. An alternative that fails gathers its own, so this is bounded too.
fn first_fault(value: &Value, validator: &jsonschema::Validator<Metered>, timed: Budget) -> String {
    let mut faults = Vec::new();
    let first = || validator.validate(Seen(value)).err().iter().for_each(|error| describe(error, &mut faults));
    let (_, is_real) = Budget { steps: 5 * STEPS_TO_FIND_FAULTS, ..timed }.spend_on(first);
    let fault = faults.into_iter().next().filter(|_| is_real);
    fault.unwrap_or_else(|| "it is too large to say where, so try a part of it".into())
}

/// Visits every object that is or may be used as a schema, innermost first.
fn for_each_subschema(schema: &mut Value, visit: &mut impl FnMut(&mut super::Object)) {
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(|item| for_each_subschema(item, visit)),
        Value::Object(keywords) => {
            for (keyword, value) in keywords.iter_mut() {
                match (keyword.as_str(), value) {
                    ("const" | "enum" | "default" | "examples", _) => {}
                    (
                        "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions",
                        Value::Object(named),
                    ) => named.values_mut().for_each(|item| for_each_subschema(item, visit)),
                    (_, value) => for_each_subschema(value, visit),
                }
            }
            visit(keywords);
        }
        _ => {}
    }
}

fn describe(error: &ValidationError, faults: &mut Vec<String>) {
    if faults.len() > MAX_LISTED_FAULTS {
        return;
    }
    // Where one alternative alone has the value's type, as with an optional field, its faults are the cause.
    if let ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } = error.kind() {
        let is_other_shape = |inner: &ValidationError| match inner.kind() {
            ValidationErrorKind::Type { .. } => inner.instance_path() == error.instance_path(),
            ValidationErrorKind::Constant { .. } => true,
            _ => false,
        };
        let mut fitting = context.iter().filter(|branch| !branch.iter().any(is_other_shape));
        if let (Some(branch), None) = (fitting.next(), fitting.next()) {
            return branch.iter().for_each(|inner| describe(inner, faults));
        }
    }
    let path = error.instance_path().as_str().trim_start_matches('/');
    let field = if path.is_empty() { "it".into() } else { format!("`{}`", text::clipped(path, 200)) };
    let fault = error.masked_with(field.as_str()).to_string();
    let fault = if path.is_empty() || fault.contains(&field) { fault } else { format!("{field}: {fault}") };
    faults.push(text::clipped(&fault, 600).into_owned());
}
