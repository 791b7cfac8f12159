//! What only one language's SDK has to get right.

use super::built::{call, failure, output, project_with};
use crate::harness::assert_says;
use serde_json::json;

#[test]
fn python_imports_dependencies_and_its_library_inside_a_function() {
    let project = project_with("", &[("sdk", "behaviours-py")]);
    assert_eq!(output(call(&project, "sdk_late_imports", json!({}), &[])), json!(["octopi", "2020-05-03", 233]));
}

#[test]
fn typescript_has_the_file_functions_of_node_and_closes_what_they_open() {
    let project = project_with("[plugins.sdk]\nworkspace = 'write'", &[("sdk", "behaviours-ts")]);
    let expected = json!({
        "listed": ["b", "b/big", "copy", "moved"],
        "folders": [true, false, false],
        "sizes": [3 << 20, 4000],
        "codes": ["ENOENT", "EEXIST"],
        "isLeft": false,
    });
    assert_eq!(output(call(&project, "sdk_files", json!({}), &[])), expected);
}

#[test]
fn typescript_applies_the_rules_of_zod_that_json_schema_cannot_hold() {
    let project = project_with("", &[("sdk", "behaviours-ts")]);
    let refined = |word| call(&project, "sdk_refined", json!({"word": word}), &[]);
    assert_eq!(output(refined("even")), json!({"length": 4}));
    assert_says(&failure(refined("no"), "tool_error"), &["input", "word: anything but no"]);
    assert_says(&failure(refined("odd"), "tool_error"), &["output", "length: must be even"]);
}

#[test]
fn c_reads_json_with_spaces_nesting_and_every_escape() {
    let project = project_with("", &[("sdk", "behaviours-c")]);
    let third = |text: &str| output(call(&project, "sdk_unescape", json!({"text": text}), &[]));
    let text =
        r#" { "a\"]" : {"list": [0]} , "l\u0069st" : [ ["]"] , -1e3 , "\u00e9\u8a9e\ud83e\udd80\/\b\f\n\r\t\\" ] } "#;
    assert_eq!(third(text), "é語🦀/\u{8}\u{c}\n\r\t\\");
    for without_one in [r#"{"list": [1, 2]}"#, r#"{"list": [1, 2, 3]}"#, r#"{"list": [[1, "#, "[]", ""] {
        assert_eq!(third(without_one), json!(null), "{without_one}");
    }
}
