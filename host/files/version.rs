//! Tells whether a file has changed, which it has when its content has.
//!
//! A stamp that is the same proves that it has not. Only where the stamp differs, as in a copy of the
//! project, does the digest decide. Digests are taken when a run waits, so other calls pay nothing.

use super::disk::Disk;
use super::{Fault, FileError, FileResult, Files, Kind, Stat};
use crate::format::files::{Digest, Stamp, Version};
use crate::support::{blocking, blocking_if_large};
use sha2::{Digest as _, Sha256};
use std::time::{Duration, Instant, SystemTime};

/// These two bound the work of taking digests once. A file that is left out goes by its stamp alone.
const MAX_DIGESTED_BYTES: u64 = 256 << 20;
const MAX_DIGESTING_TIME: Duration = Duration::from_secs(5);
const CHUNK_BYTES: u64 = 256 << 10;

impl From<Stat> for Stamp {
    /// A folder's does not follow its contents.
    fn from(Stat { kind, size, identity: (_, inode), modified, changed, .. }: Stat) -> Self {
        let never = SystemTime::UNIX_EPOCH;
        match kind {
            Kind::Folder => Self { kind, size: 0, inode: 0, modified: never, changed: Some(never) },
            _ => Self { kind, size, inode, modified, changed: Some(changed) },
        }
    }
}

impl From<&std::fs::Metadata> for Stamp {
    fn from(metadata: &std::fs::Metadata) -> Self {
        Stat::from(cap_std::fs::Metadata::from_just_metadata(metadata.clone())).into()
    }
}

impl Stamp {
    /// `None` where there is no regular file.
    pub(super) fn of_file(stat: FileResult<Stat>) -> Option<Self> {
        stat.ok().filter(|stat| stat.kind == Kind::File).map(Self::from)
    }

    fn matches(self, now: Self) -> bool {
        now == Self { changed: self.changed.or(now.changed), ..self }
    }
}

impl From<Stamp> for Version {
    fn from(stamp: Stamp) -> Self {
        Self { stamp, digest: None }
    }
}

/// What a version is one of.
#[derive(Clone, Copy)]
pub(super) enum Subject<'s> {
    /// Whatever stands at a plain path.
    Entry(&'s Disk, &'s str),
    /// The regular file that a path leads to.
    File(&'s dyn Files, &'s str),
}

impl Subject<'_> {
    /// `None` if there is none.
    pub fn stamp(self) -> FileResult<Option<Stamp>> {
        match self {
            Self::Entry(disk, path) => match disk.stat(path, false) {
                Err(FileError::Failed(Fault::NotFound | Fault::NotFolder)) => Ok(None),
                stat => stat.map(|stat| Some(stat.into())),
            },
            Self::File(files, path) => match files.stat(path, true) {
                Err(error) if error.is_passing() => Err(error),
                stat => Ok(Stamp::of_file(stat)),
            },
        }
    }

    /// Whether it is as `known`. If so, `known` gets today's stamp, which makes the next check quick.
    pub fn is_unchanged(self, known: &mut Option<Version>) -> FileResult<bool> {
        let (known, now) = match (known, self.stamp()?) {
            (Some(known), Some(now)) => (known, now),
            (known, now) => return Ok(known.is_none() && now.is_none()),
        };
        let is_unchanged = match known.digest {
            _ if known.stamp.matches(now) => true,
            _ if (known.stamp.kind, known.stamp.size) != (now.kind, now.size) => false,
            _ if now.size == 0 => true,
            Some(_) => blocking_if_large(now.size, || self.digested(now))?.is_some_and(|it| it.digest == known.digest),
            None => false,
        };
        if is_unchanged {
            known.stamp = now;
        }
        Ok(is_unchanged)
    }

    /// `None` if it cannot be read, or does not have `stamp` both before and after.
    fn digested(self, stamp: Stamp) -> FileResult<Option<Version>> {
        let Some(stamp) = self.stamp()?.filter(|now| stamp.matches(*now)) else { return Ok(None) };
        match self.hash(stamp) {
            Ok(digest) => Ok((self.stamp()? == Some(stamp)).then_some(Version { stamp, digest: Some(digest) })),
            Err(error) if error.is_passing() => Err(error),
            Err(_) => Ok(None),
        }
    }

    fn hash(self, Stamp { kind, size, .. }: Stamp) -> FileResult<Digest> {
        let file = match self {
            Self::Entry(disk, path) if kind == Kind::Link => {
                return Ok(Digest(Sha256::digest(disk.read_link_as_it_is(path)?).into()));
            }
            Self::Entry(disk, path) => disk.peek(path)?,
            Self::File(files, path) => files.peek(path)?,
        };
        let (mut hasher, mut offset) = (Sha256::new(), 0);
        while offset < size {
            let chunk = file.read(offset, CHUNK_BYTES.min(size - offset) as usize)?;
            if chunk.is_empty() {
                return Err(Fault::Io.into());
            }
            hasher.update(&chunk);
            offset += chunk.len() as u64;
        }
        Ok(Digest(hasher.finalize().into()))
    }
}

/// Gives each version its digest, unless its file has changed already.
pub(super) fn take_digests<'v>(versions: impl Iterator<Item = (Subject<'v>, &'v mut Version)>) {
    take_digests_within(MAX_DIGESTED_BYTES, versions);
}

fn take_digests_within<'v>(mut bytes: u64, versions: impl Iterator<Item = (Subject<'v>, &'v mut Version)>) {
    let mut lacking: Vec<_> = versions.filter(|(_, version)| version.lacks_digest()).collect();
    if lacking.is_empty() {
        return;
    }
    blocking(|| {
        // So that one large file does not leave out all the others.
        lacking.sort_unstable_by_key(|(_, version)| version.stamp.size);
        let deadline = Instant::now() + MAX_DIGESTING_TIME;
        for (subject, version) in lacking {
            let Some(left) = bytes.checked_sub(version.stamp.size).filter(|_| Instant::now() < deadline) else { break };
            bytes = left;
            *version = subject.digested(version.stamp).ok().flatten().unwrap_or(*version);
        }
    });
}

impl Version {
    fn lacks_digest(&self) -> bool {
        self.digest.is_none() && self.stamp.size > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    struct Folder(tempfile::TempDir, Disk);

    impl Folder {
        fn with(files: &[(&str, &str)]) -> Self {
            let real = tempfile::tempdir().unwrap();
            let disk = Disk::at(real.path());
            let folder = Self(real, disk);
            files.iter().for_each(|(name, text)| folder.replace(name, text));
            folder
        }

        /// With a new inode, as restoring does.
        fn replace(&self, name: &str, text: &str) {
            fs::write(self.0.path().join("new"), text).unwrap();
            self.1.rename("new", name).unwrap();
        }

        fn version(&self, name: &str) -> Version {
            Subject::Entry(&self.1, name).stamp().unwrap().unwrap().into()
        }

        fn holds(&self, name: &str, version: Version) -> bool {
            Subject::Entry(&self.1, name).is_unchanged(&mut Some(version)).unwrap()
        }
    }

    #[test]
    fn digests_go_to_the_smallest_files_within_the_bound_and_to_none_that_has_changed() {
        let files = [("large", "123456"), ("small", "12"), ("changed", "12"), ("empty", "")];
        let folder = Folder::with(&files);
        let mut versions = files.map(|(name, _)| (name, folder.version(name)));
        folder.replace("changed", "ab");
        take_digests_within(8, versions.iter_mut().map(|(name, version)| (Subject::Entry(&folder.1, name), version)));
        assert_eq!(versions.map(|(name, version)| folder.holds(name, version)), [true, true, false, true]);
        files[..2].iter().chain(&files[3..]).for_each(|(name, text)| folder.replace(name, text));
        assert_eq!(versions.map(|(name, version)| folder.holds(name, version)), [false, true, false, true]);
    }

    #[test]
    fn a_version_of_format_4_holds_by_its_stamp_alone_until_it_is_given_a_digest() {
        let folder = Folder::with(&[("a", "old")]);
        let old = Version::from(Stamp { changed: None, ..folder.version("a").stamp });
        let mut digested = old;
        take_digests([(Subject::File(&folder.1, "a"), &mut digested)].into_iter());
        assert!(folder.holds("a", old));
        folder.replace("a", "old");
        assert_eq!([old, digested].map(|version| folder.holds("a", version)), [false, true]);
        folder.replace("a", "new");
        assert!(!folder.holds("a", digested));
    }
}
