//! However deep a guest nests its folders, they are counted, hinder nothing else, and can be deleted.

use crate::harness::*;
use serde_json::{Value, json};
use std::fs;

const POLICY: &str = "plugins.steps.workspace = 'write'\n[workspace]\n";

/// With far fewer descriptors than the trees have levels.
fn project(policy: &str) -> Project {
    let mut project = Project::new(policy, &["steps"]);
    project.wrapper = vec!["prlimit".into(), "--nofile=100".into()];
    project
}

fn call(project: &Project, tool: &str, input: Value) -> Value {
    let outcome = project.json(&["call", tool, &input.to_string()]);
    let is_held = outcome["waiting"]["kind"] == "approval";
    if is_held { project.json(&["approve", outcome["waiting"]["id"].as_str().unwrap()]) } else { outcome }
}

#[track_caller]
fn output(mut outcome: Value) -> Value {
    assert_eq!(outcome["status"], "done", "{outcome}");
    outcome["output"].take()
}

/// Has a guest put `contents` in a file `levels` folders below `top`. Each of those is called `name`.
fn bury(project: &Project, top: &str, name: &str, levels: usize, contents: &str) {
    let outer = format!("{top}.new");
    let wrap = json!([["mkdir", outer], ["rename", top, format!("{outer}/{name}")], ["rename", outer, top]]);
    let steps = json!([["mkdir", top], ["write", format!("{top}/bottom"), contents], ["repeat", levels, wrap]]);
    output(call(project, "steps_run", json!({"steps": steps})));
}

fn write(project: &Project, bytes: usize) -> Value {
    call(project, "workspace_write_file", json!({"path": "/a.txt", "content": "x".repeat(bytes), "overwrite": true}))
}

#[test]
fn all_of_a_deep_tree_counts_and_other_writes_go_on() {
    const FOLDERS: usize = 1501;
    let project = project(POLICY);
    bury(&project, "/data/deep", "folder", FOLDERS - 1, &"x".repeat(50_000));
    // The plugin's own folder, the buried file and the new one are entries too.
    let limit = (FOLDERS + 3) * 4096 + 50_000 + 1000;
    project.write("witfold.toml", format!("limits.disk = '{limit}B'\n{POLICY}"));
    assert_says(&write(&project, 1001).to_string(), &["would pass its disk limit"]);
    output(write(&project, 1000));
}

#[test]
fn the_file_tools_and_search_work_beside_a_deep_tree_and_delete_it() {
    let project = project(&format!("{POLICY}[search]\nauto_index = ['/']"));
    let long = "n".repeat(255);
    for (name, levels) in [("folder", 3000), (long.as_str(), 100)] {
        bury(&project, "/workspace/deep", name, levels, "needle");
        output(call(
            &project,
            "workspace_write_file",
            json!({"path": "/z.txt", "content": "needle", "overwrite": true}),
        ));
        for (tool, input) in [
            ("workspace_glob", json!({"pattern": "*.txt"})),
            ("workspace_grep", json!({"pattern": "needle"})),
            ("workspace_search", json!({"query": "needle"})),
        ] {
            assert_says(&output(call(&project, tool, input)).to_string(), &["/z.txt"]);
        }
        let delete = |path: String| {
            output(call(&project, "workspace_delete", json!({"path": path, "recursive": true})))["deleted"]
                .as_u64()
                .unwrap()
        };
        // First from as far down as a path reaches.
        let reach = 3990 / (name.len() + 1);
        assert_eq!(delete(format!("/deep{}", format!("/{name}").repeat(reach))) as usize, levels - reach + 2);
        assert_eq!(delete("/deep".into()) as usize, reach);
        bury(&project, "/workspace/deep", name, levels, "needle");
        assert_eq!(delete("/deep".into()) as usize, levels + 2);
        assert_eq!(fs::read_dir(project.path("workspaces/default")).unwrap().count(), 1);
    }
}

#[test]
fn a_review_refuses_by_name_to_delete_what_it_cannot_show() {
    let project = project(&format!("{POLICY}review = true\nauto_apply = true"));
    bury(&project, "/workspace/deep", &"n".repeat(100), 100, "");
    let refused = call(&project, "workspace_delete", json!({"path": "/deep", "recursive": true}));
    assert_says(&refused.to_string(), &["cannot be reviewed", "operator"]);
    output(write(&project, 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_conflict_at_the_longest_path_is_kept_and_later_cleared() {
    let project = project("plugins.steps.workspace = 'review'");
    let folders = (1..=200).map(|depth| format!("/workspace{}", "/nineteen-letters-xx".repeat(depth)));
    let mut steps: Vec<_> = folders.map(|folder| json!(["mkdir", folder])).collect();
    let deepest = format!("{}/{}", steps[199][1].as_str().unwrap(), "f".repeat(90));
    steps.extend([json!(["write", deepest, "mine"]), json!(["write", "/workspace/a.txt", "mine"])]);
    // The input is too long for an argument.
    project.write("input.json", json!({"steps": steps}).to_string());
    let review = project.json(&["call", "steps_run", "@input.json"]);
    project.write("workspaces/default/a.txt", "theirs");
    project
        .cli(&["approve", review["waiting"]["id"].as_str().unwrap()])
        .expect(1, &["(conflict)", ".witfold/conflicts"]);

    let kept = project.path(&format!(".witfold/conflicts/default/{}", review["run"].as_str().unwrap()));
    let folder = cap_std::fs::Dir::open_ambient_dir(&kept, cap_std::ambient_authority()).unwrap();
    assert_eq!(folder.read_to_string(deepest.strip_prefix("/workspace/").unwrap()).unwrap(), "mine");
    fs::File::open(&kept).unwrap().set_modified(std::time::SystemTime::UNIX_EPOCH).unwrap();
    let _server = Server::start(&project);
    eventually("the conflict's files were cleared", async || !kept.exists()).await;
}
