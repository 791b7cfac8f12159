//! The layer that bounds a tenant's disk use.
//!
//! Growth is charged before it happens, and nothing is refunded: freed space is found by measuring
//! again. So no sequence of deletions, renames and open handles can earn credit twice.

use super::disk::Disk;
use super::ledger::{Balance, Ledger};
use super::walk::walk;
use super::{Change, Edit, Entry, Fault, FileError, FileResult, Files, OpenFile, OpenMode, Stat};
use crate::policy::{Limit, Policy};
use crate::support::{blocking, lock_patiently};
use crate::tool::{ErrorKind, TenantId};
use bytes::Bytes;
use bytesize::ByteSize;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// What each file and folder costs besides its length, so that empty ones are bounded too.
const ENTRY_COST: u64 = 4096;
/// Left free for the host's own database and log.
const RESERVE: ByteSize = ByteSize::mib(64);
/// A host measures again after adding this share of the limit. That bounds how far hosts that
/// cannot see each other's writes overshoot.
const SHARES: u64 = 16;
const MAX_AGE: Duration = Duration::from_mins(5);
/// Before refusing, a host looks for space that others freed, but no more often than this.
const RECHECK: Duration = Duration::from_secs(1);
/// A tenant with more files than this has its use kept in a ledger.
const MANY_ENTRIES: u64 = 2000;

/// What one host knows of one tenant's disk use.
#[derive(Default)]
pub(super) struct Usage {
    measured: u64,
    measured_at: Option<Instant>,
    added: u64,
    pub may_have_shrunk: bool,
    /// Present if the tenant has a ledger: what that has not been told yet.
    unrecorded: Option<u64>,
    /// A deleted file takes space while it is open, and no walk finds it.
    open: Vec<Weak<dyn OpenFile>>,
}

pub(super) struct Account {
    pub disk: Disk,
    pub usage: Arc<Mutex<Usage>>,
    pub limit: Limit<ByteSize>,
    pub policy: Arc<Policy>,
    pub tenant: TenantId,
    pub chosen_root: Option<PathBuf>,
}

impl Account {
    fn charge(&self, bytes: u64) -> FileResult<()> {
        let limit = self.limit.value.as_u64();
        let fits = |usage: &Usage| usage.measured.saturating_add(usage.added).saturating_add(bytes) <= limit;
        let mut usage = lock_patiently(&self.usage);
        if usage.measured_at.is_none()
            && let Some(Balance { age, measured, added }) = self.ledger().and_then(|ledger| ledger.read())
        {
            (usage.measured_at, usage.measured, usage.added) = (Instant::now().checked_sub(age), measured, added);
            (usage.unrecorded, usage.may_have_shrunk) = (Some(0), true);
        }
        let age = usage.measured_at.map_or(Duration::MAX, |at| at.elapsed());
        let is_stale = if fits(&usage) {
            age > MAX_AGE || usage.added.saturating_add(bytes) > limit / SHARES
        } else {
            age > RECHECK || usage.may_have_shrunk
        };
        if is_stale {
            blocking(|| self.measure(&mut usage))?;
        }
        if !fits(&usage) {
            return Err(Fault::NoSpace.refused(
                ErrorKind::Limit,
                format!(
                    "the tenant would pass its disk limit of {}; delete files, or raise {}",
                    self.limit.value, self.limit.setting
                ),
            ));
        }
        self.check_reserve(bytes)?;
        usage.added += bytes;
        usage.unrecorded = usage.unrecorded.map(|earlier| earlier + bytes);
        Ok(())
    }

    pub fn check_reserve(&self, bytes: u64) -> FileResult<()> {
        if self.disk.free_space()? >= bytes.saturating_add(RESERVE.as_u64()) {
            return Ok(());
        }
        let why = format!("the host's disk would have under {RESERVE} free; the operator must make room");
        Err(Fault::NoSpace.refused(ErrorKind::Busy, why))
    }

    fn measure(&self, usage: &mut Usage) -> FileResult<()> {
        let open = usage.open.iter().filter_map(|file| file.upgrade()?.stat().ok());
        let deleted: HashMap<_, _> =
            open.filter(|stat| stat.links == 0).map(|stat| (stat.identity, stat.size)).collect();
        let folders = self.policy.roots.charged_to(&self.tenant, self.chosen_root.as_deref());
        let unmeasured = |error: io::Error| {
            Fault::Io.refused(ErrorKind::Limit, format!("the tenant's disk use cannot be measured: {}", error.kind()))
        };
        let mut entries = 0;
        let on_disk = folders.iter().map(|folder| size_of_tree(folder, &mut entries)).sum::<io::Result<u64>>();
        let on_disk = on_disk.map_err(|error| FileError::of_host(error, unmeasured))?;
        usage.measured = on_disk + deleted.values().sum::<u64>();
        (usage.measured_at, usage.added, usage.may_have_shrunk) = (Some(Instant::now()), 0, false);
        usage.unrecorded = (entries > MANY_ENTRIES).then_some(0);
        self.ledger().inspect(|ledger| ledger.begin(usage.unrecorded.map(|_| usage.measured)));
        Ok(())
    }

    fn ledger(&self) -> Option<Ledger> {
        self.chosen_root.is_none().then(|| Ledger(self.policy.layout.ledger(&self.tenant)))
    }

    fn note_shrinking(&self) {
        lock_patiently(&self.usage).may_have_shrunk = true;
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        let added = lock_patiently(&self.usage).unrecorded.as_mut().map(std::mem::take);
        if let Some(added @ 1..) = added {
            self.ledger().inspect(|ledger| ledger.add(added));
        }
    }
}

fn size_of_tree(root: &Path, entries: &mut u64) -> io::Result<u64> {
    let mut total = 0u64;
    walk(root, |_, _, length| {
        *entries += 1;
        total = total.saturating_add(ENTRY_COST).saturating_add(length.unwrap_or(0));
        Ok(())
    })?;
    Ok(total)
}

pub(super) struct Quota(pub Arc<Account>);

impl Files for Quota {
    fn open(&self, path: &str, mode: OpenMode) -> FileResult<(Arc<dyn OpenFile>, Stat)> {
        let account = &self.0;
        if mode.create && account.disk.stat(path, mode.follow).is_err() {
            account.charge(ENTRY_COST)?;
        } else if mode.truncate {
            // Otherwise a rewrite would lose the old contents, and then be refused the new.
            account.check_reserve(0)?;
        }
        let (inner, stat) = account.disk.open(path, mode)?;
        let mut usage = lock_patiently(&account.usage);
        usage.may_have_shrunk |= mode.truncate;
        usage.open.retain(|file| file.strong_count() > 0);
        usage.open.push(Arc::downgrade(&inner));
        Ok((Arc::new(ChargedFile { inner, account: account.clone() }), stat))
    }

    fn stat(&self, path: &str, follow: bool) -> FileResult<Stat> {
        self.0.disk.stat(path, follow)
    }

    fn list(&self, path: &str) -> FileResult<Vec<Entry>> {
        self.0.disk.list(path)
    }

    fn read_link(&self, path: &str) -> FileResult<String> {
        self.0.disk.read_link(path)
    }

    fn check_room(&self) -> FileResult<()> {
        self.0.charge(0)
    }

    fn change(&self, path: &str, change: Change) -> FileResult<()> {
        if let Change::CreateFolder = change {
            if self.0.disk.stat(path, false).is_err() {
                self.0.charge(ENTRY_COST)?;
            }
            return self.0.disk.change(path, change);
        }
        self.0.disk.change(path, change).inspect(|()| self.0.note_shrinking())
    }
}

struct ChargedFile {
    inner: Arc<dyn OpenFile>,
    account: Arc<Account>,
}

impl OpenFile for ChargedFile {
    fn stat(&self) -> FileResult<Stat> {
        self.inner.stat()
    }

    fn read(&self, offset: u64, len: usize) -> FileResult<Bytes> {
        self.inner.read(offset, len)
    }

    fn edit(&self, edit: &Edit) -> FileResult<()> {
        let growth_to = |end: u64| self.stat().map(|stat| end.saturating_sub(stat.size));
        let growth = match edit {
            Edit::Write { offset, bytes } if !bytes.is_empty() => growth_to(offset.saturating_add(bytes.len() as u64))?,
            Edit::Append(bytes) => bytes.len() as u64,
            Edit::Resize(size) => growth_to(*size)?,
            Edit::Write { .. } | Edit::Times { .. } => 0,
        };
        if growth > 0 {
            self.account.charge(growth)?;
        }
        self.inner.edit(edit)?;
        if let Edit::Resize(_) = edit {
            self.account.note_shrinking();
        }
        Ok(())
    }

    fn sync(&self) -> FileResult<()> {
        self.inner.sync()
    }
}

impl Drop for ChargedFile {
    fn drop(&mut self) {
        if self.stat().is_ok_and(|stat| stat.links == 0) {
            self.account.note_shrinking();
        }
    }
}
