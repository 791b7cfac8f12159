//! Makes text from plugins and users safe to show.

use std::borrow::Cow;

/// Escapes whatever could move a terminal's cursor, start a new line or reorder what is read.
pub(crate) fn one_line(text: &str) -> Cow<'_, str> {
    escape(text, is_deceptive)
}

/// As [`one_line`], but keeps line breaks and tabs.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    escape(text, |c| is_deceptive(c) && c != '\n' && c != '\t')
}

/// At most `max_bytes` of `text`, marked where it was cut.
pub(crate) fn clipped(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(max_bytes)]).into()
}

fn is_deceptive(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Uses JSON's own escape, so that JSON text stays valid and means the same.
fn escape(text: &str, needs_it: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&needs_it) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len() + 16);
    for c in text.chars() {
        match c {
            '\n' if needs_it(c) => safe.push_str("\\n"),
            c if needs_it(c) => safe.push_str(&format!("\\u{:04x}", c as u32)),
            c => safe.push(c),
        }
    }
    safe.into()
}
