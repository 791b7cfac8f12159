//! Credentials for the server. Only a token's hash is kept.

use super::Store;
use super::database::{Cell, Row};
use super::runs::millis;
use crate::policy::Identity;
use crate::tool::{Result, TenantId};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::time::SystemTime;

/// One migration.
pub(super) const TABLES: &[&str] = &[
    "CREATE TABLE tokens (hash TEXT PRIMARY KEY, id TEXT NOT NULL UNIQUE, expires_at BIGINT NOT NULL, sealed BYTEA NOT NULL)",
];

/// What is known of a token, without the token itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TokenInfo {
    /// Names the token in lists. It is no secret.
    pub id: String,
    /// Whom it stands for.
    pub identity: Identity,
    /// When it was made.
    #[serde(with = "humantime_serde")]
    pub created_at: SystemTime,
    /// When it stops working.
    #[serde(with = "humantime_serde")]
    pub expires_at: Option<SystemTime>,
    /// What it is good for.
    pub purpose: TokenPurpose,
}

/// What a token is good for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TokenPurpose {
    /// Requests.
    Api,
    /// Signing in to the web page, once.
    Link,
    /// Requests from the browser that used a link.
    Session,
}

impl Store {
    pub fn add_token(&self, token: &str, info: &TokenInfo) -> Result<()> {
        let hash = hash(token);
        let sealed = Cell::Bytes(self.sealer.seal(&format!("token {hash}"), info)?);
        let row = [Cell::Text(hash), info.id.as_str().into(), info.expires_at.map_or(i64::MAX, millis).into(), sealed];
        self.database.transaction(|sql| {
            sql.execute("DELETE FROM tokens WHERE expires_at <= $1", &[now()])?;
            sql.execute("INSERT INTO tokens VALUES ($1, $2, $3, $4)", &row).map(drop)
        })
    }

    /// `None` if it is unknown, revoked or expired.
    #[cfg(feature = "server")]
    pub fn token(&self, token: &str) -> Result<Option<TokenInfo>> {
        let select = "SELECT hash, sealed FROM tokens WHERE hash = $1 AND expires_at > $2";
        self.database.read(select, &[Cell::Text(hash(token)), now()])?.pop().map(|row| self.read_token(row)).transpose()
    }

    pub fn tokens(&self) -> Result<Vec<TokenInfo>> {
        let rows = self.database.read("SELECT hash, sealed FROM tokens WHERE expires_at > $1", &[now()])?;
        rows.into_iter().map(|row| self.read_token(row)).collect()
    }

    /// Takes a token's id, or the token. Of several who try at once, one gets `true`.
    pub fn remove_token(&self, id: &str) -> Result<bool> {
        let (delete, values) = ("DELETE FROM tokens WHERE id = $1 OR hash = $2", [id.into(), Cell::Text(hash(id))]);
        Ok(self.database.transaction(|sql| sql.execute(delete, &values))? > 0)
    }

    /// Those that have expired too. One that is damaged is no tenant's, and lets nobody in.
    pub fn remove_tokens_of(&self, tenant: &TenantId) -> Result<()> {
        self.database.transaction(|sql| {
            for row in sql.query("SELECT hash, sealed FROM tokens", &[])? {
                if let Some(token) = self.read_token(row).ok().filter(|it| it.identity.tenant.as_ref() == Some(tenant))
                {
                    sql.execute("DELETE FROM tokens WHERE id = $1", &[Cell::Text(token.id)])?;
                }
            }
            Ok(())
        })
    }

    fn read_token(&self, mut row: Row) -> Result<TokenInfo> {
        self.sealer.unseal(&format!("token {}", row.text()?), &row.bytes()?)
    }
}

/// A token is 256 random bits, so a slow hash would add nothing.
fn hash(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}

fn now() -> Cell {
    millis(SystemTime::now()).into()
}
