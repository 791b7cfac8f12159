//! Working memory.

use super::*;
use serde_json::json;
use witfold::ErrorKind::{InvalidContext, InvalidInput, Limit};
use witfold::{AgentContext, Context, Host, Request};

const PROFILE: &str = r##"[memory]
schema = '''{"type": "object", "required": ["name", "home"], "properties": {
    "name": {"type": "string"}, "plan": {"type": "string", "default": "free"}, "likes": {"type": "array"},
    "home": {"$ref": "#/$defs/place"}},
    "$defs": {"place": {"type": "object", "required": ["city", "zip"], "properties": {"city": {"type": "string"}}}}}'''"##;

fn caller(id: &str, resource: Option<&str>, thread: Option<&str>) -> Context {
    let mut context = tenant(id);
    let (resource_id, thread_id) = (resource.map(String::from), thread.map(String::from));
    context.agent = Some(AgentContext { resource_id, thread_id, ..AgentContext::default() });
    context
}

async fn recall(host: &Host, context: Context) -> Value {
    host.try_as(context, "get_working_memory", json!({})).await.done()["memory"].take()
}

#[tokio::test]
async fn updates_merge_deeply_and_neither_nulls_nor_defaults_lose_a_fact() {
    let project = with_files(PROFILE, &[]);
    let host = project.host().await;
    let update = |memory| host.try_call("update_working_memory", json!({"memory": memory}));
    assert_eq!(recall(&host, Context::default()).await, json!({}));
    update(json!({"name": "Alice", "plan": "pro", "likes": ["tea"], "home": {"city": "Oslo"}})).await.done();
    update(json!({"name": null, "likes": ["coffee"], "home": {"city": null, "zip": "0150"}, "other": null}))
        .await
        .done();
    update(json!({"home": {"city": []}})).await.failed(InvalidInput, &["city"]);
    update(json!({"name": "x".repeat(300_000)})).await.failed(Limit, &["keep less"]);
    let expected =
        json!({"name": "Alice", "plan": "pro", "likes": ["coffee"], "home": {"city": "Oslo", "zip": "0150"}});
    assert_eq!(recall(&project.host().await, Context::default()).await, expected);
    assert_eq!(project.files_holding("Alice"), [] as [std::path::PathBuf; 0]);
}

#[tokio::test]
async fn a_template_is_replaced_for_each_tenant_and_resource_or_thread() {
    for (scope, in_other_thread) in [("resource", "second"), ("thread", "# Name")] {
        let project = with_files(&format!("[memory]\nscope = '{scope}'\ntemplate = '# Name'"), &[]);
        let (host, ada) = (project.host().await, || caller("a", Some("ada"), Some("1")));
        for text in ["first", "second"] {
            host.try_as(ada(), "update_working_memory", json!({"memory": text})).await.done();
        }
        assert_eq!(recall(&host, ada()).await, "second");
        assert_eq!(recall(&host, caller("a", Some("ada"), Some("2"))).await, in_other_thread);
        for other in
            [caller("b", Some("ada"), Some("1")), caller("a", Some("bob"), Some("1")), caller("a", None, Some("ada"))]
        {
            assert_eq!(recall(&host, other).await, "# Name");
        }
        if scope == "thread" {
            host.try_call("get_working_memory", json!({})).await.failed(InvalidContext, &["`threadId`"]);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_updates_from_two_hosts_all_land() {
    let project = with_files("[memory]\nschema = { type = 'object' }", &[]);
    let hosts = [project.host().await, project.host().await];
    let updates = (0..20).map(|number| {
        let (host, input) = (hosts[number % 2].clone(), json!({"memory": {"facts": {number.to_string(): true}}}));
        tokio::spawn(async move { host.call(Request::new("update_working_memory", input)).await.done() })
    });
    futures::future::try_join_all(updates).await.unwrap();
    assert_eq!(recall(&hosts[0], Context::default()).await["facts"].as_object().unwrap().len(), 20);
}

#[tokio::test]
async fn a_tenants_memories_together_are_bounded_and_can_shrink() {
    let project = with_files("limits.disk = '8KiB'\n[memory]", &[]);
    let host = project.host().await;
    let keep = |id, thread, bytes| {
        host.try_as(caller(id, None, Some(thread)), "update_working_memory", json!({"memory": "x".repeat(bytes)}))
    };
    keep("a", "1", 5000).await.done();
    keep("a", "2", 5000).await.failed(Limit, &["working memories", "`disk`"]);
    assert_eq!(recall(&host, caller("a", None, Some("2"))).await, "");
    keep("b", "2", 5000).await.done();
    keep("a", "1", 10).await.done();
    keep("a", "2", 5000).await.done();
}
