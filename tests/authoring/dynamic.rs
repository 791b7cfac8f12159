//! Dynamic tools in the Python and TypeScript SDKs.

use super::built::{call, failure, output, project_with, resume};
use crate::harness::assert_says;
use serde_json::json;

fn each_caller_gets_its_own_tools(fixture: &str, file: &str) {
    let project = project_with("[plugins.db]\nworkspace = 'write'\ncontext = ['tables']", &[("db", fixture)]);
    let orders = ["--tenant=acme", r#"--context-json={"tables":["orders"]}"#];
    assert_says(&project.cli(&["list", orders[0], orders[1]]).stdout, &["db_drop_orders", "Drops orders of acme."]);
    failure(call(&project, "db_drop_orders", json!({}), &["--tenant=acme"]), "not_found");
    failure(call(&project, "db_drop_orders", json!({"rows": "many"}), &orders), "invalid_input");

    let waiting = call(&project, "db_drop_orders", json!({}), &orders);
    assert_eq!(output(resume(&project, &waiting, json!(true))), json!({"table": "orders", "rows": 1, "agreed": true}));
    assert_eq!(project.read("workspaces/acme/asked"), "orders\n");

    let broken = r#"--context-json={"tables":["broken"]}"#;
    assert_says(&project.cli(&["list", broken]).stderr, &["the bug", file]);
    assert_eq!(output(call(&project, "db_ping", json!({}), &[broken])), "pong");
}

#[test]
fn python() {
    each_caller_gets_its_own_tools("dynamic-py", "plugin.py");
}

#[test]
fn typescript() {
    each_caller_gets_its_own_tools("dynamic-ts", "plugin.ts");
}

#[test]
fn a_plugin_without_them_does_not_export_the_interface() {
    let expected = [("behaviours-py", false), ("behaviours-ts", false), ("dynamic-py", true), ("dynamic-ts", true)];
    for (fixture, is_dynamic) in expected {
        let project = project_with("", &[("db", fixture)]);
        let component = std::fs::read(project.path("plugins/db.wasm")).unwrap();
        assert_eq!(String::from_utf8_lossy(&component).contains("witfold:tool/dynamic@"), is_dynamic, "{fixture}");
    }
}
