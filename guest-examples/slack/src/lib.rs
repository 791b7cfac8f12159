//! Slack channels and messages. The host adds the token, which this plugin never sees.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use witfold_sdk::{Result, bail, http, json, tool};

const PAGE_SIZE: u32 = 200;

#[derive(Deserialize, JsonSchema)]
struct Paging {
    /// The `next_cursor` of the previous page.
    cursor: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Channel {
    id: String,
    name: String,
    /// Whether the app is in the channel.
    #[serde(default)]
    is_member: bool,
}

#[derive(Deserialize)]
struct Listed {
    channels: Vec<Channel>,
    response_metadata: Option<Metadata>,
}

#[derive(Deserialize)]
struct Metadata {
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Channels {
    channels: Vec<Channel>,
    /// Null on the last page. An earlier page can be empty.
    next_cursor: Option<String>,
}

/// List the public Slack channels that are not archived.
#[tool(read_only, http = ["*"], env = ["SLACK_API_URL"])]
fn list_channels(paging: Paging) -> Result<Channels> {
    let mut request = api("GET", "conversations.list").query("exclude_archived", true).query("limit", PAGE_SIZE);
    if let Some(cursor) = paging.cursor {
        request = request.query("cursor", cursor);
    }
    let Listed { channels, response_metadata } = ask(request)?;
    let next_cursor = response_metadata.and_then(|it| it.next_cursor).filter(|cursor| !cursor.is_empty());
    Ok(Channels { channels, next_cursor })
}

#[derive(Deserialize, JsonSchema)]
struct Message {
    /// A channel's id.
    channel: String,
    /// It cannot mention anyone, or hide a link behind other words.
    #[schemars(length(min = 1, max = 40000))]
    text: String,
    /// The `ts` of the message to reply to.
    thread_ts: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Posted {
    channel: String,
    /// Identifies the message.
    ts: String,
}

/// Post a message to a Slack channel.
#[tool(approval, destructive = false)]
fn post_message(message: Message) -> Result<Posted> {
    let text = message.text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let mut body = json!({"channel": message.channel, "text": text});
    if let Some(thread) = message.thread_ts {
        body["thread_ts"] = thread.into();
    }
    ask(api("POST", "chat.postMessage").json(&body))
}

fn api(method: &str, name: &str) -> http::Request {
    http::request(method, std::env::var("SLACK_API_URL").as_deref().unwrap_or("https://slack.com/api")).segment(name)
}

/// Slack reports most failures with status 200.
#[derive(Deserialize)]
struct Verdict {
    ok: bool,
    #[serde(default)]
    error: String,
    needed: Option<String>,
}

fn ask<T: DeserializeOwned>(request: http::Request) -> Result<T> {
    let response = request.send()?;
    if response.status == 429 {
        bail!("Slack's rate limit is reached; try again in {} seconds", response.header("retry-after").unwrap_or("60"));
    }
    let response = response.error_for_status()?;
    match response.json()? {
        Verdict { ok: true, .. } => response.json(),
        Verdict { error, needed: Some(scope), .. } => bail!("Slack refused: {error}; the token needs {scope}"),
        Verdict { error, .. } => bail!("Slack refused: {error}"),
    }
}
