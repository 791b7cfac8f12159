//! A plugin gets only the folders that it requests and is granted, and tenants never meet.

use crate::harness::*;
use proptest::prelude::*;
use serde_json::json;
use std::collections::HashSet;
use witfold::ErrorKind::{Denied, ToolError};
use witfold::{Host, Outcome, TenantId};

async fn read(host: &Host, id: &str, path: &str) -> Outcome {
    host.try_as(tenant(id), "probe_read_file", json!({"path": path})).await
}

async fn write(host: &Host, id: &str, path: &str) -> Outcome {
    host.try_as(tenant(id), "probe_write_file", json!({"path": path, "text": id})).await
}

#[tokio::test]
async fn an_ungranted_workspace_says_how_to_grant_it() {
    let project = Project::new("", &["probe", "notes"]);
    let host = project.host().await;
    read(&host, "a", "/workspace/x").await.failed(Denied, &["/workspace/x", "`witfold grant probe --workspace read`"]);
    write(&host, "a", "/workspace/x").await.failed(Denied, &["`witfold grant probe --workspace write`"]);
    host.try_call("notes_list", json!({})).await.failed(Denied, &["`witfold grant notes --workspace write`"]);
    assert!(!project.path("workspaces").exists());
}

#[tokio::test]
async fn a_plugin_needs_both_the_request_and_the_grant() {
    let policy = "[plugins.declares_everything]\nworkspace = 'write'\nmounts = [{ path = 'more', at = '/more' }]";
    let project = Project::new(policy, &["declares_everything"]);
    project.write("more/file", "more");
    let host = project.host().await;
    let call = async |tool: &str, path: &str| {
        host.try_call(&format!("declares_everything_{tool}"), json!({"path": path})).await
    };
    call("write", "/workspace/x").await.failed(Denied, &["does not request that"]);
    call("read", "/more/file").await.failed(ToolError, &[]);
    call("read", "/docs/file").await.failed(Denied, &["--mount FOLDER:/docs:read"]);
}

#[tokio::test]
async fn odd_tenant_ids_each_get_their_own_folders() {
    let project = Project::new("[plugins.probe]\nworkspace = 'write'", &["probe"]);
    let (host, longest) = (project.host().await, "É".repeat(40));
    let ids = [
        "acme",
        "Acme",
        "%41cme",
        "a/b",
        "a%2fb",
        "..",
        ".",
        "../acme",
        "ana@example.com",
        " ",
        "{tenant}",
        "é",
        "e\u{301}",
        &longest,
    ];
    for folder in ["/workspace/who", "/data/who"] {
        for id in ids {
            write(&host, id, folder).await.done();
        }
        for id in ids {
            assert_eq!(read(&host, id, folder).await.done(), id);
        }
    }
    let folders =
        std::fs::read_dir(project.path("workspaces")).unwrap().map(|it| it.unwrap().file_name().to_ascii_lowercase());
    assert_eq!(folders.collect::<HashSet<_>>().len(), ids.len());
    assert_eq!(project.read("workspaces/acme/who"), "acme");
}

#[test]
fn a_folder_name_gives_back_its_tenant_even_in_lower_case() {
    let check = |id: String| {
        let name = id.parse::<TenantId>().unwrap().folder_name();
        prop_assert!(name.len() <= 255 && !name.contains(['/', '.']));
        prop_assert_eq!(
            percent_encoding::percent_decode_str(&name.to_lowercase()).decode_utf8().unwrap().into_owned(),
            id
        );
        Ok(())
    };
    seeded(500).run(&prop_oneof!["\\PC{1,20}", "[aA%./0-9]{1,80}"], check).unwrap();
    for id in ["", "a\nb", "a\0", &"x".repeat(81)] {
        assert!(id.parse::<TenantId>().is_err(), "{id:?}");
    }
}

#[tokio::test]
async fn data_is_private_to_one_plugin_and_outlives_the_host() {
    let project = Project::new("", &["probe"]);
    project.install("twin", &guest("probe"));
    write(&project.host().await, "a", "/data/x").await.done();
    let host = project.host().await;
    assert_eq!(read(&host, "a", "/data/x").await.done(), "a");
    host.try_as(tenant("a"), "twin_read_file", json!({"path": "/data/x"})).await.failed(ToolError, &[]);
}

#[tokio::test]
async fn mounts_follow_the_tenant_unless_they_are_read_only_or_shared() {
    let policy = "[plugins.probe]\nmounts = [
        { path = 'my docs', at = '/docs' },
        { path = 'out/for-{tenant}/files', at = '/out', access = 'write' },
        { path = 'mine', at = '/mine', access = 'write' },
        { path = 'mine/part', at = '/part' },
        { path = 'board', at = '/board', access = 'write', shared = true },
    ]";
    let project = Project::new(policy, &["probe"]);
    project.write("my docs/x", "docs");
    project.write("mine/part/x", "the default tenant's");
    let host = project.host().await;
    assert_eq!(read(&host, "a", "/docs/x").await.done(), "docs");
    write(&host, "a", "/docs/x").await.failed(Denied, &["--mount FOLDER:/docs:write"]);
    write(&host, "a", "/out/x").await.done();
    assert_eq!(project.read("out/for-a/files/x"), "a");
    read(&host, "b", "/out/x").await.failed(ToolError, &[]);
    write(&host, "default", "/mine/x").await.done();
    for path in ["/mine/x", "/part/x"] {
        read(&host, "a", path).await.failed(Denied, &["serves the default tenant alone", "shared = true"]);
    }
    write(&host, "a", "/board/x").await.done();
    assert_eq!(read(&host, "b", "/board/x").await.done(), "a");
}

#[tokio::test]
async fn a_root_without_the_tenant_serves_the_default_one_unless_shared() {
    let project = Project::new("workspace.root = 'files'\nplugins.probe.workspace = 'write'", &["probe"]);
    let host = project.host().await;
    write(&host, "default", "/workspace/x").await.done();
    read(&host, "a", "/workspace/x").await.failed(Denied, &["default tenant alone"]);
    project.write("witfold.toml", "workspace = { root = 'files', shared = true }\nplugins.probe.workspace = 'write'");
    assert_eq!(read(&project.host().await, "a", "/workspace/x").await.done(), "default");
}

#[tokio::test]
async fn no_mount_reaches_the_hosts_own_files_or_all_tenants() {
    let project = Project::empty();
    std::os::unix::fs::symlink(".witfold", project.path("hidden")).unwrap();
    project.write(".witfold/key", "");
    let cases = [
        (".", ".witfold"),
        ("..", ".witfold"),
        ("/", ".witfold"),
        (".witfold/data", ".witfold"),
        ("hidden", ".witfold"),
        ("new/../plugins", "plugins"),
        ("witfold.toml", "witfold.toml"),
        ("workspaces", "other tenants"),
        ("workspaces/{tenant}/../x", "`..` after"),
    ];
    for (path, cause) in cases {
        project.write("witfold.toml", format!("plugins.probe.mounts = [{{ path = '{path}', at = '/m' }}]"));
        assert_says(&Host::open(project.dir()).await.err().expect(path).message, &[cause]);
    }
}

#[tokio::test]
async fn no_mount_reaches_another_tenants_root() {
    let policy = "[plugins.probe]\nworkspace = 'read'\nmounts = [
        { path = 'workspaces/acme/docs', at = '/fixed' },
        { path = 'workspaces/{tenant}/docs', at = '/own' },
    ]";
    let project = Project::new(policy, &["probe"]);
    project.write("workspaces/acme/docs/x", "acme's");
    project.write("workspaces/linked-inside/y", "");
    std::os::unix::fs::symlink("../acme/docs", project.path("workspaces/linked-inside/docs")).unwrap();
    std::os::unix::fs::symlink("acme", project.path("workspaces/linked")).unwrap();
    let host = project.host().await;
    assert_eq!(read(&host, "acme", "/fixed/x").await.done(), "acme's");
    read(&host, "other", "/fixed/x").await.failed(Denied, &["other tenants"]);
    read(&host, "linked", "/workspace/docs/x").await.failed(Denied, &["other tenants"]);
    read(&host, "linked-inside", "/own/x").await.failed(Denied, &["cannot be opened"]);
}

#[tokio::test]
async fn a_tenant_named_after_the_hosts_folder_does_not_get_it() {
    let project = Project::new("workspace.root = '{tenant}'\nplugins.probe.workspace = 'write'", &["probe"]);
    let host = project.host().await;
    write(&host, "a", "/workspace/x").await.done();
    write(&host, "plugins", "/workspace/probe.wasm").await.failed(Denied, &["no plugin can be given plugins"]);
}
