//! Once `cancel` has returned, the run does nothing more, and reads as what really happened.

use super::*;
use std::time::Duration;
use witfold::Answer::Resume;
use witfold::ErrorKind::{Cancelled, Conflict, Interrupted};
use witfold::{Outcome, RunState};

#[tokio::test(flavor = "multi_thread")]
async fn no_effect_follows_a_cancellation_from_another_host() {
    let project = Project::new(WRITES, &["steps"]);
    let (running, other) = (project.host().await, project.host().await);
    let writing = json!(["repeat", 100_000_000, [["append", "/workspace/log", "x"], ["sleep", 1]]]);
    for (before_writing, state) in [(1_000_000, RunState::Answered), (0, RunState::Running)] {
        let outcome =
            running.try_call("steps_wait", steps(json!([["suspend"], ["sleep", before_writing], writing]))).await;
        let (run, wait, host) = (outcome.run(), outcome.waiting(), running.clone());
        let resumed = tokio::spawn(async move { host.reply(&wait, Resume(json!(0))).await });
        eventually("it has come far enough", async || other.run(run).await.unwrap().state == state).await;
        other.cancel(run).await.unwrap().failed(Cancelled, &[]);
        let written = project.read(LOG);
        resumed.await.unwrap().failed(Cancelled, &[]);
        assert_eq!(project.read(LOG), written);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancellation_that_races_with_applying_leaves_all_and_done_or_nothing_and_cancelled() {
    let project = Project::new("plugins.steps.workspace = 'review'", &["steps"]);
    let (applying, other) = (project.host().await, project.host().await);
    for round in 0..8 {
        let who = format!("t{round}");
        let program = steps(json!([["repeat", 200, [["write", "/workspace/$i", "x"]]]]));
        let outcome = applying.try_as(tenant(&who), "steps_run", program).await;
        let (run, wait, host) = (outcome.run(), outcome.waiting(), applying.clone());
        let approving = tokio::spawn(async move { host.answer(&wait.id, Approve).await });
        // Half of the rounds wait until the changes are becoming real.
        let is_early = |state| state == RunState::Waiting || state == RunState::Answered && round % 2 == 0;
        while is_early(other.run(run).await.unwrap().state) {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        let cancelled = other.cancel(run).await;
        let approved = approving.await.unwrap().unwrap();
        let files = programs::tree(&project.path(&format!("workspaces/{who}"))).len();
        match (cancelled, other.run(run).await.unwrap().outcome.unwrap()) {
            (Ok(_), Outcome::Failed { error, .. }) => assert_eq!((error.kind, files), (Cancelled, 0), "{approved:?}"),
            (Err(error), Outcome::Done { .. }) => assert_eq!((error.kind, files), (Conflict, 200)),
            other => panic!("{other:?}"),
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plugin_cannot_catch_a_cancellation_that_its_nested_call_meets() {
    let project = applying_unasked();
    let host = project.host().await;
    // Its callee asks the store far more often than its host looks for a cancellation.
    let nested = json!(["call", "steps_run", steps(json!([["append", "/workspace/log", "x"]]))]);
    let program = steps(json!([["suspend"], ["repeat", 5000, [nested]], ["sleep", 1_000_000]]));
    let outcome = host.try_call("other_wait", program).await;
    let (run, wait, resuming) = (outcome.run(), outcome.waiting(), host.clone());
    let resumed = tokio::spawn(async move { resuming.reply(&wait, Resume(json!(0))).await });
    eventually("it has begun", async || project.read(LOG).len() > 1).await;
    host.cancel(run).await.unwrap().failed(Interrupted, &["cancelled"]);
    let written = project.read(LOG);
    resumed.await.unwrap().failed(Interrupted, &["cancelled"]);
    assert!(project.read(LOG) == written && written.len() < 5000);
}

#[tokio::test(flavor = "multi_thread")]
async fn who_answered_and_who_cancelled_are_on_record_even_if_the_host_dies() {
    let project = Project::new(WRITES, &["steps"]);
    let program = steps(json!([["suspend"], ["append", "/workspace/log", "x"], ["sleep", 1_000_000]]));
    let waiting = project.json(&["call", "steps_wait", &program.to_string()]);
    let mut host = project.command(&["resume", id_of(&waiting), "1"]).spawn().unwrap();
    eventually("it has had an effect", async || project.read(LOG) == "x").await;
    rustix::process::kill_process(rustix::process::Pid::from_child(&host), rustix::process::Signal::STOP).unwrap();
    let (revision, cancelling) = (|| project.sql("SELECT revision FROM runs"), ["runs", "cancel", id_of(&waiting)]);
    let (before, cancelling) = (revision(), project.command(&cancelling).spawn().unwrap());
    eventually("the cancellation is stored", async || revision() > before).await;
    let _ = (host.kill(), host.wait());
    Ran::from(cancelling.wait_with_output().unwrap()).expect(0, &["the host died"]);
    let line = project.audit().pop().unwrap();
    assert_eq!([&line["error"], &line["answered_by"], &line["cancelled_by"]], ["interrupted", "operator", "operator"]);
}

#[tokio::test]
async fn a_run_whose_nested_call_has_applied_changes_does_not_read_cancelled() {
    let project = Project::new("plugins.other.calls = ['steps_*']\nplugins.steps.workspace = 'review'", &["steps"]);
    project.install("other", &guest("steps"));
    let host = project.host().await;
    let nested = json!(["call", "steps_run", steps(json!([["write", "/workspace/log", "x"]]))]);
    let staged = host.try_call("other_wait", steps(json!([nested, ["suspend"]]))).await.waiting();
    let run = host.reply(&staged, Approve).await.run();
    host.cancel(run).await.unwrap().failed(Interrupted, &["cancelled after staged changes", "stay"]);
    assert_eq!(project.read(LOG), "x");
}
