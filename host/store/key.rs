//! Where the store's key is kept: in a variable, or else in a file.
//!
//! While the key is being changed, the next one lies beside it. After a kill, one of the two opens the store.

use super::{broken, unavailable};
use crate::tool::{Error, ErrorKind, Result};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

const VARIABLE: &str = "WITFOLD_KEY";
const NEXT_VARIABLE: &str = "WITFOLD_NEW_KEY";

pub(super) type Key = [u8; 32];

pub(super) enum KeyHolder {
    Variable,
    File(PathBuf),
}

impl KeyHolder {
    pub fn new(file: PathBuf) -> Self {
        if env::var_os(VARIABLE).is_some() { Self::Variable } else { Self::File(file) }
    }

    /// For a database that has never had a key.
    pub fn first(&self) -> Result<Key> {
        if let Self::File(file) = self
            && !file.exists()
        {
            write(file, &rand::random()).map_err(unavailable)?;
        }
        self.current()
    }

    /// Fails if [`Self::first`] would, for the key that is there.
    pub fn check_first(&self) -> Result<()> {
        match self {
            Self::File(file) if !file.exists() => Ok(()),
            _ => self.current().map(drop),
        }
    }

    /// What `open` gives for the key that fits.
    pub fn find<T>(&self, open: impl Fn(&Key) -> Option<T>) -> Result<T> {
        // Read first, as another process may be putting it in the current one's place.
        let next = self.next().ok();
        if let Some(opened) = open(&self.current()?) {
            return Ok(opened);
        }
        let opened = next.and_then(|key| open(&key)).ok_or_else(|| {
            broken(format!("it was encrypted with another key; set {VARIABLE} to that key, or restore .witfold/key"))
        })?;
        self.switch_to_next().map(|()| opened)
    }

    /// The key to change to. It is durable before anything is encrypted with it.
    pub fn make_next(&self) -> Result<Key> {
        let misuse = |why: String| Err(ErrorKind::InvalidInput.because(why));
        match (self, env::var_os(NEXT_VARIABLE)) {
            (Self::Variable, None) => {
                return misuse(format!(
                    "the key comes from {VARIABLE}, so give the new one in {NEXT_VARIABLE}, as from `openssl rand -hex 32`"
                ));
            }
            (Self::Variable, Some(_)) if self.next()? == self.current()? => {
                return misuse(format!("{NEXT_VARIABLE} is the same as {VARIABLE}; give a new key"));
            }
            (Self::Variable, Some(_)) => {}
            (Self::File(_), Some(_)) => {
                return misuse(format!(
                    "the key comes from .witfold/key, so witfold makes the new one; unset {NEXT_VARIABLE}, or set {VARIABLE} too"
                ));
            }
            (Self::File(file), None) => write(&beside(file), &rand::random()).map_err(unavailable)?,
        }
        self.next()
    }

    /// Only the operator can change a variable.
    pub fn switch_to_next(&self) -> Result<()> {
        let Self::File(file) = self else { return Ok(()) };
        match fs::rename(beside(file), file).and_then(|()| sync_folder_of(file)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(broken(format!("its key is now .witfold/key.new ({error}); rename that to .witfold/key")))
            }
            _ => Ok(()),
        }
    }

    fn current(&self) -> Result<Key> {
        match self {
            Self::Variable => from_variable(VARIABLE),
            Self::File(file) => from_file(file),
        }
    }

    fn next(&self) -> Result<Key> {
        match self {
            Self::Variable => from_variable(NEXT_VARIABLE),
            Self::File(file) => from_file(&beside(file)),
        }
    }
}

impl fmt::Display for KeyHolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if let Self::Variable = self { VARIABLE } else { ".witfold/key" })
    }
}

fn beside(file: &Path) -> PathBuf {
    file.with_extension("new")
}

fn from_variable(name: &str) -> Result<Key> {
    parse(&env::var(name).unwrap_or_default(), name)
}

fn from_file(file: &Path) -> Result<Key> {
    if fs::metadata(file).is_ok_and(|found| found.permissions().mode() & 0o077 != 0) {
        return Err(broken("other users can read its key .witfold/key; run `chmod 600` on it"));
    }
    let unreadable = |error| {
        Error::shortage(&error).unwrap_or_else(|| {
            broken(format!(
                "its key .witfold/key cannot be read ({error}); restore the file, or set {VARIABLE} to that key"
            ))
        })
    };
    parse(&fs::read_to_string(file).map_err(unreadable)?, ".witfold/key")
}

fn parse(text: &str, holder: &str) -> Result<Key> {
    let mut key = Key::default();
    let parsed = hex::decode_to_slice(text.trim(), &mut key).map(|()| key);
    parsed.map_err(|_| broken(format!("{holder} must hold 64 hexadecimal digits, as from `openssl rand -hex 32`")))
}

/// Callers exclude each other through the database.
fn write(file: &Path, key: &Key) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    writeln!(draft, "{}", hex::encode(key))?;
    draft.as_file().sync_all()?;
    draft.persist(file)?;
    sync_folder_of(file)
}

fn sync_folder_of(file: &Path) -> io::Result<()> {
    fs::File::open(file.parent().unwrap_or(file))?.sync_all()
}
