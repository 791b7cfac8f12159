//! Whatever a guest asks of the host, the host holds no more than the call's limit and a margin.

mod generator;
mod linked;

use super::watched::{MIB, Watched};
use crate::harness::*;
use generator::{Case, Scale};
use serde_json::json;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use witfold::Answer::Resume;
use witfold::ErrorKind::{Limit, OutOfMemory, ToolError};

/// With these limits, as docs/sandbox.md states it. To it come three copies of a host call's arguments.
const MARGIN: usize = 32 * MIB + JOURNAL + 3 * HTTP_SIZE;
const JOURNAL: usize = MIB;
const HTTP_SIZE: usize = MIB;

/// A first try makes this part of the calls. Where that many take under this part of the margin, it is enough.
const FIRST_TRY: u32 = 24;

async fn flood(scale: Scale) {
    let (world, mock) = (linked::World::linked(), Mock::start(async |_| "x".repeat(100_000)).await);
    let memory = scale.guest_memory() + 2 * MIB;
    // A plugin that may call tools keeps a journal, which costs the host more.
    let policy = format!(
        "[plugins.guest]\nhttp = ['{}']\ncalls = ['other_*']\n[limits]\nmemory = {memory}\njournal = {JOURNAL}\n\
        http_size = {HTTP_SIZE}\nhttp_requests = 4\nopen_files = 16\ndisk = '32MiB'\nlogs = '1KiB'\ntime = '2min'",
        mock.url
    );
    for seed in 0..rounds(1, 4) {
        let (wasm, cases) = generator::guest(&world, scale, seed.into(), &mock.url["http://".len()..]);
        let project = Project::new(&policy, &[]);
        project.write("plugins/guest.wasm", wasm);
        let host = Watched::start(&project);
        host.api.call("guest_flood", json!({"case": cases.len(), "times": 0})).await.expect(200, &["crashed"]);
        let at_first = host.reset_peak();
        for (number, case) in cases.iter().enumerate() {
            for times in [scale.times.div_ceil(FIRST_TRY), scale.times] {
                let _ = std::fs::remove_dir_all(project.path(".witfold/data"));
                let before = host.reset_peak();
                let outcome = host.api.call("guest_flood", json!({"case": number, "times": times})).await;
                assert_was_called(case, &outcome.expect(200, &[]).to_string());
                host.assert_grew_at_most(at_first, memory + MARGIN + 3 * scale.bytes, case);
                if times == scale.times || host.growth_since(before) * (FIRST_TRY as usize) < MARGIN {
                    break;
                }
            }
        }
    }
}

/// Only a forged handle may keep a case from reaching its function.
fn assert_was_called(case: &Case, outcome: &str) {
    let never_ran = ["status 1 instead", "wasm trap", "unknown handle"].iter().any(|sign| outcome.contains(sign));
    assert!(never_ran == case.is_forged || case.name.contains("exit#"), "{case:?} gave {outcome}");
}

#[tokio::test]
async fn every_import_with_empty_arguments_stays_within_the_margin() {
    flood(Scale { bytes: 0, times: 1, every_function: true }).await;
}

#[tokio::test]
async fn every_import_called_past_the_handle_limit_stays_within_the_margin() {
    flood(Scale { bytes: 4000, times: 2100, every_function: true }).await;
}

#[tokio::test]
async fn every_import_with_arguments_as_long_as_a_url_stays_within_the_margin() {
    flood(Scale { bytes: 65_000, times: 1000, every_function: false }).await;
}

#[tokio::test]
async fn every_import_with_huge_arguments_stays_within_the_margin() {
    flood(Scale { bytes: 8 * MIB, times: 1, every_function: false }).await;
}

fn hoarder(more_policy: &str) -> Project {
    Project::new(&format!("limits.memory = '8MiB'\nlimits.time = '2min'\n{more_policy}"), &["hoards"])
}

#[tokio::test]
async fn requests_count_towards_memory_also_while_they_wait_for_their_bodies() {
    let project = hoarder("");
    let host = project.host().await;
    for wait_for_body in [false, true] {
        let hold = |count| json!({"count": count, "path_bytes": 60_000, "wait_for_body": wait_for_body});
        host.try_call("hoards_requests", hold(100)).await.done();
        host.try_call("hoards_requests", hold(500)).await.failed(OutOfMemory, &["HTTP requests", "`memory`"]);
    }
    host.try_call("hoards_requests", json!({"count": 1, "path_bytes": 70_000})).await.failed(Limit, &["64 KiB"]);
}

#[tokio::test]
async fn what_a_guest_has_let_go_of_is_not_held() {
    let project = hoarder("");
    let host = Watched::start(&project);
    host.api.call("hoards_refused", json!({"times": 1})).await.expect(200, &["done"]);
    for (tool, times) in [("hoards_emptied_headers", 600), ("hoards_refused", 80_000)] {
        let before = host.reset_peak();
        host.api.call(tool, json!({"times": times})).await.expect(200, &["done"]);
        host.assert_grew_at_most(before, 6 * MIB, tool);
    }
}

#[tokio::test]
async fn a_request_whose_body_was_dropped_fails_whichever_came_first() {
    let project = hoarder("");
    let host = project.host().await;
    for dropped_first in [false, true] {
        let outcome = host.try_call("hoards_abandon", json!({"dropped_first": dropped_first})).await;
        outcome.failed(ToolError, &["dropped unfinished"]);
    }
}

#[tokio::test]
async fn a_guest_that_holds_many_requests_runs_out_of_memory_at_the_same_point_on_replay() {
    let project = hoarder("");
    let wait = project.host().await.try_call("hoards_room_left", json!({"count": 120})).await.waiting();
    let resumed = project.host().await.reply(&wait, Resume(json!(1))).await.done();
    assert_eq!(resumed, json!(wait)["payload"]);
    let unburdened = project.host().await.try_call("hoards_room_left", json!({"count": 0})).await.waiting();
    assert!(resumed.as_u64() < json!(unburdened)["payload"].as_u64());
}

#[test]
fn a_flood_of_empty_lines_is_cut_like_any_log() {
    let ran = hoarder("").cli(&["call", "hoards_empty_lines", r#"{"times": 60000}"#]);
    assert!(ran.stderr.lines().count() < 5000);
    ran.expect(0, &["logs were cut"]);
}

#[tokio::test]
async fn a_tenants_requests_in_flight_are_bounded_and_hold_up_no_other_tenant() {
    let (arrived, gate) = (Arc::new(AtomicUsize::new(0)), Arc::new(tokio::sync::SetOnce::new()));
    let (count, held) = (arrived.clone(), gate.clone());
    let mock = Mock::start(move |request: Received| {
        let (count, held) = (count.clone(), held.clone());
        async move {
            if request.path == "/held" {
                count.fetch_add(1, SeqCst);
                held.wait().await;
            }
        }
    });
    let mock = mock.await;
    let project = hoarder(&format!(
        "limits.http_requests = 300\nlimits.http_time = '2min'\nplugins.hoards.http = ['{}']",
        mock.url
    ));
    let server = Server::start(&project);
    let [a, b] = ["a", "b"].map(|tenant| server.api(&project.token(&format!("--tenant {tenant}"))));
    let send = |path, count| json!({"authority": &mock.url["http://".len()..], "path": path, "count": count});
    let meanwhile = async {
        eventually("the tenant's share is in flight", async || arrived.load(SeqCst) >= 256).await;
        b.call("hoards_at_once", send("/", 2)).await.expect(200, &["done"]);
        tokio::time::sleep(Duration::from_millis(100)).await;
        assert_eq!(arrived.load(SeqCst), 256);
        gate.set(()).unwrap();
    };
    tokio::join!(a.call("hoards_at_once", send("/held", 300)), meanwhile).0.expect(200, &["done"]);
    assert_eq!(arrived.load(SeqCst), 300);
}

/// wasmtime looks at the time only where a function or a loop begins, and this guest has neither between its calls.
#[tokio::test]
async fn host_calls_in_a_straight_line_meet_the_time_limit() {
    let calls = "(call $log (i32.const 0) (i32.const 0) (i32.const 33554432))".repeat(2000);
    let component = format!(
        r#"(component
            (import "witfold:tool/host@0.1.0" (instance $host
                (type $levels (enum "debug" "info" "warn" "error"))
                (export "level" (type $level (eq $levels)))
                (export "log" (func (param "level" $level) (param "message" string)))))
            (core module $memory (memory (export "memory") 512))
            (core instance $memory (instantiate $memory))
            (core func $log (canon lower (func $host "log") (memory (core memory $memory "memory"))))
            (core module $main (import "host" "log" (func $log (param i32 i32 i32))) (func (export "go") {calls}))
            (core instance $main (instantiate $main (with "host" (instance (export "log" (func $log))))))
            (func (export "go") (canon lift (core func $main "go"))))"#
    );
    let project = Project::new("limits.time = '200ms'", &[]);
    project.write("plugins/line.wasm", ::wat::parse_str(component).unwrap());
    project.cli(&["call", "line_go"]).expect(1, &["time limit"]);
}
