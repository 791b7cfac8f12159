//! A file has changed when its content has, so waiting runs go on in a copy of their project.

use crate::harness::programs::{CREATE, READ, TRUNCATE, WRITE, open, tree};
use crate::harness::*;
use serde_json::{Value, json};
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{FileExt, PermissionsExt, symlink};
use std::process::Command;

const POLICY: &str = "
    [workspace]
    review = true
    [plugins.file_program]
    workspace = 'write'
    calls = ['file_program_run']
    [plugins.reviewed]
    workspace = 'review'
    calls = ['file_program_run']
";
const ROOT: &str = "workspaces/default";

/// A run that waits, and will change the file `NAME/f`, which holds "old".
struct Waiting {
    name: &'static str,
    outcome: Value,
}

/// One run for each way in which a run can know a file. Each leaves "new" in its own.
fn start_runs() -> (Project, Vec<Waiting>) {
    let project = Project::new(POLICY, &["file_program"]);
    project.install("reviewed", &guest("file_program"));
    let read = |path: &str| vec![open(path, 0, READ), json!({"Read": [1, 0, 9]}), json!({"Close": 1})];
    let finish = || vec![json!("Require"), json!({"Write": [1, 0, "new"]}), json!("Require"), json!({"Close": 1})];
    let write = |path: &str| [vec![open(path, CREATE | TRUNCATE, WRITE)], finish()].concat();
    let rename = |from: &str, to: &str| vec![json!({"Rename": [0, from, 0, to]}), json!("Require")];
    let wait = || vec![json!("Suspend")];
    let (direct, reviewed) = ("file_program_run", "reviewed_run");
    let programs = [
        ("read", direct, vec![read("read/f"), wait(), write("read/f")]),
        ("twice", direct, vec![read("twice/f"), wait(), wait(), write("twice/f")]),
        ("held", direct, vec![vec![open("held/f", 0, WRITE)], wait(), finish()]),
        ("nested", direct, vec![vec![json!({"Nested": read("nested/f")})], wait(), write("nested/f")]),
        ("moved", direct, vec![read("moved/g"), rename("moved/g", "moved/f"), wait(), write("moved/f")]),
        ("plan", reviewed, vec![write("plan/f"), rename("plan/d", "plan/e")]),
        ("staged-read", reviewed, vec![read("staged-read/f"), wait(), write("staged-read/f")]),
        (
            "staged-held",
            reviewed,
            vec![vec![open("staged-held/f", TRUNCATE, WRITE), json!({"Append": [1, "x"]})], wait(), finish()],
        ),
        (
            "staged-nested",
            reviewed,
            vec![vec![json!({"Nested": ([read("staged-nested/f"), wait()].concat())})], write("staged-nested/f")],
        ),
    ];
    let calls = programs.map(|(name, tool, ops)| (name, tool, json!({"ops": ops.concat(), "waits": true})));
    let edit = ("edit", "workspace_edit_file", json!({"path": "edit/f", "old_string": "old", "new_string": "new"}));
    for path in ["moved/g", "plan/d/file"] {
        project.write(&format!("{ROOT}/{path}"), "old");
    }
    symlink("file", project.path(&format!("{ROOT}/plan/d/link"))).unwrap();
    let start = |(name, tool, input): (&'static str, &str, Value)| {
        project.write(&file(name), "old");
        let outcome = project.json(&["call", tool, &input.to_string()]);
        assert_eq!(outcome["status"], "waiting", "{name}: {outcome}");
        Waiting { name, outcome }
    };
    let runs = calls.into_iter().chain([edit]).map(start).collect();
    (project, runs)
}

fn file(name: &str) -> String {
    format!("{ROOT}/{name}/f")
}

/// Says yes until the run ends.
fn finish(project: &Project, mut outcome: Value) -> Value {
    while let Some(id) = outcome["waiting"]["id"].as_str() {
        let is_review = outcome["waiting"]["kind"] == "changes";
        outcome = if is_review { project.json(&["approve", id]) } else { project.json(&["resume", id, "7"]) };
    }
    outcome
}

/// `script` is run in `project`, with the copy's folder as `$0`.
fn copy(project: &Project, script: &str) -> Project {
    let copy = Project::empty();
    succeed(Command::new("sh").args(["-c", script]).arg(copy.dir()).current_dir(project.dir()));
    copy
}

const CP: &str = r#"cp -R . "$0""#;
const TAR: &str = r#"tar --create --file - . | tar --extract --file - --directory "$0""#;

#[test]
fn every_waiting_run_ends_well_in_a_copy_of_its_project() {
    for script in [CP, TAR] {
        let (project, runs) = start_runs();
        let (before, copy) = (tree(&project.path(ROOT)), copy(&project, script));
        for Waiting { name, outcome } in runs {
            let ended = finish(&copy, outcome);
            assert_eq!((&ended["status"], &*copy.read(&file(name))), (&json!("done"), "new"), "{name}: {ended}");
        }
        assert_eq!(copy.read(&format!("{ROOT}/plan/e/link")), "old");
        assert_eq!(tree(&project.path(ROOT)), before);
    }
}

#[test]
fn a_change_that_keeps_a_files_size_and_time_is_a_conflict_in_the_project_and_in_a_copy() {
    for script in [None, Some(TAR)] {
        let (project, runs) = start_runs();
        let copy = script.map(|script| copy(&project, script));
        let project = copy.as_ref().unwrap_or(&project);
        for Waiting { name, outcome } in runs {
            let changed = File::options().write(true).open(project.path(&file(name))).unwrap();
            let modified = changed.metadata().unwrap().modified().unwrap();
            changed.write_all_at(b"odd", 0).and_then(|()| changed.set_modified(modified)).unwrap();
            let ended = finish(project, outcome);
            let found = (&ended["error"]["kind"], &*project.read(&file(name)));
            assert_eq!(found, (&json!("conflict"), "odd"), "{name}: {ended}");
        }
    }
}

#[test]
fn permissions_that_are_changed_while_a_run_waits_are_no_conflict_and_are_kept() {
    let (project, runs) = start_runs();
    for Waiting { name, outcome } in runs {
        let path = project.path(&file(name));
        fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        let ended = finish(&project, outcome);
        let mode = path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!((&*project.read(&file(name)), mode), ("new", 0o600), "{name}: {ended}");
    }
}
