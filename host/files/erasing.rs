//! Removes a tenant's files, once no host works for it. Each step can be repeated.

use super::deletions::{names_in, tenants_in};
use super::walk::remove_tree;
use super::workspace_lock::WorkspaceLock;
use crate::policy::{Layout, Policy};
use crate::tool::{ErrorKind, Result, TenantId};
use sha2::{Digest, Sha256};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

/// A digest of each deleted tenant's id, for the machines that were down.
const DELETED: &str = ".deleted";
/// How many of those this machine has seen.
const SEEN: &str = "deletions-seen";
const DIGEST_BYTES: usize = 32;

pub(crate) fn erase_tenant(policy: &Policy, tenant: &TenantId) -> Result<()> {
    let layout = &policy.layout;
    let (own, kept): (Vec<_>, Vec<_>) =
        policy.roots.folders_of(tenant).into_iter().partition(|it| it.kept_because.is_none());
    for workspace in own.iter().filter(|it| it.is_workspace) {
        // A record that was left would make the workspace anew.
        WorkspaceLock::new(layout, &workspace.folder.id()).files().try_for_each(|file| erase(&file))?;
    }
    for workspace in kept.iter().filter(|it| it.is_workspace && it.is_its_own) {
        let finished = WorkspaceLock::new(layout, &workspace.folder.id()).try_keeping();
        finished.map_err(super::FileError::into_reason)?;
    }
    for folder in own.iter().map(|it| &it.folder) {
        let path = folder.path();
        erase(&path)?;
        // Those on the way to it, unless they hold something else.
        let above = path.ancestors().skip(1).take_while(|above| above.starts_with(&folder.anchor));
        above.for_each(|above| drop(fs::remove_dir(above)));
    }
    erase(&layout.ledger(tenant))?;
    layout.by_tenant().iter().try_for_each(|folder| erase(&folder.join(tenant.folder_name())))?;
    erase_local(layout, tenant)
}

/// The ids of the workspaces that this machine has an index of.
pub(crate) fn indexed_roots(layout: &Layout, tenant: &TenantId) -> Vec<String> {
    names_in(&layout.search().join(tenant.folder_name())).unwrap_or_default()
}

/// What this machine alone has of the tenant.
pub(crate) fn erase_local(layout: &Layout, tenant: &TenantId) -> Result<()> {
    indexed_roots(layout, tenant).iter().try_for_each(|root| erase(&layout.change_logs().join(root)))?;
    [layout.search(), layout.tmp_claims()].iter().try_for_each(|folder| erase(&folder.join(tenant.folder_name())))
}

/// Has each other machine erase its part when a host next starts there.
pub(crate) fn note_for_other_machines(layout: &Layout, tenant: &TenantId) -> Result<()> {
    let list = layout.deletions().join(DELETED);
    let opened = File::options().append(true).create(true).open(&list);
    let noted = opened.and_then(|mut file| file.write_all(&digest(tenant)).and_then(|()| file.sync_all()));
    noted.map_err(|error| ErrorKind::Busy.because(format!("cannot write {}: {error}", list.display())))
}

/// Erases this machine's part of the tenants that were deleted while it was down.
pub(crate) fn catch_up_with_deletions(layout: &Layout) -> Result<()> {
    let Ok(list) = fs::read(layout.deletions().join(DELETED)) else { return Ok(()) };
    let (deleted, seen_file) = (list.as_chunks::<DIGEST_BYTES>().0, layout.local.join(SEEN));
    let seen = fs::read_to_string(&seen_file).ok().and_then(|seen| seen.parse().ok()).unwrap_or(0);
    // A list that is shorter than what was seen has been restored from a backup.
    let unseen = deleted.get(seen..).unwrap_or(deleted);
    if !unseen.is_empty() {
        let cached = tenants_in(&layout.search()).unwrap_or_default();
        cached.iter().filter(|it| unseen.contains(&digest(it))).try_for_each(|it| erase_local(layout, it))?;
        // Without it, caches are only erased once more.
        let _ = fs::write(seen_file, deleted.len().to_string());
    }
    Ok(())
}

fn digest(tenant: &TenantId) -> [u8; DIGEST_BYTES] {
    Sha256::digest(tenant.as_str()).into()
}

/// A file or a tree. A link is removed, and not followed.
fn erase(path: &Path) -> Result<()> {
    let remove = || {
        if fs::symlink_metadata(path)?.is_dir() {
            remove_tree(path)?
        } else {
            fs::remove_file(path)?
        }
        if path.try_exists()? {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        File::open(path.parent().unwrap_or(path))?.sync_all()
    };
    match remove() {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(ErrorKind::HostError.because(format!(
            "cannot delete {}: {error}; check that this user may change it and all folders in it",
            path.display()
        ))),
        _ => Ok(()),
    }
}
