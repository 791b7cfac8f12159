//! What the store has of each tenant, and how all of it goes.

use super::Store;
use super::database::{Cell, placeholders};
use crate::tool::{Result, TenantId};
use serde::Serialize;
use std::collections::HashMap;

/// Each has a column `run`.
const PARTS_OF_RUNS: [&str; 7] =
    ["run_tools", "waits", "moments", "repeats", "checkpoints", "journal_parts", "plugin_uses"];
/// Each has a column `tenant`.
const OF_TENANTS: [&str; 7] =
    ["remembered", "notices", "secrets", "memories", "memory_tenants", "search_wishes", "search_tenants"];

/// What a project has of one tenant.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct TenantInfo {
    /// Its id.
    pub id: TenantId,
    /// Whether it has a folder of its own: a workspace, a mount, or a plugin's `/data`.
    pub has_files: bool,
    /// Its stored runs.
    pub runs: u64,
    /// Those of them that have not ended.
    pub open_runs: u64,
    /// Its working memories.
    pub memories: u64,
    /// Its secrets.
    pub secrets: u64,
    /// Its tokens that work.
    pub tokens: u64,
    /// Whether its deletion has begun, and has not finished.
    pub is_being_deleted: bool,
}

impl TenantInfo {
    pub(crate) fn among(all: &mut HashMap<TenantId, Self>, id: TenantId) -> &mut Self {
        all.entry(id.clone()).or_insert_with(|| Self { id, ..Self::default() })
    }
}

impl Store {
    pub fn count_by_tenant(&self) -> Result<HashMap<TenantId, TenantInfo>> {
        let mut all = HashMap::new();
        let mut count = |select: &str, note: fn(&mut TenantInfo, u64)| {
            self.database.read(select, &[])?.into_iter().try_for_each(|mut row| -> Result<()> {
                note(TenantInfo::among(&mut all, row.text()?.parse()?), row.integer()?.unsigned_abs());
                Ok(())
            })
        };
        let rows_of = |table| format!("SELECT tenant, COUNT(*) FROM {table} GROUP BY tenant");
        count("SELECT id, open_runs FROM tenants", |it, count| it.open_runs = count)?;
        count(&rows_of("runs"), |it, count| it.runs = count)?;
        count(&rows_of("memories"), |it, count| it.memories = count)?;
        count(&rows_of("secrets"), |it, count| it.secrets = count)?;
        count(&rows_of("search_tenants"), |_, _| {})?;
        for tenant in self.tokens()?.into_iter().filter_map(|token| token.identity.tenant) {
            TenantInfo::among(&mut all, tenant).tokens += 1;
        }
        Ok(all)
    }

    /// In several transactions, so that other tenants' writes come between. It can be repeated.
    pub fn delete_tenant(&self, tenant: &TenantId) -> Result<()> {
        self.remove_tokens_of(tenant)?;
        while self.delete_some_runs(tenant)? {}
        let id = [tenant.as_str().into()];
        self.database.transaction(|sql| {
            for table in OF_TENANTS {
                sql.execute(&format!("DELETE FROM {table} WHERE tenant = $1"), &id)?;
            }
            sql.execute("DELETE FROM tenants WHERE id = $1", &id).map(drop)
        })
    }

    /// Takes what was deleted out of the database's files, as far as a client can.
    pub fn scrub(&self) -> Result<()> {
        self.database.scrub()
    }

    /// A run's own row goes first. Whoever is changing the run holds that, and has added its parts before this goes on.
    fn delete_some_runs(&self, tenant: &TenantId) -> Result<bool> {
        self.database.transaction(|sql| {
            let delete = "DELETE FROM runs WHERE id IN (SELECT id FROM runs WHERE tenant = $1 LIMIT 128) RETURNING id";
            let runs: Vec<Cell> =
                sql.query(delete, &[tenant.as_str().into()])?.into_iter().flat_map(|row| row.0).collect();
            if runs.is_empty() {
                return Ok(false);
            }
            for table in PARTS_OF_RUNS {
                sql.execute(&format!("DELETE FROM {table} WHERE run IN ({})", placeholders(runs.len())), &runs)?;
            }
            Ok(true)
        })
    }
}
