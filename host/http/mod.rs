//! The HTTP server: MCP, the JSON API and the web page. It checks who is asking, and then only translates.

mod allowance;
mod approvals;
mod caller;
mod connections;
mod credentials;
mod files;
mod input;
mod jwt;
mod lingering;
mod mcp;
mod origin;
mod places;
mod plugins;
mod public;
mod reply;
mod routes;
mod runs;
mod strangers;
mod tools;
mod unambiguous;

use crate::library::Host;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// What all requests share.
struct ServerState {
    host: Host,
    /// Where it listens.
    address: SocketAddr,
    credentials: credentials::Credentials,
    clients: mcp::Clients,
    strangers: strangers::Strangers,
    store_health: public::StoreHealth,
    /// A plugin that is added later must not take every host out of service at once.
    has_been_ready: AtomicBool,
    /// Set when the server begins to stop. Whatever only waits then ends.
    stopping: CancellationToken,
    /// Set when requests have had their time to finish.
    stopped: CancellationToken,
}

/// Where a browser on this machine finds a server that listens at `address`.
pub(crate) fn reachable(address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() { SocketAddr::new(Ipv4Addr::LOCALHOST.into(), address.port()) } else { address }
}

/// Serves `host` until `stop` resolves, and then lets the requests that are under way finish.
///
/// Every request needs a token from [`Host::create_token`], or a JWT as `[serve.jwt]` describes.
pub async fn serve(host: Host, listener: TcpListener, stop: impl Future<Output = ()>) -> io::Result<()> {
    serve_with_owner(host, listener, None, stop).await
}

/// `owner_token` also works, for the operator, and is never stored.
pub(crate) async fn serve_with_owner(
    host: Host,
    listener: TcpListener,
    owner_token: Option<&str>,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    let (clients, store_health, has_been_ready, stopping, stopped) = Default::default();
    let strangers = strangers::Strangers::new(host.policy().serve.public_rate);
    host.note_listening(reachable(listener.local_addr()?));
    let server = Arc::new(ServerState {
        host,
        address: listener.local_addr()?,
        credentials: credentials::Credentials::new(owner_token),
        clients,
        strangers,
        store_health,
        has_been_ready,
        stopping,
        stopped,
    });
    connections::accept(&server, routes::all().with_state(server.clone()), listener, stop).await
}
