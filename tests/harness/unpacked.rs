//! An archive as GNU tar reads it.

use super::succeed;
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

pub struct Unpacked(TempDir);

impl Unpacked {
    pub fn from(archive: &Path) -> Self {
        let folder = TempDir::new().unwrap();
        succeed(Command::new("tar").args(["--extract", "--no-same-owner", "--file"]).arg(archive).current_dir(&folder));
        Self(folder)
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn json(&self, path: impl AsRef<Path>) -> Value {
        serde_json::from_slice(&fs::read(self.path(path)).unwrap()).unwrap()
    }

    pub fn records(&self, folder: &str) -> Vec<Value> {
        fs::read_dir(self.path(folder)).unwrap().map(|file| self.json(file.unwrap().path())).collect()
    }
}
