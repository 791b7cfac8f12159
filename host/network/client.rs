//! Sends allowed requests over pooled connections. It follows no redirect and uses no proxy.

use super::request::Allowed;
use super::{Cause, Exchanged, Failure, Response, Secrets};
use crate::policy::{Limits, is_public};
use crate::store::LazyStore;
use crate::tool::{ErrorKind, blocking, tls_settings};
use bytes::Bytes;
use futures::future::BoxFuture;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, TRANSFER_ENCODING};
use http_body_util::{BodyExt, Full};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::{HttpConnector, dns::Name};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use std::error::Error;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::Poll;

const MAX_IDLE_PER_ORIGIN: usize = 16;

type Client = hyper_util::client::legacy::Client<HttpsConnector<HttpConnector<Resolver>>, Full<Bytes>>;

pub(crate) struct Network {
    pub store: Arc<LazyStore>,
    /// By whether private addresses are allowed. No connection passes from one pool to the other.
    clients: [OnceLock<Client>; 2],
}

impl Network {
    pub fn new(store: Arc<LazyStore>) -> Arc<Self> {
        Arc::new(Self { store, clients: Default::default() })
    }

    /// `received` counts the bytes of all of the call's responses.
    pub async fn send(&self, allowed: Allowed, limits: &Limits, received: &AtomicU64) -> Exchanged {
        let Allowed { request, url, privately, secrets } = allowed;
        let client = self.clients[usize::from(privately)].get_or_init(|| blocking(|| new_client(privately)));
        let origin = url.origin().ascii_serialization();
        let exchange = async {
            let (head, mut incoming) = client
                .request(request)
                .await
                .map_err(|error| explain(&error, error.is_connect(), &origin))?
                .into_parts();
            let mut body = Vec::new();
            while let Some(frame) = incoming.frame().await {
                let chunk = frame.map_err(|error| explain(&error, false, &origin))?.into_data().unwrap_or_default();
                if received.fetch_add(chunk.len() as u64, Relaxed) + chunk.len() as u64 > limits.http_size.as_u64() {
                    let reason = format!(
                        "the call's responses are over its limit of {}; fetch less, or raise `http_size` under [limits]",
                        limits.http_size
                    );
                    return Err(Cause::TooLarge.with(ErrorKind::Limit.because(reason)));
                }
                body.extend(chunk);
            }
            scrubbed(head, body.into(), &secrets)
        };
        tokio::time::timeout(limits.http_time, exchange).await.unwrap_or_else(|_| {
            let limit = humantime::format_duration(limits.http_time);
            let reason = format!(
                "{origin} did not finish its answer within {limit}; try again, or raise `http_time` under [limits]"
            );
            Err(Cause::Timeout.with(ErrorKind::Timeout.because(reason)))
        })
    }
}

fn scrubbed(mut head: http::response::Parts, body: Bytes, secrets: &Secrets) -> Exchanged {
    let codings = [CONTENT_ENCODING, TRANSFER_ENCODING].into_iter().flat_map(|name| head.headers.get_all(name));
    let is_coded = codings
        .into_iter()
        .any(|coding| !matches!(&*coding.as_bytes().to_ascii_lowercase(), b"" | b"identity" | b"chunked"));
    if is_coded && !secrets.is_empty() && !body.is_empty() {
        return Err(Cause::Broken.with(ErrorKind::Denied.because(
            "the server compressed its answer although it was asked not to, so the host cannot check it for the credential",
        )));
    }
    let (length, body) = (body.len(), secrets.scrub(body));
    if body.len() != length && head.headers.contains_key(CONTENT_LENGTH) {
        head.headers.insert(CONTENT_LENGTH, body.len().into());
    }
    let headers = head.headers.iter().filter(|(name, _)| !secrets.is_in_name(name.as_str()));
    let headers =
        headers.map(|(name, value)| (name.to_string(), secrets.scrub(Bytes::copy_from_slice(value.as_bytes()))));
    Ok(Response { status: head.status.as_u16(), headers: headers.collect(), body })
}

fn explain(error: &(dyn Error + 'static), is_connecting: bool, origin: &str) -> Failure {
    let root = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
    if root.is::<NotPublic>() {
        let reason = format!(
            "{origin} leads to a loopback, private or link-local address; the operator can allow that by ending its rule in `private`"
        );
        return Cause::Denied.with(ErrorKind::Denied.because(reason));
    }
    let (cause, what) =
        if is_connecting { (Cause::Unreachable, "cannot be reached") } else { (Cause::Broken, "broke off its answer") };
    cause.with(ErrorKind::ToolError.because(format!("{origin} {what}: {root}")))
}

fn new_client(allows_private: bool) -> Client {
    let mut tcp = HttpConnector::new_with_resolver(Resolver { allows_private });
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let connector = HttpsConnectorBuilder::new()
        .with_tls_config(tls_settings())
        .https_or_http()
        .enable_all_versions()
        .wrap_connector(tcp);
    let mut builder = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
    builder.pool_timer(TokioTimer::new()).pool_max_idle_per_host(MAX_IDLE_PER_ORIGIN).build(connector)
}

/// Looks a name up once, and the connection goes to the very addresses that it checked.
#[derive(Clone)]
struct Resolver {
    allows_private: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("the address is not public")]
struct NotPublic;

impl tower_service::Service<Name> for Resolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = Box<dyn Error + Send + Sync>;
    type Future = BoxFuture<'static, Result<Self::Response, Self::Error>>;

    fn poll_ready(&mut self, _: &mut std::task::Context) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let allows_private = self.allows_private;
        Box::pin(async move {
            let addresses: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            if allows_private || addresses.iter().all(|address| is_public(address.ip())) {
                Ok(addresses.into_iter())
            } else {
                Err(NotPublic.into())
            }
        })
    }
}
