//! Remembers the stems of short words. Indexing is bound by cache misses, and a look-up here costs
//! one, where a map of strings costs three.

const MAX_SLOTS: usize = 1 << 16;

/// A word of up to 15 bytes, and in the last byte its length.
type Packed = [u8; 16];

/// A word has one slot, which it takes from whichever word had it. It starts small, for snippets.
#[derive(Clone, Default)]
pub(super) struct StemCache {
    slots: Vec<(Packed, Packed)>,
    misses: usize,
}

impl StemCache {
    /// Calls `then` with the word's stem, which `stem` makes if it is not known.
    #[inline]
    pub fn with(&mut self, word: &str, stem: impl FnOnce() -> String, then: impl FnOnce(&str)) {
        if let Some(known) = self.get(word) {
            return then(known);
        }
        let stem = stem();
        then(&stem);
        self.remember(word, &stem);
    }

    fn get(&self, word: &str) -> Option<&str> {
        let (known, stem) = self.slots.get(self.slot(word))?;
        let is_same = usize::from(known[15]) == word.len() && known.iter().zip(word.bytes()).all(|(a, b)| *a == b);
        is_same.then(|| str::from_utf8(&stem[..usize::from(stem[15])]).ok())?
    }

    fn remember(&mut self, word: &str, stem: &str) {
        self.misses += 1;
        if self.misses > self.slots.len() && self.slots.len() < MAX_SLOTS {
            self.slots = vec![Default::default(); (self.slots.len() * 4).max(256)];
        }
        if let Some(entry) = pack(word).zip(pack(stem)) {
            let slot = self.slot(word);
            self.slots[slot] = entry;
        }
    }

    fn slot(&self, word: &str) -> usize {
        xxhash_rust::xxh3::xxh3_64(word.as_bytes()) as usize & self.slots.len().saturating_sub(1)
    }
}

fn pack(word: &str) -> Option<Packed> {
    let mut packed = [0; 16];
    packed[..15].get_mut(..word.len())?.copy_from_slice(word.as_bytes());
    packed[15] = word.len() as u8;
    Some(packed)
}
