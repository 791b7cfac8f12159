//! What the host keeps between calls is bounded, and no tenant pushes out one that keeps less.

use super::watched::{MIB, Watched};
use crate::harness::*;
use serde_json::{Value, json};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use witfold::ErrorKind::{InvalidInput, Limit};
use witfold::workspace::{Embedder, Purpose};
use witfold::{Context, Host};

fn lister() -> Project {
    Project::new("plugins.hoards.context = ['count', 'schema', 'padding', 'salt']", &["hoards"])
}

fn listing(id: &str, request: Value) -> Context {
    request.as_object().unwrap().iter().fold(tenant(id), |context, (key, value)| context.with(key, value.clone()))
}

/// Differs each time that the plugin makes the list.
async fn stamp(host: &Host, context: &Context) -> String {
    let tools = host.list_for(context).await.unwrap();
    tools.into_iter().find(|tool| tool.name == "hoards_t0").unwrap().description.trim().into()
}

/// Has a list made for each of many contexts. After the first, the host may grow by `bytes`.
async fn assert_lists_take_at_most(bytes: usize, contexts: usize, mut context: Value) {
    let project = lister();
    let (host, mut at_first) = (Watched::start(&project), 0);
    for salt in 0..contexts {
        context["salt"] = salt.into();
        let call = json!({"input": {}, "context": context});
        host.api.post("/v1/tools/hoards_t0/call", call).await.expect(200, &["done"]);
        at_first = if salt == 0 { host.reset_peak() } else { at_first };
    }
    host.assert_grew_at_most(at_first, bytes, format!("{:.100}", context.to_string()));
}

fn object_of(property: Value) -> Value {
    json!({"type": "object", "properties": {"a": property}})
}

#[tokio::test]
async fn remembered_lists_are_bounded_in_bytes_whatever_makes_them_large() {
    let long_paths = json!({"properties": {"k".repeat(20_000): {"allOf": vec![json!({"minimum": 1}); 100]}}});
    let copies = (0..20).fold(json!({"const": "x".repeat(50_000)}), |inner, _| json!({"not": inner}));
    for context in [
        json!({"count": 50, "padding": 250_000}),
        json!({"count": 4, "schema": object_of(long_paths)}),
        json!({"count": 12, "schema": object_of(copies)}),
    ] {
        // What may be remembered, and the list that is being made.
        assert_lists_take_at_most((128 + 64) * MIB, 24, context).await;
    }
}

#[tokio::test]
async fn compiled_patterns_are_not_remembered_and_still_hold() {
    let schema = object_of(json!({"type": "string", "pattern": "^(?:\\p{L}x?){40}$"}));
    assert_lists_take_at_most(20 * MIB, 24, json!({"count": 1, "schema": schema})).await;

    let context = listing("a", json!({"count": 1, "schema": object_of(json!({"pattern": "^y+$"}))}));
    let project = lister();
    let host = project.host().await;
    let first = stamp(&host, &context).await;
    host.try_as(context.clone(), "hoards_t0", json!({"a": "y"})).await.done();
    host.try_as(context.clone(), "hoards_t0", json!({"a": "n"})).await.failed(InvalidInput, &["^y+$"]);
    assert_eq!(stamp(&host, &context).await, first);
}

#[tokio::test]
async fn one_list_is_bounded_above_what_real_plugins_bring() {
    let project = lister();
    let host = project.host().await;
    let field = json!({"type": "string", "description": "Says what this field is for, in a sentence or so."});
    let fields: witfold::Object = (0..20).map(|number| (format!("some_field_{number}"), field.clone())).collect();
    let real = listing("a", json!({"count": 1000, "padding": 500, "schema": {"type": "object", "properties": fields}}));
    host.try_as(real, "hoards_t0", json!({})).await.done();
    let huge = listing("a", json!({"count": 200, "padding": 250_000}));
    host.try_as(huge, "hoards_t0", json!({})).await.failed(Limit, &["64 MiB", "list fewer"]);
}

#[tokio::test]
async fn a_tenant_with_many_lists_pushes_out_only_its_own() {
    let project = lister();
    let host = project.host().await;
    let quiet = listing("quiet", json!({"count": 1}));
    let busy = |salt| listing("busy", json!({"count": 4, "padding": 200_000, "salt": salt}));
    let before = (stamp(&host, &quiet).await, stamp(&host, &busy(0)).await);
    for salt in 1..100 {
        stamp(&host, &busy(salt)).await;
    }
    assert_eq!(stamp(&host, &quiet).await, before.0);
    assert_ne!(stamp(&host, &busy(0)).await, before.1);
}

#[tokio::test]
async fn a_tenant_with_many_roots_closes_only_its_own_indexes() {
    let project = Project::new("[search]\nopen_indexes = 3\nauto_index = ['/']", &[]);
    let choose = |context: &Context| Ok(context.request["root"].as_str().unwrap().into());
    let host = Host::builder(project.dir()).workspace_root(choose).open().await.unwrap();
    for (id, root) in [("quiet", 0)].into_iter().chain((1..6).map(|root| ("busy", root))) {
        project.write(&format!("roots/{root}/a"), "word");
        let context = tenant(id).with("root", format!("roots/{root}"));
        host.try_as(context, "workspace_search", json!({"query": "word"})).await.done();
    }
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    assert!(maps.contains(project.path(".witfold/search/quiet/").to_str().unwrap()));
}

struct Wide;

#[witfold::async_trait]
impl Embedder for Wide {
    async fn model(&self) -> witfold::Result<String> {
        Ok("wide".into())
    }

    async fn embed(&self, texts: &[String], _: Purpose) -> witfold::Result<Vec<Vec<f32>>> {
        Ok(vec![vec![1.0; 1 << 16]; texts.len()])
    }
}

#[tokio::test]
async fn an_index_too_large_for_memory_is_refused_until_its_tenant_indexes_less() {
    let project = Project::new("[search]\nopen_indexes = 1", &[]);
    let host = Host::builder(project.dir()).embedder(Wide).open().await.unwrap();
    let deep = vec!["d".repeat(250); 14].join("/");
    (0..6500).for_each(|number| project.write(&format!("workspaces/default/paths/{deep}/{number}"), ""));
    (0..1100).for_each(|number| project.write(&format!("workspaces/default/texts/{number}"), format!("text {number}")));
    project.write("workspaces/default/few/a", "word");
    for path in ["/paths", "/texts"] {
        host.try_call("workspace_index", json!({"path": path})).await.failed(Limit, &["64 MiB", "`open_indexes`"]);
        host.try_call("workspace_index", json!({"path": path, "forget": true})).await.done();
    }
    assert_eq!(host.try_call("workspace_index", json!({"path": "/few"})).await.done()["embedded"], 1);
}

#[tokio::test]
async fn idle_connections_are_kept_only_for_the_latest_origins() {
    let (open, mut authorities) = (Arc::new(AtomicUsize::new(0)), Vec::new());
    for _ in 0..40 {
        let (listener, open) = (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), open.clone());
        authorities.push(listener.local_addr().unwrap().to_string());
        tokio::spawn(async move {
            let (mut stream, _) = listener.accept().await.unwrap();
            open.fetch_add(1, SeqCst);
            while stream.read(&mut [0; 4096]).await.is_ok_and(|bytes| bytes > 0) {
                stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
            }
            open.fetch_sub(1, SeqCst);
        });
    }
    let rules: Vec<_> = authorities.iter().map(|authority| format!("http://{authority}")).collect();
    let project = Project::new(&format!("plugins.hoards.http = {rules:?}"), &["hoards"]);
    let host = project.host().await;
    // Each server takes one connection, so the second request to it shows that this is reused.
    for authority in authorities.iter().flat_map(|authority| [authority; 2]) {
        host.try_call("hoards_at_once", json!({"authority": authority, "path": "/", "count": 1})).await.done();
    }
    eventually("only 32 connections are open", async || open.load(SeqCst) == 32).await;
}
