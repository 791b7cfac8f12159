//! Upstream MCP servers as a source of tools. They are not sandboxed, so each tenant gets a process
//! or a connection of its own.

mod connection;
mod conversation;
mod tool;

use crate::call::{Dynamic, Tool, ToolSource};
use crate::network::Network;
use crate::policy::{Policy, Project, ServerSettings};
use crate::tool::{Context, ErrorKind, Result, TenantId};
use async_trait::async_trait;
use connection::{Connection, Target};
use conversation::Conversations;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// For each server. Beyond this, the one that has been idle longest is closed.
const MAX_CONNECTIONS: usize = 64;
/// A server that fails at once is not started again for every call.
const RESTART_PAUSE: Duration = Duration::from_secs(1);

/// The servers that the policy names. One whose settings stay the same keeps its connections.
pub(crate) struct Upstreams {
    shared: Arc<Shared>,
    servers: Mutex<BTreeMap<String, Arc<Server>>>,
}

struct Shared {
    project: Project,
    network: Arc<Network>,
    conversations: Conversations,
    on_list_changed: Box<dyn Fn() + Send + Sync>,
}

impl Upstreams {
    pub fn new(
        project: &Project,
        network: Arc<Network>,
        on_list_changed: impl Fn() + Send + Sync + 'static,
    ) -> Arc<Self> {
        let shared = Shared {
            project: project.clone(),
            network,
            conversations: Conversations::default(),
            on_list_changed: Box::new(on_list_changed),
        };
        Arc::new(Self { shared: shared.into(), servers: Mutex::default() })
    }

    pub fn sources(&self, policy: &Arc<Policy>) -> Vec<Dynamic> {
        let mut servers = self.servers.lock();
        servers.retain(|name, server| policy.servers.get(name) == Some(&server.settings));
        let source = |(name, settings): (&String, &ServerSettings)| {
            let new = || {
                Arc::new_cyclic(|this| Server {
                    this: this.clone(),
                    name: name.clone(),
                    settings: settings.clone(),
                    shared: self.shared.clone(),
                    lines: Mutex::default(),
                })
            };
            Dynamic {
                name: name.clone(),
                source: servers.entry(name.clone()).or_insert_with(new).clone(),
                plugin: None,
                policy: policy.clone(),
            }
        };
        policy.servers.iter().map(source).collect()
    }

    /// Closes every connection, and waits for the processes to end.
    pub async fn close(&self) {
        let lines: Vec<_> =
            self.servers.lock().values().flat_map(|server| std::mem::take(&mut *server.lines.lock())).collect();
        let close = async |line: Arc<Line>| {
            if let Some(Ok(connection)) = line.state.lock().await.connection.take() {
                connection.close().await;
            }
        };
        futures::future::join_all(lines.into_iter().map(close)).await;
    }
}

struct Server {
    this: Weak<Self>,
    name: String,
    settings: ServerSettings,
    shared: Arc<Shared>,
    /// The one used last comes last.
    lines: Mutex<Vec<Arc<Line>>>,
}

/// The place of one connection, which is made anew whenever it has died.
struct Line {
    /// `None` for a shared server.
    tenant: Option<TenantId>,
    target: Target,
    state: tokio::sync::Mutex<LineState>,
}

#[derive(Default)]
struct LineState {
    connection: Option<Result<Arc<Connection>>>,
    tried_at: Option<Instant>,
}

impl Server {
    async fn connection(&self, context: &Context, time: Duration) -> Result<Arc<Connection>> {
        let (target, secrets) = Target::of(&self.settings, context, &self.shared.network.store)?;
        let line = self.line((!self.settings.shared).then(|| context.tenant.clone()), target)?;
        let mut state = line.state.lock().await;
        match &state.connection {
            Some(Ok(connection)) if connection.is_open() => return Ok(connection.clone()),
            Some(Err(error)) if state.tried_at.is_some_and(|at| at.elapsed() < RESTART_PAUSE) => {
                return Err(error.clone());
            }
            _ => {}
        }
        let opened = Connection::open(&self.name, &line.target, secrets, &self.shared, time).await;
        state.tried_at = Some(Instant::now());
        state.connection.insert(opened.map(Arc::new)).clone()
    }

    fn line(&self, tenant: Option<TenantId>, target: Target) -> Result<Arc<Line>> {
        let mut lines = self.lines.lock();
        let known = lines
            .iter()
            .position(|line| line.tenant == tenant && line.target == target)
            .map(|index| lines.remove(index));
        if known.is_none() && lines.len() >= MAX_CONNECTIONS {
            let is_idle = |line: &Arc<Line>| {
                let in_use = |state: &LineState| matches!(&state.connection, Some(Ok(connection)) if Arc::strong_count(connection) > 1);
                line.state.try_lock().is_ok_and(|state| !in_use(&state))
            };
            let idle = lines.iter().position(is_idle);
            lines.remove(idle.ok_or_else(|| {
                ErrorKind::Busy
                    .because(format!("all {MAX_CONNECTIONS} connections to {} are in use; try again", self.name))
            })?);
        }
        let line = known.unwrap_or_else(|| Arc::new(Line { tenant, target, state: Default::default() }));
        lines.push(line.clone());
        Ok(line)
    }
}

#[async_trait]
impl ToolSource for Server {
    async fn tools(&self, served: &Dynamic, context: &Context) -> Result<Vec<Arc<dyn Tool>>> {
        let time = served.limits().time;
        let specs = self.connection(context, time).await?.specs(time).await?;
        let server = self
            .this
            .upgrade()
            .ok_or_else(|| ErrorKind::Busy.because("the server's settings have changed; try again"))?;
        Ok(specs.iter().map(|(name, spec)| tool::new(server.clone(), name.clone(), spec.clone())).collect())
    }
}
