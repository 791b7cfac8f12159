//! `tenant`.

use super::call::show_refusal;
use super::terminal::table;
use super::{Exit, Invocation, prompt};
use crate::library::{Exported, Host};
use crate::store::TenantInfo;
use crate::tool::{Error, TenantId};
use anyhow::{Context, ensure};
use clap::{Args, Subcommand};
use serde_json::json;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

#[derive(Args)]
pub(super) struct TenantArgs {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// List the tenants of which the project has anything
    List,
    /// Write a tenant's files, runs, memories and indexed content into a tar archive, unencrypted
    Export {
        /// The tenant
        id: TenantId,
        /// A new file, or - for standard output
        file: PathBuf,
    },
    /// Stop a tenant's calls on every host, and remove its files, runs, memories, indexes, secrets and tokens
    Delete {
        /// The tenant
        id: TenantId,
        /// Do not ask. Needed where there is no terminal
        #[arg(long, short)]
        yes: bool,
    },
}

pub(super) async fn run(invocation: &Invocation, TenantArgs { action }: TenantArgs) -> anyhow::Result<Exit> {
    let host = invocation.host().await?;
    let ended = match action.unwrap_or(Action::List) {
        Action::List => list(invocation, host).await,
        Action::Export { id, file } => export(invocation, host, &id, &file).await,
        Action::Delete { id, yes } => delete(invocation, host, &id, yes).await,
    };
    ended.or_else(|error| error.downcast::<Error>().map(|refusal| show_refusal(invocation, &refusal)))
}

async fn list(invocation: &Invocation, host: &Host) -> anyhow::Result<Exit> {
    let tenants = host.tenants().await?;
    invocation.terminal.show(&tenants, || if tenants.is_empty() { "No tenants.".into() } else { as_table(&tenants) });
    Ok(Exit::Done)
}

fn as_table(tenants: &[TenantInfo]) -> String {
    let heading = ["TENANT", "FILES", "RUNS", "OPEN", "MEMORIES", "SECRETS", "TOKENS"].map(String::from).to_vec();
    let row = |it: &TenantInfo| {
        let mut row = vec![it.id.to_string(), if it.has_files { "yes" } else { "no" }.into()];
        row.extend([it.runs, it.open_runs, it.memories, it.secrets, it.tokens].map(|count| count.to_string()));
        row.extend(it.is_being_deleted.then(|| "being deleted".into()));
        row
    };
    table(&Vec::from_iter([heading].into_iter().chain(tenants.iter().map(row))))
}

async fn export(invocation: &Invocation, host: &Host, id: &TenantId, file: &Path) -> anyhow::Result<Exit> {
    let terminal = &invocation.terminal;
    host.known_tenant(id)?;
    let exported = if file == Path::new("-") {
        ensure!(!io::stdout().is_terminal(), "an archive is not for the terminal; name a file, or use a pipe");
        export_to(host, id, io::stdout()).await?
    } else {
        let unwritable = || format!("cannot write {}", file.display());
        ensure!(!file.exists(), "{} exists already; name a new file", file.display());
        // Only its owner can read it, and it gets its name once it is whole.
        let folder = std::path::absolute(file).with_context(unwritable)?.with_file_name("");
        let draft = tempfile::Builder::new().prefix("export-").suffix(".partial").tempfile_in(folder);
        let draft = draft.with_context(unwritable)?;
        let exported = export_to(host, id, draft.as_file().try_clone()?).await?;
        draft.as_file().sync_all().with_context(unwritable)?;
        draft.persist_noclobber(file).with_context(unwritable)?;
        let (files, runs, memories) = (exported.files, exported.runs, exported.memories);
        terminal.show(&exported, || {
            format!("Exported {id} to {}. Files: {files}, runs: {runs}, memories: {memories}.", file.display())
        });
        exported
    };
    if exported.omissions.is_empty() {
        return Ok(Exit::Done);
    }
    let rows = Vec::from_iter(exported.omissions.into_iter().map(|it| vec![it.path, it.reason]));
    terminal.note(&format!("The archive lacks these, or has them in part:\n{}", table(&rows).trim_end()));
    Ok(Exit::Failed)
}

/// In a task of its own, so that a signal ends the command while a write blocks.
async fn export_to(host: &Host, id: &TenantId, out: impl Write + Send + 'static) -> anyhow::Result<Exported> {
    let (host, id) = (host.clone(), id.clone());
    Ok(tokio::spawn(async move { host.export_tenant(&id, BufWriter::new(out)).await }).await??)
}

async fn delete(invocation: &Invocation, host: &Host, id: &TenantId, yes: bool) -> anyhow::Result<Exit> {
    let (terminal, known) = (&invocation.terminal, host.known_tenant(id)?);
    if !yes {
        let folders = host.policy().roots.folders_of(id).into_iter().filter(|it| it.kept_because.is_none());
        let folders = folders.map(|it| format!("\nwith all in {}", it.folder.path().components().as_path().display()));
        terminal.note(&format!("{}{}", as_table(&[known]).trim_end(), String::from_iter(folders)));
    }
    if !prompt::consent(yes, &format!("Delete {id} for good?"), "deleted").await? {
        terminal.show(&json!({"tenant": id, "status": "declined"}), || "Nothing was deleted.".into());
        return Ok(Exit::Failed);
    }
    let kept = host.delete_tenant(id).await?;
    terminal.show(&json!({"tenant": id, "status": "deleted", "kept": kept}), || {
        let kept = kept.iter().map(|it| format!("\n{} is left for you, as {}.", it.path.display(), it.reason));
        format!("Deleted {id}. The audit log keeps its lines.{}", String::from_iter(kept))
    });
    Ok(Exit::Done)
}
