//! Accepts connections, and closes them gracefully.

use super::places::{Place, Places};
use super::{ServerState, lingering, origin};
use axum::body::{Body, Bytes, HttpBody};
use axum::http::header::{CACHE_CONTROL, CONNECTION, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, Request};
use axum::response::IntoResponse;
use axum::serve::Listener;
use axum::{BoxError, Router};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, getrlimit};
use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::net::TcpListener;
use tower_service::Service;

/// For a request's headers to arrive. Load balancers commonly keep an idle connection for 60 s.
const IDLE_TIME: Duration = Duration::from_secs(75);
const MAX_HEADER_BYTES: usize = 128 << 10;
/// On top of a call's time limit, for its reply to be sent.
const STOP_MARGIN: Duration = Duration::from_secs(5);

pub(super) async fn accept(
    server: &Arc<ServerState>,
    router: Router,
    mut listener: TcpListener,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    // TLS and HTTP/2 are a proxy's job, and looking for HTTP/2 would have no time limit.
    let mut http = Builder::new(TokioExecutor::new()).http1_only();
    http.http1().timer(TokioTimer::new()).header_read_timeout(IDLE_TIME).max_buf_size(MAX_HEADER_BYTES);
    // Idle connections must not take the descriptors that calls need.
    let spare = getrlimit(Resource::Nofile).current.map_or(u64::MAX, |descriptors| descriptors / 2);
    let places = Places::new(spare.min(server.host.policy().serve.connections.get().into()) as usize);
    let open = GracefulShutdown::new();
    let accepting = async {
        loop {
            // This one outlasts errors such as running out of descriptors.
            let (stream, _) = Listener::accept(&mut listener).await;
            let _ = stream.set_nodelay(true);
            let service = Checked { server: server.clone(), router: router.clone(), place: places.take().await };
            let evicted = service.place.evicted.clone();
            let connection = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(service));
            let serving = evicted.run_until_cancelled_owned(open.watch(connection.into_owned()));
            tokio::spawn(server.stopped.clone().run_until_cancelled_owned(serving));
        }
    };
    let _stopped_at_last = server.stopped.drop_guard_ref();
    tokio::select! {
        () = accepting => {}
        () = stop => {}
    }
    drop(listener);
    server.stopping.cancel();
    server.host.stop_queueing();
    let patience = server.host.policy().longest_call() + STOP_MARGIN;
    if tokio::time::timeout(patience, open.shutdown()).await.is_err() {
        tracing::warn!("some requests had not ended after {}, and are cut off", humantime::format_duration(patience));
    }
    Ok(())
}

/// What holds for every request and every reply.
#[derive(Clone)]
struct Checked {
    server: Arc<ServerState>,
    router: Router,
    place: Arc<Place>,
}

impl<B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static> Service<Request<B>> for Checked {
    type Response = axum::response::Response;
    type Error = Infallible;
    type Future = futures::future::BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let mut request = lingering::guard(request.map(Body::new));
        let (server, place, credentials_seen) =
            (self.server.clone(), self.place.clone(), self.place.credentials_seen());
        request.extensions_mut().insert(place.clone());
        let routed =
            origin::check(request.headers(), &self.server.host.policy().serve).map(|()| self.router.call(request));
        Box::pin(async move {
            let mut response = match routed {
                Ok(handling) => handling.await?,
                Err(refusal) => refusal.into_response(),
            };
            if place.credentials_seen() == credentials_seen {
                server.strangers.pace(&mut response).await;
            }
            if place.must_make_way() {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
            response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
            Ok(response)
        })
    }
}
