//! One process, or one HTTP connection, of an upstream server.

use super::calls::Calls;
use super::conversation::cancelled;
use super::log::log_lines;
use super::tool::read_spec;
use super::wire::Wire;
use super::{Shared, json_size};
use crate::network::{Secrets, host_client};
use crate::policy::{Piece, ServerSettings, Template};
use crate::store::LazyStore;
use crate::support::blocking;
use crate::support::text::{clipped, one_line};
use crate::tool::{Context, Error, ErrorKind, Result, ToolSpec};
use anyhow::Context as _;
use bytesize::ByteSize;
use rmcp::model::{
    ClientConfig, ElicitRequestParams, ElicitResult, Implementation, PaginatedRequestParams, ProtocolVersion,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, NotificationContext, RequestContext, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{ClientCacheConfig, ClientHandler, ErrorData, Peer, RoleClient};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::sync::Mutex;

/// Of one message, and of all the pages of a list together.
pub(super) const MAX_MESSAGE_SIZE: ByteSize = ByteSize::mib(16);
const MAX_TOOLS: usize = 10_000;
const MAX_PAGES: usize = 1000;
/// For servers that do not say when their tools change.
const LIST_AGE: Duration = Duration::from_mins(1);
/// Variables that a process needs and that may well stand in its results.
const NOT_SECRET: [&str; 6] = ["PATH", "HOME", "USER", "LANG", "TMPDIR", "TZ"];
/// A value that is written out is a credential if its name holds one of these words.
const SECRET_WORDS: [&str; 6] = ["authorization", "cookie", "key", "password", "secret", "token"];

/// Each tool's name upstream, and its spec here.
type Specs = Arc<Vec<(String, ToolSpec)>>;

/// A server's settings with one caller's values filled in.
#[derive(Clone, PartialEq)]
pub(super) enum Target {
    Process { program: String, args: Vec<String>, env: Vec<(String, String)> },
    Http { url: String, headers: Vec<(String, String)> },
}

impl Target {
    pub fn of(settings: &ServerSettings, context: &Context, store: &LazyStore) -> Result<(Self, Secrets)> {
        let mut secrets = Secrets::default();
        let mut fill = |template: &Template| {
            let is_plain = template.0.iter().all(|piece| match piece {
                Piece::Env(name) => NOT_SECRET.contains(&name.as_str()),
                piece => matches!(piece, Piece::Text(_) | Piece::Tenant),
            });
            if is_plain {
                Secrets::default().fill(template, context, store)
            } else {
                secrets.fill(template, context, store)
            }
        };
        let args = settings.args.iter().map(&mut fill).collect::<Result<_>>()?;
        let named = settings.env.iter().chain(&settings.headers).map(|(name, value)| Ok((name.clone(), fill(value)?)));
        let named = named.collect::<Result<_>>()?;
        for (name, value) in settings.env.iter().chain(&settings.headers) {
            if SECRET_WORDS.iter().any(|word| name.to_lowercase().contains(word)) {
                secrets.add_literal(value);
            }
        }
        let target = match &settings.url {
            Some(url) => Self::Http { url: url.to_string(), headers: named },
            None => Self::Process { program: settings.command.clone().unwrap_or_default(), args, env: named },
        };
        Ok((target, secrets))
    }
}

pub(super) struct Connection {
    name: String,
    pub peer: Peer<RoleClient>,
    pub secrets: Secrets,
    handler: Arc<Handler>,
    running: Mutex<RunningService<RoleClient, Arc<Handler>>>,
    specs: Mutex<Option<(Instant, Result<Specs>)>>,
    is_broken: AtomicBool,
}

impl Connection {
    pub async fn open(
        name: &str,
        target: &Target,
        secrets: Secrets,
        calls: &Arc<Calls>,
        shared: &Arc<Shared>,
        time: Duration,
    ) -> Result<Self> {
        let handler = Arc::new(Handler { calls: calls.clone(), list_changed: false.into(), shared: shared.clone() });
        let lifecycle =
            ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::V_2026_07_28], legacy_version: None };
        let max_bytes = MAX_MESSAGE_SIZE.as_u64() as usize;
        let connecting = async {
            anyhow::Ok(match target {
                Target::Process { program, args, env } => {
                    let mut command = tokio::process::Command::new(find_program(program, shared));
                    command
                        .args(args)
                        .env_clear()
                        .envs(env.iter().cloned())
                        .current_dir(shared.project.dir())
                        .kill_on_drop(true);
                    let (process, stderr) = TokioChildProcess::builder(command)
                        .stderr(Stdio::piped())
                        .max_line_length(max_bytes)
                        .spawn()
                        // Any tenant may read this, so it leaves out the host's folders.
                        .with_context(|| {
                            format!("cannot start {:?}", std::path::Path::new(program).file_name().unwrap_or_default())
                        })?;
                    stderr.map(|stderr| tokio::spawn(log_lines(name.into(), stderr, secrets.clone())));
                    handler.clone().serve_with_lifecycle(Wire::new(process, calls.clone()), lifecycle).await?
                }
                Target::Http { url, headers } => {
                    let client = blocking(host_client).redirect(reqwest::redirect::Policy::none());
                    let headers = headers
                        .iter()
                        .map(|(name, value)| Ok((name.parse()?, value.parse()?)))
                        .collect::<anyhow::Result<_>>()?;
                    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                        .custom_headers(headers)
                        .max_json_response_size(max_bytes)
                        .max_sse_event_size(max_bytes);
                    let transport = StreamableHttpClientTransport::with_client(client.build()?, config);
                    handler.clone().serve_with_lifecycle(Wire::new(transport, calls.clone()), lifecycle).await?
                }
            })
        };
        let running = tokio::time::timeout(time, connecting)
            .await
            .unwrap_or_else(|_| Err(anyhow::anyhow!("it did not answer in time")));
        let running = running.map_err(|error| unavailable(name, secrets.scrub_text(format!("{error:#}"))))?;
        // The list is kept here, and once is enough.
        running.peer().set_response_cache_config(ClientCacheConfig::disabled()).await;
        Ok(Self {
            name: name.into(),
            peer: running.peer().clone(),
            running: running.into(),
            specs: Mutex::default(),
            is_broken: false.into(),
            secrets,
            handler,
        })
    }

    pub fn is_open(&self) -> bool {
        !self.peer.is_transport_closed() && !self.is_broken.load(Relaxed)
    }

    /// The next call makes a new connection.
    pub fn mark_broken(&self) {
        self.is_broken.store(true, Relaxed);
    }

    pub async fn close(&self) {
        let _ = self.running.lock().await.close_with_timeout(Duration::from_secs(5)).await;
    }

    pub async fn specs(&self, time: Duration) -> Result<Specs> {
        let mut specs = self.specs.lock().await;
        specs
            .take_if(|(listed_at, _)| self.handler.list_changed.swap(false, Relaxed) || listed_at.elapsed() > LIST_AGE);
        if let Some((_, specs)) = &*specs {
            return specs.clone();
        }
        let listed = tokio::time::timeout(time, self.list_tools()).await.map_err(|error| error.to_string());
        let listed = listed.and_then(|listed| listed.map_err(|error| error.to_string())).map_err(|why| {
            self.mark_broken();
            unavailable(&self.name, self.secrets.scrub_text(format!("it did not list its tools: {why}")))
        })?;
        let too_long = || {
            ErrorKind::Limit.because(format!(
                "the server {} lists more than {MAX_TOOLS} tools, {MAX_PAGES} pages or {MAX_MESSAGE_SIZE}; have it serve fewer",
                self.name
            ))
        };
        let read = listed.map(|tools| blocking(|| self.read_specs(tools))).ok_or_else(too_long);
        specs.insert((Instant::now(), read)).1.clone()
    }

    /// `None` if the list is too long.
    async fn list_tools(&self) -> Result<Option<Vec<rmcp::model::Tool>>, rmcp::ServiceError> {
        let (mut tools, mut bytes, mut params) = (Vec::new(), 0, PaginatedRequestParams::default());
        for _ in 0..MAX_PAGES {
            let page = self.peer.list_tools(Some(params.clone())).await?;
            bytes += json_size(&page.tools) as u64;
            tools.extend(page.tools);
            params.cursor = page.next_cursor;
            if tools.len() > MAX_TOOLS || bytes > MAX_MESSAGE_SIZE.as_u64() {
                break;
            } else if params.cursor.is_none() {
                return Ok(Some(tools));
            }
        }
        Ok(None)
    }

    /// A tool that cannot be served is logged, and does not take the others with it.
    fn read_specs(&self, tools: Vec<rmcp::model::Tool>) -> Specs {
        let (mut specs, mut faults) = (Vec::new(), Vec::new());
        for tool in tools {
            match read_spec(&tool, &self.secrets) {
                Ok(spec) => specs.push((tool.name.into_owned(), spec)),
                Err(error) => faults.push(error.message),
            }
        }
        if !faults.is_empty() {
            let why = one_line(&clipped(&faults.join("; "), 4000)).to_string();
            tracing::warn!(server = self.name, "{} of its tools are not served: {why}", faults.len());
        }
        specs.into()
    }
}

fn unavailable(server: &str, why: String) -> Error {
    ErrorKind::Busy.because(format!(
        "the server {server} is not available: {}; check [servers.{server}] and the log",
        clipped(&why, 500)
    ))
}

/// The process gets no `PATH` unless it is given one, so the host's own finds the program.
fn find_program(program: &str, shared: &Shared) -> PathBuf {
    if program.contains('/') {
        return shared.project.dir().join(program);
    }
    let folders = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&folders)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
        .unwrap_or_else(|| program.into())
}

struct Handler {
    calls: Arc<Calls>,
    list_changed: AtomicBool,
    shared: Arc<Shared>,
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let capabilities = rmcp::model::ClientCapabilities::builder().enable_elicitation().build();
        ClientConfig::new(capabilities, Implementation::new("witfold", env!("CARGO_PKG_VERSION")))
    }

    async fn create_elicitation(
        &self,
        question: ElicitRequestParams,
        mut context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let Some(candidates) = context.extensions.remove() else { return Ok(cancelled()) };
        // The server may take its question back.
        Ok(context.ct.run_until_cancelled(self.calls.put(question, candidates)).await.unwrap_or_else(cancelled))
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.list_changed.store(true, Relaxed);
        (self.shared.on_list_changed)();
    }
}
