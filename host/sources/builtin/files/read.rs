//! `workspace_read_file` and `workspace_stat`.

use super::super::documents::{Document, Documents, Format, Section};
use super::super::page::PAGE_BYTES;
use super::super::text::decode;
use super::super::tree::{at, locate};
use super::super::typed::{Report, number, on_thread};
use super::{Workspace, binary, image};
use crate::call::Call;
use crate::policy::workspace::WorkspacePath;
use crate::support::blocking;
use crate::support::text::one_line;
use crate::tool::{Content, ErrorKind, Result};
use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const NOT_UTF_8: &str = "Each \u{fffd} stands for bytes that are not UTF-8. Overwriting the file would lose them, and editing it keeps them.";
const NOT_SOURCE: &str = "This is the page's text. To see its markup, as an edit needs it, set `source`.";

/// Read a text file, a document or an image in the workspace. A long file comes in pages.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ReadFile {
    /// From the workspace's root, such as /notes/todo.md.
    path: String,
    /// The first line to read, counted from 1.
    #[serde(default = "number::<1>")]
    offset: usize,
    /// The most lines to read.
    #[serde(default = "number::<2000>")]
    #[schemars(range(min = 1))]
    limit: usize,
    /// Characters of the first line to skip, to go on inside a very long line.
    #[serde(default)]
    column: usize,
    /// For programs. A model is shown no more than the default.
    #[serde(default = "number::<PAGE_BYTES>")]
    #[schemars(range(min = 4, max = 500_000))]
    max_bytes: usize,
    /// Give an HTML file's markup instead of its text.
    #[serde(default)]
    source: bool,
}

#[derive(Default, Serialize, JsonSchema)]
pub(super) struct Page {
    path: String,
    content: String,
    total_lines: usize,
    truncated: bool,
    /// The `offset` of the next page, if there is one.
    next_offset: Option<usize>,
    /// The `column` of the next page, if this one ends inside a line.
    next_column: Option<usize>,
    /// Present if `content` is not all that the file's bytes say.
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
    /// The pages or sheets of a document that `content` is from, each with the line at which it begins here.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sections: Vec<Section>,
    /// Present for an image, which comes as a content block.
    #[serde(skip_serializing_if = "Option::is_none")]
    mime_type: Option<&'static str>,
    #[serde(skip)]
    image: Option<Content>,
    /// `content`, with a line before each section.
    #[serde(skip)]
    labelled: String,
    /// Where a program has asked for more than a model may be shown.
    #[serde(skip)]
    for_model: Option<Box<Page>>,
}

impl Report for Page {
    const HAS_VIEW: bool = true;

    fn for_model(&self) -> Option<String> {
        if let Some(smaller) = &self.for_model {
            return smaller.for_model();
        }
        let content = self.warning.iter().fold(self.labelled.clone(), |text, warning| format!("{text}\n[{warning}]"));
        let Some(offset) = self.next_offset else { return Some(content) };
        let column = self.next_column.map_or(String::new(), |column| format!(" and column {column}"));
        let total = self.total_lines;
        Some(format!("{content}\n[There is more, {total} lines in all. Call again with offset {offset}{column}.]"))
    }

    fn blocks(&self) -> Vec<Content> {
        self.image.iter().cloned().collect()
    }
}

pub(super) async fn read_file(input: ReadFile, call: Call) -> Result<Page> {
    let path = locate(&call, &input.path).await?;
    let bytes = Bytes::from(Workspace::of(&call).read(&path).await?.0);
    if let Some(format) = Format::of(&path, &bytes).filter(|_| !input.source) {
        let (documents, bytes) = (Documents::of(&call), bytes.clone());
        match on_thread(move || documents.read(format, || Ok(bytes))).await?.0 {
            Ok(mut document) => {
                let left_out = document.left_out.take().map(|part| format!("Left out: {part}."));
                let warning = left_out.into_iter().chain(format.is_markup().then(|| NOT_SOURCE.into()));
                let warning = warning.reduce(|first, second| format!("{first} {second}"));
                return blocking(|| pages(&path, &document, &input, |_| warning.clone()));
            }
            Err(_) if format.is_markup() => {}
            Err(reason) => return Err(ErrorKind::ToolError.because(format!("{path} cannot be read: {reason}"))),
        }
    }
    blocking(|| match decode(&bytes) {
        Some(text) => pages(&path, &Document { text, ..Document::default() }, &input, |content| {
            content.contains(char::REPLACEMENT_CHARACTER).then(|| NOT_UTF_8.into())
        }),
        None => {
            let mime_type = image::mime_type(&bytes).ok_or_else(|| binary(&path))?;
            Ok(Page {
                path: path.to_string(),
                mime_type: Some(mime_type),
                image: Some(image::block(&path, &bytes, mime_type)?),
                labelled: format!("{} is this image.", one_line(&path.to_string())),
                ..Page::default()
            })
        }
    })
}

/// The page that was asked for, with a smaller one for a model if need be.
fn pages(
    path: &WorkspacePath,
    document: &Document,
    input: &ReadFile,
    warning: impl Fn(&str) -> Option<String>,
) -> Result<Page> {
    let within =
        |max_bytes| page(path, document, input, max_bytes).map(|page| Page { warning: warning(&page.content), ..page });
    let mut whole = within(input.max_bytes)?;
    if input.max_bytes > PAGE_BYTES && whole.labelled.len() > PAGE_BYTES {
        whole.for_model = Some(within(PAGE_BYTES)?.into());
    }
    Ok(whole)
}

fn page(path: &WorkspacePath, document: &Document, input: &ReadFile, max_bytes: usize) -> Result<Page> {
    let text = &document.text;
    let (first, total_lines) = (input.offset.max(1), text.lines().count());
    if first > total_lines.max(1) {
        return Err(ErrorKind::InvalidInput.because(format!("{path} has {total_lines} lines; use a lower `offset`")));
    }
    let (mut page, mut next) = (Page { path: path.to_string(), total_lines, ..Page::default() }, first);
    for mut line in text.split_inclusive('\n').skip(first - 1).take(input.limit) {
        let begun = document.sections.at(next).filter(|section| section.line == next || next == first);
        let label = begun.and_then(|section| section.label.clone());
        let heading = label.as_ref().map_or(String::new(), |label| format!("[{label}]\n"));
        if next == first {
            line = line.char_indices().nth(input.column).map_or("", |(start, _)| &line[start..]);
            if line.len() > max_bytes {
                line = &line[..line.floor_char_boundary(max_bytes)];
                page.next_column = Some(input.column + line.chars().count());
            }
        } else if page.labelled.len() + heading.len() + line.len() > max_bytes {
            break;
        }
        page.sections.extend(label.is_some().then_some(Section { label, line: next }));
        page.labelled.extend([&heading, line]);
        page.content.push_str(line);
        if page.next_column.is_some() {
            break;
        }
        next += 1;
    }
    page.truncated = next <= total_lines;
    page.next_offset = page.truncated.then_some(next);
    Ok(page)
}

/// Get the kind, size and time of last change of a file or folder in the workspace.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct StatPath {
    path: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Facts {
    path: String,
    /// file, folder, link or special.
    kind: &'static str,
    /// In bytes.
    size: u64,
    /// In RFC 3339.
    modified: String,
}

impl Report for Facts {}

pub(super) async fn stat(input: StatPath, call: Call) -> Result<Facts> {
    let path = locate(&call, &input.path).await?;
    let stat = Workspace::of(&call).stat(&path).await.map_err(at(&path))?;
    // A guest can set any time, and the format ends with the year 9999.
    let latest = std::time::UNIX_EPOCH + std::time::Duration::from_secs(253_402_300_799);
    let modified = humantime::format_rfc3339_seconds(stat.modified.min(latest)).to_string();
    Ok(Facts { path: path.to_string(), kind: stat.kind.name(), size: stat.size, modified })
}
