//! `serve` and `token`.

use super::call::show_refusal;
use super::context::FixedArgs;
use super::terminal::table;
use super::{Exit, Invocation};
use crate::library::Host;
use crate::library::tokens::new_token;
use crate::policy::{DEFAULT_ADDRESS, FileAccess, Identity, Project, Role};
use crate::store::TokenInfo;
use crate::tool::{TenantId, WaitKind};
use anyhow::{Context, ensure};
use clap::{Args, Subcommand};
use serde_json::json;
use std::io::IsTerminal;
use std::time::{Duration, SystemTime};
use tokio::net::{TcpListener, TcpSocket};
use url::Url;

/// The default of 128 makes clients that connect all at once wait for a second.
const BACKLOG: u32 = 4096;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Serve MCP, the JSON API and the web page over HTTP
    ///
    /// Spans and metrics are sent to OTEL_EXPORTER_OTLP_ENDPOINT, if that is set.
    Serve {
        /// The address and port. With port 0, a free one is chosen
        #[arg(long, default_value = DEFAULT_ADDRESS, env = "WITFOLD_LISTEN", value_name = "ADDR")]
        listen: String,
        /// For a program that starts its own host: listens on a free loopback port whatever --listen says, prints an
        /// operator's token that is never stored, and stops when standard input closes
        #[arg(long)]
        private: bool,
    },
    /// Create, list or revoke the server's tokens
    #[command(subcommand)]
    Token(TokenAction),
}

#[derive(Subcommand)]
pub(super) enum TokenAction {
    /// Print a new token. Only its hash is stored
    Create(CreateArgs),
    /// List the tokens that work
    List {
        /// Only this tenant's
        #[arg(long)]
        tenant: Option<TenantId>,
    },
    /// Make a token stop working, on running servers too
    Revoke {
        /// The token's id, or the token
        id: String,
    },
    /// Print a new one-time link that signs the operator in to the web page
    Link {
        /// The server's address, unless `url` under [serve] gives it
        #[arg(long)]
        url: Option<Url>,
    },
}

#[derive(Args)]
pub(super) struct CreateArgs {
    /// Whose files and runs it works with
    #[arg(long, default_value_t)]
    tenant: TenantId,
    /// For an approver or an admin of every tenant
    #[arg(long, conflicts_with = "tenant")]
    all_tenants: bool,
    /// What it may do
    #[arg(long, default_value = "caller")]
    role: Role,
    /// Whose it is, for the audit log
    #[arg(long)]
    name: Option<String>,
    /// Lets a caller answer this kind of wait too. May be repeated
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    answers: Vec<WaitKind>,
    /// What it may do with the workspace's files at /v1/files, which asks for no approval
    #[arg(long, default_value_t, value_name = "ACCESS")]
    files: FileAccess,
    /// How long it works, such as 90d. Otherwise until it is revoked
    #[arg(long, value_parser = humantime::parse_duration, value_name = "TIME")]
    expires: Option<Duration>,
    #[command(flatten)]
    fixed: FixedArgs,
}

pub(super) async fn run(invocation: &Invocation, command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Serve { private: true, .. } => {
            // A warning would be lost among a program's output, and its agent would silently have no tools.
            Project::at(&invocation.dir)?.check_is_set_up()?;
            serve(invocation, "127.0.0.1:0", Some(new_token())).await
        }
        Command::Serve { listen, .. } => serve(invocation, &listen, None).await,
        Command::Token(action) => token(invocation, action).await,
    }
}

async fn serve(invocation: &Invocation, address: &str, owner_token: Option<String>) -> anyhow::Result<Exit> {
    let host = invocation.lasting_host().await?;
    let listener =
        bind(address).await.with_context(|| format!("cannot listen on {address}; choose another with --listen"))?;
    let address = listener.local_addr()?;
    if !address.ip().is_loopback() && host.policy().serve.url.as_ref().is_none_or(|url| url.scheme() != "https") {
        tracing::warn!("this server speaks plain HTTP; put it behind a proxy with TLS, and set `url` under [serve]");
    }
    // The output of a deployed server is a log that others read.
    let shows_link = address.ip().is_loopback() && host.policy().serve.url.is_none() || std::io::stdout().is_terminal();
    let url = format!("http://{}", crate::http::reachable(address));
    host.check_store()?;
    let link = shows_link.then(|| sign_in_link(host, None, &url)).transpose()?;
    let mut started = json!({"url": url, "sign_in": link});
    let link = link.as_deref().unwrap_or("run `witfold token link`");
    let mut text = format!("Listening on {url}\nMCP is at {url}/mcp\nSign in, once and within 15 minutes: {link}");
    if let Some(token) = &owner_token {
        started["token"] = json!(token);
        text.push_str(&format!("\nToken: {token}"));
    }
    invocation.terminal.show(&started, || text.clone());
    let signalled = invocation.take_over_stopping();
    let stop = async {
        tokio::select! {
            () = signalled => {}
            () = end_of_input(), if owner_token.is_some() => {}
        }
    };
    crate::http::serve_with_owner(host.clone(), listener, owner_token.as_deref(), stop).await?;
    Ok(Exit::Done)
}

/// The pipe closes however the program at its other end goes.
async fn end_of_input() {
    let _ = tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await;
}

async fn bind(address: &str) -> anyhow::Result<TcpListener> {
    let address = tokio::net::lookup_host(address).await?.next().context("it has no address")?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok(socket.listen(BACKLOG)?)
}

/// The code is in the fragment, which no proxy logs and no link preview spends.
fn sign_in_link(host: &Host, chosen: Option<Url>, otherwise: &str) -> anyhow::Result<String> {
    let url = chosen.or_else(|| host.policy().serve.url.clone());
    let origin = url.map_or(otherwise.into(), |url| url.origin().ascii_serialization());
    Ok(format!("{origin}/#sign-in={}", host.sign_in_code()?))
}

async fn token(invocation: &Invocation, action: TokenAction) -> anyhow::Result<Exit> {
    let (host, terminal) = (invocation.host().await?, &invocation.terminal);
    match action {
        TokenAction::Create(CreateArgs { tenant, all_tenants, role, name, answers, files, expires, fixed }) => {
            ensure!(!all_tenants || role > Role::Caller, "a caller's token is for one tenant; name it with --tenant");
            let (context, toolsets) = fixed.build()?;
            let tenant = (!all_tenants).then_some(tenant);
            let identity =
                Identity { context, toolsets, answers, files, ..Identity::new(name.unwrap_or_default(), tenant, role) };
            let (token, info) = host.create_token(identity, expires).await?;
            terminal.show(&json!({"token": token, "id": info.id}), || token.clone());
            if !terminal.json {
                terminal.note(&format!("It is not shown again. To end it: witfold token revoke {}", info.id));
            }
        }
        TokenAction::List { tenant } => {
            let mut tokens = host.tokens().await?;
            tokens.retain(|token| tenant.is_none() || token.identity.tenant == tenant);
            // A fixed value may be a key for some service.
            tokens
                .iter_mut()
                .flat_map(|token| token.identity.context.values_mut())
                .for_each(|value| *value = json!("…"));
            let header =
                ["ID", "TENANT", "ROLE", "FILES", "FOR", "CREATED", "EXPIRES", "NAME"].map(String::from).into();
            terminal.show(&tokens, || table(&[header].into_iter().chain(tokens.iter().map(row)).collect::<Vec<_>>()));
        }
        TokenAction::Revoke { id } => match host.revoke_token(&id).await {
            Ok(()) => terminal.show(&json!({"status": "revoked"}), || "Revoked.".into()),
            Err(error) => return Ok(show_refusal(invocation, &error)),
        },
        TokenAction::Link { url } => {
            let link = sign_in_link(host, url, &format!("http://{DEFAULT_ADDRESS}"))?;
            terminal.show(&json!({"sign_in": link}), || link.clone());
        }
    }
    Ok(Exit::Done)
}

fn row(TokenInfo { id, identity, created_at, expires_at, purpose }: &TokenInfo) -> Vec<String> {
    let date = |time: SystemTime| humantime::format_rfc3339_seconds(time).to_string();
    vec![
        id.clone(),
        identity.tenant.as_ref().map_or("(all)".into(), TenantId::to_string),
        identity.role.to_string(),
        identity.files.to_string(),
        format!("{purpose:?}").to_lowercase(),
        date(*created_at),
        expires_at.map_or("never".into(), date),
        identity.name.clone(),
    ]
}
