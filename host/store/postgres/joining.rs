//! Keeps a change of the key apart from every other host's connections, also those that are made during or after it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tokio_postgres::{Client, Error};

pub(super) const KEY_HAS_CHANGED: &str = "its key has been changed since this host started; restart the host";
/// One row for each host that has a connection to this schema.
pub(super) const HOSTS: &str = "SELECT DISTINCT objid::bigint FROM pg_locks
    WHERE locktype = 'advisory' AND objsubid = 2 AND classid = hashtext('witfold hosts ' || current_schema())::oid
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";

/// Counts a connection as this host's, and then waits for any transaction that excludes others.
/// So such a one either finds the host in [`HOSTS`], or has ended before the connection reads anything.
pub(super) fn join(host_id: &str) -> String {
    format!(
        "SELECT pg_advisory_lock_shared(hashtext('witfold hosts ' || current_schema()), hashtext('{host_id}'));
        SELECT pg_advisory_xact_lock_shared(hashtext('witfold'), 0)"
    )
}

/// The record of the key that this host has.
#[derive(Default)]
pub(super) struct KnownKey {
    pub check: OnceLock<Vec<u8>>,
    has_changed: AtomicBool,
}

impl KnownKey {
    /// For a connection that has joined.
    pub async fn compare(&self, client: &Client) -> Result<(), Error> {
        if let Some(check) = self.check.get() {
            let same = client.query("SELECT 1 FROM key_check WHERE sealed = $1", &[check]).await?;
            self.has_changed.fetch_or(same.is_empty(), Relaxed);
        }
        Ok(())
    }

    pub fn has_changed(&self) -> bool {
        self.has_changed.load(Relaxed)
    }
}
