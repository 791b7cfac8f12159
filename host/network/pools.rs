//! Connections, pooled for the origins that were used last, and each tenant's share of them.

use crate::policy::is_public;
use crate::support::{blocking, sweep_if_full, tls_settings};
use crate::tool::TenantId;
use bytes::Bytes;
use futures::future::BoxFuture;
use http::Uri;
use http_body_util::Full;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::{HttpConnector, dns::Name};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use lru::LruCache;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::error::Error;
use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock, Weak};
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::sync::Semaphore;
use tower_service::Service;

/// A rule with a `*` allows any number of origins, and each idle connection holds a descriptor.
const MAX_ORIGINS: NonZeroUsize = NonZeroUsize::new(32).unwrap();
const MAX_IDLE_PER_ORIGIN: usize = 16;
/// A connection keeps its buffer while it is idle. A response's headers must fit in it.
const MAX_BUFFER_BYTES: usize = 128 << 10;
/// A connection that lost the race to an idle one goes on being made, outside any request's time limit.
const CONNECT_TIME: Duration = Duration::from_mins(2);
const REQUESTS_PER_TENANT: usize = 256;
/// A look-up takes one of the threads that all tenants share, and cannot be cancelled.
const LOOKUPS_PER_TENANT: usize = 16;

type Client = hyper_util::client::legacy::Client<Connector, Full<Bytes>>;
type Https = HttpsConnector<HttpConnector<Resolver>>;
type AnyError = Box<dyn Error + Send + Sync>;

pub(super) struct Pools {
    /// By whether private addresses are allowed.
    connectors: [OnceLock<Connector>; 2],
    /// By the same, and by origin. No connection passes from one pool to another.
    clients: Mutex<LruCache<(bool, String), Client>>,
    shares: Mutex<HashMap<TenantId, Weak<Share>>>,
}

struct Share {
    requests: Semaphore,
    lookups: Arc<Semaphore>,
}

tokio::task_local! {
    /// That of the request being sent, as hyper tells a resolver nothing but the name.
    static SHARE: Arc<Share>;
}

impl Pools {
    pub fn new() -> Self {
        Self { connectors: Default::default(), clients: LruCache::new(MAX_ORIGINS).into(), shares: Mutex::default() }
    }

    pub fn client(&self, origin: &str, privately: bool) -> Client {
        let connector = self.connectors[usize::from(privately)].get_or_init(|| blocking(|| Connector::new(privately)));
        let new_client = || {
            hyper_util::client::legacy::Client::builder(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .pool_max_idle_per_host(MAX_IDLE_PER_ORIGIN)
                .http1_max_buf_size(MAX_BUFFER_BYTES)
                .build(connector.clone())
        };
        self.clients.lock().get_or_insert((privately, origin.into()), new_client).clone()
    }

    /// Runs one exchange, once the tenant has room for it.
    pub async fn in_share_of<T>(&self, tenant: TenantId, exchange: impl Future<Output = T>) -> T {
        let share = self.share_of(tenant);
        let _place = share.requests.acquire().await;
        SHARE.scope(share.clone(), exchange).await
    }

    fn share_of(&self, tenant: TenantId) -> Arc<Share> {
        let mut shares = self.shares.lock();
        shares.get(&tenant).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (requests, lookups) = (Semaphore::new(REQUESTS_PER_TENANT), Semaphore::new(LOOKUPS_PER_TENANT));
            let share = Arc::new(Share { requests, lookups: lookups.into() });
            sweep_if_full(&mut shares, |share| share.strong_count() > 0);
            shares.insert(tenant, Arc::downgrade(&share));
            share
        })
    }
}

#[derive(Clone)]
pub(super) struct Connector(Https);

impl Connector {
    fn new(allows_private: bool) -> Self {
        let mut tcp = HttpConnector::new_with_resolver(Resolver { allows_private });
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let https = HttpsConnectorBuilder::new().with_tls_config(tls_settings()).https_or_http().enable_all_versions();
        Self(https.wrap_connector(tcp))
    }
}

impl Service<Uri> for Connector {
    type Response = <Https as Service<Uri>>::Response;
    type Error = AnyError;
    type Future = BoxFuture<'static, Result<Self::Response, AnyError>>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), AnyError>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let connecting = tokio::time::timeout(CONNECT_TIME, self.0.call(uri));
        Box::pin(async { connecting.await? })
    }
}

/// Looks a name up once, and the connection goes to the very addresses that it checked.
#[derive(Clone)]
pub(super) struct Resolver {
    allows_private: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("the address is not public")]
pub(super) struct NotPublic;

impl Service<Name> for Resolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = AnyError;
    type Future = BoxFuture<'static, Result<Self::Response, AnyError>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), AnyError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let allows_private = self.allows_private;
        Box::pin(async move {
            let share = SHARE.try_with(Arc::clone)?;
            let place = share.lookups.clone().acquire_owned().await?;
            let look_up = move || {
                let _until_it_ends = (share, place);
                (name.as_str(), 0).to_socket_addrs()
            };
            let addresses = tokio::task::spawn_blocking(look_up).await??;
            if allows_private || addresses.as_slice().iter().all(|address| is_public(address.ip())) {
                Ok(addresses)
            } else {
                Err(NotPublic.into())
            }
        })
    }
}
