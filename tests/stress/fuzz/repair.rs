//! Input repair under any schema.

use crate::harness::*;
use crate::input::echo_host;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};
use std::cell::Cell;
use witfold::{ErrorKind, Outcome};

/// From few keys and leaves, so that many fit a random schema. Some parts come as their JSON text.
fn value() -> impl Strategy<Value = Value> {
    let leaves = json!([null, true, 0, -7, 0.5, "x", "", "true", "3", "0.5", "null", "[]", {}, "{}"]);
    let leaf = select(leaves.as_array().unwrap().clone());
    leaf.prop_recursive(3, 10, 2, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((select(&["a", "b"][..]), inner.clone()), 0..3).prop_map(Value::from_iter),
            inner.prop_map(|value| value.to_string().into()),
        ]
    })
}

fn schema(with_defaults: bool) -> impl Strategy<Value = Value> {
    let types = ["null", "boolean", "integer", "number", "string", "array", "object"];
    let leaf = prop_oneof![
        4 => prop::sample::subsequence(types.to_vec(), 1..3).prop_map(|types| json!({"type": types})),
        1 => prop::collection::vec(value(), 1..3).prop_map(|values| json!({"enum": values})),
        1 => value().prop_map(|value| json!({"const": value})),
        1 => select(vec![json!({}), json!({"$ref": "#"})]),
    ];
    leaf.prop_recursive(3, 12, 2, move |inner| {
        let (pair, required) = ((inner.clone(), inner.clone()), prop::sample::subsequence(vec!["a", "b"], 0..=2));
        let combinator = select(&["anyOf", "oneOf", "allOf"][..]);
        prop_oneof![
            (pair.clone(), required)
                .prop_map(|((a, b), keys)| json!({"properties": {"a": a, "b": b}, "required": keys})),
            pair.clone()
                .prop_map(|(a, rest)| json!({"type": "object", "properties": {"a": a}, "additionalProperties": rest})),
            pair.clone().prop_map(|(first, rest)| json!({"type": "array", "prefixItems": [first], "items": rest})),
            (combinator, pair).prop_map(|(keyword, parts)| json!({keyword: parts})),
            (inner, value()).prop_map(move |(mut schema, default)| {
                if with_defaults {
                    schema["default"] = default;
                }
                schema
            }),
        ]
    })
}

/// Gives `check` each input, whether it was valid, and what the tool got.
fn for_any_call(with_defaults: bool, check: impl Fn(&Value, bool, Option<&Value>)) {
    let (project, runtime, mended) = (Project::empty(), tokio::runtime::Runtime::new().unwrap(), Cell::new(0));
    let cases = (schema(with_defaults), prop::collection::vec(value(), 20));
    let call_all = |(field, values): (Value, Vec<Value>)| {
        let schema = json!({"type": "object", "properties": {"a": field}});
        let judge = jsonschema::validator_for(&schema).unwrap();
        let host = runtime.block_on(echo_host(&project, schema));
        for input in values.into_iter().map(|value| json!({"a": value})) {
            let got = match runtime.block_on(host.try_call("echo", input.clone())) {
                Outcome::Failed { error, .. } if matches!(error.kind, ErrorKind::InvalidInput | ErrorKind::Limit) => {
                    None
                }
                outcome => Some(outcome.done()),
            };
            prop_assert!(got.as_ref().is_none_or(|got| judge.is_valid(got)), "{input} became {got:?}");
            check(&input, judge.is_valid(&input), got.as_ref());
            mended.set(mended.get() + u32::from(got.is_some_and(|got| got != input)));
        }
        Ok(())
    };
    seeded(rounds(300, 5000)).run(&cases, call_all).unwrap();
    assert!(mended.get() > 30, "only {mended:?} inputs were mended");
}

/// Whether `got` holds all that `given` does, as it was or read from its text. A null may be left out.
fn keeps(given: &Value, got: &Value) -> bool {
    match (given, got) {
        _ if given == got => true,
        (Value::String(text), got) => serde_json::from_str(text).is_ok_and(|given| keeps(&given, got)),
        (Value::Array(given), Value::Array(got)) => {
            given.len() == got.len() && given.iter().zip(got).all(|(given, got)| keeps(given, got))
        }
        (Value::Object(given), Value::Object(got)) => {
            given.iter().all(|(key, given)| given.is_null() || got.get(key).is_some_and(|got| keeps(given, got)))
        }
        _ => false,
    }
}

#[test]
fn without_defaults_valid_input_is_never_changed_or_refused() {
    for_any_call(false, |input, is_valid, got| assert!(!is_valid || got == Some(input), "{input} became {got:?}"));
}

#[test]
fn what_a_tool_gets_is_valid_and_has_lost_nothing() {
    for_any_call(true, |input, _, got| assert!(got.is_none_or(|got| keeps(input, got)), "{input} became {got:?}"));
}
