//! Files as text.

/// The text with LF line ends and no byte-order mark, or `None` if it is binary.
pub(super) fn decode(bytes: &[u8]) -> Option<String> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    memchr::memchr(0, text.as_bytes()).is_none().then(|| with_lf(text.into_owned()))
}

pub(super) fn with_lf(text: String) -> String {
    if text.contains('\r') { text.replace("\r\n", "\n") } else { text }
}
