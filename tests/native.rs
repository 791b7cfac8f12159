//! A library user's own tools pass the same pipeline, and can wait too.

use crate::harness::*;
use serde_json::json;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use witfold::Answer::{Approve, Resume};
use witfold::ErrorKind::{Conflict, Crashed, Timeout};
use witfold::{Call, Host, NativeTool, Object, RunState};

/// Counts before and after a suspension, in steps named by `step`.
fn counting(count: &Arc<AtomicU32>, step: &'static str) -> NativeTool {
    let count = count.clone();
    let tool = NativeTool::new("native", "Counts.", move |_: Object, mut call: Call| {
        let count = count.clone();
        async move {
            // Errors are swallowed on purpose: the host must not depend on a tool passing them on.
            let before = call.step(step, async { count.fetch_add(1, SeqCst) }).await.ok();
            let answer = call.suspend("Go on?", json!(before), None).await.ok();
            let after = call.step(step, async { count.fetch_add(1, SeqCst) }).await.ok();
            Ok(json!([before, answer, after]))
        }
    });
    tool.with(|options| options.suspends = true)
}

async fn host_with(project: &Project, tool: NativeTool) -> Host {
    Host::builder(project.dir()).tool(tool).open().await.unwrap()
}

#[tokio::test]
async fn a_native_tool_is_gated_suspends_and_does_each_step_once() {
    let (project, count) = (
        Project::new("tools.native.approval = true\nplugins.calls_tools.calls = ['native']", &["calls_tools"]),
        Arc::default(),
    );
    let restart = async || host_with(&project, counting(&count, "count")).await;
    let held = restart().await.try_call("calls_tools_call", json!({"tool": "native"})).await.waiting();
    let suspended = restart().await.reply(&held, Approve).await.waiting();
    assert_eq!(restart().await.reply(&suspended, Resume(json!("yes"))).await.done(), json!([0, "yes", 1]));
    assert_eq!(count.load(SeqCst), 2);
}

#[tokio::test]
async fn a_tool_that_departs_from_its_journal_fails_without_an_effect() {
    let (project, count) = (Project::empty(), Arc::default());
    let wait = host_with(&project, counting(&count, "old")).await.try_call("native", json!({})).await.waiting();
    host_with(&project, counting(&count, "new"))
        .await
        .reply(&wait, Resume(json!(1)))
        .await
        .failed(Crashed, &["did not repeat"]);
    assert_eq!(count.load(SeqCst), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_answer_given_on_the_command_line_is_taken_up_by_the_program_that_has_the_tool() {
    let (project, count) = (Project::empty(), Arc::default());
    let outcome = host_with(&project, counting(&count, "count")).await.try_call("native", json!({})).await;
    let (run, wait) = (outcome.run(), outcome.waiting());
    project.cli(&["resume", &wait.id, "5"]).expect(1, &["busy", "the answer is stored", "another program"]);
    project.cli(&["resume", &wait.id, "6"]).expect(1, &["already been answered"]);
    let host = host_with(&project, counting(&count, "count")).await;
    eventually("the run is taken up", async || host.run(run).await.unwrap().state == RunState::Done).await;
    assert_eq!(host.run(run).await.unwrap().outcome.unwrap().done(), json!([0, 5, 1]));
}

#[tokio::test]
async fn a_native_tool_is_bounded_in_time_may_panic_and_keeps_its_name() {
    let project = Project::new("limits.time = '200ms'", &[]);
    project.write("plugins/my.wasm", wat::constant("hang", 1));
    let host = project.host().await;
    let hang = || NativeTool::new("my_hang", "Hangs.", |_: Object, _| std::future::pending::<witfold::Result<()>>());
    host.register(hang()).unwrap();
    assert_eq!(host.register(hang()).unwrap_err().kind, Conflict);
    host.try_call("my_hang", json!({})).await.failed(Timeout, &[]);
    host.register(NativeTool::new("index", "Panics.", async |input: Object, _| Ok(input["missing"].clone()))).unwrap();
    host.try_call("index", json!({})).await.failed(Crashed, &["panicked"]);
    assert!(host.register(NativeTool::new("bad name", "", async |_: Object, _| Ok(()))).is_err());
}
