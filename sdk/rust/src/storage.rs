//! Key-value storage over the plugin's private folder. Every SDK keeps it the same way.

use crate::{Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// In hexadecimal, such a key still fits a file's name.
const MAX_KEY_BYTES: usize = 120;

/// JSON values by key, private to this plugin and this tenant, and kept between calls.
pub struct Storage {
    folder: PathBuf,
}

impl Storage {
    pub(crate) fn within(data: &Path) -> Self {
        Self { folder: data.join("storage") }
    }

    /// The key's value, if it has one.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let bytes = unless_missing(fs::read(self.path(key)?))?;
        Ok(bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose()?)
    }

    /// Replaces the key's value. A call that is stopped halfway leaves the old one.
    pub fn set(&self, key: &str, value: &impl Serialize) -> Result<()> {
        let (path, draft) = (self.path(key)?, self.folder.join("draft"));
        fs::create_dir_all(&self.folder)?;
        fs::write(&draft, serde_json::to_vec(value)?)?;
        Ok(fs::rename(draft, path)?)
    }

    /// Whether there was such a key.
    pub fn delete(&self, key: &str) -> Result<bool> {
        Ok(unless_missing(fs::remove_file(self.path(key)?))?.is_some())
    }

    /// In the order of their bytes.
    pub fn keys(&self) -> Result<Vec<String>> {
        let mut keys = Vec::new();
        for entry in unless_missing(fs::read_dir(&self.folder))?.into_iter().flatten() {
            keys.extend(entry?.file_name().to_str().and_then(key_of));
        }
        keys.sort();
        Ok(keys)
    }

    fn path(&self, key: &str) -> Result<PathBuf> {
        ensure!(
            (1..=MAX_KEY_BYTES).contains(&key.len()),
            "a storage key has 1 to {MAX_KEY_BYTES} bytes, not {}",
            key.len()
        );
        let hex: String = key.bytes().map(|byte| format!("{byte:02x}")).collect();
        Ok(self.folder.join(hex + ".json"))
    }
}

fn key_of(file_name: &str) -> Option<String> {
    let hex = file_name.strip_suffix(".json")?;
    let bytes = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok());
    String::from_utf8(bytes.collect::<Option<_>>()?).ok()
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        found => found.map(Some),
    }
}
