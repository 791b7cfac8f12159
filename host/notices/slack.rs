//! A notice as a message for Slack's incoming webhooks. All but the link is plain text.

use crate::format::notice::{Asked, Facts, Notice};
use crate::policy::NoticeKind;
use crate::support::text::{clipped, one_line, printable};
use crate::tool::WaitKind;
use serde_json::{Value, json};

/// Slack takes 3,000 characters in a block, and escaping can make five of one.
const MAX_BLOCK_BYTES: usize = 590;

pub(super) fn message(Notice { kind, facts, .. }: &Notice, link: &str) -> Value {
    let Facts { tenant, tool, caller, wait_kind, outcome, error, by, request, .. } = facts;
    let outcome = outcome.as_deref().unwrap_or_default();
    let by = by.as_ref().map_or(String::new(), |name| format!(" by {name}"));
    let (headline, place) = match (kind, wait_kind, error) {
        (NoticeKind::WaitOpened, Some(wait), _) => (format!("{tool} {}.", wait.need()), "wait"),
        (_, Some(wait), _) => (format!("The wait of {tool} ({wait}) is closed: {outcome}{by}."), "wait"),
        (_, None, Some(error)) => (format!("The run of {tool} has failed: {error}{by}."), "run"),
        (_, None, None) => (format!("The run of {tool} is done."), "run"),
    };
    let caller = caller.as_ref().map_or(String::new(), |name| format!(" Called by {name}."));
    let account = one_line(&format!("{headline} Tenant: {tenant}.{caller}")).into_owned();
    let mut texts = vec![account.clone()];
    if let Some(Asked { message, input_summary, .. }) = request {
        texts.push(format!("Input: {}", one_line(input_summary)));
        if wait_kind.is_some_and(|wait| !wait.is_approved_or_declined()) {
            texts.push(format!("The tool says (witfold has not checked this): {}", one_line(message)));
        } else if *wait_kind == Some(WaitKind::Changes) {
            texts.push(printable(message).into());
        }
    }
    let plain = |text: &String| json!({"type": "plain_text", "text": escaped(text), "emoji": false});
    let link = json!({"type": "mrkdwn", "text": format!("<{link}|Open the {place}>"), "verbatim": true});
    let blocks = texts.iter().map(plain).chain([link]).map(|text| json!({"type": "section", "text": text}));
    json!({
        "text": escaped(&account), "mrkdwn": false, "unfurl_links": false, "unfurl_media": false,
        "blocks": blocks.collect::<Value>(),
    })
}

/// These three make mentions and links.
fn escaped(text: &str) -> String {
    clipped(text, MAX_BLOCK_BYTES).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
