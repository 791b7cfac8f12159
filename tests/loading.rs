//! A file that cannot be served is reported with its cause, and stops no other plugin.

use crate::harness::wat::{Plugin, component, constant};
use crate::harness::*;
use serde_json::json;

#[track_caller]
fn reported(policy: &str, wasm: impl AsRef<[u8]>, texts: &[&str]) {
    let project = Project::new(policy, &[]);
    project.write("plugins/good.wasm", constant("get", 1));
    project.write("plugins/bad.wasm", wasm);
    project.cli(&["list"]).expect(0, &["good_get", "problem: plugins/bad.wasm"]).expect(0, texts);
    project.cli(&["call", "good_get"]).expect(0, &["1"]);
}

#[test]
fn a_file_that_is_no_component() {
    reported("", "<html>404</html>", &["not a WebAssembly component"]);
    reported("", "", &["not a WebAssembly component"]);
    reported("", ::wat::parse_str("(module)").unwrap(), &["core WebAssembly module", "wasm32-wasip2"]);
    reported("", &constant("get", 1)[..60], &["half copied"]);
    reported("", ::wat::parse_str("(component)").unwrap(), &["exports no function"]);
}

#[test]
fn a_component_that_needs_an_unknown_import() {
    let wit = "package lab:gpu; interface draw { dot: func(); } world w { import draw; export go: func(); }";
    let functions = r#"(import "lab:gpu/draw" "dot" (func $dot)) (func (export "go") (call $dot))"#;
    reported("", component(wit, functions), &["lab:gpu/draw", "does not offer"]);
}

#[test]
fn a_plugin_for_a_newer_contract() {
    for version in ["0.1.1", "0.2.0"] {
        reported(
            "",
            Plugin { version, ..Plugin::default() }.build(),
            &[&format!("witfold:tool@{version}"), "upgrade witfold"],
        );
    }
    reported("", Plugin { options: json!({"requireAproval": true}), ..Plugin::default() }.build(), &["requireAproval"]);
}

#[test]
fn a_describe_that_hangs_or_traps() {
    reported("", Plugin { prelude: "(loop (br 0))", ..Plugin::default() }.build(), &["`describe` did not return"]);
    reported(
        "",
        Plugin { prelude: "(unreachable)", ..Plugin::default() }.build(),
        &["`describe` failed, which its author must mend"],
    );
}

#[test]
fn a_schema_that_points_outside_itself_fetches_nothing() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let url = format!("http://{}/schema", server.local_addr().unwrap());
    for target in [&url, "file:///witfold.toml"] {
        let input_schema = json!({"type": "object", "properties": {"a": {"$ref": target}}});
        reported("", Plugin { input_schema, ..Plugin::default() }.build(), &[target, "points outside"]);
    }
    assert!(server.accept().is_err());
}

#[test]
fn a_schema_that_is_none_or_describes_no_object() {
    reported(
        "",
        Plugin { input_schema: json!({"type": "objetc"}), ..Plugin::default() }.build(),
        &["no valid JSON Schema"],
    );
    reported(
        "",
        Plugin { input_schema: json!({"type": "string"}), ..Plugin::default() }.build(),
        &["\"type\": \"object\""],
    );
}

#[test]
fn bytes_that_break_a_pin() {
    reported(&format!("plugins.bad.sha256 = '{}'", "0".repeat(64)), constant("get", 2), &["pins 0000"]);
}

#[test]
fn a_file_whose_name_cannot_be_a_tools() {
    let project = Project::empty();
    project.write("plugins/my tool (1).wasm", constant("get", 1));
    project.cli(&["list"]).expect(0, &["my tool (1)", "rename the file"]);
}

#[test]
fn compiling_is_bounded_in_time_and_in_memory() {
    for (setting, cause) in
        [("compile_time = '1ms'", "`compile_time`"), ("compile_memory = '1MiB'", "`compile_memory`")]
    {
        let project = Project::new(&format!("[host]\n{setting}"), &[]);
        project.write("plugins/notes.wasm", std::fs::read(guest("notes")).unwrap());
        project.cli(&["inspect", "notes"]).expect(1, &["does not load", cause]);
    }
}

#[tokio::test]
async fn compiled_code_is_cached_and_a_damaged_cache_heals() {
    let project = Project::empty();
    project.write("plugins/one.wasm", constant("get", 1));
    project.host().await.try_call("one_get", json!({})).await.done();
    let without_compiler = witfold::Host::builder(project.dir()).compiler("/nonexistent").open().await.unwrap();
    assert_eq!(without_compiler.try_call("one_get", json!({})).await.done(), 1);
    for extensions in [&["code"][..], &["code", "wasm"], &["code", "note", "wasm"]] {
        for file in std::fs::read_dir(project.path(".witfold/cache")).unwrap().map(|file| file.unwrap().path()) {
            if extensions.iter().any(|extension| file.extension().unwrap_or_default() == *extension) {
                std::fs::remove_file(&file).unwrap();
                std::fs::write(file, "damaged").unwrap();
            }
        }
        assert_eq!(project.host().await.try_call("one_get", json!({})).await.done(), 1, "{extensions:?}");
    }
}
