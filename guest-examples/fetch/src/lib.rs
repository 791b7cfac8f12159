//! Reads pages from whichever origins the operator grants.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use witfold_sdk::{Result, http, tool};

#[derive(Deserialize, JsonSchema)]
struct Address {
    /// An `http` or `https` URL.
    url: String,
}

#[derive(Serialize, JsonSchema)]
struct Page {
    status: u16,
    body: String,
}

/// Fetch a URL and return its status and its text.
#[tool(read_only, http = ["*"])]
fn get(address: Address) -> Result<Page> {
    let response = http::get(&address.url).send()?;
    Ok(Page { status: response.status, body: response.text() })
}
