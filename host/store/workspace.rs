//! Working memory, and what each tenant asked to have indexed.

#[cfg(feature = "search")]
mod indexed;
#[cfg(feature = "search")]
pub(crate) use indexed::{GivenText, Space, Wish};

use super::Store;
use super::database::{Cell, Rows, Sql, damaged};
use super::sealing::Sealer;
use crate::policy::Limit;
use crate::tool::{ErrorKind, Result, TenantId};
use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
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

/// What a memory costs besides its contents. The migration to format 5 counts the same.
const MEMORY_ROW_COST: i64 = 256;
const SELECT_MEMORY: &str = "SELECT sealed FROM memories WHERE tenant = $1 AND owner = $2";

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredMemory {
    /// Format 4 kept only its tag.
    pub owner: Option<String>,
    pub memory: Value,
}

impl Store {
    /// The working memory of one resource or thread. Null if there is none.
    pub fn memory(&self, tenant: &TenantId, owner: &str) -> Result<Value> {
        let (place, key) = self.memory_key(tenant, owner);
        let row = self.database.read(SELECT_MEMORY, &key)?.pop();
        row.map_or(Ok(Value::Null), |mut row| self.unseal_memory(&place, &row.bytes()?))
    }

    /// The tenant's next memory after the one with this tag, with its own tag.
    pub fn memory_after(&self, tenant: &TenantId, tag: &str) -> Result<Option<(String, Result<StoredMemory>)>> {
        let select = "SELECT owner, sealed FROM memories WHERE tenant = $1 AND owner > $2 ORDER BY owner LIMIT 1";
        let Some(mut row) = self.database.read(select, &[tenant.as_str().into(), tag.into()])?.pop() else {
            return Ok(None);
        };
        let tag = row.text()?;
        let memory = row.bytes().and_then(|sealed| self.sealer.unseal(&memory_place(tenant.as_str(), &tag), &sealed));
        Ok(Some((tag, memory)))
    }

    /// Stores what `change` makes of the memory. Concurrent changes run one after another.
    /// A tenant's memories take at most `limit`.
    pub fn change_memory(
        &self,
        tenant: &TenantId,
        owner: &str,
        Limit { value: limit, setting }: Limit<ByteSize>,
        change: impl FnOnce(Value) -> Result<Value>,
    ) -> Result<Value> {
        let (place, key) = self.memory_key(tenant, owner);
        self.database.transaction(|sql| {
            // An upsert locks the tenant's row, even one that did not exist.
            let count = "INSERT INTO memory_tenants VALUES ($1, $2)
                ON CONFLICT (tenant) DO UPDATE SET bytes = memory_tenants.bytes + $2 RETURNING bytes";
            let used = sql.query(count, &[key[0].clone(), 0.into()])?.pop().ok_or_else(damaged)?.integer()?;
            let old = sql.query(SELECT_MEMORY, &key)?.pop().map(|mut row| row.bytes()).transpose()?;
            let memory = change(old.as_ref().map_or(Ok(Value::Null), |old| self.unseal_memory(&place, old))?)?;
            let stored = StoredMemory { owner: Some(owner.into()), memory };
            let new = self.sealer.seal(&place, &stored)?;
            let growth = new.len() as i64 - old.map_or(-MEMORY_ROW_COST, |old| old.len() as i64);
            if growth > 0 && (used + growth).max(0) as u64 > limit.as_u64() {
                return Err(ErrorKind::Limit.because(format!(
                    "the tenant's working memories would pass {limit}; keep less in them, or raise {setting}"
                )));
            }
            sql.query(count, &[key[0].clone(), growth.into()])?;
            let store =
                "INSERT INTO memories VALUES ($1, $2, $3) ON CONFLICT (tenant, owner) DO UPDATE SET sealed = $3";
            sql.execute(store, &[&key[..], &[Cell::Bytes(new)]].concat())?;
            Ok(stored.memory)
        })
    }

    fn memory_key(&self, tenant: &TenantId, owner: &str) -> (String, [Cell; 2]) {
        let tag = self.sealer.tag(&format!("memory {} {owner}", tenant.folder_name()));
        (memory_place(tenant.as_str(), &tag), [tenant.as_str().into(), Cell::Text(tag)])
    }

    fn unseal_memory(&self, place: &str, sealed: &[u8]) -> Result<Value> {
        self.sealer.unseal(place, sealed).map(|stored: StoredMemory| stored.memory)
    }

    fn space_tag(&self, tenant: &TenantId, root: &str, subject: &str) -> String {
        self.sealer.tag(&format!("search {}/{root}/{subject}", tenant.folder_name()))
    }

    /// Format 4 kept no tenant with a wish. `roots` are those that the embedding program may have chosen.
    pub fn claim_old_wishes(&self, tenant: &TenantId, roots: &[String]) -> Result<()> {
        let update = "UPDATE search_wishes SET tenant = $1 WHERE space = $2 AND tenant IS NULL";
        self.database.transaction(|sql| {
            roots.iter().map(String::as_str).chain([""]).try_for_each(|root| {
                sql.execute(update, &[tenant.as_str().into(), Cell::Text(self.space_tag(tenant, root, ""))]).map(drop)
            })
        })
    }
}

fn memory_place(tenant: &str, owner_tag: &str) -> String {
    format!("memory of {owner_tag} {tenant}")
}

/// Format 4 bound a memory to its owner, and did not keep who that was. It could be neither exported nor sealed anew.
pub(super) fn upgrade_memories(sql: &mut dyn Sql, sealer: &Sealer) -> Result<()> {
    let all = Rows { table: "memories", key: "tenant, owner", columns: "tenant, owner, sealed", test: "1 = 1" };
    all.replace(sql, "sealed", |mut row| {
        let place = memory_place(&row.text()?, &row.text()?);
        let plain = row.bytes().ok().and_then(|sealed| sealer.open_unchecked(&sealed));
        let memory = plain.and_then(|plain| rmp_serde::from_slice(&plain).ok());
        memory.map(|memory| sealer.seal(&place, &StoredMemory { owner: None, memory }).map(Cell::Bytes)).transpose()
    })?;
    let recount = "UPDATE memory_tenants SET bytes = (
        SELECT COALESCE(SUM(length(sealed) + $1), 0) FROM memories WHERE memories.tenant = memory_tenants.tenant
    )";
    sql.execute(recount, &[MEMORY_ROW_COST.into()]).map(drop)
}
