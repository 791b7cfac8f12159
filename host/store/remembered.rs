//! The approvals that also cover later calls.

use super::Store;
use super::database::{Cell, Row, Sql};
use super::runs::millis;
use crate::tool::{Remembered, Result, RunId, TenantId};
use std::time::SystemTime;

const MOST_LISTED: u32 = 1000;

impl Store {
    /// Those that cover a call in this run, as far as they themselves say.
    pub fn remembered_for(&self, tenant: &TenantId, tool: &str, digest: &str, run: RunId) -> Result<Vec<Remembered>> {
        let select = "SELECT id, sealed FROM remembered WHERE subject = $1 AND (run IS NULL OR run = $2)";
        let mut found = self.read_remembered(select, &[self.subject(tenant, tool, digest), run.into()])?;
        // The open columns are not sealed, and whoever can write to the database could change them.
        found.retain(|it| (&it.tenant, &*it.tool, &*it.digest) == (tenant, tool, digest));
        found.retain(|it| it.expires_at.is_some() || it.run == run);
        Ok(found)
    }

    /// Newest first. If there are too many, those that last only for a run are left out first.
    pub fn remembered(&self, tenant: Option<&TenantId>) -> Result<Vec<Remembered>> {
        let select = format!(
            "SELECT id, sealed FROM remembered WHERE ($1 IS NULL OR tenant = $1) AND expires_at > $2
            ORDER BY expires_at LIMIT {MOST_LISTED}"
        );
        let mut all = self.read_remembered(&select, &[tenant.map(TenantId::as_str).into(), now()])?;
        all.sort_by_key(|it| std::cmp::Reverse(it.given_at));
        Ok(all)
    }

    /// Of several who try at once, one gets it.
    pub fn forget(&self, id: &str, tenant: Option<&TenantId>) -> Result<Option<Remembered>> {
        let delete = "DELETE FROM remembered WHERE id = $1 AND ($2 IS NULL OR tenant = $2) RETURNING id, sealed";
        let values = [id.into(), tenant.map(TenantId::as_str).into()];
        let row = self.database.transaction(|sql| sql.query(delete, &values))?.pop();
        row.map(|row| self.unseal_remembered(row)).transpose()
    }

    /// In the transaction that stores the answer.
    pub(super) fn remember(&self, sql: &mut dyn Sql, it: &Remembered) -> Result<()> {
        sql.execute("DELETE FROM remembered WHERE run IS NULL AND expires_at <= $1", &[now()])?;
        let row = [
            it.id.as_str().into(),
            it.tenant.as_str().into(),
            self.subject(&it.tenant, &it.tool, &it.digest),
            if it.expires_at.is_some() { Cell::Null } else { it.run.into() },
            it.expires_at.map_or(i64::MAX, millis).into(),
            Cell::Bytes(self.sealer.seal(&place(&it.id), it)?),
        ];
        sql.execute("INSERT INTO remembered VALUES ($1, $2, $3, $4, $5, $6)", &row).map(drop)
    }

    fn subject(&self, tenant: &TenantId, tool: &str, digest: &str) -> Cell {
        Cell::Text(self.tag(serde_json::json!(["remembered", tenant, tool, digest])))
    }

    /// One that is damaged approves nothing.
    fn read_remembered(&self, select: &str, values: &[Cell]) -> Result<Vec<Remembered>> {
        let all = self.database.read(select, values)?.into_iter().filter_map(|row| self.unseal_remembered(row).ok());
        Ok(all.filter(|it| it.expires_at.is_none_or(|end| end > SystemTime::now())).collect())
    }

    fn unseal_remembered(&self, mut row: Row) -> Result<Remembered> {
        self.sealer.unseal(&place(&row.text()?), &row.bytes()?)
    }
}

fn place(id: &str) -> String {
    format!("remembered {id}")
}

fn now() -> Cell {
    millis(SystemTime::now()).into()
}
