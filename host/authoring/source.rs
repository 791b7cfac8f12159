//! The folder that a plugin is written in.

use super::embedded::Files;
use super::{Example, Language, Report, toolchains};
use crate::policy::Project;
use crate::support::blocking;
use crate::tool::check_name;
use anyhow::{Context, anyhow, ensure};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

/// Holds the SDK, the toolchain and whatever else a build makes. It can always be deleted.
pub(super) const BUILD_FOLDER: &str = ".witfold-build";

pub(crate) struct Source {
    /// The plugin's name, which is its folder's.
    pub name: String,
    pub folder: PathBuf,
    pub language: Language,
    /// What to tell the user once it is built.
    pub advice: Option<&'static str>,
    /// The component of an example that came built.
    prebuilt: Option<PathBuf>,
}

impl Source {
    /// Makes the folder `name` in the project, with a working plugin in it.
    pub fn scaffold(project: &Project, name: &str, language: Language) -> anyhow::Result<Self> {
        check_name(name)?;
        ensure!(!["plugins", "workspaces"].contains(&name), "a project has its own use for {name}/; pick another name");
        let folder = project.dir().join(name);
        fs::create_dir(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        Files::template(language).write_to(&folder)?;
        // Editors and unit tests need the SDK before any build.
        Files::sdk(language).write_to(&folder.join(BUILD_FOLDER))?;
        Self::at(&folder)
    }

    /// Unpacks an example among the host's own files.
    pub fn example(project: &Project, example: Example) -> anyhow::Result<Self> {
        project.make_private_folder()?;
        let folder = project.private("examples").join(example.name());
        Files::example(example).write_to(&folder)?;
        Ok(Self { advice: example.advice(), prebuilt: example.prebuilt(), ..Self::at(&folder)? })
    }

    pub fn at(path: &Path) -> anyhow::Result<Self> {
        let advice = "`witfold new NAME --lang LANGUAGE` makes one";
        let folder =
            path.canonicalize().map_err(|error| anyhow!("no plugin at {}: {error}; {advice}", path.display()))?;
        let language = Language::of(&folder).with_context(|| {
            format!(
                "no plugin at {}: it has no plugin.py, plugin.ts, plugin.c, or Cargo.toml that uses witfold-sdk; {advice}",
                path.display()
            )
        })?;
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        check_name(&name).context("a plugin is named after its folder")?;
        Ok(Self { name, folder, language, advice: None, prebuilt: None })
    }

    /// The plugins whose folders are directly in the project.
    pub fn all_in(project: &Project) -> anyhow::Result<Vec<Self>> {
        let mut paths =
            fs::read_dir(project.dir())?.map(|entry| Ok(entry?.path())).collect::<anyhow::Result<Vec<_>>>()?;
        paths.sort();
        paths.iter().filter(|path| Language::of(path).is_some()).map(|path| Self::at(path)).collect()
    }

    /// Returns the component.
    pub async fn build(&self, report: Report<'_>) -> anyhow::Result<Vec<u8>> {
        if let Some(file) = &self.prebuilt {
            return fs::read(file).with_context(|| format!("cannot read {}", file.display()));
        }
        let folder = self.folder.join(BUILD_FOLDER);
        fs::create_dir_all(folder.join("work")).with_context(|| format!("cannot make {}", folder.display()))?;
        // Two builds of one plugin would write the same files.
        let turn = File::create(folder.join("lock"))?;
        blocking(|| turn.lock())?;
        let sdk = Files::sdk(self.language);
        sdk.write_to(&folder)?;
        sdk.remove_others_from(&folder)?;
        toolchains::build(self, report).await
    }
}
