//! `workspace_edit_file`. Every byte outside the replaced text stays as it was.

use super::super::documents::Format;
use super::super::text::with_lf;
use super::super::tree::{at, locate};
use super::super::typed::Report;
use super::occurrences::Occurrences;
use super::{MAX_FILE_SIZE, Workspace, binary};
use crate::call::Call;
use crate::format::files::Stamp;
use crate::policy::workspace::WorkspacePath;
use crate::support::blocking;
use crate::tool::{ErrorKind, Result};
use encoding_rs::{Encoding, UTF_8, UTF_16LE};
use memchr::{memchr, memrchr};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Replace exact text in a file in the workspace. The file keeps its line ends and its encoding.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct EditFile {
    path: String,
    /// The text to replace, with enough around it to occur only once.
    #[schemars(length(min = 1))]
    old_string: String,
    new_string: String,
    /// Replace every occurrence.
    #[serde(default)]
    replace_all: bool,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Edited {
    path: String,
    replacements: usize,
}

impl Report for Edited {}

pub(super) async fn edit_file(input: EditFile, call: Call) -> Result<Edited> {
    let (path, workspace) = (locate(&call, &input.path).await?, Workspace::of(&call));
    let (bytes, before) = workspace.read(&path).await?;
    let (edited, replacements) = blocking(|| match Encoding::for_bom(&bytes) {
        Some((encoding, _)) if encoding != UTF_8 => {
            let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes);
            let (edited, count) = replace(&path, text.ok_or_else(|| binary(&path))?.as_bytes(), input)?;
            let to_bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            Ok((String::from_utf8_lossy(&edited).encode_utf16().flat_map(to_bytes).collect(), count))
        }
        _ => replace(&path, &bytes, input),
    })?;
    workspace.replace(&path, edited, |now| now.map(Stamp::from) == Some(before.into())).await.map_err(at(&path))?;
    Ok(Edited { path: path.to_string(), replacements })
}

fn replace(path: &WorkspacePath, file: &[u8], input: EditFile) -> Result<(Vec<u8>, usize)> {
    if memchr(0, file).is_some() {
        return Err(binary(path));
    }
    let (old, new) = (with_lf(input.old_string), with_lf(input.new_string));
    // The file as a reader sees it, and where in that each CR was dropped.
    let (mut plain, mut dropped) = (Vec::with_capacity(file.len()), Vec::new());
    for (index, &byte) in file.iter().enumerate() {
        if byte == b'\r' && file.get(index + 1) == Some(&b'\n') { dropped.push(plain.len()) } else { plain.push(byte) }
    }
    let in_file = |index: usize| index + dropped.partition_point(|&at| at < index);
    let occurrences = Occurrences::of(&old, &plain);
    let (count, removed) = occurrences.ranges().fold((0, 0), |(count, bytes), range| (count + 1, bytes + range.len()));
    let refuse = |why: String| Err(ErrorKind::ToolError.because(why));
    if count == 0 {
        let how = if Format::of(path, file).is_some() { " with `source`" } else { "" };
        return refuse(format!("`old_string` is not in {path}; read the file{how}, and copy the text exactly"));
    }
    if count > 1 && !input.replace_all {
        return refuse(format!("`old_string` is in {path} {count} times; add text around it, or set `replace_all`"));
    }
    if (file.len() + count * new.len() - removed) as u64 > MAX_FILE_SIZE.as_u64() {
        return Err(ErrorKind::Limit.because(format!("the edit would take {path} over {MAX_FILE_SIZE}; replace less")));
    }
    let (new_with_crlf, last_break) = (new.replace('\n', "\r\n"), memrchr(b'\n', &plain));
    let mut breaks = memchr::memchr_iter(b'\n', &plain).peekable();
    let (mut edited, mut copied) = (Vec::with_capacity(file.len()), 0);
    for range in occurrences.ranges() {
        // New lines end as the line that they are put in does.
        while breaks.next_if(|&end| end < range.start).is_some() {}
        let is_crlf = breaks.peek().copied().or(last_break).is_some_and(|end| dropped.binary_search(&end).is_ok());
        edited.extend(&file[copied..in_file(range.start)]);
        edited.extend(if is_crlf { &new_with_crlf } else { &new }.as_bytes());
        copied = in_file(range.end);
    }
    edited.extend(&file[copied..]);
    Ok((edited, count))
}
