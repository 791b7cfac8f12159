//! `[[notify]]`: who is told of waits.

use super::Template;
use crate::tool::{ErrorKind, Result, TenantId};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use serde::{Deserialize, Serialize};
use url::Url;

/// Standard Webhooks asks for at least this.
const MIN_KEY_BYTES: usize = 24;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Receiver {
    pub url: Template,
    secret: Option<Template>,
    events: Option<Vec<NoticeKind>>,
    tenants: Option<Vec<TenantId>>,
    #[serde(default)]
    pub format: NoticeFormat,
    /// Whether a notice holds the input, and the tool's message.
    #[serde(default)]
    pub input: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum NoticeKind {
    #[serde(rename = "wait.opened")]
    WaitOpened,
    #[serde(rename = "wait.closed")]
    WaitClosed,
    #[serde(rename = "run.ended")]
    RunEnded,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum NoticeFormat {
    #[default]
    Json,
    Slack,
}

/// A receiver's `url` and `secret`, filled in.
pub(crate) struct Endpoint {
    pub url: Url,
    pub key: Option<Vec<u8>>,
}

impl Receiver {
    pub fn wants(&self, kind: NoticeKind, tenant: &TenantId) -> bool {
        self.events.as_ref().is_none_or(|events| events.contains(&kind))
            && self.tenants.as_ref().is_none_or(|tenants| tenants.contains(tenant))
    }

    /// No error quotes a value, as the URL can be a secret too.
    pub fn endpoint(&self) -> Result<Endpoint> {
        let url = parse_url(&self.url.fill_from_environment()?)?;
        let key = self.secret.as_ref().map(|secret| parse_key(&secret.fill_from_environment()?)).transpose()?;
        Ok(Endpoint { url, key })
    }

    /// What comes from the environment is checked where it is used: a command that sends nothing need not have it.
    pub(super) fn check(&self, earlier: &[Self]) -> Result<()> {
        let refuse = |why: &str| Err(ErrorKind::InvalidInput.because(why));
        if self.secret.iter().chain([&self.url]).any(Template::differs_by_caller) {
            return refuse("`url` and `secret` can hold {env.NAME}, and nothing else in braces");
        }
        if self.secret.is_none() && self.format != NoticeFormat::Slack {
            return refuse("`secret` is missing; make one with `echo whsec_$(openssl rand -base64 32)`");
        }
        if self.events.as_ref().is_some_and(Vec::is_empty) || self.tenants.as_ref().is_some_and(Vec::is_empty) {
            return refuse("with an empty `events` or `tenants` nothing would be sent; leave it out to mean all");
        }
        if earlier.iter().any(|other| other.url == self.url) {
            return refuse("an earlier table has the same `url`; merge the two");
        }
        self.url.written_out().map(parse_url).transpose()?;
        self.secret.as_ref().and_then(Template::written_out).map(parse_key).transpose().map(drop)
    }
}

/// How messages name a table. They cannot go by its URL.
pub(crate) fn receiver_name(index: usize) -> String {
    format!("[[notify]] table {}", index + 1)
}

fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| ErrorKind::InvalidInput.because("`url` must begin with https:// or http://, and name a host"))
}

fn parse_key(secret: &str) -> Result<Vec<u8>> {
    let key = STANDARD_PAD_INDIFFERENT.decode(secret.trim().trim_start_matches("whsec_"));
    key.ok().filter(|key| key.len() >= MIN_KEY_BYTES).ok_or_else(|| {
        ErrorKind::InvalidInput.because(format!(
            "`secret` is whsec_ and at least {MIN_KEY_BYTES} bytes in base64; make one with `echo whsec_$(openssl rand -base64 32)`"
        ))
    })
}
