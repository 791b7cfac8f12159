//! The index follows the files, and is only a cache.

use super::*;
use proptest::prelude::*;
use serde_json::json;
use std::fs;

#[tokio::test]
async fn a_change_through_any_host_shows_in_the_next_search() {
    let policy = format!("tools.workspace_delete.approval = false\nplugins.notes.workspace = 'write'\n{INDEX_ALL}");
    let project = Project::new(&policy, &["notes"]);
    let host = project.host().await;
    host.names().await;
    assert_eq!(host.found("walrus").await, "");
    host.try_call("notes_add", json!({"text": "walrus"})).await.done();
    assert_eq!(host.found("walrus").await, "/notes/1.md");
    let edit = json!({"path": "notes/1.md", "old_string": "walrus", "new_string": "beaver"});
    project.host().await.try_call("workspace_edit_file", edit).await.done();
    assert_eq!([host.found("beaver").await, host.found("walrus").await], ["/notes/1.md", ""]);
    host.try_call("workspace_delete", json!({"path": "notes", "recursive": true})).await.done();
    assert_eq!(host.try_call("workspace_search", json!({"query": "beaver"})).await.done()["indexed"], 0);
}

#[test]
fn after_any_file_program_a_search_sees_exactly_the_files() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let project = Project::new(&format!("{}{INDEX_ALL}", programs::POLICY), &["file_program"]);
    let host = runtime.block_on(project.host());
    let checked = seeded(rounds(25, 500)).run(&prop::collection::vec(programs::file_op(), 5..30), |ops| {
        runtime.block_on(host.try_call("file_program_run", json!({"ops": ops}))).done();
        let files = programs::tree(&project.path(&own(""))).into_iter();
        let texts = files.filter_map(|(path, bytes)| Some((format!("/{path}"), String::from_utf8(bytes?).unwrap())));
        let texts: Vec<_> = texts.filter(|(_, text)| !text.contains('\0')).collect();
        let counted = runtime.block_on(host.try_call("workspace_search", json!({"query": "-"}))).done();
        prop_assert_eq!(&counted["indexed"], texts.len());
        for (path, text) in texts.iter().filter(|(_, text)| !text.is_empty()) {
            let hits = runtime.block_on(host.search(json!({"query": text, "top_k": 100})));
            prop_assert!(paths(&hits).contains(&&**path), "{path} is not in {hits}");
        }
        Ok(())
    });
    checked.unwrap();
}

#[tokio::test]
async fn a_change_from_outside_shows_soon_and_at_once_in_a_new_process() {
    let project = with_files(INDEX_ALL, &[("a", "walrus"), ("b", "walrus")]);
    let host = project.host().await;
    assert_eq!(host.found("walrus").await, "/a /b");
    fs::remove_file(project.path(&own("a"))).unwrap();
    assert_eq!(host.found("walrus").await, "/b");
    project.write(&own("c"), "otter");
    eventually("the new file is found", async || host.found("otter").await == "/c").await;
    project.write(&own("b"), "beaver");
    project.cli(&["search", "beaver"]).expect(0, &["/b:1"]);
}

#[tokio::test]
async fn a_large_workspace_is_watched() {
    let project = with_files(INDEX_ALL, &[]);
    (0..1000).for_each(|number| project.write(&own(&format!("old/{number}")), ""));
    let host = project.host().await;
    assert_eq!(host.found("walrus").await, "");
    let assert_found = async |word: &str, path: &str| {
        // Only Linux's way has heard of a change by the time that it is made.
        if !cfg!(target_os = "linux") || std::env::var_os("WITFOLD_TEST_PORTABLE").is_some() {
            eventually("the change is heard of", async || host.found(word).await == path).await;
        }
        assert_eq!(host.found(word).await, path);
    };
    project.write(&own("new/deep/a"), "walrus");
    assert_found("walrus", "/new/deep/a").await;
    fs::rename(project.path(&own("new")), project.path(&own("old/moved"))).unwrap();
    assert_found("walrus", "/old/moved/deep/a").await;
    project.write(&own("old/moved/deep/a"), "beaver");
    assert_found("beaver", "/old/moved/deep/a").await;
}

#[tokio::test]
async fn a_deleted_or_damaged_index_is_rebuilt_from_the_files_and_the_store() {
    let project = with_files("[search]", &[("docs/a", "walrus"), ("b", "walrus")]);
    let host = project.host().await;
    host.try_call("workspace_index", json!({"path": "docs"})).await.done();
    host.try_call("workspace_index_content", json!({"path": "given", "content": "Walrus"})).await.done();
    assert_eq!(host.found("walrus").await, "/docs/a /given");
    fs::remove_dir_all(project.path(".witfold/search")).unwrap();
    assert_eq!(host.found("walrus").await, "/docs/a /given");
    drop(host);
    for ending in [".term", ".store", "meta.json"] {
        let files = walkdir::WalkDir::new(project.path(".witfold/search")).into_iter().flatten();
        let files: Vec<_> = files.filter(|file| file.file_name().to_string_lossy().ends_with(ending)).collect();
        assert!(!files.is_empty());
        files.iter().for_each(|file| fs::write(file.path(), "torn").unwrap());
        assert_eq!(project.host().await.found("walrus").await, "/docs/a /given");
    }
    let host = project.host().await;
    host.try_call("workspace_index_content", json!({"path": "given", "content": ""})).await.done();
    assert_eq!(host.found("walrus").await, "/docs/a");
}

#[tokio::test]
async fn commands_and_a_running_host_share_the_index() {
    let project = with_files(INDEX_ALL, &[]);
    let host = project.host().await;
    let mut commands = Vec::new();
    for number in 0..6 {
        host.try_call("workspace_write_file", json!({"path": number.to_string(), "content": "walrus"})).await.done();
        commands.push(project.command(&["search", "walrus", "-k", "10"]).spawn().unwrap());
        assert_eq!(paths(&host.search(json!({"query": "walrus", "top_k": 10})).await).len(), number + 1);
    }
    for (number, command) in commands.into_iter().enumerate() {
        Ran::from(command.wait_with_output().unwrap()).expect(0, &[&format!("/{number}:1")]);
    }
}
