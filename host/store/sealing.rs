//! Encryption at rest: XChaCha20-Poly1305, with each record bound to its place.

use super::database::{Cell, Database, damaged};
use super::{broken, unavailable};
use crate::tool::{Error, Result};
use chacha20poly1305::XChaCha20Poly1305;
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{env, fs};

const KEY_VARIABLE: &str = "WITFOLD_KEY";
const KEY_CHECK: &str = "SELECT sealed FROM key_check";
const NONCE_BYTES: usize = 24;

pub(super) struct Sealer {
    cipher: XChaCha20Poly1305,
    tag_key: [u8; 32],
}

impl Sealer {
    /// Finds the database's key. A new key is made only for a database that has never had one.
    pub fn for_database(database: &dyn Database, key_file: &Path) -> Result<Self> {
        let check = match database.read(KEY_CHECK, &[])?.pop() {
            Some(mut row) => row.bytes()?,
            None => database.transaction(|sql| {
                database.exclude_others(sql)?;
                if let Some(mut row) = sql.query(KEY_CHECK, &[])?.pop() {
                    return row.bytes();
                }
                if env::var_os(KEY_VARIABLE).is_none() && !key_file.exists() {
                    write_new_key(key_file).map_err(unavailable)?;
                }
                let check = Self::load(key_file)?.seal("key check", &())?;
                sql.execute("INSERT INTO key_check VALUES ($1)", &[Cell::Bytes(check.clone())])?;
                Ok(check)
            })?,
        };
        let sealer = Self::load(key_file)?;
        sealer.unseal::<()>("key check", &check).map_err(|_| {
            broken(format!(
                "it was encrypted with another key; set {KEY_VARIABLE} to that key, or restore .witfold/key"
            ))
        })?;
        Ok(sealer)
    }

    fn load(key_file: &Path) -> Result<Self> {
        let text = match env::var_os(KEY_VARIABLE) {
            Some(text) => text.to_string_lossy().into_owned(),
            None => read_key(key_file).map_err(|error| {
                Error::shortage(&error).unwrap_or_else(|| {
                    broken(format!(
                        "its key .witfold/key cannot be read ({error}); restore the file, or set {KEY_VARIABLE}"
                    ))
                })
            })?,
        };
        let mut key = [0; 32];
        hex::decode_to_slice(text.trim(), &mut key).map_err(|_| {
            broken(format!(
                "{KEY_VARIABLE} and .witfold/key hold 64 hexadecimal digits, as from `openssl rand -hex 32`"
            ))
        })?;
        let tag_key = Sha256::new_with_prefix("witfold tags").chain_update(key).finalize().into();
        Ok(Self { cipher: XChaCha20Poly1305::new(&key.into()), tag_key })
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

    /// The same tag for the same text, which tells nothing about the text without the key.
    pub fn tag(&self, text: &str) -> String {
        hex::encode(&Sha256::new_with_prefix(self.tag_key).chain_update(text).finalize()[..16])
    }
}

fn read_key(path: &Path) -> io::Result<String> {
    if fs::metadata(path)?.permissions().mode() & 0o077 != 0 {
        return Err(io::Error::other("other users can read it: run `chmod 600` on it"));
    }
    fs::read_to_string(path)
}

/// The key is on disk, name and all, before anything is encrypted with it.
fn write_new_key(path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{}", hex::encode(rand::random::<[u8; 32]>()))?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path)?;
    fs::File::open(folder)?.sync_all()
}
