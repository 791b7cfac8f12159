//! What a turn's file holds: the keys that its holders have changed, each noted before the change.
//!
//! The file is a list of 64-bit words. The first is random, and the others are masked with it, so
//! whoever follows the trail notices when it has been begun anew. That is always safe: they then
//! take everything to have changed.

use super::keys::Key;
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

/// A holder has ended, so what it changed is whole.
const END: Key = 0;
/// Stands for all keys.
const EVERYTHING: Key = 1;
/// For one turn.
const MAX_KEYS: usize = 4096;
/// Every call that reads without its turn reads the whole trail first.
const BEGIN_ANEW_AT: u64 = 16 << 10;
const WORD: u64 = size_of::<Key>() as u64;

/// The holder's side. Dropping it gives up the turn.
pub(super) struct Writer {
    file: File,
    mask: Option<Key>,
    noted: HashSet<Key>,
    /// As on a full disk, where files must still be deleted.
    cannot_note: bool,
}

impl Writer {
    /// `file` is locked.
    pub fn new(file: File) -> Self {
        Self { file, mask: None, noted: HashSet::new(), cannot_note: false }
    }

    pub fn note(&mut self, keys: &[Key]) -> io::Result<()> {
        let keys = if self.noted.len() < MAX_KEYS { keys } else { &[EVERYTHING] };
        let new: Vec<_> = keys.iter().copied().filter(|key| self.noted.insert(*key)).collect();
        self.append(&new)
    }

    fn append(&mut self, keys: &[Key]) -> io::Result<()> {
        self.cannot_note = self.cannot_note || !keys.is_empty() && self.try_to_append(keys).is_err();
        if self.cannot_note { self.file.set_len(0) } else { Ok(()) }
    }

    fn try_to_append(&mut self, keys: &[Key]) -> io::Result<()> {
        let mask = match self.mask {
            Some(mask) => mask,
            None => {
                let length = self.file.metadata()?.len();
                if length > BEGIN_ANEW_AT || length % WORD != 0 {
                    self.file.set_len(0)?;
                }
                *self.mask.insert(mask_of(&self.file)?)
            }
        };
        self.file.write_all(&keys.iter().flat_map(|key| (key ^ mask).to_le_bytes()).collect::<Vec<_>>())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if !self.noted.is_empty() {
            let _ = self.append(&[END]);
        }
    }
}

/// The side of a call that reads without its turn.
pub(super) struct Follower {
    file: File,
    mask: Key,
    /// The last word that was read, and where it stands.
    last: (Key, u64),
    /// What the present holder has changed.
    unfinished: HashSet<Key>,
}

impl Follower {
    pub fn new(file: File) -> io::Result<Self> {
        let mask = mask_of(&file)?;
        let mut follower = Self { file, mask, last: (mask, 0), unfinished: HashSet::new() };
        let words = follower.new_words()?.ok_or(io::ErrorKind::Interrupted)?;
        follower.unfinished.extend(words.into_iter().rev().take_while(|key| *key != END));
        Ok(follower)
    }

    /// Whether anyone has changed one of `read` since the last look, or is changing one of `just_read`.
    pub fn has_collided(&mut self, read: impl Fn(Key) -> bool, just_read: &[Key]) -> bool {
        let is_unfinished = |key: &Key| self.unfinished.contains(key);
        if !just_read.is_empty() && just_read.iter().chain([&EVERYTHING]).any(is_unfinished) {
            return true;
        }
        let Ok(Some(words)) = self.new_words() else { return true };
        for key in words {
            match key {
                END => self.unfinished.clear(),
                key if key == EVERYTHING || read(key) => return true,
                key => drop(self.unfinished.insert(key)),
            }
        }
        false
    }

    /// `None` if the trail has been begun anew.
    fn new_words(&mut self) -> io::Result<Option<Vec<Key>>> {
        let (mut keys, mut buffer) = (Vec::new(), [0; 2048]);
        loop {
            let length = self.file.read_at(&mut buffer, self.last.1)?;
            let mut words = buffer[..length].as_chunks().0.iter().copied().map(Key::from_le_bytes);
            if words.next() != Some(self.last.0) {
                return Ok(None);
            }
            for word in words {
                keys.push(word ^ self.mask);
                self.last = (word, self.last.1 + WORD);
            }
            if length < buffer.len() {
                return Ok(Some(keys));
            }
        }
    }
}

/// Begins the trail if it is empty. Of two who do so at once, the second adds a key that nobody reads.
fn mask_of(mut file: &File) -> io::Result<Key> {
    let mut word = [0; WORD as usize];
    if file.read_at(&mut word, 0)? < word.len() {
        file.write_all(&rand::random::<Key>().to_le_bytes())?;
        file.read_exact_at(&mut word, 0)?;
    }
    Ok(Key::from_le_bytes(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(file: &tempfile::NamedTempFile) -> File {
        File::options().read(true).append(true).open(file.path()).unwrap()
    }

    #[test]
    fn a_follower_collides_with_what_changes_after_it_read_or_is_not_whole_yet() {
        let file = tempfile::NamedTempFile::new().unwrap();
        Writer::new(open(&file)).note(&[10]).unwrap();
        let mut writer = Writer::new(open(&file));
        writer.note(&[20]).unwrap();
        let collides = |key| Follower::new(open(&file)).unwrap().has_collided(|read| read == key, &[key]);
        assert_eq!([10, 20, 30].map(collides), [false, true, false]);

        let mut follower = Follower::new(open(&file)).unwrap();
        writer.note(&[40]).unwrap();
        assert!(!follower.has_collided(|read| read == 30, &[30]));
        writer.note(&[30]).unwrap();
        drop(writer);
        assert!(follower.has_collided(|read| read == 30, &[]));
        assert!(!collides(20));
    }

    #[test]
    fn a_trail_that_was_begun_anew_or_is_too_long_collides_with_everything() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut follower = Follower::new(open(&file)).unwrap();
        (0..BEGIN_ANEW_AT / WORD).for_each(|_| Writer::new(open(&file)).note(&[10]).unwrap());
        assert!(file.as_file().metadata().unwrap().len() <= BEGIN_ANEW_AT + 2 * WORD);
        assert!(follower.has_collided(|_| false, &[]));

        let mut writer = Writer::new(open(&file));
        (0..=MAX_KEYS as Key).for_each(|key| writer.note(&[key + 100]).unwrap());
        assert!(Follower::new(open(&file)).unwrap().has_collided(|_| false, &[5]));
    }
}
