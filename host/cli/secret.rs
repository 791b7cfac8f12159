//! `secret`.

use super::call::show_refusal;
use super::{Exit, Invocation, prompt};
use crate::tool::TenantId;
use clap::{Args, Subcommand};
use serde_json::json;

#[derive(Args)]
pub(super) struct SecretArgs {
    #[command(subcommand)]
    action: Action,
    /// Whose secrets
    #[arg(long, global = true, default_value_t)]
    tenant: TenantId,
}

#[derive(Subcommand)]
enum Action {
    /// Store a secret. Its value is asked for or read from standard input, and so stays out of the shell's history
    Set {
        /// The NAME of {secret.NAME}
        name: String,
    },
    /// List the names of the secrets
    List,
    /// Forget a secret
    Remove {
        /// Its name
        name: String,
    },
}

pub(super) async fn run(invocation: &Invocation, SecretArgs { action, tenant }: SecretArgs) -> anyhow::Result<Exit> {
    let (host, terminal) = (invocation.host().await?, &invocation.terminal);
    let done = match action {
        Action::Set { name } => {
            let value = prompt::hidden(&format!("The value of {name}:"))?;
            // `echo` and editors end it with a line break, and some begin it with a byte order mark.
            let stored = host
                .set_secret(&tenant, &name, value.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']))
                .await;
            stored.map(|()| terminal.show(&json!({"set": name}), || format!("Stored {name} for {tenant}.")))
        }
        Action::List => host.secrets(&tenant).await.map(|names| terminal.show(&names, || names.join("\n"))),
        Action::Remove { name } => {
            let removed = host.remove_secret(&tenant, &name).await;
            removed.map(|()| terminal.show(&json!({"removed": name}), || format!("Removed {name} for {tenant}.")))
        }
    };
    Ok(done.map_or_else(|error| show_refusal(invocation, &error), |()| Exit::Done))
}
