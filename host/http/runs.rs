//! `/v1/runs` and `/v1/waits`.

use super::caller::Caller;
use super::input::Nothing;
use super::reply::{self, Handled, Refusal};
use crate::format::run::{Run, RunState};
use crate::runs::StoredRun;
use crate::store::{Detail, RunFilter};
use crate::tool::{Answer, ErrorKind, Result, RunId, TenantId};
use serde::Deserialize;
use serde_json::{Value, json};
use std::time::Duration;

const MAX_PAGE: u32 = 200;
const MAX_SEARCH_BYTES: usize = 256;
/// Proxies commonly give up after 60 s.
const MAX_WAIT_SECONDS: u64 = 55;

#[derive(Deserialize)]
pub(super) struct ListQuery {
    tenant: Option<TenantId>,
    state: Option<RunState>,
    search: Option<String>,
    order: Option<Order>,
    before: Option<RunId>,
    since: Option<RunId>,
    limit: Option<u32>,
    /// The `version` that the client has.
    after: Option<String>,
    wait: Option<u64>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Order {
    Newest,
    Oldest,
}

pub(super) async fn list(caller: Caller, query: ListQuery, _: Nothing) -> Handled {
    let (ListQuery { tenant, state, search, order, before, since, limit, after, wait }, runs) = (query, caller.runs());
    let limit = limit.unwrap_or(RunFilter::default().limit);
    if !(1..=MAX_PAGE).contains(&limit) {
        return Err(ErrorKind::InvalidInput.because(format!("`limit` is 1 to {MAX_PAGE}")).into());
    }
    let oldest_first = order == Some(Order::Oldest);
    let filter = RunFilter {
        tenant,
        state,
        search: search.map(checked_search).transpose()?,
        before,
        since,
        oldest_first,
        limit,
    };
    if let Some(seconds) = wait {
        let known = after.map_or_else(|| runs.version(&filter), Ok)?;
        wait_up_to(&caller, seconds, runs.until_page_changes(&filter, &known)).await?;
    }
    // In this order, a change in between makes the next wait end at once, and is not missed.
    let (version, page) = (runs.version(&filter)?, runs.heads(&filter, Detail::Brief)?);
    let listed: Value = page.runs.into_iter().map(brief).collect();
    let (next_before, next_since) = if oldest_first { (None, page.next) } else { (page.next, None) };
    let total = runs.total(&filter)?;
    caller.reply(json!({
        "runs": listed, "unreadable": page.unreadable, "total": total, "next_before": next_before,
        "next_since": next_since, "version": version,
    }))
}

fn checked_search(text: String) -> Result<String> {
    if text.len() > MAX_SEARCH_BYTES {
        return Err(ErrorKind::InvalidInput.because(format!("`search` has at most {MAX_SEARCH_BYTES} bytes")));
    }
    Ok(text)
}

#[derive(Deserialize)]
pub(super) struct TenantsQuery {
    #[serde(default)]
    search: String,
}

pub(super) async fn tenants(caller: Caller, query: TenantsQuery, _: Nothing) -> Handled {
    let tenants = caller.runs().tenants(&checked_search(query.search)?)?;
    caller.reply(json!({"tenants": tenants}))
}

/// Without the parts that can be megabytes long.
fn brief(run: Run) -> Value {
    let mut shown = StoredRun::new(run, Vec::new(), false).to_json();
    for (object, keys) in [
        ("", &["output", "model_output", "content", "_meta", "state", "timeline"][..]),
        ("/waiting", &["payload", "input", "resume_schema"]),
    ] {
        if let Some(Value::Object(fields)) = shown.pointer_mut(object) {
            fields.retain(|key, _| !keys.contains(&key.as_str()));
        }
    }
    shown
}

#[derive(Deserialize)]
pub(super) struct ShowQuery {
    /// The `revision` that the client has.
    after: Option<i64>,
    wait: Option<u64>,
}

pub(super) async fn show(mut caller: Caller, ShowQuery { after, wait }: ShowQuery, _: Nothing) -> Handled {
    let id = caller.subject().await?.parse()?;
    let runs = caller.runs();
    if let Some(seconds) = wait
        && let run = runs.head(id)?
        && !run.has_ended()
    {
        wait_up_to(&caller, seconds, runs.until_run_changes(&run, after.unwrap_or(run.row.revision))).await?;
    }
    caller.reply(runs.get(id).await?.to_json())
}

#[derive(Deserialize)]
pub(super) struct KeyQuery {
    key: String,
    tenant: Option<TenantId>,
}

pub(super) async fn show_by_key(caller: Caller, KeyQuery { key, tenant }: KeyQuery, _: Nothing) -> Handled {
    let run = caller.runs().of_key(tenant, &key).await?;
    caller.reply(run.to_json())
}

async fn wait_up_to(caller: &Caller, seconds: u64, change: impl Future<Output = Result<()>>) -> Result<(), Refusal> {
    tokio::select! {
        changed = change => changed?,
        () = tokio::time::sleep(Duration::from_secs(seconds.min(MAX_WAIT_SECONDS))) => {}
        () = caller.server.stopping.cancelled() => {}
    }
    caller.check_again().await
}

pub(super) async fn cancel(mut caller: Caller, _: Nothing, _: Nothing) -> Handled {
    let id = caller.subject().await?.parse()?;
    reply::ok(caller.runs().cancel(id).await?)
}

pub(super) async fn show_wait(mut caller: Caller, _: Nothing, _: Nothing) -> Handled {
    let id = caller.subject().await?;
    let run = caller.runs().of_wait(&id).await?;
    caller.reply(run.to_json())
}

#[derive(Deserialize)]
pub(super) struct DeclineBody {
    reason: Option<String>,
}

pub(super) async fn decline(caller: Caller, _: Nothing, body: DeclineBody) -> Handled {
    answer(caller, Answer::Decline(body.reason)).await
}

#[derive(Deserialize)]
pub(super) struct ResumeBody {
    answer: Value,
}

pub(super) async fn resume(caller: Caller, _: Nothing, body: ResumeBody) -> Handled {
    answer(caller, Answer::Resume(body.answer)).await
}

/// A 200 says that the answer counted, however the run then went on.
async fn answer(mut caller: Caller, answer: Answer) -> Handled {
    let id = caller.subject().await?;
    let outcome = caller.runs().answer(&id, answer).await?;
    caller.reply(outcome)
}
