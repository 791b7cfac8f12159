//! An approver applies only some of the changes.

use super::equivalence::{self, beginning, plant};
use super::*;
use crate::harness::*;
use proptest::prelude::*;
use proptest::sample::Index;
use std::cell::Cell;
use std::collections::BTreeSet;
use witfold::{Approval, ErrorKind};

fn left_out(outcome: &Outcome) -> Value {
    json!(outcome)["_meta"]["witfold/amended"]["changes"][0]["left_out"].take()
}

#[tokio::test]
async fn what_is_left_out_stays_as_it_was_and_the_caller_is_told() {
    let project = project("", &[("a", "old a"), ("b", "old b"), ("old/keep", "k"), ("old/go", "g")]);
    let host = project.host().await;
    let folders = vec![json!({"RemoveFolder": [0, "old"]}), json!({"MakeFolder": [0, "new"]})];
    let ops =
        [write("a", "new a"), write("b", "new b"), remove("old/keep"), remove("old/go"), folders, write("new/c", "c")];
    let wait = run(&host, &ops).await.waiting();
    let approve = |paths: &[&str]| {
        let flags = paths.iter().flat_map(|path| ["--leave-out", path]);
        project.cli(&Vec::from_iter(["approve", &wait.id].into_iter().chain(flags)))
    };
    approve(&["/a", "/typo"]).expect(1, &[r#"nothing changes at "/typo""#]);
    approve(&["/"]).expect(1, &["nothing changes at"]);
    approve(&["a", "b", "old", "new/"]).expect(1, &["decline them instead"]);
    project.cli(&["approve", &wait.id, "--input", "{}"]).expect(1, &["the tool has run"]);

    // What is left out is no conflict.
    project.write(&format!("{ROOT}/a"), "theirs");
    let told = r#"left out 5 of the changes of file_program_run, which were not applied: "/a", "/new/", "/new/c", "/old/", "/old/keep"."#;
    approve(&["a", "/old/keep", "/new/"]).expect(0, &[told]);
    let file = |text: &str| Some(text.as_bytes().to_vec());
    let expected = [("a", file("theirs")), ("b", file("new b")), ("old", None), ("old/keep", file("k"))];
    assert_eq!(tree(&project), BTreeMap::from(expected.map(|(path, contents)| (path.to_owned(), contents))));
    project.cli(&["runs", "show", &wait.id]).expect(0, &["Left out: /a, /new/, /new/c, /old/, /old/keep"]);
    assert_eq!(project.audit().last().unwrap()["left_out"], 5);
    assert_no_drafts(&project);
}

#[test]
fn of_any_program_each_place_is_as_before_if_it_is_left_out_and_otherwise_as_the_tool_left_it() {
    let project = Project::new(&format!("{POLICY}[plugins.direct]\nworkspace = 'write'\n"), &["file_program"]);
    project.install("direct", &guest("file_program"));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (host, case, applied) = (runtime.block_on(project.host()), Cell::new(0), Cell::new(0));
    let compare = |(beginning, ops, picks): (Vec<&str>, Vec<Value>, Vec<Index>)| {
        let [direct, staged] = ["direct", "staged"].map(|it| format!("{it}-{}", case.get()));
        case.set(case.get() + 1);
        let [direct_root, root] = [&direct, &staged].map(|id| project.path(&format!("workspaces/{id}")));
        [&direct_root, &root].into_iter().for_each(|root| plant(root, &beginning));
        let tree = |root| BTreeMap::from_iter(equivalence::tree(root));
        let (before, input) = (tree(&root), json!({"ops": ops}));
        runtime.block_on(host.try_as(tenant(&direct), "direct_run", input.clone())).done();
        let outcome = runtime.block_on(host.try_as(tenant(&staged), "file_program_run", input));
        let Outcome::Waiting { waiting, .. } = outcome else { return Ok(()) };
        let files = waiting.changes().unwrap().files;
        let named = Vec::from_iter(picks.iter().map(|pick| &pick.get(&files).path));
        let approval = named.iter().fold(Approval::default(), |approval, path| approval.leave_out(*path));
        let outcome = match runtime.block_on(host.approve(&waiting.id, approval)) {
            Err(error) if error.message.contains("every change") => return Ok(()),
            outcome => outcome.unwrap(),
        };
        let told: Vec<String> =
            serde_json::from_value(left_out(&outcome.clone())).unwrap_or_else(|_| panic!("{outcome:?}"));
        prop_assert!(named.iter().all(|path| told.contains(path)));
        let kept = files.iter().filter(|file| told.contains(&file.path));
        let kept = BTreeSet::from_iter(
            kept.flat_map(|file| file.from.iter().chain([&file.path])).map(|it| it.trim_matches('/')),
        );
        let mut expected = tree(&direct_root);
        expected.retain(|path, _| !kept.contains(&**path));
        expected.extend(before.into_iter().filter(|(path, _)| kept.contains(&**path)));
        prop_assert_eq!(tree(&root), expected);
        applied.set(applied.get() + 1);
        Ok(())
    };
    let (cases, ops) = (rounds(200, 5000), prop::collection::vec(programs::file_op(), 20..80));
    seeded(cases).run(&(beginning(), ops, prop::collection::vec(any::<Index>(), 1..3)), compare).unwrap();
    assert!(applied.get() > cases / 3, "only {} cases applied a part", applied.get());
}

#[tokio::test]
async fn a_conflict_in_the_rest_applies_nothing() {
    let project = project("", &[("a", "old"), ("b", "old")]);
    let host = project.host().await;
    let wait = run(&host, &[write("a", "new"), write("b", "new"), write("c", "new")]).await.waiting();
    project.write(&format!("{ROOT}/b"), "theirs");
    let before = tree(&project);
    let outcome = host.approve(&wait.id, Approval::default().leave_out("/a")).await.unwrap();
    outcome.failed(ErrorKind::Conflict, &["changed /b meanwhile", "left out 1"]);
    assert_eq!(tree(&project), before);
}
