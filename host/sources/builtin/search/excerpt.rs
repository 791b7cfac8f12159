//! Finds the part of a result that answers the query.

use super::words::Words;
use crate::policy::workspace::Language;
use std::ops::Range;

/// Words further apart than this do not count as one match.
const WINDOW_BYTES: usize = 240;

/// The places of the query's terms in one text, each with the index of its term.
fn occurrences(words: &mut Words, terms: &[String], text: &str, within: Range<usize>) -> Vec<(usize, Range<usize>)> {
    let mut found = Vec::new();
    words.each(&text[within.clone()], |word, place| {
        let term = terms.iter().position(|term| term == word);
        found.extend(term.map(|term| (term, within.start + place.start..within.start + place.end)));
    });
    found.sort_by_key(|(_, place)| place.start);
    found
}

/// Where the words of `query` stand in `text`, in order. They may overlap.
pub(crate) fn matching_words(language: Language, query: &str, text: &str) -> Vec<Range<usize>> {
    let mut words = Words::new(language);
    let terms = words.of_query(query);
    occurrences(&mut words, &terms, text, 0..text.len()).into_iter().map(|(_, place)| place).collect()
}

/// From the first to the last matching word of the window with the most distinct terms, and how
/// many those are.
pub(super) fn densest(
    words: &mut Words,
    terms: &[String],
    text: &str,
    within: Range<usize>,
) -> Option<(Range<usize>, usize)> {
    let found = occurrences(words, terms, text, within);
    let (mut counts, mut first, mut distinct) = (vec![0; terms.len()], 0, 0);
    let (mut best, mut best_rank) = (None, (0, 0));
    for (last, (term, place)) in found.iter().enumerate() {
        distinct += usize::from(counts[*term] == 0);
        counts[*term] += 1;
        while first < last && place.end - found[first].1.start > WINDOW_BYTES {
            counts[found[first].0] -= 1;
            distinct -= usize::from(counts[found[first].0] == 0);
            first += 1;
        }
        if (distinct, last - first) > best_rank {
            (best, best_rank) = (Some((found[first].1.start..place.end, distinct)), (distinct, last - first));
        }
    }
    best
}

/// The lines that `span` touches, counted from 1.
pub(super) fn lines(text: &str, span: &Range<usize>) -> (usize, usize) {
    let breaks = |part: &str| memchr::memchr_iter(b'\n', part.as_bytes()).count();
    let start = 1 + breaks(&text[..span.start]);
    (start, start + breaks(&text[span.clone()]))
}

/// At most `length` characters around `focus`, cut between words where that is possible.
pub(super) fn around<'t>(text: &'t str, focus: &Range<usize>, length: usize) -> &'t str {
    let (before, after) = (&text[..focus.start], &text[focus.end..]);
    let spare = length.saturating_sub(text[focus.clone()].chars().count());
    let lead = spare - after.chars().take(spare - spare / 2).count();
    let mut start = before.char_indices().rev().take(lead).last().map_or(focus.start, |(at, _)| at);
    if text[..start].ends_with(|c: char| !c.is_whitespace()) {
        start += before[start..].find(char::is_whitespace).unwrap_or(0);
    }
    let mut end = text[start..].char_indices().nth(length).map_or(text.len(), |(at, _)| start + at);
    if text[end..].starts_with(|c: char| !c.is_whitespace()) {
        let earliest = if end >= focus.end { focus.end } else { focus.start.min(end) };
        end = text[earliest..end].rfind(char::is_whitespace).map_or(end, |at| earliest + at);
    }
    text[start..end].trim()
}
