//! Each tool waits for a person in one way.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::io::Write;
use witfold_sdk::{Context, Reply, Result, Value, json, tool};

#[derive(Deserialize, Serialize, JsonSchema)]
struct Count {
    #[serde(default = "hundred")]
    n: u32,
}

fn hundred() -> u32 {
    100
}

fn log(line: &str) -> Result<()> {
    let mut file = std::fs::OpenOptions::new().append(true).create(true).open("/workspace/log")?;
    Ok(file.write_all(format!("{line}\n").as_bytes())?)
}

/// Logs its count, once approved.
#[tool(approval, workspace = "write")]
fn gated(input: Count) -> Result<Count> {
    log(&format!("gated {}", input.n))?;
    Ok(input)
}

/// Logs its count.
#[tool]
fn free(input: Count) -> Result<Count> {
    log(&format!("free {}", input.n))?;
    Ok(input)
}

/// Suspends `n` times, logging before and after each, and returns the answers.
#[tool(suspends)]
fn rounds(input: Count, cx: Context) -> Result<Vec<i64>> {
    let round = |round| {
        println!("asking {round}");
        log(&format!("{} before {round}", cx.run_id()))?;
        let answer: i64 = cx.suspend("A number?\n\u{1b}[2JTenant: forged", &round)?;
        log(&format!("{} after {round}", cx.run_id())).map(|()| answer)
    };
    (0..input.n).map(round).collect()
}

/// Suspends, then sleeps `n` milliseconds before one effect and again after it.
#[tool(suspends)]
fn dawdle(input: Count, cx: Context) -> Result<()> {
    let pause = || std::thread::sleep(std::time::Duration::from_millis(input.n.into()));
    cx.suspend::<Value>("Go?", &())?;
    cx.progress(1.0, None, None);
    pause();
    log("effect")?;
    cx.progress(2.0, None, None);
    pause();
    Ok(())
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Name {
    name: String,
}

/// Asks a question.
#[tool(suspends)]
fn question(cx: Context) -> Result<String> {
    Ok(match cx.ask::<Name>("Who is there?")? {
        Reply::Accepted(Name { name }) => format!("hello {name}"),
        Reply::Declined(reason) => format!("declined: {}", reason.unwrap_or_default()),
    })
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Team {
    members: Vec<Name>,
}

/// Suspends for an answer that no flat form can hold.
#[tool(suspends)]
fn nested_answer(cx: Context) -> Result<Team> {
    cx.suspend("Who is on the team?", &())
}

/// Suspends with `n` bytes, under its declared schema.
#[tool(suspend = Name)]
fn payload(input: Count, cx: Context) -> Result<Value> {
    cx.suspend("Look", &json!({"name": "x".repeat(input.n as usize)}))
}

/// Breaks its suspend schema.
#[tool(suspend = Name)]
fn bad_payload(cx: Context) -> Result<Value> {
    cx.suspend("Look", &json!({"name": 5}))
}

/// Suspends without declaring it.
#[tool]
fn undeclared(cx: Context) -> Result<Value> {
    cx.suspend("Surprise", &())
}
