//! A running host follows its folder, and nothing broken displaces what works.

use crate::harness::wat::constant;
use crate::harness::*;
use serde_json::json;
use witfold::ErrorKind::{Denied, NotFound};
use witfold::{Host, Outcome};

async fn gives(host: &Host, tool: &str, value: u32) -> bool {
    matches!(host.try_call(tool, json!({})).await, Outcome::Done { output, .. } if output.value == value)
}

async fn reports(host: &Host, text: &str) {
    eventually(text, async || host.problems().iter().any(|problem| problem.to_string().contains(text))).await;
}

#[tokio::test]
async fn plugins_come_change_and_go() {
    let project = Project::empty();
    std::fs::remove_dir(project.path("plugins")).unwrap();
    let host = project.host().await;
    for value in [1, 2] {
        project.write("plugins/p.wasm", constant("get", value));
        eventually("the new version is served", async || gives(&host, "p_get", value).await).await;
    }
    std::fs::remove_file(project.path("plugins/p.wasm")).unwrap();
    eventually("it is gone", async || host.names().await.is_empty()).await;
    host.try_call("p_get", json!({})).await.failed(NotFound, &["no tool named"]);
}

#[tokio::test]
async fn a_half_copied_file_leaves_the_old_version_serving() {
    let (project, new) = (Project::empty(), constant("get", 2));
    project.write("plugins/p.wasm", constant("get", 1));
    let host = project.host().await;
    assert!(gives(&host, "p_get", 1).await);
    project.write("plugins/p.wasm", &new[..new.len() / 2]);
    reports(&host, "the version from before is still served").await;
    assert!(gives(&host, "p_get", 1).await);
    project.write("plugins/p.wasm", &new);
    eventually("the whole file is served", async || gives(&host, "p_get", 2).await).await;
    assert!(host.problems().is_empty());
}

#[tokio::test]
async fn a_broken_edit_keeps_the_policy_and_a_revocation_takes_effect() {
    let project = Project::new("[plugins.notes]\nworkspace = 'write'\n", &["notes"]);
    let host = project.host().await;
    project.write("witfold.toml", "[plugins.notes]\nworkspaec = 'read'\n");
    reports(&host, "line 2").await;
    host.try_call("notes_add", json!({"text": "kept"})).await.done();
    project.write("witfold.toml", "");
    eventually("the edit is taken", async || host.problems().is_empty()).await;
    host.try_call("notes_add", json!({"text": "refused"})).await.failed(Denied, &[]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_policy_that_an_editor_empties_for_a_moment_is_never_in_force() {
    let policy = "tools.p_get.enabled = false";
    let project = Project::new(policy, &[]);
    project.write("plugins/p.wasm", constant("get", 1));
    let host = project.host().await;
    for round in 0..200 {
        if round % 2 == 0 {
            project.write("witfold.toml", "")
        } else {
            std::fs::remove_file(project.path("witfold.toml")).unwrap()
        }
        std::thread::sleep(std::time::Duration::from_millis(3));
        project.write("witfold.toml", policy);
        host.try_call("p_get", json!({})).await.failed(NotFound, &["disabled"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_in_flight_finishes_after_its_plugin_is_removed() {
    let project = Project::new("", &["runaway"]);
    let host = project.host().await;
    let call = begin(&host, tenant("a"), "runaway_sleep", json!({"n": 1500})).await;
    std::fs::remove_file(project.path("plugins/runaway.wasm")).unwrap();
    eventually("it is gone", async || host.names().await.is_empty()).await;
    assert_eq!(call.await.unwrap().done(), "rested");
}

#[tokio::test]
async fn a_pin_keeps_its_version_serving_against_other_bytes() {
    let project = Project::empty();
    project.write("plugins/p.wasm", constant("get", 1));
    let digest = project.json(&["inspect", "p"])["sha256"].take();
    project.write("witfold.toml", format!("plugins.p.sha256 = {digest}"));
    let host = project.host().await;
    project.write("plugins/p.wasm", constant("get", 2));
    reports(&host, "pins").await;
    assert!(gives(&host, "p_get", 1).await);
    project.write("witfold.toml", format!("plugins.p.sha256 = '{}'", "0".repeat(64)));
    eventually("neither version is served", async || host.names().await.is_empty()).await;
}
