//! `/v1/tools`.

use super::caller::Caller;
use super::input::Nothing;
use super::reply::{self, Handled};
use super::unambiguous;
use crate::runs::Request;
use crate::support::blocking;
use crate::tool::{AgentContext, Context, ErrorKind, Format, Object, TenantId, WorkflowContext};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
pub(super) struct ListQuery {
    tenant: Option<TenantId>,
    /// A JSON object.
    context: Option<String>,
    /// Separated by commas.
    toolsets: Option<String>,
    format: Option<Format>,
}

pub(super) async fn list(caller: Caller, query: ListQuery, _: Nothing) -> Handled {
    let toolsets = query.toolsets.iter().flat_map(|names| names.split_terminator(',')).map(String::from).collect();
    let mut context = caller.identity().context(query.tenant, toolsets)?;
    *sent_context(&caller, &mut context) = unambiguous::parse(query.context.as_deref().unwrap_or("{}").as_bytes())
        .and_then(serde_json::from_value)
        .map_err(|error| ErrorKind::InvalidContext.because(format!("`context` is not a JSON object: {error}")))?;
    let (tools, format) = (caller.host().list_for(&context).await?, query.format.unwrap_or(Format::Mcp));
    let definitions: Value = blocking(|| tools.iter().map(|tool| tool.definition(format)).collect());
    caller.reply(json!({"tools": definitions}))
}

#[derive(Deserialize)]
pub(super) struct CallQuery {
    tenant: Option<TenantId>,
}

#[derive(Deserialize)]
pub(super) struct CallBody {
    #[serde(default)]
    input: Value,
    context: Option<Object>,
    toolsets: Option<Vec<String>>,
    agent: Option<AgentContext>,
    workflow: Option<WorkflowContext>,
}

pub(super) async fn call(mut caller: Caller, CallQuery { tenant }: CallQuery, body: CallBody) -> Handled {
    let tool = caller.subject().await?;
    let mut context = caller.identity().context(tenant, body.toolsets.unwrap_or_default())?;
    *sent_context(&caller, &mut context) = body.context.unwrap_or_default();
    (context.agent, context.workflow) = (body.agent, body.workflow);
    (context.traceparent, context.tracestate) = (caller.header("traceparent")?, caller.header("tracestate")?);
    let request = Request::new(tool, body.input).context(context);
    let request = caller.header("idempotency-key")?.into_iter().fold(request, Request::idempotency_key);
    let outcome = caller.host().call(request).await;
    Ok(caller.share.cover(reply::of_call(&outcome)))
}

/// Where the request context that a request sends belongs.
fn sent_context<'c>(caller: &Caller, context: &'c mut Context) -> &'c mut Object {
    if caller.holder.is_owner { &mut context.request } else { &mut context.claimed }
}
