//! From a call with changes to its answer.

use super::*;
use crate::harness::programs::READ;
use crate::harness::*;
use witfold::ErrorKind::{Declined, Denied, Expired, InvalidInput, Limit, Timeout, ToolError};
use witfold::{Answer, NotShown, WaitKind};

#[tokio::test]
async fn a_person_sees_the_exact_changes_and_nobody_else_does_until_then() {
    let files = [("notes.md", "one\ntwo\n"), ("old/a.txt", "a\n"), ("gone.txt", "bye\n"), ("photo.png", "\0\0")];
    let project =
        project("http = ['https://api.example.com']\n[workspace]\n[search]\nauto_index = [{ path = '/' }]\n", &files);
    project.write(&format!("{ROOT}/large.log"), "x\n".repeat(200_000));
    let (host, before) = (project.host().await, tree(&project));
    let moves = vec![json!({"Rename": [0, "old", 0, "new"]})];
    let ops = [
        write("notes.md", "one\nzeppelin\u{1b}[2J\n"),
        moves,
        remove("gone.txt"),
        remove("photo.png"),
        remove("large.log"),
    ];
    let wait = run(&host, &ops).await.waiting();
    let changes = wait.changes().unwrap();
    assert_eq!(
        (wait.kind, changes.created, changes.modified, changes.deleted, changes.moved),
        (WaitKind::Changes, 1, 1, 4, 1)
    );
    assert_says(
        &changes.diff,
        &["--- a/notes.md\n+++ b/notes.md\n@@ -1,2 +1,2 @@\n one\n-two\n+zeppelin", "+++ /dev/null", "-bye"],
    );
    let not_shown = |path: &str| changes.files.iter().find(|file| file.path == path).unwrap().not_shown;
    assert_eq!([not_shown("/photo.png"), not_shown("/large.log")], [Some(NotShown::Binary), Some(NotShown::Large)]);
    let shown = project.cli(&["runs", "show", &wait.id]);
    shown.expect(
        0,
        &[
            "moved    /new/a.txt, from /old/a.txt",
            "+zeppelin\\u001b",
            "call file_program_run",
            "/data",
            "witfold approve",
        ],
    );
    // It was granted, but the plugin does not request it.
    assert!(!shown.stdout.contains("api.example.com"));

    let found = async || host.try_call("workspace_search", json!({"query": "zeppelin"})).await.done()["total"].clone();
    assert_eq!((tree(&project), found().await), (before, json!(0)));
    answer_refused(&host, &wait, Answer::Resume(json!({})), InvalidInput, &["approve or decline"]).await;
    project.cli(&["approve", &wait.id]).expect(0, &[]);
    assert_eq!(tree(&project).keys().collect::<Vec<_>>(), ["new", "new/a.txt", "notes.md"]);
    assert_eq!(found().await, 1);
    assert_no_drafts(&project);
}

#[tokio::test]
async fn git_can_apply_the_diff() {
    let files = [("crlf", "a\r\nb\r\n"), ("mac", "a\rb\r"), ("unended", "a"), ("gone", "--- a/x\n")];
    let (project, copy) = (project("", &files), project("", &files));
    let ops = [
        write("crlf", "a\r\nc\r\n"),
        write("mac", "a\rc\r"),
        write("unended", "a\nb"),
        write("new", "+\n"),
        remove("gone"),
    ];
    let host = project.host().await;
    let wait = run(&host, &ops).await.waiting();
    copy.write("changes.diff", wait.changes().unwrap().diff);
    let mut git = std::process::Command::new("git");
    succeed(git.current_dir(copy.path(ROOT)).env("GIT_DIR", "none").arg("apply").arg(copy.path("changes.diff")));
    host.reply(&wait, Answer::Approve).await.done();
    assert_eq!(tree(&project), tree(&copy));
}

#[tokio::test]
async fn a_call_that_changes_nothing_in_the_end_is_simply_done() {
    let project = project("", &[("a", "same")]);
    let there_and_back =
        vec![json!({"Rename": [0, "a", 0, "b"]}), json!({"Rename": [0, "b", 0, "a"]}), json!({"Touch": [0, "a"]})];
    let host = project.host().await;
    for ops in [
        vec![vec![open("a", 0, READ | WRITE)]],
        vec![write("a", "same")],
        vec![write("t", "x"), remove("t")],
        vec![there_and_back],
    ] {
        run(&host, &ops).await.done();
    }
    assert_no_drafts(&project);
}

#[tokio::test]
async fn a_call_that_does_not_end_approved_leaves_the_workspace_as_it_was() {
    let project = project("limits = { time = '1s' }\n[runs]\nexpire = '2s'\n", &[("a", "old")]);
    let (host, before, changes) = (project.host().await, tree(&project), [write("b", "new"), remove("a")].concat());
    run(&host, &[changes.clone(), remove("none"), vec![json!("Require")]]).await.failed(ToolError, &[]);
    run(&host, &[changes.clone(), vec![json!({"Sleep": 5000})]]).await.failed(Timeout, &[]);
    let changes = [changes];
    host.reply(&run(&host, &changes).await.waiting(), Answer::Decline(None)).await.failed(Declined, &[]);
    host.cancel(run(&host, &changes).await.run()).await.unwrap();
    let wait = run(&host, &changes).await.waiting();
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    answer_refused(&host, &wait, Answer::Approve, Expired, &[]).await;
    assert_eq!(tree(&project), before);
    assert_no_drafts(&project);
}

#[tokio::test]
async fn a_rule_lets_harmless_changes_through_and_leaves_the_rest_to_a_person() {
    let rule = "auto_apply = \"changes.deleted == 0 && changes.bytes < 10 && changes.paths.all(p, p.startsWith('/drafts/'))\"\n";
    let project = project(rule, &[("secret", "s")]);
    let (host, folder) = (project.host().await, vec![json!({"MakeFolder": [0, "drafts"]})]);
    run(&host, &[folder, write("drafts/a", "short")]).await.done();
    assert_eq!(project.read(&format!("{ROOT}/drafts/a")), "short");
    let move_in = vec![json!({"Rename": [0, "secret", 0, "drafts/s"]})];
    for ops in [remove("drafts/a"), write("drafts/b", "far too long"), write("drafts/../b", "x"), move_in] {
        run(&host, &[ops]).await.waiting();
    }
    run(&host, &[write("drafts/c", "x"), remove("none"), vec![json!("Require")]]).await.failed(ToolError, &[]);
    assert_eq!(tree(&project).keys().collect::<Vec<_>>(), ["drafts", "drafts/a", "secret"]);

    let broken = self::project("auto_apply = 'changes.no_such_field == 0'\n", &[]);
    run(&broken.host().await, &[write("a", "x")]).await.waiting();
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_whose_changes_apply_unasked_take_turns_and_lose_no_update() {
    let project = project("auto_apply = true\n", &[("log", "")]);
    let (host, append) = (project.host().await, [vec![open("log", 0, WRITE), json!({"Append": [1, "x"]})]]);
    futures::future::join_all((0..20).map(|_| run(&host, &append)))
        .await
        .into_iter()
        .for_each(|outcome| drop(outcome.done()));
    assert_eq!(project.read(&format!("{ROOT}/log")), "x".repeat(20));
}

#[tokio::test]
async fn staged_changes_survive_suspensions_and_restarts_and_nested_calls_share_them() {
    let project = project("", &[("a", "old")]);
    let inner = [
        vec![open("a", 0, READ), json!({"Read": [1, 0, 99]}), json!({"Close": 1})],
        write("b", "inner"),
        vec![json!("Suspend")],
    ];
    let ops = [write("a", "outer"), vec![json!({"Nested": inner.concat()}), json!({"StatAt": [0, "b"]})]];
    let ops = json!({"ops": ops.concat(), "waits": true});
    let suspended = project.json(&["call", "file_program_run", &ops.to_string()]);
    assert_eq!(tree(&project).len(), 1);
    let staged = project.json(&["resume", suspended["waiting"]["id"].as_str().unwrap(), "7"]);
    assert_says(staged["waiting"]["payload"]["diff"].as_str().unwrap(), &["+outer", "+inner"]);
    let output = project.json(&["approve", staged["waiting"]["id"].as_str().unwrap()])["output"].clone();
    assert_eq!((&output[5][1], &output[6][1]), (&json!("outer"), &json!(5)));
    assert_eq!([project.read(&format!("{ROOT}/a")), project.read(&format!("{ROOT}/b"))], ["outer", "inner"]);
}

#[tokio::test]
async fn a_caller_that_is_not_reviewed_waits_for_its_callees_changes_and_then_sees_them() {
    let project = project("[plugins.outer]\nworkspace = 'write'\ncalls = ['file_program_run']\n", &[("a", "old")]);
    project.install("outer", &guest("file_program"));
    let host = project.host().await;
    let ops = json!([open("a", 0, READ), {"Nested": write("b", "inner")}, {"StatAt": [0, "b"]}, {"Read": [1, 0, 9]}]);
    let call = async || host.try_call("outer_run", json!({"ops": ops})).await.waiting();
    host.reply(&call().await, Answer::Decline(None)).await.failed(ToolError, &["declined"]);
    let output = host.reply(&call().await, Answer::Approve).await.done();
    assert_eq!((&output[2][1], &output[3]), (&json!(5), &json!("old")));
    assert_no_drafts(&project);
}

#[tokio::test]
async fn staged_bytes_count_against_the_quota_until_they_are_discarded() {
    let project = project("[limits]\ndisk = '1MiB'\n", &[]);
    let host = project.host().await;
    let grow = |path| [vec![open(path, CREATE, WRITE), json!({"Resize": [1, 600_000]}), json!("Require")]];
    let wait = run(&host, &grow("a")).await.waiting();
    run(&host, &grow("b")).await.failed(Limit, &["disk limit"]);
    host.reply(&wait, Answer::Decline(None)).await.failed(Declined, &[]);
    host.reply(&run(&host, &grow("b")).await.waiting(), Answer::Approve).await.done();
}

#[tokio::test]
async fn only_an_explicit_grant_ends_review_and_a_revoked_one_applies_nothing() {
    let project = project("", &[]);
    project.cli(&["grant", "file_program", "--yes"]).expect(0, &["nothing more"]);
    let wait = run(&project.host().await, &[write("a", "x")]).await.waiting();
    project.cli(&["revoke", "file_program", "--workspace", "write"]).expect(0, &["read /workspace"]);
    project.host().await.reply(&wait, Answer::Approve).await.failed(Denied, &["may not write"]);
    assert!(tree(&project).is_empty());
    project
        .cli(&["grant", "file_program", "--workspace", "review", "--yes"])
        .expect(0, &["once the changes are approved"]);
    project.cli(&["grant", "file_program", "--workspace", "write", "--yes"]).expect(0, &["ends its review"]);
    Project::new("[plugins.a]\nmounts = [{ path = 'd', at = '/d', access = 'review' }]", &[])
        .cli(&["list"])
        .expect(2, &["only the workspace"]);
}

#[test]
fn an_mcp_client_is_shown_the_diff_and_its_yes_applies_it() {
    let project = project("", &[("a", "old\n")]);
    let mut client = Client::start(&project, &[], "2025-11-25", json!({"elicitation": {}}));
    let call =
        client.send("tools/call", json!({"name": "file_program_run", "arguments": {"ops": write("a", "new\n")}}));
    let asked = client.receive(|message| message["method"] == "elicitation/create");
    assert_says(asked["params"]["message"].as_str().unwrap(), &["modified /a", "-old\n+new"]);
    client.write(json!({"id": asked["id"], "result": {"action": "accept", "content": {"approve": true}}}));
    assert_eq!(client.response(call)["result"]["isError"], false);
    assert_eq!(project.read(&format!("{ROOT}/a")), "new\n");
}

#[tokio::test]
async fn the_timeline_tells_of_approved_changes_that_conflict_though_the_calling_tool_goes_on() {
    let policy = "plugins.waits.workspace = 'review'\nplugins.calls_tools.calls = ['waits_*']";
    let project = Project::new(policy, &["waits", "calls_tools"]);
    let host = project.host().await;
    let wait = host.try_call("calls_tools_catch", json!({"tool": "waits_free"})).await.waiting();
    project.write("workspaces/default/log", "someone else's");
    host.reply(&wait, witfold::Answer::Approve).await.done();
    let timeline = project.json(&["runs", "show", &wait.id])["timeline"].take();
    let events = Vec::from_iter(timeline.as_array().unwrap().iter().map(|moment| &moment["event"]));
    assert_eq!(events, ["started", "waiting", "answered", "not_applied", "done"]);
    assert_says(timeline[3]["message"].as_str().unwrap(), &["nothing was applied", "log"]);
}

#[tokio::test]
async fn the_timeline_tells_once_of_approved_changes_whose_tool_has_gone() {
    let policy = "plugins.waits.workspace = 'review'\nplugins.calls_tools.calls = ['waits_*']";
    for gone in ["waits_free", "calls_tools_catch"] {
        let project = Project::new(policy, &["waits", "calls_tools"]);
        let held = project.json(&["call", "calls_tools_catch", r#"{"tool": "waits_free"}"#]);
        let wait = held["waiting"]["id"].as_str().unwrap();
        project.write("witfold.toml", format!("{policy}\ntools.{gone}.enabled = false"));
        project.cli(&["approve", wait]);
        let timeline = project.json(&["runs", "show", wait])["timeline"].take();
        let events = Vec::from_iter(timeline.as_array().unwrap().iter().map(|moment| &moment["event"]));
        assert_eq!(events[..events.len() - 1], ["started", "waiting", "answered", "not_applied"], "{gone}");
    }
}
