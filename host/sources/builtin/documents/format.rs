//! Tells which files need a reader.

use crate::policy::workspace::WorkspacePath;

const PACKED: &[&str] = &["pdf", "docx", "docm", "xlsx", "xlsm", "pptx", "pptm", "odt", "ods", "odp", "epub"];
/// Plain text is often saved under these too.
const OLD_OFFICE: &[&str] = &["doc", "xls", "ppt"];
const OLD_OFFICE_START: &[u8] = b"\xd0\xcf\x11\xe0";
const MARKUP: &[&str] = &["html", "htm", "xhtml", "rtf"];

/// A kind of document, by its usual extension.
#[derive(Clone, Copy)]
pub(in crate::sources::builtin) struct Format(pub &'static str);

impl Format {
    /// `start` is the file's first bytes, or none to go by its name alone.
    pub fn of(path: &WorkspacePath, start: &[u8]) -> Option<Self> {
        if matches!(start, [b'%', b'P', b'D', b'F', b'-', b'1' | b'2', b'.', ..]) {
            return Some(Self("pdf"));
        }
        let (_, extension) = path.name().rsplit_once('.')?;
        let old_office = if start.starts_with(OLD_OFFICE_START) { OLD_OFFICE } else { &[] };
        PACKED
            .iter()
            .chain(MARKUP)
            .chain(old_office)
            .find(|known| known.eq_ignore_ascii_case(extension))
            .copied()
            .map(Self)
    }

    /// Whether its bytes are text that people edit.
    pub fn is_markup(self) -> bool {
        MARKUP.contains(&self.0)
    }
}
