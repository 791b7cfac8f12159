//! Staging is invisible to the guest, and applying gives the tree that it saw.

use super::{POLICY, assert_no_drafts};
use crate::harness::*;
use proptest::prelude::*;
use serde_json::{Value, json};
use std::cell::Cell;
use std::path::Path;
use witfold::{Answer, Outcome};

/// What may stand at each of the programs' usual paths beforehand.
pub(super) fn beginning() -> impl Strategy<Value = Vec<&'static str>> {
    let links = prop::sample::select(&["->a", "->d", "->../b", "->e/a", "->d/", "->/a"][..]);
    prop::collection::vec(prop_oneof![3 => Just(""), 4 => Just("file"), 3 => Just("folder"), 1 => links], 7)
}

pub(super) fn plant(root: &Path, beginning: &[&str]) {
    std::fs::create_dir_all(root).unwrap();
    for (name, what) in ["a", "b", "d", "e", "d/a", "d/e", "e/a"].into_iter().zip(beginning) {
        let path = root.join(name);
        match *what {
            _ if what.is_empty() || !path.parent().unwrap().symlink_metadata().is_ok_and(|it| it.is_dir()) => {}
            "file" => std::fs::write(path, format!("was {name}")).unwrap(),
            "folder" => std::fs::create_dir(path).unwrap(),
            link => std::os::unix::fs::symlink(&link[2..], path).unwrap(),
        }
    }
}

/// With each link's target in place of what it leads to.
pub(super) fn tree(root: &Path) -> Vec<(String, Option<Vec<u8>>)> {
    let target = |path: &str| root.join(path).read_link().ok().map(|to| format!("->{}", to.display()).into_bytes());
    programs::tree(root).into_iter().map(|(path, contents)| (path.clone(), target(&path).or(contents))).collect()
}

#[test]
fn any_program_gives_the_same_staged_as_direct_and_nothing_if_declined() {
    let project = Project::new(&format!("{POLICY}[plugins.direct]\nworkspace = 'write'\n"), &["file_program"]);
    project.install("direct", &guest("file_program"));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (host, case, applied) = (runtime.block_on(project.host()), Cell::new(0), Cell::new(0));
    let compare = |(beginning, ops, approves): (Vec<&str>, Vec<Value>, bool)| {
        let [direct, staged] = ["direct", "staged"].map(|it| format!("{it}-{}", case.get()));
        case.set(case.get() + 1);
        let [direct_root, root] = [&direct, &staged].map(|id| project.path(&format!("workspaces/{id}")));
        [&direct_root, &root].into_iter().for_each(|root| plant(root, &beginning));
        let (before, input) = (tree(&root), json!({"ops": ops, "waits": true}));
        let through_suspensions = async |id: &str, tool| {
            let mut outcome = host.try_as(tenant(id), tool, input.clone()).await;
            while let Outcome::Waiting { waiting, .. } = &outcome
                && waiting.changes().is_none()
            {
                outcome = host.reply(waiting, Answer::Resume(7.into())).await;
            }
            outcome
        };
        let expected = runtime.block_on(through_suspensions(&direct, "direct_run")).done();
        let mut outcome = runtime.block_on(through_suspensions(&staged, "file_program_run"));
        prop_assert_eq!(&tree(&root), &before);
        if let Outcome::Waiting { waiting, .. } = outcome {
            prop_assert!(!waiting.changes().unwrap().files.is_empty());
            outcome =
                runtime.block_on(host.reply(&waiting, if approves { Answer::Approve } else { Answer::Decline(None) }));
            if !approves {
                prop_assert_eq!(&tree(&root), &before);
                return Ok(());
            }
            applied.set(applied.get() + 1);
        }
        let results = outcome.done();
        for (step, op) in ops.iter().enumerate() {
            prop_assert!(
                programs::are_alike(op, &results[step], &expected[step]),
                "at {op}: {} for {}",
                results[step],
                expected[step]
            );
        }
        prop_assert_eq!(tree(&root), tree(&direct_root));
        Ok(())
    };
    let op = prop_oneof![60 => programs::file_op(), 1 => Just(json!("Suspend"))];
    let cases = rounds(400, 10_000);
    seeded(cases).run(&(beginning(), prop::collection::vec(op, 1..60), prop::bool::weighted(0.9)), compare).unwrap();
    assert!(applied.get() > cases / 2, "only {} cases changed anything", applied.get());
    assert_no_drafts(&project);
}
