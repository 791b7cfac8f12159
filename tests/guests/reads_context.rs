//! Shows what a plugin sees of its caller.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use witfold_sdk::{Context, Result, Value, json, tool};

/// Returns all of it.
#[tool(context_keys = ["plan", "vendor/locale"], messages)]
fn show(cx: Context) -> Result<Value> {
    let request: Value = cx.request()?;
    Ok(
        json!({"tenant": cx.tenant(), "run": cx.run_id(), "request": request, "agent": cx.agent(), "workflow": cx.workflow(), "mcp": cx.mcp()}),
    )
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct User {
    user_id: u32,
}

/// Needs a user.
#[tool(context = User)]
fn user(cx: Context) -> Result<User> {
    cx.request()
}

/// Merges its input into the state, and returns the state.
#[tool]
fn merge(patch: serde_json::Map<String, Value>, cx: Context) -> Result<Value> {
    cx.merge_state(&patch)?;
    Ok(json!(cx.workflow().map(|workflow| workflow.state)))
}
