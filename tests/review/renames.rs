//! A file that was renamed and edited is one change to a person.

use super::*;
use crate::harness::*;
use witfold::{Approval, WaitKind};

const TEXT: &str = "one\ntwo\nthree\nfour\n";

#[tokio::test]
async fn however_the_tool_did_it_and_only_if_it_did() {
    let files = [("renamed", "short"), ("copied", TEXT), ("same", "the same\n"), ("gone", "other\nwords\n"), ("x", "")];
    let project = project("", &files);
    let host = project.host().await;
    let ops = [
        vec![
            json!({"Rename": [0, "renamed", 0, "a"]}),
            open("a", 0, WRITE),
            json!({"Append": [1, "er"]}),
            json!({"Close": 1}),
        ],
        write("b", &TEXT.replace("two", "2")),
        write("c", "the same\n"),
        write("d", "unlike\nany\n"),
        write("e", ""),
        ["copied", "same", "gone", "x"].map(remove).concat(),
    ];
    let wait = run(&host, &ops).await.waiting();
    let changes = wait.changes().unwrap();
    let listed = changes.files.iter().map(|file| json!([file.path, file.change, file.from, file.edited]));
    assert_eq!(
        listed.collect::<Value>(),
        json!([
            ["/a", "moved", "/renamed", true],
            ["/b", "moved", "/copied", true],
            ["/c", "moved", "/same", false],
            ["/d", "created", null, false],
            ["/e", "created", null, false],
            ["/gone", "deleted", null, false],
            ["/x", "deleted", null, false],
        ])
    );
    assert_says(
        &changes.diff,
        &["--- a/copied\n+++ b/b\n@@ -1,4 +1,4 @@\n one\n-two\n+2\n", "--- a/renamed\n+++ b/a\n"],
    );
    project.cli(&["runs", "show", &wait.id]).expect(0, &["moved    /b, from /copied, with edits"]);

    host.approve(&wait.id, Approval::default().leave_out("/b")).await.unwrap().done();
    assert_eq!(Vec::from_iter(tree(&project).into_keys()), ["a", "c", "copied", "d", "e"]);
}

#[tokio::test]
async fn a_rule_still_sees_that_the_old_contents_go() {
    let project = project("auto_apply = 'changes.deleted + changes.modified == 0'", &[("old", TEXT)]);
    let wait = run(&project.host().await, &[write("new", &TEXT.replace("two", "2")), remove("old")]).await.waiting();
    assert_eq!((wait.kind, wait.changes().unwrap().moved), (WaitKind::Changes, 1));
}

#[tokio::test]
async fn leaving_out_the_new_name_keeps_the_old_file_whatever_it_is_and_wherever_it_went() {
    let large = "x".repeat(300 << 10);
    let files =
        [("binary", "\0"), ("large", &large), ("over", "1"), ("target", "2"), ("refilled", "3"), ("emptied", "4")];
    let project = project("", &files);
    let (host, before) = (project.host().await, tree(&project));
    let rename = |from: &str, to: &str| json!({"Rename": [0, from, 0, to]});
    let edited =
        |from, to| vec![rename(from, to), open(to, 0, WRITE), json!({"Append": [1, "!"]}), json!({"Close": 1})];
    let ops = [
        edited("binary", "a"),
        edited("large", "b"),
        edited("over", "target"),
        edited("refilled", "c"),
        write("refilled", "new"),
        vec![rename("emptied", "d")],
        write("d", ""),
        write("unrelated", "applied"),
    ];
    let wait = run(&host, &ops).await.waiting();
    let files = wait.changes().unwrap().files;
    assert!(files.iter().any(|file| json!([file.path, file.change]) == json!(["/emptied", "deleted"])), "{files:?}");

    let terms = ["/a", "/b", "/target", "/c", "/d"].into_iter().fold(Approval::default(), Approval::leave_out);
    host.approve(&wait.id, terms).await.unwrap().done();
    let mut after = tree(&project);
    assert!(after.remove("unrelated").is_some());
    assert!(after == before, "{:?}", after.keys());
}

#[tokio::test]
async fn no_picture_or_large_file_hides_the_text_that_takes_its_place() {
    let large = "x".repeat(300 << 10);
    let project = project("", &[("logo", "\0"), ("ledger", &large), ("photo", "\0"), ("log", &large)]);
    let rename = |from: &str, to: &str| vec![json!({"Rename": [0, from, 0, to]})];
    let names = ["run", "notes", "photo", "log"];
    let writes = names.map(|name| write(name, &format!("new {name}\n"))).concat();
    let wait = run(&project.host().await, &[rename("logo", "run"), rename("ledger", "notes"), writes]).await.waiting();
    let changes = wait.changes().unwrap();
    assert_eq!((changes.deleted, changes.created, changes.modified, changes.moved), (2, 2, 2, 0));
    for name in names {
        assert_says(&changes.diff, &[&format!("+++ b/{name}\n@@ -0,0 +1 @@\n+new {name}\n")]);
    }
    let with_unseen_past = changes.files.iter().filter(|file| file.not_shown.is_some()).map(|file| &file.path);
    assert_eq!(Vec::from_iter(with_unseen_past), ["/ledger", "/log", "/logo", "/photo"]);
}
