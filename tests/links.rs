//! Across a wait, a link is no way around a conflict, and causes none.

use crate::harness::*;
use serde_json::{Value, json};
use std::fs;
use std::os::unix::fs::symlink;
use witfold::Answer::Resume;
use witfold::{ErrorKind, Host, Outcome};

const ROOT: &str = "workspaces/default";
const NAMES: [&str; 3] = ["d/f", "file-link", "folder-link/f"];

fn project(access: &str) -> Project {
    Project::new(&format!("[plugins.steps]\nworkspace = '{access}'\nauto_apply = true"), &["steps"])
}

/// `script` has steps such as `read d/f`. At `wait`, nothing happens. At `change PATH`, someone else writes there, and at
/// `turn` they turn `file-link` to `other`. Returns whether the run ended in a conflict.
async fn conflicts(project: &Project, host: &Host, script: &str) -> bool {
    let at = |path: &str| project.path(ROOT).join(path);
    let _ = fs::remove_dir_all(at("d")).and_then(|()| fs::remove_file(at("file-link")));
    ["d/f", "other"].iter().for_each(|path| project.write(&format!("{ROOT}/{path}"), path));
    symlink("d/f", at("file-link")).unwrap();
    let _ = symlink("d", at("folder-link"));

    let (mut steps, mut meanwhile) = (Vec::<Value>::new(), Vec::new());
    for step in script.split("; ") {
        let words = Vec::from_iter(step.split(' '));
        let path = |word: usize| format!("/workspace/{}", words[word]);
        steps.push(match words[0] {
            "write" => json!(["write", path(1), format!("ours {}", steps.len())]),
            "rename" => json!(["rename", path(1), path(2)]),
            verb @ ("read" | "remove") => json!([verb, path(1)]),
            _ => json!(["suspend"]),
        });
        meanwhile.extend((steps[steps.len() - 1][0] == "suspend").then_some(words));
    }
    let mut outcome = host.try_call("steps_wait", json!({"steps": steps})).await;
    for words in meanwhile {
        let wait = outcome.waiting();
        match words[..] {
            ["change", path] => fs::write(at(path), "theirs").unwrap(),
            ["turn"] => fs::remove_file(at("file-link")).and_then(|()| symlink("other", at("file-link"))).unwrap(),
            _ => {}
        }
        outcome = host.reply(&wait, Resume(json!(1))).await;
    }
    match outcome {
        Outcome::Done { .. } => false,
        Outcome::Failed { error, .. } if error.kind == ErrorKind::Conflict => true,
        other => panic!("{script}: {other:?}"),
    }
}

#[tokio::test]
async fn every_name_of_a_file_is_the_same_file() {
    for access in ["write", "review"] {
        let project = project(access);
        let host = project.host().await;
        for (a, b) in NAMES.iter().flat_map(|a| NAMES.map(|b| (a, b))) {
            let lost_update = format!("read {a}; change d/f; write {b}");
            assert!(conflicts(&project, &host, &lost_update).await, "{access}: {lost_update}");
            assert_eq!(project.read(&format!("{ROOT}/d/f")), "theirs");
            for script in [
                format!("read {a}; change d/f; read {b}; write {a}"),
                format!("read {a}; write {b}; wait; write {a}; write {b}"),
                format!("read {a}; wait; write {b}; wait; write {a}"),
            ] {
                assert!(!conflicts(&project, &host, &script).await, "{access}: {script}");
            }
        }
    }
}

#[tokio::test]
async fn moving_removing_or_turning_a_link_hides_no_change_and_makes_none() {
    let project = project("write");
    let host = project.host().await;
    for (script, is_conflict) in [
        ("read d/f; wait; remove file-link; write d/f", false),
        ("read file-link; change d/f; remove file-link; write file-link", false),
        ("read file-link; wait; write new; rename new file-link; write d/f", false),
        ("read file-link; remove file-link; change d/f; write d/f", true),
        ("read d/f; rename folder-link/f folder-link/g; change d/g; write d/g", true),
        ("read file-link; turn; write file-link", true),
        ("read file-link; turn; read file-link; write file-link", false),
    ] {
        assert_eq!(conflicts(&project, &host, script).await, is_conflict, "{script}");
    }
}
