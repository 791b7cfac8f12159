//! Which host folder a tenant gets for a root or a mount, and which it must never get.

use super::project::PRIVATE;
use super::workspace::WorkspaceSettings;
use super::{Access, Mount, Project};
use crate::support::case;
use crate::tool::{ErrorKind, Result, RunId, TenantId};
use sha2::{Digest, Sha256};
use std::path::{Component, Path, PathBuf};

const TENANT: &str = "{tenant}";

// Folders of the host's own, with a folder for each tenant.
const DATA: &str = "data";
const STAGED: &str = "staged";
const CONFLICTS: &str = "conflicts";

/// A host folder that one tenant may use.
#[derive(Clone, Debug)]
pub(crate) struct Area {
    /// The part of the path that no guest can have changed.
    pub anchor: PathBuf,
    /// The rest, which must not lead out of `anchor`.
    pub below: PathBuf,
    /// The folder's name in stored runs, which holds when the project folder moves.
    pub name: PathBuf,
}

impl Area {
    pub fn path(&self) -> PathBuf {
        self.anchor.join(&self.below)
    }

    /// A file name that stands for this folder.
    pub fn id(&self) -> String {
        let name: PathBuf = self.name.components().collect();
        hex::encode(&Sha256::digest(name.as_os_str().as_encoded_bytes())[..16])
    }
}

/// Every folder that the policy names.
#[derive(Debug)]
pub(crate) struct Areas {
    project: PathBuf,
    /// The host's own folder for what is not shared with other machines.
    pub local: PathBuf,
    /// The host's own files, with links resolved.
    protected: Vec<(PathBuf, &'static str)>,
    /// The workspace root comes first.
    templates: Vec<Template>,
    ignores_case: case::Probe,
}

#[derive(Debug, PartialEq)]
struct Template {
    written: String,
    /// Up to the part with `{tenant}`, or all of it; absolute, with links resolved.
    base: PathBuf,
    /// What stands before and after `{tenant}` in its part of the path.
    affixes: Option<(String, String)>,
    below: PathBuf,
    writable: bool,
    shared: bool,
}

impl Areas {
    pub(super) fn new(project: &Project, local: PathBuf, workspace: &WorkspaceSettings) -> Result<Self> {
        let protected = [PRIVATE, "plugins", Project::CONFIG].map(|name| (canonical(&project.dir().join(name)), name));
        let protected = protected.into_iter().chain([(canonical(&local), "the host's compiled code")]).collect();
        let mut areas = Self {
            project: project.dir().into(),
            local,
            protected,
            templates: Vec::new(),
            ignores_case: case::is_ignored_in,
        };
        areas.add_template(&workspace.root, true, workspace.shared)?;
        Ok(areas)
    }

    pub(super) fn add(&mut self, mount: &Mount) -> Result<()> {
        self.add_template(&mount.path, mount.access == Access::Write, mount.shared)
    }

    /// Refuses a folder that holds the roots of other tenants.
    pub(super) fn check_apart(&self) -> Result<()> {
        let tenant = TenantId::default();
        self.templates.iter().try_for_each(|template| {
            let area = self.instantiate(template, &tenant);
            // A folder inside one tenant's root is refused to the others as they call.
            self.check_path(&area.path(), None).map_err(|error| error.about(&template.written))
        })
    }

    /// `chosen` is the embedding program's choice, which replaces the policy's.
    pub fn workspace(&self, tenant: &TenantId, chosen: Option<&Path>) -> Result<Area> {
        let Some(chosen) = chosen else { return self.area(&self.templates[0], tenant) };
        if chosen.components().any(|part| part == Component::ParentDir) {
            return Err(ErrorKind::Denied.because("the chosen workspace root has `..` in it; choose a direct path"));
        }
        let written = self.project.join(chosen);
        let anchor = canonical(&written);
        self.check_path(&written, Some(tenant))?;
        self.check_path(&anchor, Some(tenant))?;
        let name = anchor.strip_prefix(&self.project).unwrap_or(&anchor).into();
        Ok(Area { anchor, below: PathBuf::new(), name })
    }

    /// Where changes to each workspace are noted, for its search indexes.
    pub fn change_logs(&self) -> PathBuf {
        self.local.join("search/.changes")
    }

    pub fn mount(&self, mount: &Mount, tenant: &TenantId) -> Result<Area> {
        let template = self.templates.iter().find(|template| template.written == mount.path);
        self.area(template.ok_or_else(|| ErrorKind::Denied.because("it is no longer granted"))?, tenant)
    }

    /// A plugin's private folder for one tenant.
    pub fn data(&self, plugin: &str, tenant: &TenantId) -> Area {
        self.own(DATA, tenant, plugin)
    }

    /// Where one stage of a run keeps what it has written.
    pub fn drafts(&self, tenant: &TenantId, run: RunId, stage: &str) -> Area {
        self.own(STAGED, tenant, &format!("{run}/{stage}"))
    }

    /// Where a run's files are kept if they could not be applied.
    pub fn conflicts(&self, tenant: &TenantId, run: RunId) -> Area {
        self.own(CONFLICTS, tenant, &run.to_string())
    }

    /// Those of all tenants' drafts, and of their conflicts.
    pub fn staging_folders(&self) -> (PathBuf, PathBuf) {
        (self.private(STAGED), self.private(CONFLICTS))
    }

    /// The files whose locks keep calls and the applying of changes apart.
    pub fn gates(&self) -> PathBuf {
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

    fn own(&self, kind: &str, tenant: &TenantId, rest: &str) -> Area {
        let name: PathBuf = [PRIVATE, kind, &tenant.folder_name(), rest].iter().collect();
        Area { anchor: self.project.join(&name), below: PathBuf::new(), name }
    }

    /// The file whose lock is a plugin's turn. Where tenants share a folder, they share the turn.
    pub fn turn(&self, plugin: &str, tenant: Option<&TenantId>) -> PathBuf {
        let holder = tenant.map_or(".shared".into(), TenantId::folder_name);
        self.private("turns").join(holder).join(plugin)
    }

    pub fn is_workspace_shared(&self) -> bool {
        self.templates[0].shared
    }

    /// The folders that count towards a tenant's disk use, none inside another.
    pub fn charged_to(&self, tenant: &TenantId, chosen_root: Option<&Path>) -> Vec<PathBuf> {
        let writable = self.templates.iter().filter(|template| template.writable);
        let areas = writable.filter_map(|template| self.area(template, tenant).ok());
        let mut folders: Vec<_> = areas.chain(self.workspace(tenant, chosen_root)).map(|area| area.path()).collect();
        folders.extend([DATA, STAGED, CONFLICTS].map(|kind| self.own(kind, tenant, "").anchor));
        folders.sort();
        folders.dedup_by(|inner, outer| inner.starts_with(outer));
        folders
    }

    fn add_template(&mut self, written: &str, writable: bool, shared: bool) -> Result<()> {
        let refuse = |why: &str| Err(ErrorKind::InvalidInput.because(format!("the path {written:?} {why}")));
        let (before, after) = written.split_once(TENANT).map_or((written, None), |(a, b)| (a, Some(b)));
        if written.is_empty() || written.starts_with('~') {
            return refuse("must be absolute, or relative to the project folder");
        }
        if before.contains(['{', '}']) || after.is_some_and(|after| after.contains(['{', '}'])) {
            return refuse("can hold {tenant} once, and no other braces");
        }
        if shared && after.is_some() {
            return refuse("gives each tenant its own folder, so it cannot be `shared`");
        }
        let (base, affixes, below) = match after {
            None => (before, None, ""),
            Some(after) => {
                let (base, prefix) = before.split_at(before.rfind('/').map_or(0, |slash| slash + 1));
                let (suffix, below) = after.split_once('/').unwrap_or((after, ""));
                (base, Some((prefix.into(), suffix.into())), below.trim_start_matches('/'))
            }
        };
        if Path::new(below).components().any(|part| part == Component::ParentDir) {
            return refuse("cannot have `..` after {tenant}");
        }
        let base = canonical(&self.project.join(base));
        let template = Template { written: written.into(), base, affixes, below: below.into(), writable, shared };
        if !self.templates.contains(&template) {
            self.templates.push(template);
        }
        Ok(())
    }

    fn area(&self, template: &Template, tenant: &TenantId) -> Result<Area> {
        let mut area = self.instantiate(template, tenant);
        // Checked both as written and as it is on disk today, as a tenant's folder may be a link.
        self.check_path(&area.path(), Some(tenant))?;
        let real = canonical(&area.anchor);
        if real != area.anchor {
            self.check_path(&real.join(&area.below), Some(tenant))?;
            area.anchor = real;
        }
        Ok(area)
    }

    fn instantiate(&self, template: &Template, tenant: &TenantId) -> Area {
        let anchor = match &template.affixes {
            Some((prefix, suffix)) => template.base.join(format!("{prefix}{}{suffix}", tenant.folder_name())),
            None => template.base.clone(),
        };
        let name = anchor.strip_prefix(&self.project).unwrap_or(&anchor).join(&template.below);
        Area { anchor, below: template.below.clone(), name }
    }

    /// Without a tenant, refuses only what is wrong for every tenant.
    fn check_path(&self, path: &Path, tenant: Option<&TenantId>) -> Result<()> {
        let refuse = |why: String| Err(ErrorKind::Denied.because(why));
        let overlaps = |other: &Path| case::overlap(path, other, self.ignores_case);
        if let Some((_, name)) = self.protected.iter().find(|(protected, _)| overlaps(protected)) {
            return refuse(format!("no plugin can be given {name}, which this folder reaches; choose a narrower one"));
        }
        for template in &self.templates {
            let written = &template.written;
            let is_foreign = match (&template.affixes, tenant) {
                (Some(_), _) if case::below(&template.base, path, self.ignores_case).is_some() => true,
                (Some(affixes), Some(tenant)) => {
                    let rest = case::below(path, &template.base, self.ignores_case);
                    let name = rest.and_then(|rest| rest.iter().next()?.to_str());
                    name.is_some_and(|name| self.is_anothers(name, &template.base, affixes, tenant))
                }
                (None, Some(tenant)) if template.writable && !template.shared && !tenant.is_default() => {
                    if overlaps(&template.base) {
                        return refuse(format!(
                            "{written:?} has no {{tenant}}, so it serves the default tenant alone; put {{tenant}} in the path, or set `shared = true`"
                        ));
                    }
                    false
                }
                _ => false,
            };
            if is_foreign {
                return refuse(format!(
                    "this folder reaches the files of other tenants in {written:?}; choose one outside it, or use {{tenant}}"
                ));
            }
        }
        Ok(())
    }

    /// Whether `name`, in the folder `base`, could be that of another tenant's root.
    fn is_anothers(&self, name: &str, base: &Path, (prefix, suffix): &(String, String), tenant: &TenantId) -> bool {
        let is_anothers = |name: &str, prefix: &str, suffix: &str| {
            let owner = name.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix));
            owner.is_some_and(|owner| owner != tenant.folder_name())
        };
        is_anothers(name, prefix, suffix)
            || is_anothers(&case::fold(name), &case::fold(prefix), &case::fold(suffix)) && (self.ignores_case)(base)
    }
}

/// An absolute path with its links resolved, as far as it exists.
fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| {
        let mut resolved = PathBuf::new();
        for part in path.components() {
            match part {
                Component::ParentDir => drop(resolved.pop()),
                part => resolved.push(part),
            }
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
        resolved
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_case_leads_neither_to_the_hosts_files_nor_to_other_tenants() {
        let (folder, acme) = (tempfile::tempdir().unwrap(), "acme".parse().unwrap());
        let project = Project::at(folder.path()).unwrap();
        let settings = WorkspaceSettings { root: "roots/T-{tenant}".into(), ..WorkspaceSettings::default() };
        let mut areas = Areas::new(&project, project.private(""), &settings).unwrap();
        areas.add_template("inbox", true, false).unwrap();
        for (chosen, reason) in [
            (".WITFOLD/data", "no plugin can be given .witfold"),
            ("Plugin\u{17f}", "no plugin can be given plugins"),
            ("ROOTS", "other tenants"),
            ("Roots/T-other", "other tenants"),
            ("roots/t-other/below", "other tenants"),
            ("Inbox", "serves the default tenant alone"),
        ] {
            areas.ignores_case = |_| false;
            areas.workspace(&acme, Some(Path::new(chosen))).unwrap();
            areas.ignores_case = |_| true;
            let refusal = areas.workspace(&acme, Some(Path::new(chosen))).unwrap_err();
            assert!(refusal.message.contains(reason), "{chosen}: {refusal}");
        }
        areas.workspace(&acme, None).unwrap();
    }
}
