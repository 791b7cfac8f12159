//! A WASI command is a tool, as a component or as a preview 1 module.

use crate::harness::*;
use serde_json::json;
use witfold::ErrorKind::Limit;

#[tokio::test]
async fn a_command_gets_arguments_input_and_the_workspace_as_its_folder() {
    let project = Project::new(
        "[plugins.command]\nworkspace = 'read'\ndescription = 'Joins files.'\nlimits.output = '1KiB'",
        &["command"],
    );
    project.write("workspaces/default/a b", "café");
    let host = project.host().await;
    assert_eq!(host.list().await[0].description, "Joins files.");
    let output = host.try_call("command_run", json!({"args": ["a b", "/workspace/a b"], "stdin": "in "})).await.done();
    assert_eq!(output, json!({"stdout": "in cafécafé", "stderr": "", "exit_code": 0}));
    host.try_call("command_run", json!({"stdin": "x".repeat(2000)})).await.failed(Limit, &["what the program printed"]);
}

#[tokio::test]
async fn a_command_that_fails_after_a_refusal_is_told_the_remedy() {
    let project = Project::new("", &["command"]);
    let output = project.host().await.try_call("command_run", json!({"args": ["file"]})).await.done();
    assert_eq!(output["exit_code"], 1);
    assert_says(output["stderr"].as_str().unwrap(), &["file: ", "`witfold grant command --workspace read`"]);
}

#[tokio::test]
async fn a_preview_1_module_is_adapted_and_keeps_its_exit_code() {
    let module = r#"(module
        (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
        (memory (export "memory") 1)
        (data (i32.const 0) "\10\00\00\00\02\00\00\00") (data (i32.const 16) "hi")
        (func (export "_start")
            (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))
            (call $exit (i32.const 7))))"#;
    let project = Project::empty();
    project.write("plugins/old.wasm", ::wat::parse_str(module).unwrap());
    assert_eq!(
        project.host().await.try_call("old_run", json!({})).await.done(),
        json!({"stdout": "hi", "stderr": "", "exit_code": 7})
    );
}
