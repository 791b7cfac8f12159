//! Keeps a large tenant's measured disk use on disk, so that a new process need not measure again.
//!
//! The file holds 64-bit numbers: when the use was measured, how much it was, and then what each
//! call has added since. Deleting it is always safe.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

pub(super) struct Ledger(pub PathBuf);

pub(super) struct Balance {
    pub age: Duration,
    pub measured: u64,
    pub added: u64,
}

impl Ledger {
    pub fn read(&self) -> Option<Balance> {
        let bytes = fs::read(&self.0).ok()?;
        let mut numbers = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes);
        let age = SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(numbers.next()?))?.elapsed().ok()?;
        Some(Balance { age, measured: numbers.next()?, added: numbers.fold(0, u64::saturating_add) })
    }

    /// `None` for a tenant that is measured quickly enough.
    pub fn begin(&self, measured: Option<u64>) {
        let write = |measured: u64| -> io::Result<()> {
            let (folder, now) =
                (self.0.parent().unwrap_or(&self.0), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
            fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all([now.as_secs(), measured].map(u64::to_le_bytes).as_flattened())?;
            Ok(file.persist(&self.0).map(drop)?)
        };
        if measured.is_none_or(|measured| write(measured).is_err()) {
            let _ = fs::remove_file(&self.0);
        }
    }

    pub fn add(&self, bytes: u64) {
        let added =
            File::options().append(true).open(&self.0).and_then(|mut file| file.write_all(&bytes.to_le_bytes()));
        if added.is_err() {
            self.begin(None);
        }
    }
}
