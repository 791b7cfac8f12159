//! What a reader makes of a file.

use super::super::text::with_lf;
use crate::support::text::{clipped, one_line};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MAX_LABEL_BYTES: usize = 100;
const MAX_REASON_BYTES: usize = 300;

#[derive(Default, Serialize, Deserialize)]
pub(in crate::sources::builtin) struct Document {
    /// Without the labels, which no search should match.
    pub text: String,
    pub sections: Sections,
    /// What the reader left out.
    pub left_out: Option<String>,
}

/// In the order of their lines.
#[derive(Default, Serialize, Deserialize)]
pub(in crate::sources::builtin) struct Sections(Vec<Section>);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(in crate::sources::builtin) struct Section {
    /// Such as page 3 or sheet Budget.
    pub label: Option<String>,
    /// Its first line.
    pub line: usize,
}

/// A reader's output, unless that is a string.
#[derive(Deserialize)]
struct Parts {
    sections: Vec<Part>,
    #[serde(default)]
    skipped: Vec<String>,
}

#[derive(Deserialize)]
struct Part {
    label: Option<String>,
    text: String,
}

impl Document {
    /// Fails with the reason why it is no document.
    pub(super) fn from_output(output: Value) -> Result<Self, String> {
        let Parts { sections: parts, skipped } = match output {
            Value::String(text) => Parts { sections: vec![Part { label: None, text }], skipped: Vec::new() },
            output => serde_json::from_value(output)
                .map_err(|error| as_reason(&format!("the reader gave neither a string nor `sections`: {error}")))?,
        };
        let left_out = (!skipped.is_empty()).then(|| as_reason(&skipped.join("; ")));
        let (mut text, mut sections, mut line) = (String::new(), Vec::new(), 1);
        for part in parts.into_iter().filter(|part| !part.text.trim().is_empty()) {
            if !text.is_empty() {
                text.push('\n');
                line += 1;
            }
            let label = part.label.map(|label| one_line(&clipped(&label, MAX_LABEL_BYTES)).into());
            sections.push(Section { label, line });
            let lines = with_lf(part.text.trim_end().replace('\0', "") + "\n");
            line += lines.matches('\n').count();
            text.push_str(&lines);
        }
        if text.is_empty() {
            return Err(left_out.unwrap_or_else(|| "it holds no text".into()));
        }
        Ok(Self { text, sections: Sections(sections), left_out })
    }
}

impl Sections {
    /// The one that holds this line.
    pub fn at(&self, line: usize) -> Option<&Section> {
        self.0[..self.0.partition_point(|section| section.line <= line)].last()
    }

    pub fn label_at(&self, line: usize) -> Option<String> {
        self.at(line)?.label.clone()
    }
}

/// A reader's words, fit to stand in a list.
pub(super) fn as_reason(words: &str) -> String {
    one_line(&clipped(words, MAX_REASON_BYTES)).into()
}
