//! All calls together stay within the host's memory and its pool, and an idle host gives memory back.

use super::{meeting_point, project_of_steps, run_steps};
use crate::harness::*;
use futures::future::join_all;
use serde_json::json;
use witfold::ErrorKind::OutOfMemory;

fn mib(server: &Server, field: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    status.split_once(field).unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap() >> 10
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_past_the_hosts_memory_queue_and_all_end_well() {
    let project = project_of_steps("host.memory = '400MiB'");
    let (token, server) = (project.token("--tenant a"), Server::start(&project));
    let api = server.api(&token);
    api.call("steps_run", json!({})).await.expect(200, &["done"]);
    let before = mib(&server, "VmHWM:");
    let hungry = || api.call("steps_run", json!({"steps": [["repeat", 6, [["hold", 10]]], ["sleep", 200]]}));
    for replied in join_all((0..16).map(|_| hungry())).await {
        replied.expect(200, &["done"]);
    }
    assert!(mib(&server, "VmHWM:") - before < 400, "{} MiB, from {before}", mib(&server, "VmHWM:"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_cannot_start_over_or_can_never_fit_fails_by_name_and_another_tenant_goes_on() {
    let project = project_of_steps("host.memory = '200MiB'");
    let host = project.host().await;
    run_steps(&host, "steps_run", json!([["hold", 150]])).await.failed(OutOfMemory, &["`memory` under [host]"]);
    let holding = json!({"steps": [["hold", 50], ["progress"], ["sleep", 100_000]]});
    let _holder = begin(&host, Default::default(), "steps_run", holding).await;
    let after_an_effect = |mib| json!([["append", "/data/log", "x"], ["hold", mib]]);
    run_steps(&host, "steps_run", after_an_effect(70)).await.failed(OutOfMemory, &["fewer at once"]);
    assert_eq!(project.read(".witfold/data/default/steps/log"), "x");
    host.try_as(tenant("b"), "steps_run", json!({"steps": after_an_effect(60)})).await.done();
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_that_wait_for_the_turn_leave_its_holder_room_to_grow() {
    let project = project_of_steps("host.memory = '400MiB'");
    let (host, steps) =
        (project.host().await, json!([["hold", 10], ["append", "/data/log", "x"], ["sleep", 20], ["hold", 40]]));
    join_all((0..30).map(|_| run_steps(&host, "steps_run", steps.clone())))
        .await
        .into_iter()
        .for_each(|it| drop(it.done()));
    assert_eq!(project.read(".witfold/data/default/steps/log").len(), 30);
}

#[tokio::test(flavor = "multi_thread")]
async fn json_counts_by_what_it_takes_once_parsed() {
    let project = project_of_steps("host.memory = '200MiB'");
    let zeros = json!([["zeros", 3_000_000]]);
    run_steps(&project.host().await, "steps_run", zeros).await.failed(OutOfMemory, &["`memory` under [host]"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_tenant_cannot_use_up_the_pool_of_instances() {
    let project = project_of_steps("host.calls = 12\nplugins.steps.calls = ['steps_*']");
    let mut wasm = std::fs::read(guest("steps")).unwrap();
    let modules = wasmparser::Parser::new(0).parse_all(&wasm).map(Result::unwrap);
    let modules = modules.filter(|it| matches!(it, wasmparser::Payload::ModuleSection { .. })).count();
    // One more core instance, with seven memories.
    let seven = ::wat::parse_str(format!("(module {})", "(memory 1)".repeat(7))).unwrap();
    wasm.extend([&[1, seven.len() as u8], &seven[..], &[2, 4, 1, 0, modules as u8, 0]].concat());
    project.write("plugins/steps.wasm", wasm);
    let host = project.host().await;
    let nested = (0..4).fold(json!([["sleep", 300]]), |inner, _| json!([["call", "steps_run", {"steps": inner}]]));
    let flood = join_all((0..9).map(|_| run_steps(&host, "steps_run", nested.clone())));
    let quiet = async {
        loop {
            host.try_as(tenant("quiet"), "other_run", json!({"steps": [["sleep", 10]]})).await.done();
        }
    };
    let outcomes = tokio::select! { outcomes = flood => outcomes, () = quiet => unreachable!() };
    assert_eq!(outcomes.into_iter().map(Expect::done).collect::<Vec<_>>(), vec![json!(null); 9]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_idle_host_gives_back_what_a_burst_took() {
    let (mock, meet) = meeting_point(16).await;
    let project = project_of_steps(&format!("plugins.steps.http = ['{}']", mock.url));
    let (token, server) = (project.token("--tenant a"), Server::start(&project));
    let api = server.api(&token);
    api.call("steps_run", json!({})).await.expect(200, &["done"]);
    let before = mib(&server, "RssAnon:");
    for replied in
        join_all((0..16).map(|_| api.call("steps_run", json!({"steps": [["hold", 15], ["get", meet]]})))).await
    {
        replied.expect(200, &["done"]);
    }
    assert!(mib(&server, "VmHWM:") > before + 200);
    eventually("the memory was given back", async || mib(&server, "RssAnon:") < before + 48).await;
    api.call("steps_run", json!({})).await.expect(200, &["done"]);
}
