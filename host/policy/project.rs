//! Where things are in a project folder.

use crate::tool::{Error, ErrorKind, Result};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

pub(super) const PRIVATE: &str = ".witfold";

#[derive(Clone, Debug)]
pub(crate) struct Project {
    dir: PathBuf,
}

impl Project {
    pub const CONFIG: &str = "witfold.toml";

    pub fn at(dir: &Path) -> Result<Self> {
        let unusable = |why: &dyn std::fmt::Display| {
            ErrorKind::InvalidInput.because(format!("cannot use {} as the project folder: {why}", dir.display()))
        };
        let dir = dir.canonicalize().map_err(|error| unusable(&error))?;
        if dir.is_dir() { Ok(Self { dir }) } else { Err(unusable(&"it is not a folder")) }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn config(&self) -> PathBuf {
        self.dir.join(Self::CONFIG)
    }

    pub fn plugins(&self) -> PathBuf {
        self.dir.join("plugins")
    }

    pub fn plugin_file(&self, name: &str) -> PathBuf {
        self.plugins().join(format!("{name}.wasm"))
    }

    /// A folder with neither a policy nor plugins is most likely the wrong one.
    pub fn check_is_set_up(&self) -> Result<()> {
        if self.config().symlink_metadata().is_ok() || self.plugins().exists() {
            return Ok(());
        }
        let advice = match self.dir.ancestors().find(|above| above.join(Self::CONFIG).exists()) {
            Some(above) => format!("the project may be {}; name it with --dir", above.display()),
            None => "name a project with --dir, or run `witfold init`".into(),
        };
        Err(ErrorKind::InvalidInput
            .because(format!("{} has no witfold.toml or plugins/; {advice}", self.dir.display())))
    }

    /// A path in the host's own folder.
    pub fn private(&self, name: &str) -> PathBuf {
        self.dir.join(PRIVATE).join(name)
    }

    /// Makes the host's own folder, for this user alone and out of version control.
    pub fn make_private_folder(&self) -> Result<()> {
        let folder = self.dir.join(PRIVATE);
        let made = match fs::DirBuilder::new().mode(0o700).create(&folder) {
            Ok(()) => fs::write(folder.join(".gitignore"), "*\n"),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            Err(error) => Err(error),
        };
        made.map_err(|error| {
            ErrorKind::InvalidInput.because(format!(
                "cannot make {}: {error}; witfold needs to write in the project folder",
                folder.display()
            ))
        })
    }

    /// The text of `witfold.toml`, which is empty if there is none.
    pub fn read_config(&self) -> Result<String> {
        let path = self.config();
        match fs::read_to_string(&path) {
            // A dangling link is a policy that went missing, not the lack of one.
            Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => Ok(String::new()),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                Err(config_error("it is in another encoding; save it as UTF-8"))
            }
            text => {
                text.map_err(|error| Error::shortage(&error).map_or(config_error(error), |it| it.about(Self::CONFIG)))
            }
        }
    }

    /// A folder that cannot be listed must not pass for an empty one.
    pub fn check_plugins_readable(&self) -> Result<()> {
        match fs::read_dir(self.plugins()) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(ErrorKind::InvalidInput.because(format!("cannot read {}: {error}", self.plugins().display())))
            }
            _ => Ok(()),
        }
    }
}

/// witfold's folder among this user's caches.
pub(crate) fn user_cache() -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    chosen.or_else(|| Some(std::env::home_dir()?.join(".cache"))).map(|cache| cache.join("witfold"))
}

pub(super) fn config_error(why: impl std::fmt::Display) -> Error {
    ErrorKind::InvalidInput.because(format!("{}: {}", Project::CONFIG, why.to_string().trim_end()))
}
