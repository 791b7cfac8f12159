//! `witfold new` and `witfold build`. Most of these use C, which builds fastest.

use super::built::{call, output, with_toolchains};
use crate::harness::{Project, Ran, guest, repository, rounds};
use serde_json::json;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;

fn build(project: &Project, args: &[&str]) -> Ran {
    Ran::of(with_toolchains(&mut project.command(&[&["build"], args].concat())), "")
}

fn plugin_returning(json: &str) -> String {
    format!("#include <witfold.h>\nWITFOLD_TOOL(get, .description = \"Get.\") {{ return \"{json}\"; }}\n")
}

#[test]
fn new_refuses_bad_names_and_overwrites_nothing() {
    let project = Project::empty();
    project.write("notes/plugin.py", "mine");
    project.cli(&["new", "notes", "--lang", "python"]).expect(2, &["notes", "exists"]);
    assert_eq!(project.read("notes/plugin.py"), "mine");
    project.cli(&["new", "../out", "--lang", "c"]).expect(2, &["cannot be a name"]);
    project.cli(&["new", "workspaces", "--lang", "c"]).expect(2, &["another name"]);
    project.cli(&["new", "other", "--lang", "cobol"]).expect(2, &["rust, python, typescript, c"]);
}

#[test]
fn build_says_where_it_found_no_plugin() {
    let project = Project::empty();
    build(&project, &[]).expect(2, &["no plugin's folder", "witfold new"]);
    build(&project, &["absent"]).expect(2, &["no plugin at absent"]);
    build(&project, &["plugins"]).expect(2, &["it has no plugin.py"]);
}

#[test]
fn build_names_a_missing_program_and_how_to_get_it() {
    let project = Project::empty();
    let needs = [
        ("rust", ["`rustc`", "rustup"]),
        ("python", ["`python3`", "python3-pip"]),
        ("typescript", ["`npm`", "Node.js 20"]),
        ("c", ["`clang-19`", "apt install clang-19"]),
    ];
    for (language, texts) in needs {
        project.cli(&["new", language, "--lang", language]).expect(0, &[&format!("witfold build {language}")]);
        let mut command = project.command(&["build", language]);
        // With its toolchain installed, Python needs no program.
        command.env("XDG_CACHE_HOME", project.path("cache"));
        Ran::of(command.env("PATH", project.path("plugins")).env_remove("WASI_SDK_PATH"), "").expect(1, &texts);
    }
}

#[test]
fn an_example_that_came_built_needs_no_toolchain() {
    let project = Project::empty();
    project.write("installed/share/witfold/plugins/python.wasm", crate::harness::wat::constant("get", 7));
    fs::create_dir(project.path("installed/bin")).unwrap();
    fs::hard_link(env!("CARGO_BIN_EXE_witfold"), project.path("installed/bin/witfold")).unwrap();
    // As pipx and uv put it on the path.
    std::os::unix::fs::symlink("installed/bin/witfold", project.path("witfold")).unwrap();
    let build = |example: &str| {
        let mut command = std::process::Command::new(project.path("witfold"));
        command.args(["build", "--example", example]).current_dir(project.dir());
        Ran::from(command.env("PATH", "").env("XDG_CACHE_HOME", project.path("cache")).output().unwrap())
    };
    build("python").expect(0, &["Built plugins/python.wasm: python_get"]);
    build("javascript").expect(1, &["Node.js 20"]);
}

#[test]
fn a_build_leaves_a_pinned_plugin_alone_when_installing_it_would_break_the_pin() {
    let project = Project::empty();
    project.write("tool.wasm", crate::harness::wat::constant("get", 7));
    project.cli(&["add", "tool.wasm", "--yes"]).expect(0, &[]);
    project.write("tool/plugin.c", plugin_returning("1"));
    build(&project, &["tool"]).expect(1, &["pins tool to other bytes", "[plugins.tool]"]);
    assert_eq!(fs::read(project.path("plugins/tool.wasm")).unwrap(), fs::read(project.path("tool.wasm")).unwrap());
}

#[test]
fn a_build_that_fails_leaves_the_last_plugin_in_place() {
    let project = Project::empty();
    project.write("tool/plugin.c", plugin_returning("1"));
    project.write("tool/.witfold-build/sdk/of_another_version.c", "would not compile");
    build(&project, &["tool"]).expect(0, &["Built plugins/tool.wasm: tool_get"]);
    let broken = [
        ("int broken = ;", "plugin.c:1:14: error"),
        ("int nothing;", "declares no tools"),
        (
            "#include <witfold.h>\nWITFOLD_TOOL(get, .input_schema = \"{\") { return 0; }",
            "input schema of \"get\": not JSON",
        ),
    ];
    for (source, cause) in broken {
        project.write("tool/plugin.c", source);
        build(&project, &["tool"]).expect(1, &["tool was not built", cause]);
        assert_eq!(output(call(&project, "tool_get", json!({}), &[])), 1);
    }
    assert_eq!(fs::read_dir(project.path("plugins")).unwrap().count(), 1);
}

#[test]
fn build_without_a_name_takes_the_whole_project_or_the_current_plugin() {
    let project = Project::empty();
    project.write("broken/plugin.c", "broken");
    project.write("sound/plugin.c", plugin_returning("1"));
    build(&project, &[]).expect(1, &["broken was not built", "Built plugins/sound.wasm"]);

    project.write("sound/plugin.c", plugin_returning("2"));
    let mut inside = project.command(&["build", "--json"]);
    let built = Ran::of(with_toolchains(inside.current_dir(project.path("sound"))), "").json();
    assert_eq!(built["tools"], json!(["sound_get"]));
    assert_eq!(output(call(&project, "sound_get", json!({}), &[])), 2);

    fs::remove_dir_all(project.path("plugins")).unwrap();
    Ran::of(&mut inside, "").expect(2, &["not a project", "--dir"]);
}

#[test]
fn watch_builds_each_change_and_outlasts_a_mistake() {
    let project = Project::empty();
    project.write("tool/plugin.c", plugin_returning("1"));
    let mut watcher = with_toolchains(&mut project.command(&["build", "--watch", "--json"])).spawn().unwrap();
    let mut reports = BufReader::new(watcher.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut seen = vec![reports.next()];
    for source in ["broken".into(), plugin_returning("22")] {
        project.write("tool/plugin.c", source);
        seen.push(reports.next());
    }
    watcher.kill().and_then(|()| watcher.wait()).unwrap();
    let has_failed: Vec<_> = seen.iter().flatten().map(|report| report.contains("\"error\":")).collect();
    assert_eq!(has_failed, [false, true, false]);
    assert_eq!(output(call(&project, "tool_get", json!({}), &[])), 22);
}

#[test]
fn inspect_explains_why_a_file_does_not_load() {
    let project = Project::empty();
    project.write("script.wasm", "print('not compiled')");
    project.cli(&["inspect", "script.wasm"]).expect(1, &["does not load", "WebAssembly"]);
}

/// Compiling it again takes minutes. So but for a full run, cargo only reads the manifest, and the suite's build stands in.
#[test]
fn the_documents_example_installs_and_says_how_to_use_it() {
    let project = Project::empty();
    let mut command = project.command(&["build", "--example", "documents"]);
    with_toolchains(&mut command);
    if rounds(0, 1) == 0 {
        let script = "#!/bin/sh\nset -e\n\"$CARGO\" metadata --no-deps --format-version 1 >/dev/null\n\
            diff -r src \"$SOURCE\" >&2\ntest -f .witfold-build/sdk/witfold-sdk/Cargo.toml\necho \"$BUILT\"\n";
        project.write("bin/cargo", script);
        fs::set_permissions(project.path("bin/cargo"), fs::Permissions::from_mode(0o755)).unwrap();
        project.install("documents", &guest("documents"));
        fs::remove_file(project.path("plugins/documents.wasm")).unwrap();
        command.env("PATH", format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap()));
        command.env("CARGO", env!("CARGO")).env("SOURCE", repository().join("guest-examples/documents/src"));
        command.env("BUILT", json!({"filenames": [guest("documents")]}).to_string());
    }
    let setting = "  [workspace]\n  reader = \"documents_text\"\n";
    Ran::of(&mut command, "").expect(0, &["Built plugins/documents.wasm: documents_text", setting]);
    project.write("witfold.toml", setting);
    project.write("workspaces/default/a.html", "<h1>Hello</h1>");
    assert_eq!(output(call(&project, "workspace_read_file", json!({"path": "a.html"}), &[]))["content"], "# Hello\n");
}
