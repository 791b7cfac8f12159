//! A tenant's life: it begins with its first use, and can be listed, exported and deleted.

mod deleting;
mod exporting;
mod following;

pub use exporting::Exported;
pub(super) use following::follow_deletions;

use super::Host;
use crate::files::{Deletions, FileError, tenants_in};
use crate::store::TenantInfo;
use crate::support::blocking;
use crate::tool::{ErrorKind, Result, TenantId};
use std::collections::HashMap;

impl Host {
    /// The tenants of which the project has anything, by id.
    pub async fn tenants(&self) -> Result<Vec<TenantInfo>> {
        let mut all = Vec::from_iter(blocking(|| self.tenants_by_id())?.into_values());
        all.sort_by(|one, other| one.id.as_str().cmp(other.id.as_str()));
        Ok(all)
    }

    /// Fails for one of which the project has nothing, as that is most likely a slip.
    pub(crate) fn known_tenant(&self, id: &TenantId) -> Result<TenantInfo> {
        blocking(|| self.tenants_by_id())?.remove(id).ok_or_else(|| {
            ErrorKind::NotFound.because(format!(
                "this project has nothing of {:?}; `witfold tenant list` shows the tenants",
                id.as_str()
            ))
        })
    }

    fn tenants_by_id(&self) -> Result<HashMap<TenantId, TenantInfo>> {
        let mut all =
            self.broker.store.existing()?.map(|store| store.count_by_tenant()).transpose()?.unwrap_or_default();
        let policy = self.policy();
        let named_in = |folder: &std::path::Path| {
            let unreadable = |error| ErrorKind::HostError.because(format!("cannot read {}: {error}", folder.display()));
            tenants_in(folder).map_err(unreadable)
        };
        let [data, others @ ..] = policy.layout.by_tenant();
        for id in policy.roots.tenants().into_iter().chain(named_in(&data)?) {
            TenantInfo::among(&mut all, id).has_files = true;
        }
        for folder in others.into_iter().chain([policy.layout.search()]) {
            named_in(&folder)?.into_iter().for_each(|id| _ = TenantInfo::among(&mut all, id));
        }
        for id in Deletions::of(&policy.layout).pending().map_err(FileError::into_reason)? {
            TenantInfo::among(&mut all, id).is_being_deleted = true;
        }
        Ok(all)
    }
}
