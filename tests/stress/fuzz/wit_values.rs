//! A plain component's schema and its conversions agree on any JSON.

use super::any_json;
use crate::harness::*;
use crate::plain::everything;
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};
use witfold::ErrorKind::InvalidInput;
use witfold::Outcome;

const MIRROR: &str = "every_type_values_mirror";

/// The JSON pointer of every part. A long list of bytes would crowd out the rest.
fn places(value: &Value, at: &str) -> Vec<String> {
    let inner: Vec<_> = match value {
        Value::Array(items) => items.iter().take(2).enumerate().map(|(index, it)| (index.to_string(), it)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), field)).collect(),
        _ => Vec::new(),
    };
    inner.into_iter().flat_map(|(key, part)| places(part, &format!("{at}/{key}"))).chain([at.into()]).collect()
}

/// A number comes back in the form of its type, however it was written.
fn is_alike(given: &Value, back: &Value, is_f32: bool) -> bool {
    match (given, back) {
        (Value::Array(given), Value::Array(back)) => {
            given.len() == back.len() && given.iter().zip(back).all(|(given, back)| is_alike(given, back, is_f32))
        }
        (Value::Object(given), Value::Object(back)) => {
            given.keys().eq(back.keys()) && given.iter().all(|(key, given)| is_alike(given, &back[key], is_f32))
        }
        _ if is_f32 => given.as_f64().map(|it| it as f32) == back.as_f64().map(|it| it as f32),
        _ => given == back || (given.is_f64() || back.is_f64()) && given.as_f64() == back.as_f64(),
    }
}

#[test]
fn any_value_in_any_place_crosses_as_it_is_or_is_refused() {
    let (project, runtime) = (Project::new("", &["every_type"]), tokio::runtime::Runtime::new().unwrap());
    let host = runtime.block_on(project.host());
    let spec = runtime.block_on(host.list()).into_iter().find(|tool| tool.name == MIRROR).unwrap();
    let judge = jsonschema::validator_for(spec.input_schema.json()).unwrap();
    let mirror = |value: &Value| runtime.block_on(host.try_call(MIRROR, json!({"value": value})));
    let check = |(mut value, place, part): (Value, Index, Value)| {
        let place = place.get(&places(&value, "")).clone();
        *value.pointer_mut(&place).unwrap() = part.clone();
        let is_valid = judge.is_valid(&json!({"value": value}));
        let back = match mirror(&value) {
            Outcome::Done { output, .. } => output.value,
            refused => {
                refused.failed(InvalidInput, &[]);
                let is_beyond_f32 = place == "/a-f32" && part.as_f64().is_some_and(|it| (it as f32).is_infinite());
                prop_assert!(!is_valid || is_beyond_f32, "{place}");
                return Ok(());
            }
        };
        prop_assert!(judge.is_valid(&json!({"value": back})), "{back}");
        prop_assert_eq!(&mirror(&back).done(), &back);
        prop_assert!(!is_valid || is_alike(&part, back.pointer(&place).unwrap(), place == "/a-f32"), "{place}: {back}");
        Ok(())
    };
    seeded(rounds(600, 20_000)).run(&(everything(), any::<Index>(), any_json()), check).unwrap();
}
