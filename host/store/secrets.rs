//! Each tenant's secrets, encrypted.

use super::Store;
use super::database::Cell;
use crate::tool::{Result, TenantId};

/// One migration.
pub(super) const TABLES: &[&str] = &[
    "CREATE TABLE secrets (tenant TEXT NOT NULL, name TEXT NOT NULL, sealed BYTEA NOT NULL, PRIMARY KEY (tenant, name))",
];

impl Store {
    pub fn set_secret(&self, tenant: &TenantId, name: &str, value: &str) -> Result<()> {
        let values =
            [tenant.as_str().into(), name.into(), Cell::Bytes(self.sealer.seal(&place(tenant, name), &value)?)];
        let upsert =
            "INSERT INTO secrets VALUES ($1, $2, $3) ON CONFLICT (tenant, name) DO UPDATE SET sealed = excluded.sealed";
        self.database.transaction(|sql| sql.execute(upsert, &values).map(drop))
    }

    pub fn secret(&self, tenant: &TenantId, name: &str) -> Result<Option<String>> {
        let mut rows = self.database.read(
            "SELECT sealed FROM secrets WHERE tenant = $1 AND name = $2",
            &[tenant.as_str().into(), name.into()],
        )?;
        rows.pop().map(|mut row| self.sealer.unseal(&place(tenant, name), &row.bytes()?)).transpose()
    }

    pub fn secret_names(&self, tenant: &TenantId) -> Result<Vec<String>> {
        let rows = self
            .database
            .read("SELECT name FROM secrets WHERE tenant = $1 ORDER BY name", &[tenant.as_str().into()])?;
        rows.into_iter().map(|mut row| row.text()).collect()
    }

    /// `false` if there was no such secret.
    pub fn remove_secret(&self, tenant: &TenantId, name: &str) -> Result<bool> {
        let delete = "DELETE FROM secrets WHERE tenant = $1 AND name = $2";
        Ok(self.database.transaction(|sql| sql.execute(delete, &[tenant.as_str().into(), name.into()]))? > 0)
    }
}

fn place(tenant: &TenantId, name: &str) -> String {
    format!("secret {name} {tenant}")
}
