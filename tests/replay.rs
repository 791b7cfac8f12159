//! A resumed run goes on as if it had never stopped, and overwrites nothing that changed meanwhile.

use crate::harness::programs::{self, CREATE, READ, TRUNCATE, WRITE, open};
use crate::harness::*;
use proptest::prelude::*;
use serde_json::{Value, json};
use std::cell::Cell;
use std::io::Write;
use witfold::ErrorKind::{Conflict, Limit};
use witfold::{Answer, Outcome};

fn program(depth: u32) -> BoxedStrategy<Vec<Value>> {
    let nested = if depth == 0 {
        Just(json!("Observe")).boxed()
    } else {
        program(depth - 1).prop_map(|ops| json!({"Nested": ops})).boxed()
    };
    let op = prop_oneof![
        20 => programs::file_op(),
        3 => Just(json!("Suspend")),
        2 => Just(json!("Observe")),
        1 => (0..3u64).prop_map(|millis| json!({"Sleep": millis})),
        1 => nested,
    ];
    prop::collection::vec(op, 1..if depth == 2 { 40 } else { 12 }).boxed()
}

/// Answers every wait in a new host.
async fn finish(project: &Project, mut outcome: Outcome) -> Outcome {
    while let Outcome::Waiting { waiting, .. } = &outcome {
        outcome = project.host().await.reply(waiting, Answer::Resume(json!(7))).await;
    }
    outcome
}

#[test]
fn resuming_in_a_new_host_at_every_suspension_changes_nothing() {
    let (project, runtime) =
        (Project::new(programs::POLICY, &["file_program"]), tokio::runtime::Runtime::new().unwrap());
    let (host, case) = (runtime.block_on(project.host()), Cell::new(0));
    let compare = |ops: Vec<Value>| {
        case.set(case.get() + 1);
        let [straight, stopping] = [false, true].map(|waits| {
            let id = format!("{waits}-{}", case.get());
            let first =
                runtime.block_on(host.try_as(tenant(&id), "file_program_run", json!({"ops": ops, "waits": waits})));
            let output = runtime.block_on(finish(&project, first)).done();
            let observed = project.read(&format!(".witfold/data/{id}/file_program/observed")).lines().count();
            (output, programs::tree(&project.path(&format!("workspaces/{id}"))), observed)
        });
        prop_assert_eq!(straight, stopping);
        Ok(())
    };
    seeded(rounds(80, 2000)).run(&program(2), compare).unwrap();
}

#[tokio::test]
async fn clocks_and_randomness_repeat_on_replay_and_differ_between_calls() {
    let project = Project::new(programs::POLICY, &["file_program"]);
    let mut randoms = std::collections::HashSet::new();
    for id in ["a", "b"] {
        let ops = json!(["Observe", "Suspend", "Observe", "Observe", "Suspend", "Observe", "Recall"]);
        let first =
            project.host().await.try_as(tenant(id), "file_program_run", json!({"ops": ops, "waits": true})).await;
        let recalled = finish(&project, first).await.done()[6].take();
        assert_eq!(recalled[0], recalled[1], "what was written at the time, and what the last replay saw");
        let lines: Vec<Vec<u64>> = recalled[0]
            .as_str()
            .unwrap()
            .lines()
            .map(|line| line.split(' ').map(|n| n.parse().unwrap()).collect())
            .collect();
        assert!(lines.is_sorted_by_key(|line| line[3]), "the monotonic clock went back");
        randoms.extend(lines.iter().map(|line| line[0]));
    }
    assert_eq!(randoms.len(), 8);
}

/// Runs `before`, waits while `meanwhile` happens to the file `f`, which holds "old", and runs `after`.
async fn across_a_wait(before: Value, meanwhile: fn(&Project), after: Value) -> (Outcome, String) {
    let project = Project::new(programs::POLICY, &["file_program"]);
    project.write(FILE, "old");
    let checked = after.as_array().unwrap().iter().flat_map(|op| [op.clone(), json!("Require")]);
    let ops: Vec<_> = before.as_array().unwrap().iter().cloned().chain([json!("Suspend")]).chain(checked).collect();
    let first = project.host().await.try_call("file_program_run", json!({"ops": ops, "waits": true})).await;
    meanwhile(&project);
    (finish(&project, first).await, project.read(FILE))
}

const FILE: &str = "workspaces/default/f";

fn append(project: &Project) {
    std::fs::File::options().append(true).open(project.path(FILE)).unwrap().write_all(b"+theirs").unwrap();
}

fn replace(project: &Project) {
    project.write("new", "new");
    std::fs::rename(project.path("new"), project.path(FILE)).unwrap();
}

fn delete(project: &Project) {
    std::fs::remove_file(project.path(FILE)).unwrap();
}

#[tokio::test]
async fn changing_a_file_that_was_read_or_held_and_has_changed_since_is_a_conflict() {
    let read = json!([open("f", 0, READ), {"Read": [1, 0, 9]}, {"Close": 1}]);
    let cases = [
        (read.clone(), json!([open("f", CREATE | TRUNCATE, WRITE)])),
        (read.clone(), json!([open("g", CREATE, WRITE), {"Rename": [0, "g", 0, "f"]}])),
        (json!([{"Nested": read}]), json!([{"Remove": [0, "f"]}])),
        (json!([open("f", TRUNCATE, WRITE), {"Write": [1, 0, "old"]}]), json!([{"Write": [1, 0, "ours"]}])),
        (json!([open("f", 0, WRITE)]), json!([{"Resize": [1, 1]}])),
    ];
    for (before, after) in cases {
        for (meanwhile, left) in [(append as fn(&Project), "old+theirs"), (replace, "new"), (delete, "")] {
            let (outcome, contents) = across_a_wait(before.clone(), meanwhile, after.clone()).await;
            outcome.failed(Conflict, &["changed this file while the run waited"]);
            assert_eq!(contents, left, "after {after}");
        }
    }
}

#[tokio::test]
async fn a_file_that_was_missing_and_has_been_made_since_is_a_conflict() {
    let make = |project: &Project| project.write("workspaces/default/g", "theirs");
    let (outcome, _) =
        across_a_wait(json!([open("g", 0, READ)]), make, json!([open("g", CREATE | TRUNCATE, WRITE)])).await;
    outcome.failed(Conflict, &["/workspace/g"]);
}

#[tokio::test]
async fn appends_land_at_the_current_end_and_excuse_no_overwrite() {
    let (held, ours) = (json!([open("f", 0, WRITE)]), json!({"Append": [1, "+ours"]}));
    assert_eq!(across_a_wait(held.clone(), append, json!([ours])).await.1, "old+theirs+ours");
    assert_eq!(across_a_wait(held.clone(), replace, json!([ours])).await.1, "new+ours");
    across_a_wait(held, append, json!([ours, {"Resize": [1, 0]}])).await.0.failed(Conflict, &[]);
}

#[tokio::test]
async fn reopening_never_creates_a_file() {
    let (outcome, contents) =
        across_a_wait(json!([open("f", CREATE, WRITE)]), delete, json!([{"Append": [1, "ours"]}])).await;
    outcome.failed(Conflict, &[]);
    assert_eq!(contents, "");
}

#[tokio::test]
async fn reading_the_file_again_after_the_wait_allows_changing_it() {
    let read = json!([open("f", 0, READ), {"Read": [1, 0, 9]}, {"Close": 1}]);
    let again = json!([open("f", 0, READ | WRITE), {"Read": [1, 0, 9]}, {"Write": [1, 0, "N"]}]);
    assert_eq!(across_a_wait(read, replace, again).await.1, "New");
}

#[tokio::test]
async fn a_call_that_outgrows_its_journal_goes_on_but_cannot_wait() {
    let project = Project::new(&format!("{}limits.journal = '4KiB'", programs::POLICY), &["file_program"]);
    project.write(FILE, "x".repeat(5000));
    let host = project.host().await;
    let run = |waits| {
        host.try_call(
            "file_program_run",
            json!({"ops": [open("f", 0, READ), {"Read": [1, 0, 5000]}, "Suspend"], "waits": waits}),
        )
    };
    run(false).await.done();
    run(true).await.failed(Limit, &["journal's limit of 4.0 KiB", "`journal`"]);
}

#[tokio::test]
async fn time_counts_what_ran_and_not_the_replay_or_the_wait() {
    let project = Project::new(&format!("{}limits.time = '4s'", programs::POLICY), &["file_program"]);
    let run = async |last: u64| {
        let ops = json!([{"Sleep": 2200}, "Suspend", "Suspend", {"Sleep": last}]);
        let id = last.to_string();
        finish(
            &project,
            project.host().await.try_as(tenant(&id), "file_program_run", json!({"ops": ops, "waits": true})).await,
        )
        .await
    };
    let (within, over) = futures::future::join(run(1), run(2200)).await;
    within.done();
    over.failed(witfold::ErrorKind::Timeout, &[]);
}
