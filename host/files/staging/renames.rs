//! Finds the files that were renamed and edited, among those that were deleted and created.

use std::collections::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64;

/// The lines of a text, as the bytes that each distinct one takes.
pub(super) struct Lines {
    bytes_by_line: HashMap<u64, usize>,
    bytes: usize,
}

impl Lines {
    pub fn of(text: &str) -> Self {
        let mut bytes_by_line = HashMap::new();
        for line in text.split_inclusive('\n') {
            *bytes_by_line.entry(xxh3_64(line.as_bytes())).or_default() += line.len();
        }
        Self { bytes_by_line, bytes: text.len() }
    }

    /// How much of the longer text the two have in common, in percent.
    pub fn likeness(&self, other: &Self) -> usize {
        let [fewer, more] = if self.bytes < other.bytes { [self, other] } else { [other, self] };
        let common =
            fewer.bytes_by_line.iter().filter_map(|(line, bytes)| Some(more.bytes_by_line.get(line)?.min(bytes)));
        100 * common.sum::<usize>() / more.bytes.max(1)
    }
}

/// Takes the likeness of each old file with each new one, and pairs the most alike first.
pub(super) fn best_pairs(mut rated: Vec<(usize, [usize; 2])>) -> Vec<[usize; 2]> {
    const LEAST_LIKENESS: usize = 50;
    rated.retain(|(likeness, _)| *likeness >= LEAST_LIKENESS);
    rated.sort_by_key(|(likeness, _)| std::cmp::Reverse(*likeness));
    let (mut pairs, mut paired) = (Vec::new(), HashSet::new());
    for (_, pair) in rated {
        if !pair.iter().any(|file| paired.contains(file)) {
            paired.extend(pair);
            pairs.push(pair);
        }
    }
    pairs
}
