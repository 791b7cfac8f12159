//! The routes that need no credential. None of them tells anything about a tenant or a tool.

use super::reply::{self, Reply};
use super::{Server, origin};
use crate::tool::ErrorKind;
use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use include_dir::{Dir, include_dir};
use serde::Deserialize;
use serde_json::json;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// Where RFC 9728 puts it.
pub(super) const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";

static PAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/host/http/page");
/// Trusted Types make it an error for the page to turn any text into markup.
const PAGE_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";
const MAX_SIGN_IN_BYTES: usize = 1024;
const SIGN_IN_TIME: Duration = Duration::from_secs(10);

pub(super) fn routes() -> Router<Arc<Server>> {
    Router::new()
        .route("/", get(|| asset(Path("index.html".into()))))
        .route("/page/{*file}", get(asset))
        .route("/openapi.json", get(async || ([(CONTENT_TYPE, "application/json")], include_str!("openapi.json"))))
        .route("/healthz", get(async || reply::ok(json!({"status": "ok"}))))
        .route("/readyz", get(readiness))
        .route(RESOURCE_METADATA, get(resource_metadata))
        .route(&format!("{RESOURCE_METADATA}/mcp"), get(resource_metadata))
        .route("/v1/sign-in", post(sign_in))
}

async fn asset(Path(name): Path<String>) -> Response {
    let Some(file) = PAGE.get_file(&name) else { return reply::no_such_route().await.into_response() };
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    let headers =
        [(CONTENT_TYPE, media_type), (CONTENT_SECURITY_POLICY, PAGE_POLICY), (REFERRER_POLICY, "same-origin")];
    (headers, file.contents()).into_response()
}

async fn readiness(State(server): State<Arc<Server>>) -> Reply {
    let obstacle = if server.stopping.is_cancelled() {
        "the server is stopping"
    } else if !server.has_been_ready.load(Relaxed) && !server.host.changes().loading().is_empty() {
        "plugins are compiling"
    } else if server.host.check_store().is_err() {
        "the store cannot be used; the host's log says why"
    } else {
        server.has_been_ready.store(true, Relaxed);
        return reply::ok(json!({"status": "ok"}));
    };
    Err(ErrorKind::Busy.because(obstacle).into())
}

async fn resource_metadata(State(server): State<Arc<Server>>, uri: Uri, headers: HeaderMap) -> Reply {
    let settings = &server.host.policy().serve;
    let jwt = settings.jwt.as_ref().ok_or_else(|| {
        ErrorKind::NotFound
            .because("this server has no identity provider, and takes tokens from `witfold token create`")
    })?;
    let resource = uri.path().replacen(RESOURCE_METADATA, &origin::public_url(&headers, settings), 1);
    reply::ok(json!({
        "resource": resource,
        "resource_name": "witfold",
        "authorization_servers": [jwt.issuer],
        "bearer_methods_supported": ["header"],
    }))
}

/// The page keeps the token itself and sends it as any client does. With no cookie, no other site
/// can make a browser act for its user.
async fn sign_in(State(server): State<Arc<Server>>, body: Body) -> Reply {
    #[derive(Deserialize)]
    struct Link {
        code: String,
    }
    let body = tokio::time::timeout(SIGN_IN_TIME, axum::body::to_bytes(body, MAX_SIGN_IN_BYTES)).await;
    let link = body.ok().and_then(|body| serde_json::from_slice::<Link>(&body.ok()?).ok());
    let link = link.ok_or_else(|| ErrorKind::InvalidInput.because("the body must be {\"code\": CODE}"))?;
    reply::ok(json!({"token": server.host.sign_in(&link.code)?}))
}
