//! Uses every part of a declaration and of a result.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use witfold_sdk::{Context, Output, Result, Value, json, tool};

#[derive(Deserialize, Serialize, JsonSchema)]
struct Text {
    text: String,
}

/// Returns its argument.
#[tool]
fn echo(input: Text) -> Result<String> {
    Ok(input.text)
}

/// Draws a chart.
///
/// It has a second paragraph.
#[tool(
    title = "Chart",
    destructive = false,
    idempotent,
    open_world = false,
    tool_type = "agent",
    meta = json!({"version": "1.0.0"}),
    provider_options = json!({
        "anthropic": {"cacheControl": {"type": "ephemeral"}, "name": "another_tool"},
        "openai": {"strict": true},
    }),
)]
fn chart(input: Text, cx: Context) -> Result<Output<Text>> {
    (1..=3).for_each(|step| cx.progress(step.into(), Some(3.0), Some("drawing")));
    let link = json!({"type": "resource_link", "uri": "file:///chart.png", "name": "chart"});
    Ok(Output::new(input)
        .model_view("a chart")
        .image("image/png", *b"PNG")
        .audio("audio/wav", *b"WAV")
        .text("caption")
        .block(link))
}

#[derive(Serialize, JsonSchema)]
struct Percentage {
    #[schemars(range(max = 100))]
    value: u32,
}

/// Breaks its own output schema.
#[tool]
fn overclaim() -> Result<Percentage> {
    Ok(Percentage { value: 110 })
}

#[derive(Deserialize, JsonSchema)]
struct Path {
    path: String,
}

/// Reads a file from a requested mount.
#[tool(mounts = [("/docs", "read")], workspace = "read")]
fn read(input: Path) -> Result<Value> {
    Ok(std::fs::read_to_string(input.path)?.into())
}

/// Writes where it has not requested to.
#[tool]
fn write(input: Path) -> Result<()> {
    Ok(std::fs::write(input.path, "written")?)
}
