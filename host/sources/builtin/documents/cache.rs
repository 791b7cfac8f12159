//! One tenant's results of reading, a file for each. Deleting any of them is always safe.
//!
//! The file `added` grows by a byte for each block that is stored, so every process knows when to make room.

use super::Reading;
use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;
use std::time::SystemTime;
use xxhash_rust::xxh3::xxh3_64;

const BLOCK_BYTES: u64 = 4096;
/// Room is made whenever this share of the whole has been added.
const SHARES: u64 = 8;
const ADDED: &str = "added";

pub(super) struct Cache {
    pub folder: PathBuf,
    pub max_bytes: u64,
}

impl Cache {
    pub fn get(&self, key: &str) -> Option<Reading> {
        let (mut file, mut bytes) = (File::open(self.folder.join(key)).ok()?, Vec::new());
        file.read_to_end(&mut bytes).ok()?;
        let _ = file.set_modified(SystemTime::now());
        let (checksum, stored) = bytes.split_first_chunk()?;
        (*checksum == xxh3_64(stored).to_le_bytes()).then(|| rmp_serde::from_slice(stored).ok())?
    }

    pub fn keep(&self, key: &str, reading: &Reading) -> io::Result<()> {
        let stored = rmp_serde::to_vec(reading).map_err(io::Error::other)?;
        fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&xxh3_64(&stored).to_le_bytes()).and_then(|()| file.write_all(&stored))?;
        let blocks = file.persist(self.folder.join(key))?.metadata()?.len().div_ceil(BLOCK_BYTES);
        let mut added = File::options().append(true).create(true).open(self.folder.join(ADDED))?;
        added.write_all(&vec![0; blocks as usize])?;
        if added.stream_position()? * BLOCK_BYTES > self.max_bytes / SHARES {
            added.set_len(0)?;
            self.make_room()?;
        }
        Ok(())
    }

    /// Keeps what was used last.
    fn make_room(&self) -> io::Result<()> {
        let entries = fs::read_dir(&self.folder)?.flatten().filter(|entry| entry.file_name() != ADDED);
        let mut entries = Vec::from_iter(entries.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))));
        entries.sort_unstable_by_key(|(metadata, _)| Reverse(metadata.modified().ok()));
        let mut room = self.max_bytes - self.max_bytes / SHARES;
        for (metadata, path) in entries {
            match room.checked_sub(metadata.len().next_multiple_of(BLOCK_BYTES)) {
                Some(left) => room = left,
                None => drop(fs::remove_file(path)),
            }
        }
        Ok(())
    }
}
