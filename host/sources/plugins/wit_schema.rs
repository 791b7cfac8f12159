//! JSON Schemas for WIT types. `wit_json` converts exactly the values that these accept.

use crate::sandbox::outline::{Member, Shape};
use crate::tool::Object;
use serde_json::{Value, json};

pub(super) fn of(shape: &Shape) -> Value {
    let integer = |min: i64, max: u64| json!({"type": "integer", "minimum": min, "maximum": max});
    match shape {
        Shape::Bool => json!({"type": "boolean"}),
        Shape::U8 => integer(0, u8::MAX.into()),
        Shape::U16 => integer(0, u16::MAX.into()),
        Shape::U32 => integer(0, u32::MAX.into()),
        Shape::U64 => integer(0, u64::MAX),
        Shape::S8 => integer(i8::MIN.into(), i8::MAX as u64),
        Shape::S16 => integer(i16::MIN.into(), i16::MAX as u64),
        Shape::S32 => integer(i32::MIN.into(), i32::MAX as u64),
        Shape::S64 => integer(i64::MIN, i64::MAX as u64),
        Shape::F32 | Shape::F64 => json!({"type": "number"}),
        Shape::Char => json!({"type": "string", "minLength": 1, "maxLength": 1}),
        Shape::String => json!({"type": "string"}),
        Shape::List(item) => json!({"type": "array", "items": of(item)}),
        Shape::Tuple(items) => {
            let prefix: Vec<_> = items.iter().map(of).collect();
            json!({"type": "array", "prefixItems": prefix, "minItems": items.len(), "maxItems": items.len()})
        }
        Shape::Record(fields) => of_fields(fields),
        Shape::Variant(cases) | Shape::Result(cases) => json!({"oneOf": cases.iter().map(of_case).collect::<Vec<_>>()}),
        Shape::Enum(cases) => of_names(cases),
        Shape::Flags(flags) => json!({"type": "array", "items": of_names(flags), "uniqueItems": true}),
        // `null` alone could not tell an outer `none` from an inner one.
        Shape::Option(inner) if matches!(**inner, Shape::Option(_)) => nullable(wrapper("some", of(inner))),
        Shape::Option(inner) => nullable(of(inner)),
    }
}

/// A record, or a function's parameters. An `option` may be left out.
pub(super) fn of_fields(fields: &[Member]) -> Value {
    let schema_of =
        |field: &Member| Some((field.name.clone(), described(of(field.shape.as_ref()?), field.docs.as_deref())));
    let properties: Object = fields.iter().filter_map(schema_of).collect();
    let required = fields.iter().filter(|field| !matches!(field.shape, Some(Shape::Option(_))));
    let required: Vec<_> = required.map(|field| &field.name).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn of_case(case: &Member) -> Value {
    let schema =
        case.shape.as_ref().map_or_else(|| json!({"const": case.name}), |shape| wrapper(&case.name, of(shape)));
    described(schema, case.docs.as_deref())
}

fn of_names(members: &[Member]) -> Value {
    let names: Vec<_> = members.iter().map(|member| &member.name).collect();
    let lines: Vec<_> = members.iter().filter_map(|it| Some(format!("{}: {}", it.name, it.docs.as_ref()?))).collect();
    described(json!({"type": "string", "enum": names}), (!lines.is_empty()).then(|| lines.join("\n")).as_deref())
}

fn wrapper(key: &str, schema: Value) -> Value {
    json!({"type": "object", "properties": {key: schema}, "required": [key], "additionalProperties": false})
}

fn nullable(schema: Value) -> Value {
    json!({"anyOf": [schema, {"type": "null"}]})
}

fn described(mut schema: Value, docs: Option<&str>) -> Value {
    if let Some(docs) = docs {
        schema["description"] =
            schema["description"].as_str().map_or(docs.into(), |cases| format!("{docs}\n{cases}")).into();
    }
    schema
}
