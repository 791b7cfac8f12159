//! Any path, from a guest or to a file tool, is refused or stays in the tenant's root.

use super::pieced;
use crate::harness::programs::{CREATE, READ, TRUNCATE, WRITE, open, tree};
use crate::harness::*;
use proptest::prelude::*;
use serde_json::json;
use std::fs;
use std::os::unix::fs::symlink;
use witfold::{Answer, ErrorKind, Host, Outcome};

const ROOT: &str = "workspaces/default";
const SECRET: &str = "THEIRS";
const PARTS: &[&str] = &["..", "..", "..", ".", "", "a", "d", "other", "secret", "default", "out", "up", "in", "loop"];
const ODDITIES: &[&str] = &["\0", "\\", "..", "%2e", "%2f", " ", "\n", "é", "e\u{301}", "．", "~", "*", ".witfold"];

fn path() -> impl Strategy<Value = String> {
    let part = prop_oneof![
        12 => prop::sample::select(PARTS).prop_map(String::from),
        3 => pieced(ODDITIES, 3),
        1 => prop::sample::select(&[200, 255, 256, 5000][..]).prop_map(|length| "n".repeat(length)),
    ];
    prop::collection::vec(part, 1..5).prop_map(|parts| parts.join("/"))
}

/// Plants a root with links that lead in, out and round, and checks that `act` stays inside it.
fn for_any_paths(policy: &str, act: impl AsyncFn(&Project, &Host, &str, &str) -> Vec<Outcome>) {
    let (project, runtime) = (Project::new(policy, &["file_program"]), tokio::runtime::Runtime::new().unwrap());
    project.write("workspaces/other/secret", SECRET);
    project.write("workspaces/secret", SECRET);
    let host = runtime.block_on(project.host());
    let outside = || {
        let mut tree = tree(&project.path("workspaces"));
        tree.retain(|path, _| path.split('/').next() != Some("default"));
        tree
    };
    let before = outside();
    let check = |(first, second): (String, String)| {
        let _ = fs::remove_dir_all(project.path(ROOT));
        project.write(&format!("{ROOT}/d/a"), "ours");
        for (link, target) in [("out", "../other"), ("d/up", "../.."), ("in", "d"), ("loop", "loop")] {
            symlink(target, project.path(&format!("{ROOT}/{link}"))).unwrap();
        }
        for outcome in runtime.block_on(act(&project, &host, &first, &second)) {
            let told = format!("{outcome:?}");
            prop_assert!(!told.contains(SECRET) && !told.contains("workspaces"), "{told}");
            prop_assert!(
                !matches!(outcome, Outcome::Failed { error, .. } if error.kind == ErrorKind::Crashed),
                "{told}"
            );
        }
        prop_assert_eq!(&outside(), &before);
        Ok(())
    };
    seeded(rounds(150, 3000)).run(&(path(), path()), check).unwrap();
}

async fn run_program(_: &Project, host: &Host, first: &str, second: &str) -> Vec<Outcome> {
    let ops = json!([
        open(first, 0, READ), {"Read": [1, 0, 99]}, {"List": 1}, {"Open": [1, second, 0, READ]}, {"Read": [2, 0, 99]},
        {"ReadLink": first}, {"Rename": [0, first, 0, second]}, {"MakeFolder": [0, first]},
        {"Open": [1, second, CREATE | TRUNCATE, WRITE]}, {"Rename": [0, "d/a", 0, first]}, {"Remove": [0, second]},
    ]);
    let mut outcomes = vec![host.try_call("file_program_run", json!({"ops": ops})).await];
    if let Outcome::Waiting { waiting, .. } = &outcomes[0] {
        outcomes.push(host.reply(waiting, Answer::Approve).await);
    }
    outcomes.last().cloned().unwrap().done();
    outcomes
}

#[test]
fn from_a_guest() {
    for_any_paths("plugins.file_program.workspace = 'write'", run_program);
}

#[test]
fn from_a_guest_whose_changes_are_staged() {
    for_any_paths("plugins.file_program.workspace = 'review'", run_program);
}

#[test]
fn to_the_file_tools_where_what_is_written_is_read_back_under_the_name_given() {
    let policy = "[workspace]\n[tools.workspace_delete]\napproval = false";
    for_any_paths(policy, async |project, host, first, second| {
        let call = async |tool: &str, input| host.try_call(&format!("workspace_{tool}"), input).await;
        let written = call("write_file", json!({"path": first, "content": "new", "overwrite": true})).await;
        if let Outcome::Done { output, .. } = &written {
            let name = output.value["path"].as_str().unwrap();
            assert_eq!(project.read(&format!("{ROOT}{name}")), "new");
            let page = call("read_file", json!({"path": name})).await.done();
            assert_eq!((&page["path"], &page["content"]), (&json!(name), &json!("new")));
        }
        vec![
            written,
            call("read_file", json!({"path": second})).await,
            call("grep", json!({"path": second, "pattern": "."})).await,
            call("list", json!({"path": second})).await,
            call("delete", json!({"path": second, "recursive": true})).await,
        ]
    });
}
