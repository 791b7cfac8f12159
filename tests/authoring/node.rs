//! TypeScript gives what Node gives.

use super::built::{built, call, failure, output, project_with};
use crate::harness::{Mock, Project, Received, assert_says, repository, rounds};
use axum::http::{StatusCode, header};
use serde_json::{Map, Value, json};
use std::process::Command;
use std::time::Duration;

/// Answers with what it was sent.
async fn mirror() -> Mock {
    Mock::start(async |request: Received| {
        let status = match request.path.as_str() {
            "/missing" => StatusCode::NOT_FOUND,
            "/moved" => StatusCode::FOUND,
            _ => StatusCode::OK,
        };
        if request.path == "/slow" {
            tokio::time::sleep(Duration::from_secs(5)).await;
        }
        let sent = json!({"path": request.path, "query": request.query, "body": request.body});
        (status, [(header::LOCATION, "/")], axum::Json(sent))
    })
    .await
}

fn project_for(fixture: &str, server: &Mock) -> Project {
    project_with(&format!("[plugins.sdk]\nworkspace = 'write'\nhttp = ['{}']", server.url), &[("sdk", fixture)])
}

/// What each of a fixture's cases gives outside the sandbox.
fn in_node(fixture: &str, url: &str) -> Map<String, Value> {
    let printed = |command: &mut Command| {
        let ran = command.output().unwrap();
        assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
        String::from_utf8(ran.stdout).unwrap()
    };
    let programs = printed(Command::new(repository().join("scripts/find-program")).arg("node"));
    let folder = tempfile::tempdir().unwrap();
    let mut node = Command::new(format!("{}/node", programs.trim()));
    node.arg(repository().join("tests/authoring/fixtures/run-cases.mjs"));
    node.arg(built(fixture).join(fixture).join("cases.ts")).arg(url);
    serde_json::from_str(&printed(node.current_dir(&folder).envs([("TZ", "UTC"), ("LC_ALL", "en_US")]))).unwrap()
}

/// `failing` names the cases that the docs list as not working.
async fn gives_what_node_gives(fixture: &str, failing: &[&str]) {
    let server = mirror().await;
    let (project, expected) = (project_for(fixture, &server), in_node(fixture, &server.url));
    assert_eq!(output(call(&project, "sdk_run", json!({}), &[])).as_array().unwrap().len(), expected.len());
    let differences = expected.iter().filter_map(|(name, in_node)| {
        let outcome = call(&project, "sdk_run", json!({"name": name, "url": server.url}), &[]);
        let is_as_documented = if failing.contains(&name.as_str()) {
            outcome["status"] == "failed"
        } else {
            outcome["output"] == *in_node
        };
        (!is_as_documented).then(|| format!("{name}:\n  Node: {in_node}\n  here: {outcome}\n"))
    });
    let differences: String = differences.collect();
    assert!(differences.is_empty(), "{differences}");
}

#[tokio::test(flavor = "multi_thread")]
async fn intl_unicode_modules_and_a_few_packages_give_what_node_gives() {
    gives_what_node_gives("node-ts", &[]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn with_full_all_packages_give_what_node_gives() {
    for _ in 0..rounds(0, 1) {
        gives_what_node_gives("packages-ts", &["exceljs", "qrcode"]).await;
    }
}

#[test]
fn a_locale_that_the_plugin_lacks_throws() {
    let project = project_with("", &[("sdk", "node-ts")]);
    let format = |locale: &str, how: &str| call(&project, "sdk_format", json!({"locale": locale, "how": how}), &[]);
    assert_eq!(output(format("de-DE", "number")), "1.234,5");
    assert_eq!(output(format("fr-CA", "date")), "1970-01-01");
    for how in ["number", "date", "order"] {
        // German is there, and Swiss German differs from it.
        assert_says(&failure(format("de-CH", how), "tool_error"), &["RangeError", "locale de-CH", "package.json"]);
    }
    for (locale, how) in [("en-US", "calendar"), ("th", "date"), ("en-US-u-nu-latn-ca-buddhist", "date")] {
        assert_says(&failure(format(locale, how), "tool_error"), &["RangeError", "gregory, and not buddhist"]);
    }
}

#[test]
fn a_plugin_does_not_tell_where_the_toolchain_is() {
    let plugin = std::fs::read(built("node-ts").join("plugins/node-ts.wasm")).unwrap();
    let text = String::from_utf8_lossy(&plugin);
    assert!(text.contains("toolchain/node_modules/buffer/"));
    assert!(!text.contains("witfold/toolchains"));
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_has_an_effect_after_an_unhandled_rejection() {
    let server = mirror().await;
    let project = project_for("node-ts", &server);
    for (awaits, requests) in [("request", 0), ("file", 0), ("approver", 0), ("body", 1)] {
        let outcome = call(&project, "sdk_doomed", json!({"awaits": awaits, "url": server.url}), &[]);
        assert_says(&failure(outcome, "tool_error"), &["nobody waited"]);
        assert_eq!(server.received().len(), requests, "{awaits}");
        assert!(!project.path("workspaces/default/late.txt").exists(), "{awaits}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn work_that_nobody_waits_for_is_finished_or_fails_the_call() {
    let server = mirror().await;
    let project = project_for("node-ts", &server);
    let stray = |name: &str| call(&project, "sdk_stray", json!({"name": name, "url": server.url}), &[]);
    assert_says(&failure(stray("rejection"), "tool_error"), &["nobody waited", "(plugin.ts:"]);
    assert_says(&failure(stray("timer"), "tool_error"), &["SyntaxError", "(plugin.ts:"]);
    for harmless in ["handled", "unref"] {
        assert_eq!(output(stray(harmless)), "returned");
    }
    for (name, written) in [("write", "written"), ("request", "\"path\":\"/\"")] {
        assert_eq!(output(stray(name)), "returned");
        assert_says(&project.read("workspaces/default/late.txt"), &[written]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_fetch_gives_the_hosts_reason() {
    let (granted, other) = (mirror().await, mirror().await);
    let caught = output(call(&project_for("node-ts", &granted), "sdk_reason", json!({"url": other.url}), &[]));
    assert_eq!(caught[0], "TypeError");
    assert_says(caught[1].as_str().unwrap(), &["witfold grant sdk --http"]);
}
