//! Mends the mistakes that models make in arguments, where nothing is lost, and fills in defaults.
//!
//! Repair never decides whether a value is valid. What it cannot mend it leaves for validation.

use super::Object;
use serde_json::{Number, Value};

/// How many references and combinators are followed for one value.
const MAX_VISITS: u32 = 256;
/// Bounds the defaults of a recursive schema, which could fill themselves in for ever.
const MAX_DEPTH: u32 = 64;
/// Only a schema that was built to stall the host needs more steps than these allow.
const BASE_STEPS: u64 = 200_000;
const STEPS_PER_BYTE: u64 = 16;
const MAX_DEFAULT_BYTES: u64 = 16 << 20;

/// A set of JSON types, one bit for each name in `TYPE_NAMES`.
type Types = u8;
const TYPE_NAMES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];
const NULL: Types = 1;
const BOOLEAN: Types = 1 << 1;
const INTEGER: Types = 1 << 2;
const FRACTION: Types = 1 << 3;
const STRING: Types = 1 << 4;
const ARRAY: Types = 1 << 5;
const OBJECT: Types = 1 << 6;
const ANY: Types = Types::MAX;

pub(super) fn repair(value: &mut Value, schema: &Value) {
    let max_steps = BASE_STEPS + STEPS_PER_BYTE * super::json::size(value, "").unwrap_or(0);
    let mut repairer = Repairer { root: schema, steps: 0, max_steps, default_bytes: 0 };
    if value.is_null() && repairer.types(schema) & (NULL | OBJECT) == OBJECT {
        *value = Object::new().into();
    }
    repairer.mend(value, schema, 0);
}

struct Repairer<'s> {
    root: &'s Value,
    steps: u64,
    max_steps: u64,
    default_bytes: u64,
}

impl<'s> Repairer<'s> {
    fn mend(&mut self, value: &mut Value, schema: &'s Value, depth: u32) {
        if depth > MAX_DEPTH || self.steps > self.max_steps {
            return;
        }
        if let Some(converted) = convert(value, self.types(schema)) {
            *value = converted;
        }
        if !value.is_object() && !value.is_array() {
            return;
        }
        let mut parts = Vec::new();
        self.collect_parts(schema, value, &mut parts, &mut { MAX_VISITS });
        for part in parts {
            match value {
                Value::Object(fields) => self.mend_fields(fields, part, depth + 1),
                Value::Array(items) => self.mend_items(items, part, depth + 1),
                _ => {}
            }
        }
    }

    fn mend_fields(&mut self, fields: &mut Object, schema: &'s Value, depth: u32) {
        let properties = schema["properties"].as_object();
        for (name, property) in properties.into_iter().flatten() {
            self.steps += 1;
            let default = self.default_of(property);
            if fields.get(name).is_some_and(Value::is_null)
                && self.types(property) & NULL == 0
                && (default.is_some() || !required(schema).any(|key| key == name))
            {
                fields.shift_remove(name);
            }
            if let Some(field) = fields.get_mut(name) {
                self.mend(field, property, depth);
            } else if let Some(default) = default
                && self.default_bytes <= MAX_DEFAULT_BYTES
            {
                self.default_bytes += name.len() as u64 + super::json::size(default, "").unwrap_or(0);
                let field = fields.entry(name).or_insert(default.clone());
                self.mend(field, property, depth);
            }
        }
        let rest = &schema["additionalProperties"];
        if rest.is_object() && schema.get("patternProperties").is_none() {
            for (name, field) in fields {
                if !properties.is_some_and(|properties| properties.contains_key(name)) {
                    self.mend(field, rest, depth);
                }
            }
        }
    }

    fn mend_items(&mut self, items: &mut [Value], schema: &'s Value, depth: u32) {
        let (leading, rest) = (list(schema, "prefixItems"), &schema["items"]);
        for (index, item) in items.iter_mut().enumerate() {
            self.mend(item, leading.get(index).unwrap_or(rest), depth);
        }
    }

    /// Gathers the schemas that surely apply to `value`: of alternatives, only one that alone fits.
    fn collect_parts(&mut self, schema: &'s Value, value: &Value, parts: &mut Vec<&'s Value>, visits: &mut u32) {
        let Some(left) = visits.checked_sub(1) else { return };
        *visits = left;
        parts.push(schema);
        for part in self.target(schema).into_iter().chain(list(schema, "allOf")) {
            self.collect_parts(part, value, parts, visits);
        }
        for keyword in ["anyOf", "oneOf"] {
            let mut fitting = list(schema, keyword).iter().filter(|branch| self.fits(branch, value));
            if let (Some(branch), None) = (fitting.next(), fitting.next()) {
                self.collect_parts(branch, value, parts, visits);
            }
        }
    }

    /// Whether `value` has the branch's type, required keys and tags.
    fn fits(&mut self, branch: &'s Value, value: &Value) -> bool {
        if self.steps > self.max_steps || self.types(branch) & type_of(value) == 0 {
            return false;
        }
        let Value::Object(fields) = value else { return true };
        let branch = self.target(branch).unwrap_or(branch);
        let mut properties = branch["properties"].as_object().into_iter().flatten();
        required(branch).all(|key| fields.contains_key(key) || self.default_of(&branch["properties"][key]).is_some())
            && properties.all(|(name, property)| {
                self.steps += 1;
                property.get("const").zip(fields.get(name)).is_none_or(|(tag, given)| tag == given)
            })
    }

    fn types(&mut self, schema: &'s Value) -> Types {
        self.types_within(schema, &mut { MAX_VISITS })
    }

    fn types_within(&mut self, schema: &'s Value, visits: &mut u32) -> Types {
        self.steps += 1;
        let (Some(left), Value::Object(keywords)) = (visits.checked_sub(1), schema) else { return ANY };
        *visits = left;
        let mut types = ANY;
        for (keyword, value) in keywords {
            self.steps += value.as_array().map_or(1, |items| items.len() as u64);
            types &= match (keyword.as_str(), value) {
                ("type", Value::Array(names)) => names.iter().fold(0, |all, name| all | named_type(name)),
                ("type", name) => named_type(name),
                ("const", only) => type_of(only),
                ("enum", Value::Array(values)) => values.iter().fold(0, |all, one| all | type_of(one)),
                ("$ref", _) => self.target(schema).map_or(ANY, |target| self.types_within(target, visits)),
                ("allOf", Value::Array(parts)) => {
                    parts.iter().fold(ANY, |all, part| all & self.types_within(part, visits))
                }
                ("anyOf" | "oneOf", Value::Array(branches)) => {
                    branches.iter().fold(0, |all, branch| all | self.types_within(branch, visits))
                }
                _ => ANY,
            };
        }
        types
    }

    fn target(&self, schema: &Value) -> Option<&'s Value> {
        self.root.pointer(schema.get("$ref")?.as_str()?.strip_prefix('#')?)
    }

    fn default_of(&self, property: &'s Value) -> Option<&'s Value> {
        property.get("default").or_else(|| self.target(property)?.get("default"))
    }
}

/// The same value in a type that `wanted` takes, if it is not in one yet.
fn convert(value: &Value, wanted: Types) -> Option<Value> {
    match value {
        Value::String(text) if wanted & STRING == 0 => {
            let parsed: Value = serde_json::from_str(text).ok()?;
            if parsed.is_null() || parsed.as_number().is_some_and(|number| loses_digits(text, number)) {
                return None;
            }
            let parsed = if parsed.is_number() { convert(&parsed, wanted).unwrap_or(parsed) } else { parsed };
            (type_of(&parsed) & wanted != 0).then_some(parsed)
        }
        // JSON Schema counts 5.0 as an integer, but the readers of most languages do not.
        Value::Number(number) if number.is_f64() && wanted & (INTEGER | FRACTION) == INTEGER => {
            let exact = |n: &f64| n.fract() == 0.0 && n.abs() < 2f64.powi(53);
            number.as_f64().filter(exact).map(|n| (n as i64).into())
        }
        _ => None,
    }
}

/// Whether `number` has other significant digits than the text that it was read from.
fn loses_digits(text: &str, number: &Number) -> bool {
    let digits = |text: &str| {
        let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace(|c: char| !c.is_ascii_digit(), "").trim_matches('0').to_owned()
    };
    digits(text) != digits(&number.to_string())
}

fn type_of(value: &Value) -> Types {
    match value {
        Value::Null => NULL,
        Value::Bool(_) => BOOLEAN,
        Value::Number(number) if number.is_f64() => FRACTION,
        Value::Number(_) => INTEGER,
        Value::String(_) => STRING,
        Value::Array(_) => ARRAY,
        Value::Object(_) => OBJECT,
    }
}

fn named_type(name: &Value) -> Types {
    match TYPE_NAMES.iter().position(|known| name == known).map(|bit| 1 << bit) {
        Some(FRACTION) => INTEGER | FRACTION,
        named => named.unwrap_or(ANY),
    }
}

fn list<'s>(schema: &'s Value, keyword: &str) -> &'s [Value] {
    schema[keyword].as_array().map_or(&[], Vec::as_slice)
}

fn required(schema: &Value) -> impl Iterator<Item = &str> {
    list(schema, "required").iter().filter_map(Value::as_str)
}
