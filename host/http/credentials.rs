//! Finds out whose a bearer token is, and remembers that for a moment.

use super::allowance::Allowance;
use super::jwt::Keys;
use crate::broker::Host;
use crate::broker::tokens::{TOKEN_PREFIX, TRUST};
use crate::policy::Identity;
use crate::tool::{ErrorKind, Result, TenantId, sweep_if_full};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

#[derive(Default)]
pub(super) struct Credentials {
    /// By the token's hash, so that the time of a lookup tells nothing about any token.
    known: Mutex<HashMap<[u8; 32], Arc<Holder>>>,
    allowances: Mutex<HashMap<Option<TenantId>, Arc<Allowance>>>,
    keys: Keys,
}

pub(super) struct Holder {
    pub identity: Arc<Identity>,
    pub allowance: Arc<Allowance>,
    checked_at: Instant,
}

impl Credentials {
    /// Fails with `denied` for a bad credential, and with `busy` if that cannot be told just now.
    pub async fn holder(&self, host: &Host, token: &str) -> Result<Arc<Holder>> {
        let (hash, is_trusted) = (Sha256::digest(token).into(), |it: &Holder| it.checked_at.elapsed() < TRUST);
        if let Some(holder) = self.known.lock().get(&hash).filter(|holder| is_trusted(holder)) {
            return Ok(holder.clone());
        }
        let (policy, checked_at) = (host.policy(), Instant::now());
        let identity = match policy.serve.jwt.as_ref().filter(|_| !token.starts_with(TOKEN_PREFIX)) {
            Some(settings) => Box::pin(self.keys.identify(token, settings)).await?,
            None => host.holder_of(token)?.ok_or_else(|| {
                ErrorKind::Denied.because("the token is unknown, revoked or expired; `witfold token create` makes one")
            })?,
        };
        let terms = (policy.serve.rate, policy.largest_message());
        let (mut known, mut allowances) = (self.known.lock(), self.allowances.lock());
        sweep_if_full(&mut known, |holder| is_trusted(holder));
        sweep_if_full(&mut allowances, Allowance::is_in_use);
        let allowance = allowances.entry(identity.tenant.clone()).or_insert_with(|| Allowance::new(terms).into());
        if allowance.terms != terms {
            *allowance = Allowance::new(terms).into();
        }
        let holder = Arc::new(Holder { identity: identity.into(), allowance: allowance.clone(), checked_at });
        known.insert(hash, holder.clone());
        Ok(holder)
    }

    pub fn forget(&self, token: &str) {
        self.known.lock().remove::<[u8; 32]>(&Sha256::digest(token).into());
    }
}
