//! Outcomes as tool results.

use super::server::Exchange;
use super::{Server, context, revisions};
use crate::tool::{
    AMENDED_KEY, Content, Error, ErrorKind, Object, Outcome, Output, RESULT_KEY, ResultForm, RunId, WAITING_KEY, Wait,
};
use rmcp::ErrorData;
use rmcp::model::{CallToolResponse, CallToolResult, MetaObject};
use serde_json::{Value, json};

/// As [`of_outcome`], but the specification wants an unknown tool to be a protocol error.
pub(super) async fn of_call(
    server: &Server,
    tool: &str,
    outcome: Outcome,
    exchange: &Exchange,
) -> Result<CallToolResult, ErrorData> {
    match outcome {
        Outcome::Failed { error, .. }
            if error.kind == ErrorKind::NotFound && server.host.with_spec(tool, |_| ()).is_none() =>
        {
            Err(ErrorData::invalid_params(error.message, None))
        }
        outcome => Ok(of_outcome(server, tool, outcome, exchange).await),
    }
}

pub(super) async fn of_outcome(server: &Server, tool: &str, outcome: Outcome, exchange: &Exchange) -> CallToolResult {
    match outcome {
        Outcome::Done { mut output, state, .. } => {
            output.meta.extend(state.map(|state| ("witfold/state".into(), state.into())));
            success(output, server.result_form(tool, exchange).await, exchange)
        }
        Outcome::Failed { error, .. } => failure(&error),
        Outcome::Waiting { run, waiting } => {
            still_waiting(run, &waiting, None, server.result_form(tool, exchange).await)
        }
    }
}

fn success(output: Output, form: ResultForm, exchange: &Exchange) -> CallToolResult {
    let has_place_for_note = matches!(form, ResultForm::Relayed | ResultForm::Listed { may_wait: true, .. });
    let note = output.amendment_note().filter(|_| has_place_for_note).map(Value::from);
    let Output { value, model_view, content, meta } = output;
    let has_view = model_view.is_some() || !content.is_empty();
    let text = match model_view.as_ref().unwrap_or(&value) {
        Value::Null if has_view => None,
        Value::String(text) => Some(text.clone()),
        other => serde_json::to_string(other).ok(),
    };
    let blocks = content.into_iter().map(|block| revisions::block(block, exchange));
    let mut result = CallToolResult::success(text.map(Content::text).into_iter().chain(blocks).collect());
    let wrapped = |value| Object::from_iter([(RESULT_KEY.into(), value)]).into();
    result.structured_content = match (form, value) {
        (ResultForm::Listed { is_wrapped: true, .. }, value) => Some(wrapped(value)),
        // Some clients show the model `structuredContent` in place of the blocks, and some the whole result.
        (ResultForm::Free, _) if has_view && !context::wants_full_output(exchange) => None,
        (ResultForm::Relayed, Value::String(_)) | (_, Value::Null) => None,
        (_, value @ Value::Object(_)) => Some(value),
        (_, value) => Some(wrapped(value)),
    };
    // The model must learn of it, even if it is shown nothing else.
    if let (Some(Value::Object(fields)), Some(note)) = (&mut result.structured_content, note) {
        fields.insert(AMENDED_KEY.into(), note);
    }
    result.meta = (!meta.is_empty()).then_some(MetaObject(meta));
    result
}

pub(super) fn failure(error: &Error) -> CallToolResult {
    CallToolResult::error(vec![Content::text(format!("{}: {error}", error.kind))])
}

/// For the model, so it holds no wait id.
pub(super) fn still_waiting(
    run: RunId,
    wait: &Wait,
    refused_answer: Option<&Error>,
    form: ResultForm,
) -> CallToolResult {
    let refused = refused_answer.map_or(String::new(), |error| format!("The answer was refused: {error}. "));
    let message = format!(
        "waiting: {refused}A person must answer before {} can go on ({}). Tell the user: an approver can do so on the web page, or with `witfold runs`. \
         Do not repeat the call; fetch its outcome later by calling run_status with {}.",
        wait.tool,
        wait.kind,
        json!({"run": run}),
    );
    let mut facts = json!({"run": run, "kind": wait.kind, "tool": wait.tool});
    let mut result = CallToolResult::success(vec![Content::text(&message)]);
    result.meta = Some(MetaObject(Object::from_iter([(WAITING_KEY.into(), facts.clone())])));
    facts["message"] = message.into();
    // The run began under a policy that has changed since, and the schema that is now listed has no place for a wait.
    if matches!(form, ResultForm::Listed { may_wait: false, .. }) {
        result.is_error = Some(true);
    } else {
        result.structured_content = Some(json!({WAITING_KEY: facts}));
    }
    result
}

/// Says that the call began no run of its own. A program that sent a key knows that already, and a model does not.
pub(super) fn as_repeat(mut response: CallToolResponse, run: RunId, has_key: bool) -> CallToolResponse {
    if let CallToolResponse::Complete(result) = &mut response {
        result.meta.get_or_insert_default().0.insert("witfold/repeats".into(), json!(run));
        let note = format!(
            "This call is identical to your earlier one, run {run}, so it shares that run, and the above is from it. \
             Once that run has ended and you have its outcome, the same call runs anew."
        );
        result.content.extend((!has_key).then(|| Content::text(note)));
    }
    response
}

pub(super) fn protocol_error(error: Error) -> ErrorData {
    let as_error = if error.is_the_hosts() { ErrorData::internal_error } else { ErrorData::invalid_params };
    as_error(error.message, None)
}
