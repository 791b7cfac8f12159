//! Servers whose questions name no call, that go on with cancelled calls, or that send too much.

use crate::harness::*;
use serde_json::{Value, json};
use std::path::Path;
use tokio::task::JoinHandle;
use witfold::Answer::Resume;
use witfold::ErrorKind::{Busy, Limit};
use witfold::{Context, Host, Outcome};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/upstream/unruly_server.py");

/// `settings` are further keys of `[servers.up]`.
fn project(settings: &str) -> Project {
    let python = test_tool("python/bin/python");
    Project::new(&format!("[servers.up]\ncommand = {python:?}\nargs = ['-S', {SCRIPT:?}]\n{settings}"), &[])
}

async fn run(host: &Host, context: Context, steps: Value) -> Outcome {
    host.try_as(context, "up_run", json!({"steps": steps})).await
}

/// Returns once the server has begun the call, which goes on to `steps` when there is a file `go NAME`.
async fn hold(project: &Project, host: &Host, context: Context, name: &str, steps: &[Value]) -> JoinHandle<Outcome> {
    let steps = [&[json!(["touch", name]), json!(["await", format!("go {name}")])], steps].concat();
    let host = host.clone();
    let call = tokio::spawn(async move { run(&host, context, steps.into()).await });
    eventually("the call began", async || project.path(name).exists()).await;
    call
}

async fn heard(project: &Project, text: &str, times: usize) {
    eventually(&format!("the server heard {text}"), async || project.read("heard").matches(text).count() >= times)
        .await;
}

/// Returns the id of the process that asked.
async fn asks_and_hears(host: &Host, context: Context) -> Value {
    let question = run(host, context, json!([["ask", "Yours?"]])).await.waiting();
    assert_eq!(question.message, "Yours?");
    let mut result = host.reply(&question, Resume(json!({}))).await.done();
    assert_eq!(result["action"], "accept");
    result["pid"].take()
}

const CANCELLED_QUESTION: &str = r#""action":"cancel""#;

#[tokio::test(flavor = "multi_thread")]
async fn a_dropped_call_is_cancelled_upstream_and_its_late_question_reaches_nobody() {
    for next in ["a", "b"] {
        let project = project("shared = true");
        let host = project.host().await;
        let first_process = run(&host, tenant("a"), json!([])).await.done()["pid"].take();
        hold(&project, &host, tenant("a"), "late", &[json!(["ask", "Secret?"])]).await.abort();
        heard(&project, "notifications/cancelled", 1).await;

        let bystander = hold(&project, &host, tenant(next), "bystander", &[]).await;
        project.write("go late", "");
        heard(&project, CANCELLED_QUESTION, 1).await;
        project.write("go bystander", "");
        // Until a server has asked, a dropped call does not cost it what it remembers.
        assert_eq!(bystander.await.unwrap().done()["pid"], first_process);

        let second_process = asks_and_hears(&host, tenant(next)).await;
        assert_ne!(second_process, first_process);
        hold(&project, &host, tenant("a"), "again", &[]).await.abort();
        heard(&project, "notifications/cancelled", 2).await;
        assert_ne!(asks_and_hears(&host, tenant(next)).await, second_process);
        assert!(!project.read("heard").contains("witfold/call"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_question_of_a_call_that_does_not_wait_for_it_reaches_no_other_user() {
    for other in [tenant("b"), tenant("a").with("user", 2)] {
        let project = project("shared = true");
        let host = project.host().await;
        let bystander = hold(&project, &host, other.clone(), "bystander", &[]).await;
        run(&host, tenant("a"), json!([["ask and go on", "Secret?", 1]])).await.done();
        heard(&project, CANCELLED_QUESTION, 1).await;
        // From now on, people whose calls overlap get a connection each.
        let own_process = asks_and_hears(&host, tenant("a")).await;
        project.write("go bystander", "");
        assert_ne!(bystander.await.unwrap().done()["pid"], own_process);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_further_question_of_a_waiting_call_reaches_no_other_call() {
    let project = project("shared = true");
    let host = project.host().await;
    let steps =
        json!([["ask and go on", "First?", 1], ["await", "go"], ["ask and go on", "Secret?", 20], ["await", "never"]]);
    let first = run(&host, tenant("a"), steps).await.waiting();
    let bystander = hold(&project, &host, tenant("b"), "bystander", &[json!(["ask", "Yours?"])]).await;
    project.write("go", "");
    // A call has 16 open questions at most.
    heard(&project, CANCELLED_QUESTION, 5).await;
    project.write("go bystander", "");
    assert_eq!(bystander.await.unwrap().waiting().message, "Yours?");
    asks_and_hears(&host, tenant("a")).await;
    assert_eq!(host.reply(&first, Resume(json!({}))).await.waiting().message, "Secret?");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_question_waits_for_its_callers_other_call_to_end() {
    let project = project("");
    let host = project.host().await;
    let other = hold(&project, &host, tenant("a"), "other", &[]).await;
    let steps = json!([["ask and go on", "Yours?", 1], ["touch", "go other"], ["await", "never"]]);
    assert_eq!(run(&host, tenant("a"), steps).await.waiting().message, "Yours?");
    other.await.unwrap().done();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_that_cannot_run_twice_takes_calls_while_its_question_is_open() {
    let project = project("shared = true\nenv.ALONE = 'yes'");
    let host = project.host().await;
    let question = run(&host, tenant("a"), json!([["ask", "Yours?"]])).await.waiting();
    assert_eq!(run(&host, tenant("b"), json!([["ask", "Whose?"]])).await.done()["action"], "cancel");
    assert_eq!(host.reply(&question, Resume(json!({}))).await.done()["action"], "accept");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tenant_has_only_its_share_of_connections_and_a_run_cancelled_elsewhere_frees_one() {
    let project = project("shared = true");
    let host = project.host().await;
    let ask = async |name| run(&host, tenant(name), json!([["ask", "Sure?"]])).await;
    let mut waits = Vec::new();
    for _ in 0..64 {
        waits.push(ask("noisy").await.waiting());
    }
    ask("noisy").await.failed(Busy, &["share of the connections to up", "cancel"]);
    // Nor can it take over the connection that another has left idle.
    let quiet_process = asks_and_hears(&host, tenant("quiet")).await;
    ask("noisy").await.failed(Busy, &["share"]);
    assert_eq!(asks_and_hears(&host, tenant("quiet")).await, quiet_process);

    for wait in &waits[..2] {
        project.cli(&["runs", "cancel", &wait.id]);
    }
    eventually("a connection is free", async || matches!(ask("noisy").await, Outcome::Waiting { .. })).await;
    assert_eq!(host.reply(&waits[2], Resume(json!({}))).await.done()["action"], "accept");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_question_that_expires_ends_its_process() {
    let project = project("[runs]\nexpire = '1s'");
    let host = project.host().await;
    let process = format!("/proc/{}/cwd", run(&host, tenant("a"), json!([])).await.done()["pid"]);
    assert!(Path::new(&process).exists());
    run(&host, tenant("a"), json!([["ask", "Sure?"], ["await", "never"]])).await.waiting();
    eventually("the process ended", async || !Path::new(&process).exists()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_list_or_a_result_that_is_too_long_is_refused_by_name() {
    for (list, pages) in [("endless", 1000), ("many", 2), ("large", 2)] {
        let project = project(&format!("env.LIST = '{list}'"));
        let host = project.host().await;
        for _ in 0..2 {
            run(&host, tenant("a"), json!([])).await.failed(Limit, &["lists more than"]);
        }
        assert_eq!(project.read("heard").matches("tools/list").count(), pages);
    }
    let project = project("");
    let host = project.host().await;
    let before = run(&host, tenant("a"), json!([])).await.done();
    run(&host, tenant("a"), json!([["pad", 17 << 20]])).await.failed(Limit, &["16.0 MiB"]);
    assert_eq!(run(&host, tenant("a"), json!([])).await.done(), before);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flood_of_log_lines_is_counted() {
    let project = project("");
    let server = Server::start(&project);
    let api = server.api(&project.token(""));
    api.call("up_run", json!({"steps": [["last words", 5000]]})).await.expect(200, &["done"]);
    let left_out = || -> usize {
        let count = |line: &str| line.split_once(" lines were left out")?.0.rsplit(' ').next()?.parse::<usize>().ok();
        server.log().lines().filter_map(count).sum()
    };
    eventually("every line is logged or counted", async || {
        left_out() + server.log().matches("chatter").count() == 5000
    })
    .await;
    assert!(left_out() > 0);
}
