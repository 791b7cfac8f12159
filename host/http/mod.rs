//! The HTTP server: MCP, the JSON API and the web page. It checks who is asking, and then only translates.

mod allowance;
mod caller;
mod connections;
mod credentials;
mod jwt;
mod mcp;
mod origin;
mod public;
mod reply;
mod runs;
mod tools;

use crate::broker::Host;
use axum::Router;
use axum::routing::{any, get, post};
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// What all requests share.
struct Server {
    host: Host,
    credentials: credentials::Credentials,
    clients: mcp::Clients,
    /// A plugin that is added later must not take every host out of service at once.
    has_been_ready: AtomicBool,
    /// Set when the server begins to stop. Whatever only waits then ends.
    stopping: CancellationToken,
    /// Set when requests have had their time to finish.
    stopped: CancellationToken,
}

/// Serves `host` until `stop` resolves, and then lets the requests that are under way finish.
///
/// Every request needs a token from [`Host::create_token`], or a JWT as `[serve.jwt]` describes.
pub async fn serve(host: Host, listener: TcpListener, stop: impl Future<Output = ()>) -> io::Result<()> {
    let (credentials, clients, has_been_ready, stopping, stopped) = Default::default();
    let server = Arc::new(Server { host, credentials, clients, has_been_ready, stopping, stopped });
    connections::accept(&server, routes().with_state(server.clone()), listener, stop).await
}

/// A handler outside `public` takes a [`caller::Caller`], which only a credential can make.
fn routes() -> Router<Arc<Server>> {
    public::routes()
        .route("/mcp", any(mcp::handle))
        .route("/v1/me", get(caller::me))
        .route("/v1/sign-out", post(caller::sign_out))
        .route("/v1/tools", get(tools::list))
        .route("/v1/tools/{name}/call", post(tools::call))
        .route("/v1/plugins", get(tools::plugins))
        .route("/v1/runs", get(runs::list))
        .route("/v1/runs/{id}", get(runs::show))
        .route("/v1/runs/{id}/cancel", post(runs::cancel))
        .route("/v1/waits/{id}", get(runs::show_wait))
        .route("/v1/waits/{id}/approve", post(runs::approve))
        .route("/v1/waits/{id}/decline", post(runs::decline))
        .route("/v1/waits/{id}/resume", post(runs::resume))
        .fallback(reply::no_such_route)
        .method_not_allowed_fallback(reply::no_such_method)
}
