//! An answer is not wasted by a store that fails, a tenant that is full, or a client that goes away.

use super::*;
use crate::serve::mcp::{posting, stateless};
use witfold::Answer::Resume;
use witfold::RunState;

/// Makes the store fail at `event`, as in `INSERT ON waits`, until the result is dropped.
fn fail_on<'p>(project: &'p Project, event: &str) -> impl Drop + use<'p> {
    struct Outage<'p>(&'p Project);
    impl Drop for Outage<'_> {
        fn drop(&mut self) {
            self.0.execute("DROP TRIGGER outage");
        }
    }
    project.execute(&format!("CREATE TRIGGER outage BEFORE {event} BEGIN SELECT RAISE(FAIL, 'an outage'); END"));
    Outage(project)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_store_that_fails_for_a_while_costs_no_answer_before_an_effect_or_after() {
    let project = Project::new(WRITES, &["steps"]);
    if project.postgres_url().is_some() {
        // There, tests/serve/many_hosts.rs stops the real server.
        return;
    }
    let host = project.host().await;
    let quiet = host.try_call("steps_wait", steps(json!([["suspend"], ["suspend"]]))).await;
    let writing =
        host.try_call("steps_wait", steps(json!([["suspend"], ["append", "/workspace/log", "x"], ["suspend"]]))).await;
    let (run, outage) = (quiet.run(), fail_on(&project, "INSERT ON waits"));
    host.reply(&quiet.waiting(), Resume(json!(1))).await.failed(Busy, &["the answer is stored", "an outage"]);
    let mend = async {
        eventually("it has had its effect", async || project.read(LOG) == "x").await;
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        drop(outage);
    };
    let wait = writing.waiting();
    tokio::join!(host.reply(&wait, Resume(json!(1))), mend).0.waiting();
    eventually("the host takes it up", async || host.run(run).await.unwrap().state == RunState::Waiting).await;
    assert_eq!(project.read(LOG), "x");
}

#[test]
fn a_failure_that_is_not_stored_is_not_told_as_final() {
    let project = Project::new(WRITES, &["steps"]);
    if project.postgres_url().is_some() {
        return;
    }
    let program = steps(json!([["suspend"], ["read", "/workspace/mandate"], ["append", "/workspace/log", "paid"]]));
    let waiting = project.json(&["call", "steps_wait", &program.to_string()]);
    let outage = fail_on(&project, "UPDATE ON runs WHEN NEW.state = 'failed'");
    project.cli(&["resume", id_of(&waiting), "1"]).expect(1, &["busy", "the answer is stored"]);
    drop(outage);
    project.write("workspaces/default/mandate", "");
    project.cli(&["runs", "continue", id_of(&waiting)]).expect(0, &[]);
    assert_eq!(project.read(LOG), "paid");
}

#[tokio::test(flavor = "multi_thread")]
async fn changes_that_were_applied_are_not_reported_as_busy() {
    let project = applying_unasked();
    if project.postgres_url().is_some() {
        return;
    }
    let host = project.host().await;
    let nested =
        json!(["call", "steps_run", steps(json!([["append", "/workspace/log", "paid"], ["echo", "receipt"]]))]);
    let wait = host.try_call("other_wait", steps(json!([["suspend"], nested]))).await.waiting();
    let outage = fail_on(&project, "UPDATE ON runs WHEN OLD.state = 'running'");
    let mend = async {
        eventually("they are applied", async || project.read(LOG) == "paid").await;
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        drop(outage);
    };
    assert_eq!(tokio::join!(host.reply(&wait, Resume(json!(1))), mend).0.done(), "receipt");
}

#[tokio::test]
async fn a_host_that_dies_while_a_tool_stages_changes_costs_no_answer() {
    let project = applying_unasked();
    let program = steps(json!([["suspend"], ["append", "/workspace/log", "x"], ["until", "/workspace/go"]]));
    let waiting = project.json(&["call", "steps_wait", &program.to_string()]);
    let drafts =
        || programs::tree(&project.path(".witfold")).into_values().flatten().filter(|bytes| bytes == b"x").count();
    let mut child = project.command(&["resume", id_of(&waiting), "1"]).spawn().unwrap();
    eventually("it has staged", async || drafts() == 1).await;
    let _ = (child.kill(), child.wait());
    project.write("workspaces/default/go", "");
    project.cli(&["runs", "continue", id_of(&waiting)]).expect(0, &[]);
    assert_eq!((project.read(LOG), drafts()), ("x".into(), 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_host_that_dies_between_applying_and_storing_the_outcome_leaves_the_run_done() {
    let project = applying_unasked();
    if project.postgres_url().is_some() {
        return;
    }
    let program = steps(json!([["suspend"], ["append", "/workspace/log", "x"], ["echo", "receipt"]]));
    let waiting = project.json(&["call", "steps_wait", &program.to_string()]);
    let outage = fail_on(&project, "UPDATE ON runs WHEN NEW.state = 'done'");
    let mut child = project.command(&["resume", id_of(&waiting), "1"]).spawn().unwrap();
    eventually("they are applied", async || project.read(LOG) == "x").await;
    tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    let _ = (child.kill(), child.wait());
    drop(outage);
    assert_eq!(project.json(&["runs", "show", id_of(&waiting)])["output"], "receipt");
    assert_eq!(project.read(LOG), "x");
    let line = project.audit().pop().unwrap();
    assert_eq!([&line["outcome"], &line["answered_by"]], ["done", "operator"]);
}

#[tokio::test]
async fn a_run_whose_drafts_are_lost_keeps_its_answer_until_they_are_restored() {
    let project = Project::new("plugins.steps.workspace = 'review'", &["steps"]);
    let waiting = project.json(&[
        "call",
        "steps_wait",
        &steps(json!([["write", "/workspace/z", "seen"], ["suspend"]])).to_string(),
    ]);
    let (staged, aside) = (project.path(".witfold/staged"), project.path("aside"));
    std::fs::rename(&staged, &aside).unwrap();
    project
        .cli(&["resume", id_of(&waiting), "1"])
        .expect(1, &["host_error", "the answer is stored", "restore .witfold/staged"]);
    std::fs::rename(&aside, &staged).unwrap();
    project.cli(&["runs", "continue", id_of(&waiting)]).expect(3, &["+seen"]);
}

#[tokio::test]
async fn what_a_tool_read_before_it_had_drafts_still_guards_against_a_lost_update() {
    let project = applying_unasked();
    project.write(LOG, "0");
    let host = project.host().await;
    let count = steps(json!([["count", "/workspace/log", [["suspend"], ["suspend"]]]]));
    let second = host.reply(&host.try_call("steps_wait", count).await.waiting(), Resume(json!(1))).await.waiting();
    project.write(LOG, "7");
    host.reply(&second, Resume(json!(1))).await.failed(witfold::ErrorKind::Conflict, &["log"]);
    assert_eq!(project.read(LOG), "7");
}

#[tokio::test]
async fn a_tool_that_has_staged_only_removals_can_wait_again_and_again() {
    let project = applying_unasked();
    project.write("workspaces/default/a", "");
    project.write("workspaces/default/b", "b");
    let host = project.host().await;
    let (wait, moving) = (json!(["suspend"]), json!(["rename", "/workspace/b", "/workspace/log"]));
    let program =
        json!([["remove", "/workspace/a"], wait, wait, moving, wait, ["append", "/workspace/log", "+"], wait, wait]);
    let mut outcome = host.try_call("steps_wait", steps(program)).await;
    for _ in 0..5 {
        outcome = host.reply(&outcome.waiting(), Resume(json!(1))).await;
    }
    outcome.done();
    assert_eq!(programs::tree(&project.path("workspaces/default")), [("log".into(), Some(b"b+".into()))].into());
}

#[tokio::test]
async fn runs_that_grow_stay_near_their_tenants_space_and_lose_no_answer() {
    let project = Project::new(&format!("{WRITES}runs.space_per_tenant = '300KiB'"), &["steps"]);
    project.write("workspaces/default/large", vec![b'x'; 400 << 10]);
    let host = witfold::Host::builder(project.dir()).short_lived().open().await.unwrap();
    let program = steps(json!([["suspend"], ["size", "/workspace/large"], ["suspend"]]));
    let first = host.try_call("steps_wait", program.clone()).await.waiting();
    let second = host.try_call("steps_wait", program.clone()).await;
    let (run, grown) = (second.run(), host.reply(&first, Resume(json!(1))).await.waiting());
    host.reply(&second.waiting(), Resume(json!(1))).await.failed(Busy, &["the answer is stored", "space_per_tenant"]);
    host.try_call("steps_wait", program).await.failed(Limit, &["space_per_tenant"]);
    assert!(project.sql("SELECT bytes FROM tenants") < 500 << 10);

    host.reply(&grown, Resume(json!(2))).await.done();
    assert_eq!(host.reply(&host.carry_on(run).await.unwrap().waiting(), Resume(json!(3))).await.done(), 3);
}

#[tokio::test]
async fn a_run_whose_answer_is_spent_never_fails_as_busy() {
    use witfold::{Call, NativeTool, Object};
    let tool = NativeTool::new("pay", "", async |_: Object, mut call: Call| {
        call.suspend("Pay?", Value::Null, None).await?;
        Err::<(), _>(Busy.because("the bank is closed"))
    });
    let project = Project::new("", &[]);
    let host = witfold::Host::builder(project.dir()).tool(tool.with(|it| it.suspends = true)).open().await.unwrap();
    let outcome = host.try_call("pay", json!({})).await;
    let run = outcome.run();
    host.reply(&outcome.waiting(), Resume(json!(1))).await.failed(Limit, &["the bank is closed"]);
    assert_eq!(host.run(run).await.unwrap().state, RunState::Failed);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_approved_run_outlives_its_connection_and_a_retry_gets_its_outcome() {
    let project = Project::new(&format!("{WRITES}tools.steps_run.approval = true"), &["steps"]);
    let server = Server::start(&project);
    let api = server.api(&project.token("--tenant default --role approver"));
    let write = json!(["append", "/workspace/log", "x"]);
    let program =
        steps(json!([write, ["until", "/workspace/go"], ["remove", "/workspace/go"], write, ["echo", "paid"]]));
    // Late enough for a host that would cancel the run to have done so.
    let go = async || {
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        project.write("workspaces/default/go", "");
    };
    let call = json!({"name": "steps_run", "arguments": program});
    let approval = json!({"action": "accept", "content": {"approve": true}});

    let mut approving = call.clone();
    approving["requestState"] =
        send(stateless(&api, "tools/call", call.clone(), false)).await.body["result"]["requestState"].take();
    approving["inputResponses"] = json!({"answer": approval});
    tokio::select! {
        replied = send(stateless(&api, "tools/call", approving, false)) => panic!("too soon: {replied:?}"),
        () = eventually("it has begun", async || !project.read(LOG).is_empty()) => {}
    }
    go().await;
    send(stateless(&api, "tools/call", call.clone(), false)).await.expect(200, &["paid", "shares that run"]);
    assert_eq!(project.read(LOG).len(), 2);

    // The same with a session that its client ends.
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}, "clientInfo": {"name": "t", "version": "1"}});
    let greeted =
        send(posting(&api, json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}))).await;
    let session = &greeted.headers["mcp-session-id"];
    let post = |message| posting(&api, message).header("mcp-session-id", session);
    send(post(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))).await;
    let mut stream =
        post(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})).send().await.unwrap();
    let asked = loop {
        let chunk = String::from_utf8(stream.chunk().await.unwrap().unwrap().into()).unwrap();
        if let Some(line) = chunk.lines().find(|line| line.contains("elicitation/create")) {
            break serde_json::from_str::<Value>(line.trim_start_matches("data:")).unwrap();
        }
    };
    send(post(json!({"jsonrpc": "2.0", "id": asked["id"], "result": approval}))).await;
    eventually("it has begun", async || project.read(LOG).len() > 2).await;
    send(api.request(reqwest::Method::DELETE, "/mcp").header("mcp-session-id", session)).await.expect(204, &[]);
    go().await;
    eventually("it has ended", async || project.json(&["runs"])[0]["status"] != "running").await;
    assert_eq!(project.read(LOG).len(), 4);
}
