//! One tenant's vectors, by the text that they were made from: a file that only grows, and its copy
//! in memory.
//!
//! The file holds the number of dimensions, then rows: a byte for each dimension, a scale, a key.

use super::passages::PassageKey;
use simsimd::SpatialSimilarity;
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

const HEADER_BYTES: u64 = 4;
const TRAILER_BYTES: usize = 12;
pub(super) const MAX_DIMENSIONS: usize = 1 << 16;

/// A vector in a quarter of the space. Its cosines are off by less than 0.003.
pub(super) struct Quantized {
    values: Vec<i8>,
    /// Makes `values` a unit vector.
    scale: f32,
}

impl Quantized {
    pub fn new(vector: &[f32]) -> Self {
        let largest = vector.iter().fold(f32::MIN_POSITIVE, |largest, value| value.abs().max(largest));
        let values: Vec<_> = vector.iter().map(|value| (value / largest * 127.0).round() as i8).collect();
        Self { scale: scale_of(&values), values }
    }
}

fn scale_of(values: &[i8]) -> f32 {
    dot(values, values).max(1.0).sqrt().recip()
}

fn dot(a: &[i8], b: &[i8]) -> f32 {
    i8::dot(a, b).unwrap_or(0.0) as f32
}

#[derive(Default)]
pub(super) struct VectorFile {
    pub path: PathBuf,
    /// Zero while there are no rows.
    pub dimensions: usize,
    pub rows: HashMap<PassageKey, u32>,
    values: Vec<i8>,
    scales: Vec<f32>,
    /// Held open, so that no other file can get its inode.
    file: Option<File>,
}

/// Whatever touches the file needs its lock.
impl VectorFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, ..Self::default() }
    }

    pub fn cosine(&self, row: u32, query: &Quantized) -> f32 {
        dot(self.row(row), &query.values) * self.scales[row as usize] * query.scale
    }

    pub fn cosine_of_rows(&self, a: u32, b: u32) -> f32 {
        dot(self.row(a), self.row(b)) * self.scales[a as usize] * self.scales[b as usize]
    }

    fn row(&self, row: u32) -> &[i8] {
        &self.values[row as usize * self.dimensions..][..self.dimensions]
    }

    /// Reads what other hosts have added, and drops a row that a crash left unfinished.
    pub fn catch_up(&mut self) -> io::Result<()> {
        let file = File::options().read(true).append(true).create(true).open(&self.path)?;
        let now = file.metadata()?;
        if self.file.as_ref().and_then(|old| old.metadata().ok()).is_none_or(|old| old.ino() != now.ino()) {
            *self = Self::new(self.path.clone());
        }
        let mut reader = BufReader::with_capacity(1 << 16, &file);
        let mut header = [0; HEADER_BYTES as usize];
        let stated = reader.read_exact(&mut header).map_or(0, |()| u32::from_le_bytes(header) as usize);
        let is_plausible = (1..=MAX_DIMENSIONS).contains(&stated);
        if is_plausible {
            self.dimensions = stated;
            let mut row = vec![0; self.dimensions + TRAILER_BYTES];
            self.values.reserve(now.len().saturating_sub(self.length()) as usize);
            reader.seek(io::SeekFrom::Start(self.length()))?;
            while self.length() + row.len() as u64 <= now.len() {
                reader.read_exact(&mut row)?;
                self.take(&row);
            }
        }
        // Under a damaged header no row is sound.
        if !is_plausible || self.rows.is_empty() {
            *self = Self::new(self.path.clone());
        }
        if now.len() != self.length() {
            file.set_len(self.length())?;
        }
        self.file = Some(file);
        Ok(())
    }

    /// The vectors all have the file's number of dimensions, if it has one.
    pub fn append(&mut self, vectors: impl Iterator<Item = (PassageKey, Quantized)>) -> io::Result<()> {
        let mut bytes = Vec::new();
        for (key, Quantized { values, scale }) in vectors {
            if self.dimensions == 0 && bytes.is_empty() {
                bytes.extend((values.len() as u32).to_le_bytes());
            }
            encode(&mut bytes, &values, scale, key);
        }
        self.file.as_ref().ok_or(io::ErrorKind::NotFound)?.write_all(&bytes)?;
        self.catch_up()
    }

    pub fn keep_only(&mut self, keys: &HashSet<PassageKey>) -> io::Result<()> {
        let mut kept: Vec<_> =
            self.rows.iter().filter(|(key, _)| keys.contains(key)).map(|(key, row)| (*row as usize, *key)).collect();
        kept.sort_unstable();
        let mut bytes = (self.dimensions as u32).to_le_bytes().to_vec();
        for (row, key) in kept {
            encode(&mut bytes, &self.values[row * self.dimensions..][..self.dimensions], self.scales[row], key);
        }
        let temporary = self.path.with_extension("new");
        fs::write(&temporary, bytes)?;
        fs::rename(temporary, &self.path)?;
        self.catch_up()
    }

    fn take(&mut self, row: &[u8]) {
        let Some((values, &[s0, s1, s2, s3, ref key @ ..])) = row.split_last_chunk::<TRAILER_BYTES>() else { return };
        let (start, scale) = (self.values.len(), f32::from_le_bytes([s0, s1, s2, s3]));
        self.values.extend(values.iter().map(|byte| byte.cast_signed()));
        // The scale doubles as a checksum. A damaged row counts as missing, and is embedded again.
        if scale == scale_of(&self.values[start..]) {
            self.rows.insert(PassageKey::from_le_bytes(*key), self.scales.len() as u32);
        }
        self.scales.push(scale);
    }

    fn length(&self) -> u64 {
        if self.dimensions == 0 {
            0
        } else {
            HEADER_BYTES + (self.scales.len() * (self.dimensions + TRAILER_BYTES)) as u64
        }
    }
}

fn encode(bytes: &mut Vec<u8>, values: &[i8], scale: f32, key: PassageKey) {
    bytes.extend(values.iter().map(|value| value.cast_unsigned()));
    bytes.extend(scale.to_le_bytes());
    bytes.extend(key.to_le_bytes());
}
