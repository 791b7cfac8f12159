//! Splits text into the terms that BM25 counts, for files, queries and snippets alike.

use super::language::{StopWords, stem_as_written, stem_without_accents};
use super::stem_cache::StemCache;
use crate::policy::workspace::Language;
use std::ops::Range;
use tantivy::tokenizer::{Token, TokenStream, Tokenizer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// A longer word is known by its start.
const MAX_TERM_BYTES: usize = 96;

#[derive(Clone)]
pub(super) struct Words {
    language: Language,
    stems: StemCache,
    stems_as_written: StemCache,
    word: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Gap,
    Spaced,
    /// Of a script that puts no spaces between words, or glues particles to them.
    Unspaced,
}

#[inline]
fn class(c: char) -> Class {
    match c {
        _ if c.is_ascii() => {
            if c.is_ascii_alphanumeric() || c == '_' {
                Class::Spaced
            } else {
                Class::Gap
            }
        }
        _ if !c.is_alphanumeric() => Class::Gap,
        '\u{e00}'..='\u{eff}'
        | '\u{1000}'..='\u{109f}'
        | '\u{1100}'..='\u{11ff}'
        | '\u{1780}'..='\u{17ff}'
        | '\u{3005}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7ff}'
        | '\u{f900}'..='\u{faff}'
        | '\u{ff66}'..='\u{ffdc}'
        | '\u{20000}'..='\u{3ffff}' => Class::Unspaced,
        _ => Class::Spaced,
    }
}

/// Accents, and the parts of a kana or a Hangul syllable that decomposed text spells out.
fn joins_previous(c: char) -> bool {
    !c.is_ascii() && (is_combining_mark(c) || matches!(c, '\u{1160}'..='\u{11ff}' | '\u{ff9e}' | '\u{ff9f}' | '\u{ad}'))
}

/// The stretches of one class, without the gaps.
fn runs(text: &str) -> impl Iterator<Item = (Class, Range<usize>)> {
    let mut position = 0;
    std::iter::from_fn(move || {
        let (skipped, kind) =
            text[position..].char_indices().map(|(at, c)| (at, class(c))).find(|(_, kind)| *kind != Class::Gap)?;
        let start = position + skipped;
        position = text[start..].find(|c| class(c) != kind && !joins_previous(c)).map_or(text.len(), |len| start + len);
        Some((kind, start..position))
    })
}

/// The parts of `parse_config`, `parseConfig` or `HTTPServer`.
fn parts(word: &str) -> Vec<Range<usize>> {
    let (mut parts, mut start, mut previous) = (Vec::new(), 0, '_');
    for (at, c) in word.char_indices().filter(|(_, c)| !joins_previous(*c)) {
        // The `s` of `URLs` starts no word.
        let starts_word = || word[at..].chars().skip(1).take(2).filter(|next| next.is_lowercase()).count() == 2;
        if c == '_' || c.is_uppercase() && (!previous.is_uppercase() || starts_word()) {
            parts.push(start..at);
            start = at + usize::from(c == '_');
        }
        previous = c;
    }
    parts.push(start..word.len());
    parts.retain(|part| !part.is_empty());
    parts
}

impl Words {
    pub fn new(language: Language) -> Self {
        Self { language, stems: StemCache::default(), stems_as_written: StemCache::default(), word: String::new() }
    }

    /// Calls `found` with each term of `text` and its place.
    pub fn each(&mut self, text: &str, found: impl FnMut(&str, Range<usize>)) {
        self.split(text, false, found);
    }

    /// A query's distinct terms.
    pub fn of_query(&mut self, query: &str) -> Vec<String> {
        let (mut telling, mut common, mut stop_words) = (Vec::new(), Vec::new(), StopWords::of(self.language));
        self.split(query, true, |term, place| {
            let terms = if stop_words.has(&query[place]) { &mut common } else { &mut telling };
            if !terms.iter().any(|known| known == term) {
                terms.push(term.to_owned());
            }
        });
        if telling.is_empty() { common } else { telling }
    }

    fn split(&mut self, text: &str, is_query: bool, mut found: impl FnMut(&str, Range<usize>)) {
        for (kind, run) in runs(text) {
            let word = &text[run.clone()];
            let mut found = |term: &str, part: Range<usize>| found(term, run.start + part.start..run.start + part.end);
            if kind == Class::Unspaced {
                self.split_unspaced(word, is_query, found);
                continue;
            }
            let is_plain = word.bytes().enumerate().all(|(at, byte)| {
                byte.is_ascii_lowercase() || byte.is_ascii_digit() || at == 0 && byte.is_ascii_uppercase()
            });
            if !is_plain {
                match &parts(word)[..] {
                    [] => continue,
                    [_] => {}
                    parts => {
                        parts.iter().for_each(|part| self.stem(&word[part.clone()], |term| found(term, part.clone())))
                    }
                }
            }
            self.stem(word, |term| found(term, 0..word.len()));
        }
    }

    /// Every character and every pair. A query of several characters asks for its pairs alone, so
    /// that 東京 does not find 京都.
    fn split_unspaced(&mut self, run: &str, is_query: bool, mut found: impl FnMut(&str, Range<usize>)) {
        let starts = run.char_indices().filter(|(at, c)| *at == 0 || !joins_previous(*c)).map(|(at, _)| at);
        let bounds: Vec<_> = starts.chain([run.len()]).collect();
        for (index, &start) in bounds.iter().enumerate() {
            for &end in bounds.iter().skip(index + 1).take(2).skip(usize::from(is_query && bounds.len() > 2)) {
                self.word.clear();
                self.word.extend(run[start..end].nfkc().take(MAX_TERM_BYTES / 4));
                found(&self.word, start..end);
            }
        }
    }

    /// A word has two terms where its accents change its stem, so that it is found without them too.
    fn stem(&mut self, word: &str, mut found: impl FnMut(&str)) {
        let (word, language) = (&word[..word.floor_char_boundary(MAX_TERM_BYTES)], self.language);
        self.stems.with(
            word,
            || stem_without_accents(language, word),
            |plain| {
                found(plain);
                if language != Language::default() {
                    self.stems_as_written.with(
                        word,
                        || stem_as_written(language, word),
                        |written| {
                            if written != plain {
                                found(written);
                            }
                        },
                    );
                }
            },
        );
    }
}

/// [`Words`] for tantivy.
#[derive(Clone)]
pub(super) struct WordTokenizer {
    words: Words,
    terms: Terms,
}

impl WordTokenizer {
    pub fn new(language: Language) -> Self {
        Self { words: Words::new(language), terms: Terms::default() }
    }
}

/// The terms of one text, each ended by a NUL.
#[derive(Clone, Default)]
pub(super) struct Terms {
    text: String,
    taken: usize,
    token: Token,
}

pub(super) struct TermStream<'t>(&'t mut Terms);

impl Tokenizer for WordTokenizer {
    type TokenStream<'t> = TermStream<'t>;

    fn token_stream<'t>(&'t mut self, text: &'t str) -> TermStream<'t> {
        let Self { words, terms } = self;
        terms.text.clear();
        terms.taken = 0;
        terms.token.reset();
        words.each(text, |term, _| {
            terms.text.push_str(term);
            terms.text.push('\0');
        });
        TermStream(terms)
    }
}

impl TokenStream for TermStream<'_> {
    fn advance(&mut self) -> bool {
        let Terms { text, taken, token } = self.0;
        let Some(len) = text[*taken..].bytes().position(|byte| byte == 0) else { return false };
        token.text.clear();
        token.text.push_str(&text[*taken..*taken + len]);
        token.position = token.position.wrapping_add(1);
        *taken += len + 1;
        true
    }

    fn token(&self) -> &Token {
        &self.0.token
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.0.token
    }
}
