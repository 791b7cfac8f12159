//! File names as text: those that are not UTF-8, and those that Unicode can spell in several ways.
//!
//! A byte that is not UTF-8 is written as U+FFFD and its two hex digits. Each name on a disk has exactly one text, and
//! each text one name, so layers that tell paths apart by their text never meet one file under two.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc, is_nfc_quick};

const MARK: char = char::REPLACEMENT_CHARACTER;

/// A path or a name from a disk.
pub(crate) fn as_text(path: impl AsRef<OsStr>) -> String {
    let path = path.as_ref();
    if let Some(plain) = path.to_str().filter(|text| !text.contains(MARK)) {
        return plain.into();
    }
    let names = path.as_bytes().split(|byte| *byte == b'/');
    Vec::from_iter(names.map(|name| as_it_is(name).map_or_else(|| escape(name), String::from))).join("/")
}

/// The reverse of [`as_text`].
pub(crate) fn on_disk(path: &str) -> Cow<'_, Path> {
    if !path.contains(MARK) {
        return Path::new(path).into();
    }
    let names = Vec::from_iter(path.split('/').map(|name| escaped_in(name).unwrap_or_else(|| name.into())));
    PathBuf::from(OsString::from_vec(names.join(&b'/'))).into()
}

/// The name, unless it is not UTF-8, or reads as another's escape.
fn as_it_is(name: &[u8]) -> Option<&str> {
    str::from_utf8(name).ok().filter(|text| escaped_in(text).is_none())
}

/// The name that `text` is the escape of.
fn escaped_in(text: &str) -> Option<Vec<u8>> {
    let (start, rest) = text.split_once(MARK)?;
    let mut name = Vec::from(start);
    for part in rest.split(MARK) {
        let (digits, after) = part.split_at_checked(2)?;
        name.push(u8::from_str_radix(digits, 16).ok()?);
        name.extend(after.as_bytes());
    }
    (escape(&name) == text && as_it_is(&name).is_none()).then_some(name)
}

fn escape(name: &[u8]) -> String {
    let escaped = |bytes: &[u8]| String::from_iter(bytes.iter().map(|byte| format!("{MARK}{byte:02X}")));
    let mark = escaped(MARK.to_string().as_bytes());
    name.utf8_chunks().map(|chunk| chunk.valid().replace(MARK, &mark) + &escaped(chunk.invalid())).collect()
}

/// In NFC, which is the same for all the Unicode forms of a text.
pub(crate) fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { text.into() } else { text.nfc().collect() }
}

/// In NFD.
pub(crate) fn decomposed(text: &str) -> String {
    text.nfd().collect()
}

pub(crate) fn has_other_forms(text: &str) -> bool {
    let has_one_form = text.is_ascii() || text.chars().eq(text.nfd()) && is_nfc(text);
    !has_one_form
}

/// False only where NFC would change none of the letters in these bytes.
pub(crate) fn may_compose(text: &[u8]) -> bool {
    // Most Latin, Cyrillic, Chinese and Korean text is told by its first bytes, many at a time.
    let is_doubtful = |byte: u8| matches!(byte, 0xcc..=0xcf | 0xd2..=0xe3 | 0xef..);
    text.iter().fold(false, |any, byte| any | is_doubtful(*byte))
        && text.utf8_chunks().any(|chunk| is_nfc_quick(chunk.valid().chars()) != IsNormalized::Yes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_character_that_nfc_could_change_or_join_is_passed_over() {
        for letter in (char::MIN..=char::MAX).filter(|it| is_nfc_quick([*it].into_iter()) != IsNormalized::Yes) {
            assert!(may_compose(letter.to_string().as_bytes()), "{letter:?}");
        }
        assert!(!may_compose("caf\u{e9} \u{304c} \u{d55c} \u{439}".as_bytes()));
    }

    #[test]
    fn names_and_their_texts_are_one_to_one() {
        assert_eq!(as_text(OsStr::from_bytes(b"caf\xe9/caf\xc3\xa9\xef\xbf\xbd")), "caf\u{fffd}E9/café\u{fffd}");
        let pieces: [&[u8]; 8] = [
            b"/",
            b"\xe9",
            b"E9",
            b"2F",
            "\u{fffd}".as_bytes(),
            "\u{fffd}EF\u{fffd}BF\u{fffd}BD".as_bytes(),
            b"\xc3",
            b"e9",
        ];
        for number in 0..8usize.pow(5) {
            let bytes = Vec::from_iter((0..5).flat_map(|place| pieces[(number >> (3 * place)) % 8]).copied());
            let path = OsStr::from_bytes(&bytes);
            assert_eq!(on_disk(&as_text(path)).as_os_str(), path);
            if let Some(text) = path.to_str() {
                assert_eq!(as_text(&*on_disk(text)), text);
            }
        }
    }
}
