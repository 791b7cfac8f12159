use super::{Filled, listed, project};
use crate::harness::*;
use futures::StreamExt;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use std::fs;
use std::io::Read;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use tokio::task::block_in_place;
use witfold::ErrorKind::Denied;

const DOOMED: &str = "doomed-tenant";
const MARKER: &str = "zanzibarmarker";
const DELETE: [&str; 4] = ["tenant", "delete", DOOMED, "--yes"];

/// By name or by content. The tenant's id counts too, except in the audit log.
fn traces(project: &Project) -> Vec<PathBuf> {
    let paths = walkdir::WalkDir::new(project.dir()).into_iter().flatten().map(walkdir::DirEntry::into_path);
    let named = paths.filter(|path| [DOOMED, MARKER].iter().any(|text| path.to_string_lossy().contains(text)));
    let holding_id = project.files_holding(DOOMED).into_iter().filter(|path| !path.ends_with("audit.jsonl"));
    named.chain(holding_id).chain(project.files_holding(MARKER)).collect()
}

/// A marker cannot be seen in what is encrypted, so rows are counted, in whichever tables there are.
fn rows_by_table(project: &Project) -> Vec<(String, u32)> {
    let tables = match project.postgres_url() {
        Some(_) => "SELECT tablename FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1",
        None => "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY 1",
    };
    let count = |table: String| (table.clone(), project.sql(&format!("SELECT COUNT(*) FROM {table}")));
    project.sql_texts(tables).into_iter().map(count).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_of_the_tenant_is_left_and_the_others_are_whole() {
    let project = project("");
    let server = Server::start(&project);
    let other = Filled::new(&project, &server, "doomed", "bystander").await;
    let before = rows_by_table(&project);
    let doomed = Filled::new(&project, &server, DOOMED, MARKER).await;
    for place in ["workspaces", ".witfold/data", ".witfold/staged", ".witfold/conflicts", ".witfold/search"] {
        assert!(project.files_holding(MARKER).iter().any(|path| path.starts_with(project.path(place))), "{place}");
    }

    project.cli(&DELETE[..3]).expect(2, &["nothing was deleted", "--yes"]);
    on_a_terminal(&project, &DELETE[..3].join(" "), "\n").expect(1, &["workspaces/doomed-tenant", "Nothing was"]);
    project.cli(&["tenant", "delete", "doomed-", "--yes"]).expect(1, &["has nothing of", "tenant list"]);
    assert_eq!(project.json(&DELETE), json!({"tenant": DOOMED, "status": "deleted", "kept": []}));

    assert_eq!(traces(&project), [] as [PathBuf; 0]);
    assert_eq!(rows_by_table(&project), before);
    assert_eq!(listed(&project), ["doomed"]);
    assert!(project.audit().iter().any(|line| line["outcome"] == "tenant_deleted" && line["tenant"] == DOOMED));
    server.api(&doomed.token).get("/v1/me").await.expect(401, &[]);
    other.check_is_whole(&project, &server).await;

    // The host that had its index open begins the id's next life with nothing.
    let again = server.api(&project.token(&format!("--tenant {DOOMED} --role caller")));
    let found = again.call("workspace_search", json!({"query": MARKER})).await.expect(200, &[]);
    assert_eq!(found["output"]["total"], 0);
    again.call("workspace_index_content", json!({"path": "/new.md", "content": "fresh"})).await.expect(200, &["done"]);
    again.call("workspace_search", json!({"query": "fresh"})).await.expect(200, &["new.md"]);
    again.call("steps_peek", json!({})).await.expect(202, &["approval"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_that_keep_writing_are_stopped_and_leave_nothing() {
    let project = project("[limits]\ntime = '10m'");
    let host = project.host().await;
    let writing = |folder: &str| {
        let round = json!([["write", format!("{folder}/$i"), MARKER], ["progress"], ["sleep", 5]]);
        json!({"steps": [["repeat", 100_000, round]]})
    };
    let call = begin(&host, tenant(DOOMED), "steps_run", writing("/workspace")).await;
    let wait = host.try_as(tenant(DOOMED), "other_wait", json!({"steps": [["suspend"], writing("/data")["steps"][0]]}));
    let (wait, answerer) = (wait.await.waiting(), host.clone());
    let resumed = tokio::spawn(async move { answerer.answer(&wait.id, witfold::Answer::Resume(json!({}))).await });
    eventually("it wrote", async || project.path(".witfold/data/doomed-tenant/other/1").exists()).await;
    let until_told = json!({"steps": [["progress"], ["until", "/workspace/go"], ["echo", "undisturbed"]]});
    let bystander = begin(&host, tenant("acme"), "steps_run", until_told).await;

    block_in_place(|| project.cli(&DELETE)).expect(0, &["Deleted"]);
    call.await.unwrap().failed(Denied, &["being deleted"]);
    assert_says(&resumed.await.unwrap().unwrap_err().message, &["being deleted"]);
    assert_eq!(traces(&project), [] as [PathBuf; 0]);
    project.write("workspaces/acme/go", "");
    assert_eq!(bystander.await.unwrap().done(), "undisturbed");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_upload_under_way_is_refused_and_leaves_nothing() {
    let project = Project::new("", &[]);
    let server = Server::start(&project);
    let backend = server.api(&project.token("--all-tenants --role approver --files write"));
    let endless = futures::stream::iter([Ok::<_, std::io::Error>(MARKER)]).chain(futures::stream::pending());
    let put = backend.request(reqwest::Method::PUT, &format!("/v1/files/a.txt?tenant={DOOMED}"));
    let upload = tokio::spawn(send(put.body(reqwest::Body::wrap_stream(endless))));
    eventually("a part arrived", async || !project.files_holding(MARKER).is_empty()).await;
    block_in_place(|| project.cli(&DELETE)).expect(0, &["Deleted"]);
    upload.await.unwrap().expect(403, &["being deleted"]);
    assert_eq!(backend.get(&format!("/v1/files?tenant={DOOMED}")).await.expect(200, &[])["entries"], json!([]));
    let file = format!("/v1/files/a.txt?tenant={DOOMED}");
    backend.get(&file).await.expect(404, &[]);
    send(backend.request(reqwest::Method::DELETE, &file)).await.expect(404, &[]);
    send(backend.request(reqwest::Method::PUT, &file).header("if-match", "*").body("new")).await.expect(412, &[]);
    assert_eq!(traces(&project), [] as [PathBuf; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deletion_that_is_killed_keeps_the_tenant_out_and_is_finished() {
    for finisher in ["the host", "a new host", "the command"] {
        let project = project("");
        let server = Server::start(&project);
        Filled::new(&project, &server, DOOMED, MARKER).await;
        // A host that is suspended holds the deletion up, so the kill comes in its middle.
        kill_process(Pid::from_child(&server.child), Signal::STOP).unwrap();
        let mut deleting = project.command(&DELETE).spawn().unwrap();
        eventually("it began", async || project.path(".witfold/deleting").join(DOOMED).exists()).await;
        deleting.kill().unwrap();
        deleting.wait().unwrap();
        project.cli(&["call", "steps_run", "{}", "--tenant", DOOMED]).expect(1, &["being deleted", "tenant delete"]);
        Ran::of(&mut project.command(&["secret", "set", "A", "--tenant", DOOMED]), "a").expect(1, &["being deleted"]);
        assert!(project.path("workspaces").join(DOOMED).exists());

        let _host = match finisher {
            "the host" => kill_process(Pid::from_child(&server.child), Signal::CONT).map(|()| server).ok(),
            _ => {
                drop(server);
                project.cli(&["tenant", "list"]).expect(0, &["being deleted"]);
                (finisher == "a new host").then(|| Server::start(&project))
            }
        };
        if finisher == "the command" {
            project.cli(&DELETE).expect(0, &["Deleted"]);
        }
        eventually("it ended", async || !project.path(".witfold/deleting").join(DOOMED).exists()).await;
        assert_eq!(traces(&project), [] as [PathBuf; 0], "{finisher}");
        assert_eq!(project.sql("SELECT COUNT(*) FROM runs"), 0);
    }
}

#[test]
fn only_folders_that_the_host_would_have_made_are_deleted() {
    let mounts = [
        "{ at = '/own', path = 'tenants/t-{tenant}/out', access = 'write' }",
        "{ at = '/linked', path = 'links/{tenant}', access = 'write' }",
        "{ at = '/inner', path = 'tenants/t-{tenant}/out/link', access = 'write' }",
        "{ at = '/given', path = 'uploads/{tenant}' }",
        "{ at = '/common', path = 'common', access = 'write', shared = true }",
    ];
    let policy = format!("[workspace]\nroot = 'home'\n[plugins.steps]\nmounts = [{}]", mounts.join(", "));
    let project = Project::new(&policy, &[]);
    let kept = ["home", "elsewhere", "beyond", "uploads/default", "common", "tenants/t-acme/out"];
    for folder in kept.iter().chain(&["tenants/t-default/out"]) {
        project.write(&format!("{folder}/file"), "there");
    }
    fs::create_dir(project.path("links")).unwrap();
    symlink(project.path("elsewhere"), project.path("links/default")).unwrap();
    symlink(project.path("beyond"), project.path("tenants/t-default/out/link")).unwrap();
    symlink(project.path("tenants/t-acme"), project.path("tenants/t-default/out/neighbour")).unwrap();

    project.cli(&["tenant", "delete", "default", "--yes"]).expect(
        0,
        &[
            "home is left for you, as its path has no {tenant}",
            "elsewhere is left for you, as a link",
            "beyond is left for you, as a link",
            "uploads/default is left for you, as it is mounted read-only",
            "common is left for you, as all tenants share it",
        ],
    );
    assert!(!project.path("tenants/t-default").exists());
    kept.iter().for_each(|folder| assert_eq!(project.read(&format!("{folder}/file")), "there", "{folder}"));
}

#[test]
fn a_workspace_that_cannot_be_reached_does_not_pass_for_deleted_or_exported() {
    let project = Project::new("[workspace]\nroot = 'volume/{tenant}'", &[]);
    project.token("--tenant acme");
    // Unlike a lack of permission, this stops root too.
    symlink("volume", project.path("volume")).unwrap();
    project.cli(&["tenant", "export", "acme", "acme.tar"]).expect(1, &["lacks these", "workspace"]);
    project.cli(&["tenant", "delete", "acme", "--yes"]).expect(1, &["is not finished", "volume/acme"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_export_that_nobody_reads_holds_up_no_deletion_and_then_fails() {
    let project = Project::new("", &[]);
    project.write(&format!("workspaces/{DOOMED}/large"), vec![0; 8 << 20]);
    let mut export = project.command(&["tenant", "export", DOOMED, "-"]).spawn().unwrap();
    export.stdout.as_mut().unwrap().read_exact(&mut [0; 512]).unwrap();
    project.cli(&DELETE).expect(0, &["Deleted"]);
    assert_says(&String::from_utf8_lossy(&export.wait_with_output().unwrap().stderr), &["being deleted"]);
}

#[test]
fn a_tenant_named_like_a_folder_of_the_host_takes_nothing_with_it() {
    let project = Project::new("[workspace]\nroot = '{tenant}'", &[]);
    project.write("plugins/keep.txt", "there");
    assert_eq!(listed(&project), [] as [&str; 0]);
    project.token("--tenant plugins --role caller");
    project.cli(&["tenant", "delete", "plugins", "--yes"]).expect(0, &["Deleted"]);
    assert_eq!(project.read("plugins/keep.txt"), "there");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_tenants_upstream_process_ends_and_no_other() {
    let (python, script) = (test_tool("python/bin/python"), repository().join("tests/upstream/unruly_server.py"));
    let project = Project::new(&format!("[servers.up]\ncommand = {python:?}\nargs = ['-S', {script:?}]"), &[]);
    let host = project.host().await;
    let process = async |id| host.try_as(tenant(id), "up_run", json!({"steps": []})).await.done()["pid"].take();
    let (doomed, other) = (process(DOOMED).await, process("acme").await);
    assert!(host.delete_tenant(&DOOMED.parse().unwrap()).await.unwrap().is_empty());
    assert!(!Path::new(&format!("/proc/{doomed}/cwd")).exists());
    assert_eq!(process("acme").await, other);
}

#[tokio::test(flavor = "multi_thread")]
async fn other_machines_erase_their_indexes_also_those_that_were_down() {
    let database = Postgres::start();
    let project = Project::empty();
    let policy = format!("[search]\nauto_index = ['/']\n[store]\nurl = '{}'\n", database.url);
    fs::write(project.path("witfold.toml"), policy).unwrap();
    project.write(&format!("workspaces/{DOOMED}/a.md"), MARKER);
    let on = |machine: &str| Server::with(&project, |command| _ = command.env("XDG_CACHE_HOME", project.path(machine)));
    let (up, down, token) = (on("up"), on("down"), project.token(&format!("--tenant {DOOMED} --role caller")));
    for server in [&up, &down] {
        server.api(&token).call("workspace_search", json!({"query": MARKER})).await.expect(200, &["a.md"]);
    }
    down.stop();

    Ran::of(project.command(&DELETE).env("XDG_CACHE_HOME", project.path("third")), "").expect(0, &["Deleted"]);
    let left = traces(&project);
    assert!(!left.is_empty() && left.iter().all(|path| path.starts_with(project.path("down"))), "{left:?}");
    let _back = on("down");
    assert_eq!(traces(&project), [] as [PathBuf; 0]);
}

#[test]
fn a_deletion_behind_one_that_stands_still_gives_up_and_says_why() {
    let project = Project::new("", &[]);
    project.write(&format!("workspaces/{DOOMED}/a"), "there");
    project.write(".witfold/deleting/.deleter", "");
    let turn = fs::File::open(project.path(".witfold/deleting/.deleter")).unwrap();
    turn.lock().unwrap();
    project.cli(&DELETE).expect(1, &["nothing was deleted", "another deletion"]);
    assert_eq!(project.read(&format!("workspaces/{DOOMED}/a")), "there");
}
