//! `add`, `update` and `remove`.

mod install;
mod remove;
mod review;

use super::prompt::NoTerminal;
use super::{Exit, Invocation};
use crate::authoring::{Installed, Origin};
use crate::policy::Project;
use anyhow::{Context, ensure};
use clap::{Args, Subcommand};
use install::{Granting, Order, Purpose};
use serde_json::json;
use std::path::Path;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Install a plugin from a file, an HTTPS URL or an OCI registry, and pin it
    Add(AddArgs),
    /// Install plugins' new versions, after showing what they request beyond the old
    Update(UpdateArgs),
    /// Delete a plugin's file and its table in witfold.toml
    Remove(remove::RemoveArgs),
}

#[derive(Args)]
pub(super) struct AddArgs {
    /// A .wasm file, an https:// URL, or REGISTRY/REPOSITORY[:TAG][@sha256:DIGEST]
    source: String,
    /// The plugin's name, which its tools' names start with [default: the source's last part]
    #[arg(long)]
    name: Option<String>,
    /// Refuse a component with any other digest
    #[arg(long, value_name = "DIGEST", value_parser = digest)]
    sha256: Option<String>,
    /// Grant nothing
    #[arg(long)]
    no_grant: bool,
    /// Install it and grant what it requests, without asking. Needed where there is no terminal
    #[arg(long, short)]
    yes: bool,
}

#[derive(Args)]
pub(super) struct UpdateArgs {
    /// The plugin's name. Without it, all that have a source
    name: Option<String>,
    /// Take it from this source, now and from now on
    #[arg(long, value_name = "SOURCE", requires = "name")]
    from: Option<String>,
    /// Refuse a component with any other digest
    #[arg(long, value_name = "DIGEST", value_parser = digest, requires = "name")]
    sha256: Option<String>,
    /// Also grant what the new version requests beyond the old
    #[arg(long)]
    grant: bool,
    /// Install without asking. Grants nothing without --grant. Needed where there is no terminal
    #[arg(long, short)]
    yes: bool,
}

fn digest(text: &str) -> Result<String, &'static str> {
    let mut bytes = [0; 32];
    hex::decode_to_slice(text.strip_prefix("sha256:").unwrap_or(text), &mut bytes)
        .map_err(|_| "it is 64 hexadecimal digits")?;
    Ok(hex::encode(bytes))
}

pub(super) async fn run(invocation: &Invocation, command: Command) -> anyhow::Result<Exit> {
    let project = Project::at(&invocation.dir)?;
    match command {
        Command::Add(args) => add(invocation, &project, args).await,
        Command::Update(args) => update(invocation, &project, args).await,
        Command::Remove(args) => remove::run(invocation, &project, args).await,
    }
}

async fn add(invocation: &Invocation, project: &Project, args: AddArgs) -> anyhow::Result<Exit> {
    let origin = Origin::parse(&args.source, Path::new("."))?;
    let name = args.name.map_or_else(|| origin.default_name(), Ok)?;
    let installed = Installed::read(project, &name)?;
    let granting = match (args.no_grant, args.yes) {
        (true, _) => Granting::Nothing,
        (_, true) => Granting::Requested,
        _ => Granting::Ask,
    };
    let order = Order { purpose: Purpose::Add, origin, sha256: args.sha256.as_deref(), granting, yes: args.yes };
    Ok(tell_failure(invocation, &name, Purpose::Add, install::run(invocation, &installed, order).await))
}

/// One plugin that fails does not hold up the others.
async fn update(invocation: &Invocation, project: &Project, args: UpdateArgs) -> anyhow::Result<Exit> {
    let names = args.name.clone().map_or_else(|| Installed::with_sources(project), |name| Ok(vec![name]))?;
    if names.is_empty() {
        invocation.terminal.note("No plugin has a `source` to update from. `witfold add` records one.");
    }
    let mut worst = Exit::Done;
    for name in &names {
        let exit = tell_failure(invocation, name, Purpose::Update, update_one(invocation, project, name, &args).await);
        worst = std::cmp::max_by_key(worst, exit, |exit| *exit as u8);
    }
    Ok(worst)
}

async fn update_one(invocation: &Invocation, project: &Project, name: &str, args: &UpdateArgs) -> anyhow::Result<Exit> {
    let installed = Installed::read(project, name)?;
    ensure!(installed.has_file || installed.has_settings, "there is no such plugin; `witfold add SOURCE` installs one");
    let origin = match &args.from {
        Some(source) => Origin::parse(source, Path::new("."))?,
        None => Origin::parse(installed.source().context("it has no `source`; give one with --from")?, project.dir())?,
    };
    let granting = match (args.grant, args.yes) {
        (true, _) => Granting::Requested,
        (_, true) => Granting::Nothing,
        _ => Granting::Ask,
    };
    let order = Order { purpose: Purpose::Update, origin, sha256: args.sha256.as_deref(), granting, yes: args.yes };
    install::run(invocation, &installed, order).await
}

fn tell_failure(invocation: &Invocation, name: &str, purpose: Purpose, result: anyhow::Result<Exit>) -> Exit {
    result.unwrap_or_else(|error| {
        if invocation.terminal.json {
            invocation.terminal.print_json(&json!({"name": name, "status": "failed", "error": format!("{error:#}")}));
        }
        invocation.terminal.note(&format!("error: {name} was not {}: {error:#}", purpose.deed()));
        if error.is::<NoTerminal>() { Exit::Misuse } else { Exit::Failed }
    })
}

/// Prints nothing if there are no lines.
fn note_list(invocation: &Invocation, title: &str, lines: &[String]) {
    if !lines.is_empty() {
        invocation.terminal.note(&format!("{title}\n  {}", lines.join("\n  ")));
    }
}

/// A run resumes only on the bytes that it began with, and those are about to be shut out.
async fn warn_of_waiting_runs(
    invocation: &Invocation,
    installed: &Installed<'_>,
    next: Option<&str>,
) -> anyhow::Result<usize> {
    let count = installed.runs_waiting_outside(next).await?;
    if count > 0 {
        invocation.terminal.note(&format!(
            "Runs that wait in this plugin will fail when they are answered: {count}. To answer them first, see `witfold runs --state waiting`."
        ));
    }
    Ok(count)
}
