//! `call`, `approve`, `decline` and `resume`: the commands that print an outcome.

use super::context::{ContextArgs, read_json};
use super::{Exit, Invocation, prompt};
use crate::library::Host;
use crate::runs::Request;
use crate::tool::{Answer, Approval, Error, ErrorKind, Outcome, Result, TenantId, Wait};
use clap::Args;
use serde_json::{Value, json};
use std::sync::Arc;

#[derive(Args)]
pub(super) struct CallArgs {
    /// The tool's name, as `witfold list` shows it
    tool: String,
    /// The input as JSON, @FILE, or - for standard input
    #[arg(default_value = "{}")]
    input: String,
    /// Run at most once for this key, and give every retry the same outcome
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    #[command(flatten)]
    context: ContextArgs,
}

pub(super) async fn call(invocation: &Invocation, args: CallArgs) -> anyhow::Result<Exit> {
    let (input, context) = (read_json(&args.input, "the input")?, args.context.build()?);
    let (host, tenant) = (invocation.host().await?, context.tenant.clone());
    host.until_loaded(|plugin| args.tool.starts_with(&host.policy().prefix(plugin))).await;
    let request = Request::new(args.tool, input).context(context).on_progress(invocation.terminal.progress_reporter());
    let request = args.idempotency_key.into_iter().fold(request, Request::idempotency_key);
    let mut outcome = host.call(request).await;
    while let Outcome::Waiting { waiting, .. } = &outcome
        && !invocation.terminal.json
        && prompt::is_possible()
    {
        match ask_in_place(invocation, host, waiting, &tenant).await {
            Some(Ok(next)) => outcome = next,
            Some(Err(error)) => return Ok(show_refusal(invocation, &error)),
            None => break,
        }
    }
    Ok(show_outcome(invocation, &outcome, &tenant))
}

/// `None` if the person leaves it for later.
async fn ask_in_place(invocation: &Invocation, host: &Host, wait: &Wait, tenant: &TenantId) -> Option<Result<Outcome>> {
    invocation.terminal.note(&wait.account(tenant));
    loop {
        match host.answer(&wait.id, prompt::answer(wait).await?).await {
            Err(error) if error.kind == ErrorKind::InvalidInput => invocation.terminal.note(&error.message),
            answered => return Some(answered),
        }
    }
}

pub(super) async fn answer(
    invocation: &Invocation,
    wait_id: &str,
    answer: Answer,
    terms: Approval,
) -> anyhow::Result<Exit> {
    let host = invocation.host().await?;
    let report = Arc::new(invocation.terminal.progress_reporter());
    let exit = show_result(invocation, host, host.all_runs().answer_with(wait_id, answer, terms, Some(report)).await);
    // Where only commands are used, nothing else would ever clear old runs.
    host.runner().sweep_staged();
    if let Err(error) = host.runner().tidy() {
        tracing::warn!("old runs were not cleared: {error}");
    }
    Ok(exit)
}

/// Shows what became of a stored run.
pub(super) fn show_result(invocation: &Invocation, host: &Host, result: Result<Outcome>) -> Exit {
    match result {
        Ok(outcome) => {
            let tenant = host.all_runs().head(outcome.run()).map(|run| run.tenant).unwrap_or_default();
            show_outcome(invocation, &outcome, &tenant)
        }
        Err(error) => show_refusal(invocation, &error),
    }
}

/// For a command that changed no run, and so has none to name.
pub(super) fn show_refusal(invocation: &Invocation, error: &Error) -> Exit {
    if invocation.terminal.json {
        invocation.terminal.print_json(&json!({"status": "failed", "error": error}));
    } else {
        invocation.terminal.note(&describe_error(error));
    }
    Exit::Failed
}

fn show_outcome(invocation: &Invocation, outcome: &Outcome, tenant: &TenantId) -> Exit {
    let terminal = &invocation.terminal;
    match outcome {
        Outcome::Failed { error, .. } if !terminal.json => terminal.note(&describe_error(error)),
        _ => terminal.show(outcome, || describe(outcome, tenant)),
    }
    match outcome {
        Outcome::Done { .. } => Exit::Done,
        Outcome::Failed { .. } => Exit::Failed,
        Outcome::Waiting { .. } => Exit::Waiting,
    }
}

pub(super) fn describe(outcome: &Outcome, tenant: &TenantId) -> String {
    match outcome {
        Outcome::Done { output, state, .. } => {
            let (value, note) = (&output.value, output.amendment_note());
            let mut text = if let Value::String(text) = value { text.clone() } else { format!("{value:#}") };
            let blocks = output.content.len().saturating_sub(note.iter().len());
            if blocks > 0 {
                text.push_str(&format!("\nContent blocks: {blocks}, which --json shows"));
            }
            text.extend(note.map(|note| format!("\n{note}")));
            text.extend(state.as_ref().map(|state| format!("\nState: {}", json!(state))));
            text
        }
        Outcome::Failed { error, .. } => describe_error(error),
        Outcome::Waiting { run, waiting } => {
            let Wait { id, kind, resume_schema, expires_at, .. } = &**waiting;
            let (schema, accept) = match kind {
                kind if kind.is_approved_or_declined() => (String::new(), format!("approve {id}")),
                _ => (format!("\nThe answer must match: {}", resume_schema.json()), format!("resume {id} JSON")),
            };
            format!(
                "{}{schema}\n\nRun {run} waits until {}. Answer with one of:\n  witfold {accept}\n  witfold decline {id} [--reason TEXT]",
                waiting.account(tenant),
                humantime::format_rfc3339_seconds(*expires_at),
            )
        }
    }
}

fn describe_error(error: &Error) -> String {
    format!("failed ({}): {error}", error.kind)
}
