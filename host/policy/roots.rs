//! Which host folder a tenant gets for a root or a mount, and which it must never get.

mod owned;

pub use owned::KeptFolder;

use super::project::PRIVATE;
use super::workspace::WorkspaceSettings;
use super::{Access, HostFolder, Layout, Mount, Project};
use crate::support::case;
use crate::tool::{ErrorKind, Result, TenantId};
use std::path::{Component, Path, PathBuf};

const TENANT: &str = "{tenant}";

/// Every folder that the policy names.
#[derive(Debug)]
pub(crate) struct Roots {
    layout: Layout,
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

impl Roots {
    pub(super) fn new(layout: Layout, workspace: &WorkspaceSettings) -> Result<Self> {
        let protected =
            [PRIVATE, "plugins", Project::CONFIG].map(|name| (canonical(&layout.project().join(name)), name));
        let protected = protected.into_iter().chain([(canonical(&layout.local), "the host's compiled code")]).collect();
        let mut roots = Self { layout, protected, templates: Vec::new(), ignores_case: case::is_ignored_in };
        roots.add_template(&workspace.root, true, workspace.shared)?;
        Ok(roots)
    }

    pub(super) fn add(&mut self, mount: &Mount) -> Result<()> {
        self.add_template(&mount.path, mount.access == Access::Write, mount.shared)
    }

    /// Refuses a folder that holds the roots of other tenants.
    pub(super) fn check_apart(&self) -> Result<()> {
        let tenant = TenantId::default();
        self.templates.iter().try_for_each(|template| {
            let folder = self.instantiate(template, &tenant);
            // A folder inside one tenant's root is refused to the others as they call.
            self.check_path(&folder.path(), None).map_err(|error| error.about(&template.written))
        })
    }

    /// `chosen` is the embedding program's choice, which replaces the policy's.
    pub fn workspace(&self, tenant: &TenantId, chosen: Option<&Path>) -> Result<HostFolder> {
        let Some(chosen) = chosen else { return self.folder(&self.templates[0], tenant) };
        if chosen.components().any(|part| part == Component::ParentDir) {
            return Err(ErrorKind::Denied.because("the chosen workspace root has `..` in it; choose a direct path"));
        }
        let written = self.layout.project().join(chosen);
        let anchor = canonical(&written);
        self.check_path(&written, Some(tenant))?;
        self.check_path(&anchor, Some(tenant))?;
        let name = anchor.strip_prefix(self.layout.project()).unwrap_or(&anchor).into();
        Ok(HostFolder { anchor, below: PathBuf::new(), name })
    }

    pub fn mount(&self, mount: &Mount, tenant: &TenantId) -> Result<HostFolder> {
        let template = self.templates.iter().find(|template| template.written == mount.path);
        self.folder(template.ok_or_else(|| ErrorKind::Denied.because("it is no longer granted"))?, tenant)
    }

    pub fn is_workspace_shared(&self) -> bool {
        self.templates[0].shared
    }

    /// The folders that count towards a tenant's disk use, none inside another.
    pub fn charged_to(&self, tenant: &TenantId, chosen_root: Option<&Path>) -> Vec<PathBuf> {
        let writable = self.templates.iter().filter(|template| template.writable);
        let roots = writable.filter_map(|template| self.folder(template, tenant).ok());
        let mut folders: Vec<_> =
            roots.chain(self.workspace(tenant, chosen_root)).map(|folder| folder.path()).collect();
        folders.extend(self.layout.charged_to(tenant));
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
        let base = canonical(&self.layout.project().join(base));
        let template = Template { written: written.into(), base, affixes, below: below.into(), writable, shared };
        if !self.templates.contains(&template) {
            self.templates.push(template);
        }
        Ok(())
    }

    fn folder(&self, template: &Template, tenant: &TenantId) -> Result<HostFolder> {
        let mut folder = self.instantiate(template, tenant);
        // Checked both as written and as it is on disk today, as a tenant's folder may be a link.
        self.check_path(&folder.path(), Some(tenant))?;
        let real = canonical(&folder.anchor);
        if real != folder.anchor {
            self.check_path(&real.join(&folder.below), Some(tenant))?;
            folder.anchor = real;
        }
        Ok(folder)
    }

    fn instantiate(&self, template: &Template, tenant: &TenantId) -> HostFolder {
        let anchor = match &template.affixes {
            Some((prefix, suffix)) => template.base.join(format!("{prefix}{}{suffix}", tenant.folder_name())),
            None => template.base.clone(),
        };
        let name = anchor.strip_prefix(self.layout.project()).unwrap_or(&anchor).join(&template.below);
        HostFolder { anchor, below: template.below.clone(), name }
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
        let mut roots = Roots::new(Layout::new(&project, project.private("")), &settings).unwrap();
        roots.add_template("inbox", true, false).unwrap();
        for (chosen, reason) in [
            (".WITFOLD/data", "no plugin can be given .witfold"),
            ("Plugin\u{17f}", "no plugin can be given plugins"),
            ("ROOTS", "other tenants"),
            ("Roots/T-other", "other tenants"),
            ("roots/t-other/below", "other tenants"),
            ("Inbox", "serves the default tenant alone"),
        ] {
            roots.ignores_case = |_| false;
            roots.workspace(&acme, Some(Path::new(chosen))).unwrap();
            roots.ignores_case = |_| true;
            let refusal = roots.workspace(&acme, Some(Path::new(chosen))).unwrap_err();
            assert!(refusal.message.contains(reason), "{chosen}: {refusal}");
        }
        roots.workspace(&acme, None).unwrap();
    }
}
