//! Puts together the words that the end of a line has broken.

use std::collections::HashSet;

const HYPHENS: [char; 3] = ['-', '\u{2010}', '\u{AD}'];

/// The words, in lower case, that a document writes with a hyphen within a line.
pub struct Compounds(HashSet<String>);

impl Compounds {
    pub fn among<'a>(lines: impl Iterator<Item = &'a str>) -> Self {
        let words = lines.filter(|line| line.contains('-')).flat_map(|line| line.split(is_outside_word));
        Self(words.filter(|word| word.trim_matches('-').contains('-')).map(str::to_lowercase).collect())
    }

    /// Appends the next line, which continues the word that `text` ends in.
    pub fn join(&self, text: &mut String, next: &str) {
        let start = broken_word(text).unwrap_or_default();
        let rest = next.split(is_outside_word).next().unwrap_or_default();
        let is_compound = start.contains('-') || self.0.contains(&format!("{start}-{rest}").to_lowercase());
        if is_broken_syllable(text, next) && !is_compound {
            text.pop();
        }
        *text += next;
    }
}

fn is_outside_word(character: char) -> bool {
    !character.is_alphanumeric() && character != '-'
}

/// The start of a word, if the text ends in that and a hyphen.
pub fn broken_word(text: &str) -> Option<&str> {
    text.strip_suffix(HYPHENS)?.rsplit(is_outside_word).next().filter(|start| start.ends_with(char::is_alphanumeric))
}

pub fn is_broken_syllable(text: &str, next: &str) -> bool {
    broken_word(text).is_some_and(|start| start.ends_with(char::is_alphabetic)) && next.starts_with(char::is_lowercase)
}
