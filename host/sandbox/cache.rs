//! Private copies of plugins, their machine code and their descriptions. Every file's name starts
//! with its plugin's digest, and no code changes once it is there.

use super::{Nans, checksum};
use crate::format::files::Stamp;
use crate::format::snapshot::PluginVersion;
use crate::platform;
use crate::policy::Project;
use crate::support::blocking;
use crate::tool::{Error, ErrorKind, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use std::collections::HashSet;
use std::fs::{self, File};
use std::hash::{Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use tempfile::NamedTempFile;
use wasmtime::Engine;

/// Another host may still serve a plugin that this one has replaced. It says so by touching the files.
const KEEP_UNUSED: Duration = Duration::from_hours(24);

pub(crate) struct Cache {
    folder: PathBuf,
    plugins: PathBuf,
    /// Differs between engines that cannot run each other's code.
    engine_tag: String,
}

impl Cache {
    pub(super) fn new(project: &Project, local: &Path, engine: &Engine) -> Self {
        let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
        (engine.precompile_compatibility_hash(), env!("CARGO_PKG_VERSION")).hash(&mut hasher);
        Self {
            folder: local.join("cache"),
            plugins: project.plugins(),
            engine_tag: format!("{:016x}", hasher.finish()),
        }
    }

    /// Keeps a copy of a plugin, and returns its SHA-256.
    pub fn keep(&self, wasm: &[u8]) -> Result<String> {
        let digest = digest_of(wasm);
        if !fs::read(self.wasm_path(&digest)).is_ok_and(|kept| kept == wasm) {
            self.write(&self.wasm_path(&digest), wasm)?;
        }
        Ok(digest)
    }

    /// The bytes of this version, from the copy or, if that is damaged, from `plugins/`.
    pub fn wasm(&self, PluginVersion { name, digest }: &PluginVersion) -> Result<Vec<u8>> {
        let sources = [self.wasm_path(digest), self.plugins.join(format!("{name}.wasm"))];
        let mut copies = sources.iter().filter(|path| path.is_file()).filter_map(|path| fs::read(path).ok());
        copies
            .find(|wasm| digest_of(wasm) == *digest)
            .ok_or_else(|| unusable(format!("it has lost its copy of the plugin {name}")))
    }

    /// Where compilations keep functions for each other.
    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn wasm_path(&self, digest: &str) -> PathBuf {
        self.folder.join(format!("{digest}.wasm"))
    }

    pub(super) fn code_path(&self, digest: &str, nans: Nans) -> PathBuf {
        self.folder.join(format!("{}.{}.code", code_name(digest, nans), self.engine_tag))
    }

    /// Fails if the machine code is missing or damaged. Reading tens of megabytes would double a warm start,
    /// so that is done again only once the file has been touched, or the machine has restarted.
    pub(super) fn check_code(&self, digest: &str, nans: Nans) -> io::Result<()> {
        let (file, note) = (File::open(self.code_path(digest, nans))?, format!("{}.checked", code_name(digest, nans)));
        let found = file.metadata()?;
        let state = Stamp::from(&found);
        let state = platform::boot_id().map(|boot| (boot, state));
        if state.is_some() && self.note(&note) == state {
            return Ok(());
        }
        blocking(|| checksum::check(&file, found.len()))?;
        // Only a shortcut, which a restart ends anyway, so it is not worth syncing.
        let _ = state.map(|state| encode_note(&state).map(|bytes| fs::write(self.note_path(&note), bytes)));
        Ok(())
    }

    /// `None` if the note is missing or damaged.
    pub fn note<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let bytes = fs::read(self.note_path(name)).ok()?;
        checksum::check(&bytes[..], bytes.len() as u64).ok()?;
        rmp_serde::from_slice(&bytes).ok()
    }

    pub fn set_note(&self, name: &str, note: &impl Serialize) -> Result<()> {
        self.write(&self.note_path(name), &encode_note(note)?)
    }

    /// Marks the files of these plugins as in use, and removes those that nobody has used lately.
    pub fn tidy(&self, in_use: &HashSet<&str>) {
        for file in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let (name, path) = (file.file_name(), file.path());
            let age = file.metadata().and_then(|found| found.modified()).ok().and_then(|at| at.elapsed().ok());
            let name = name.to_string_lossy();
            let is_ours = name.ends_with(".wasm") || name.contains(&self.engine_tag);
            if is_ours && name.split('.').next().is_some_and(|digest| in_use.contains(digest)) {
                if age > Some(KEEP_UNUSED / 4) {
                    let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
                }
            } else if age > Some(KEEP_UNUSED) && !name.ends_with(".pack") {
                let _ = fs::remove_file(path);
            }
        }
    }

    pub(super) fn scratch_file(&self) -> io::Result<NamedTempFile> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        NamedTempFile::new_in(&self.folder)
    }

    fn note_path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.{}.note", self.engine_tag))
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let mut file = self.scratch_file().map_err(unusable)?;
        file.write_all(bytes).map_err(unusable)?;
        publish(file, path)
    }
}

fn code_name(digest: &str, nans: Nans) -> String {
    match nans {
        Nans::Native => digest.into(),
        Nans::Canonical => format!("{digest}.canonical"),
    }
}

fn encode_note(note: &impl Serialize) -> Result<Vec<u8>> {
    rmp_serde::to_vec_named(note).map(checksum::appended_to).map_err(unusable)
}

pub(crate) fn digest_of(wasm: &[u8]) -> String {
    hex::encode(Sha256::digest(wasm))
}

/// Synced first, so that a power cut leaves no torn code under a trusted name.
pub(super) fn publish(file: NamedTempFile, path: &Path) -> Result<()> {
    file.as_file().sync_data().map_err(unusable)?;
    file.persist(path).map(drop).map_err(|error| unusable(error.error))
}

pub(super) fn unusable(why: impl std::fmt::Display) -> Error {
    ErrorKind::Busy.because(format!("the cache of compiled code cannot be used: {why}"))
}
