//! Overload is shared fairly between tenants, and then refused.

use crate::harness::*;
use parking_lot::Mutex;
use serde_json::json;
use std::sync::Arc;
use witfold::ErrorKind::Busy;
use witfold::{Call, Host, NativeTool, Object, Request};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn another_tenant_is_answered_while_eight_endless_loops_run() {
    let project = Project::new("[limits]\ntime = '1h'", &["runaway", "probe"]);
    let (host, mut loops) = (project.host().await, Vec::new());
    for _ in 0..8 {
        loops.push(begin(&host, tenant("greedy"), "runaway_spin", json!({})).await);
    }
    assert_eq!(host.try_as(tenant("modest"), "probe_echo", json!({"text": "hi"})).await.done(), "hi");
    assert!(loops.iter().all(|call| !call.is_finished()));
}

#[tokio::test]
async fn waiting_tenants_take_turns_whoever_came_first() {
    let order = Arc::new(Mutex::new(String::new()));
    let noted = order.clone();
    let note = NativeTool::new("note", "Notes its tenant.", move |_: Object, call: Call| {
        noted.lock().push_str(call.context().tenant.as_str());
        async {
            tokio::task::yield_now().await;
            Ok(())
        }
    });
    let project = Project::new("[host]\ncalls = 1", &[]);
    let host = Host::builder(project.dir()).tool(note).open().await.unwrap();
    futures::future::join_all("aaaaaabbc".chars().map(|id| host.try_as(tenant(&id.to_string()), "note", json!({}))))
        .await;
    assert_eq!(*order.lock(), "aabcabaaa");
}

#[tokio::test]
async fn a_full_queue_or_a_long_wait_answers_busy() {
    let project = Project::new("[host]\ncalls_per_tenant = 1\nqueue = 1\nqueue_time = '200ms'", &["runaway"]);
    let host = project.host().await;
    let sleeper = begin(&host, tenant("a"), "runaway_sleep", json!({"n": 100_000})).await;
    let call = |id| host.call(Request::new("runaway_output", json!({"n": 1})).context(tenant(id)));
    let (queued, refused, other) = futures::future::join3(call("a"), call("a"), call("b")).await;
    queued.failed(Busy, &["no free place within 200ms"]);
    refused.failed(Busy, &["1 calls running and 1 waiting", "`queue`"]);
    other.done();
    sleeper.abort();
    call("a").await.done();
}

#[tokio::test]
async fn some_places_are_kept_for_tenants_that_have_none() {
    let project = Project::new("[host]\ncalls = 4\nqueue_time = '100ms'", &["runaway"]);
    let host = project.host().await;
    for _ in 0..3 {
        begin(&host, tenant("greedy"), "runaway_sleep", json!({"n": 100_000})).await;
    }
    host.try_as(tenant("greedy"), "runaway_output", json!({"n": 1})).await.failed(Busy, &[]);
    host.try_as(tenant("modest"), "runaway_output", json!({"n": 1})).await.done();
}
