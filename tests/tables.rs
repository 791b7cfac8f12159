//! A function table that core modules share is filled lazily where that is safe, and no guest can tell.

use crate::harness::*;

/// Linked as Python is: `main` owns the table, and libraries fill it from offsets that they import.
/// Slot 1 is `early`'s, 10 to 1009 are `first`'s, 1010 to 2009 are `second`'s, and the rest are null.
/// Only `first`'s become lazy.
fn linked() -> String {
    let library = |name: &str, number: u32| {
        let padding = "$number ".repeat(996);
        format!(
            r#"(core module ${name}
                (import "env" "table" (table 0 funcref))
                (import "env" "{name}" (global $base i32))
                (import "early" "seven" (func $seven (param i32) (result i32)))
                (func $number (param i32) (result i32) (i32.add (local.get 0) (i32.const {number})))
                (func $relay (param i32) (result i32)
                    (call_indirect (param i32) (result i32) (i32.const 1) (local.get 0)))
                (func $subtract (param i64 f64) (result i32)
                    (i32.sub (i32.wrap_i64 (local.get 0)) (i32.trunc_f64_s (local.get 1))))
                (elem (global.get $base) func $number $relay $seven $subtract {padding})
                (;{name};))
            (core instance (instantiate ${name} (with "env" (instance $main)) (with "early" (instance $early))))"#
        )
    };
    let (first, second) = (library("first", 100), library("second", 200));
    format!(
        r#"(component
            (core module $main
                (table (export "table") 2020 funcref)
                (global (export "first") i32 (i32.const 10))
                (global (export "second") i32 (i32.const 1010)))
            (core instance $main (instantiate $main))
            (core module $early
                (import "env" "table" (table 0 funcref))
                (func $seven (export "seven") (param i32) (result i32) (i32.const 7))
                (elem (i32.const 1) func $seven)
                (func (export "twice") (param $slot i32) (param $value i32) (result i32)
                    (;before a call;)
                    (drop (call_indirect (param i32) (result i32) (local.get $value) (local.get $slot)))
                    (call_indirect (param i32) (result i32) (local.get $value) (local.get $slot)))
                (func (export "mixed") (param $slot i32) (result i32)
                    (call_indirect (param i64 f64) (result i32) (i64.const 50) (f64.const 8) (local.get $slot)))
                (;early;))
            (core instance $early (instantiate $early (with "env" (instance $main))))
            {first} {second} (;component;)
            (func (export "twice") (param "slot" u32) (param "value" u32) (result u32)
                (canon lift (core func $early "twice")))
            (func (export "mixed") (param "slot" u32) (result u32) (canon lift (core func $early "mixed"))))"#
    )
}

fn project_with(component: &str) -> Project {
    let project = Project::new("", &[]);
    project.write("plugins/linked.wasm", ::wat::parse_str(component).unwrap());
    project
}

fn call(project: &Project, slot: u32, value: u32) -> Ran {
    project.cli(&["call", "linked_twice", &format!(r#"{{"slot": {slot}, "value": {value}}}"#)])
}

/// Machine code keeps the names of imports.
fn is_lazy(project: &Project) -> bool {
    !project.files_holding("witfold:filler").is_empty()
}

#[test]
fn modules_call_each_other_through_a_lazy_table() {
    let project = project_with(&linked());
    let direct = [(1, 0, 7), (10, 5, 105), (12, 0, 7), (1009, 5, 105), (1010, 5, 205), (2009, 5, 205)];
    let relayed = [(11, 1, 7), (11, 14, 101), (11, 1010, 201), (1011, 10, 101)];
    for (slot, value, result) in direct.into_iter().chain(relayed) {
        assert_eq!(call(&project, slot, value).json(), result, "slot {slot} with {value}");
    }
    assert_eq!(project.cli(&["call", "linked_mixed", r#"{"slot": 13}"#]).json(), 42);
    assert!(is_lazy(&project));
}

#[test]
fn bad_calls_through_a_lazy_table_still_trap() {
    let project = project_with(&linked());
    for (slot, trap) in [(9, "uninitialized"), (2010, "uninitialized"), (13, "type mismatch"), (2020, "out of bounds")]
    {
        call(&project, slot, 0).expect(1, &["crashed", trap]);
        call(&project, 11, slot).expect(1, &["crashed", trap]);
    }
    assert!(is_lazy(&project));
}

#[test]
fn a_slot_is_null_until_its_library_is_instantiated() {
    let too_soon = "(func $start (drop (call_indirect (param i32) (result i32) (i32.const 0) (i32.const 10))))
        (start $start)";
    let project = project_with(&linked().replace("(;early;)", too_soon));
    call(&project, 1, 0).expect(1, &["uninitialized"]);
    assert!(is_lazy(&project));
}

#[test]
fn a_table_is_left_alone_where_a_guest_could_tell() {
    let again =
        r#"(core instance (instantiate $first (with "env" (instance $main)) (with "early" (instance $early))))"#;
    let nested = "(component (core module $inner) (core instance (instantiate $inner)))";
    let overwrite = "(table.set (i32.const 10) (ref.func $seven))";
    let copy = "(table.copy (i32.const 10) (i32.const 1010) (i32.const 1))";
    for (place, change, result) in [
        ("(;before a call;)", overwrite, 7),
        ("(;before a call;)", copy, 200),
        ("(;early;)", "(elem (i32.const 10) func $seven)", 100),
        ("(;second;)", "(elem (i32.const 10) func $seven)", 7),
        ("(;second;)", "(elem (offset (i32.sub (global.get $base) (i32.const 1000))) func $seven)", 7),
        ("(;first;)", "(table 1 funcref)", 100),
        ("(;component;)", "(alias outer 0 0 (core module))", 100),
        ("(;component;)", again, 100),
        ("(;component;)", nested, 100),
    ] {
        let project = project_with(&linked().replace(place, change));
        assert_eq!(call(&project, 10, 0).json(), result, "{change}");
        assert!(!is_lazy(&project), "{change}");
    }
}

#[test]
fn a_segment_that_does_not_fit_still_traps() {
    let project = project_with(&linked().replace("2020 funcref", "1009 funcref"));
    call(&project, 1, 0).expect(1, &["out of bounds"]);
    assert!(!is_lazy(&project));
}
