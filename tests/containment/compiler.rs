//! Only a host can start the compiler, and it ends with its host.

use crate::harness::*;
use rustix::process::{Pid, Signal, kill_process};
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};

fn stat_of(pid: &str) -> Option<Vec<String>> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    Some(stat.rsplit_once(") ")?.1.split(' ').map(String::from).collect())
}

/// A host, and its compiler, which is stopped in the middle of its work and so cannot finish.
async fn compiling(project: &Project) -> (Child, String) {
    project.write("plugins/steps.wasm", std::fs::read(guest("steps")).unwrap());
    // On one thread it takes long enough to be found, and that thread is its third.
    let (host, mut found) =
        (project.command(&["inspect", "steps"]).env("RAYON_NUM_THREADS", "1").spawn().unwrap(), None);
    eventually("the compiler is at work", async || {
        let pids = std::fs::read_dir("/proc").unwrap().flatten().filter_map(|it| it.file_name().into_string().ok());
        let is_compiling = |stat: Vec<String>| stat[1] == host.id().to_string() && stat[17].parse::<u32>().unwrap() > 2;
        found = pids.into_iter().find(|pid| stat_of(pid).is_some_and(is_compiling));
        found.is_some()
    })
    .await;
    let compiler = found.unwrap();
    signal(&compiler, Signal::STOP);
    (host, compiler)
}

fn signal(pid: &str, signal: Signal) {
    kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap(), signal).unwrap();
}

#[tokio::test]
async fn the_compiler_ends_with_a_killed_host() {
    let project = Project::empty();
    let (mut host, compiler) = compiling(&project).await;
    let output = std::fs::File::open(format!("/proc/{compiler}/fd/1")).unwrap();
    host.kill().unwrap();
    host.wait().unwrap();
    signal(&compiler, Signal::CONT);
    eventually("the compiler has ended", async || stat_of(&compiler).is_none_or(|stat| stat[0] == "Z")).await;
    assert_eq!(output.metadata().unwrap().len(), 0, "it finished its work");
}

#[tokio::test]
async fn a_program_with_the_compilers_environment_is_still_itself() {
    let project = Project::empty();
    let (mut host, compiler) = compiling(&project).await;
    let environment = std::fs::read_to_string(format!("/proc/{compiler}/environ")).unwrap();
    signal(&compiler, Signal::CONT);
    assert!(host.wait().unwrap().success());
    let inheriting = |mut command: Command| {
        command.envs(environment.split('\0').filter_map(|variable| variable.split_once('=')));
        command
    };
    Ran::of(&mut inheriting(project.command(&["list"])), "").expect(0, &["steps_run"]);
    // This test's own program links witfold as any embedder does.
    let mut embedder = inheriting(Command::new(std::env::current_exe().unwrap()));
    Ran::from(embedder.arg("--list").stdin(Stdio::null()).output().unwrap()).expect(0, &["is_still_itself"]);

    // Node gives its children sockets. One that is silent holds nothing up, and none loses a byte.
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    let mut list = inheriting(project.command(&["list"]));
    for sent in ["", &"x".repeat(200)] {
        ours.write_all(sent.as_bytes()).unwrap();
        Ran::from(list.stdin(OwnedFd::from(theirs.try_clone().unwrap())).output().unwrap()).expect(0, &["steps_run"]);
    }
    drop(ours);
    assert_eq!((&theirs).read_to_end(&mut Vec::new()).unwrap(), 200);
}
