//! Builds the stack of layers that one call gets for one folder.

use super::changes::{ChangeLog, Noted};
use super::disk::Disk;
use super::quota::{Account, Quota, Usage};
use super::read_only::ReadOnly;
use super::{Fault, FileError, FileResult, Files};
use crate::policy::{Access, Area, Authority, DATA, Limits, Need, Policy, WORKSPACE};
use crate::store::LazyStore;
use crate::tool::{Context, Error, ErrorKind, Result, TenantId};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

/// Beyond this many entries, those that no call uses are forgotten.
const MAX_REMEMBERED: usize = 16_384;

/// The embedding program's way to choose a call's workspace root.
pub(crate) type ChooseRoot = Box<dyn Fn(&Context) -> Result<PathBuf> + Send + Sync>;

/// A tenant, and the root that was chosen for it.
type Holder = (TenantId, Option<PathBuf>);

/// What all calls on one host share.
#[derive(Default)]
pub(crate) struct Volumes {
    usage: Mutex<HashMap<Holder, Arc<Mutex<Usage>>>>,
    doorways: Mutex<HashMap<PathBuf, Arc<tokio::sync::Mutex<()>>>>,
    choose_root: Option<ChooseRoot>,
    /// Present where hosts on other machines use the same folders.
    pub(super) shared_store: Option<Arc<LazyStore>>,
    /// How often a search has read a change log.
    pub(super) looks: AtomicU64,
}

impl Volumes {
    pub fn new(choose_root: Option<ChooseRoot>, store: &Arc<LazyStore>) -> Self {
        Self { choose_root, shared_store: store.is_shared().then(|| store.clone()), ..Self::default() }
    }

    pub fn chosen_root(&self, context: &Context) -> Result<Option<PathBuf>> {
        self.choose_root.as_ref().map(|choose| choose(context)).transpose()
    }

    pub(super) fn doorway(&self, lock_file: &Path) -> Arc<tokio::sync::Mutex<()>> {
        shared_entry(&self.doorways, lock_file.into())
    }
}

fn shared_entry<K: Eq + Hash, V: Default>(map: &Mutex<HashMap<K, Arc<V>>>, key: K) -> Arc<V> {
    let mut map = map.lock();
    if map.len() >= MAX_REMEMBERED {
        map.retain(|_, value| Arc::strong_count(value) > 1);
    }
    map.entry(key).or_default().clone()
}

/// All that decides which files one call can reach.
pub(crate) struct Scope {
    pub volumes: Arc<Volumes>,
    pub policy: Arc<Policy>,
    /// `None` gives no folders at all.
    pub authority: Option<Arc<Authority>>,
    pub tenant: TenantId,
    pub chosen_root: Result<Option<PathBuf>>,
    pub limits: Limits,
    pub read_only: bool,
}

/// A workspace, for reading.
pub(crate) struct View {
    pub files: Box<dyn Files>,
    #[cfg(feature = "search")]
    pub area: Area,
    /// Whether the embedding program chose it.
    #[cfg(feature = "search")]
    pub is_chosen: bool,
}

pub(super) struct Mounted {
    pub files: Box<dyn Files>,
    /// The folder's name in the run's footprint.
    pub name: PathBuf,
    /// Whether this plugin's calls can change it, and so take turns.
    pub is_writable: bool,
}

impl Scope {
    pub(super) fn places(&self) -> Vec<String> {
        let places = self.authority.iter().flat_map(|authority| [DATA].into_iter().chain(authority.places()));
        places.map(String::from).collect()
    }

    pub(super) fn lock_file(&self) -> Option<PathBuf> {
        let authority =
            self.authority.as_ref().filter(|authority| !self.policy.plugin(&authority.plugin).concurrent)?;
        let writes = |at| authority.allows(Need::Folder(at, Access::Write));
        let crosses_tenants = self.policy.areas.is_workspace_shared() && writes(WORKSPACE)
            || authority.grant.mounts.iter().any(|mount| mount.shared && writes(&mount.at));
        Some(self.policy.areas.turn(&authority.plugin, (!crosses_tenants).then_some(&self.tenant)))
    }

    /// `wanted` only chooses the advice in a refusal.
    pub(super) fn mount(&self, at: &str, wanted: Access) -> FileResult<Mounted> {
        let authority = self.authority.as_ref().ok_or(Fault::BadHandle)?;
        let (area, create) = self.area(authority, at, wanted).map_err(refused)?;
        let disk = open(&area, at, create)?;
        let may_write = match at {
            DATA => Ok(()),
            WORKSPACE if self.policy.workspace.as_ref().is_some_and(|workspace| workspace.read_only) => {
                Err(ErrorKind::Denied
                    .because("the workspace is read-only; the operator can remove `read_only` under [workspace]"))
            }
            _ => authority.check(Need::Folder(at, Access::Write)),
        };
        let is_writable = may_write.is_ok();
        let files: Box<dyn Files> = match may_write {
            _ if self.read_only => Box::new(ReadOnly {
                inner: disk,
                refusal: FileError::denied(
                    "the tool, or one that called it, declares itself read-only; its author must remove that",
                ),
            }),
            Err(reason) => Box::new(ReadOnly { inner: disk, refusal: refused(reason) }),
            Ok(()) => {
                let chosen_root = self.chosen_root.clone().unwrap_or_default();
                let quota = Quota(Arc::new(Account {
                    disk,
                    usage: shared_entry(&self.volumes.usage, (self.tenant.clone(), chosen_root.clone())),
                    limit: self.limits.disk,
                    policy: self.policy.clone(),
                    tenant: self.tenant.clone(),
                    chosen_root,
                }));
                match self.change_log(at, &area) {
                    Some(log) => Box::new(Noted { inner: quota, log: log.into() }),
                    None => Box::new(quota),
                }
            }
        };
        Ok(Mounted { files, name: area.name, is_writable })
    }

    pub(super) fn view(&self) -> FileResult<View> {
        let authority = self.authority.as_ref().ok_or(Fault::BadHandle)?;
        let (area, create) = self.area(authority, WORKSPACE, Access::Read).map_err(refused)?;
        Ok(View {
            files: Box::new(ReadOnly { inner: open(&area, WORKSPACE, create)?, refusal: Fault::NotPermitted.into() }),
            #[cfg(feature = "search")]
            area,
            #[cfg(feature = "search")]
            is_chosen: matches!(self.chosen_root, Ok(Some(_))),
        })
    }

    fn workspace(&self) -> Result<Area> {
        self.policy.areas.workspace(&self.tenant, self.chosen_root.clone()?.as_deref())
    }

    /// `None` where no search index can see what changes in `area`.
    fn change_log(&self, at: &str, area: &Area) -> Option<ChangeLog> {
        self.policy.search.as_ref().filter(|_| at != DATA)?;
        let workspace = if at == WORKSPACE { area.clone() } else { self.workspace().ok()? };
        let (root, folder) = (workspace.path(), area.path());
        (root.starts_with(&folder) || folder.starts_with(&root)).then(|| {
            ChangeLog::new(self.policy.areas.change_logs(), workspace.id(), root == folder, self.volumes.clone())
        })
    }

    /// The folder, and whether to make it on first use.
    fn area(&self, authority: &Authority, at: &str, wanted: Access) -> Result<(Area, bool)> {
        let areas = &self.policy.areas;
        if at == DATA {
            return Ok((areas.data(&authority.plugin, &self.tenant), true));
        }
        if !authority.allows(Need::Folder(at, Access::Read)) {
            let write = Need::Folder(at, Access::Write);
            let requests_write = authority.requests.as_ref().is_some_and(|requests| requests.covers(write));
            authority.check(if requests_write { write } else { Need::Folder(at, wanted) })?;
        }
        if at == WORKSPACE {
            return Ok((self.workspace()?, true));
        }
        let mount = authority.mount(at).ok_or_else(|| {
            ErrorKind::Denied
                .because(format!("{at} has become another folder since this run began, so call the tool again"))
        })?;
        Ok((areas.mount(mount, &self.tenant)?, mount.access == Access::Write || mount.path.contains("{tenant}")))
    }
}

fn refused(reason: Error) -> FileError {
    FileError::Refused(Fault::NotPermitted, reason)
}

fn open(area: &Area, at: &str, create: bool) -> FileResult<Disk> {
    Disk::open_ambient(area, create).map_err(|error| {
        FileError::denied(format!(
            "the folder behind {at} cannot be opened ({}); the operator must check its path",
            error.kind()
        ))
    })
}
