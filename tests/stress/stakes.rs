//! What a fault could lose: a document, and a waiting run of each shape.

use super::writing;
use crate::harness::*;
use serde_json::{Value, json};
use std::fs;
use std::path::Path;

pub const POLICY: &str = "\
[workspace]
[search]
auto_index = ['/']
[plugins]
probe.workspace = 'write'
waits.workspace = 'write'
file_program.workspace = 'review'
calls_tools.calls = ['waits_*']
";
pub const READ: [&str; 3] = ["call", "probe_read_file", r#"{"path": "/workspace/document"}"#];
pub const REWRITE: [&str; 3] = ["call", "probe_write_file", r#"{"path": "/workspace/document", "text": "new"}"#];

pub fn project() -> Project {
    let project = Project::new(POLICY, &["probe", "waits", "file_program", "calls_tools"]);
    project.write("workspaces/default/document", "walrus");
    project.cli(&["list"]).expect(0, &["probe_echo"]);
    project
}

pub struct Stakes {
    /// Outcomes: an approval, a suspension, a nested call's approval, and staged changes.
    pub waiting: [Value; 4],
}

impl Stakes {
    pub fn raise(project: &Project) -> Self {
        let calls = [
            ("waits_gated", json!({"n": 1})),
            ("waits_rounds", json!({"n": 1})),
            // The caller would swallow its callee's failure.
            ("calls_tools_catch", json!({"tool": "waits_gated", "input": {"n": 2}})),
            ("file_program_run", writing("staged", "approved")),
        ];
        Self { waiting: calls.map(|(tool, input)| project.json(&["call", tool, &input.to_string()])) }
    }

    /// The command that says yes to each.
    pub fn answers(&self) -> impl Iterator<Item = Vec<&str>> {
        self.waiting.iter().map(|outcome| match (&outcome["waiting"]["kind"], outcome["waiting"]["id"].as_str()) {
            (kind, Some(id)) if kind == "input" => vec!["resume", id, "7"],
            (_, id) => vec!["approve", id.unwrap()],
        })
    }

    pub async fn answer_over_http(&self, api: &Api) -> Vec<Replied> {
        let answer = async |outcome: &Value| match outcome["waiting"]["kind"].as_str() {
            Some("input") => api.answer(outcome, "resume", json!({"answer": 7})).await,
            _ => api.answer(outcome, "approve", json!({})).await,
        };
        futures::future::join_all(self.waiting.iter().map(answer)).await
    }

    pub fn are_done(&self, project: &Project) -> bool {
        let runs = project.json(&["runs"]);
        let run_of = |outcome: &Value| runs.as_array().unwrap().iter().find(|run| run["run"] == outcome["run"]);
        let states = self.waiting.each_ref().map(|outcome| &run_of(outcome).unwrap()["status"]);
        assert!(states.iter().all(|state| *state != "failed"), "{runs:#}");
        states.iter().all(|state| *state == "done")
    }

    /// Answers whatever is still open, and checks that each run has then had its effect once.
    pub fn assert_kept(&self, project: &Project, dir: &Path) {
        for answer in self.answers() {
            project.cli(&answer);
        }
        assert!(self.are_done(project));
        let read = |name| fs::read_to_string(dir.join("workspaces/default").join(name)).unwrap();
        let (log, run) = (read("log"), self.waiting[1]["run"].as_str().unwrap());
        let mut lines: Vec<_> = log.lines().collect();
        lines.sort();
        assert_eq!(lines, [&format!("{run} after 0"), &format!("{run} before 0"), "gated 1", "gated 2"]);
        assert_eq!([read("document"), read("staged")], ["walrus", "approved"]);
        project.cli(&["search", "walrus"]).expect(0, &["/document"]);
    }
}
