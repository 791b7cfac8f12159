//! Checks a component as the host would, and only then puts it in `plugins/`.

use crate::broker::PluginInfo;
use crate::library::Host;
use crate::policy::Project;
use anyhow::{Context, ensure};
use std::path::{Path, PathBuf};
use std::{fs, io};
use tempfile::TempDir;
use walkdir::WalkDir;

/// A component, alone in a scratch project.
pub(crate) struct Candidate<'a> {
    project: &'a Project,
    name: &'a str,
    scratch: Project,
    _scratch_folder: TempDir,
}

impl<'a> Candidate<'a> {
    pub fn new(project: &'a Project, name: &'a str, component: &[u8]) -> anyhow::Result<Self> {
        project.make_private_folder()?;
        let folder = TempDir::with_prefix_in("build-", project.private(""))?;
        let scratch = Project::at(folder.path())?;
        fs::create_dir(scratch.plugins())?;
        let candidate = Self { project, name, scratch, _scratch_folder: folder };
        fs::write(candidate.scratch.plugin_file(name), component)?;
        link_missing(&project.private("cache"), &candidate.scratch.private("cache"))?;
        Ok(candidate)
    }

    /// Where the component breaks this pin, the pinned version is found instead, if the cache has it.
    pub fn pinned_to(self, sha256: &str) -> anyhow::Result<Self> {
        fs::write(self.scratch.config(), format!("plugins.{}.sha256 = '{sha256}'", self.name))?;
        Ok(self)
    }

    /// Loads it with no grants.
    pub async fn inspect(&self) -> anyhow::Result<PluginInfo> {
        let host = Host::builder(self.scratch.dir()).short_lived().open().await?;
        host.until_loaded(|_| true).await;
        let found = host.plugin(self.name).await;
        host.shutdown().await;
        found.context("its copy went missing while it was checked")
    }

    /// Refuses a component that is not worth installing.
    pub async fn check(&self) -> anyhow::Result<PluginInfo> {
        let found = self.inspect().await?;
        ensure!(found.problems.is_empty(), "the host would not load it: {}", found.problems.join("\n"));
        ensure!(!found.tools.is_empty(), "it declares no tools");
        Ok(found)
    }

    /// Its machine code comes along, so that the first call need not wait.
    pub fn install(self) -> anyhow::Result<PathBuf> {
        link_missing(&self.scratch.private("cache"), &self.project.private("cache"))?;
        let (plugins, path) = (self.project.plugins(), self.project.plugin_file(self.name));
        let publish = || -> io::Result<()> {
            fs::create_dir_all(&plugins)?;
            let draft = tempfile::NamedTempFile::new_in(&plugins)?;
            fs::copy(self.scratch.plugin_file(self.name), &draft)?;
            draft.as_file().sync_data()?;
            draft.persist(&path)?;
            Ok(())
        };
        publish().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }
}

/// Shares one cache's files with another. The folder itself cannot be shared, as a host clears from
/// its cache what it does not serve.
fn link_missing(from: &Path, to: &Path) -> anyhow::Result<()> {
    for entry in WalkDir::new(from).into_iter().flatten() {
        let link = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(link)?;
        } else {
            // Without the link, the host only has to compile again.
            let _ = fs::hard_link(entry.path(), link);
        }
    }
    Ok(())
}
