//! Applying is all or nothing, and overwrites nobody's work.

use super::*;
use crate::harness::programs::READ;
use crate::harness::*;
use rand::{RngExt, SeedableRng};
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::{Duration, Instant};
use witfold::Answer;
use witfold::ErrorKind::Conflict;

#[tokio::test]
async fn what_someone_else_changed_meanwhile_is_a_conflict_that_loses_neither_side() {
    type Interference = fn(&std::path::Path);
    let rename = vec![json!({"Rename": [0, "d", 0, "moved"]})];
    let cases: [(Vec<Value>, Interference, &str); 8] = [
        (write("a", "tool"), |root| fs::write(root.join("a"), "AAA").unwrap(), "/a"),
        (write("a", "tool"), |root| fs::remove_file(root.join("a")).unwrap(), "/a"),
        (write("new", "tool"), |root| fs::write(root.join("new"), "theirs").unwrap(), "/new"),
        (remove("a"), |root| fs::write(root.join("a"), "theirs").unwrap(), "/a"),
        (rename.clone(), |root| fs::write(root.join("d/added"), "theirs").unwrap(), "/d/added"),
        (rename, |root| fs::remove_file(root.join("d/b")).unwrap(), "/d/b"),
        (write("d/new", "tool"), |root| fs::remove_dir_all(root.join("d")).unwrap(), "/d/new"),
        (
            write("d/new", "tool"),
            |root| fs::rename(root.join("d"), root.join("e")).and_then(|()| symlink("e", root.join("d"))).unwrap(),
            "/d/new",
        ),
    ];
    for (ops, interfere, path) in cases {
        let project = project("", &[("a", "aaa"), ("d/b", "b")]);
        let host = project.host().await;
        let outcome = run(&host, &[write("also", "kept"), ops]).await;
        let kept = format!(".witfold/conflicts/default/{}", outcome.run());
        interfere(&project.path(ROOT));
        let theirs = tree(&project);
        host.reply(&outcome.waiting(), Answer::Approve)
            .await
            .failed(Conflict, &[&format!("changed {path} meanwhile"), &kept]);
        assert_eq!((tree(&project), project.read(&format!("{kept}/also"))), (theirs, "kept".into()));
    }
}

#[tokio::test]
async fn a_change_between_the_tools_reading_and_its_writing_is_a_conflict_too() {
    let project = project("", &[("a", "old")]);
    let host = project.host().await;
    let read = vec![
        open("a", 0, READ),
        json!({"Read": [1, 0, 9]}),
        json!({"Close": 1}),
        json!("Observe"),
        json!({"Sleep": 500}),
    ];
    let ops = [read, write("a", "from old")];
    let interfere = async {
        eventually("the tool had read", async || project.path(".witfold/data/default/file_program/observed").exists())
            .await;
        project.write(&format!("{ROOT}/a"), "theirs");
    };
    let (outcome, ()) = tokio::join!(run(&host, &ops), interfere);
    host.reply(&outcome.waiting(), Answer::Approve).await.failed(Conflict, &["/a"]);
}

#[tokio::test]
async fn changes_that_do_not_meet_both_apply_and_permissions_are_kept() {
    let project = project("", &[("script", "old"), ("both", "x")]);
    let script = project.path(&format!("{ROOT}/script"));
    fs::set_permissions(&script, fs::Permissions::from_mode(0o750)).unwrap();
    let (host, shared) = (project.host().await, [vec![json!({"MakeFolder": [0, "d"]})], remove("both")].concat());
    let first = run(&host, &[shared.clone(), write("d/1", "1"), write("script", "new")]).await.waiting();
    let second = run(&host, &[shared, write("d/2", "2")]).await.waiting();
    for wait in [second, first] {
        host.reply(&wait, Answer::Approve).await.done();
    }
    assert_eq!(tree(&project).keys().collect::<Vec<_>>(), ["d", "d/1", "d/2", "script"]);
    assert_eq!(fs::metadata(script).unwrap().permissions().mode() & 0o777, 0o750);
}

#[tokio::test]
async fn a_workspace_on_another_disk_gets_its_changes_too() {
    let elsewhere = tempfile::tempdir_in("/dev/shm").unwrap();
    let project = project(&format!("[workspace]\nroot = '{}/{{tenant}}'\n", elsewhere.path().display()), &[]);
    let host = project.host().await;
    host.reply(&run(&host, &[write("a", "x")]).await.waiting(), Answer::Approve).await.done();
    assert_eq!(programs::tree(&elsewhere.path().join("default")), [("a".into(), Some(b"x".into()))].into());
}

#[tokio::test(flavor = "multi_thread")]
async fn no_call_sees_half_of_the_changes() {
    let project = project("auto_apply = true\n[plugins.reader]\nworkspace = 'read'\n", &[("a", "0"), ("z", "0")]);
    project.install("reader", &guest("file_program"));
    let (host, writer) = (project.host().await, project.host().await);
    let writing = tokio::spawn(async move {
        for round in 1..30 {
            run(&writer, &["a", "z"].map(|path| write(path, &round.to_string()))).await.done();
        }
    });
    let ops = json!([open("a", 0, READ), {"Read": [1, 0, 9]}, {"Sleep": 3}, open("z", 0, READ), {"Read": [2, 0, 9]}]);
    let read_on = async || {
        while !writing.is_finished() {
            let seen = host.try_call("reader_run", json!({"ops": ops})).await.done();
            assert_eq!(seen[1], seen[4]);
        }
    };
    tokio::join!(read_on(), read_on(), read_on());
    writing.await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_host_killed_while_it_applies_leaves_the_old_tree_or_the_new() {
    let project = project("[plugins.direct]\nworkspace = 'write'\n[workspace]\n", &[]);
    project.install("direct", &guest("file_program"));
    let mut ops = vec![vec![
        json!({"Rename": [0, "d", 0, "t"]}),
        json!({"Rename": [0, "f0", 0, "d"]}),
        json!({"Rename": [0, "t", 0, "f0"]}),
    ]];
    for n in 1..12 {
        ops.extend([
            write(&format!("f{n}"), "rewritten"),
            write(&format!("f0/new{n}"), "new"),
            remove(&format!("gone{n}")),
        ]);
    }
    let plant = || {
        let _ = fs::remove_dir_all(project.path(ROOT));
        let paths = (0..12).flat_map(|n| [format!("f{n}"), format!("d/{n}"), format!("gone{n}")]);
        paths.for_each(|path| project.write(&format!("{ROOT}/{path}"), &path));
        tree(&project)
    };
    let (host, old) = (Host::builder(project.dir()).short_lived().open().await.unwrap(), plant());
    host.try_call("direct_run", json!({"ops": ops.concat()})).await.done();
    let new = tree(&project);

    let is_applying = || {
        fs::read_dir(project.path(".witfold/applying"))
            .is_ok_and(|mut it| it.any(|it| it.unwrap().path().extension().unwrap() != "new"))
    };
    let (mut random, mut span, mut kills, mut torn) = (rand::rngs::StdRng::seed_from_u64(7), None, 0, 0);
    let mut tries = 0..rounds(2000, 20_000);
    while kills < rounds(20, 200) || torn == 0 {
        assert!(tries.next().is_some(), "only {kills} kills met a host that was applying, and {torn} tore the tree");
        plant();
        let outcome = run(&host, &ops).await;
        let (id, wait) = (outcome.run(), outcome.waiting());
        let mut child = project.command(&["approve", &wait.id]).spawn().unwrap();
        let spawned = Instant::now();
        while !is_applying() && child.try_wait().unwrap().is_none() {
            assert!(spawned.elapsed() < PATIENCE, "the host neither applied nor ended");
        }
        let began = Instant::now();
        let kill_at = span.map_or(PATIENCE, |span: Duration| span.mul_f64(random.random()));
        while is_applying() && began.elapsed() < kill_at {}
        if !is_applying() {
            span = Some(began.elapsed());
        }
        let _ = (child.kill(), child.wait());
        kills += u32::from(is_applying());
        torn += u32::from(
            tree(&project).iter().filter(|(path, _)| !path.starts_with(".witfold")).ne(&old) && tree(&project) != new,
        );
        // Either a new host finishes the work, or the next call on one that is up.
        if kills % 2 == 0 {
            project.cli(&["list"]).expect(0, &[]);
        } else {
            host.try_call("workspace_list", json!({})).await.done();
        }
        let (now, run) = (tree(&project), host.run(id).await.unwrap());
        let expected = if run.state == witfold::RunState::Done { &new } else { &old };
        assert!(
            now == *expected && run.state != witfold::RunState::Failed,
            "after {kills} kills: {run:?} {:?}",
            now.keys()
        );
        if run.state == witfold::RunState::Answered {
            host.carry_on(run.id).await.unwrap().done();
            assert_eq!(tree(&project), new);
        }
    }
}
