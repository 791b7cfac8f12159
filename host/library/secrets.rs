//! Each tenant's secrets, for `{secret.NAME}` in credentials. Nothing reads a value back.

use super::Host;
use crate::tool::{ErrorKind, Result, TenantId, check_name};

const MAX_BYTES: usize = 16 << 10;

impl Host {
    /// Stores a secret, encrypted, in place of any earlier one of that name.
    pub async fn set_secret(&self, tenant: &TenantId, name: &str, value: &str) -> Result<()> {
        check_name(name)?;
        if value.is_empty() || value.len() > MAX_BYTES {
            return Err(ErrorKind::InvalidInput
                .because(format!("a secret has 1 to {MAX_BYTES} bytes, and this one has {}", value.len())));
        }
        self.broker.activity_of(tenant).checker()()?;
        self.broker.store.open()?.set_secret(tenant, name, value)
    }

    /// The names of the tenant's secrets.
    pub async fn secrets(&self, tenant: &TenantId) -> Result<Vec<String>> {
        self.broker.store.existing()?.map_or(Ok(Vec::new()), |store| store.secret_names(tenant))
    }

    /// Forgets a secret.
    pub async fn remove_secret(&self, tenant: &TenantId, name: &str) -> Result<()> {
        match self.broker.store.existing()?.map(|store| store.remove_secret(tenant, name)).transpose()? {
            Some(true) => Ok(()),
            _ => Err(ErrorKind::NotFound.because(format!("the tenant {tenant} has no secret named {name:?}"))),
        }
    }
}
