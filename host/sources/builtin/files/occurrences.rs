//! Finds a text in a file in all its Unicode forms, as a model cannot see which one it is in.

use crate::support::names::{composed, may_compose};
use memchr::memmem;
use std::borrow::Cow;
use std::ops::Range;
use unicode_normalization::char::canonical_combining_class;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

pub(super) struct Occurrences<'t> {
    file: &'t [u8],
    /// The file in NFC, unless it is searched as it is.
    composed_file: Option<Vec<u8>>,
    wanted: Cow<'t, str>,
}

impl<'t> Occurrences<'t> {
    pub fn of(wanted: &'t str, file: &'t [u8]) -> Self {
        let composed_file = may_compose(file).then(|| {
            let mut whole = Vec::with_capacity(file.len());
            letters(file).for_each(|(_, letter)| whole.extend_from_slice(&letter));
            whole
        });
        let in_any_form = Self { file, composed_file, wanted: composed(wanted) };
        // Only its own bytes find a text that begins or ends between a letter and its accent.
        let is_found = in_any_form.ranges().next().is_some();
        if is_found { in_any_form } else { Self { file, composed_file: None, wanted: wanted.into() } }
    }

    /// In the file, in order and without overlaps.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        let (mut letters, mut passed, mut passed_composed) = (letters(self.file).peekable(), 0, 0);
        let mut in_file = move |at: usize| {
            if self.composed_file.is_none() {
                return Some(at);
            }
            while let Some((length, letter)) = letters.next_if(|(_, letter)| passed_composed + letter.len() <= at) {
                (passed, passed_composed) = (passed + length, passed_composed + letter.len());
            }
            let has_place = at == passed_composed || matches!(letters.peek(), Some((_, Cow::Borrowed(_))));
            has_place.then_some(passed + at - passed_composed)
        };
        memmem::find_iter(self.composed_file.as_deref().unwrap_or(self.file), self.wanted.as_bytes())
            .filter_map(move |start| Some(in_file(start)?..in_file(start + self.wanted.len())?))
    }
}

/// The length of each letter with its accents, and its NFC, which is borrowed if it is the same.
fn letters(file: &[u8]) -> impl Iterator<Item = (usize, Cow<'_, [u8]>)> {
    file.utf8_chunks().flat_map(|chunk| {
        let mut rest = chunk.valid();
        let valid = std::iter::from_fn(move || {
            let first = rest.chars().next()?.len_utf8();
            let letter;
            (letter, rest) = rest.split_at(rest[first..].find(begins_letter).map_or(rest.len(), |more| first + more));
            Some(match composed(letter) {
                Cow::Borrowed(same) => (letter.len(), Cow::Borrowed(same.as_bytes())),
                Cow::Owned(other) => (letter.len(), Cow::Owned(other.into_bytes())),
            })
        });
        valid.chain([(chunk.invalid().len(), Cow::Borrowed(chunk.invalid()))])
    })
}

/// Whether NFC never joins it to what comes before.
fn begins_letter(character: char) -> bool {
    let stands_alone =
        |first| canonical_combining_class(first) == 0 && is_nfc_quick([first].into_iter()) != IsNormalized::Maybe;
    character.is_ascii() || character.nfd().next().is_some_and(stands_alone)
}
