//! Review needs nothing of the plugin.

use super::{ROOT, assert_no_drafts, tree};
use crate::harness::*;
use serde_json::json;
use witfold::Answer;
use witfold::ErrorKind::Denied;

#[tokio::test]
async fn plain_components_commands_and_the_file_tools_are_reviewed() {
    let policy =
        "[plugins.probe]\nworkspace = 'review'\n[plugins.command]\nworkspace = 'review'\n[workspace]\nreview = true\n";
    let project = Project::new(policy, &["probe", "command"]);
    let host = project.host().await;
    for (tool, input, diff) in [
        ("probe_write_file", json!({"path": "/workspace/a", "text": "plain\n"}), "+plain"),
        ("command_run", json!({"args": ["-o", "/workspace/a"], "stdin": "command\n"}), "-plain\n+command"),
        (
            "workspace_edit_file",
            json!({"path": "/a", "old_string": "command", "new_string": "edited"}),
            "-command\n+edited",
        ),
        ("workspace_write_file", json!({"path": "/d/b", "content": "written\n"}), "+++ b/d/b"),
        ("workspace_delete", json!({"path": "/d", "recursive": true}), "-written"),
    ] {
        let before = tree(&project);
        let wait = host.try_call(tool, input).await.waiting();
        assert_says(&wait.changes().unwrap().diff, &[diff]);
        assert_eq!(tree(&project), before);
        host.reply(&wait, Answer::Approve).await.done();
    }
    assert_eq!(tree(&project), [("a".into(), Some(b"edited\n".into()))].into());
    assert_no_drafts(&project);
}

#[tokio::test]
async fn built_in_tools_share_their_callers_view_but_search_does_not() {
    let policy = "[plugins.calls_tools]\nworkspace = 'review'\ncalls = ['workspace_*']\n[workspace]\n[search]\nauto_index = [{ path = '/' }]\n";
    let project = Project::new(policy, &["calls_tools"]);
    let host = project.host().await;
    let calls = json!([
        {"tool": "workspace_write_file", "input": {"path": "/d/a.md", "content": "a zeppelin"}},
        {"tool": "workspace_glob", "input": {"pattern": "**/*.md"}},
        {"tool": "workspace_grep", "input": {"pattern": "zeppelin"}},
        {"tool": "workspace_search", "input": {"query": "zeppelin"}},
    ]);
    let wait = host.try_call("calls_tools_each", json!({"calls": calls})).await.waiting();
    assert!(tree(&project).is_empty());
    let results = host.reply(&wait, Answer::Approve).await.done();
    let has_it = |index: usize| results[index].to_string().contains("/d/a.md");
    assert_eq!([1, 2, 3].map(has_it), [true, true, false], "{results}");
}

#[tokio::test]
async fn a_mount_inside_the_workspace_is_no_way_around_review() {
    let mounts = "mounts = [{ path = 'workspaces/{tenant}/in', at = '/in', access = 'write' }, { path = 'out/{tenant}', at = '/out', access = 'write' }]";
    let project = Project::new(
        &format!("[plugins.probe]\nworkspace = 'review'\nhttp = ['https://api.example.com']\n{mounts}\n"),
        &["probe"],
    );
    let host = project.host().await;
    let write = async |path: &str| host.try_call("probe_write_file", json!({"path": path, "text": "x"})).await;
    write("/in/a").await.failed(Denied, &["overlaps the workspace"]);
    assert_eq!(project.read(&format!("{ROOT}/in/a")), "");
    let told = write("/workspace/a").await.waiting().changes().unwrap().not_held_back.join("\n");
    assert_says(&told, &["write in /out", "send requests: https://api.example.com"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn applying_unasked_does_not_deadlock_with_a_call_that_needs_the_plugins_turn() {
    let policy = "[plugins.calls_tools]\ncalls = ['workspace_*', 'runaway_sleep']\nconcurrent = true\n[workspace]\nreview = true\nauto_apply = true\n";
    let project = Project::new(policy, &["calls_tools", "runaway"]);
    let host = project.host().await;
    let stat = json!({"tool": "workspace_stat", "input": {"path": "/"}});
    let calls = json!({"calls": [stat, {"tool": "runaway_sleep", "input": {"n": 600}}, stat]});
    let write = async {
        eventually("the reader was in the workspace", async || project.path(".witfold/gates").exists()).await;
        host.try_call("workspace_write_file", json!({"path": "/a", "content": "x"})).await
    };
    let (read, written) = tokio::join!(host.try_call("calls_tools_each", calls), write);
    drop((read.done(), written.done()));
    assert_eq!(
        host.try_call("workspace_delete", json!({"path": "/a"})).await.waiting().kind,
        witfold::WaitKind::Approval
    );
}
