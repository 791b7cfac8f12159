//! A file has one name in every tool, and no name hides a file.

use super::*;
use serde_json::json;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use witfold::Answer::{Approve, Resume};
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
    project.write(&own(&format!("workspace/{DECOMPOSED}")), "");
    tool(&host, "stat", json!({"path": format!("/workspace/{COMPOSED}")})).await.failed(InvalidInput, &[DECOMPOSED]);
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
    let mut piece = |_| if random.random_ratio(1, 3000) { "z\u{e9}\r\n" } else { pieces.choose(&mut random).unwrap() };
    let text = String::from_iter((0..40_000).map(&mut piece));
    let project = with_files("[workspace]", &[("nfc", &text), ("nfd", &text.replace('\u{e9}', "e\u{301}"))]);
    let host = project.host().await;
    for (pattern, matches) in [
        ("z.$", (|line| line.ends_with("z\u{e9}")) as fn(&str) -> bool),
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

#[tokio::test]
async fn no_spelling_of_a_path_dodges_a_rule_for_approval() {
    let listed =
        "input.path.contains('Keys') || input.path.contains('Vertr\u{e4}ge') || input.path.matches('^[./]*secrets/')";
    let (drafts, contracts) = ("!input.path.startsWith('/Entw\u{fc}rfe/')", ["Vertr\u{e4}ge/a", "Vertra\u{308}ge/a"]);
    let spellings = &["secret/a", "/secret/a", "/workspace/secret/a", "/workspace/./secret/a"][..];
    for (rule, held, free) in [
        ("input.path.startsWith('/workspace/secret/')", spellings, "/a/secret/a"),
        ("input.path.startsWith('secret/')", spellings, "/a/secret/a"),
        ("'secret/a' == input['path']", spellings, "/secret/b"),
        ("input.path in ['/workspace/secret/a']", spellings, "secret/b"),
        ("input.path.matches('^(keys|secret)/')", spellings, "/a/secret/a"),
        ("['keys/', 'secret/'].exists(it, input.path.startsWith(it))", spellings, "/a/secret/a"),
        ("!input.path.matches('^/drafts/[^.]+') || !input.path.endsWith('.md')", spellings, "/drafts/a.md"),
        ("input.path.contains('/workspace/secret/')", spellings, "/a/secret/a"),
        ("input.path.matches('/workspace/secret/.*')", spellings, "/a/secret/a"),
        ("input.path.startsWith('/workspace/' + tenant + '/')", &["default/a", "/default/a"], "/a"),
        ("input.path.startsWith('./secret/')", spellings, "/a/secret/a"),
        ("input.path.matches(r'^(?i)\\.git/')", &["/.git/config"], "/git/config"),
        ("!input.path.startsWith('/drafts/') || input.path.matches('^.*[.]sh$')", spellings, "/drafts/a"),
        ("!input.path.startsWith('/drafts/') || input.path.startsWith('..')", spellings, "/drafts/a"),
        ("!input.path.startsWith('/workspaces/')", spellings, "/workspaces/a"),
        (r"!input.path.matches(r'^(?i)/drafts/|^\/drafts\/|^[/]drafts/|^.*/drafts/')", spellings, "/drafts/a"),
        (listed, &["\u{212a}eys/a", contracts[1], "/workspace/secrets/a", "b/../secrets/a"][..], "/caf\u{e9}"),
        ("input.path.contains('Vertra\u{308}ge')", &contracts, "/Vertrage"),
        (r"input.path.contains('Vertra\u0308ge')", &contracts, "/Vertrage"),
        (drafts, &["/Entw\u{fc}rfe/../a"], "/Entw\u{fc}rfe/\u{d55c}"),
    ] {
        let policy = format!("[workspace]\n[tools.workspace_write_file]\napproval = {}", json!(rule));
        let project = with_files(&policy, &[]);
        let host = project.host().await;
        for path in held {
            let wait = tool(&host, "write_file", json!({"path": path, "content": ""})).await.waiting();
            assert_eq!(wait.input["path"], *path);
        }
        tool(&host, "write_file", json!({"path": free, "content": ""})).await.done();
    }

    let rule = format!("input.steps[0][1].contains('{COMPOSED}')");
    let project = with_files(&format!("plugins.steps.workspace = 'write'\ntools.steps_run.approval = \"{rule}\""), &[]);
    project.install("steps", &guest("steps"));
    step(&project.host().await, json!(["write", format!("/workspace/{MIXED}"), ""])).await.waiting();
}

#[tokio::test]
async fn no_spelling_of_a_path_is_applied_against_a_rule() {
    for (rule, held, free) in [
        ("!changes.paths.exists(p, p.startsWith('/R\u{e8}gles'))", "/Re\u{300}gles.md", "/re\u{301}sume\u{301}"),
        ("changes.paths.all(p, p.startsWith('/R\u{e8}gles'))", "/Regles.md", "/R\u{e8}gles.md"),
        ("!input.path.startsWith('/secrets')", "/workspace/secrets.md", "/workspace/a.md"),
    ] {
        let project = with_files(&format!("[workspace]\nreview = true\nauto_apply = \"{rule}\""), &[]);
        let host = project.host().await;
        tool(&host, "write_file", json!({"path": held, "content": ""})).await.waiting();
        tool(&host, "write_file", json!({"path": free, "content": ""})).await.done();
        assert_eq!(names_in(&project, "").len(), 1, "{rule}");
    }
}

#[tokio::test]
async fn a_change_under_another_form_while_a_run_waits_is_a_conflict_until_the_run_reads_it() {
    let (mine, theirs) = (format!("/workspace/{COMPOSED}"), own(DECOMPOSED));
    let (look, write) = (json!(["try", [["read", mine]]]), json!(["write", mine, "mine"]));
    for is_reviewed in [false, true] {
        let project = with_guest(is_reviewed, &[]);
        let host = project.host().await;
        for (was_there, looks_again) in [(false, false), (true, false), (false, true), (true, true)] {
            was_there.then(|| project.write(&own(COMPOSED), "old"));
            let between = if looks_again { look.clone() } else { json!(["echo", 0]) };
            let wait =
                host.try_call("steps_wait", json!({"steps": [look, ["suspend"], between, write]})).await.waiting();
            was_there.then(|| fs::remove_file(project.path(&own(COMPOSED))).unwrap());
            project.write(&theirs, "theirs");
            let ended = host.reply(&wait, Resume(json!(1))).await;
            if looks_again {
                ended.done();
            } else {
                ended.failed(Conflict, &[]);
            }
            assert_eq!(project.read(&theirs), if looks_again { "mine" } else { "theirs" });
            fs::remove_file(project.path(&theirs)).unwrap();
        }
        let own_file = json!([look, ["write", format!("/workspace/{DECOMPOSED}"), "first"], ["suspend"], write]);
        let wait = host.try_call("steps_wait", json!({"steps": own_file})).await.waiting();
        host.reply(&wait, Resume(json!(1))).await.done();
        assert_eq!(project.read(&theirs), "mine");
    }
}

#[tokio::test]
async fn the_second_of_two_reviews_that_make_one_name_in_two_forms_is_a_conflict() {
    for (first, second, rest) in [(COMPOSED, DECOMPOSED, ""), (MIXED, COMPOSED, ""), (DECOMPOSED, COMPOSED, "/a")] {
        let project = with_files("[workspace]\nreview = true", &[]);
        let host = project.host().await;
        let stage = async |name| {
            tool(&host, "write_file", json!({"path": format!("{name}{rest}"), "content": name})).await.waiting()
        };
        let waits = [stage(first).await, stage(second).await];
        host.reply(&waits[0], Approve).await.done();
        host.reply(&waits[1], Approve).await.failed(Conflict, &[first]);
        assert!(names_in(&project, "").iter().all(|name| name.starts_with(first)));
        assert_eq!(project.read(&own(&format!("{first}{rest}"))), first);
    }
}

#[tokio::test]
async fn an_edit_counts_and_replaces_all_forms_together() {
    let project = with_files("[workspace]", &[]);
    let host = project.host().await;
    let forms = format!("{COMPOSED}\r\n{DECOMPOSED} e\u{301} {MIXED}\r\n");
    for (text, old, count, edited) in [
        (&*forms, COMPOSED, 3, "X\r\nX e\u{301} X\r\n"),
        (&forms, DECOMPOSED, 3, "X\r\nX e\u{301} X\r\n"),
        ("\u{d558} \u{1112}\u{1161}\u{11ab} \u{1112}\u{1161}", "\u{d558}", 2, "X \u{1112}\u{1161}\u{11ab} X"),
        ("cafe cafe\u{301} caf\u{e9} cafe", "cafe", 2, "X cafe\u{301} caf\u{e9} X"),
        ("a\u{212a} aK", "K", 2, "aX aX"),
        ("a; \u{37e} \u{37e}", "\u{37e}", 2, "a; X X"),
        ("e\u{301} \u{438}\u{301}", "\u{301}", 2, "eX \u{438}X"),
        ("\u{628}\u{651}\u{64e} \u{628}\u{650}", "\u{628}", 2, "X\u{651}\u{64e} X\u{650}"),
    ] {
        let file = |text: &str| [b"\xff", text.as_bytes(), b"\xfe"].concat();
        project.write(&own("a"), file(text));
        let mut input = json!({"path": "a", "old_string": old, "new_string": "X"});
        tool(&host, "edit_file", input.clone()).await.failed(ToolError, &[&format!("{count} times")]);
        input["replace_all"] = true.into();
        assert_eq!(tool(&host, "edit_file", input).await.done()["replacements"], count);
        assert_eq!(fs::read(project.path(&own("a"))).unwrap(), file(edited), "{text}");
    }
}

#[tokio::test]
async fn grep_composes_every_script_whatever_the_pattern_is_written_in() {
    let project = with_files("[workspace]", &[("a", "\u{304b}\u{3099} k\n"), ("b", "\u{1112}\u{1161}\u{11ab} k\n")]);
    let host = project.host().await;
    for (pattern, found) in [("^. k", &["/a", "/b"][..]), (r"\x{304c}", &["/a"]), (r"\x{d55c}", &["/b"])] {
        assert_eq!(paths(&tool(&host, "grep", json!({"pattern": pattern})).await.done()["matches"]), found);
    }
}

#[tokio::test]
async fn given_content_hides_its_file_and_is_taken_back_in_any_form() {
    for is_file_first in [true, false] {
        let project = with_files(INDEX_ALL, &[("workspace/a.md", "")]);
        let host = project.host().await;
        let give = async |path, text| tool(&host, "index_content", json!({"path": path, "content": text})).await;
        give("/workspace/a.md", "badger").await.failed(InvalidInput, &["two things"]);
        is_file_first.then(|| project.write(&own(DECOMPOSED), "otter"));
        give(COMPOSED, "heron").await.done();
        project.write(&own(DECOMPOSED), "otter");
        tool(&host, "index", json!({})).await.done();
        let given = format!("/{}", if is_file_first { DECOMPOSED } else { COMPOSED });
        assert_eq!(host.found("otter heron").await, given);
        give(DECOMPOSED, "badger").await.done();
        assert_eq!([host.found("otter heron").await, host.found("badger").await], ["", &given]);
        give(COMPOSED, "").await.done();
        assert_eq!([host.found("otter").await, host.found("badger").await], [&format!("/{DECOMPOSED}"), ""]);
    }
}

#[tokio::test]
async fn given_content_is_taken_back_whatever_has_become_of_its_folder() {
    let (asked, stored) = (format!("/{COMPOSED}/{COMPOSED}"), format!("{DECOMPOSED}/{DECOMPOSED}"));
    for is_folder_removed in [true, false] {
        let project = with_files(INDEX_ALL, &[(&format!("{DECOMPOSED}/other"), "")]);
        let host = project.host().await;
        let give = async |path, text| tool(&host, "index_content", json!({"path": path, "content": text})).await;
        give(&asked, "zebra").await.done();
        if is_folder_removed {
            fs::remove_dir_all(project.path(&own(DECOMPOSED))).unwrap();
        } else {
            project.write(&own(&stored), "otter");
        }
        tool(&host, "index", json!({})).await.done();
        assert_eq!(host.found("zebra otter").await, asked);
        give(&stored, "").await.done();
        assert_eq!(host.found("zebra").await, "");
    }
}
