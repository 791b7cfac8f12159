//! What a language does to a word: its stems, and whether it is too common to search for.

use crate::policy::workspace::Language;
use frostem::{Algorithm, Stemmer};
use tantivy::tokenizer::{self, LowerCaser, RawTokenizer, StopWordFilter, TextAnalyzer};
use unicode_normalization::UnicodeNormalization;

const ENGLISH_STOP_WORDS: &str = "a about also am an and any are as at be been being but by can could did do does \
    for from had has have he her him his how i if in into is it its may me might must my no nor not of on or our s \
    shall she should so some such t than that the their them then there these they this those to was we were \
    what when where whether which while who whom whose why will with would you your";

/// Where Latin letters are foreign to a language, words in them are taken for English.
fn has_latin_letters(Language(language): Language) -> bool {
    use Algorithm::{Arabic, Armenian, Greek, Hindi, Nepali, Persian, Russian, Tamil, Yiddish};
    !matches!(language, Arabic | Armenian | Greek | Hindi | Nepali | Persian | Russian | Tamil | Yiddish)
}

/// `word` is in lower case.
fn stem(language: Language, word: &str) -> String {
    let algorithm = match language.0 {
        Algorithm::Serbian => Algorithm::Serbian,
        _ if word.starts_with(|c| matches!(c, 'а'..='я' | 'ё')) => Algorithm::Russian,
        _ if word.is_ascii() && !has_latin_letters(language) => Algorithm::English,
        own => own,
    };
    let stem = Stemmer::new(algorithm).stem(word);
    // Some stemmers leave nothing of a word that looks like an ending.
    if stem.is_empty() { word.into() } else { stem.into() }
}

/// The same however the word's accents are written, or left out.
pub(super) fn stem_without_accents(language: Language, word: &str) -> String {
    let stem = stem(language, &fold(word));
    // Some stemmers put accents in.
    if language == Language::default() { stem } else { fold(&stem) }
}

/// Most stemmers know an ending only with its accents, so they are taken off afterwards.
pub(super) fn stem_as_written(language: Language, word: &str) -> String {
    let letters = word.nfkc().filter(|c| !matches!(c, '_' | '\u{ad}')).map(|c| match (language.0, c) {
        (Algorithm::Turkish, 'I') => 'ı',
        (Algorithm::Turkish, 'İ') => 'i',
        _ => c,
    });
    fold(&stem(language, &letters.collect::<String>().to_lowercase()))
}

/// Lower case, without accents or underscores.
fn fold(word: &str) -> String {
    if word.is_ascii() {
        return word.bytes().filter(|byte| *byte != b'_').map(|byte| char::from(byte.to_ascii_lowercase())).collect();
    }
    let mut folded = String::with_capacity(word.len());
    for c in word.nfkd().flat_map(char::to_lowercase) {
        match c {
            // In Russian this is a letter of its own, which the stemmer needs.
            '\u{306}' if folded.ends_with('и') => folded.replace_range(folded.len() - 'и'.len_utf8().., "й"),
            '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5c7}' | '\u{64b}'..='\u{65f}' | '\u{ad}' | '_' => {}
            'ß' => folded.push_str("ss"),
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            'ø' => folded.push('o'),
            'ł' => folded.push('l'),
            'đ' => folded.push('d'),
            'ı' => folded.push('i'),
            'ς' => folded.push('σ'),
            c => folded.push(c),
        }
    }
    folded
}

/// They are indexed, but a query uses them only if it has no other word.
pub(super) struct StopWords {
    has_english: bool,
    /// Gives no token for a stop word.
    others: Option<TextAnalyzer>,
}

impl StopWords {
    pub fn of(language: Language) -> Self {
        let listed = match language.0 {
            Algorithm::Danish => Some(tokenizer::Language::Danish),
            Algorithm::Dutch => Some(tokenizer::Language::Dutch),
            Algorithm::Finnish => Some(tokenizer::Language::Finnish),
            Algorithm::French => Some(tokenizer::Language::French),
            Algorithm::German => Some(tokenizer::Language::German),
            Algorithm::Hungarian => Some(tokenizer::Language::Hungarian),
            Algorithm::Italian => Some(tokenizer::Language::Italian),
            Algorithm::Norwegian => Some(tokenizer::Language::Norwegian),
            Algorithm::Portuguese => Some(tokenizer::Language::Portuguese),
            Algorithm::Russian => Some(tokenizer::Language::Russian),
            Algorithm::Spanish => Some(tokenizer::Language::Spanish),
            Algorithm::Swedish => Some(tokenizer::Language::Swedish),
            _ => None,
        };
        let analyzer = |stop| TextAnalyzer::builder(RawTokenizer::default()).filter(LowerCaser).filter(stop).build();
        Self {
            has_english: language == Language::default() || !has_latin_letters(language),
            others: listed.and_then(StopWordFilter::new).map(analyzer),
        }
    }

    pub fn has(&mut self, word: &str) -> bool {
        let is_listed = |list: &mut TextAnalyzer| !list.token_stream(&word.nfc().collect::<String>()).advance();
        self.has_english && ENGLISH_STOP_WORDS.split(' ').any(|known| known.eq_ignore_ascii_case(word))
            || self.others.as_mut().is_some_and(is_listed)
    }
}
