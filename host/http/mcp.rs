//! `/mcp`: MCP's streamable HTTP transport.

use super::caller::Caller;
use super::reply::Reply;
use crate::mcp::{self, Forbidden, LastList};
use crate::policy::Identity;
use crate::tool::{ErrorKind, sweep_if_full};
use axum::body::Body;
use axum::http::{Method, Request, StatusCode};
use parking_lot::Mutex;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

const SESSION_IDLE_TIME: Duration = Duration::from_mins(10);

/// Each credential has sessions of its own, so a session's id is of no use to any other.
#[derive(Default)]
pub(super) struct Clients(Mutex<HashMap<Arc<Identity>, Client>>);

type Client = (Arc<LocalSessionManager>, LastList);

impl Clients {
    fn of(&self, identity: &Arc<Identity>) -> Client {
        let mut clients = self.0.lock();
        // Each open session holds its manager.
        sweep_if_full(&mut clients, |(sessions, _)| Arc::strong_count(sessions) > 1);
        let entry = clients.entry(identity.clone()).or_insert_with(|| {
            let mut sessions = LocalSessionManager::default();
            sessions.session_config.keep_alive = Some(SESSION_IDLE_TIME);
            (sessions.into(), LastList::default())
        });
        entry.clone()
    }
}

pub(super) async fn handle(mut caller: Caller) -> Reply {
    let (server, identity) = (caller.server.clone(), caller.identity().clone());
    if identity.tenant.is_none() {
        return Err(ErrorKind::Denied.because("MCP needs a credential for one tenant").into());
    }
    let (context, body) = (identity.context(None, Vec::new())?, mcp::without_null_arguments(caller.bytes().await?));
    let (sessions, listed) = server.clients.of(&identity);
    let may_begin_session = !caller.head.headers.contains_key("mcp-session-id") && is_handshake(&body);
    let place = may_begin_session.then(|| caller.holder.allowance.admit_session().map(Arc::new)).transpose()?;
    // A GET is a stream that only waits for news.
    let ends_with = if caller.head.method == Method::GET { &server.stopping } else { &server.stopped };
    // The name in `Host` and the size of the body have been checked already.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_max_request_body_bytes(body.len().max(1))
        .with_json_response(true)
        .with_cancellation_token(ends_with.clone());
    let (host, closing) = (server.host.clone(), server.stopping.clone());
    let new_handler = move || {
        let handler =
            mcp::Server::for_holder(host.clone(), context.clone(), identity.clone(), listed.clone(), closing.clone());
        Ok(handler.holding(place.clone()))
    };
    let (mut request, forbidden) = (Request::from_parts(caller.head, Body::from(body)), Forbidden::default());
    request.extensions_mut().insert(forbidden.clone());
    let mut response = StreamableHttpService::new(new_handler, sessions, config).handle(request).await;
    if forbidden.0.load(Relaxed) {
        *response.status_mut() = StatusCode::FORBIDDEN;
    }
    Ok(caller.share.cover(response.map(Body::new)))
}

fn is_handshake(message: &[u8]) -> bool {
    #[derive(serde::Deserialize)]
    struct Envelope {
        method: String,
    }
    serde_json::from_slice(message).is_ok_and(|Envelope { method }| method == "initialize")
}
