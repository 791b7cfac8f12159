//! The result, kept within what the host takes.

use crate::MIB;
use crate::markdown::{self, Block};
use schemars::JsonSchema;
use serde::Serialize;

pub const ENCRYPTED: &str = "encrypted: it needs a password; save a copy without one";
pub const TOO_DEEP: &str = "damaged: its elements are nested too deeply";
/// Elements are read by recursion, on a stack of 1 MiB.
pub const DEEPEST: usize = 512;
/// In bytes of JSON. The host's default for a result is 8 MiB.
pub const MOST_TEXT: usize = 7 * MIB;

#[derive(Default, Serialize, JsonSchema)]
pub struct Document {
    pub sections: Vec<Section>,
    /// What the file holds that is not in `sections`, and why.
    pub skipped: Vec<String>,
    #[serde(skip)]
    size: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Section {
    /// Such as `page 3`, `sheet Budget` or `slide 2`.
    label: Option<String>,
    /// Markdown.
    text: String,
}

impl Document {
    pub fn unlabelled(blocks: &[Block]) -> Self {
        let mut document = Self::default();
        document.push(None, blocks);
        document
    }

    pub fn is_full(&self) -> bool {
        self.size > MOST_TEXT
    }

    /// Adds as much of a section as fits.
    pub fn push(&mut self, label: Option<String>, blocks: &[Block]) {
        let mut text = markdown::render(blocks);
        if text.is_empty() || self.is_full() {
            return;
        }
        self.size += r#"{"label":null,"text":""},"#.len() + 2 * label.as_ref().map_or(0, String::len);
        let beyond = text.bytes().position(|byte| {
            self.size += if matches!(byte, b'"' | b'\\' | b'\n' | b'\t') { 2 } else { 1 };
            self.is_full()
        });
        if let Some(end) = beyond {
            text.truncate(text.floor_char_boundary(end));
            let place = label.as_ref().map(|label| format!(", in {label}")).unwrap_or_default();
            self.skipped.push(format!("the text is cut at {} MiB{place}", MOST_TEXT / MIB));
        }
        self.sections.push(Section { label, text });
    }
}
