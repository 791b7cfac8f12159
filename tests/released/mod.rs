//! Projects that released binaries wrote, as `write_project.py` had them do, open whole.

use crate::harness::*;
use serde_json::{Value, json};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

fn archives() -> Vec<PathBuf> {
    let files = fs::read_dir(repository().join("tests/released")).unwrap().map(|file| file.unwrap().path());
    let archives: Vec<_> = files.filter(|file| file.extension().is_some_and(|it| it == "xz")).collect();
    assert!(!archives.is_empty());
    archives
}

#[tokio::test(flavor = "multi_thread")]
async fn every_run_that_a_release_stored_finishes_and_nothing_else_is_lost() {
    for (archive, changes_key) in archives().into_iter().flat_map(|it| [(it.clone(), false), (it, true)]) {
        let mock = Mock::start(async |_| "").await;
        let (project, kept) = unpack(&archive, &mock);
        if changes_key {
            project.cli(&["key", "rotate"]).expect(0, &[]);
        }
        let server = Server::start(&project);
        let api = server.api(kept["token"].as_str().unwrap());
        check_runs_are_found(&api, &kept["runs"]["approval"]).await;
        finish_runs(&api, &kept["runs"]).await;
        check_ended_run(&project, &kept["runs"]["ended"]);
        check_each_effect_happened_once(&project);
        assert!(mock.received().is_empty());
        check_what_the_tenant_had_stored(&api, &mock).await;
        server.stop();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tenant_of_a_release_is_exported_and_deleted_whole() {
    for archive in archives() {
        let (project, _) = unpack(&archive, &Mock::start(async |_| "").await);
        project.cli(&["tenant", "export", "acme", "acme.tar"]).expect(0, &[]);
        let out = Unpacked::from(&project.path("acme.tar"));
        assert_eq!(out.records("memory"), [json!({"owner": null, "memory": "Likes tea."})]);
        assert!(out.records("indexed").iter().any(|it| it["content"] == "A walrus."));
        project.cli(&["tenant", "delete", "acme", "--yes"]).expect(0, &[]);
        for table in ["runs", "checkpoints", "memories", "search_wishes", "secrets", "tokens"] {
            assert_eq!(project.sql(&format!("SELECT COUNT(*) FROM {table}")), 0, "{table}");
        }
    }
}

/// Also returns what the project's user had kept: outcomes, a token and the address of a server.
fn unpack(archive: &Path, mock: &Mock) -> (Project, Value) {
    let (project, unpacked) = (Project::empty(), Unpacked::from(archive));
    let written = unpacked.path(if project.postgres_url().is_some() { "postgres" } else { "sqlite" });
    succeed(Command::new("cp").arg("-R").arg(written.join(".")).arg(project.dir()));
    if let Some(url) = project.postgres_url() {
        succeed(Command::new("psql").args([url, "--set=ON_ERROR_STOP=1", "--file=store.sql"]).current_dir(&written));
    }
    for plugin in fs::read_dir(unpacked.path("plugins")).unwrap().map(|file| file.unwrap().path()) {
        // Machine code is shared by file name, and today's guests have the plain ones.
        let name = plugin.file_stem().unwrap().to_str().unwrap();
        let renamed = unpacked.path(format!("{}-{name}.wasm", archive.file_stem().unwrap().display()));
        fs::copy(&plugin, &renamed).unwrap();
        project.install(name, &renamed);
    }
    // The old address loses its grant, so a request that was sent again would fail its run.
    let kept: Value = serde_json::from_str(&project.read("kept.json")).unwrap();
    let policy = project.read("witfold.toml").replace(kept["address"].as_str().unwrap(), &address(mock));
    project.write("witfold.toml", policy);
    (project, kept)
}

fn address(mock: &Mock) -> String {
    format!("127.0.0.1:{}", mock.port)
}

async fn check_runs_are_found(api: &Api, held: &Value) {
    let search = format!("/v1/runs?search={}", held["waiting"]["tool"].as_str().unwrap());
    let row = async || {
        let page = api.get(&search).await.expect(200, &[]);
        page["runs"].as_array().unwrap().iter().find(|row| row["run"] == held["run"]).cloned()
    };
    eventually("an old run was found by its tool", async || row().await.is_some()).await;
    assert_eq!(row().await.unwrap()["input_summary"], "n: 1");
}

async fn finish_runs(api: &Api, runs: &Value) {
    let answer = async |outcome: &Value, kind: &str, answer: Option<Value>| {
        let stored = api.get(&format!("/v1/runs/{}", outcome["run"].as_str().unwrap())).await.expect(200, &[]);
        assert_eq!((&stored["waiting"], &stored["waiting"]["kind"]), (&outcome["waiting"], &json!(kind)));
        match answer {
            Some(answer) => api.answer(outcome, "resume", json!({"answer": answer})).await.body,
            None => api.answer(outcome, "approve", json!({})).await.body,
        }
    };
    let (two, declined) = (json!({"n": 2}), json!({"declined": "not now"}));
    let approved = json!({"approved": true});
    for (name, kind, given, output) in [
        ("approval", "approval", None, json!({"n": 1})),
        ("input", "input", Some(two.clone()), json!([null, 201, 1, two, null])),
        ("question", "question", Some(json!({"name": "again"})), json!("hello again")),
        ("changes", "changes", None, json!("made")),
        ("nested_approval", "approval", None, json!([null, 1, null])),
        ("nested_question", "question", Some(two.clone()), json!([null, two, null])),
        ("nested_changes", "changes", None, json!([null, null, null])),
        ("asked_before", "question", Some(two.clone()), json!([null, {"n": 1}, declined, two, null])),
        ("interpreter", "input", Some(approved.clone()), approved.clone()),
    ] {
        let ended = answer(&runs[name], kind, given).await;
        assert_eq!((&ended["status"], &ended["output"]), (&json!("done"), &output), "{name}: {ended}");
    }

    let for_review = answer(&runs["staged"], "input", Some(json!({}))).await;
    assert_eq!(answer(&for_review, "changes", None).await["output"], "staged");

    let ended = answer(&runs["open_files"], "input", Some(json!(5))).await;
    let Some([.., nested, named, nameless, observed]) = ended["output"].as_array().map(Vec::as_slice) else {
        panic!("{ended}")
    };
    assert_eq!(json!([nested, named, nameless]), json!([[null, null, 5, null], "second", "nameless"]));
    // The clocks and the random number, as they were written then and as they are replayed now.
    assert_eq!(observed[0], observed[1]);
    assert_eq!(observed[0].as_str().unwrap().lines().count(), 1);
}

fn check_ended_run(project: &Project, ended: &Value) {
    let log = "/workspace/ended.log";
    let input = json!({"steps": [["all", [["append", log, "before "], ["echo", "once"], ["append", log, "after"]]]]});
    let retry = ["call", "steps_run", &input.to_string(), "--tenant=acme", "--idempotency-key=order-17"];
    assert_eq!(project.json(&retry), *ended);
    assert_eq!(project.json(&["runs", "show", ended["run"].as_str().unwrap()])["output"], json!([null, "once", null]));
}

fn check_each_effect_happened_once(project: &Project) {
    let read = |path: &str| project.read(&format!("workspaces/acme/{path}"));
    for log in ["input", "nested_approval", "nested_question", "nested_changes", "asked_before", "inner", "ended"] {
        assert_eq!(read(&format!("{log}.log")), "before after", "{log}");
    }
    for folder in ["changes", "staged", "inner"] {
        assert_eq!(read(&format!("{folder}/new.txt")), "staged", "{folder}");
    }
    assert_eq!(read("log"), "gated 1\n");
    assert_eq!(read("expenses.log"), "submitted \"desk\" 80\napproved \"desk\"\n");
}

async fn check_what_the_tenant_had_stored(api: &Api, mock: &Mock) {
    let output = async |tool, input| api.call(tool, input).await.expect(200, &[])["output"].take();
    let steps = json!({"steps": [["get", address(mock)], ["read", "/data/count"]]});
    assert_eq!(output("steps_run", steps).await, "1");
    assert_eq!(mock.received()[0].header("authorization"), "Bearer open sesame");

    let recall = json!({"input": {}, "agent": {"resourceId": "reader"}});
    assert_eq!(api.post("/v1/tools/get_working_memory/call", recall).await.body["output"]["memory"], "Likes tea.");

    let given = output("workspace_search", json!({"query": "walrus"})).await["results"][0].take();
    assert_eq!((&given["content"], &given["metadata"]), (&json!("A walrus."), &json!({"page": 7})));
    assert_eq!(output("workspace_search", json!({"query": "second"})).await["results"][0]["path"], "/open.txt");
}
