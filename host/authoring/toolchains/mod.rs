//! From each language's source to a component. Every program runs in the plugin's folder.

mod c;
mod python;
mod rust;
mod typescript;

use super::program::Program;
use super::source::BUILD_FOLDER;
use super::{Language, Report, Source};
use crate::policy::user_cache;
use crate::support::blocking;
use anyhow::{Context, anyhow};
use sha2::{Digest, Sha256};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

const RECEIPT: &str = ".witfold-installed";

pub(super) async fn build(source: &Source, report: Report<'_>) -> anyhow::Result<Vec<u8>> {
    let build = Build { folder: &source.folder, report };
    let built = match source.language {
        Language::Rust => rust::build(&build).await,
        Language::Python => python::build(&build).await,
        Language::TypeScript => typescript::build(&build).await,
        Language::C => c::build(&build).await,
    };
    let Err(error) = &built else { return built };
    // A toolchain that is too old or incomplete fails in its own obscure words.
    match find(source.language, &source.folder).await {
        Err(lack) if lack.to_string() != error.to_string() => Err(anyhow!("{error:#}\n{lack}")),
        _ => built,
    }
}

/// Checks the programs that a build in `folder` needs, and gives the main one's version.
pub(super) async fn find(language: Language, folder: &Path) -> anyhow::Result<String> {
    let printed = match language {
        Language::Rust => rust::find(folder).await,
        Language::Python => python::find(folder).await,
        Language::TypeScript => typescript::find(folder).await,
        Language::C => c::find(folder).await,
    };
    Ok(printed?.lines().next().unwrap_or_default().into())
}

fn users_folder(recipe: &str) -> anyhow::Result<PathBuf> {
    let cache = user_cache().context("there is no home folder for toolchains; set XDG_CACHE_HOME")?;
    Ok(cache.join("toolchains").join(&hex::encode(Sha256::digest(recipe))[..16]))
}

struct Build<'a> {
    folder: &'a Path,
    report: Report<'a>,
}

impl Build<'_> {
    /// A path in the build folder.
    fn path(&self, path: &str) -> PathBuf {
        self.folder.join(BUILD_FOLDER).join(path)
    }

    fn program(&self, name: impl AsRef<OsStr>, how_to_get: &'static str) -> Program {
        Program::new(name, self.folder, how_to_get)
    }

    fn pass_on(&self, warnings: &str) {
        if !warnings.is_empty() {
            (self.report)(warnings);
        }
    }

    /// The folder that holds `what` for all of this user's builds. Each `recipe` has its own, which `install` fills once.
    async fn install_for_user(
        &self,
        what: &str,
        recipe: &str,
        install: impl AsyncFnOnce(&Path) -> anyhow::Result<()>,
    ) -> anyhow::Result<PathBuf> {
        let folder = users_folder(recipe)?;
        folder.parent().map(fs::create_dir_all).transpose()?;
        let one_at_a_time = File::create(folder.with_extension("lock"))?;
        blocking(|| one_at_a_time.lock())?;
        let anew = async || {
            // An install that was cut off leaves its files.
            fs::create_dir_all(&folder).and_then(|()| fs::remove_dir_all(&folder))?;
            fs::create_dir(&folder)?;
            install(&folder).await
        };
        self.install_once(what, &folder, || recipe.into(), anew).await?;
        Ok(folder)
    }

    /// Installs `what` into `folder`, unless that was last done, to the end, for the same `wanted`.
    async fn install_once(
        &self,
        what: &str,
        folder: &Path,
        wanted: impl Fn() -> String,
        install: impl AsyncFnOnce() -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let receipt = folder.join(RECEIPT);
        if fs::read_to_string(&receipt).is_ok_and(|installed| installed == wanted()) {
            return Ok(());
        }
        (self.report)(&format!("Installing {what}"));
        install().await?;
        fs::create_dir_all(folder)?;
        Ok(fs::write(receipt, wanted())?)
    }
}
