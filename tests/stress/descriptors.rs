//! A host that runs out of file descriptors says so, loses nothing, and recovers.

use super::stakes::{self, POLICY, READ, Stakes};
use crate::harness::*;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
use serde_json::json;
use std::net::TcpStream;

fn limit(project: &mut Project, descriptors: u32) {
    project.wrapper = vec!["prlimit".into(), format!("--nofile={descriptors}")];
}

#[test]
fn at_every_limit_a_command_works_or_names_the_cause() {
    let mut project = stakes::project();
    let stakes = Stakes::raise(&project);
    let mut failing: Vec<_> = stakes.answers().chain([READ.into(), vec!["search", "walrus"]]).collect();
    for descriptors in 8..64 {
        limit(&mut project, descriptors);
        failing.retain(|command| {
            let ran = project.cli(command);
            let is_named = ["Too many open files", "ulimit -n"].iter().any(|cause| ran.stderr.contains(cause));
            assert!(ran.code == 0 || is_named && !ran.stderr.contains("(denied)"), "{descriptors} {command:?} {ran:?}");
            ran.code != 0
        });
    }
    assert!(failing.is_empty(), "{failing:?}");
    stakes.assert_kept(&project, project.dir());
}

#[test]
fn a_tool_that_has_had_effects_invites_no_retry() {
    let mut project = Project::new("", &["runaway"]);
    limit(&mut project, 64);
    project.cli(&["call", "runaway_open_files", r#"{"n": 100}"#]).expect(1, &["failed (limit)", "ulimit -n"]);
}

#[tokio::test]
async fn idle_connections_leave_a_server_the_descriptors_that_calls_need() {
    let mut project = stakes::project();
    let (stakes, token) = (Stakes::raise(&project), project.token("--role admin"));
    limit(&mut project, 128);
    let server = Server::start(&project);
    let api = server.api(&token);
    api.get("/v1/me").await.expect(200, &[]);
    let idle: Vec<_> = (0..200).map(|_| TcpStream::connect(&server.url["http://".len()..]).unwrap()).collect();
    for _ in 0..20 {
        api.call("probe_read_file", json!({"path": "/workspace/document"})).await.expect(200, &["walrus"]);
    }
    drop(idle);
    for replied in stakes.answer_over_http(&server.api(&token)).await {
        replied.expect(200, &["done"]);
    }
    stakes.assert_kept(&project, project.dir());
}

#[tokio::test]
async fn a_server_catches_up_with_what_it_could_not_open() {
    let project = stakes::project();
    let (stakes, server) = (Stakes::raise(&project), Server::start(&project));
    let (api, pid) = (server.api(&project.token("--role admin")), Some(Pid::from_child(&server.child)));
    let read = async || api.call("probe_read_file", json!({"path": "/workspace/document"})).await;
    read().await.expect(200, &["walrus"]);

    let plenty = prlimit(pid, Resource::Nofile, Rlimit { current: Some(8), ..getrlimit(Resource::Nofile) }).unwrap();
    project.write("witfold.toml", POLICY.replace("probe.workspace = 'write'", ""));
    project.write("plugins/late.wasm", wat::constant("get", 5));
    read().await.expect(200, &["limit", "ulimit -n"]);
    api.answer(&stakes.waiting[3], "approve", json!({})).await.expect(200, &["the answer is stored", "ulimit -n"]);
    eventually("the log names the policy", async || server.log().contains("witfold.toml: the host is out of")).await;

    prlimit(pid, Resource::Nofile, plenty).unwrap();
    eventually("the revocation holds", async || read().await.body["error"]["kind"] == "denied").await;
    eventually("the plugin loads", async || api.call("late_get", json!({})).await.body["output"] == 5).await;
    stakes.answer_over_http(&api).await;
    eventually("the runs are done", async || stakes.are_done(&project)).await;
    stakes.assert_kept(&project, project.dir());
}
