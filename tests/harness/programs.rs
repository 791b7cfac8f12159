//! Random programs for the guest `file_program`.

use proptest::prelude::*;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::Path;

pub const POLICY: &str = "[plugins.file_program]\nworkspace = 'write'\ncalls = ['file_program_run']\n";

// WASI's open flags, and its descriptor flags.
pub const CREATE: u8 = 1;
pub const TRUNCATE: u8 = 8;
pub const READ: u8 = 1;
pub const WRITE: u8 = 2;

pub fn open(path: &str, how: u8, flags: u8) -> Value {
    json!({"Open": [0, path, how, flags]})
}

/// Few names, so that operations meet.
fn path() -> impl Strategy<Value = &'static str> + Clone {
    let usual = prop::sample::select(&["a", "b", "d", "e", "d/a", "d/e", "e/a"][..]);
    let odd = prop::sample::select(
        &["", ".", "..", "../a", "/a", "a/", "d/", "d/.", "d/..", "d/../a", "d//a", "./b", "é b"][..],
    );
    prop_oneof![6 => usual, 1 => odd]
}

pub fn file_op() -> impl Strategy<Value = Value> {
    let folder = || prop_oneof![5 => Just(0usize), 1 => 0..4usize];
    let (file, offset, text) = (|| 0..6usize, || 0..12u64, || "[a-z]{1,6}");
    let how = prop_oneof![4 => Just(CREATE), 3 => Just(0), 2 => Just(CREATE | TRUNCATE), 2 => 0..16u8];
    let flags = prop_oneof![3 => Just(READ | WRITE), 1 => 0..4u8];
    prop_oneof![
        6 => (folder(), path(), how, flags).prop_map(|it| json!({"Open": it})),
        1 => file().prop_map(|it| json!({"Close": it})),
        2 => (file(), offset(), 0..20u64).prop_map(|it| json!({"Read": it})),
        2 => (file(), offset()).prop_map(|it| json!({"ReadStream": it})),
        2 => (file(), offset(), text()).prop_map(|it| json!({"Write": it})),
        2 => (file(), offset(), text()).prop_map(|it| json!({"WriteStream": it})),
        2 => (file(), text()).prop_map(|it| json!({"Append": it})),
        1 => (file(), offset()).prop_map(|it| json!({"Resize": it})),
        1 => file().prop_map(|it| json!({"Stat": it})),
        1 => (folder(), path()).prop_map(|it| json!({"StatAt": it})),
        1 => (folder(), path()).prop_map(|it| json!({"Touch": it})),
        1 => folder().prop_map(|it| json!({"List": it})),
        3 => (folder(), path()).prop_map(|it| json!({"MakeFolder": it})),
        1 => (folder(), path()).prop_map(|it| json!({"RemoveFolder": it})),
        2 => (folder(), path()).prop_map(|it| json!({"Remove": it})),
        3 => (folder(), path(), folder(), path()).prop_map(|it| json!({"Rename": it})),
    ]
}

/// Every file's contents, and `None` for every folder.
pub fn tree(root: &Path) -> BTreeMap<String, Option<Vec<u8>>> {
    let entries = walkdir::WalkDir::new(root).min_depth(1).into_iter().flatten();
    entries
        .map(|it| (it.path().strip_prefix(root).unwrap().display().to_string(), std::fs::read(it.path()).ok()))
        .collect()
}

/// A rename can be wrong at both ends, and POSIX does not say which error comes first.
pub fn are_alike(op: &Value, result: &Value, expected: &Value) -> bool {
    let is_odd = |path: &Value| path.as_str().is_some_and(|path| path.is_empty() || path.contains(['.', '/']));
    let is_odd_rename = op["Rename"].as_array().is_some_and(|parts| parts.iter().any(is_odd));
    result == expected || is_odd_rename && result.get("error").and(expected.get("error")).is_some()
}
