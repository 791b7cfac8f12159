//! Runs a program of raw WASI operations on `/workspace`, and returns what each gave.

use serde::Deserialize;
use wasip2::clocks::{monotonic_clock, wall_clock};
use wasip2::filesystem::preopens::get_directories;
use wasip2::filesystem::types::{
    Descriptor, DescriptorFlags, DescriptorStat, DescriptorType, ErrorCode, NewTimestamp, OpenFlags, PathFlags,
    filesystem_error_code,
};
use wasip2::io::streams::{OutputStream, StreamError};
use witfold_sdk::{Context, Result, Value, anyhow, json, tool};

const FOLLOW: PathFlags = PathFlags::SYMLINK_FOLLOW;

/// A `usize` picks a descriptor: 0 is the root, and each successful `Open` adds one.
#[derive(Deserialize)]
enum Op {
    Open(usize, String, u8, u8),
    Close(usize),
    Read(usize, u64, u64),
    ReadStream(usize, u64),
    Write(usize, u64, String),
    WriteStream(usize, u64, String),
    Append(usize, String),
    Resize(usize, u64),
    Touch(usize, String),
    Stat(usize),
    StatAt(usize, String),
    List(usize),
    MakeFolder(usize, String),
    RemoveFolder(usize, String),
    Remove(usize, String),
    Rename(usize, String, usize, String),
    Symlink(String, String),
    HardLink(String, String),
    ReadLink(String),
    /// These vary between runs, so each is also appended to `/data/observed` as it is read.
    Observe,
    Sleep(u64),
    Suspend,
    Nested(Value),
    /// Fails the call if the operation before it failed.
    Require,
    /// Returns `/data/observed`, and what this instance remembers observing.
    Recall,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Program {
    ops: Vec<Value>,
    /// Without this, `Suspend` goes on at once with the answer 7.
    #[serde(default)]
    waits: bool,
}

/// Runs the program.
#[tool(suspends, workspace = "write", calls = ["file_program_run"])]
fn run(program: Program, cx: Context) -> Result<Vec<Value>> {
    let root =
        get_directories().into_iter().find(|(_, name)| name == "/workspace").ok_or_else(|| anyhow!("no workspace"))?;
    let (mut open, mut observed, mut results) = (vec![root.0], String::new(), Vec::<Value>::new());
    for op in program.ops {
        let result = match serde_json::from_value(op)? {
            Op::Suspend if program.waits => cx.suspend("Go on?", &results.len())?,
            Op::Suspend => json!(7),
            Op::Nested(ops) => cx.call("file_program_run", &json!({"ops": ops, "waits": program.waits}))?,
            Op::Require => match results.last().and_then(|last| last.get("error")) {
                Some(error) => return Err(anyhow!("{error}")),
                None => Value::Null,
            },
            Op::Sleep(millis) => {
                let timers = [millis, 60_000].map(|millis| monotonic_clock::subscribe_duration(millis * 1_000_000));
                json!(wasip2::io::poll::poll(&[&timers[1], &timers[0]]))
            }
            Op::Observe => {
                let (random, now) = (wasip2::random::random::get_random_u64(), wall_clock::now());
                let line = format!("{random} {} {} {}\n", now.seconds, now.nanoseconds, monotonic_clock::now());
                let mut file = std::fs::OpenOptions::new().append(true).create(true).open("/data/observed")?;
                std::io::Write::write_all(&mut file, line.as_bytes())?;
                observed.push_str(&line);
                Value::Null
            }
            Op::Recall => json!([std::fs::read_to_string("/data/observed").unwrap_or_default(), observed]),
            op => apply(op, &mut open).unwrap_or_else(|code| json!({"error": code.name()})),
        };
        results.push(result);
    }
    Ok(results)
}

fn apply(op: Op, open: &mut Vec<Descriptor>) -> Result<Value, ErrorCode> {
    let at = |index: usize| &open[index % open.len()];
    let text = |bytes: Vec<u8>| json!(String::from_utf8_lossy(&bytes));
    let describe = |stat: DescriptorStat| {
        json!([format!("{:?}", stat.type_), (stat.type_ == DescriptorType::RegularFile).then_some(stat.size)])
    };
    let write = |stream: OutputStream, text: String| stream.blocking_write_and_flush(text.as_bytes()).map_err(code_of);
    Ok(match op {
        Op::Open(folder, path, how, flags) => {
            let opened = at(folder).open_at(
                FOLLOW,
                &path,
                OpenFlags::from_bits_retain(how),
                DescriptorFlags::from_bits_retain(flags),
            )?;
            open.push(opened);
            Value::Null
        }
        Op::Close(index) => {
            json!(Some(index % open.len()).filter(|index| *index > 0).map(|index| open.remove(index)).is_some())
        }
        Op::Read(file, offset, len) => text(at(file).read(len, offset)?.0),
        Op::ReadStream(file, offset) => match at(file).read_via_stream(offset)?.blocking_read(1 << 20) {
            Err(StreamError::Closed) => json!(""),
            read => text(read.map_err(code_of)?),
        },
        Op::Write(file, offset, text) => json!(at(file).write(text.as_bytes(), offset)?),
        Op::WriteStream(file, offset, text) => json!(write(at(file).write_via_stream(offset)?, text)?),
        Op::Append(file, text) => json!(write(at(file).append_via_stream()?, text)?),
        Op::Resize(file, size) => json!(at(file).set_size(size)?),
        Op::Touch(folder, path) => {
            json!(at(folder).set_times_at(FOLLOW, &path, NewTimestamp::NoChange, NewTimestamp::Now)?)
        }
        Op::Stat(file) => describe(at(file).stat()?),
        Op::StatAt(folder, path) => describe(at(folder).stat_at(FOLLOW, &path)?),
        Op::List(folder) => {
            let (entries, mut names) = (at(folder).read_directory()?, Vec::new());
            while let Some(entry) = entries.read_directory_entry()? {
                names.push(format!("{} {:?}", entry.name, entry.type_));
            }
            names.sort();
            json!(names)
        }
        Op::MakeFolder(folder, path) => json!(at(folder).create_directory_at(&path)?),
        Op::RemoveFolder(folder, path) => json!(at(folder).remove_directory_at(&path)?),
        Op::Remove(folder, path) => json!(at(folder).unlink_file_at(&path)?),
        Op::Rename(folder, path, to_folder, to) => json!(at(folder).rename_at(&path, at(to_folder), &to)?),
        Op::Symlink(target, path) => json!(at(0).symlink_at(&target, &path)?),
        Op::HardLink(target, path) => json!(at(0).link_at(PathFlags::empty(), &target, at(0), &path)?),
        Op::ReadLink(path) => json!(at(0).readlink_at(&path)?),
        _ => unreachable!("`run` handles the rest"),
    })
}

fn code_of(error: StreamError) -> ErrorCode {
    match error {
        StreamError::LastOperationFailed(error) => filesystem_error_code(&error).unwrap_or(ErrorCode::Io),
        StreamError::Closed => ErrorCode::Pipe,
    }
}
