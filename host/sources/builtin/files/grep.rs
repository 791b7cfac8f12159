//! `workspace_grep`, on ripgrep's engine.

use super::super::documents::{Documents, Format, Omissions, Sections, too_large};
use super::super::page::{PAGE_BYTES, cut_to_page, more};
use super::super::tree::{at, if_reachable, locate, open, read_all, walk};
use super::super::typed::{Report, number, on_thread, root};
use super::MAX_FILE_SIZE;
use super::matching::Expression;
use crate::call::Call;
use crate::files::{Files, Kind, OpenFile};
use crate::policy::workspace::{Pattern, WorkspacePath};
use crate::sources::parallel::in_parallel;
use crate::support::text::one_line;
use crate::tool::Result;
use grep_matcher::Matcher;
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::io;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tokio_util::sync::CancellationToken;

const MAX_LINE_BYTES: usize = 500;

/// Find the lines that match a regular expression, in the workspace's text files and documents.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Grep {
    /// In ripgrep's syntax.
    #[schemars(length(max = 10_000))]
    pattern: String,
    /// The folder or file to search.
    #[serde(default = "root")]
    path: String,
    /// Only files that match this, such as *.md.
    #[serde(default)]
    glob: String,
    /// Take the pattern as plain text.
    #[serde(default)]
    literal: bool,
    #[serde(default)]
    ignore_case: bool,
    /// Include names that start with a dot.
    #[serde(default)]
    hidden: bool,
    /// Search the markup of HTML files instead of their text.
    #[serde(default)]
    source: bool,
    /// Lines to show before and after each match.
    #[serde(default)]
    #[schemars(range(max = 20))]
    context: usize,
    /// Matches to skip.
    #[serde(default)]
    #[schemars(range(max = 10_000))]
    offset: usize,
    #[serde(default = "number::<100>")]
    #[schemars(range(min = 1, max = 1000))]
    limit: usize,
}

#[derive(Default, Serialize, JsonSchema)]
pub(super) struct Matches {
    matches: Vec<Match>,
    truncated: bool,
    /// The `offset` of the next page, if there is one.
    next_offset: Option<usize>,
    /// Files that could not be searched to their end.
    unreadable: usize,
    #[serde(flatten)]
    omissions: Omissions,
    #[serde(skip)]
    has_left_out_markup: bool,
}

#[derive(Serialize, JsonSchema)]
struct Match {
    path: String,
    line: u64,
    /// The page or sheet of a document.
    #[serde(skip_serializing_if = "Option::is_none")]
    section: Option<String>,
    /// A long line is cut around the match, and marked with ….
    text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    before: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    after: Vec<String>,
}

impl Match {
    fn lines(&self) -> String {
        let (path, texts) = (one_line(&self.path), self.before.iter().chain([&self.text]).chain(&self.after));
        let section = self.section.as_ref().map_or(String::new(), |label| format!("[{label}] "));
        let numbered = texts.zip(self.line - self.before.len() as u64..).map(|(text, line)| {
            let (mark, section) = if line == self.line { (':', &*section) } else { ('-', "") };
            format!("{path}{mark}{line}{mark}{section}{text}\n")
        });
        numbered.collect()
    }
}

impl Report for Matches {
    const HAS_VIEW: bool = true;

    fn for_model(&self) -> Option<String> {
        let mut view = cut_to_page(self.matches.iter().map(Match::lines).collect());
        view.push_str(&if self.matches.is_empty() { "No line matches.\n".into() } else { more(self.next_offset) });
        if self.unreadable > 0 {
            view.push_str(&format!("[Files that could not be read: {}.]\n", self.unreadable));
        }
        if self.has_left_out_markup {
            view.push_str("[Of HTML files, only the text was searched. For their markup, set `source`.]\n");
        }
        Some(view + &self.omissions.for_model())
    }
}

pub(super) async fn grep(input: Grep, call: Call) -> Result<Matches> {
    let mut pattern = Pattern::new(locate(&call, &input.path).await?.relative(), &input.glob)?;
    pattern.hidden |= input.hidden;
    let files = call.frame.files().view().await.map_err(at(&pattern.folder))?;
    let abandoned = CancellationToken::new();
    let _on_drop = abandoned.clone().drop_guard();
    let documents = Documents::of(&call);
    on_thread(move || {
        let matcher = Expression::new(&input.pattern, input.literal, input.ignore_case)?;
        let (wanted, found) = (input.offset + input.limit + 1, AtomicUsize::new(0));
        Job { files: &*files, documents, matcher, input, wanted, found, page: Mutex::default(), abandoned }
            .run(&pattern)
    })
    .await
}

struct Job<'j> {
    files: &'j dyn Files,
    documents: Documents,
    matcher: Expression,
    input: Grep,
    /// One more than the page needs, which shows that there is a next one.
    wanted: usize,
    /// In the batches that have ended, which all come before any that has yet to start.
    found: AtomicUsize,
    /// With what has been left out so far.
    page: Mutex<Matches>,
    abandoned: CancellationToken,
}

impl Job<'_> {
    fn run(&self, pattern: &Pattern) -> Result<Matches> {
        let (mut paths, mut batches) = (Vec::new(), Vec::new());
        let is_over = || self.found.load(Relaxed) >= self.wanted || self.abandoned.is_cancelled();
        let mut search = |paths: Vec<WorkspacePath>| {
            batches.extend(in_parallel(&paths, || {
                let (mut searcher, matcher) = (self.searcher(), self.matcher.clone());
                // Asked before a batch is taken: after that, a later batch might end first.
                let mut was_over = is_over();
                move |paths: &[_]| {
                    let matches = if was_over { Ok(Vec::new()) } else { self.search(paths, &mut searcher, &matcher) };
                    was_over = is_over();
                    matches
                }
            }));
        };
        walk(self.files, &pattern.folder, |path, kind| {
            let enters = kind == Kind::Folder && pattern.reaches_into(&path);
            if kind == Kind::File && pattern.matches(&path) {
                paths.push(path);
            }
            if paths.len() < 8192 {
                return Continue(enters);
            }
            search(std::mem::take(&mut paths));
            if is_over() { Break(()) } else { Continue(enters) }
        })
        .map_err(at(&pattern.folder))?;
        search(paths);
        let (mut page, mut bytes) = (std::mem::take(&mut *self.page.lock()), 0);
        for found in batches.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().skip(self.input.offset) {
            bytes += found.lines().len();
            if page.matches.len() == self.input.limit || bytes > PAGE_BYTES && !page.matches.is_empty() {
                (page.truncated, page.next_offset) = (true, Some(self.input.offset + page.matches.len()));
                break;
            }
            page.matches.push(found);
        }
        Ok(page)
    }

    fn searcher(&self) -> Searcher {
        SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .before_context(self.input.context)
            .after_context(self.input.context)
            .heap_limit(Some(MAX_FILE_SIZE.as_u64() as usize))
            .build()
    }

    fn search(&self, paths: &[WorkspacePath], searcher: &mut Searcher, matcher: &Expression) -> Result<Vec<Match>> {
        let mut matches = Vec::new();
        for path in paths {
            if let Err(reason) = self.search_file(path, searcher, matcher, &mut matches)? {
                let mut page = self.page.lock();
                page.unreadable += 1;
                page.omissions.note_skipped(path, &reason);
            }
            if matches.len() >= self.wanted {
                break;
            }
        }
        self.found.fetch_add(matches.len(), Relaxed);
        Ok(matches)
    }

    /// The inner error is why the file was not searched to its end.
    fn search_file(
        &self,
        path: &WorkspacePath,
        searcher: &mut Searcher,
        matcher: &Expression,
        matches: &mut Vec<Match>,
    ) -> Result<Result<(), String>> {
        let Some((file, stat)) = if_reachable(open(self.files, path)).map_err(at(path))? else {
            return Ok(Err("it has gone, or is closed to the host".into()));
        };
        let mut search = |text: &mut dyn io::Read, sections: &Sections| {
            let sink = Collector { path, sections, matcher, matches, before: Vec::new(), wanted: self.wanted };
            searcher.search_reader(matcher, text, sink).map_err(|error| error.to_string())
        };
        let mut bytes =
            Reader { file: &*file, ahead: Default::default(), offset: 0, size: stat.size, abandoned: &self.abandoned };
        if let Err(error) = bytes.read_ahead() {
            return Ok(Err(error.to_string()));
        }
        let is_for_reader =
            |format: &Format| !self.input.source && (self.documents.has_reader() || !format.is_markup());
        if let Some(format) = Format::of(path, &bytes.ahead).filter(is_for_reader) {
            let reading = if stat.size > MAX_FILE_SIZE.as_u64() {
                Err(too_large())
            } else {
                let load = || read_all(stat.size, |offset, len| file.read(offset, len)).map_err(at(path));
                self.documents.read(format, || load().map(Into::into))?.0
            };
            match reading {
                Ok(document) => {
                    document.left_out.inspect(|part| self.page.lock().omissions.note_incomplete(path, part));
                    self.page.lock().has_left_out_markup |= format.is_markup();
                    return Ok(search(&mut document.text.as_bytes(), &document.sections));
                }
                Err(_) if format.is_markup() => {}
                Err(reason) => return Ok(Err(reason)),
            }
        }
        Ok(search(&mut bytes, &Sections::default()))
    }
}

/// Reads ahead, so that a small file costs one read.
struct Reader<'r> {
    file: &'r dyn OpenFile,
    ahead: bytes::Bytes,
    offset: u64,
    size: u64,
    abandoned: &'r CancellationToken,
}

impl Reader<'_> {
    fn read_ahead(&mut self) -> io::Result<()> {
        if self.ahead.is_empty() && self.offset < self.size && !(self.offset > 0 && self.abandoned.is_cancelled()) {
            let len = (self.size - self.offset).min(64 << 10) as usize;
            self.ahead = self.file.read(self.offset, len).map_err(|error| io::Error::other(error.to_string()))?;
            self.offset += self.ahead.len() as u64;
        }
        Ok(())
    }
}

impl io::Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.read_ahead()?;
        let len = buffer.len().min(self.ahead.len());
        bytes::Buf::copy_to_slice(&mut self.ahead, &mut buffer[..len]);
        Ok(len)
    }
}

struct Collector<'c> {
    path: &'c WorkspacePath,
    sections: &'c Sections,
    matcher: &'c Expression,
    matches: &'c mut Vec<Match>,
    before: Vec<String>,
    wanted: usize,
}

impl Sink for Collector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        let focus = self.matcher.find(found.bytes()).ok().flatten().map_or(0, |span| span.start());
        let line = found.line_number().unwrap_or(1);
        self.matches.push(Match {
            path: self.path.to_string(),
            line,
            section: self.sections.label_at(line as usize),
            text: shown(found.bytes(), focus),
            before: std::mem::take(&mut self.before),
            after: Vec::new(),
        });
        Ok(self.matches.len() < self.wanted)
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        match (line.kind(), self.matches.last_mut()) {
            (grep_searcher::SinkContextKind::After, Some(last)) => last.after.push(shown(line.bytes(), 0)),
            _ => self.before.push(shown(line.bytes(), 0)),
        }
        Ok(true)
    }
}

fn shown(line: &[u8], focus: usize) -> String {
    let text = String::from_utf8_lossy(line);
    let text = text.trim_end_matches(['\r', '\n']);
    if text.len() <= MAX_LINE_BYTES {
        return text.into();
    }
    let start = text.floor_char_boundary(focus.saturating_sub(MAX_LINE_BYTES / 4));
    format!("{}{}", if start > 0 { "…" } else { "" }, crate::support::text::clipped(&text[start..], MAX_LINE_BYTES))
}
