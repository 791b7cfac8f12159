//! One notice as a request, after Standard Webhooks.

use super::slack;
use crate::format::notice::{Facts, Notice};
use crate::network::{describe, host_client};
use crate::policy::{Endpoint, NoticeFormat, Receiver};
use crate::support::text::one_line;
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use http::StatusCode;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::Client;
use serde_json::json;
use sha2::Sha256;
use std::time::{Duration, SystemTime};

pub(super) const TIMEOUT: Duration = Duration::from_secs(15);

pub(super) struct Failure {
    pub why: String,
    /// Otherwise the receiver has refused this notice, and may take others.
    pub is_away: bool,
    pub retry_after: Option<Duration>,
}

/// A redirect would take the notice to a place that the operator did not name.
pub(super) fn client() -> anyhow::Result<Client> {
    Ok(host_client()?.redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT).build()?)
}

pub(super) fn body(notice: &Notice, receiver: &Receiver, origin: &str) -> String {
    let mut notice = notice.clone();
    // The operator may have thought better of it since the notice was queued.
    notice.facts.request.take_if(|_| !receiver.input);
    let link = match notice.facts {
        Facts { run, wait_number: Some(number), .. } => format!("{origin}/#/inbox/{run}.{number}"),
        Facts { run, .. } => format!("{origin}/#/runs/{run}"),
    };
    match receiver.format {
        NoticeFormat::Slack => slack::message(&notice, &link).to_string(),
        NoticeFormat::Json => {
            let mut body = json!(notice);
            body["data"]["url"] = link.into();
            body.to_string()
        }
    }
}

pub(super) async fn post(client: &Client, endpoint: &Endpoint, id: &str, body: String) -> Result<(), Failure> {
    let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
    let mut request = client.post(endpoint.url.clone()).header(CONTENT_TYPE, "application/json");
    request = request.header("webhook-id", id).header("webhook-timestamp", now);
    if let Some(key) = &endpoint.key {
        let signer = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
        let signature = signer.chain_update(format!("{id}.{now}.{body}")).finalize().into_bytes();
        request = request.header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature)));
    }
    let response = request.body(body).send().await.map_err(|error| Failure {
        why: one_line(&describe(error)).into(),
        is_away: true,
        retry_after: None,
    })?;
    let status = response.status();
    if status.is_success() {
        return Ok(());
    }
    let is_away =
        status.is_server_error() || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS);
    let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    Err(Failure {
        why: format!("the receiver answered {status}{}", if is_away { "" } else { "; check `url` and `secret`" }),
        is_away,
        retry_after: seconds.map(Duration::from_secs),
    })
}
