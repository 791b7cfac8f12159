//! A yes with its terms, and `/v1/remembered`.

use super::caller::Caller;
use super::input::Nothing;
use super::reply::{self, Handled};
use crate::runs::ApprovalOptions;
use crate::tool::{Approval, Remember, TenantId};
use serde::Deserialize;
use serde_json::json;

/// A 200 says that the answer counted, however the run then went on.
pub(super) async fn approve(mut caller: Caller, _: Nothing, approval: Approval) -> Handled {
    let id = caller.subject().await?;
    let outcome = caller.runs().approve(&id, approval).await?;
    caller.reply(outcome)
}

pub(super) async fn options(mut caller: Caller, _: Nothing, _: Nothing) -> Handled {
    let id = caller.subject().await?;
    let ApprovalOptions { input_schema, leave_out, remember_run, remember_up_to } =
        caller.runs().approval_options(&id).await?;
    caller.reply(json!({
        "input_schema": input_schema.map(|schema| schema.published_over_mcp(true)),
        "leave_out": leave_out,
        "remember_run": remember_run,
        "remember_up_to": remember_up_to.map(Remember::For),
        "remember_up_to_seconds": remember_up_to.map(|longest| longest.as_secs()),
    }))
}

#[derive(Deserialize)]
pub(super) struct ListQuery {
    tenant: Option<TenantId>,
}

pub(super) async fn remembered(caller: Caller, query: ListQuery, _: Nothing) -> Handled {
    let remembered = caller.runs().remembered(query.tenant).await?;
    caller.reply(json!({"remembered": remembered}))
}

pub(super) async fn revoke(mut caller: Caller, _: Nothing, _: Nothing) -> Handled {
    let id = caller.subject().await?;
    reply::ok(caller.runs().revoke_remembered(&id).await?)
}
