//! A project folder that cannot be written, or read, is named as the cause.

use super::small_disk::SmallDisk;
use super::stakes::{self, READ, REWRITE, Stakes};
use crate::harness::*;
use std::process::Command;

/// In a user namespace of its own, not even root may pass over permissions.
fn obey_permissions(project: &mut Project) {
    project.wrapper = vec!["unshare".into(), "--user".into()];
}

fn chmod(project: &Project, mode: &str, path: &str) {
    // Compiled code is shared with other tests.
    let find = [path, "!", "-name", "*.code", "-exec", "chmod", mode, "{}", "+"];
    succeed(Command::new("find").args(find).current_dir(project.dir()));
}

fn assert_named(project: &Project, stakes: &Stakes, cause: &str) {
    project.cli(&["call", "probe_echo", r#"{"text": "works"}"#]).expect(0, &["works", "audit", cause]);
    let commands = [&READ[..], &REWRITE, &["search", "walrus"], &["call", "waits_gated"]];
    for command in stakes.answers().chain(commands.map(Vec::from)) {
        let outcome = project.json(&command);
        assert_says(outcome["error"]["message"].as_str().unwrap(), &[".witfold", cause]);
    }
    project.cli(&["revoke", "probe"]).expect(2, &["witfold.toml", cause]);
    project.cli(&["serve", "--listen", "127.0.0.1:0"]).expect(2, &[".witfold", cause]);
}

#[test]
fn on_a_read_only_disk() {
    let mut project = stakes::project();
    let (stakes, disk) = (Stakes::raise(&project), SmallDisk::under(&mut project));
    disk.remount("ro");
    assert_named(&project, &stakes, "Read-only file system");
    disk.remount("rw");
    stakes.assert_kept(&project, &disk.dir);
}

#[test]
fn without_permission_to_write() {
    let mut project = stakes::project();
    let stakes = Stakes::raise(&project);
    obey_permissions(&mut project);
    chmod(&project, "u-w", ".");
    assert_named(&project, &stakes, "Permission denied");
    chmod(&project, "u+w", ".");
    stakes.assert_kept(&project, project.dir());
}

#[test]
fn a_project_that_was_never_used_or_whose_plugins_cannot_be_listed() {
    let mut project = Project::empty();
    obey_permissions(&mut project);
    chmod(&project, "u-w", ".");
    project.cli(&["list"]).expect(2, &[".witfold", "needs to write in the project folder"]);
    chmod(&project, "u+w", ".");
    succeed(Command::new("chmod").arg("u-r").arg(project.path("plugins")));
    project.cli(&["list"]).expect(2, &["plugins", "Permission denied"]);
    succeed(Command::new("chmod").arg("u+r").arg(project.path("plugins")));
}
