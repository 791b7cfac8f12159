//! With `workspace = "review"`, a call's file changes are staged until they are approved.

mod applying;
mod equivalence;
mod flow;
mod leaving_out;
mod renames;
mod shapes;

use crate::harness::programs::{self, CREATE, TRUNCATE, WRITE, open};
use crate::harness::{Calls, Project};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use witfold::{Host, Outcome};

const POLICY: &str = "[plugins.file_program]\nworkspace = 'review'\ncalls = ['file_program_run']\n";
const ROOT: &str = "workspaces/default";

/// `policy` goes on in the table of `file_program`.
fn project(policy: &str, files: &[(&str, &str)]) -> Project {
    let project = Project::new(&format!("{POLICY}{policy}"), &["file_program"]);
    files.iter().for_each(|(path, text)| project.write(&format!("{ROOT}/{path}"), text));
    project
}

fn tree(project: &Project) -> BTreeMap<String, Option<Vec<u8>>> {
    programs::tree(&project.path(ROOT))
}

/// For a program that holds no other file open.
fn write(path: &str, text: &str) -> Vec<Value> {
    vec![
        open(path, CREATE | TRUNCATE, WRITE),
        json!("Require"),
        json!({"Append": [1, text]}),
        json!("Require"),
        json!({"Close": 1}),
    ]
}

fn remove(path: &str) -> Vec<Value> {
    vec![json!({"Remove": [0, path]})]
}

async fn run(host: &Host, ops: &[Vec<Value>]) -> Outcome {
    host.try_call("file_program_run", json!({"ops": ops.concat(), "waits": true})).await
}

#[track_caller]
fn assert_no_drafts(project: &Project) {
    assert_eq!(programs::tree(&project.path(".witfold/staged")).into_values().flatten().count(), 0);
}
