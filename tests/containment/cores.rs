//! What a tenant makes the host compute stays within its share, and off the threads that serve others.

use super::{project_of_steps, run_steps};
use crate::harness::*;
use serde_json::json;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, RwLock};
use witfold::ErrorKind::Busy;
use witfold::{Call, Host, NativeTool, Object};

#[tokio::test]
async fn validation_and_rules_wait_for_a_place() {
    let project = project_of_steps("tools.steps_peek.approval = 'input.x'\n[host]\ncalls_per_tenant = 1\nqueue = 0");
    let host = project.host().await;
    let _holder =
        begin(&host, Default::default(), "steps_run", json!({"steps": [["progress"], ["sleep", 100_000]]})).await;
    for tool in ["steps_schema", "steps_peek"] {
        host.try_call(tool, json!({})).await.failed(Busy, &["`queue`"]);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_busy_tenant_leaves_the_workers_and_some_cores_to_others() {
    let (barrier, inside) = (Arc::new(RwLock::new(())), Arc::new(AtomicUsize::new(0)));
    let (held_at, counted) = (barrier.clone(), inside.clone());
    let hog = NativeTool::new("hog", "Keeps its thread.", move |_: Object, _: Call| {
        std::thread::sleep(std::time::Duration::from_millis(250));
        counted.fetch_add(1, SeqCst);
        drop(held_at.read());
        counted.fetch_sub(1, SeqCst);
        async { Ok(()) }
    });
    let project = project_of_steps("");
    let host = Host::builder(project.dir()).tool(hog).open().await.unwrap();
    let call = |id, tool| {
        let host = host.clone();
        tokio::spawn(async move { host.try_as(tenant(id), tool, json!({})).await.done() })
    };
    call("quiet", "steps_run").await.unwrap();
    call("busy", "hog").await.unwrap();
    let (open, opened) = std::sync::mpsc::channel::<()>();
    std::thread::spawn(move || drop((barrier.write(), opened.recv_timeout(PATIENCE))));
    let cores = std::thread::available_parallelism().unwrap().get();
    let hogs: Vec<_> = (0..=cores).map(|_| call("busy", "hog")).collect();
    eventually("a hog ran", async || inside.load(SeqCst) > 0).await;
    call("quiet", "steps_run").await.unwrap();
    assert!((1..cores.max(2)).contains(&inside.load(SeqCst)));
    drop(open);
    futures::future::try_join_all(hogs).await.unwrap();
}

#[test]
fn start_up_code_that_never_ends_ahead_of_its_call_does_not_stop_the_reader() {
    let project = Project::empty();
    // Its start-up loops, and each call of it times out. What matters is that each is read and answered.
    let functions = "(func $start (loop (br 0))) (start $start) (func (export \"ping\") (result i32) (i32.const 1))";
    project.write(
        "plugins/stuck.wasm",
        wat::component("package lab:stuck; world stuck { export ping: func() -> u32; }", functions),
    );
    project.install("startup", &guest("start_up"));
    project.write("witfold.toml", "plugins.stuck.limits.time = '100ms'");
    let mut client = Client::start(&project, &[], "2025-06-18", json!({}));
    for (tool, is_error) in [("stuck_ping", true)].into_iter().chain([("startup_ping", false); 60]) {
        let id = client.send("tools/call", json!({"name": tool}));
        assert_eq!(client.response(id)["result"]["isError"], is_error);
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn machine_code_that_is_missing_is_compiled_outside_the_calls_time() {
    let project = project_of_steps("limits.time = '250ms'");
    project.host().await.list().await;
    for file in std::fs::read_dir(project.path(".witfold/cache")).unwrap().map(|file| file.unwrap().path()) {
        if file.extension().is_some_and(|extension| extension == "code") {
            std::fs::remove_file(file).unwrap();
        }
    }
    assert_eq!(run_steps(&project.host().await, "steps_run", json!([["echo", 1]])).await.done(), 1);
}
