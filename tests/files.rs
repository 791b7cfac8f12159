//! A guest's files behave as on stock wasmtime-wasi, stay inside their folder, and lose no update.

use crate::harness::programs::{self, CREATE, READ, TRUNCATE, WRITE, open};
use crate::harness::*;
use proptest::prelude::*;
use serde_json::{Value, json};
use std::cell::Cell;
use std::os::unix::fs::symlink;
use std::path::Path;
use wasmtime::component::{Component, InstancePre, Linker, ResourceTable, Val};
use wasmtime::{Engine, Store};
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxView, WasiView};
use witfold::ErrorKind::{Busy, Denied, ToolError};

struct Stock(WasiCtx, ResourceTable);

impl WasiView for Stock {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.0, table: &mut self.1 }
    }
}

fn on_stock_wasi() -> InstancePre<Stock> {
    let engine = Engine::default();
    let component = Component::from_file(&engine, guest("file_program")).unwrap();
    let mut linker = Linker::new(&engine);
    wasmtime_wasi::p2::add_to_linker_sync(&mut linker).unwrap();
    let mut host = linker.instance("witfold:tool/host@0.1.0").unwrap();
    for unused in ["context", "suspend", "ask", "call-tool", "merge-state", "log", "progress"] {
        host.func_new(unused, |_, _, _, _| unreachable!("file operations need no host")).unwrap();
    }
    linker.instantiate_pre(&component).unwrap()
}

fn run_on_stock(component: &InstancePre<Stock>, root: &Path, input: &Value) -> Value {
    let wasi = WasiCtx::builder().preopened_dir(root, "/workspace", FsPerms::ReadWrite).unwrap().build();
    let mut store = Store::new(component.engine(), Stock(wasi, ResourceTable::new()));
    let instance = component.instantiate(&mut store).unwrap();
    let provider = instance.get_export_index(&mut store, None, "witfold:tool/provider@0.1.0");
    let call = instance.get_export_index(&mut store, provider.as_ref(), "call").unwrap();
    let (params, mut result) = ([Val::String("run".into()), Val::String(input.to_string())], [Val::Bool(false)]);
    instance.get_func(&mut store, call).unwrap().call(&mut store, &params, &mut result).unwrap();
    let [Val::Result(Ok(Some(output)))] = &result else { panic!("{result:?}") };
    let Val::Record(fields) = &**output else { panic!("{output:?}") };
    let Val::String(value) = &fields[0].1 else { panic!("{fields:?}") };
    serde_json::from_str(value).unwrap()
}

#[test]
fn random_file_operations_give_what_stock_wasi_gives() {
    let (project, runtime) =
        (Project::new(programs::POLICY, &["file_program"]), tokio::runtime::Runtime::new().unwrap());
    let (host, stock, case) = (runtime.block_on(project.host()), on_stock_wasi(), Cell::new(0));
    let compare = |ops: Vec<Value>| {
        let id = format!("case-{}", case.replace(case.get() + 1));
        let (input, theirs) = (json!({"ops": ops}), project.path(&format!("stock/{id}")));
        std::fs::create_dir_all(&theirs).unwrap();
        let expected = run_on_stock(&stock, &theirs, &input);
        let results = runtime.block_on(host.try_as(tenant(&id), "file_program_run", input)).done();
        for (step, op) in ops.iter().enumerate() {
            let (result, expected) = (&results[step], &expected[step]);
            prop_assert!(programs::are_alike(op, result, expected), "at {op}: {result} for {expected}");
        }
        prop_assert_eq!(programs::tree(&project.path(&format!("workspaces/{id}"))), programs::tree(&theirs));
        Ok(())
    };
    seeded(rounds(400, 10_000)).run(&prop::collection::vec(programs::file_op(), 1..60), compare).unwrap();
}

async fn refused(host: &witfold::Host, op: Value, texts: &[&str]) -> String {
    host.try_call("file_program_run", json!({"ops": [op, "Require"]})).await.failed(Denied, texts).message
}

#[tokio::test]
async fn no_path_leads_out_of_a_root() {
    let project = Project::new(programs::POLICY, &["file_program"]);
    project.write("workspaces/other/secret", "theirs");
    project.write("workspaces/default/sub/own", "ours");
    let secret = project.path("workspaces/other/secret");
    symlink("../other/secret", project.path("workspaces/default/relative")).unwrap();
    symlink(&secret, project.path("workspaces/default/absolute")).unwrap();
    symlink("../../other", project.path("workspaces/default/sub/folder")).unwrap();
    symlink("sub/own", project.path("workspaces/default/inside")).unwrap();
    let host = project.host().await;
    for path in [
        "../other/secret",
        "sub/../../other/secret",
        secret.to_str().unwrap(),
        "relative",
        "absolute",
        "sub/folder/secret",
    ] {
        for op in [
            open(path, 0, READ),
            open(path, CREATE | TRUNCATE, WRITE),
            json!({"StatAt": [0, path]}),
            json!({"Touch": [0, path]}),
        ] {
            refused(&host, op, &["leads out of the folder"]).await;
        }
    }
    for op in [
        json!({"Remove": [0, "sub/folder/secret"]}),
        json!({"Rename": [0, "sub/own", 0, "../other/own"]}),
        json!({"MakeFolder": [0, "sub/folder/new/"]}),
    ] {
        refused(&host, op, &["leads out of the folder"]).await;
    }
    let message = refused(&host, json!({"ReadLink": "absolute"}), &[]).await;
    assert!(!message.contains("workspaces"), "{message}");
    assert_eq!(programs::tree(&project.path("workspaces/other")), [("secret".into(), Some("theirs".into()))].into());
    let inside = json!({"ops": [open("inside", 0, READ), {"Read": [1, 0, 9]}]});
    assert_eq!(host.try_call("file_program_run", inside).await.done()[1], "ours");
}

#[tokio::test]
async fn a_folder_that_is_not_mounted_does_not_exist() {
    let project = Project::new("[plugins.probe]\nworkspace = 'read'", &["probe"]);
    let input = json!({"path": project.path("witfold.toml")});
    project.host().await.try_call("probe_read_file", input).await.failed(ToolError, &[]);
}

#[tokio::test]
async fn a_guest_cannot_create_or_move_a_link() {
    let project = Project::new(programs::POLICY, &["file_program"]);
    project.write("workspaces/default/sub/file", "");
    symlink("../file", project.path("workspaces/default/sub/link")).unwrap();
    let host = project.host().await;
    for op in [
        json!({"Symlink": ["sub/file", "new"]}),
        json!({"HardLink": ["sub/file", "new"]}),
        json!({"Rename": [0, "sub/link", 0, "new"]}),
    ] {
        refused(&host, op, &["cannot create or move links"]).await;
    }
    assert!(project.path("workspaces/default/new").symlink_metadata().is_err());
}

#[tokio::test]
async fn a_fifo_is_refused_without_blocking() {
    let project = Project::new(programs::POLICY, &["file_program"]);
    project.write("workspaces/default/file", "");
    rustix::fs::mkfifoat(rustix::fs::CWD, project.path("workspaces/default/fifo"), 0o666.into()).unwrap();
    let host = project.host().await;
    for op in [
        open("fifo", 0, READ),
        open("fifo", 0, WRITE),
        open("fifo", CREATE, READ | WRITE),
        json!({"Touch": [0, "fifo"]}),
    ] {
        refused(&host, op, &["FIFO"]).await;
    }
    let listed =
        host.try_call("file_program_run", json!({"ops": [{"List": 0}, {"Open": [0, "fifo", 2, READ]}]})).await.done();
    assert_eq!(listed[0].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn nothing_changes_a_read_only_mount() {
    let project = Project::new("[plugins.file_program]\nworkspace = 'read'", &["file_program"]);
    project.write("workspaces/default/d/file", "kept");
    let (host, root) = (project.host().await, project.path("workspaces/default"));
    let (before, modified) = (programs::tree(&root), root.join("d/file").metadata().unwrap().modified().unwrap());
    let changes = [
        open("d/file", TRUNCATE, READ),
        open("d/file", 0, WRITE),
        open("new", CREATE, READ),
        json!({"MakeFolder": [0, "new/"]}),
        json!({"Remove": [0, "d/file"]}),
        json!({"RemoveFolder": [0, "d"]}),
        json!({"Rename": [0, "d", 0, "e"]}),
        json!({"Touch": [0, "d/file"]}),
    ];
    for op in changes {
        refused(&host, op, &["`witfold grant file_program --workspace write`"]).await;
    }
    let ops = json!({"ops": [open("d/file", 0, READ), {"Read": [1, 0, 9]}, {"Write": [1, 0, "x"]}, {"Append": [1, "x"]}, {"Resize": [1, 0]}]});
    let results = host.try_call("file_program_run", ops).await.done();
    assert_eq!(results[1], "kept");
    assert!((2..5).all(|step| results[step].get("error").is_some()), "{results}");
    assert_eq!(
        (programs::tree(&root), root.join("d/file").metadata().unwrap().modified().unwrap()),
        (before, modified)
    );
}

#[tokio::test]
async fn a_tool_that_declares_itself_read_only_cannot_write() {
    let project = Project::new("", &["counter"]);
    project
        .host()
        .await
        .try_call("counter_sneak", json!({}))
        .await
        .failed(Denied, &["/data/count", "declares itself read-only"]);
}

#[test]
fn two_hundred_parallel_updates_from_two_processes_all_land() {
    let project = Project::new("", &["counter"]);
    let mut clients = [(); 2].map(|()| Client::start(&project, &[], "2025-06-18", json!({})));
    let send = |client: &mut Client, name| client.send("tools/call", json!({"name": name}));
    let sent: Vec<_> = (0..200)
        .map(|n| (n % 2, send(&mut clients[n % 2], "counter_add"), send(&mut clients[n % 2], "counter_get")))
        .collect();
    let mut counts = Vec::new();
    for (client, add, get) in sent {
        counts.push(clients[client].response(add)["result"]["structuredContent"]["result"].as_u64().unwrap());
        // A reader that met a half-written file would fail to parse it.
        assert_eq!(clients[client].response(get)["result"]["isError"], false);
    }
    counts.sort_unstable();
    assert_eq!(counts, (1..=200).collect::<Vec<_>>());
}

#[tokio::test(flavor = "multi_thread")]
async fn the_turn_is_for_one_tenant_and_the_operator_can_lift_it() {
    let project = Project::new("[plugins.runaway]\nworkspace = 'write'\nlimits.time = '1h'", &["runaway"]);
    let holder = project.host().await;
    let _ticking = begin(&holder, tenant("a"), "runaway_tick", json!({})).await;
    drop(holder);
    let second = async |policy: &str, id| {
        project
            .write("witfold.toml", format!("host.queue_time = '1s'\n[plugins.runaway]\nlimits.time = '2s'\n{policy}"));
        project.host().await.try_as(tenant(id), "runaway_disk", json!({"n": 1})).await
    };
    second("", "a").await.failed(Busy, &["another call of this plugin", "`queue_time`"]);
    second("", "b").await.done();
    second("concurrent = true", "a").await.done();
}
