//! `[[notify]]`, with receivers on loopback.

mod contents;
mod delivery;

use crate::harness::*;
use serde_json::{Value, json};

const SECRET: &str = "whsec_dGhpcnR5LXR3byBieXRlcyBvZiBhIHRlc3QncyBrZXk=";
const GRANT: &str = "[plugins.waits]\nworkspace = 'write'\n";

fn table(url: &str, more: &str) -> String {
    format!("[[notify]]\nurl = '{url}'\nsecret = '{SECRET}'\n{more}\n")
}

async fn until_received(mock: &Mock, count: usize) -> Vec<Received> {
    eventually(&format!("{count} notices arrived"), async || mock.received().len() >= count).await;
    mock.received()
}

/// Whether the library for Standard Webhooks takes every request, and Slack's every block.
fn libraries_take(requests: &[Received], secret: &str) -> bool {
    let as_json = |request: &Received| {
        let headers = request.headers.keys().map(|name| (name.to_string(), json!(request.header(name.as_str()))));
        json!([headers.collect::<serde_json::Map<_, _>>(), request.body])
    };
    let requests: Value = requests.iter().map(as_json).collect();
    Ran::of(crate::clients::python("reads_notices.py").arg(secret), &requests.to_string()).code == 0
}
