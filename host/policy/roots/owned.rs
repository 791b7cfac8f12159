//! Which of the policy's folders hold a tenant's files, and which of those are the host's to delete.

use super::{Roots, Template, canonical};
use crate::policy::HostFolder;
use crate::tool::TenantId;
use serde::Serialize;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// A folder that a tenant could use, and that is not deleted with it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KeptFolder {
    /// Where it is.
    #[serde(serialize_with = "as_text")]
    pub path: PathBuf,
    /// Why it is left to the operator.
    pub reason: &'static str,
}

fn as_text<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

pub(crate) struct TenantFolder {
    pub folder: HostFolder,
    pub is_workspace: bool,
    /// Whether the tenant's calls, and no other's, can have written in it.
    pub is_its_own: bool,
    /// Whether it would be its own, but for the policy's refusal.
    pub is_withheld: bool,
    pub kept_because: Option<&'static str>,
}

impl Roots {
    /// Those that exist, each once.
    pub fn folders_of(&self, tenant: &TenantId) -> Vec<TenantFolder> {
        let mut folders: Vec<TenantFolder> = Vec::new();
        let mut templates = Vec::from_iter(self.templates.iter().enumerate());
        templates.sort_by_key(|(_, template)| !template.writable);
        for (index, template) in templates {
            let (given, is_private) = (self.folder(template, tenant), template.writable && !template.shared);
            let (is_its_own, is_withheld) = (is_private && given.is_ok(), is_private && given.is_err());
            let (folder, kept_because) = match given {
                Ok(folder) if template.writable || template.affixes.is_some() => {
                    (folder, self.why_kept(template, tenant))
                }
                Err(_) if template.affixes.is_some() => {
                    (self.instantiate(template, tenant), Some("the policy refuses it to the tenant"))
                }
                _ => continue,
            };
            let is_covered = |other: &TenantFolder| {
                other.kept_because.is_none() && folder.path().starts_with(other.folder.path()) && !template.writable
            };
            let is_known = folders.iter().any(|other| other.folder.path() == folder.path() || is_covered(other));
            if !is_known && may_be_folder(&folder.path()) {
                folders.push(TenantFolder { folder, is_workspace: index == 0, is_its_own, is_withheld, kept_because });
            }
        }
        folders
    }

    pub fn kept_of(&self, tenant: &TenantId) -> Vec<KeptFolder> {
        let kept = |it: TenantFolder| Some(KeptFolder { reason: it.kept_because?, path: canonical(&it.folder.path()) });
        self.folders_of(tenant).into_iter().filter_map(kept).collect()
    }

    /// The tenants that have a folder which they can write in.
    pub fn tenants(&self) -> Vec<TenantId> {
        let mut named = vec![TenantId::default()];
        for Template { base, affixes, .. } in &self.templates {
            let Some((prefix, suffix)) = affixes else { continue };
            let tenant_of = |entry: fs::DirEntry| {
                TenantId::from_folder_name(entry.file_name().to_str()?.strip_prefix(prefix)?.strip_suffix(suffix)?)
            };
            named.extend(fs::read_dir(base).into_iter().flatten().flatten().filter_map(tenant_of));
        }
        named.retain(|tenant| self.folders_of(tenant).iter().any(|it| it.is_its_own));
        named
    }

    /// The host deletes only what it would have made itself.
    fn why_kept(&self, template: &Template, tenant: &TenantId) -> Option<&'static str> {
        let written = self.instantiate(template, tenant).path();
        match template {
            Template { shared: true, .. } => Some("all tenants share it"),
            Template { writable: false, .. } => Some("it is mounted read-only, so another program keeps it"),
            Template { affixes: None, .. } => Some("its path has no {tenant}, so it may hold your own files"),
            _ if canonical(&written) != written => Some("a link leads to it"),
            _ => None,
        }
    }
}

/// One that cannot be looked at must not pass for one that is not there.
fn may_be_folder(path: &Path) -> bool {
    match fs::metadata(path) {
        Ok(found) => found.is_dir(),
        Err(error) => !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory),
    }
}
