use super::{Filled, project};
use crate::harness::*;
use serde_json::json;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

#[tokio::test(flavor = "multi_thread")]
async fn an_export_has_all_of_one_tenant_and_nothing_that_lets_anyone_in() {
    let project = project("");
    let server = Server::start(&project);
    let acme = Filled::new(&project, &server, "acme", "ours").await;
    Filled::new(&project, &server, "rival", "theirsecret").await;
    Ran::of(&mut project.command(&["secret", "set", "ours", "--tenant=acme"]), "open sesame").expect(0, &[]);
    let workspace = project.path("workspaces/acme");
    project.write(&format!("workspaces/acme/{0}/{0}/報告.md", "long".repeat(50)), "deep");
    fs::write(workspace.join(OsStr::from_bytes(b"caf\xe9")), "Latin-1").unwrap();
    fs::create_dir(workspace.join("empty")).unwrap();
    symlink("../rival", workspace.join("link")).unwrap();

    let exported = project.json(&["tenant", "export", "acme", "acme.tar"]);
    assert_eq!((&exported["runs"], &exported["memories"], &exported["omissions"]), (&json!(4), &json!(1), &json!([])));
    assert_eq!(project.path("acme.tar").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    for secret in ["theirsecret", "open sesame", &acme.token] {
        assert!(!project.files_holding(secret).contains(&project.path("acme.tar")), "{secret}");
    }
    let out = Unpacked::from(&project.path("acme.tar"));
    succeed(Command::new("diff").args(["--recursive", "--no-dereference"]).arg(workspace).arg(out.path("workspace")));
    assert_eq!(fs::read_to_string(out.path("data/steps/ours.txt")).unwrap(), "ours");
    assert_eq!(out.records("memory"), [json!({"owner": "tenant", "memory": "ours"})]);
    assert_eq!(out.records("indexed"), [json!({"path": "/given.md", "content": "given ours", "metadata": null})]);
    assert!(out.records("runs").iter().any(|run| run["waiting"] == acme.staged["waiting"]));
    let about = out.json("tenant.json");
    assert_eq!((&about["tenant"], &about["secrets"]), (&json!("acme"), &json!(["ours"])));
    assert_eq!(about["remembered"][0]["tool"], "steps_peek");
    acme.check_is_whole(&project, &server).await;
}

#[test]
fn what_cannot_be_exported_is_named_and_nothing_is_overwritten() {
    let project = Project::new("", &[]);
    project.write("workspaces/acme/a.txt", "there");
    project.write("earlier.tar", "earlier");
    project.cli(&["tenant", "export", "acme", "earlier.tar"]).expect(2, &["exists already"]);
    assert_eq!(project.read("earlier.tar"), "earlier");
    project.cli(&["tenant", "export", "acm", "new.tar"]).expect(1, &["has nothing of"]);
    project.cli(&["tenant", "export", "acme", "absent/new.tar"]).expect(2, &["cannot write absent/new.tar"]);

    succeed(Command::new("mkfifo").arg(project.path("workspaces/acme/pipe")));
    let piped = project.command(&["tenant", "export", "acme", "-"]).output().unwrap();
    assert_eq!(piped.status.code(), Some(1));
    assert_says(&String::from_utf8_lossy(&piped.stderr), &["workspace/pipe", "not a file"]);
    project.write("piped.tar", piped.stdout);
    let out = Unpacked::from(&project.path("piped.tar"));
    assert_eq!(fs::read_to_string(out.path("workspace/a.txt")).unwrap(), "there");
    assert_eq!(out.json("tenant.json")["omissions"][0]["path"], "workspace/pipe");
}

#[test]
fn a_folder_that_the_policy_refuses_to_its_tenant_is_named() {
    let project = Project::new("", &[]);
    project.token("--tenant acme");
    project.write("workspaces/acme-2024/a.txt", "there");
    symlink("acme-2024", project.path("workspaces/acme")).unwrap();
    project.cli(&["tenant", "export", "acme", "acme.tar"]).expect(1, &["workspaces/acme", "the policy refuses"]);
}
