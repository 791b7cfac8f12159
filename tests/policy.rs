//! The policy is read as people save it, names its faults, and fails closed.

use crate::harness::wat::constant;
use crate::harness::*;
use serde_json::json;
use witfold::ErrorKind::NotFound;

#[test]
fn a_wrong_policy_is_an_error_that_names_the_place() {
    let cases = [
        ("\n\n[limits]\ntiem = '1s'", &["line 4", "tiem"][..]),
        ("[plugins.p]\nworkspace = 'all'", &["line 2", "read", "write"]),
        ("[limits]\ntime = 30", &["line 2", "duration"]),
        ("[limits]\ntime = '1000years'", &["ten years"]),
        ("[limits]\nmemory = 'lots'", &["line 2"]),
        ("[host]\ncalls = 0", &["line 2"]),
        ("[tools.t]\napproval = 'input.n >'", &["line 2", "CEL"]),
        ("[tools.t]\napproval = 'false'", &["without quotes"]),
        ("plugins.p.calls = ['*']", &["[plugins.p]", "PLUGIN_*"]),
        ("plugins.p.mounts = [{ path = 'x', at = '/data' }]", &["/data", "taken"]),
        ("plugins.p.mounts = [{ path = '~/x', at = '/x' }]", &["must be absolute"]),
        ("workspace.root = 'w/{tennant}'", &["{tenant}"]),
        ("[plugins.p]\nworkspace = “write”", &["line 2"]),
    ];
    for (policy, texts) in cases {
        Project::new(policy, &[]).cli(&["list"]).expect(2, &["witfold.toml"]).expect(2, texts);
    }
}

#[test]
fn a_policy_that_cannot_be_read_is_not_an_empty_one() {
    let project = Project::empty();
    std::os::unix::fs::symlink("moved.toml", project.path("witfold.toml")).unwrap();
    project.cli(&["list"]).expect(2, &["witfold.toml"]);
    project.write("moved.toml", b"\xff\xfe[\0l\0");
    project.cli(&["list"]).expect(2, &["witfold.toml", "UTF-8"]);
}

#[test]
fn a_policy_with_a_bom_and_crlf_is_read_and_edited_in_kind() {
    let project = Project::new("\u{feff}# café\r\n[plugins.notes]\r\nworkspace = \"read\" # why\r\n", &["notes"]);
    project.cli(&["call", "notes_list"]).expect(0, &[]);
    project.cli(&["grant", "notes", "--yes"]).expect(0, &[]);
    assert_eq!(
        project.read("witfold.toml").trim_start_matches('\u{feff}'),
        "# café\r\n[plugins.notes]\r\nworkspace = \"write\" # why\r\n"
    );
}

#[tokio::test]
async fn a_rule_for_no_tool_withholds_the_plugin_that_it_points_at() {
    let project = Project::new("tools.notes_remove.approval = true\ntools.notes_x_get.enabled = true", &[]);
    project.write("plugins/notes.wasm", constant("erase", 1));
    project.write("plugins/notes_x.wasm", constant("get", 1));
    let host = project.host().await;
    assert_eq!(host.names().await, ["notes_x_get"]);
    host.try_call("notes_erase", json!({})).await.failed(NotFound, &["[tools.notes_remove]", "names no tool"]);
    assert_eq!(host.problems()[0].plugin.as_deref(), Some("notes"));
}

#[tokio::test]
async fn changing_a_prefix_sheds_no_approval() {
    for prefix in ["", "other"] {
        let project =
            Project::new(&format!("plugins.notes.prefix = '{prefix}'\ntools.notes_erase.approval = true"), &[]);
        project.write("plugins/notes.wasm", constant("erase", 1));
        assert!(project.host().await.names().await.is_empty());
    }
}

#[tokio::test]
async fn a_clash_names_both_sides_and_only_a_built_in_keeps_the_name() {
    let project = Project::new("plugins = { a.prefix = '', b.prefix = '', c.prefix = '', run.prefix = 'run' }", &[]);
    for (plugin, function) in [("a", "get"), ("b", "get"), ("c", "mine"), ("run", "status")] {
        project.write(&format!("plugins/{plugin}.wasm"), constant(function, 1));
    }
    let host = project.host().await;
    assert_eq!(host.names().await, ["mine"]);
    host.try_call("get", json!({})).await.failed(NotFound, &["the plugin a and the plugin b"]);
    host.try_call("run_status", json!({})).await.failed(witfold::ErrorKind::InvalidInput, &["run"]);
    assert_says(&host.plugin("run").await.unwrap().problems[0], &["a built-in and the plugin run"]);
}

#[tokio::test]
async fn a_name_that_is_too_long_or_mistyped_gets_advice() {
    let (project, long) = (Project::empty(), "p".repeat(62));
    project.write(&format!("plugins/{long}.wasm"), constant("get", 1));
    project.write("plugins/notes.wasm", constant("erase", 1));
    let host = project.host().await;
    host.try_call(&format!("{long}_get"), json!({})).await.failed(NotFound, &["shorter `prefix`"]);
    for guess in ["notes_erace", "erase"] {
        host.try_call(guess, json!({})).await.failed(NotFound, &["did you mean notes_erase?"]);
    }
}
