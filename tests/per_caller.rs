//! Toolsets and dynamic tools: what a caller cannot see, it cannot call.

use crate::harness::*;
use serde_json::json;
use witfold::Answer::Approve;
use witfold::ErrorKind::{Denied, InvalidContext, InvalidInput, NotFound, ToolError};
use witfold::{Call, Context, Host, NativeTool, Object};

const TOOLSETS: &str = "
[toolsets.basics]
description = 'What everyone gets'
tools = ['per_caller_always']
[toolsets.paid]
tools = ['uses_network_*']
when = 'context.plan == \"pro\"'
";

async fn names(host: &Host, context: &Context, prefix: &str) -> Vec<String> {
    host.list_for(context)
        .await
        .unwrap()
        .into_iter()
        .map(|tool| tool.name)
        .filter(|it| it.starts_with(prefix))
        .collect()
}

#[tokio::test]
async fn a_rule_switches_a_toolset_on() {
    let project = Project::new(TOOLSETS, &["per_caller", "uses_network"]);
    let host = project.host().await;
    let mut claiming = tenant("a");
    claiming.toolsets = vec!["paid".into()];
    for context in [tenant("a"), tenant("a").with("plan", "free"), claiming] {
        assert_eq!(names(&host, &context, "uses").await, [""; 0]);
        let error = host.try_as(context, "uses_network_settings", json!({})).await.failed(NotFound, &[]);
        assert!(!error.message.contains("did you mean"), "{error}");
    }
    let paying = tenant("a").with("plan", "pro");
    assert!(names(&host, &paying, "uses").await.contains(&"uses_network_settings".into()));
    host.try_as(paying, "uses_network_settings", json!({})).await.done();
}

#[tokio::test]
async fn a_hidden_tool_cannot_be_reached_through_another() {
    let policy = format!("plugins.calls_tools.calls = ['uses_network_*']\n{TOOLSETS}");
    let project = Project::new(&policy, &["per_caller", "uses_network", "calls_tools"]);
    let (host, input) = (project.host().await, json!({"tool": "uses_network_settings"}));
    assert_says(&format!("{:?}", host.try_call("calls_tools_call", input.clone()).await), &["no tool named"]);
    assert_eq!(host.try_as(tenant("a").with("plan", "pro"), "calls_tools_call", input).await.done(), json!({}));
}

#[tokio::test]
async fn a_caller_who_chooses_a_toolset_gets_only_its_tools() {
    let project = Project::new(TOOLSETS, &["per_caller", "uses_network"]);
    project.cli(&["list", "--toolsets"]).expect(0, &["basics", "What everyone gets"]);
    let chosen = ["--toolset", "basics", "--context", "plan=pro"];
    assert!(
        !project.cli(&[&["list"], &chosen[..]].concat()).expect(0, &["per_caller_always"]).stdout.contains("uses_")
    );
    project.cli(&[&["call", "per_caller_always"], &chosen[..]].concat()).expect(0, &["true"]);
    project.cli(&[&["call", "uses_network_settings"], &chosen[..]].concat()).expect(1, &["no tool named"]);
    let mut mistaken = tenant("a");
    mistaken.toolsets = vec!["basic".into()];
    project.host().await.try_as(mistaken, "per_caller_always", json!({})).await.failed(InvalidContext, &["basics"]);
}

#[tokio::test]
async fn a_plugin_computes_its_tools_from_the_context_that_it_was_granted() {
    let (a, b) = (Mock::start(async |it: Received| it.path).await, Mock::start(async |_| "").await);
    let policy = format!("[plugins.per_caller]\ncontext = ['tables', 'base']\nhttp = ['{}']", a.url);
    let project = Project::new(&policy, &["per_caller"]);
    let host = project.host().await;
    let with = |table: &str, base: &Mock| tenant("a").with("tables", json!([table])).with("base", &*base.url);
    assert_eq!(names(&host, &tenant("a"), "per").await, ["per_caller_always"]);
    assert_eq!(
        names(&host, &with("x", &a), "per").await,
        ["per_caller_always", "per_caller_drop", "per_caller_read_x"]
    );
    assert_eq!(host.try_as(with("x", &a), "per_caller_read_x", json!({})).await.done(), "/x");
    host.try_as(with("y", &a), "per_caller_read_x", json!({})).await.failed(NotFound, &[]);
    host.try_as(with("x", &b), "per_caller_read_x", json!({})).await.failed(Denied, &[]);
    assert_eq!(b.lines(), [""; 0]);

    host.try_as(with("broken", &a), "per_caller_drop", json!({})).await.failed(ToolError, &["that table is broken"]);
    host.try_as(with("broken", &a), "per_caller_always", json!({})).await.done();
    host.try_as(with("x", &a), "per_caller_drop", json!({"table": "y"})).await.failed(InvalidInput, &["table"]);
    let held = host.try_as(with("x", &a), "per_caller_drop", json!({"table": "x"})).await.waiting();
    assert_eq!(project.host().await.reply(&held, Approve).await.done(), json!({"table": "x"}));

    project.write("witfold.toml", "");
    assert_eq!(names(&project.host().await, &with("x", &a), "per").await, ["per_caller_always"]);
}

#[tokio::test]
async fn a_closure_gives_each_caller_tools_that_keep_the_operators_approval_rule() {
    let project = Project::new("tools.mine_greet.approval = true", &[]);
    let tools = |context: &Context| {
        let greeting = |name: &serde_json::Value| {
            let name = name.clone();
            NativeTool::new("greet", "Greets.", move |_: Object, _: Call| std::future::ready(Ok(name.clone())))
        };
        Ok(context.request.get("name").map(greeting).into_iter().collect())
    };
    let host = Host::builder(project.dir()).dynamic_tools("mine", tools).open().await.unwrap();
    host.try_call("mine_greet", json!({})).await.failed(NotFound, &[]);
    let held = host.try_as(tenant("a").with("name", "A"), "mine_greet", json!({})).await.waiting();
    assert_eq!(host.reply(&held, Approve).await.done(), "A");
}
