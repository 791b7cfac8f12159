//! Where the host keeps the files that go with tenants' folders.

use super::Project;
use super::project::PRIVATE;
use crate::tool::{RunId, TenantId};
use sha2::{Digest, Sha256};
use std::path::{Path, PathBuf};

// Folders of the host's own, with a folder for each tenant.
const DATA: &str = "data";
const STAGED: &str = "staged";
const CONFLICTS: &str = "conflicts";

/// A host folder that one tenant may use.
#[derive(Clone, Debug, Default)]
pub(crate) struct HostFolder {
    /// The part of the path that no guest can have changed.
    pub anchor: PathBuf,
    /// The rest, which must not lead out of `anchor`.
    pub below: PathBuf,
    /// The folder's name in stored runs, which holds when the project folder moves.
    pub name: PathBuf,
}

impl HostFolder {
    pub fn path(&self) -> PathBuf {
        self.anchor.join(&self.below)
    }

    /// A file name that stands for this folder.
    pub fn id(&self) -> String {
        let name: PathBuf = self.name.components().collect();
        hex::encode(&Sha256::digest(name.as_os_str().as_encoded_bytes())[..16])
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    project: PathBuf,
    /// The host's own folder for what is not shared with other machines.
    pub local: PathBuf,
}

impl Layout {
    pub(super) fn new(project: &Project, local: PathBuf) -> Self {
        Self { project: project.dir().into(), local }
    }

    /// Those of the host's folders that count towards a tenant's disk use.
    pub(super) fn charged_to(&self, tenant: &TenantId) -> [PathBuf; 3] {
        [DATA, STAGED, CONFLICTS].map(|kind| self.own(kind, tenant, "").anchor)
    }

    /// Where changes to each workspace are noted, for its search indexes.
    pub fn change_logs(&self) -> PathBuf {
        self.local.join("search/.changes")
    }

    /// Where the text of a tenant's documents is cached, beside its search indexes.
    pub fn documents(&self, tenant: &TenantId) -> PathBuf {
        self.local.join("search").join(tenant.folder_name()).join("documents")
    }

    /// A plugin's private folder for one tenant.
    pub fn data(&self, plugin: &str, tenant: &TenantId) -> HostFolder {
        self.own(DATA, tenant, plugin)
    }

    /// The files whose locks tell that a call on this machine still uses its `/tmp`.
    pub fn tmp_claims(&self) -> PathBuf {
        self.local.join("tmp-claims")
    }

    /// Where one stage of a run keeps what it has written, or one call its `/tmp`.
    pub fn drafts(&self, tenant: &TenantId, run: RunId, stage: &str) -> HostFolder {
        self.own(STAGED, tenant, &format!("{run}/{stage}"))
    }

    /// The folder that holds those of all tenants.
    pub fn all_drafts(&self) -> HostFolder {
        HostFolder { anchor: self.private(STAGED), below: PathBuf::new(), name: Path::new(PRIVATE).join(STAGED) }
    }

    /// Where a run's files are kept if they could not be applied.
    pub fn conflicts(&self, tenant: &TenantId, run: RunId) -> HostFolder {
        self.own(CONFLICTS, tenant, &run.to_string())
    }

    /// Those of all tenants' drafts, and of their conflicts.
    pub fn staging_folders(&self) -> (PathBuf, PathBuf) {
        (self.private(STAGED), self.private(CONFLICTS))
    }

    /// The files whose locks keep calls and the applying of changes apart.
    pub fn workspace_locks(&self) -> PathBuf {
        self.private("gates")
    }

    /// Where a tenant's disk use is kept.
    pub fn ledger(&self, tenant: &TenantId) -> PathBuf {
        self.private("usage").join(tenant.folder_name())
    }

    /// The records of changes that are being applied.
    pub fn applying(&self) -> PathBuf {
        self.private("applying")
    }

    pub fn project(&self) -> &Path {
        &self.project
    }

    fn private(&self, name: &str) -> PathBuf {
        [&self.project, Path::new(PRIVATE), Path::new(name)].iter().collect()
    }

    fn own(&self, kind: &str, tenant: &TenantId, rest: &str) -> HostFolder {
        let name: PathBuf = [PRIVATE, kind, &tenant.folder_name(), rest].iter().collect();
        HostFolder { anchor: self.project.join(&name), below: PathBuf::new(), name }
    }

    /// The file whose lock is a plugin's turn. Where tenants share a folder, they share the turn.
    pub fn plugin_lock(&self, plugin: &str, tenant: Option<&TenantId>) -> PathBuf {
        let holder = tenant.map_or(".shared".into(), TenantId::folder_name);
        self.private("turns").join(holder).join(plugin)
    }
}
