//! The command line. Results go to standard output; progress, logs and advice to standard error.

mod approving;
mod authoring;
mod call;
mod context;
mod doctor;
mod grant;
mod init;
mod installing;
mod key;
mod list;
mod logging;
#[cfg(feature = "telemetry")]
mod otlp;
mod prompt;
mod runs;
mod search;
mod secret;
#[cfg(feature = "server")]
mod serve;
mod tenant;
mod terminal;
mod timeline;

use crate::library::Host;
use crate::support::text::printable;
use crate::tool::{Answer, Approval, Error};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use context::ContextArgs;
use logging::{LogFormat, Logging};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::OnceLock;
use terminal::Terminal;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// Runs untrusted agent tools as WebAssembly components.
#[derive(Parser)]
#[command(name = "witfold", version, after_help = FIRST_STEPS)]
struct Arguments {
    /// The project folder, with witfold.toml and plugins/
    #[arg(long, global = true, default_value = ".", env = "WITFOLD_DIR", display_order = 100)]
    dir: PathBuf,
    /// Print JSON, for scripts
    #[arg(long, global = true, display_order = 101)]
    json: bool,
    /// The form of the log on standard error
    #[arg(long, global = true, default_value = "text", env = "WITFOLD_LOG_FORMAT", display_order = 102)]
    log_format: LogFormat,
    #[command(subcommand)]
    command: Command,
}

const FIRST_STEPS: &str = "\
Examples:
  witfold init
  witfold grant notes
  witfold call notes_add '{\"text\":\"hi\"}' --tenant acme
  witfold mcp --tenant acme
  witfold serve";

impl Arguments {
    /// Each command's help ends with its own examples.
    fn with_examples() -> clap::Command {
        Self::command().mut_subcommands(|command| {
            let own =
                include_str!("examples.txt").lines().filter(|line| line.split(' ').nth(1) == Some(command.get_name()));
            let examples = own.fold("Examples:".to_owned(), |text, line| format!("{text}\n  {line}"));
            command.after_help(examples)
        })
    }
}

#[derive(Subcommand)]
enum Command {
    /// Make witfold.toml and plugins/, and print the set-up for MCP clients
    Init,
    /// Check the project, and say how to mend what is wrong. Exits with 1 if there is a problem
    Doctor(ContextArgs),
    #[command(flatten)]
    Authoring(authoring::Command),
    #[command(flatten)]
    Installing(installing::Command),
    /// List the tools that are served
    List(list::ListArgs),
    /// Show a plugin's tools, requests and grants, or why it does not load
    Inspect(list::InspectArgs),
    /// Allow a plugin what it requests, or what the flags name
    Grant(grant::GrantArgs),
    /// Take back all of a plugin's grants, or those that the flags name
    Revoke(grant::RevokeArgs),
    /// Store, list or remove a tenant's secrets, which credentials can use
    Secret(secret::SecretArgs),
    /// List, export or delete tenants
    Tenant(tenant::TenantArgs),
    /// Change the key that the store is encrypted with
    #[command(subcommand)]
    Key(key::Action),
    /// Call a tool. Exits with 0 when done, 1 on failure, and 3 when the run waits for a person
    Call(call::CallArgs),
    #[command(flatten)]
    Search(search::Command),
    /// Serve the tools to one MCP client on standard input and output
    Mcp(ContextArgs),
    #[cfg(feature = "server")]
    #[command(flatten)]
    Serving(serve::Command),
    /// List, show or cancel the runs that waited
    Runs(runs::RunsArgs),
    /// Print a script that completes commands and flags in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Let a call that is held for approval run, or apply staged changes
    Approve(approving::ApproveArgs),
    /// List or revoke the approvals that also cover later calls
    Remembered(approving::RememberedArgs),
    /// Refuse a wait of any kind
    Decline {
        /// The wait's id
        id: String,
        /// Why, for the caller
        #[arg(long)]
        reason: Option<String>,
    },
    /// Answer a tool that suspended or asked a question
    Resume {
        /// The wait's id
        id: String,
        /// The answer as JSON, @FILE, or - for standard input
        #[arg(allow_negative_numbers = true)]
        answer: String,
    },
}

/// How a command ends.
#[derive(Clone, Copy)]
enum Exit {
    Done = 0,
    Failed = 1,
    /// The command line or the configuration is wrong.
    Misuse = 2,
    Waiting = 3,
    Signalled = 130,
}

/// What every command works with.
struct Invocation {
    dir: PathBuf,
    terminal: Terminal,
    host: OnceLock<Host>,
    /// Present if the command ends by itself when it is told to.
    stop: OnceLock<CancellationToken>,
}

impl Invocation {
    /// The host of a command that ends by itself.
    async fn host(&self) -> Result<&Host, Error> {
        let host = Host::builder(&self.dir).short_lived().open().await?;
        self.terminal.show_compiling(&host);
        Ok(self.keep(host))
    }

    async fn lasting_host(&self) -> Result<&Host, Error> {
        Ok(self.keep(Host::open(&self.dir).await?))
    }

    fn keep(&self, host: Host) -> &Host {
        if let Err(error) = host.project().check_is_set_up() {
            tracing::warn!("{error}");
        }
        self.host.get_or_init(|| host)
    }

    async fn run(&self, command: Command) -> anyhow::Result<Exit> {
        match command {
            Command::Init => init::run(self),
            Command::Doctor(context) => doctor::run(self, context).await,
            Command::Authoring(command) => authoring::run(self, command).await,
            Command::Installing(command) => installing::run(self, command).await,
            Command::List(args) => list::list(self, args).await,
            Command::Inspect(args) => list::inspect(self, args).await,
            Command::Grant(args) => grant::grant(self, args).await,
            Command::Revoke(args) => grant::revoke(self, &args),
            Command::Call(args) => call::call(self, args).await,
            Command::Search(command) => search::run(self, command).await,
            #[cfg(feature = "server")]
            Command::Serving(command) => serve::run(self, command).await,
            Command::Secret(args) => secret::run(self, args).await,
            Command::Tenant(args) => tenant::run(self, args).await,
            Command::Key(action) => key::run(self, action).await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Arguments::command(), "witfold", &mut script);
                self.terminal.print(&String::from_utf8_lossy(&script));
                Ok(Exit::Done)
            }
            Command::Runs(args) => runs::run(self, args).await,
            Command::Approve(args) => approving::approve(self, args).await,
            Command::Remembered(args) => approving::remembered(self, args).await,
            Command::Decline { id, reason } => {
                call::answer(self, &id, Answer::Decline(reason), Approval::default()).await
            }
            Command::Resume { id, answer } => {
                let answer = Answer::Resume(context::read_json(&answer, "the answer")?);
                call::answer(self, &id, answer, Approval::default()).await
            }
            Command::Mcp(context) => {
                let (context, host) = (context.build()?, self.lasting_host().await?);
                host.policy().visibility(&context, &context.toolsets)?;
                crate::mcp::serve_stdio(crate::mcp::Server::new(host.clone(), context)).await?;
                Ok(Exit::Done)
            }
        }
    }

    /// Resolves at the first signal, which then no longer cuts the command off.
    #[cfg(feature = "server")]
    fn take_over_stopping(&self) -> impl Future<Output = ()> {
        self.stop.get_or_init(CancellationToken::new).cancelled()
    }

    /// A signal stops the command, but lets resumed runs finish. A second one does not.
    async fn run_until_signalled(&self, command: Command) -> anyhow::Result<Exit> {
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let mut signalled =
            async || drop(futures::future::select(Box::pin(interrupt.recv()), Box::pin(terminate.recv())).await);
        let interrupted = async {
            signalled().await;
            if self.stop.get().inspect(|stop| stop.cancel()).is_some() {
                signalled().await;
            }
        };
        let exit = tokio::select! {
            exit = self.run(command) => exit,
            () = interrupted => Ok(Exit::Signalled),
        };
        if let Some(host) = self.host.get() {
            tokio::select! {
                () = host.shutdown() => {}
                () = signalled() => {}
            }
        }
        exit
    }
}

/// A task that blocks while its runtime shuts down panics at its next timer, which only ends it as it should.
fn silence_stopped_timers() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.payload_as_str().is_some_and(|message| message.ends_with("it is being shutdown.")) {
            report(panic);
        }
    }));
}

pub fn main() -> ExitCode {
    let Arguments { dir, json, log_format, command } =
        Arguments::from_arg_matches(&Arguments::with_examples().get_matches()).unwrap_or_else(|error| error.exit());
    // Every running call may hold files open, and the usual soft limit of 1,024 is soon reached.
    let _ = crate::platform::raise_descriptor_limit();
    let mut invocation =
        Invocation { dir, terminal: Terminal::new(json), host: OnceLock::new(), stop: OnceLock::new() };
    let exit = Logging::start(log_format).and_then(|_logging| {
        let runtime = tokio::runtime::Runtime::new()?;
        let exit = runtime.block_on(invocation.run_until_signalled(command));
        silence_stopped_timers();
        // Dropping the tasks ends any compiler. A thread that reads the terminal is not waited for.
        runtime.shutdown_timeout(std::time::Duration::from_millis(100));
        // Calls that were cut off are audited and counted before the exporters stop.
        drop(invocation.host.take());
        exit
    });
    let exit = exit.unwrap_or_else(|error| {
        invocation.terminal.note(&format!("error: {}", printable(&format!("{error:#}"))));
        Exit::Misuse
    });
    ExitCode::from(exit as u8)
}
