//! Every route, and the steps that come before its handler.
//!
//! A handler names the types of its query and its body, and runs only once both have been read
//! whole. So a request that is not understood has no effect. Only an upload's body is read by its handler.

use super::caller::{self, Caller};
use super::input::{self, FromBody, Nothing};
use super::public::{self, RESOURCE_METADATA, Visitor};
use super::reply::{self, Handled};
use super::{ServerState, approvals, files, mcp, plugins, runs, tools};
use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::routing::{MethodFilter, on};
use serde::de::DeserializeOwned;
use std::sync::Arc;

const GET: MethodFilter = MethodFilter::GET;
const POST: MethodFilter = MethodFilter::POST;

pub(super) fn all() -> Router<Arc<ServerState>> {
    Routes(Router::new())
        .public(GET, "/", public::page)
        .public(GET, "/page/{*file}", public::page_file)
        .public(GET, "/openapi.json", public::openapi)
        .public(GET, "/healthz", public::health)
        .public(GET, "/readyz", public::readiness)
        .public(GET, RESOURCE_METADATA, public::resource_metadata)
        .public(GET, &format!("{RESOURCE_METADATA}/mcp"), public::resource_metadata)
        .public(POST, "/v1/sign-in", public::sign_in)
        .private(POST, "/mcp", mcp::post)
        .private(GET.or(MethodFilter::DELETE), "/mcp", mcp::listen_or_end)
        .private(GET, "/v1/me", caller::me)
        .private(POST, "/v1/sign-out", caller::sign_out)
        .private(GET, "/v1/tools", tools::list)
        .private(POST, "/v1/tools/{name}/call", tools::call)
        .private(GET, "/v1/plugins", plugins::list)
        .private(GET, "/v1/runs", runs::list)
        .private(GET, "/v1/runs/by-key", runs::show_by_key)
        .private(GET, "/v1/runs/{id}", runs::show)
        .private(POST, "/v1/runs/{id}/cancel", runs::cancel)
        .private(GET, "/v1/waits/{id}", runs::show_wait)
        .private(GET, "/v1/waits/{id}/options", approvals::options)
        .private(POST, "/v1/waits/{id}/approve", approvals::approve)
        .private(POST, "/v1/waits/{id}/decline", runs::decline)
        .private(POST, "/v1/waits/{id}/resume", runs::resume)
        .private(GET, "/v1/remembered", approvals::remembered)
        .private(POST, "/v1/remembered/{id}/revoke", approvals::revoke)
        .private(GET, "/v1/tenants", runs::tenants)
        .private(GET, files::ROUTE, files::get)
        .files(&format!("{}/", files::ROUTE))
        .files(&format!("{}/{{*path}}", files::ROUTE))
        .0
        .fallback(reply::no_such_route)
        .method_not_allowed_fallback(reply::no_such_method)
}

struct Routes(Router<Arc<ServerState>>);

impl Routes {
    fn files(self, path: &str) -> Self {
        let with_upload = self.streamed(MethodFilter::PUT, path, files::put);
        with_upload.private(GET, path, files::get).private(MethodFilter::DELETE, path, files::delete)
    }

    /// A route that needs a credential.
    fn private<Q, B, F>(self, methods: MethodFilter, path: &str, handler: fn(Caller, Q, B) -> F) -> Self
    where
        Q: DeserializeOwned + Send + 'static,
        B: FromBody + Send + 'static,
        F: Future<Output = Handled> + Send + 'static,
    {
        self.streamed(methods, path, move |mut caller: Caller, query: Q, body: Body| async move {
            let body = input::body(caller.receive(body).await?)?;
            handler(caller, query, body).await
        })
    }

    /// As [`Self::private`], but the body has not been read, and has no limits.
    fn streamed<Q, H, F>(self, methods: MethodFilter, path: &str, handler: H) -> Self
    where
        Q: DeserializeOwned + Send + 'static,
        H: Fn(Caller, Q, Body) -> F + Copy + Send + Sync + 'static,
        F: Future<Output = Handled> + Send + 'static,
    {
        let steps = move |State(server): State<Arc<ServerState>>, request: Request| async move {
            let (head, body) = request.into_parts();
            let caller = Caller::admit(server.clone(), head).await?;
            let (query, tenant) = (input::query(&caller.head.uri)?, caller.charged_to.clone());
            server.host.in_share_of(&tenant, handler(caller, query, body)).await
        };
        Self(self.0.route(path, on(methods, steps)))
    }

    /// A route for anyone. It takes no query.
    fn public<B, F>(self, methods: MethodFilter, path: &str, handler: fn(Visitor, B) -> F) -> Self
    where
        B: FromBody + Send + 'static,
        F: Future<Output = Handled> + Send + 'static,
    {
        let steps = move |State(server): State<Arc<ServerState>>, request: Request| async move {
            let (head, body) = request.into_parts();
            let Nothing {} = input::query(&head.uri)?;
            let body = input::body(public::receive(body).await?)?;
            handler(Visitor { server, head }, body).await
        };
        Self(self.0.route(path, on(methods, steps)))
    }
}
