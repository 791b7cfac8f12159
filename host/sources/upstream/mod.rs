//! Upstream MCP servers as a source of tools. They are not sandboxed, so each tenant gets a process
//! or a connection of its own.

mod broken;
mod calls;
mod connection;
mod conversation;
mod event_stream;
mod fault;
mod greeting;
mod handler;
mod http;
mod inbox;
mod lines;
mod listing;
mod log;
mod opening;
mod parked;
mod process;
mod results;
mod schemas;
mod streamable;
mod target;
mod tool;
mod wire;

use crate::call::{Dynamic, Tool, ToolSource};
use crate::files::create_folder;
use crate::network::{Network, Secrets};
use crate::policy::{Piece, Policy, Project, ServerSettings};
use crate::support::{blocking, blocking_in_task};
use crate::tool::{Context, Error, ErrorKind, Result, TenantId};
use async_trait::async_trait;
use calls::Listener;
use connection::Connection;
use conversation::Conversation;
use lines::{Key, Line, Lines, Seat};
use listing::Listing;
use opening::Way;
use parked::Parked;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use target::Target;

const TIDY_EVERY: Duration = Duration::from_secs(1);

/// The servers that the policy names. One whose settings stay the same keeps its connections.
pub(crate) struct Upstreams {
    shared: Arc<Shared>,
    servers: Mutex<BTreeMap<String, Arc<Upstream>>>,
}

struct Shared {
    project: Project,
    network: Arc<Network>,
    parked: Parked<Conversation>,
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
            parked: Parked::new(),
            on_list_changed: Box::new(on_list_changed),
        };
        let upstreams = Arc::new(Self { shared: shared.into(), servers: Mutex::default() });
        tokio::spawn(Self::keep_tidy(Arc::downgrade(&upstreams)));
        upstreams
    }

    /// Frees what nobody needs any more, for as long as the host lives.
    async fn keep_tidy(this: Weak<Self>) {
        loop {
            tokio::time::sleep(TIDY_EVERY).await;
            let Some(this) = this.upgrade() else { return };
            let Shared { parked, network, .. } = &*this.shared;
            if parked.drop_expired() {
                // The host's own upkeep logs it if the store is away.
                let _ = blocking_in_task(|| parked.drop_ended(&*network.store.open()?)).await;
            }
            this.servers.lock().values().for_each(|server| server.lines.lock().tidy(Instant::now()));
        }
    }

    pub fn sources(&self, policy: &Arc<Policy>) -> Vec<Dynamic> {
        let mut servers = self.servers.lock();
        servers.retain(|name, server| policy.servers.get(name) == Some(&server.settings));
        let source = |(name, settings): (&String, &ServerSettings)| {
            let new = || {
                Arc::new_cyclic(|this| Upstream {
                    this: this.clone(),
                    name: name.clone(),
                    settings: settings.clone(),
                    shared: self.shared.clone(),
                    lines: Mutex::default(),
                    way: Mutex::default(),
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

    /// Closes every connection, or one tenant's own, and waits for the processes to end.
    pub async fn close(&self, tenant: Option<&TenantId>) {
        let is_wanted = |key: &Key| tenant.is_none() || key.tenant.as_ref() == tenant;
        let lines: Vec<_> =
            self.servers.lock().values().flat_map(|server| server.lines.lock().take(is_wanted)).collect();
        let connections = Vec::from_iter(lines.iter().filter_map(|line| line.connection().cloned()));
        futures::future::join_all(Vec::from_iter(connections.iter().map(|connection| connection.close()))).await;
    }
}

struct Upstream {
    this: Weak<Self>,
    name: String,
    settings: ServerSettings,
    shared: Arc<Shared>,
    lines: Mutex<Lines>,
    /// How its last connection was opened.
    way: Mutex<Option<Way>>,
}

impl Upstream {
    /// Finds a call its connection.
    async fn seat(
        &self,
        context: &Context,
        listener: &Arc<Listener>,
        time: Duration,
    ) -> Result<(Seat, Arc<Connection>)> {
        let (key, secrets) = self.key(context)?;
        let mut seat = self.lines.lock().for_call(&key, listener).ok_or_else(|| self.no_connection())?;
        if let Err(error) = self.open(&seat.line, &secrets, time).await {
            seat = self.lines.lock().any_open(&key, listener).ok_or(error)?;
        }
        self.open(&seat.line, &secrets, time).await.map(|connection| (seat, connection))
    }

    fn key(&self, context: &Context) -> Result<(Key, Secrets)> {
        let (target, secrets) = Target::of(&self.settings, context, &self.shared.network.store)?;
        Ok((Key { tenant: (!self.settings.shared).then(|| context.tenant.clone()), target }, secrets))
    }

    async fn open(&self, line: &Line, secrets: &Secrets, time: Duration) -> Result<Arc<Connection>> {
        let open = async || {
            let opened = Connection::open(self, &line.key.target, secrets, &line.calls, time);
            (opened.await.map(Arc::new), Instant::now())
        };
        line.opened.get_or_init(open).await.0.clone()
    }

    async fn listing(&self, served: &Dynamic, context: &Context) -> Result<Arc<Listing>> {
        let time = served.limits().time;
        let (key, secrets) = self.key(context)?;
        let line = self.lines.lock().for_list(&key, &context.tenant).ok_or_else(|| self.no_connection())?;
        if !line.opened.initialized() {
            self.make_workspace(&served.policy, context);
        }
        self.open(&line, &secrets, time).await?.listing(time).await
    }

    /// A process that is told its tenant may be meant to work in that tenant's workspace, which a new tenant lacks.
    fn make_workspace(&self, policy: &Policy, context: &Context) {
        let mut pieces = self.settings.templates().flat_map(|template| &template.0);
        if self.settings.command.is_some()
            && pieces.any(|piece| *piece == Piece::Tenant)
            && let Ok(workspace) = policy.roots.workspace(&context.tenant, None)
            && let Err(error) = blocking(|| create_folder(&workspace))
        {
            tracing::warn!(server = self.name, "cannot make the workspace of {}: {error}", context.tenant);
        }
    }

    fn no_connection(&self) -> Error {
        ErrorKind::Busy.because(format!(
            "the tenant's share of the connections to {} is in use; try again, or answer or cancel the runs that wait",
            self.name
        ))
    }
}

#[async_trait]
impl ToolSource for Upstream {
    async fn tools(&self, served: &Dynamic, context: &Context) -> Result<Vec<Arc<dyn Tool>>> {
        let listing = self.listing(served, context).await?;
        let server = self
            .this
            .upgrade()
            .ok_or_else(|| ErrorKind::Busy.because("the server's settings have changed; try again"))?;
        Ok(listing.tools.iter().map(|(name, spec)| tool::new(server.clone(), name.clone(), spec.clone())).collect())
    }

    async fn left_out(&self, served: &Dynamic, context: &Context) -> Vec<(String, String)> {
        self.listing(served, context).await.map(|listing| listing.left_out.clone()).unwrap_or_default()
    }
}

/// A tenant gets more of something only while it holds less than is left. So one alone can have
/// half, and there is always some for the next.
fn within_share(held: usize, held_by_all: usize, most: usize) -> bool {
    held < most.saturating_sub(held_by_all)
}

fn json_size(value: &impl serde::Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |text| text.len())
}
