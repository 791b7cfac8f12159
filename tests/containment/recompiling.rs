//! Machine code is not dropped while it is in use, and a compiler that dies costs only a retry.

use crate::harness::*;
use serde_json::json;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use witfold::Answer::Resume;
use witfold::ErrorKind::Busy;
use witfold::Host;

fn cached(project: &Project, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let files = std::fs::read_dir(project.path(".witfold/cache")).unwrap().flatten();
    files.filter(|file| is_wanted(file.file_name().to_str().unwrap())).map(|file| file.path()).collect()
}

fn remove_machine_code(project: &Project) {
    cached(project, |name| name.ends_with(".code")).into_iter().for_each(|file| std::fs::remove_file(file).unwrap());
}

#[tokio::test]
async fn steady_calls_keep_their_machine_code_mapped() {
    let project = Project::new("", &["runaway"]);
    project.cli(&["list"]);
    let host = Host::builder(project.dir()).compiler("/nonexistent").open().await.unwrap();
    let call = async || host.try_call("runaway_memory", json!({"n": 20})).await.done();
    call().await;
    // From here on, a call would fail if the host had replaced its pool, as an idle one does after five seconds.
    remove_machine_code(&project);
    let began = Instant::now();
    while began.elapsed() < Duration::from_secs(6) {
        tokio::time::sleep(Duration::from_millis(250)).await;
        call().await;
    }
}

/// Its compiler waits while there is a file `hold`, and is then killed if there is a file `kill`.
async fn host_that_must_compile(project: &Project) -> Host {
    project.write("plugins/one.wasm", wat::constant("get", 1));
    project.cli(&["list"]).expect(0, &["one_get"]);
    remove_machine_code(project);
    let script =
        r#"cd "$(dirname "$0")"; touch began; while [ -e hold ]; do sleep 0.02; done; [ -e kill ] && kill -9 $$"#;
    let real = shlex::try_quote(env!("CARGO_BIN_EXE_witfold")).unwrap();
    project.write("script", format!("#!/bin/sh\n{script}\nexec {real}\n"));
    // A file that this process wrote could still be open in another test's child, and so refuse to run.
    succeed(Command::new("install").args(["script", "compiler"]).current_dir(project.dir()));
    project.write("kill", "");
    Host::builder(project.dir()).compiler(project.path("compiler")).open().await.unwrap()
}

#[tokio::test]
async fn a_compiler_that_is_killed_makes_the_call_busy_and_is_tried_again() {
    let project = Project::empty();
    let host = host_that_must_compile(&project).await;
    host.try_call("one_get", json!({})).await.failed(Busy, &["the compiler died", "try again"]);
    std::fs::remove_file(project.path("kill")).unwrap();
    assert_eq!(host.try_call("one_get", json!({})).await.done(), 1);
}

#[tokio::test]
async fn a_compiler_that_is_killed_costs_no_answer() {
    let project = Project::new("", &["floats"]);
    let wait = project.host().await.try_call("floats_nans", json!({})).await.waiting();
    let host = host_that_must_compile(&project).await;
    let run = host.runs(&witfold::RunFilter::default()).await.unwrap()[0].id;
    assert_says(&format!("{:?}", host.answer(&wait.id, Resume(json!(1))).await), &["Busy", "the compiler died"]);
    std::fs::remove_file(project.path("kill")).unwrap();
    eventually("the run has gone on", async || host.run(run).await.unwrap().state.has_ended()).await;
    assert_eq!(host.run(run).await.unwrap().outcome.unwrap().done(), json!(wait)["payload"]);
}

#[tokio::test]
async fn a_plugin_whose_first_compiler_is_killed_loads_later() {
    let project = Project::empty();
    let host = host_that_must_compile(&project).await;
    project.write("plugins/two.wasm", wat::constant("get", 2));
    eventually("the compiler has died", async || format!("{:?}", host.problems()).contains("the compiler died")).await;
    std::fs::remove_file(project.path("kill")).unwrap();
    eventually("it has loaded", async || host.names().await.contains(&"two_get".into())).await;
}

#[tokio::test]
async fn a_failure_that_nobody_waited_for_does_not_reach_a_later_call() {
    let project = Project::empty();
    let host = host_that_must_compile(&project).await;
    project.write("hold", "");
    tokio::select! {
        outcome = host.try_call("one_get", json!({})) => panic!("it did not wait for the compiler: {outcome:?}"),
        () = eventually("the compiler has begun", async || project.path("began").exists()) => {}
    }
    std::fs::remove_file(project.path("hold")).unwrap();
    let has_dropped_its_output = async || cached(&project, |name| name.starts_with(".tmp")).is_empty();
    eventually("the host has seen the compiler die", has_dropped_its_output).await;
    std::fs::remove_file(project.path("kill")).unwrap();
    assert_eq!(host.try_call("one_get", json!({})).await.done(), 1);
}
