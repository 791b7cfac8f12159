//! `add`, `update` and `remove`. Every address here belongs to a server that the test started.

mod downloads;
mod registries;
mod removing;
mod updating;

use crate::harness::wat::{Plugin, constant};
use crate::harness::*;
use serde_json::{Value, json};
use std::fs;

fn requesting(requests: Value) -> Vec<u8> {
    Plugin { requests, ..Plugin::default() }.build()
}

/// A project that has added `p.wasm`, which stays as its source.
fn project_that_added(component: &[u8], flags: &[&str]) -> Project {
    let project = Project::empty();
    project.write("p.wasm", component);
    project.cli(&[&["add", "p.wasm", "--yes"], flags].concat()).expect(0, &["p was added"]);
    project
}

fn table(project: &Project, plugin: &str) -> Value {
    toml::from_str::<Value>(&project.read("witfold.toml")).unwrap()["plugins"][plugin].take()
}

fn append_policy(project: &Project, text: &str) {
    project.write("witfold.toml", project.read("witfold.toml") + text);
}

#[track_caller]
fn assert_untouched(project: &Project) {
    assert_eq!(fs::read_dir(project.path("plugins")).unwrap().count(), 0);
    assert_eq!(project.read("witfold.toml"), "");
}

#[track_caller]
fn assert_gives(project: &Project, tool: &str, value: u32) {
    assert_eq!(project.json(&["call", tool])["output"], value);
}

#[test]
fn add_shows_the_requests_and_then_grants_and_pins() {
    let (project, notes) = (Project::empty(), guest("notes"));
    let path = notes.to_str().unwrap();
    project.cli(&["add", path]).expect(2, &["notes_add", "write in /workspace", "--yes"]);
    assert_untouched(&project);
    let (added, digest) = (project.json(&["add", path, "--yes"]), sha256(&fs::read(path).unwrap()));
    assert_eq!((&added["status"], &added["new_requests"]), (&json!("added"), &json!(["write in /workspace"])));
    assert_eq!(table(&project, "notes"), json!({"source": path, "sha256": digest, "workspace": "write"}));
    project.cli(&["call", "notes_add", r#"{"text": "hi"}"#]).expect(0, &[]);
    assert_eq!(project.json(&["add", path])["status"], "unchanged");
}

#[test]
fn installing_and_granting_are_two_questions() {
    let project = Project::empty();
    project.write("p.wasm", requesting(json!({"messages": true})));
    on_a_terminal(&project, "add p.wasm", "n\n").expect(1, &["read the agent's messages", "Nothing was installed"]);
    assert_untouched(&project);
    on_a_terminal(&project, "add p.wasm", "y\nn\n").expect(0, &["witfold grant p --messages"]);
    on_a_terminal(&project, "add p.wasm --name q", "y\ny\n").expect(0, &[]);
    project.cli(&["add", "p.wasm", "--name", "r", "--yes", "--no-grant"]).expect(0, &[]);
    assert_eq!(["p", "q", "r"].map(|name| table(&project, name)["messages"].as_bool()), [None, Some(true), None]);
}

#[test]
fn a_plugin_that_requests_to_write_is_offered_review_first() {
    let project = Project::empty();
    project.write("p.wasm", requesting(json!({"workspace": "write"})));
    for (name, reply, granted) in [("a", "y", Some("review")), ("b", "w", Some("write")), ("c", "", None)] {
        let asked = on_a_terminal(&project, &format!("add p.wasm --name {name}"), &format!("y\n{reply}\n"));
        asked.expect(0, &["once the changes are approved", "[w] to let it write without review"]);
        assert_eq!(table(&project, name)["workspace"].as_str(), granted);
    }
}

#[test]
fn add_refuses_bad_input_and_changes_nothing() {
    let project = Project::empty();
    project.write("page.wasm", "<html>");
    project.write("p-1.0.wasm", constant("get", 1));
    let zeros = "0".repeat(64);
    let cases: [(&[&str], _, _); 9] = [
        (&["page.wasm"], 1, "would not load"),
        (&["tools/absent"], 1, "No such file"),
        (&["plugins"], 1, "not a regular file"),
        (&["p-1.0.wasm"], 2, "--name"),
        (&["p-1.0.wasm", "--name", "../p"], 2, "cannot be a name"),
        (&["p-1.0.wasm", "--name", "p", "--sha256", "abc"], 2, "64 hexadecimal"),
        (&["p-1.0.wasm", "--name", "p", "--sha256", &zeros], 1, "--sha256 says 0000"),
        (&["ftp://127.0.0.1/p.wasm"], 2, "not ftp://"),
        (&["oci://notes"], 2, "names no registry"),
    ];
    for (args, code, text) in cases {
        project.cli(&[&["add", "--yes"], args].concat()).expect(code, &[text]);
        assert_untouched(&project);
    }
    let digest = sha256(&constant("get", 1)).to_uppercase();
    project.cli(&["add", "p-1.0.wasm", "--name", "p", "--sha256", &digest, "--yes"]).expect(0, &["no manifest"]);
}

#[test]
fn add_neither_overwrites_a_plugin_nor_inherits_grants() {
    let project = Project::new("[plugins.gone]\nworkspace = 'write'\n", &[]);
    project.write("plugins/p.wasm", constant("get", 1));
    project.write("p.wasm", constant("get", 2));
    project.cli(&["add", "p.wasm", "--yes"]).expect(1, &["plugins/p.wasm exists", "witfold update p --from ./p.wasm"]);
    assert_gives(&project, "p_get", 1);
    project.cli(&["add", "p.wasm", "--name", "gone", "--yes"]).expect(1, &["inherit [plugins.gone]"]);
    assert!(!project.path("plugins/gone.wasm").exists());
}

#[test]
fn an_add_that_died_before_its_pin_can_be_run_again() {
    let (project, component) = (Project::empty(), constant("get", 1));
    project.write("p.wasm", &component);
    project.write("plugins/p.wasm", &component);
    project.cli(&["add", "p.wasm", "--yes"]).expect(0, &[]);
    assert_eq!(table(&project, "p"), json!({"source": "./p.wasm", "sha256": sha256(&component)}));
}

#[test]
fn grant_says_when_it_lowers_a_grant() {
    let project = project_that_added(&requesting(json!({"workspace": "write"})), &[]);
    project.cli(&["grant", "p", "--workspace", "read"]).expect(2, &["no longer write in /workspace"]);
    assert_eq!(table(&project, "p")["workspace"], "write");
}
