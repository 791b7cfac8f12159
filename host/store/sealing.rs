//! Encryption at rest: XChaCha20-Poly1305, with each record bound to its place.

use super::broken;
use super::database::{Cell, Database, Row, Sql, damaged};
use super::key::{Key, KeyHolder};
use super::workspace::upgrade_memories;
use crate::tool::Result;
use chacha20poly1305::XChaCha20Poly1305;
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

/// The record that tells the right key, and holds the key of the tags. In format 4 it holds nothing.
const KEY_CHECK: &str = "key check";
const SELECT_CHECK: &str = "SELECT sealed FROM key_check";
const NONCE_BYTES: usize = 24;
const MAC_BYTES: usize = 16;

pub(super) struct Sealer {
    cipher: XChaCha20Poly1305,
    /// It outlasts a change of the key, as no tag can be made again without its text.
    tag_key: Key,
}

impl Sealer {
    /// Finds the database's key. A new key is made only for a database that has never had one.
    pub fn for_database(database: &dyn Database, keys: &KeyHolder) -> Result<Self> {
        // `None` for one of format 4, which must be stored anew.
        let find = |mut row: Row| {
            let check = row.bytes()?;
            keys.find(|key| Self::for_check(key, &check))
                .map(|(sealer, is_current)| (sealer, is_current.then_some(check)))
        };
        let (sealer, check) = match database.read(SELECT_CHECK, &[])?.pop().map(find).transpose()? {
            Some((sealer, Some(check))) => (sealer, check),
            _ => database.transaction(|sql| {
                database.exclude_others(sql)?;
                let sealer = match sql.query(SELECT_CHECK, &[])?.pop().map(find).transpose()? {
                    Some((sealer, Some(check))) => return Ok((sealer, check)),
                    Some((sealer, None)) => upgrade_memories(sql, &sealer).map(|()| sealer)?,
                    None => Self::new(&keys.first()?, rand::random()),
                };
                sealer.store_check(sql).map(|check| (sealer, check))
            })?,
        };
        database.expect_key(check);
        Ok(sealer)
    }

    fn new(key: &Key, tag_key: Key) -> Self {
        Self { cipher: XChaCha20Poly1305::new(&(*key).into()), tag_key }
    }

    /// `None` for the wrong key. Also tells whether the check has today's form.
    fn for_check(key: &Key, check: &[u8]) -> Option<(Self, bool)> {
        let of_format_4 = Self::new(key, Sha256::new_with_prefix("witfold tags").chain_update(key).finalize().into());
        let stored: Option<Key> = of_format_4.unseal(KEY_CHECK, check).ok()?;
        Some(stored.map_or((of_format_4, false), |tag_key| (Self::new(key, tag_key), true)))
    }

    pub fn with_key(&self, key: &Key) -> Self {
        Self::new(key, self.tag_key)
    }

    /// Makes this one's key the database's, and returns the record.
    pub fn store_check(&self, sql: &mut dyn Sql) -> Result<Vec<u8>> {
        let check = self.seal(KEY_CHECK, &self.tag_key)?;
        sql.execute("DELETE FROM key_check", &[])?;
        sql.execute("INSERT INTO key_check VALUES ($1)", &[Cell::Bytes(check.clone())]).map(|_| check)
    }

    pub fn seal(&self, place: &str, value: &impl Serialize) -> Result<Vec<u8>> {
        self.seal_bytes(place, &rmp_serde::to_vec_named(value).map_err(broken)?)
    }

    pub fn seal_bytes(&self, place: &str, plain: &[u8]) -> Result<Vec<u8>> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let payload = Payload { msg: plain, aad: place.as_bytes() };
        let mut sealed = self.cipher.encrypt(&nonce.into(), payload).map_err(broken)?;
        sealed.extend(nonce);
        Ok(sealed)
    }

    pub fn unseal<T: DeserializeOwned>(&self, place: &str, sealed: &[u8]) -> Result<T> {
        self.open(place, sealed).and_then(|plain| rmp_serde::from_slice(&plain).ok()).ok_or_else(damaged)
    }

    /// `None` if the bytes have been changed, or are from another place.
    pub fn open(&self, place: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        let (msg, nonce) = sealed.split_last_chunk::<NONCE_BYTES>()?;
        self.cipher.decrypt(&(*nonce).into(), Payload { msg, aad: place.as_bytes() }).ok()
    }

    /// For a record whose place is not known, which therefore cannot be checked. A stream cipher undoes itself.
    pub fn open_unchecked(&self, sealed: &[u8]) -> Option<Vec<u8>> {
        let (rest, nonce) = sealed.split_last_chunk::<NONCE_BYTES>()?;
        let (encrypted, _) = rest.split_last_chunk::<MAC_BYTES>()?;
        let mut plain = self.cipher.encrypt(&(*nonce).into(), encrypted).ok()?;
        plain.truncate(encrypted.len());
        Some(plain)
    }

    /// The same tag for the same text, which tells nothing about the text without the key.
    pub fn tag(&self, text: &str) -> String {
        hex::encode(&Sha256::new_with_prefix(self.tag_key).chain_update(text).finalize()[..16])
    }
}
