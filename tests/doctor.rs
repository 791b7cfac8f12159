//! `witfold doctor` finds what is wrong, and its remedies work.

use crate::harness::*;
use serde_json::Value;
use std::fs;
use std::process::Command;

/// Without a toolchain on the path, which is also quick.
fn doctor(project: &Project, flags: &[&str], adjust: impl FnOnce(&mut Command) -> &mut Command) -> Ran {
    let mut command = project.command(&[&["doctor", "--json"], flags].concat());
    Ran::of(adjust(command.env("PATH", project.path("bin")).env_remove("WASI_SDK_PATH")), "")
}

/// Those that are not `ok`, each as one line.
fn faults(ran: &Ran) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let checks = ran.json()["checks"].as_array().unwrap().clone();
    let faults = checks.iter().filter(|check| check["status"] != "ok");
    faults.map(|it| format!("{} {}: {}", text(&it["status"]), text(&it["check"]), text(&it["message"]))).collect()
}

#[track_caller]
fn assert_finds(ran: &Ran, expected: &[&[&str]]) {
    let found = faults(ran);
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    found.iter().zip(expected).for_each(|(fault, texts)| assert_says(fault, texts));
    assert_eq!(ran.code, i32::from(found.iter().any(|fault| fault.starts_with("problem"))));
}

#[test]
fn it_makes_nothing_in_a_folder_that_is_no_project_and_no_store_in_one_that_is() {
    let project = Project::empty();
    fs::remove_dir(project.path("plugins")).unwrap();
    assert_finds(&doctor(&project, &[], |it| it), &[&["problem project", "witfold init"]]);
    assert_finds(&doctor(&project, &["--dir", "absent"], |it| it), &[&["problem project", "absent"]]);
    assert_eq!(fs::read_dir(project.dir()).unwrap().count(), 0);

    project.cli(&["init"]).expect(0, &[]);
    project
        .cli(&["doctor"])
        .expect(0, &["ok       store", "made on first use", "Python 3.", "Problems: 0. Warnings: 0."]);
    assert!(!project.path(".witfold/key").exists() && !project.path(".witfold/witfold.db").exists());
}

#[test]
fn it_names_what_is_wrong_with_the_policy() {
    let project = Project::new("[limits]\ntime = 'soon'", &[]);
    assert_finds(&doctor(&project, &[], |it| it), &[&["problem policy", "witfold.toml", "line 2"]]);
    project.write(
        "witfold.toml",
        "[workspace]\nreader = 'documents_text'\n[search]\nembedding = 'openai:small'\n[plugins.gone]\n[tools.get_working_memory]",
    );
    let ran = doctor(&project, &[], |it| it.env_remove("OPENAI_API_KEY").env("ALL_PROXY", "http://a b"));
    assert_finds(
        &ran,
        &[
            &["problem policy", "add [memory]"],
            &["problem policy", "witfold build --example documents"],
            &["problem policy", "set OPENAI_API_KEY"],
            &["problem policy", "ALL_PROXY"],
            &["warning policy", "plugins/gone.wasm"],
        ],
    );
}

#[test]
fn it_tells_a_bad_key_before_and_after_the_store_is_made() {
    let project = Project::new("", &[]);
    assert_finds(&doctor(&project, &[], |it| it.env("WITFOLD_KEY", "short")), &[&["problem store", "64 hexadecimal"]]);
    project.token("");
    assert_finds(&doctor(&project, &[], |it| it), &[]);
    let other_key = doctor(&project, &[], |it| it.env("WITFOLD_KEY", "0".repeat(64)));
    assert_finds(&other_key, &[&["problem store", "another key"]]);
    fs::remove_file(project.path(".witfold/key")).unwrap();
    assert_finds(&doctor(&project, &[], |it| it), &[&["problem store", "restore the file"]]);

    // These two pages hold the table of migrations and its index.
    let mut database = fs::read(project.path(".witfold/witfold.db")).unwrap();
    database[4096..3 * 4096].fill(0xff);
    project.write(".witfold/witfold.db", database);
    assert_finds(&doctor(&project, &[], |it| it), &[&["problem store", "from a backup"]]);
}

#[test]
fn it_neither_makes_nor_upgrades_a_shared_store() {
    let database = Postgres::start();
    let policy = format!(
        "store = {{ url = '{}', local = '.witfold' }}\n[servers.s]\ncommand = 'true'\nenv.KEY = '{{secret.KEY}}'",
        database.url
    );
    let project = Project::new(&policy, &[]);
    let tables = || database.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'");
    assert_finds(&doctor(&project, &[], |it| it), &[&["warning server s", "secret KEY"]]);
    assert!(tables() == "0" && !project.path(".witfold/key").exists());
    project.token("");
    assert_says(&doctor(&project, &[], |it| it).stdout, &["it opens with the key in .witfold/key"]);
    database.sql("DELETE FROM migrations WHERE version > 4");
    assert_finds(&doctor(&project, &[], |it| it), &[&["warning store", "older format 4"], &["server s"]]);
    assert_eq!(database.sql("SELECT max(version) FROM migrations"), "4");
}

#[test]
fn it_names_a_folder_that_the_tenants_calls_could_not_use() {
    let project = Project::new("", &["probe"]);
    project.write("a-file", "");
    for (policy, texts) in [
        ("[workspace]\nroot = 'files'", ["`root` under [workspace] fails for acme", "{tenant}"]),
        ("[workspace]\nroot = 'a-file/{tenant}'", ["`root`", "a-file is no folder"]),
        ("plugins.probe.mounts = [{ path = 'out', at = '/out', access = 'write' }]", ["mount /out", "shared = true"]),
        ("plugins.probe.mounts = [{ path = 'workspaces/other', at = '/in' }]", ["mount /in", "other tenants"]),
    ] {
        project.write("witfold.toml", policy);
        assert_finds(&doctor(&project, &["--tenant", "acme"], |it| it), &[&texts]);
    }
}

#[test]
fn following_its_remedies_for_a_plugin_leaves_nothing_to_find() {
    let policy = "[plugins.notes]\nmounts = [{ path = 'manuals', at = '/manuals' }]\n\
        [[plugins.notes.credentials]]\norigin = 'https://api.example.com'\nheader = 'x-key'\nvalue = '{secret.KEY} {env.SIGNER}'";
    let project = Project::new(policy, &["notes"]);
    project.write("plugins/broken.wasm", "text");
    for tenant in ["a b", "a_b", "c"] {
        project.cli(&["token", "create", "--tenant", tenant]).expect(0, &[]);
    }
    let check = |flags: &[&str]| doctor(&project, flags, |it| it.env("SIGNER", "hush-hush"));
    assert_finds(
        &doctor(&project, &[], |it| it),
        &[
            &["problem plugin broken"],
            &["warning plugin notes", "`witfold grant notes --workspace review`"],
            &["problem plugin notes", "manuals", "missing"],
            &["problem plugin notes", "environment variable SIGNER"],
            &["problem plugin notes", "'a b', a_b, c;", "`witfold secret set KEY --tenant 'a b'`"],
        ],
    );
    fs::remove_file(project.path("plugins/broken.wasm"))
        .and_then(|()| fs::create_dir(project.path("manuals")))
        .unwrap();
    project.cli(&["grant", "notes", "--workspace", "review", "--yes"]).expect(0, &[]);
    Ran::of(&mut project.command(&["secret", "set", "KEY", "--tenant", "a b"]), "hush-hush").expect(0, &[]);
    assert_finds(&check(&[]), &[&["warning plugin notes", "not stored for a_b, c;"]]);
    assert_finds(&check(&["--tenant", "c"]), &[&["problem plugin notes", "--tenant c`"]]);
    let mended = check(&["--tenant", "a b"]);
    assert_finds(&mended, &[]);
    assert!(!mended.stdout.contains("hush"));
}

#[test]
fn it_starts_each_upstream_server() {
    let policy = "[servers.absent]\ncommand = 'no-such-program'\n\
        [servers.personal]\ncommand = 'no-such-program'\nenv.KEY = '{secret.KEY}'";
    let project = Project::new(policy, &[]);
    assert_finds(
        &doctor(&project, &[], |it| it),
        &[&["problem server absent", "no-such-program"], &["warning server personal", "--tenant"]],
    );
    let for_one = doctor(&project, &["--tenant", "acme"], |it| it);
    assert_finds(&for_one, &[&["problem server absent"], &["problem server personal", "secret set KEY --tenant acme"]]);
}

#[test]
fn a_toolchain_is_a_problem_only_where_a_plugin_needs_it() {
    let project = Project::new("", &[]);
    assert_finds(&doctor(&project, &[], |it| it), &[]);
    for language in ["python", "typescript"] {
        project.cli(&["new", &format!("in_{language}"), "--lang", language]).expect(0, &[]);
    }
    assert_finds(
        &doctor(&project, &[], |it| it),
        &[&["problem toolchain python", "in_python/", "python3-pip"], &["problem toolchain typescript", "Node.js 20"]],
    );
    // As a Mac comes.
    project.write("bin/python3", "#!/bin/sh\n[ $1 = --version ] && echo Python 3.9.6");
    project.write("bin/node", "#!/bin/sh\necho v18.20.0");
    succeed(Command::new("chmod").args(["+x", "python3", "node"]).current_dir(project.path("bin")));
    assert_finds(&doctor(&project, &[], |it| it), &[&["is Python 3.9.6", "3.11 or later"], &["is v18.20.0"]]);
    let mut build = project.command(&["build", "in_python"]);
    Ran::of(build.env("PATH", project.path("bin")).env("XDG_CACHE_HOME", project.path("cache")), "")
        .expect(1, &["is Python 3.9.6"]);
}
