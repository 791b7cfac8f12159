//! JSON Schemas from untrusted authors.

use super::{Error, ErrorKind, Result, json, repair, text};
use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, Keyword, PatternOptions, ValidationError, Validator};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::cell::Cell;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant};

const MAX_BYTES: u64 = 256 << 10;
const MAX_LISTED_FAULTS: usize = 50;
/// References can make validation take exponential time, so following them is metered.
const VALIDATION_TIME: Duration = Duration::from_secs(1);
const METER: &str = "x-witfold-meter";

/// A JSON Schema. It is compiled at its first use, and never fetches anything.
#[derive(Clone, Deserialize)]
#[serde(from = "Value")]
pub struct Schema(Arc<Parts>);

struct Parts {
    json: LazyLock<Value, Box<dyn FnOnce() -> Value + Send>>,
    validator: OnceLock<Box<Result<Validator>>>,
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
        self.validator().map(drop)
    }

    /// Mends what models commonly get wrong, and fills in defaults.
    pub(crate) fn repair(&self, value: &mut Value) {
        repair::repair(value, self.json());
    }

    /// Names every bad field of `value`, but quotes no value: it may be secret, or huge.
    pub(crate) fn validate(&self, value: &Value, kind: ErrorKind, what: &str) -> Result<()> {
        let validator = self.validator()?;
        METERING_SINCE.set(None);
        if validator.is_valid(value) && !is_out_of_time() {
            return Ok(());
        }
        let mut faults = Vec::new();
        if !is_out_of_time() {
            validator.iter_errors(value).for_each(|error| describe(&error, &mut faults));
        }
        if is_out_of_time() {
            return Err(ErrorKind::Limit.because(format!(
                "checking {what} against its schema took over {VALIDATION_TIME:?}; the schema's references must be simpler"
            )));
        }
        if faults.len() > MAX_LISTED_FAULTS {
            faults[MAX_LISTED_FAULTS] = "and more".into();
        }
        Err(kind.because(format!("{what} does not match its schema: {}", faults.join("; "))))
    }

    fn validator(&self) -> Result<&Validator> {
        Result::as_ref(self.0.validator.get_or_init(|| compile(self.json()).into())).map_err(Error::clone)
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
    let mut outside = None;
    for_each_subschema(&mut metered, &mut |subschema| {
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
    jsonschema::options()
        .offline()
        .with_draft(if declares_draft_7 { Draft::Draft7 } else { Draft::Draft202012 })
        .with_pattern_options(PatternOptions::regex())
        .with_keyword(METER, |_, _, _| Ok(Box::new(Meter)))
        .build(&metered)
        .map_err(|error| refuse(format!("it is no valid JSON Schema at #{}: {error}", error.instance_path())))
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

thread_local! {
    /// When the running validation first followed a reference.
    static METERING_SINCE: Cell<Option<Instant>> = const { Cell::new(None) };
}

fn is_out_of_time() -> bool {
    METERING_SINCE.get().is_some_and(|since| since.elapsed() > VALIDATION_TIME)
}

/// A keyword that holds until the validation's time is up.
struct Meter;

impl<'i> Keyword<'i> for Meter {
    fn validate(&self, instance: &'i Value) -> Result<(), ValidationError<'i>> {
        if self.is_valid(instance) { Ok(()) } else { Err(ValidationError::custom("out of time")) }
    }

    fn is_valid(&self, _: &'i Value) -> bool {
        METERING_SINCE.set(METERING_SINCE.get().or_else(|| Some(Instant::now())));
        !is_out_of_time()
    }
}
