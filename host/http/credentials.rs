//! Finds out whose a bearer token is, and remembers that for a moment.

use super::allowance::Allowance;
use super::jwt::Keys;
use super::{ServerState, origin};
use crate::library::tokens::{TOKEN_PREFIX, TRUST};
use crate::policy::Identity;
use crate::support::sweep_if_full;
use crate::tool::{ErrorKind, Result, TenantId};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A credential that was good this recently is checked again without waiting among the strangers.
const FAMILIAR_FOR: Duration = Duration::from_hours(1);
/// Beyond this many, those that are not in use are forgotten. A provider can issue JWTs without end.
const MAX_FAMILIAR: usize = 20_000;

#[derive(Default)]
pub(super) struct Credentials {
    /// The hash of the token that the program which started a private server has.
    owner: Option<[u8; 32]>,
    /// By the token's hash, so that the time of a lookup tells nothing about any token.
    known: Mutex<HashMap<[u8; 32], Arc<Holder>>>,
    allowances: Mutex<HashMap<Option<TenantId>, Arc<Allowance>>>,
    keys: Keys,
}

pub(super) struct Holder {
    pub identity: Arc<Identity>,
    pub allowance: Arc<Allowance>,
    /// It started this server, and so vouches for its requests' context as an embedding program does.
    pub is_owner: bool,
    checked_at: Instant,
}

impl Credentials {
    pub fn new(owner_token: Option<&str>) -> Self {
        Self { owner: owner_token.map(|token| Sha256::digest(token).into()), ..Self::default() }
    }

    /// Fails with `denied` for a bad credential, and with `busy` if that cannot be told just now.
    pub async fn holder(&self, server: &ServerState, token: &str) -> Result<Arc<Holder>> {
        let hash: [u8; 32] = Sha256::digest(token).into();
        let is_familiar = match self.known.lock().get(&hash) {
            Some(holder) if holder.checked_at.elapsed() < TRUST => return Ok(holder.clone()),
            holder => holder.is_some(),
        };
        let (policy, is_owner) = (server.host.policy(), self.owner == Some(hash));
        let jwt = match policy.serve.jwt.as_ref().filter(|_| !token.starts_with(TOKEN_PREFIX)) {
            Some(settings) => Some(Box::pin(self.keys.prepare(token, settings)).await?),
            None => None,
        };
        let check = || {
            let checked_at = Instant::now();
            let identity = match jwt {
                Some(jwt) => jwt.verify(origin::resources(server.address, &policy.serve)),
                None if is_owner => Ok(Identity { name: "program".into(), ..Identity::operator() }),
                None => server.host.holder_of(token),
            };
            identity.map(|identity| (identity, checked_at))
        };
        let checked = if is_familiar { check() } else { server.strangers.check(check).await };
        if is_familiar && checked.as_ref().is_err_and(|error| error.kind == ErrorKind::Denied) {
            self.forget(token);
        }
        let (identity, checked_at) = checked?;
        let terms = (policy.serve.rate, policy.largest_message());
        let (mut known, mut allowances) = (self.known.lock(), self.allowances.lock());
        let kept_for = if known.len() > MAX_FAMILIAR { TRUST } else { FAMILIAR_FOR };
        sweep_if_full(&mut known, |holder| holder.checked_at.elapsed() < kept_for);
        sweep_if_full(&mut allowances, Allowance::is_in_use);
        let allowance =
            allowances.entry(identity.tenant.clone()).or_insert_with(|| Allowance::new(terms.clone()).into());
        if allowance.terms != terms {
            *allowance = Allowance::new(terms).into();
        }
        let holder = Arc::new(Holder { identity: identity.into(), allowance: allowance.clone(), is_owner, checked_at });
        known.insert(hash, holder.clone());
        Ok(holder)
    }

    pub fn forget(&self, token: &str) {
        self.known.lock().remove::<[u8; 32]>(&Sha256::digest(token).into());
    }
}
