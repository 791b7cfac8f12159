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
        let as_written = Self { file, composed_file: None, wanted: wanted.into() };
        if wanted.starts_with(|first| !begins_letter(first)) || wanted.contains(is_lookalike) {
            return as_written;
        }
        let composed_file = may_compose(file).then(|| {
            let mut whole = Vec::with_capacity(file.len());
            letters(file).for_each(|(_, letter)| whole.extend_from_slice(&letter));
            whole
        });
        let in_any_form = Self { file, composed_file, wanted: composed(wanted) };
        // Only its own bytes find a text that ends between a letter and its accent.
        let is_found = in_any_form.ranges().next().is_some();
        if is_found { in_any_form } else { as_written }
    }

    /// In the file, in order and without overlaps.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        let (mut letters, mut passed, mut passed_composed) = (letters(self.file).peekable(), 0, 0);
        let mut in_file = move |at: usize| {
            if self.composed_file.is_none() {
                return Some(at);
            }
            while let Some((written, letter)) = letters.next_if(|(_, letter)| passed_composed + letter.len() <= at) {
                (passed, passed_composed) = (passed + written.len(), passed_composed + letter.len());
            }
            let within = at - passed_composed;
            let has_place = letters.peek().is_none_or(|(written, letter)| written.starts_with(&letter[..within]));
            has_place.then_some(passed + within)
        };
        memmem::find_iter(self.composed_file.as_deref().unwrap_or(self.file), self.wanted.as_bytes())
            .filter_map(move |start| Some(in_file(start)?..in_file(start + self.wanted.len())?))
    }
}

/// Each letter with its accents, as it is written and in NFC.
fn letters(file: &[u8]) -> impl Iterator<Item = (&[u8], Cow<'_, [u8]>)> {
    file.utf8_chunks().flat_map(|chunk| {
        let mut rest = chunk.valid();
        let valid = std::iter::from_fn(move || {
            let first = rest.chars().next()?.len_utf8();
            let letter;
            (letter, rest) = rest.split_at(rest[first..].find(begins_letter).map_or(rest.len(), |more| first + more));
            Some(match composed(letter) {
                Cow::Borrowed(same) => (letter.as_bytes(), Cow::Borrowed(same.as_bytes())),
                Cow::Owned(other) => (letter.as_bytes(), Cow::Owned(other.into_bytes())),
            })
        });
        valid.chain([(chunk.invalid(), Cow::Borrowed(chunk.invalid()))])
    })
}

/// Whether NFC never joins it to what comes before.
fn begins_letter(character: char) -> bool {
    let stands_alone =
        |first| canonical_combining_class(first) == 0 && is_nfc_quick([first].into_iter()) != IsNormalized::Maybe;
    character.is_ascii() || character.nfd().next().is_some_and(stands_alone)
}

/// Whether NFC makes it another character, as it does the Kelvin sign. Who writes one means it, and not each `K`.
fn is_lookalike(character: char) -> bool {
    let mut composed = character.nfc();
    !character.is_ascii() && composed.next() != Some(character) && composed.next().is_none()
}
