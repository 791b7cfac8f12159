//! Working memory, and what each tenant asked to have indexed.

#[cfg(feature = "search")]
mod indexed;
#[cfg(feature = "search")]
pub(crate) use indexed::{GivenText, Space, Wish};

use super::Store;
use super::database::{Cell, damaged};
use crate::tool::{Result, TenantId};
use serde_json::Value;

/// One migration.
pub(super) const TABLES: &[&str] = &[
    "CREATE TABLE memories (tenant TEXT NOT NULL, owner TEXT NOT NULL, sealed BYTEA NOT NULL, PRIMARY KEY (tenant, owner))",
    "CREATE TABLE search_tenants (tenant TEXT PRIMARY KEY, revision BIGINT NOT NULL, bytes BIGINT NOT NULL)",
    "CREATE TABLE search_wishes (
        id TEXT PRIMARY KEY,
        space TEXT NOT NULL,
        revision BIGINT NOT NULL,
        bytes BIGINT NOT NULL,
        sealed BYTEA NOT NULL,
        sealed_text BYTEA NOT NULL
    )",
    "CREATE INDEX search_wishes_by_revision ON search_wishes (space, revision)",
];

impl Store {
    /// The working memory of one resource or thread. Null if there is none.
    pub fn memory(&self, tenant: &TenantId, owner: &str) -> Result<Value> {
        let (place, key) = self.memory_key(tenant, owner);
        let row = self.database.read("SELECT sealed FROM memories WHERE tenant = $1 AND owner = $2", &key)?.pop();
        row.map_or(Ok(Value::Null), |mut row| self.sealer.unseal(&place, &row.bytes()?))
    }

    /// Stores what `change` makes of the memory. Concurrent changes run one after another.
    pub fn change_memory(
        &self,
        tenant: &TenantId,
        owner: &str,
        change: impl FnOnce(Value) -> Result<Value>,
    ) -> Result<Value> {
        let (place, key) = self.memory_key(tenant, owner);
        let row_with = |memory: &Value| Ok([&key[..], &[Cell::Bytes(self.sealer.seal(&place, memory)?)]].concat());
        self.database.transaction(|sql| {
            // An upsert locks the row, even one that did not exist.
            let lock = "INSERT INTO memories VALUES ($1, $2, $3)
                ON CONFLICT (tenant, owner) DO UPDATE SET sealed = memories.sealed RETURNING sealed";
            let sealed = sql.query(lock, &row_with(&Value::Null)?)?.pop().ok_or_else(damaged)?.bytes()?;
            let memory = change(self.sealer.unseal(&place, &sealed)?)?;
            sql.execute("UPDATE memories SET sealed = $3 WHERE tenant = $1 AND owner = $2", &row_with(&memory)?)?;
            Ok(memory)
        })
    }

    fn memory_key(&self, tenant: &TenantId, owner: &str) -> (String, [Cell; 2]) {
        let place = format!("memory {} {owner}", tenant.folder_name());
        let key = [tenant.as_str().into(), Cell::Text(self.sealer.tag(&place))];
        (place, key)
    }
}
