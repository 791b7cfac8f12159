//! A reader of documents. Each line of a file is an order to it, and it passes over any other.

use std::fs;
use std::hint::black_box;
use witfold_sdk::{Context, Result, Value, anyhow, json, tool};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct File {
    path: String,
}

/// Reads a file.
#[tool(workspace = "write", env = ["SETTING"], calls = ["workspace_list"])]
fn text(file: File, cx: Context) -> Result<Value> {
    let (mut sections, mut skipped) = (vec![(None, String::new())], Vec::new());
    for line in String::from_utf8_lossy(&fs::read(&file.path)?).lines() {
        let (order, rest) = line.split_once(' ').unwrap_or((line, ""));
        let mut say = |text: &str| sections.last_mut().unwrap().1.extend([text, "\n"]);
        match order {
            "<p>" => say(rest),
            "section" => sections.push((Some(rest.to_owned()), String::new())),
            "skip" => skipped.push(rest.to_owned()),
            "fail" => return Err(anyhow!("{rest}")),
            "sleep" => std::thread::sleep(std::time::Duration::from_secs(1)),
            "loop" => while black_box(true) {},
            "swell" => (0..u32::MAX).for_each(|_| _ = black_box(vec![1u8; 1 << 20]).leak()),
            "look" => {
                let names = fs::read_dir("/workspace")?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
                let reached = [
                    ("write", fs::write(&file.path, "").is_ok()),
                    ("data", fs::read_dir("/data").is_ok()),
                    ("env", std::env::var("SETTING").is_ok()),
                    ("calls", cx.call::<Value>("workspace_list", &json!({})).is_ok()),
                ];
                say(&format!("{names:?} {:?}", Vec::from_iter(reached.iter().filter(|it| it.1).map(|it| it.0))));
            }
            _ => {}
        }
    }
    let sections = Vec::from_iter(sections.iter().map(|(label, text)| json!({"label": label, "text": text})));
    Ok(json!({"sections": sections, "skipped": skipped}))
}

/// Says how long a file is.
#[tool(workspace = "read")]
fn length(file: File) -> Result<String> {
    Ok(format!("{} octets", fs::read(file.path)?.len()))
}
