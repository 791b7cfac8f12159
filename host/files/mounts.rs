//! Builds the stack of layers that one call gets for one folder.

use super::changes::{ChangeLog, Noted};
use super::disk::Disk;
use super::exact_names::{ExactNames, Spelling};
use super::lent::{LentFile, beyond_lent_file};
use super::quota::{Account, Quota, Usage};
use super::read_only::ReadOnly;
use super::staging::{Stage, Staged};
use super::tmp::Tmp;
use super::workspace_lock::WorkspaceLock;
use super::{Fault, FileError, FileResult, Files};
use crate::format::files::TmpState;
use crate::policy::{Access, Authority, DATA, HostFolder, Limits, Need, Policy, TMP, WORKSPACE};
use crate::share::Admission;
use crate::store::LazyStore;
use crate::support::{case, lock_patiently, shared_entry};
use crate::tool::{Context, Error, ErrorKind, Result, RunId, TenantId};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

/// How many folders a host remembers the treatment of case in.
const MAX_PROBED: usize = 4096;

/// The embedding program's way to choose a call's workspace root.
pub(crate) type ChooseRoot = Box<dyn Fn(&Context) -> Result<PathBuf> + Send + Sync>;

/// A tenant, and the root that was chosen for it.
type Holder = (TenantId, Option<PathBuf>);

/// What all calls on one host share.
#[derive(Default)]
pub(crate) struct Volumes {
    usage: Mutex<HashMap<Holder, Arc<Mutex<Usage>>>>,
    plugin_lock_lines: Mutex<HashMap<PathBuf, Arc<tokio::sync::Mutex<()>>>>,
    ignores_case: Mutex<HashMap<PathBuf, bool>>,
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

    pub fn forget(&self, tenant: &TenantId) {
        self.usage.lock().retain(|(owner, _), _| owner != tenant);
    }

    /// The tenant's next write that does not fit measures again first.
    pub(super) fn note_freed(&self, tenant: &TenantId) {
        let is_its = |(owner, _): &(TenantId, Option<PathBuf>)| owner == tenant;
        let all: Vec<_> = match self.choose_root {
            None => self.usage.lock().get(&(tenant.clone(), None)).cloned().into_iter().collect(),
            Some(_) => self.usage.lock().iter().filter(|(key, _)| is_its(key)).map(|(_, it)| it.clone()).collect(),
        };
        all.iter().for_each(|usage| lock_patiently(usage).may_have_shrunk = true);
    }

    /// Whether a path in a call's input may lead to such a disk.
    pub fn may_ignore_case(&self, policy: &Policy, authority: Option<&Authority>, context: &Context) -> bool {
        let (roots, tenant) = (&policy.roots, &context.tenant);
        let has_workspace = authority.is_some_and(|it| it.allows(Need::Folder(WORKSPACE, Access::Read)));
        let workspace = has_workspace.then(|| roots.workspace(tenant, self.chosen_root(context)?.as_deref()));
        let mounts = authority.into_iter().flat_map(|it| &it.grant.mounts).map(|mount| roots.mount(mount, tenant));
        let mut reached = workspace.into_iter().chain(mounts).flatten();
        // The project's disk holds `/data`, and stands for whatever a server or a native tool reaches.
        self.ignores_case(policy.layout.project()) || reached.any(|folder| self.ignores_case(&folder.path()))
    }

    pub(super) fn ignores_case(&self, path: &Path) -> bool {
        if let Some(known) = self.ignores_case.lock().get(path) {
            return *known;
        }
        let Some(is_ignored) = case::find_out(path) else { return true };
        let mut known = self.ignores_case.lock();
        if known.len() == MAX_PROBED {
            known.clear();
        }
        known.insert(path.into(), is_ignored);
        is_ignored
    }

    pub(super) fn line_for(&self, lock_file: &Path) -> Arc<tokio::sync::Mutex<()>> {
        shared_entry(&self.plugin_lock_lines, lock_file.into())
    }
}

/// All that decides which files one call can reach.
pub(crate) struct FileSetup {
    pub volumes: Arc<Volumes>,
    pub policy: Arc<Policy>,
    /// `None` gives no folders at all.
    pub authority: Option<Arc<Authority>>,
    pub tenant: TenantId,
    pub run: RunId,
    /// As it was when the call began, or was resumed.
    pub tmp: TmpState,
    pub chosen_root: Result<Option<PathBuf>>,
    pub limits: Limits,
    pub read_only: bool,
    /// Present if changes to the workspace are staged.
    pub stage: Option<Arc<Stage>>,
    pub admission: Arc<Admission>,
    /// Present for a reader, which has it in place of the workspace, and no `/data`.
    pub lent: Option<LentFile>,
}

/// The real workspace, for reading.
#[cfg(feature = "search")]
pub(crate) struct RealWorkspace {
    pub files: Box<dyn Files>,
    pub folder: HostFolder,
    pub workspace_lock: WorkspaceLock,
    /// Whether the embedding program chose it.
    pub is_chosen: bool,
}

pub(super) struct Mounted {
    pub files: Arc<dyn Files>,
    /// How the places of its files begin.
    pub name: PathBuf,
    /// For a staged workspace, the real one.
    pub folder: HostFolder,
    /// Whether this plugin's calls share it and can change it, and so take turns.
    pub is_writable: bool,
    /// Whether changes to it are only drafts, which a later try would stage anew.
    pub is_disposable: bool,
    /// The workspace's, if the folder is that or overlaps it.
    pub workspace_lock: Option<WorkspaceLock>,
    /// Present for the call's own `/tmp`, which lasts as long as this.
    pub tmp: Option<Tmp>,
}

impl FileSetup {
    /// Journals name a mount by its index here, so new ones go at the end.
    pub(super) fn places(&self) -> Vec<String> {
        let places = self.authority.iter().flat_map(|authority| [DATA].into_iter().chain(authority.places()));
        places.chain(self.has_own_tmp().then_some(TMP)).map(String::from).collect()
    }

    /// A mount at `/tmp` takes its place.
    pub(super) fn has_own_tmp(&self) -> bool {
        self.tmp != TmpState::Absent && self.authority.as_ref().is_some_and(|it| !it.places().contains(&TMP))
    }

    pub(super) fn lacks_workspace(&self) -> bool {
        self.authority.as_ref().is_some_and(|authority| !authority.allows(Need::Folder(WORKSPACE, Access::Read)))
    }

    /// Those behind the mounts that the call may read.
    pub(super) fn folders(&self) -> impl Iterator<Item = HostFolder> {
        let folder = |at: String| self.folder(self.authority.as_ref()?, &at, Access::Read).ok();
        self.places().into_iter().filter_map(folder).map(|(folder, _)| folder)
    }

    /// The files whose locks are the plugin's turn.
    pub(super) fn plugin_lock_files(&self) -> Vec<PathBuf> {
        let policy = &self.policy;
        let Some(authority) = self.authority.as_ref().filter(|it| !policy.plugin(&it.plugin).concurrent) else {
            return Vec::new();
        };
        let writes = |at| authority.allows(Need::Folder(at, Access::Write));
        let crosses_tenants = policy.roots.is_workspace_shared() && writes(WORKSPACE)
            || authority.grant.mounts.iter().any(|mount| mount.shared && writes(&mount.at));
        let file = |name: &str, crosses_tenants: bool| {
            policy.layout.plugin_lock(name, (!crosses_tenants).then_some(&self.tenant))
        };
        let of_circle = policy.circles.get(&authority.plugin).map(|circle| file(&circle.name, circle.crosses_tenants));
        of_circle.into_iter().chain([file(&authority.plugin, crosses_tenants)]).collect()
    }

    /// `wanted` only chooses the advice in a refusal. `tracks_reads` is true for a run that can wait.
    pub(super) fn mount(&self, at: &str, wanted: Access, tracks_reads: bool) -> FileResult<Mounted> {
        let authority = self.authority.as_ref().ok_or(Fault::BadHandle)?;
        if at == TMP && self.has_own_tmp() {
            return self.mount_tmp(tracks_reads);
        }
        let (folder, create) = self.folder(authority, at, wanted).map_err(refused)?;
        if let Some(file) = &self.lent {
            return if at == WORKSPACE { Ok(mount_lent(file, folder)) } else { Err(beyond_lent_file()) };
        }
        let disk = open(&folder, at, create)?;
        let may_write = match at {
            DATA => Ok(()),
            WORKSPACE => self.check_not_read_only().and_then(|()| authority.check(Need::Folder(at, Access::Write))),
            _ => authority.check(Need::Folder(at, Access::Write)),
        };
        let workspace = match at {
            DATA => None,
            WORKSPACE => Some(folder.clone()),
            _ => self.workspace().ok().filter(|root| case::overlap(&root.path(), &folder.path(), case::is_ignored_in)),
        };
        let (is_writable, stage) = (may_write.is_ok(), self.stage.as_ref().filter(|_| at == WORKSPACE));
        let refusal = match may_write {
            _ if self.read_only => Some(FileError::denied(
                "the tool, or one that called it, declares itself read-only; its author must remove that",
            )),
            Ok(()) if self.stage.is_some() && stage.is_none() && workspace.is_some() => Some(FileError::denied(
                format!("{at} overlaps the workspace, whose changes are reviewed; write through {WORKSPACE} instead"),
            )),
            may_write => may_write.err().map(refused),
        };
        let spelling = || Spelling::new(self.volumes.ignores_case(&folder.path()));
        let mut files: Box<dyn Files> =
            match (stage, workspace.as_ref().and_then(|root| self.change_log(root, &folder))) {
                (Some(stage), _) => {
                    let drafts = self.quota(open(&stage.drafts, at, true)?).into();
                    Box::new(Staged::new(stage, disk.into(), drafts, spelling()))
                }
                _ if refusal.is_some() => Box::new(disk),
                (None, Some(log)) => Box::new(Noted { inner: self.quota(disk), log: log.into() }),
                (None, None) => Box::new(self.quota(disk)),
            };
        if tracks_reads && stage.is_none() {
            files = Box::new(ExactNames { inner: files, spelling: spelling() });
        }
        if let Some(refusal) = refusal {
            files = Box::new(ReadOnly { inner: files, refusal });
        }
        // What a caller holds open in the real workspace has nothing to do with a callee's view of it.
        let name = stage.map_or_else(|| folder.name.clone(), |stage| stage.name());
        let workspace_lock = workspace.map(|root| self.workspace_lock(&root));
        let is_disposable = stage.is_some_and(|stage| stage.is_disposable);
        Ok(Mounted { files: files.into(), name, folder, is_writable, is_disposable, workspace_lock, tmp: None })
    }

    /// No other call can reach it, so it needs no grant, no turn and no review.
    fn mount_tmp(&self, tracks_reads: bool) -> FileResult<Mounted> {
        let tmp = Tmp::open(&self.policy.layout, self.volumes.clone(), self.tenant.clone(), self.run, &self.tmp)?;
        let folder = tmp.folder.clone();
        let mut files: Box<dyn Files> = Box::new(self.quota(open(&folder, TMP, tmp.is_disposable)?));
        if tracks_reads {
            let spelling = Spelling::new(self.volumes.ignores_case(&self.policy.layout.all_drafts().path()));
            files = Box::new(ExactNames { inner: files, spelling });
        }
        Ok(Mounted {
            files: files.into(),
            name: folder.name.clone(),
            folder,
            is_writable: false,
            is_disposable: tmp.is_disposable,
            workspace_lock: None,
            tmp: Some(tmp),
        })
    }

    #[cfg(feature = "search")]
    pub(super) fn real_view(&self) -> FileResult<RealWorkspace> {
        let authority = self.authority.as_ref().ok_or(Fault::BadHandle)?;
        let (folder, create) = self.folder(authority, WORKSPACE, Access::Read).map_err(refused)?;
        let inner: Box<dyn Files> = Box::new(open(&folder, WORKSPACE, create)?);
        Ok(RealWorkspace {
            files: Box::new(ReadOnly { inner, refusal: Fault::NotPermitted.into() }),
            workspace_lock: self.workspace_lock(&folder),
            folder,
            is_chosen: matches!(self.chosen_root, Ok(Some(_))),
        })
    }

    /// Staged changes need today's grant too.
    pub(super) fn check_may_apply(&self) -> Result<()> {
        let need = Need::Folder(WORKSPACE, Access::Write);
        let revoked = self.authority.as_ref().filter(|authority| !authority.is_granted(need));
        revoked.map_or(Ok(()), |authority| authority.check(need)).and_then(|()| self.check_not_read_only())
    }

    pub(super) fn workspace(&self) -> Result<HostFolder> {
        self.policy.roots.workspace(&self.tenant, self.chosen_root.clone()?.as_deref())
    }

    pub(super) fn workspace_lock(&self, workspace: &HostFolder) -> WorkspaceLock {
        WorkspaceLock::new(&self.policy.layout, &workspace.id())
    }

    /// For changes in `folder`, which is the workspace or overlaps it. `None` where there is no search.
    pub(super) fn change_log(&self, workspace: &HostFolder, folder: &HostFolder) -> Option<ChangeLog> {
        let logs = self.policy.search.as_ref().map(|_| self.policy.layout.change_logs())?;
        Some(ChangeLog::new(logs, workspace.id(), workspace.path() == folder.path(), self.volumes.clone()))
    }

    fn check_not_read_only(&self) -> Result<()> {
        if self.policy.workspace.as_ref().is_some_and(|workspace| workspace.read_only) {
            return Err(ErrorKind::Denied
                .because("the workspace is read-only; the operator can remove `read_only` under [workspace]"));
        }
        Ok(())
    }

    pub(super) fn quota(&self, disk: Disk) -> Quota {
        let chosen_root = self.chosen_root.clone().unwrap_or_default();
        Quota(Arc::new(Account {
            disk,
            usage: shared_entry(&self.volumes.usage, (self.tenant.clone(), chosen_root.clone())),
            limit: self.limits.disk(),
            policy: self.policy.clone(),
            tenant: self.tenant.clone(),
            chosen_root,
        }))
    }

    /// The folder, and whether to make it on first use.
    fn folder(&self, authority: &Authority, at: &str, wanted: Access) -> Result<(HostFolder, bool)> {
        if at == DATA {
            return Ok((self.policy.layout.data(&authority.plugin, &self.tenant), true));
        }
        if !authority.allows(Need::Folder(at, Access::Read)) {
            let write = Need::Folder(at, Access::Write);
            let requests_write = authority.requests.as_ref().is_some_and(|requests| requests.covers(write));
            authority.check(if requests_write { write } else { Need::Folder(at, wanted) })?;
        }
        if at == WORKSPACE {
            return Ok((if self.lent.is_some() { HostFolder::default() } else { self.workspace()? }, true));
        }
        let mount = authority.mount(at).ok_or_else(|| {
            ErrorKind::Denied
                .because(format!("{at} has become another folder since this run began, so call the tool again"))
        })?;
        Ok((self.policy.roots.mount(mount, &self.tenant)?, mount.is_made_on_first_use()))
    }
}

fn mount_lent(file: &LentFile, folder: HostFolder) -> Mounted {
    let (files, name) = (Arc::new(file.clone()), folder.name.clone());
    Mounted { files, name, folder, is_writable: false, is_disposable: false, workspace_lock: None, tmp: None }
}

pub(super) fn refused(reason: Error) -> FileError {
    FileError::Refused(Fault::NotPermitted, reason)
}

pub(super) fn open(folder: &HostFolder, at: &str, create: bool) -> FileResult<Disk> {
    let closed = |error: std::io::Error| {
        FileError::denied(format!(
            "the folder behind {at} cannot be opened ({}); the operator must check its path",
            error.kind()
        ))
    };
    Disk::open_ambient(folder, create).map_err(|error| FileError::of_host(error, closed))
}
