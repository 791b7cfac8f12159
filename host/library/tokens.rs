//! Makes, checks and revokes the server's tokens.

use super::Host;
use crate::policy::Identity;
use crate::store::{TokenInfo, TokenPurpose};
use crate::tool::{ErrorKind, Result};
use std::time::{Duration, SystemTime};

/// What every token begins with, so that secret scanners can find one.
pub(crate) const TOKEN_PREFIX: &str = "wft_";
/// How long a server trusts a credential before it checks again.
pub(crate) const TRUST: Duration = Duration::from_secs(1);

pub(crate) fn new_token() -> String {
    format!("{TOKEN_PREFIX}{}", hex::encode(rand::random::<[u8; 32]>()))
}

impl Host {
    /// Makes a token for the HTTP server. Only its hash is stored, so this is
    /// the one time that it can be read. The token's id is added to the identity's name.
    pub async fn create_token(&self, identity: Identity, lasts: Option<Duration>) -> Result<(String, TokenInfo)> {
        self.policy().visibility(&Default::default(), &identity.toolsets)?;
        identity.tenant.as_ref().map_or(Ok(()), |tenant| self.broker.activity_of(tenant).checker()())?;
        self.issue(identity, lasts, TokenPurpose::Api)
    }

    /// The tokens that work, oldest first.
    pub async fn tokens(&self) -> Result<Vec<TokenInfo>> {
        let mut tokens = self.broker.store.existing()?.map_or(Ok(Vec::new()), |store| store.tokens())?;
        tokens.sort_by_key(|token| token.created_at);
        Ok(tokens)
    }

    /// Takes a token or its id. Once this returns, no server accepts it.
    pub async fn revoke_token(&self, id: &str) -> Result<()> {
        if self.broker.store.existing()?.map(|store| store.remove_token(id)).transpose()? != Some(true) {
            return Err(ErrorKind::NotFound.because("there is no such token; `witfold token list` shows their ids"));
        }
        tokio::time::sleep(TRUST).await;
        Ok(())
    }

    pub(crate) fn issue(
        &self,
        mut identity: Identity,
        lasts: Option<Duration>,
        purpose: TokenPurpose,
    ) -> Result<(String, TokenInfo)> {
        let (id, created_at) = (format!("t{}", hex::encode(rand::random::<[u8; 6]>())), SystemTime::now());
        // Later times cannot be written as dates.
        let expires_at = lasts.map(|lasts| created_at + lasts.min(Duration::from_hours(24 * 365 * 1000)));
        if purpose != TokenPurpose::Link {
            identity.name = if identity.name.is_empty() { id.clone() } else { format!("{} ({id})", identity.name) };
        }
        let token = new_token();
        let info = TokenInfo { id, identity, created_at, expires_at, purpose };
        self.broker.store.open()?.add_token(&token, &info)?;
        Ok((token, info))
    }
}
