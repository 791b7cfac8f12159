//! `approve` and `remembered`.

use super::call::{self, show_refusal};
use super::context::read_json;
use super::terminal::table;
use super::{Exit, Invocation};
use crate::tool::{Answer, Approval, Remember, Remembered, TenantId};
use clap::{Args, Subcommand};

#[derive(Args)]
pub(super) struct ApproveArgs {
    /// The wait's id
    id: String,
    /// Run the held call with this whole input instead, as JSON, @FILE, or - for standard input
    #[arg(long, value_name = "JSON")]
    input: Option<String>,
    /// Do not apply the staged change of this file, or those in this folder. May be repeated
    #[arg(long, value_name = "PATH")]
    leave_out: Vec<String>,
    /// Also approve this tool for the rest of the run, or for a time such as 1h if the policy allows that
    #[arg(long, value_name = "run|TIME")]
    remember: Option<Remember>,
}

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(super) struct RememberedArgs {
    #[command(subcommand)]
    action: Option<Action>,
    /// Only this tenant's
    #[arg(long)]
    tenant: Option<TenantId>,
}

#[derive(Subcommand)]
enum Action {
    /// Make a remembered approval stop working, on running hosts too
    Revoke {
        /// Its id
        id: String,
    },
}

pub(super) async fn approve(invocation: &Invocation, args: ApproveArgs) -> anyhow::Result<Exit> {
    let ApproveArgs { id, input, leave_out, remember } = args;
    let input = input.map(|input| read_json(&input, "the input")).transpose()?;
    call::answer(invocation, &id, Answer::Approve, Approval { input, leave_out, remember }).await
}

pub(super) async fn remembered(invocation: &Invocation, args: RememberedArgs) -> anyhow::Result<Exit> {
    let (runs, terminal) = (invocation.host().await?.all_runs(), &invocation.terminal);
    let shown = match args.action {
        Some(Action::Revoke { id }) => {
            runs.revoke_remembered(&id).await.map(|it| terminal.show(&it, || "Revoked.".into()))
        }
        None => runs.remembered(args.tenant).await.map(|all| terminal.show(&all, || listed(&all))),
    };
    Ok(shown.map_or_else(|error| show_refusal(invocation, &error), |()| Exit::Done))
}

fn listed(all: &[Remembered]) -> String {
    let row = |Remembered { id, tenant, tool, by, run, expires_at, .. }: &Remembered| {
        let until =
            expires_at.map_or(format!("run {run} ends"), |end| humantime::format_rfc3339_seconds(end).to_string());
        vec![id.clone(), tenant.to_string(), tool.clone(), by.clone(), until]
    };
    let header = ["ID", "TENANT", "TOOL", "BY", "UNTIL"].map(String::from).into();
    let rows = Vec::from_iter([header].into_iter().chain(all.iter().map(row)));
    if all.is_empty() { "No approval is remembered.".into() } else { table(&rows) }
}
