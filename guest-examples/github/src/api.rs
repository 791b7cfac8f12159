//! GitHub's REST conventions: headers, errors, rate limits and paging.

use std::time::{SystemTime, UNIX_EPOCH};
use witfold_sdk::http::{self, Request, Response};
use witfold_sdk::{Result, Value, bail};

/// What GitHub asks for when a rate limit names no time.
const USUAL_WAIT_SECONDS: u64 = 60;

/// A request to `/repos/OWNER/NAME/issues`.
pub fn issues(method: &str, repo: &str) -> Request {
    let (owner, name) = repo.split_once('/').unwrap_or((repo, ""));
    let base = std::env::var("GITHUB_API_URL");
    let request = http::request(method, base.as_deref().unwrap_or("https://api.github.com"))
        .header("accept", "application/vnd.github+json")
        .header("x-github-api-version", "2022-11-28")
        .header("user-agent", "witfold-github");
    ["repos", owner, name, "issues"].into_iter().fold(request, Request::segment)
}

pub fn ask(request: Request) -> Result<Response> {
    let response = request.send()?;
    if response.status < 400 {
        return Ok(response);
    }
    let body: Value = response.json().unwrap_or_default();
    if let Some(seconds) = seconds_to_wait(&response, body["message"].as_str().unwrap_or_default()) {
        bail!("GitHub's rate limit is reached; try again in {seconds} seconds");
    }
    match (body["message"].as_str(), body.get("errors")) {
        (Some(message), Some(errors)) => bail!("GitHub answered {}: {message}: {errors}", response.status),
        (Some(message), None) => bail!("GitHub answered {}: {message}", response.status),
        (None, _) => response.error_for_status(),
    }
}

fn seconds_to_wait(response: &Response, message: &str) -> Option<u64> {
    if !matches!(response.status, 403 | 429) {
        return None;
    }
    let number = |name| response.header(name)?.parse::<u64>().ok();
    let until_reset = || {
        let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0))?;
        Some(reset.saturating_sub(SystemTime::now().duration_since(UNIX_EPOCH).ok()?.as_secs()))
    };
    let is_limited = response.status == 429 || message.contains("rate limit");
    number("retry-after").or_else(until_reset).or(is_limited.then_some(USUAL_WAIT_SECONDS))
}

/// The query of the `next` link. Large repositories page by cursor, so a number would not do.
pub fn next_page(response: &Response) -> Option<String> {
    let mut links = response.header("link")?.split('<').filter_map(|link| link.split_once('>'));
    let (url, _) = links.find(|(_, relation)| relation.contains(r#"rel="next""#))?;
    Some(url.split_once('?')?.1.into())
}
