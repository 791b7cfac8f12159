//! Tenants, and roots that a library user chooses.

use super::*;
use serde_json::json;
use witfold::ErrorKind::{Denied, InvalidContext, Limit};
use witfold::{Context, Host};

async fn hits(host: &Host, context: Context, query: &str) -> Value {
    host.try_as(context, "workspace_search", json!({"query": query})).await.done()["results"].take()
}

#[tokio::test]
async fn each_tenant_is_indexed_on_first_use_and_sways_no_other() {
    let project = with_files("[search]\nopen_indexes = 1\nauto_index = [{ path = '/', glob = '**/*.md' }]", &[]);
    project.write("workspaces/b/1.md", "merger plans");
    project.write("workspaces/b/2.md", "holiday plans");
    project.write("workspaces/b/3.txt", "plans");
    let host = project.host().await;
    let before = hits(&host, tenant("b"), "merger plans").await;
    assert_eq!(paths(&before), ["/1.md", "/2.md"]);
    (0..4).for_each(|number| project.write(&format!("workspaces/a/{number}.md"), "secret merger"));
    host.try_as(tenant("a"), "workspace_index_content", json!({"path": "given", "content": "secret"})).await.done();
    assert_eq!(paths(&hits(&host, tenant("a"), "secret").await).len(), 5);
    assert_eq!(hits(&host, tenant("b"), "secret").await, json!([]));
    assert_eq!(hits(&host, tenant("A"), "secret").await, json!([]));
    assert_eq!(hits(&host, tenant("b"), "merger plans").await, before);
}

#[tokio::test]
async fn only_so_many_indexes_stay_open() {
    let project = with_files("[search]\nopen_indexes = 3\nauto_index = ['/']", &[]);
    let host = project.host().await;
    for number in 0..10 {
        project.write(&format!("workspaces/t{number}/a"), "word");
        assert_eq!(paths(&hits(&host, tenant(&format!("t{number}")), "word").await), ["/a"]);
    }
    let (maps, folder) = (std::fs::read_to_string("/proc/self/maps").unwrap(), project.path(".witfold/search"));
    let open: Vec<_> = (0..10).filter(|number| maps.contains(&format!("{}/t{number}/", folder.display()))).collect();
    assert_eq!(open, [7, 8, 9]);
}

#[tokio::test]
async fn given_content_is_bounded_for_each_tenant() {
    let project = with_files("limits.disk = '10KiB'\n[search]", &[]);
    let host = project.host().await;
    let give = |id, path| {
        host.try_as(tenant(id), "workspace_index_content", json!({"path": path, "content": "x".repeat(6000)}))
    };
    for (id, path) in [("a", "1"), ("a", "1"), ("b", "2")] {
        give(id, path).await.done();
    }
    give("a", "2").await.failed(Limit, &["`disk`"]);
}

#[tokio::test]
async fn a_chosen_root_holds_for_file_tools_search_and_plugins() {
    let project = Project::new(&format!("plugins.notes.workspace = 'write'\n{INDEX_ALL}"), &["notes"]);
    let choose = |context: &Context| match context.request.get("root").and_then(Value::as_str) {
        Some(root) => Ok(root.into()),
        None => Err(InvalidContext.because("name a root")),
    };
    let host = Host::builder(project.dir()).workspace_root(choose).open().await.unwrap();
    let at = |root| Context::default().with("root", root);
    host.try_as(at("teams/x"), "notes_add", json!({"text": "walrus"})).await.done();
    host.try_as(at("teams/x"), "workspace_index_content", json!({"path": "given", "content": "walrus"})).await.done();
    host.try_as(at("teams/y"), "workspace_write_file", json!({"path": "a", "content": "walrus"})).await.done();
    assert_eq!([project.read("teams/x/notes/1.md"), project.read("teams/y/a")], ["walrus"; 2]);
    assert_eq!(paths(&hits(&host, at("teams/x"), "walrus").await), ["/given", "/notes/1.md"]);
    assert_eq!(paths(&hits(&host, at("teams/y"), "walrus").await), ["/a"]);
    host.try_call("workspace_list", json!({})).await.failed(InvalidContext, &["name a root"]);
    for root in [".", ".witfold/data", "workspaces/other", "teams/../teams"] {
        host.try_as(at(root), "workspace_list", json!({})).await.failed(Denied, &[]);
    }
}
