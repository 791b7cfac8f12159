//! `runs`.

use super::call::{describe, show_refusal, show_result};
use super::terminal::table;
use super::{Exit, Invocation, timeline};
use crate::format::run::RunState;
use crate::library::Host;
use crate::runs::StoredRun;
use crate::store::RunFilter;
use crate::tool::{Outcome, Result, RunId, TenantId};
use clap::{Args, Subcommand};
use serde_json::{Value, json};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(super) struct RunsArgs {
    #[command(subcommand)]
    action: Option<Action>,
    /// Only this tenant's runs
    #[arg(long)]
    tenant: Option<TenantId>,
    /// Only runs in this state
    #[arg(long)]
    state: Option<RunState>,
    /// Only runs with this text in their id or their tool's name
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Only runs older than this one, for the next page
    #[arg(long, value_name = "RUN")]
    before: Option<RunId>,
    /// The size of a page
    #[arg(long, default_value_t = RunFilter::default().limit)]
    limit: u32,
}

#[derive(Subcommand)]
enum Action {
    /// Show a run: what was asked and answered, and what it waits for or how it ended
    Show {
        /// The id of the run, or of one of its waits
        id: String,
    },
    /// End a run that waits or is running
    Cancel {
        /// The id of the run, or of one of its waits
        id: String,
    },
    /// Go on with a run whose answer is stored, but whose host died or was busy
    Continue {
        /// The id of the run, or of one of its waits
        id: String,
    },
}

pub(super) async fn run(invocation: &Invocation, args: RunsArgs) -> anyhow::Result<Exit> {
    let host = invocation.host().await?;
    let RunsArgs { action, tenant, state, search, before, limit } = args;
    let acted = match action {
        Some(action) => act(invocation, host, action).await,
        None => {
            list(invocation, host, &RunFilter { tenant, state, search, before, limit, ..RunFilter::default() }).await
        }
    };
    Ok(acted.unwrap_or_else(|error| show_refusal(invocation, &error)))
}

async fn act(invocation: &Invocation, host: &Host, action: Action) -> Result<Exit> {
    let (Action::Show { id } | Action::Cancel { id } | Action::Continue { id }) = &action;
    let run = match id.parse() {
        Ok(run) => run,
        Err(_) => host.all_runs().head_of_wait(id)?.id,
    };
    match action {
        Action::Show { .. } => {
            let run = host.run(run).await?;
            let replaced = host.replaced_plugins(&run).await;
            invocation.terminal.show(&to_json(&run, &replaced), || details(&run, &replaced));
        }
        Action::Cancel { .. } => {
            let outcome = host.cancel(run).await?;
            invocation.terminal.show(&outcome, || match &outcome {
                Outcome::Failed { error, .. } => format!("Run {run}: {error}."),
                _ => String::new(),
            });
        }
        Action::Continue { .. } => return Ok(show_result(invocation, host, host.carry_on(run).await)),
    }
    Ok(Exit::Done)
}

async fn list(invocation: &Invocation, host: &Host, filter: &RunFilter) -> Result<Exit> {
    let (runs, next_before) = host.all_runs().list_with_next(filter)?;
    let mut listed = Vec::new();
    for run in &runs {
        listed.push((run, host.replaced_plugins(run).await));
    }
    let as_json: Vec<_> = listed.iter().map(|(run, replaced)| to_json(run, replaced)).collect();
    invocation.terminal.show(&as_json, || {
        let header = ["RUN", "STARTED", "TENANT", "TOOL", "STATE", "WAIT", ""].map(String::from).into();
        let rows: Vec<_> =
            [header].into_iter().chain(listed.iter().map(|(run, replaced)| row(run, replaced))).collect();
        if runs.is_empty() { "No runs. A run is stored once it waits for a person.".into() } else { table(&rows) }
    });
    if let Some(last) = next_before.filter(|_| !invocation.terminal.json) {
        invocation.terminal.note(&format!("For older runs, add --before {last}"));
    }
    Ok(Exit::Done)
}

fn row(run: &StoredRun, replaced: &[String]) -> Vec<String> {
    let state = match (&run.outcome, run.open_wait()) {
        (_, Some(wait)) => format!("waiting ({})", wait.kind),
        (Some(Outcome::Failed { error, .. }), _) => format!("failed ({})", error.kind),
        _ => run.state.to_string(),
    };
    vec![
        run.id.to_string(),
        humantime::format_rfc3339_seconds(run.started_at).to_string(),
        run.tenant.to_string(),
        run.tool.clone(),
        state,
        run.open_wait().map(|wait| wait.id.clone()).unwrap_or_default(),
        if replaced.is_empty() { String::new() } else { format!("plugin replaced since: {}", replaced.join(", ")) },
    ]
}

fn details(run: &StoredRun, replaced: &[String]) -> String {
    let labels = ["Run", "Started", "Tenant", "Tool", "State"].into_iter().map(String::from);
    let mut text = table(&labels.zip(row(run, &[])).map(|(label, value)| vec![label, value]).collect::<Vec<_>>());
    for plugin in replaced {
        text.push_str(&format!(
            "The plugin {plugin} has been replaced. This run resumes on the version that it began with.\n"
        ));
    }
    text.push_str(&format!("\n{}", timeline::describe(run)));
    match (run.state, &run.outcome) {
        (RunState::Answered, _) => {
            format!("{text}\nThe answer is stored. If no host takes it up: witfold runs continue {}", run.id)
        }
        (RunState::Running, _) | (_, None) => text,
        (_, Some(outcome)) => format!("{text}\n{}", describe(outcome, &run.tenant)),
    }
}

fn to_json(run: &StoredRun, replaced: &[String]) -> Value {
    let mut shown = run.to_json();
    shown["replaced_plugins"] = json!(replaced);
    shown
}
