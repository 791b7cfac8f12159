//! Every feature through every interface, at sizes ten times apart.

use crate::bare::{Bare, explain};
use crate::interfaces::{INTERFACES, Interface, McpStdio, Served, mcp_call};
use crate::measure::{Times, guest, host, report};
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

/// For each cell of the table. The interfaces take turns within it.
const CELL_TIME: Duration = Duration::from_millis(80);
const PASSES: usize = 5;
const PROGRAM: &str = "file_program_run";
const FILE_GUEST: &str = "test-guests/file_program";
const ROOT: &str = "workspaces/default";

// WASI's open flags, and its descriptor flags.
const CREATE_ANEW: u8 = 9;
const READ: u8 = 1;
const WRITE: u8 = 2;

pub async fn run(wants: &(dyn Fn(&str) -> bool + Sync)) -> Result<()> {
    println!("{:44}{}   (median µs)", "", INTERFACES.map(|it| format!("{:>11}", format!("{it:?}"))).concat());
    macro_rules! run {
        ($($group:ident),*) => { $(if wants(stringify!($group)) { $group().await?; })* };
    }
    run!(payloads, plugins, tenants, files, journals, builtins, search, staging);
    Ok(())
}

/// `input` gets a number that differs for each call. Returns the library's time.
async fn row(
    what: &str,
    served: &mut Served,
    (tool, interfaces): (&str, &[Interface]),
    input: impl Fn(usize) -> Value,
    is_right: impl Fn(&Value) -> bool,
) -> Result<f64> {
    let (mut times, mut turn) = (<[Times; 5]>::default(), 0);
    for _ in 0..PASSES {
        for interface in interfaces {
            let began = Instant::now();
            while began.elapsed() < CELL_TIME {
                turn += 1;
                let calling = served.call(*interface, turn, tool, input(turn));
                let output = times[*interface as usize].time(calling).await?;
                ensure!(is_right(&output), "{what} through {interface:?} gave {output:.300}");
            }
        }
    }
    let cell = |it: Interface| interfaces.contains(&it).then(|| times[it as usize].median_micros());
    let cells = INTERFACES.map(cell);
    println!(
        "{what:44}{}",
        cells.map(|cell| cell.map_or(format!("{:>11}", "-"), |micros| format!("{micros:11.0}"))).concat()
    );
    Ok(cells[0].unwrap_or_default())
}

async fn payloads() -> Result<()> {
    let mut served = Served::start("", &["test-guests/probe", "test-guests/declares_everything"], 1).await?;
    for (shape, tool) in [("plain component", "probe_echo"), ("Rust SDK", "declares_everything_echo")] {
        for bytes in [100, 1000, 10_000, 400_000, 4_000_000] {
            let text = prose(bytes, 0);
            let (what, input) = (format!("echo {bytes} B, {shape}"), |_| json!({"text": text}));
            row(&what, &mut served, (tool, &INTERFACES), input, |output| *output == text).await?;
        }
    }
    Ok(())
}

async fn plugins() -> Result<()> {
    let mut starts = Vec::new();
    for count in [1, 100, 1000] {
        let (host, dir) = host("", &["test-guests/probe"]).await?;
        let wasm = fs::read(guest("test-guests/probe"))?;
        for index in 1..count {
            fs::write(dir.path().join(format!("plugins/p{index}.wasm")), &wasm)?;
        }
        while host.plugins().await.iter().filter(|plugin| plugin.sha256.is_some()).count() < count {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        let mut served = Served::of(host, dir, 1).await?;
        let input = |_| json!({"text": "hello"});
        row(&format!("echo among {count} plugins"), &mut served, ("probe_echo", &INTERFACES), input, |it| {
            it == "hello"
        })
        .await?;
        starts.push((count, served.dir, Times::default()));
    }
    for _ in 0..40 {
        for (_, dir, times) in &mut starts {
            let call = mcp_call("probe_echo", json!({"text": "hello"}));
            let first_call = async {
                let mut host = McpStdio::start(dir.path())?;
                anyhow::Ok((host.request(&call).await?, host))
            };
            ensure!(times.time(first_call).await?.0["result"]["structuredContent"]["result"] == "hello");
        }
    }
    let with_one = starts[0].2.median_micros();
    for (count, _, times) in &mut starts[1..] {
        report(&format!("warm start to first call, {count} plugins"), times.median_micros(), "1 plugin", with_one);
    }
    Ok(())
}

async fn tenants() -> Result<()> {
    // One `witfold mcp` serves one tenant.
    let interfaces = [Interface::Library, Interface::Cli, Interface::McpHttp, Interface::JsonApi];
    for count in [1, 1000, 10_000] {
        let mut served = Served::start("", &["test-guests/probe"], count).await?;
        for turn in 0..count {
            served
                .call(Interface::JsonApi, turn, "probe_write_file", json!({"path": "/data/a", "text": "mine"}))
                .await?;
        }
        let (what, input) = (format!("reading /data, {count} tenants in turn"), |_| json!({"path": "/data/a"}));
        row(&what, &mut served, ("probe_read_file", &interfaces), input, |output| output == "mine").await?;
    }
    Ok(())
}

async fn files() -> Result<()> {
    let mut served = Served::start("plugins.file_program.workspace = 'write'", &[FILE_GUEST], 1).await?;
    let (root, stock) = (served.dir.path().join(ROOT), Bare::load(&guest(FILE_GUEST)).map_err(explain)?);
    for count in [10, 100, 1000] {
        plant(&root.join(count.to_string()), count, 1000)?;
        let each = |mode: (u8, u8), op: Value| {
            let ops = (0..count).flat_map(|n| {
                [json!({"Open": [0, format!("{count}/0/{n}.md"), mode.0, mode.1]}), op.clone(), json!({"Close": 1})]
            });
            ops.collect::<Value>()
        };
        for (verb, ops) in [
            ("reads", each((0, READ), json!({"Read": [1, 0, 1000]}))),
            ("writes", each((CREATE_ANEW, WRITE), json!({"Write": [1, 0, prose(1000, 0)]}))),
            ("lists", json!([{"Open": [0, format!("{count}/0"), 0, READ]}, {"List": 1}])),
        ] {
            let (input, what, mut theirs) =
                (json!({"ops": ops}), format!("a guest {verb} {count} files of 1 kB"), Times::default());
            let expected = stock.run(&root, &input).await.map_err(explain)?;
            let ours = row(&what, &mut served, (PROGRAM, &INTERFACES), |_| input.clone(), |output| *output == expected)
                .await?;
            for _ in 0..10_000 / count {
                ensure!(theirs.time(stock.run(&root, &input)).await.map_err(explain)? == expected);
            }
            report("  through the library", ours, "stock wasmtime-wasi", theirs.median_micros());
        }
    }
    Ok(())
}

async fn journals() -> Result<()> {
    let mut served = Served::start("plugins.file_program.workspace = 'write'", &[FILE_GUEST], 1).await?;
    for effects in [10, 100, 1000, 10_000] {
        let mut ops = vec![json!({"Open": [0, "log", CREATE_ANEW, WRITE]})];
        ops.extend((0..effects).map(|n| json!({"Write": [1, n, "x"]})).chain([json!("Suspend"), json!({"Stat": 1})]));
        let (what, input) = (format!("{effects} effects, a wait and a resume"), json!({"ops": ops, "waits": true}));
        row(&what, &mut served, (PROGRAM, &INTERFACES), |_| input.clone(), |output| output[effects + 2][1] == effects)
            .await?;
    }
    Ok(())
}

async fn builtins() -> Result<()> {
    let mut served = Served::start("[workspace]\n[memory]", &[], 1).await?;
    for bytes in [5000, 50_000] {
        let (text, is_object) = (prose(bytes, 0), Value::is_object);
        let input = |_| json!({"path": "/a.md", "content": text, "overwrite": true});
        row(
            &format!("workspace_write_file, {bytes} B"),
            &mut served,
            ("workspace_write_file", &INTERFACES),
            input,
            |it| it["bytes"] == bytes,
        )
        .await?;
        let input = |_| json!({"path": "/a.md"});
        row(
            &format!("workspace_read_file, {bytes} B"),
            &mut served,
            ("workspace_read_file", &INTERFACES),
            input,
            is_object,
        )
        .await?;
        let input = |turn| json!({"memory": prose(bytes, turn)});
        row(
            &format!("update_working_memory, {bytes} B"),
            &mut served,
            ("update_working_memory", &INTERFACES),
            input,
            is_object,
        )
        .await?;
    }
    Ok(())
}

async fn search() -> Result<()> {
    for count in [1000, 10_000] {
        let mut served = Served::start("[workspace]\n[search]\nauto_index = [{ path = '/' }]", &[], 1).await?;
        plant(&served.dir.path().join(ROOT), count, 740)?;
        let input = |turn| json!({"query": prose(24, turn)});
        let what = format!("workspace_search among {count} files");
        row(&what, &mut served, ("workspace_search", &INTERFACES), input, |output| output["total"] == 5).await?;
        let (what, input) = (format!("workspace_grep among {count} files"), |_| json!({"pattern": "no such words"}));
        row(&what, &mut served, ("workspace_grep", &INTERFACES), input, |output| output["matches"] == json!([]))
            .await?;
    }
    Ok(())
}

async fn staging() -> Result<()> {
    let mut one_edit = Vec::new();
    for (count, edit_counts) in [(100, &[1, 10, 100][..]), (100_000, &[1])] {
        let mut served = Served::start("plugins.file_program.workspace = 'review'", &[FILE_GUEST], 1).await?;
        plant(&served.dir.path().join(ROOT), count, 740)?;
        rustix::fs::sync();
        for &edits in edit_counts {
            let edit = |n| {
                [
                    json!({"Open": [0, format!("0/{n}.md"), 0, WRITE]}),
                    json!({"Append": [1, "more\n"]}),
                    json!({"Close": 1}),
                ]
            };
            let input = json!({"ops": (0..edits).flat_map(edit).collect::<Value>()});
            let what = format!("staging and applying {edits} of {count} files");
            let time =
                row(&what, &mut served, (PROGRAM, &INTERFACES), |_| input.clone(), |output| output[2] == true).await?;
            one_edit.extend((edits == 1).then_some(time));
        }
    }
    report("one staged edit among 100,000 files", one_edit[1], "among 100", one_edit[0]);
    Ok(())
}

/// A thousand files to a folder.
fn plant(root: &Path, count: usize, bytes: usize) -> Result<()> {
    for n in 0..count {
        fs::create_dir_all(root.join((n / 1000).to_string()))?;
        fs::write(root.join(format!("{}/{n}.md", n / 1000)), prose(bytes, n))?;
    }
    Ok(())
}

/// Lines of made-up words, some common and most rare.
fn prose(bytes: usize, seed: usize) -> String {
    use rand::{RngExt, SeedableRng};
    let (mut random, mut text) = (rand::rngs::StdRng::seed_from_u64(seed as u64), String::new());
    while text.len() < bytes {
        let rank = 3000f64.powf(random.random()) as u32;
        text.push_str(&format!("w{rank:x}{}", if random.random_ratio(1, 12) { '\n' } else { ' ' }));
    }
    text.truncate(bytes);
    text
}
