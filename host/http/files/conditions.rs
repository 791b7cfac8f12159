//! Conditional requests, as RFC 9110 has them in section 13.

use crate::files::{Kind, Stat};
use crate::tool::{ErrorKind, Result};
use axum::http::header::{IF_MATCH, IF_MODIFIED_SINCE, IF_NONE_MATCH, IF_UNMODIFIED_SINCE};
use axum::http::{HeaderMap, HeaderName};
use httpdate::HttpDate;
use std::time::{SystemTime, UNIX_EPOCH};
use xxhash_rust::xxh3::xxh3_128;

/// One that cannot be read is refused, as ignoring it could overwrite what it was meant to guard.
pub(super) struct Conditions {
    matches: Option<Vec<String>>,
    matches_none: Option<Vec<String>>,
    unmodified_since: Option<HttpDate>,
    modified_since: Option<HttpDate>,
}

impl Conditions {
    pub fn of(headers: &HeaderMap) -> Result<Self> {
        Ok(Self {
            matches: tags(headers, IF_MATCH)?,
            matches_none: tags(headers, IF_NONE_MATCH)?,
            unmodified_since: date(headers, IF_UNMODIFIED_SINCE)?,
            modified_since: date(headers, IF_MODIFIED_SINCE)?,
        })
    }

    pub fn allow_change(&self, found: Option<&Stat>) -> bool {
        self.is_as_known(found) && !self.matches_none.as_ref().is_some_and(|tags| holds(tags, found, "W/"))
    }

    /// By `If-Match`, or else `If-Unmodified-Since`.
    pub fn is_as_known(&self, found: Option<&Stat>) -> bool {
        match (&self.matches, self.unmodified_since) {
            (Some(tags), _) => holds(tags, found, ""),
            (None, Some(since)) => found.is_some_and(|stat| HttpDate::from(modified(stat)) <= since),
            (None, None) => true,
        }
    }

    /// Whether the client has this version already.
    pub fn is_cached(&self, stat: &Stat) -> bool {
        match &self.matches_none {
            Some(tags) => holds(tags, Some(stat), "W/"),
            None => self.modified_since.is_some_and(|since| HttpDate::from(modified(stat)) <= since),
        }
    }
}

/// Any change of the file moves one of these. The device is left out, as hosts number a shared volume differently.
pub(super) fn etag(stat: &Stat) -> String {
    let nanos = |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
    let version = [stat.identity.1.into(), stat.size.into(), nanos(stat.modified), nanos(stat.changed)];
    format!("\"{:032x}\"", xxh3_128(version.map(u128::to_le_bytes).as_flattened()))
}

/// A plugin can set a time that no date can say.
pub(super) fn modified(stat: &Stat) -> SystemTime {
    stat.modified.min(SystemTime::now())
}

/// A tag also counts with `weak_mark` in front.
fn holds(tags: &[String], found: Option<&Stat>, weak_mark: &str) -> bool {
    let Some(stat) = found else { return false };
    let own = (stat.kind == Kind::File).then(|| etag(stat));
    tags.iter().any(|tag| tag == "*" || own.as_deref() == Some(tag.strip_prefix(weak_mark).unwrap_or(tag)))
}

fn tags(headers: &HeaderMap, name: HeaderName) -> Result<Option<Vec<String>>> {
    let lines = headers.get_all(&name).into_iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let tags = Vec::from_iter(lines.flat_map(|line| Vec::from_iter(line.split(',').map(|tag| tag.trim().to_owned()))));
    let is_tag = |tag: &String| {
        let quoted = tag.strip_prefix("W/").unwrap_or(tag).strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        tag == "*" || quoted.is_some_and(|inside| inside != "*" && !inside.contains('"'))
    };
    if !tags.iter().all(is_tag) {
        return Err(ErrorKind::InvalidInput.because(format!("the header {name} takes a bare *, or ETags in quotes")));
    }
    Ok((!tags.is_empty()).then_some(tags))
}

fn date(headers: &HeaderMap, name: HeaderName) -> Result<Option<HttpDate>> {
    let Some(value) = headers.get(&name) else { return Ok(None) };
    let why = || format!("the header {name} takes a date such as Sun, 06 Nov 1994 08:49:37 GMT");
    let date = value.to_str().ok().and_then(|text| text.parse().ok());
    date.map(Some).ok_or_else(|| ErrorKind::InvalidInput.because(why()))
}
