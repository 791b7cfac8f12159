//! Grants as flags, as text in the policy, and as folders.

use super::pieced;
use crate::harness::*;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::json;
use std::cell::Cell;
use witfold::{Host, Outcome};

const TOML_PIECES: &[&str] =
    &["'", "\"", "\"\"\"", "\\", "\n", "\r\n", "#", "[", "]", "{", "}", ".", ",", "=", " ", "é"];

#[test]
fn what_is_granted_by_flag_is_read_back_exactly_and_revoked_without_a_trace() {
    let policy = "# Ours.\n[plugins.p]\nworkspace = 'read' # Why.\n";
    let project = Project::new(policy, &[]);
    project.write("plugins/p.wasm", wat::constant("get", 1));
    let text = || pieced(TOML_PIECES, 8).prop_map(|text| text.replace('\0', ""));
    let check = |(key, value): (String, String)| {
        let flags = [format!("--context={key}"), format!("--env=NAME={value}")];
        let granted = project.json(&["grant", "p", "--yes", &flags[0], &flags[1]]);
        prop_assert_eq!((&granted["context"], &granted["env"]), (&json!([key]), &json!({"NAME": value})));
        let left = project.json(&["revoke", "p", &flags[0]]);
        prop_assert_eq!((&left["context"], &left["env"]), (&json!([]), &granted["env"]));
        project.cli(&["revoke", "p", "--env=NAME"]).expect(0, &[]);
        prop_assert_eq!(project.read("witfold.toml"), policy);
        Ok(())
    };
    seeded(rounds(12, 150)).run(&(text(), text()), check).unwrap();
}

#[test]
fn a_mangled_policy_is_refused_and_left_alone_or_can_be_edited() {
    const POLICY: &str = r#"
limits = { time = "5s", memory = "64MiB" }
tools.p_get.approval = "input.n > 1 && context.plan == 'pro'"
[plugins.p]
workspace = "review"
mounts = [{ path = "docs/{tenant}", at = "/docs", access = "write" }]
http = ["GET,HEAD https://*.example.test:8443/v1 private", "https://api.example.test"]
calls = ["q_*"]
[[plugins.p.credentials]]
origin = "https://api.example.test"
header = "Authorization"
value = "Bearer {context.key}"
"#;
    let (project, edited) = (Project::empty(), Cell::new(0));
    let check = |(place, cut, inserted): (Index, usize, String)| {
        let (mut policy, start) = (POLICY.to_owned(), place.index(POLICY.len()));
        policy.replace_range(start..POLICY.len().min(start + cut), &inserted);
        project.write("witfold.toml", policy);
        let (before, revoke) = (project.read("witfold.toml"), ["revoke", "p", "--workspace"]);
        let ran = project.cli(&revoke);
        if ran.code == 0 {
            edited.set(edited.get() + 1);
            project.cli(&revoke).expect(2, &["nothing was revoked"]);
        } else {
            prop_assert!(ran.stderr.contains("witfold.toml") || ran.stderr.contains("nothing was revoked"), "{ran:?}");
            prop_assert_eq!((ran.code, project.read("witfold.toml")), (2, before));
        }
        Ok(())
    };
    seeded(rounds(100, 2000)).run(&(any::<Index>(), 0..4usize, pieced(TOML_PIECES, 2)), check).unwrap();
    assert!(edited.get() > 5, "too few policies were valid to test anything");
}

#[test]
fn no_spelling_of_a_mount_reaches_the_hosts_files_or_another_tenants() {
    let (project, runtime) = (Project::new("", &["probe"]), tokio::runtime::Runtime::new().unwrap());
    let secrets = [".witfold/secret", "plugins/secret", "workspaces/other/secret", "workspaces/other/docs/secret"];
    secrets.iter().for_each(|path| project.write(path, "THEIRS"));
    project.write("docs/open", "for all");
    for (link, target) in [("docs/up", ".."), ("docs/own", "../.witfold"), ("all", "workspaces")] {
        std::os::unix::fs::symlink(target, project.path(link)).unwrap();
    }
    let routes = ["workspaces/other", "all/other", "docs/own", "docs/up", ".witfold", "plugins", "workspaces", "docs"];
    let detours = ["", "/", "/.", "/docs", "/../docs", "/missing/..", "/{tenant}/..", "/../other", "/up/all/other"];
    let check = |(route, detour): (&str, &str)| {
        project.write("witfold.toml", format!("plugins.probe.mounts = [{{ path = '{route}{detour}', at = '/m' }}]"));
        let host = match runtime.block_on(Host::open(project.dir())) {
            Ok(host) => host,
            Err(error) => {
                assert_says(&error.message, &["witfold.toml"]);
                return Ok(());
            }
        };
        for path in secrets.into_iter().chain(["secret", "other/secret", "own/secret", "up/plugins/secret"]) {
            let input = json!({"path": format!("/m/{path}")});
            let read = runtime.block_on(host.try_as(tenant("acme"), "probe_read_file", input));
            prop_assert!(matches!(read, Outcome::Failed { .. }), "{path}: {read:?}");
        }
        Ok(())
    };
    seeded(rounds(25, 200)).run(&(select(routes.to_vec()), select(detours.to_vec())), check).unwrap();
}
