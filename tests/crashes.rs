//! `kill -9` loses no announced wait and doubles no effect, and of racing answers one counts.

use crate::harness::*;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use std::collections::HashSet;
use std::time::{Duration, Instant};

const GRANT: &str = "limits.time = '1h'\nplugins.waits.workspace = 'write'";
const LOG: &str = "workspaces/default/log";

/// What the command had printed in full when it was killed.
fn kill_after(project: &Project, args: &[&str], delay: Duration) -> Option<Value> {
    let mut child = project.command(&[args, &["--json"]].concat()).spawn().unwrap();
    std::thread::sleep(delay);
    child.kill().unwrap();
    serde_json::from_slice(&child.wait_with_output().unwrap().stdout).ok()
}

#[test]
fn kills_at_random_moments_lose_no_wait_and_double_no_effect() {
    let project = Project::new(GRANT, &["waits"]);
    let call = ["call", "waits_rounds", r#"{"n": 2}"#];
    let mut announced = vec![project.json(&call)];
    let began = Instant::now();
    announced.push(project.json(&call));
    // Follows how long a command takes, so that kills land all through one however busy the machine is.
    let (mut typical, mut random, mut open) = (began.elapsed(), ChaCha8Rng::seed_from_u64(7), announced.clone());
    let mut killed_in_effect = HashSet::new();
    for _ in 0..rounds(200, 2000) {
        let (delay, waiting) = (typical.mul_f64(random.random_range(0.3..1.2)), open.pop());
        let resume = waiting.as_ref().map(|outcome| ["resume", outcome["waiting"]["id"].as_str().unwrap(), "1"]);
        let printed = kill_after(&project, &resume.unwrap_or(call), delay);
        if let (Some(outcome), None) = (&waiting, &printed) {
            let run = outcome["run"].as_str().unwrap();
            // The store is told just before an effect begins, and nothing has read the run since the kill.
            if project.sql(&format!("SELECT count(*) FROM runs WHERE id = '{run}' AND state = 'running'")) == 1 {
                killed_in_effect.insert(run.to_owned());
            }
        }
        typical = typical.mul_f64(if printed.is_some() { 0.94 } else { 1.03 });
        match printed {
            Some(outcome) if outcome["status"] == "waiting" => {
                announced.push(outcome.clone());
                open.push(outcome);
            }
            Some(outcome) => {
                assert!(outcome["status"] == "done" || outcome["error"]["kind"] == "conflict", "{outcome}")
            }
            None => open.extend(waiting),
        }
    }
    for outcome in &announced {
        let (run, wait) = (outcome["run"].as_str().unwrap(), outcome["waiting"]["id"].as_str().unwrap());
        let mut now = project.json(&["runs", "show", wait]);
        assert_eq!(now["run"], run, "an announced wait is lost: {now}");
        if now["status"] == "answered" {
            now = project.json(&["runs", "continue", run]);
        }
        while let Some(wait) = now["waiting"]["id"].as_str() {
            now = project.json(&["resume", wait, "1"]);
        }
        let effects = project.read(LOG).matches(run).count();
        if killed_in_effect.contains(run) {
            assert_eq!(now["error"]["kind"], "interrupted", "{now}");
        } else {
            assert!(now["output"] == json!([1, 1]) && effects == 4, "{effects} effects: {now}");
        }
    }
    let log = project.read(LOG);
    assert_eq!(log.lines().collect::<HashSet<_>>().len(), log.lines().count(), "an effect is doubled:\n{log}");
    assert!(announced.len() > 10, "too few commands got far enough to test anything");
}

#[test]
fn a_run_that_has_no_effect_survives_any_kill() {
    let project = Project::new("", &["steps"]);
    let (waits, began) = (rounds(25, 250), Instant::now());
    let mut now =
        project.json(&["call", "steps_wait", &json!({"steps": [["repeat", waits, [["suspend"]]]]}).to_string()]);
    let (typical, mut random, run) =
        (began.elapsed(), ChaCha8Rng::seed_from_u64(7), now["run"].as_str().unwrap().to_owned());
    while let Some(wait) = now["waiting"]["id"].as_str() {
        kill_after(&project, &["resume", wait, "1"], typical.mul_f64(random.random_range(0.2..1.2)));
        now = project.json(&["runs", "show", &run]);
        if now["status"] == "answered" {
            now = project.json(&["runs", "continue", &run]);
        }
    }
    assert_eq!(now["output"], 1, "{now}");
}

async fn kill_once(project: &Project, wait: &str, state: &str) {
    let mut child = project.command(&["resume", wait, "0"]).spawn().unwrap();
    eventually(state, async || project.json(&["runs", "show", wait])["status"] == state).await;
    child.kill().unwrap();
    child.wait().unwrap();
}

fn dawdle(project: &Project) -> String {
    project.json(&["call", "waits_dawdle", r#"{"n": 2500}"#])["waiting"]["id"].as_str().unwrap().into()
}

#[tokio::test]
async fn a_host_that_dies_before_the_first_effect_leaves_the_run_to_another() {
    let project = Project::new(GRANT, &["waits"]);
    let wait = dawdle(&project);
    kill_once(&project, &wait, "answered").await;
    let _server = Client::start(&project, &[], "2025-06-18", json!({}));
    eventually("a running host finishes it", async || project.json(&["runs", "show", &wait])["status"] == "done").await;
    assert_eq!(project.read(LOG), "effect\n");
}

#[tokio::test]
async fn a_host_that_dies_after_an_effect_leaves_the_run_interrupted_for_good() {
    let project = Project::new(GRANT, &["waits"]);
    let wait = dawdle(&project);
    kill_once(&project, &wait, "running").await;
    assert_eq!(project.json(&["runs"])[0]["error"]["kind"], "interrupted");
    project.cli(&["resume", &wait, "0"]).expect(1, &["already been answered"]);
    project.cli(&["runs", "continue", &wait]).expect(1, &["is failed"]);
    assert_eq!(project.read(LOG), "effect\n");
}

#[test]
fn of_twenty_processes_that_race_to_answer_one_wins_and_the_rest_are_told() {
    let project = Project::new(GRANT, &["waits"]);
    for answers_differ in [true, false] {
        let outcome = project.json(&["call", "waits_rounds", r#"{"n": 1}"#]);
        let answer = |n: u32| if answers_differ { n } else { 0 };
        let start = |n| {
            project
                .command(&["resume", outcome["waiting"]["id"].as_str().unwrap(), &answer(n).to_string(), "--json"])
                .spawn()
                .unwrap()
        };
        let racers: Vec<_> = (0..20).map(start).collect();
        let results = racers.into_iter().map(|racer| Ran::from(racer.wait_with_output().unwrap()).json()).zip(0..);
        let (won, lost): (Vec<_>, Vec<_>) = results.partition(|(result, _)| result["status"] == "done");
        assert_eq!((won.len(), &won[0].0["output"]), (1, &json!([answer(won[0].1)])));
        assert!(lost.iter().all(|(result, _)| result["error"]["kind"] == "conflict"), "{lost:?}");
        assert_eq!(project.read(LOG).matches(outcome["run"].as_str().unwrap()).count(), 2);
    }
}
