//! Machine code of single functions, kept between compilations. Plugins in one interpreted language
//! share nearly all their code, so only the first pays for it.
//!
//! A pack holds the functions that one compilation had to compile itself.

use bytes::Bytes;
use parking_lot::Mutex;
use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use wasmtime::CacheStore;
use xxhash_rust::xxh3::xxh3_128;

/// Less code than this compiles before a pack would be read.
pub(super) const WORTHWHILE_BYTES: usize = 1 << 20;
/// Room for a few languages, with both kinds of NaN, and a few versions of them.
const MAX_PACKS: usize = 8;

#[derive(Debug)]
pub(super) struct Functions {
    folder: PathBuf,
    packs: Vec<(PathBuf, HashMap<Bytes, Bytes>)>,
    used: Mutex<Vec<bool>>,
    compiled: Mutex<HashMap<Bytes, Bytes>>,
}

impl Functions {
    /// Reads the packs that were used last, and removes the rest, damaged ones too.
    pub fn open(folder: &Path) -> Self {
        let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.path());
        let mut files: Vec<_> = files.filter(|path| path.extension().is_some_and(|it| it == "pack")).collect();
        files.sort_by_cached_key(|path| std::cmp::Reverse(path.metadata().and_then(|it| it.modified()).ok()));
        let mut packs = Vec::new();
        for path in files {
            match (packs.len() < MAX_PACKS).then(|| read_pack(&path)).flatten() {
                Some(pack) => packs.push((path, pack)),
                None => drop(fs::remove_file(path)),
            }
        }
        Self { folder: folder.into(), used: vec![false; packs.len()].into(), packs, compiled: Mutex::default() }
    }

    pub fn save(&self) -> io::Result<()> {
        for ((path, _), _) in self.packs.iter().zip(&*self.used.lock()).filter(|(_, used)| **used) {
            File::open(path)?.set_modified(SystemTime::now())?;
        }
        let pack = rmp_serde::to_vec(&*self.compiled.lock()).map_err(io::Error::other)?;
        if pack.len() >= WORTHWHILE_BYTES {
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(&pack)?;
            file.persist(self.folder.join(name_of(&pack)))?;
        }
        Ok(())
    }
}

/// A pack is named after its contents, which shows any damage.
fn name_of(pack: &[u8]) -> String {
    format!("{:032x}.pack", xxh3_128(pack))
}

fn read_pack(path: &Path) -> Option<HashMap<Bytes, Bytes>> {
    let pack = Bytes::from(fs::read(path).ok().filter(|pack| path.ends_with(name_of(pack)))?);
    let entries: HashMap<&[u8], &[u8]> = rmp_serde::from_slice(&pack).ok()?;
    Some(entries.into_iter().map(|(key, code)| (pack.slice_ref(key), pack.slice_ref(code))).collect())
}

/// Cranelift's key is a SHA-256 of the function and of every setting that shapes its code.
impl CacheStore for Functions {
    fn get(&self, key: &[u8]) -> Option<Cow<'_, [u8]>> {
        let (index, code) =
            self.packs.iter().enumerate().find_map(|(index, (_, pack))| Some((index, pack.get(key)?)))?;
        self.used.lock()[index] = true;
        Some(Cow::Borrowed(code))
    }

    fn insert(&self, key: &[u8], code: Vec<u8>) -> bool {
        self.compiled.lock().insert(Bytes::copy_from_slice(key), code.into());
        true
    }
}
