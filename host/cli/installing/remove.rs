//! `remove`.

use super::{note_list, warn_of_waiting_runs};
use crate::authoring::{Installed, mentions};
use crate::cli::{Exit, Invocation, prompt};
use crate::policy::Project;
use anyhow::ensure;
use clap::Args;
use serde_json::json;

#[derive(Args)]
pub(in crate::cli) struct RemoveArgs {
    /// The plugin's name
    name: String,
    /// Do not ask. Needed where there is no terminal
    #[arg(long, short)]
    yes: bool,
}

pub(super) async fn run(invocation: &Invocation, project: &Project, args: RemoveArgs) -> anyhow::Result<Exit> {
    let (terminal, name) = (&invocation.terminal, args.name.as_str());
    let installed = Installed::read(project, name)?;
    let parts = [
        installed.has_file.then(|| format!("plugins/{name}.wasm")),
        installed.has_settings.then(|| format!("[plugins.{name}] in {}", Project::CONFIG)),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    ensure!(!parts.is_empty(), "there is no plugin named {name} in {}", project.dir().display());
    // Loading can take long, and is only needed where the tools' names do not give their plugin away.
    let version = if installed.policy.prefix(name).is_empty() { installed.version().await? } else { None };
    let left = mentions(&installed, &version.map(|version| installed.tool_names(&version)).unwrap_or_default());
    let waiting_runs = warn_of_waiting_runs(invocation, &installed, None).await?;
    let what = parts.join(" and ");
    if !prompt::consent(args.yes, &format!("Remove {what}?"), "removed").await? {
        terminal.show(&json!({"name": name, "status": "declined"}), || "Nothing was removed.".into());
        return Ok(Exit::Failed);
    }
    installed.remove()?;
    let removed = json!({"name": name, "status": "removed", "left": left, "waiting_runs": waiting_runs});
    terminal.show(&removed, || format!("Removed {what}."));
    note_list(invocation, "These are left for you to keep or delete:", &left);
    Ok(Exit::Done)
}
