//! WIT values to and from JSON.

use crate::sandbox::outline::{Member, Shape};
use crate::tool::{ErrorKind, Result};
use serde_json::{Number, Value, json};
use wasmtime::component::Val;

/// Takes one parameter out of validated input.
pub(super) fn take_field(input: &mut Value, param: &Member) -> Result<Val> {
    field(input, param).ok_or_else(|| {
        ErrorKind::InvalidInput.because(format!("`{}` holds a number that its WIT type cannot represent", param.name))
    })
}

fn field(object: &mut Value, member: &Member) -> Option<Val> {
    from_json(object.get_mut(&member.name).map(Value::take).unwrap_or_default(), member.shape.as_ref()?)
}

fn from_json(mut value: Value, shape: &Shape) -> Option<Val> {
    Some(match shape {
        Shape::Bool => Val::Bool(value.as_bool()?),
        Shape::U8 => Val::U8(integer(&value)?),
        Shape::U16 => Val::U16(integer(&value)?),
        Shape::U32 => Val::U32(integer(&value)?),
        Shape::U64 => Val::U64(integer(&value)?),
        Shape::S8 => Val::S8(integer(&value)?),
        Shape::S16 => Val::S16(integer(&value)?),
        Shape::S32 => Val::S32(integer(&value)?),
        Shape::S64 => Val::S64(integer(&value)?),
        Shape::F32 => Val::Float32(Some(value.as_f64()? as f32).filter(|number| number.is_finite())?),
        Shape::F64 => Val::Float64(value.as_f64()?),
        Shape::Char => Val::Char(value.as_str()?.parse().ok()?),
        Shape::String => Val::String(text(value)?),
        Shape::List(item) => Val::List(items(value)?.map(|value| from_json(value, item)).collect::<Option<_>>()?),
        Shape::Tuple(shapes) => {
            Val::Tuple(items(value)?.zip(shapes).map(|(value, shape)| from_json(value, shape)).collect::<Option<_>>()?)
        }
        Shape::Record(fields) => {
            Val::Record(fields.iter().map(|it| Some((it.name.clone(), field(&mut value, it)?))).collect::<Option<_>>()?)
        }
        Shape::Variant(cases) => case(value, cases).map(|(name, payload)| Val::Variant(name.into(), payload))?,
        Shape::Result(cases) => {
            case(value, cases).map(|(name, it)| Val::Result(if name == "ok" { Ok(it) } else { Err(it) }))?
        }
        Shape::Enum(_) => Val::Enum(text(value)?),
        Shape::Flags(_) => Val::Flags(items(value)?.map(text).collect::<Option<_>>()?),
        Shape::Option(_) if value.is_null() => Val::Option(None),
        Shape::Option(inner) => {
            let value = if let Shape::Option(_) = **inner { value.get_mut("some")?.take() } else { value };
            Val::Option(Some(from_json(value, inner)?.into()))
        }
    })
}

fn case(mut value: Value, cases: &[Member]) -> Option<(&str, Option<Box<Val>>)> {
    let name = value.as_str().or_else(|| Some(value.as_object()?.keys().next()?))?;
    let case = cases.iter().find(|case| case.name == name)?;
    let payload = if case.shape.is_some() { Some(field(&mut value, case)?.into()) } else { None };
    Some((&case.name, payload))
}

fn integer<T: TryFrom<i128>>(value: &Value) -> Option<T> {
    value.as_number()?.as_i128()?.try_into().ok()
}

fn text(value: Value) -> Option<String> {
    if let Value::String(text) = value { Some(text) } else { None }
}

fn items(value: Value) -> Option<impl Iterator<Item = Value>> {
    if let Value::Array(items) = value { Some(items.into_iter()) } else { None }
}

pub(super) fn to_json(val: Val) -> Result<Value> {
    let no_json = |what: &dyn std::fmt::Display| {
        ErrorKind::InvalidOutput.because(format!("the output holds {what}, which JSON cannot carry"))
    };
    let float = |number: f64| Number::from_f64(number).map(Value::Number).ok_or_else(|| no_json(&number));
    let case =
        |name: &str, payload: Option<Box<Val>>| payload.map_or(Ok(name.into()), |it| Ok(json!({name: to_json(*it)?})));
    Ok(match val {
        Val::Bool(flag) => flag.into(),
        Val::U8(number) => number.into(),
        Val::U16(number) => number.into(),
        Val::U32(number) => number.into(),
        Val::U64(number) => number.into(),
        Val::S8(number) => number.into(),
        Val::S16(number) => number.into(),
        Val::S32(number) => number.into(),
        Val::S64(number) => number.into(),
        // Through its text, so that 0.1 does not become 0.10000000149011612.
        Val::Float32(number) => float(number.to_string().parse().unwrap_or(number.into()))?,
        Val::Float64(number) => float(number)?,
        Val::Char(c) => c.to_string().into(),
        Val::String(text) | Val::Enum(text) => text.into(),
        Val::Flags(names) => names.into(),
        Val::List(items) | Val::Tuple(items) => items.into_iter().map(to_json).collect::<Result<_>>()?,
        Val::Record(fields) => {
            fields.into_iter().map(|(name, val)| Ok((name, to_json(val)?))).collect::<Result<_>>()?
        }
        Val::Variant(name, payload) => case(&name, payload)?,
        Val::Result(Ok(payload)) => case("ok", payload)?,
        Val::Result(Err(payload)) => case("err", payload)?,
        Val::Option(None) => Value::Null,
        Val::Option(Some(inner)) if matches!(*inner, Val::Option(_)) => case("some", Some(inner))?,
        Val::Option(Some(inner)) => to_json(*inner)?,
        _ => return Err(no_json(&"a resource")),
    })
}
