//! On a real disk that ignores case or the Unicode form, no other spelling gets past a guard.

use crate::harness::*;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

const ROOT: &str = "workspaces/default";
const COMPOSED: &str = "r\u{e9}sum\u{e9}";
const DECOMPOSED: &str = "re\u{301}sume\u{301}";

/// The project's commands see it through the disk, and the test sees what is stored.
struct OnDisk {
    project: Project,
    server: Child,
}

impl OnDisk {
    /// `ignored` is `case` or `form`.
    fn new(ignored: &str, policy: &str) -> Self {
        let mut project = Project::new(policy, &["steps"]);
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--mount"]).arg(test_tool("folding/bin/python"));
        unshare.arg(repository().join("tests/folding/disk.py")).arg(project.dir()).arg(ignored);
        let mut server = unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let said = BufReader::new(server.stdout.take().unwrap()).lines().next();
        assert!(said.is_some(), "these tests need user namespaces and /dev/fuse");
        let enter = format!("nsenter --target {} --user --mount --preserve-credentials env --chdir", server.id());
        project.wrapper = enter.split(' ').chain(project.dir().to_str()).map(String::from).collect();
        Self { project, server }
    }

    fn call(&self, tool: &str, input: Value) -> Value {
        self.project.json(&["call", tool, &input.to_string()])
    }

    fn write_as_guest(&self, folder: &str, name: &str) -> Value {
        let (folder, file) = (format!("/workspace/{folder}"), format!("/workspace/{folder}/{name}"));
        self.call("steps_run", json!({"steps": [["try", [["mkdir", folder]]], ["write", file, "new"]]}))
    }

    fn answer(&self, verb: &str, waiting: &Value, rest: &[&str]) -> Value {
        let id = waiting["waiting"]["id"].as_str().unwrap_or_else(|| panic!("not waiting: {waiting}"));
        self.project.json(&[&[verb, id], rest].concat())
    }
}

impl Drop for OnDisk {
    fn drop(&mut self) {
        let _ = self.server.wait();
    }
}

#[track_caller]
fn assert_status(outcome: Value, status: &str) {
    assert_eq!(outcome["status"], status, "{outcome}");
}

#[test]
fn changes_are_not_applied_unasked_under_another_case() {
    let rule = r#"changes.paths.all(path, !path.contains('/.git/') && !path.matches('^/Straße/\\S+$'))"#;
    let policy = format!("[plugins.steps]\nworkspace = 'review'\nauto_apply = '''{rule} '''");
    let disk = OnDisk::new("case", &policy);
    for folder in [".git", ".GIT", ".G\u{200c}it", "Straße", "STRASSE"] {
        assert_status(disk.write_as_guest(folder, "config"), "waiting");
    }
    assert_status(disk.write_as_guest("STRASSE", "two words"), "done");
    assert_status(disk.write_as_guest("Notes", "README"), "done");

    disk.project.write(&format!("{ROOT}/.git/config"), "kept");
    assert_says(&disk.write_as_guest(".GIT", "config").to_string(), &["failed", "another spelling"]);
    assert_eq!(disk.project.read(&format!("{ROOT}/.git/config")), "kept");

    // Where they are different folders, the rule means what it says.
    assert_status(OnDisk::new("form", &policy).write_as_guest(".GIT", "config"), "done");
}

#[test]
fn a_rule_for_approval_holds_every_case_of_a_path() {
    let policy = "[workspace]\n[plugins.steps]\nworkspace = 'write'\n\
        [tools.workspace_read_file]\napproval = \"input.path.startsWith('/Private/') || context['userRole'] == 'Guest'\"\n\
        [tools.steps_run]\napproval = \"input.steps.exists(step, step[1] in ['/workspace/Private/a'])\"";
    let disk = OnDisk::new("case", policy);
    disk.project.write(&format!("{ROOT}/Private/a"), "secret");
    disk.project.write(&format!("{ROOT}/Public/a"), "open");
    let read = |path: &str| {
        let input = json!({"path": path}).to_string();
        disk.project.json(&["call", "workspace_read_file", &input, "--context", "userRole=Staff"])
    };
    for path in ["/Private/a", "/private/a", "PRIVATE/A", "/workspace/pRIVATE/a"] {
        assert_status(read(path), "waiting");
    }
    assert_eq!(read("/PUBLIC/a")["output"]["content"], "open");

    let steps = |path: &str| json!([["read", path]]);
    assert_status(disk.call("steps_run", json!({"steps": steps("/workspace/PRIVATE/a")})), "waiting");
    assert_eq!(disk.call("steps_run", json!({"steps": steps("/workspace/PUBLIC/a")}))["output"], "open");
    let with_decoy = disk.call("steps_run", json!({"steps": steps("/workspace/PRIVATE/a"), "STEPS": []}));
    assert_status(with_decoy, "waiting");

    disk.project.write("witfold.toml", "[tools.steps_run]\napproval = \"input.steps[0][1] == '/data/live'\"");
    assert_status(disk.call("steps_run", json!({"steps": [["write", "/data/LIVE", ""]]})), "waiting");
}

#[test]
fn a_file_that_changed_during_a_wait_is_not_overwritten_under_another_spelling() {
    for (ignored, other, refusal) in [
        ("case", "R\u{c9}SUM\u{c9}", "another spelling"),
        ("case", DECOMPOSED, "conflict"),
        ("form", DECOMPOSED, "conflict"),
    ] {
        for access in ["write", "review"] {
            let disk = OnDisk::new(ignored, &format!("[plugins.steps]\nworkspace = '{access}'\nauto_apply = true"));
            let file = format!("{ROOT}/{COMPOSED}");
            disk.project.write(&file, "old");
            let steps = json!([
                ["read", format!("/workspace/{COMPOSED}")],
                ["suspend"],
                ["write", format!("/workspace/{other}"), "mine"]
            ]);
            let waiting = disk.call("steps_wait", json!({"steps": steps}));
            disk.project.write(&file, "theirs");
            assert_says(&disk.answer("resume", &waiting, &["1"]).to_string(), &["failed", refusal]);
            assert_eq!(disk.project.read(&file), "theirs", "{ignored} {other} {access}");
        }
    }
}

#[test]
fn a_review_shows_a_file_as_the_disk_spells_it_and_never_twice() {
    for ignored in ["case", "form"] {
        let disk = OnDisk::new(ignored, "[plugins.steps]\nworkspace = 'review'");
        disk.project.write(&format!("{ROOT}/{COMPOSED}"), "old ");
        let append = |name: &str, text: &str| json!(["append", format!("/workspace/{name}"), text]);
        let waiting = disk.call("steps_run", json!({"steps": [append(DECOMPOSED, "one "), append(COMPOSED, "two")]}));
        let files = waiting["waiting"]["payload"]["files"].as_array().unwrap();
        assert_eq!(Vec::from_iter(files.iter().map(|file| &file["path"])), [&json!(format!("/{COMPOSED}"))]);
        assert_status(disk.answer("approve", &waiting, &[]), "done");
        assert_eq!(disk.project.read(&format!("{ROOT}/{COMPOSED}")), "old one two");
    }
    let disk = OnDisk::new("case", "[plugins.steps]\nworkspace = 'review'");
    let both = json!({"steps": [["write", "/workspace/new", "shown"], ["write", "/workspace/NEW", "hidden"]]});
    assert_says(&disk.call("steps_run", both).to_string(), &["denied", "/NEW", "/new"]);
}

#[test]
fn no_spelling_of_a_mount_reaches_the_hosts_files_or_another_tenants() {
    let disk = OnDisk::new("case", "");
    disk.project.write("workspaces/acme/a", "");
    disk.project.write("Manuals/a", "for all");
    disk.project.install("probe", &guest("probe"));
    for (path, code, text) in [
        (".WITFOLD", 2, ".witfold"),
        (".Witfold/cache", 2, ".witfold"),
        ("PLUGINS", 2, "plugins"),
        ("WORKSPACES", 2, "other tenants"),
        ("WORKSPACES/ACME", 1, "other tenants"),
        ("MANUALS", 0, "for all"),
    ] {
        disk.project.write("witfold.toml", format!("[plugins.probe]\nmounts = [{{ path = '{path}', at = '/in' }}]"));
        disk.project.cli(&["call", "probe_read_file", r#"{"path": "/in/a"}"#]).expect(code, &[text]);
    }

    disk.project.write("witfold.toml", "[workspace]");
    let draft = disk.call("workspace_write_file", json!({"path": ".WITFOLD-DRAFT-a", "content": ""}));
    assert_eq!(draft["error"]["kind"], "denied");
    let as_other = disk.project.json(&["call", "workspace_read_file", r#"{"path": "a"}"#, "--tenant", "ACME"]);
    assert_status(as_other, "failed");
}
