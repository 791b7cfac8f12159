//! The operator is told why a tool is not served, and the holder of a credential only that it is not.

use crate::harness::wat::constant;
use crate::harness::*;
use serde_json::json;

#[tokio::test]
async fn only_the_operator_learns_why_a_tool_is_not_served() {
    let policy = "tools.strayed_old_name.approval = true\ntools.hoards_old_name.approval = true\n\
        plugins.first.prefix = 'same'\nplugins.second.prefix = 'same'\n\
        servers.down = { command = '/host-folder/program', shared = true }";
    let project = Project::new(policy, &["hoards"]);
    project.write("plugins/broken.wasm", "<html>");
    for name in ["strayed", "first", "second"] {
        project.write(&format!("plugins/{name}.wasm"), constant("get", 1));
    }
    project.cli(&["list"]);
    let server = Server::start(&project);
    let api = server.api(&project.token("--tenant acme"));
    for (tool, cause) in [
        ("broken_get", "plugins/broken.wasm"),
        ("strayed_get", "strayed_old_name"),
        ("hoards_refused", "hoards_old_name"),
        ("same_get", "second"),
    ] {
        project.cli(&["call", tool]).expect(1, &[cause]);
        let told = api.call(tool, json!({})).await.body.to_string();
        assert_says(&told, &["not_found", "witfold list"]);
        assert!(!told.contains(cause), "{told}");
    }
    let told = api.call("down_get", json!({})).await.body.to_string();
    assert!(told.contains("cannot start") && !told.contains("host-folder"), "{told}");
}

#[tokio::test]
async fn a_plugin_is_not_told_why_even_in_the_operators_call() {
    let project = Project::new("plugins.calls_tools.calls = ['waits_*']", &["calls_tools"]);
    project.write("plugins/waits.wasm", "<html>");
    let host = project.host().await;
    host.names().await;
    let told = format!("{:?}", host.try_call("calls_tools_call", json!({"tool": "waits_free"})).await);
    assert!(told.contains("witfold list") && !told.contains("waits.wasm"), "{told}");
}
