//! Seeded random input for all that witfold itself parses or maps.

mod grants;
mod journals;
mod paths;
mod repair;
mod tenants;
mod wit_values;

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::Value;

/// Pieces that mean something to a parser, among any others, one after another.
fn pieced(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    let piece = prop_oneof![8 => select(pieces).prop_map(String::from), 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 0..=most).prop_map(|pieces| pieces.concat())
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<Option<bool>>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        (-300..300).prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        pieced(&["1", "0", "-", ".", "e", "\"", "\\", "true", "ok", "dot", "red", "[", "]"], 3).prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        let key = select(&["some", "ok", "err", "dot", "circle", "line", ""][..]);
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}
