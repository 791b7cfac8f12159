//! A file has one name in every tool, and no name hides a file.

use super::*;
use serde_json::json;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use witfold::Answer::Approve;
use witfold::ErrorKind::{Conflict, Denied, InvalidInput, Limit, ToolError};
use witfold::{Host, Outcome};

const COMPOSED: &str = "r\u{e9}sum\u{e9}";
const DECOMPOSED: &str = "re\u{301}sume\u{301}";
const MIXED: &str = "r\u{e9}sume\u{301}";

/// With the plugin `steps`, whose changes and the file tools' are staged if `is_reviewed`.
fn with_guest(is_reviewed: bool, files: &[(&str, &str)]) -> Project {
    let (access, rule) = if is_reviewed { ("review", "auto_apply = true") } else { ("write", "") };
    let policy = format!(
        "tools.workspace_delete.approval = false\n[plugins.steps]\nworkspace = '{access}'\n{rule}\n\
         [workspace]\nreview = {is_reviewed}\n{rule}\n[search]\nauto_index = ['/']"
    );
    let project = with_files(&policy, files);
    project.install("steps", &guest("steps"));
    project
}

async fn step(host: &Host, step: Value) -> Outcome {
    host.try_call("steps_run", json!({"steps": [step]})).await
}

async fn tool(host: &Host, name: &str, input: Value) -> Outcome {
    host.try_call(&format!("workspace_{name}"), input).await
}

async fn read(host: &Host, path: &str) -> Value {
    tool(host, "read_file", json!({"path": path})).await.done()["content"].take()
}

fn raw(project: &Project, path: &[u8]) -> std::path::PathBuf {
    project.path(&own("")).join(OsStr::from_bytes(path))
}

fn names_in(project: &Project, folder: &str) -> Vec<String> {
    programs::tree(&project.path(&own(folder))).into_keys().collect()
}

#[tokio::test]
async fn a_guests_path_works_in_the_built_in_tools() {
    let project = with_guest(false, &[]);
    let host = project.host().await;
    let written = tool(&host, "write_file", json!({"path": "/workspace/d/out.md", "content": "otter"})).await.done();
    assert_eq!((&written["path"], names_in(&project, "")), (&json!("/d/out.md"), vec!["d".into(), "d/out.md".into()]));
    assert_eq!(step(&host, json!(["read", "/workspace/d/out.md"])).await.done(), "otter");
    for (name, input, list) in [
        ("list", json!({"path": "/workspace/d/"}), "entries"),
        ("glob", json!({"pattern": "/workspace/d/*.md"}), "entries"),
        ("grep", json!({"pattern": "otter", "path": "/workspace"}), "matches"),
        ("search", json!({"query": "otter", "path": "/workspace/d"}), "results"),
    ] {
        assert_eq!(paths(&tool(&host, name, input).await.done()[list]), ["/d/out.md"], "{name}");
    }
    assert_eq!(tool(&host, "index", json!({"path": "/workspace/d"})).await.done()["indexed"], 1);
    tool(&host, "read_file", json!({"path": "/workspace/../a"})).await.failed(Denied, &["leads out"]);
    tool(&host, "read_file", json!({"path": "/tmp/a"})).await.failed(ToolError, &["have it write in /workspace"]);
    tool(&host, "delete", json!({"path": "/workspace", "recursive": true})).await.failed(InvalidInput, &["root"]);
    tool(&host, "mkdir", json!({"path": "/workspaces"})).await.done();
    assert!(project.path(&own("workspaces")).is_dir());
}

#[tokio::test]
async fn a_guest_that_fails_at_a_built_in_tools_path_is_told_its_own() {
    let project = with_files("plugins.saves.workspace = 'write'", &[("d/out.md", ""), ("data/in/a.csv", "")]);
    project.install("saves", &guest("saves"));
    let write = async |path| project.host().await.try_call("saves_write_file", json!({"path": path, "text": ""})).await;
    write("/d/out.md").await.failed(ToolError, &[r#""/d/out.md" is "/workspace/d/out.md""#]);
    write("/d/new.md").await.failed(ToolError, &[r#""/d/new.md" is "/workspace/d/new.md""#]);
    write("/data/in/a.csv").await.failed(ToolError, &[r#"is "/workspace/data/in/a.csv""#]);
    for path in ["/etc/other", "/data/in/other"] {
        assert!(!write(path).await.failed(ToolError, &[]).message.contains("/workspace"));
    }
    project.write("witfold.toml", "");
    assert!(!write("/d/out.md").await.failed(ToolError, &[]).message.contains("/workspace"));
}

#[tokio::test]
async fn a_real_folder_named_workspace_has_paths_of_its_own_and_is_never_mistaken_for_the_root() {
    let project = with_guest(false, &[("workspace/a", "inner otter"), ("a", "outer"), ("b", "only outer")]);
    let host = project.host().await;
    let printed = host.found("otter").await;
    assert_eq!(printed, "/workspace/workspace/a");
    assert_eq!([read(&host, &printed).await, step(&host, json!(["read", printed])).await.done()], ["inner otter"; 2]);
    assert_eq!(paths(&tool(&host, "list", json!({})).await.done()["entries"]), ["/a", "/b", "/workspace/workspace"]);
    for name in ["read_file", "delete", "list", "index"] {
        tool(&host, name, json!({"path": "/workspace/a"})).await.failed(InvalidInput, &[r#""workspace/a""#, r#""a""#]);
    }
    assert_eq!([read(&host, "workspace/a").await, read(&host, "a").await], ["inner otter", "outer"]);
    assert_eq!(read(&host, "/workspace/b").await, "only outer");
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_name_that_is_not_utf_8_is_seen_read_moved_and_deleted_by_every_tool() {
    for is_reviewed in [false, true] {
        let project = with_guest(is_reviewed, &[]);
        for folder in [&b"d/\xff"[..], b"e/\xff"] {
            fs::create_dir_all(raw(&project, folder)).unwrap();
            fs::write(raw(&project, &[folder, b"/caf\xe9"].concat()), &folder[..1]).unwrap();
        }
        let long = [b"d/", &[0xe9; 200][..]].concat();
        fs::write(raw(&project, &long), "long").unwrap();
        let (host, path) = (project.host().await, "/d/\u{fffd}FF/caf\u{fffd}E9");
        assert_eq!(paths(&tool(&host, "grep", json!({"pattern": "^d"})).await.done()["matches"]), [path]);
        tool(&host, "edit_file", json!({"path": path, "old_string": "d", "new_string": "otter"})).await.done();
        assert_eq!((host.found("otter").await, read(&host, path).await), (path.into(), json!("otter")));
        assert_eq!(read(&host, &host.found("long").await).await, "long");

        assert_eq!(step(&host, json!(["list", "/workspace/d/\u{fffd}FF"])).await.done(), json!(["caf\u{fffd}E9"]));
        step(&host, json!(["write", "/workspace/caf\u{fffd}E9", "copy"])).await.done();
        assert_eq!(fs::read(raw(&project, b"caf\xe9")).unwrap(), b"copy");
        step(&host, json!(["rename", "/workspace/d", "/workspace/moved"])).await.done();
        assert_eq!(fs::read(raw(&project, b"moved/\xff/caf\xe9")).unwrap(), b"otter");
        step(&host, json!(["remove", "/workspace/e"])).await.done();
        assert_eq!(tool(&host, "delete", json!({"path": "moved", "recursive": true})).await.done()["deleted"], 4);
        assert_eq!(names_in(&project, ""), ["caf\u{fffd}"]);
    }
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn such_a_name_is_in_a_review_and_in_the_disk_use_and_its_changes_are_heard() {
    let project = with_files("limits.disk = '64KiB'\n[workspace]\nreview = true", &[("d/plain", "")]);
    fs::write(raw(&project, b"d/\xe9"), [b'x'; 60_000]).unwrap();
    let host = project.host().await;
    tool(&host, "write_file", json!({"path": "a", "content": ""})).await.failed(Limit, &["disk limit"]);
    let wait = tool(&host, "delete", json!({"path": "d", "recursive": true})).await.waiting();
    assert_eq!(paths(&json!(wait.changes().unwrap().files)), ["/d/", "/d/plain", "/d/\u{fffd}E9"]);
    project.host().await.reply(&wait, Approve).await.done();
    assert!(names_in(&project, "").is_empty());

    let watched = with_files(INDEX_ALL, &[]);
    (0..1000).for_each(|number| watched.write(&own(&number.to_string()), ""));
    fs::create_dir(raw(&watched, b"\xff")).unwrap();
    let host = watched.host().await;
    assert_eq!(host.found("otter").await, "");
    fs::write(raw(&watched, b"\xff/\xe9"), "otter").unwrap();
    eventually("it is found", async || host.found("otter").await == "/\u{fffd}FF/\u{fffd}E9").await;
}

#[tokio::test]
async fn a_name_is_found_in_any_unicode_form_and_writing_it_makes_no_twin() {
    let pairs = [(DECOMPOSED, COMPOSED), (COMPOSED, DECOMPOSED), (MIXED, COMPOSED)];
    for ((stored, asked), is_reviewed) in pairs.into_iter().flat_map(|pair| [(pair, false), (pair, true)]) {
        let (file, path) = (format!("{stored}/{stored}"), format!("/{asked}/{asked}"));
        let project = with_guest(is_reviewed, &[(&file, "old")]);
        let host = project.host().await;
        assert_eq!(read(&host, &path).await, "old");
        tool(&host, "write_file", json!({"path": path, "content": ""})).await.failed(Conflict, &["already exists"]);
        tool(&host, "write_file", json!({"path": path, "content": "sea", "overwrite": true})).await.done();
        step(&host, json!(["append", format!("/workspace{path}"), " otter"])).await.done();
        step(&host, json!(["write", format!("/workspace/{asked}/new"), ""])).await.done();
        assert_eq!(names_in(&project, ""), [stored, &format!("{stored}/new"), &file]);
        assert_eq!(project.read(&own(&file)), "sea otter");
        for (name, input, list) in [
            ("glob", json!({"pattern": format!("{asked}/{asked}*")}), "entries"),
            ("grep", json!({"pattern": "otter", "path": asked}), "matches"),
            ("search", json!({"query": "otter", "path": asked}), "results"),
        ] {
            assert_eq!(paths(&tool(&host, name, input).await.done()[list]), [format!("/{file}")], "{name}");
        }
        step(&host, json!(["rename", format!("/workspace/{asked}/new"), format!("/workspace{path}")])).await.done();
        assert_eq!(names_in(&project, ""), [stored, &file]);
        step(&host, json!(["rename", format!("/workspace/{file}"), format!("/workspace{path}")])).await.done();
        assert_eq!(names_in(&project, stored), [asked]);
    }
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn twins_that_are_there_already_each_keep_their_name_also_in_a_copy() {
    let project = with_guest(false, &[(COMPOSED, "one"), (DECOMPOSED, "two")]);
    let host = project.host().await;
    assert_eq!([read(&host, COMPOSED).await, read(&host, DECOMPOSED).await], ["one", "two"]);
    let [first, second] = [COMPOSED, DECOMPOSED].map(|name| json!(["write", format!("/workspace/copy/{name}"), ""]));
    step(&host, json!(["all", [["list", "/workspace"], ["mkdir", "/workspace/copy"], first, second]])).await.done();
    assert_eq!(names_in(&project, "copy"), [DECOMPOSED, COMPOSED]);
}

#[tokio::test]
async fn grep_finds_the_same_lines_in_a_text_and_in_its_decomposed_copy() {
    use rand::prelude::*;
    let (mut random, pieces) = (StdRng::seed_from_u64(1), ["word", " ", "\n", "\r\n", "x"]);
    // Accents are rare, so that long stretches have none.
    let mut piece = |_| if random.random_ratio(1, 3000) { "r\u{e9}\r\n" } else { pieces.choose(&mut random).unwrap() };
    let text = String::from_iter((0..40_000).map(&mut piece));
    let project = with_files("[workspace]", &[("nfc", &text), ("nfd", &text.replace('\u{e9}', "e\u{301}"))]);
    let host = project.host().await;
    for (pattern, matches) in [
        ("r.$", (|line| line.ends_with("r\u{e9}")) as fn(&str) -> bool),
        ("\u{e9}|^$", |line| line.is_empty() || line.contains('\u{e9}')),
        ("^$", str::is_empty),
        (r"^\w?xwordx", |line| line.starts_with("xwordx") || line.starts_with("xxwordx")),
    ] {
        let expected = Vec::from_iter((1..).zip(text.lines()).filter(|(_, line)| matches(line)).map(|it| it.0));
        assert!(!expected.is_empty(), "{pattern}");
        for path in ["nfc", "nfd"] {
            let (mut found, mut offset) = (Vec::new(), json!(0));
            while !offset.is_null() {
                let input = json!({"pattern": pattern, "path": path, "limit": 1000, "offset": offset});
                let mut page = tool(&host, "grep", input).await.done();
                found.extend(page["matches"].as_array().unwrap().iter().map(|it| it["line"].as_u64().unwrap()));
                offset = page["next_offset"].take();
            }
            assert!(found == expected, "{pattern} in {path}");
        }
    }
}

#[tokio::test]
async fn grep_and_edits_match_accents_in_any_form() {
    let long = format!("{0} {DECOMPOSED} {0}", "e\u{301}".repeat(1000));
    let text = format!("{COMPOSED}\r\nresume\n{DECOMPOSED}\r\n{MIXED}\n");
    let project = with_files("[workspace]", &[("a", &text), ("long", &long)]);
    let host = project.host().await;
    for pattern in [COMPOSED, DECOMPOSED, "^R[\u{c8}\u{c9}]SUM.$"] {
        let found = tool(&host, "grep", json!({"pattern": pattern, "path": "a", "ignore_case": true})).await.done();
        let texts = Vec::from_iter(found["matches"].as_array().unwrap().iter().map(|it| &it["text"]));
        assert_eq!(texts, [COMPOSED, DECOMPOSED, MIXED], "{pattern}");
    }
    let found = tool(&host, "grep", json!({"pattern": COMPOSED, "path": "long"})).await.done();
    assert_says(found["matches"][0]["text"].as_str().unwrap(), &[DECOMPOSED]);
    tool(&host, "edit_file", json!({"path": "long", "old_string": COMPOSED, "new_string": "cv"})).await.done();
    assert_eq!(project.read(&own("long")), long.replace(DECOMPOSED, "cv"));
}

#[tokio::test]
async fn no_tool_can_give_a_file_a_drafts_name_and_a_file_with_a_like_one_is_shown() {
    const DRAFT: &str = "/workspace/.witfold-draft-0123456789abcdef";
    for is_reviewed in [false, true] {
        let project = with_guest(is_reviewed, &[(".witfold-draft-notes", "old"), ("a", "")]);
        let host = project.host().await;
        for refused in [
            tool(&host, "write_file", json!({"path": DRAFT, "content": ""})).await,
            tool(&host, "mkdir", json!({"path": format!("{DRAFT}/inner")})).await,
            step(&host, json!(["write", DRAFT, ""])).await,
            step(&host, json!(["mkdir", format!("{DRAFT}/")])).await,
            step(&host, json!(["rename", "/workspace/a", DRAFT])).await,
        ] {
            refused.failed(Denied, &["the host's own"]);
        }
        tool(&host, "write_file", json!({"path": ".witfold-draft-notes", "content": "new", "overwrite": true}))
            .await
            .done();
        assert_eq!(names_in(&project, ""), [".witfold-draft-notes", "a"]);
        project.write(&own(".witfold-draft-0123456789abcdef"), "left by a host that was killed");
        step(&host, json!(["rename", "/workspace/a", DRAFT])).await.failed(Denied, &["the host's own"]);
        assert_eq!(paths(&tool(&host, "list", json!({})).await.done()["entries"]), ["/.witfold-draft-notes", "/a"]);
    }
}
