//! A component that knows nothing of witfold is served from its WIT types.

use crate::harness::*;
use proptest::prelude::*;
use serde_json::{Value, json};
use witfold::ErrorKind::{InvalidInput, InvalidOutput, ToolError};

pub fn everything() -> impl Strategy<Value = Value> {
    let integers = any::<(u8, u16, u32, u64, i8, i16, i32, i64)>();
    let others = (
        any::<bool>(),
        -99_999..99_999i32,
        prop::num::f64::NORMAL,
        any::<char>(),
        ".{0,8}",
        any::<Vec<u8>>(),
        any::<Option<String>>(),
    );
    let pick = |options: Value| prop::sample::select(options.as_array().unwrap().clone());
    let cases = (
        pick(json!(["red", "deep-blue"])),
        pick(json!([[], ["read"], ["read", "write-all"]])),
        prop::collection::vec(pick(json!(["dot", {"circle": 1.5}, {"line": [-1, 2]}])), 0..3),
        pick(json!([null, {"some": null}, {"some": 7}])),
        pick(json!([{"ok": 1}, {"err": "no"}])),
        pick(json!(["ok", "err"])),
    );
    (integers, others, cases).prop_map(|(n, o, c)| {
        json!({
            "flag": o.0, "a-u8": n.0, "a-u16": n.1, "a-u32": n.2, "a-u64": n.3, "a-s8": n.4, "a-s16": n.5, "a-s32": n.6, "a-s64": n.7,
            "a-f32": f64::from(o.1) / 100.0, "a-f64": o.2, "letter": o.3, "label": o.4, "bytes": o.5, "maybe": o.6,
            "colour": c.0, "rights": c.1, "figures": c.2, "twice": c.3, "outcome": c.4, "bare": c.5,
        })
    })
}

#[test]
fn every_value_type_crosses_both_ways_and_bad_values_are_named() {
    let (project, runtime) = (Project::new("", &["every_type"]), tokio::runtime::Runtime::new().unwrap());
    let host = runtime.block_on(project.host());
    let mirror = |value: &Value| runtime.block_on(host.try_call("every_type_values_mirror", json!({"value": value})));
    let bad = [
        ("a-u8", json!(256)),
        ("a-u64", json!(-1)),
        ("a-s8", json!(1.5)),
        ("letter", json!("ab")),
        ("colour", json!("green")),
        ("figures", json!([{"line": [1]}])),
        ("typo", json!(1)),
    ];
    let check = |(mut value, (field, wrong)): (Value, (&str, Value))| {
        prop_assert_eq!(&mirror(&value).done(), &value);
        value[field] = wrong;
        mirror(&value).failed(InvalidInput, &[field]);
        Ok(())
    };
    seeded(200).run(&(everything(), prop::sample::select(bad.to_vec())), check).unwrap();
}

#[tokio::test]
async fn err_is_a_tool_error_and_what_json_cannot_carry_is_refused() {
    let project = Project::new("", &["every_type"]);
    let host = project.host().await;
    let divide = |input| host.try_call("every_type_values_divide", input);
    assert_eq!(divide(json!({"a": 1, "b": 4})).await.done(), 0.25);
    divide(json!({"a": 2})).await.failed(ToolError, &[r#"{"circle":2.0}"#]);
    divide(json!({"a": 0, "b": 0})).await.failed(InvalidOutput, &["NaN"]);
    assert_eq!(host.try_call("every_type_values_nothing", json!({})).await.done(), json!(null));
}

#[test]
fn a_function_that_cannot_be_a_tool_is_skipped_with_the_reason() {
    let project = Project::new("", &["every_type"]);
    project
        .cli(&["inspect", "every_type"])
        .expect(0, &["peek: it takes or returns a resource", "[constructor]counter: it belongs to a resource"]);
}

fn assert_described(project: &Project) {
    let tools = project.json(&["list"]);
    assert_eq!(tools[1]["description"], "Returns all that it is given.");
    let fields = &tools[1]["inputSchema"]["properties"]["value"]["properties"];
    assert_eq!(fields["flag"]["description"], "Yes or no.");
    assert_eq!(fields["colour"]["description"], "A colour of light.\nred: The long waves.");
}

#[test]
fn descriptions_come_from_the_wit_file_beside_the_component() {
    let project = Project::new("", &["every_type"]);
    assert_eq!(project.json(&["list"])[1]["description"], "Calls the function `mirror`.");
    let as_windows_saves_it = format!("\u{feff}{}", include_str!("guests/wit/every-type.wit").replace('\n', "\r\n"));
    project.write("plugins/every_type.wit", as_windows_saves_it);
    assert_described(&project);
}

#[test]
fn descriptions_come_from_a_package_docs_section() {
    let mut resolve = wit_parser::Resolve::new();
    let package = resolve.push_str("every-type.wit", include_str!("guests/wit/every-type.wit")).unwrap();
    let section =
        [b"\x0cpackage-docs", &wit_parser::PackageMetadata::extract(&resolve, package).encode().unwrap()[..]].concat();
    let header = [0, section.len() as u8 | 0x80, (section.len() >> 7) as u8];
    let project = Project::empty();
    project.write(
        "plugins/every_type.wasm",
        [std::fs::read(guest("every_type")).unwrap(), header.into(), section].concat(),
    );
    assert_described(&project);
}
