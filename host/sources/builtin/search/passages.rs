//! Cuts a text into the passages that get a vector each.

use std::cmp::Reverse;
use std::ops::Range;
use xxhash_rust::xxh3::xxh3_64;

/// About the 256 tokens that small models read.
const MAX_BYTES: usize = 1200;
const MIN_BYTES: usize = 400;

/// Names a passage by its text.
pub(super) type PassageKey = u64;

pub(super) fn key(passage: &str) -> PassageKey {
    xxh3_64(passage.as_bytes())
}

/// Without white space at either end, and never empty.
pub(super) fn passages(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (text, mut position) = (text.trim_end(), 0);
    std::iter::from_fn(move || {
        let rest = text[position..].trim_start();
        let start = text.len() - rest.len();
        let len = if rest.len() <= MAX_BYTES { rest.len() } else { best_cut(rest) };
        position = start + len;
        (len > 0).then(|| start..start + rest[..len].trim_end().len())
    })
}

/// The strongest break in reach. Among equals the text after them decides, not their distance from
/// the start, so that the cuts after an edit soon fall where they did before.
fn best_cut(text: &str) -> usize {
    let (bytes, last) = (text.as_bytes(), MAX_BYTES.min(text.len() - MIN_BYTES));
    let strength = |at: usize| match (bytes[at - 2], bytes[at - 1], bytes[at]) {
        (_, b'\n', b'#') => 6,
        (b'\n', b'\n', _) => 5,
        (b'.' | b'!' | b'?', b'\n', _) => 4,
        (_, b'\n', _) => 3,
        (b'.' | b'!' | b'?', b' ', _) => 2,
        // The ends of 。 and of 、
        (0x80, 0x82 | 0x81, _) | (_, b' ', _) => 1,
        _ => 0,
    };
    let places = || (MIN_BYTES..=last).filter(|&at| text.is_char_boundary(at));
    let strongest = places().map(strength).max();
    let strongest = places().filter(|&at| Some(strength(at)) == strongest);
    strongest.min_by_key(|&at| (xxh3_64(&bytes[at..at + 32]), Reverse(at))).unwrap_or(text.len())
}
