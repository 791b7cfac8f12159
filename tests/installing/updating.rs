//! New versions, what they request, and the host that serves meanwhile.

use super::*;

#[test]
fn update_grants_nothing_unasked_and_never_what_was_turned_down() {
    let project = project_that_added(&requesting(json!({"messages": true})), &["--no-grant"]);
    project.cli(&["update"]).expect(0, &["p is up to date"]);
    let (before, second) = (table(&project, "p"), requesting(json!({"messages": true, "context": ["userId"]})));
    project.write("p.wasm", &second);
    let ran = project.cli(&["update", "p"]);
    ran.expect(2, &["beyond the old version:\n  read the context key \"userId\"\n", "--yes"]);
    assert_eq!(table(&project, "p"), before);
    project.cli(&["update", "p", "--yes"]).expect(0, &["witfold grant p --context userId"]);
    assert_eq!(table(&project, "p"), json!({"source": "./p.wasm", "sha256": sha256(&second)}));

    project.write("p.wasm", requesting(json!({"messages": true, "context": ["userId", "plan"]})));
    let grant = project.json(&["update", "--yes", "--grant"])["grant"].take();
    assert_eq!((&grant["context"], &grant["messages"]), (&json!(["plan"]), &json!(false)));
}

#[test]
fn update_says_beforehand_which_grants_become_live() {
    let (origin, private) = ("https://api.example.com", "https://api.example.com private");
    let cases = [
        ("workspace = 'write'", json!({"workspace": "read"}), json!({"workspace": "write"}), Some("write in")),
        ("workspace = 'read'", json!({"workspace": "read"}), json!({"workspace": "write"}), None),
        ("workspace = 'read'", json!({}), json!({"workspace": "write"}), Some("read /workspace")),
        ("calls = ['notes_*']", json!({}), json!({"calls": ["notes_add"]}), Some("call notes_*")),
        ("http = ['https://*']", json!({"http": [origin]}), json!({"http": ["*"]}), Some("https://*")),
        ("http = ['https://other.example.com']", json!({}), json!({"http": [origin]}), None),
        (&format!("http = ['{private}']"), json!({"http": [origin]}), json!({"http": [private]}), Some(private)),
    ];
    for (grant, old, new, live) in cases {
        let project = project_that_added(&requesting(old), &["--no-grant"]);
        append_policy(&project, grant);
        project.write("p.wasm", requesting(new));
        let ran = project.cli(&["update"]);
        let warning = ran.expect(2, &["requests beyond the old version"]).stderr.split_once("at once");
        assert_eq!(warning.is_some(), live.is_some(), "{grant}: {ran:?}");
        warning.inspect(|(_, grants)| assert_says(grants, live.as_slice()));
    }
}

#[test]
fn a_plugin_that_loses_its_manifest_is_said_to_get_the_whole_grant() {
    let project = project_that_added(&requesting(json!({"messages": true})), &[]);
    append_policy(&project, "workspace = 'write'");
    project.write("p.wasm", constant("get", 1));
    let ran = project.cli(&["update", "--yes", "--json"]);
    ran.expect(0, &["no manifest, unlike the old version"]);
    assert_eq!(ran.json()["live_at_once"], json!(["write in /workspace"]));
}

#[test]
fn one_failure_does_not_hold_up_the_other_plugins() {
    let project = project_that_added(&constant("get", 1), &[]);
    project.write("plugins/mine.wasm", constant("get", 9));
    project.write("q.wasm", constant("get", 1));
    project.cli(&["add", "q.wasm", "--yes"]).expect(0, &[]);
    project.write("p.wasm", "broken");
    project.write("q.wasm", constant("get", 2));
    // A recorded path starts at the project, wherever the command runs.
    let mut elsewhere = project.command(&["update", "--yes", "--dir", ".."]);
    Ran::of(elsewhere.current_dir(project.path("plugins")), "").expect(1, &["p was not updated", "q was updated"]);
    assert_gives(&project, "p_get", 1);
    assert_gives(&project, "q_get", 2);
    project.cli(&["update", "absent"]).expect(1, &["no such plugin"]);
    project.cli(&["update", "mine"]).expect(1, &["--from"]);
    project.cli(&["update", "mine", "--from", "q.wasm", "--yes", "--sha256", &"0".repeat(64)]).expect(1, &["0000"]);
    project.cli(&["update", "mine", "--from", "q.wasm", "--yes"]).expect(0, &[]);
    assert_eq!(table(&project, "mine"), table(&project, "q"));
}

#[test]
fn a_version_that_would_orphan_a_rule_is_refused() {
    let project = project_that_added(&constant("get", 1), &[]);
    append_policy(&project, "prefix = 'x'\n[tools.x_get]\napproval = false\n");
    project.write("p.wasm", constant("fetch", 2));
    project.cli(&["update", "--yes"]).expect(1, &["has no x_get", "x_fetch"]);
    assert_gives(&project, "x_get", 1);
}

#[test]
fn an_update_that_died_before_its_pin_leaves_the_old_version_and_can_be_run_again() {
    let project = project_that_added(&requesting(json!({"messages": true})), &[]);
    let (old, new) = (table(&project, "p"), requesting(json!({"messages": true, "workspace": "read"})));
    project.write("p.wasm", &new);
    project.write("plugins/p.wasm", &new);
    let ran = project.cli(&["inspect", "p", "--json"]);
    assert_eq!(ran.expect(1, &["pins", "still served"]).json()["sha256"], old["sha256"]);
    project.cli(&["call", "p_t"]).expect(0, &[]);
    assert_eq!(project.json(&["update", "--yes"])["new_requests"], json!(["read /workspace"]));
    assert_eq!(project.json(&["inspect", "p"])["sha256"], sha256(&new));
}

#[test]
fn update_brings_back_a_missing_file() {
    let project = project_that_added(&constant("get", 1), &[]);
    ["plugins", ".witfold"].iter().for_each(|folder| fs::remove_dir_all(project.path(folder)).unwrap());
    project.cli(&["update", "--yes"]).expect(0, &["not at hand"]);
    assert_gives(&project, "p_get", 1);
}

#[test]
fn update_warns_of_the_runs_that_wait_in_the_old_version() {
    let gated = |requests| Plugin { options: json!({"requireApproval": true}), requests, ..Plugin::default() }.build();
    let project = project_that_added(&gated(json!({})), &[]);
    project.cli(&["call", "p_t"]).expect(3, &[]);
    project.write("p.wasm", gated(json!({"messages": true})));
    project.cli(&["update"]).expect(2, &["fail when they are answered: 1"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_running_host_serves_every_call_throughout_updates() {
    let project = project_that_added(&constant("get", 0), &[]);
    let host = project.host().await;
    for version in 1..=4 {
        project.write("p.wasm", constant("get", version));
        let mut update = project.command(&["update", "--yes"]);
        let (update, began) = (std::thread::spawn(move || Ran::of(&mut update, "")), std::time::Instant::now());
        while host.try_call("p_get", json!({})).await.done() != version {
            assert_eq!(host.names().await, ["p_get"]);
            assert!(began.elapsed() < PATIENCE, "version {version} was never served");
            tokio::task::yield_now().await;
        }
        update.join().unwrap().expect(0, &["p was updated"]);
    }
    eventually("no problem is left", async || host.problems().is_empty()).await;
}
