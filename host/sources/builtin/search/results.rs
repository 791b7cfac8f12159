//! What a search returns.

use super::super::page::{PAGE_BYTES, cut_to_page};
use super::super::typed::Report;
use super::excerpt::{around, densest, lines};
use super::passages::passages;
use super::query::SearchOptions;
use super::ranking::Ranked;
use super::sources::Text;
use super::words::Words;
use crate::policy::workspace::WorkspacePath;
use crate::support::text::{clipped, one_line};
use crate::tool::Object;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// Of a longer text, a model sees this many characters around the match.
const MODEL_CONTENT_CHARS: usize = 2000;
const MODEL_METADATA_BYTES: usize = 500;

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Results {
    pub results: Vec<Hit>,
    /// How many results these are.
    pub total: usize,
    /// How many documents the index holds.
    pub indexed: usize,
    /// How many more it could not read. workspace_index names them.
    pub unreadable: usize,
}

/// One search result.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Hit {
    /// From the workspace's root.
    pub path: String,
    /// From 0 to 1.
    pub score: f64,
    /// What `score` was made from.
    pub score_details: ScoreDetails,
    /// The whole text, if `include_content` is set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    /// Whether `content` was cut to fit the limit on output.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub content_truncated: bool,
    /// The text around the match.
    pub snippet: String,
    /// Where the match is.
    pub line_range: LineRange,
    /// The page or sheet of a document that the match begins in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub section: Option<String>,
    /// What was given with the content.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Object>,
    #[serde(skip)]
    for_model: String,
}

/// The scores of the rankings that were used, each from 0 to 1.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ScoreDetails {
    /// BM25, divided by the best match's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bm25: Option<f64>,
    /// The best passage's cosine similarity.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vector: Option<f64>,
}

/// Lines, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LineRange {
    /// The first.
    pub start: usize,
    /// The last.
    pub end: usize,
}

impl Hit {
    pub(crate) fn heading(&self) -> String {
        let LineRange { start, end } = self.line_range;
        let lines = if start == end { start.to_string() } else { format!("{start}-{end}") };
        let section = self.section.as_ref().map_or(String::new(), |label| format!("{label}, "));
        format!("{}:{lines} ({section}score {:.2})", one_line(&self.path), self.score)
    }
}

impl Report for Results {
    const HAS_VIEW: bool = true;

    fn for_model(&self) -> Option<String> {
        let entry = |hit: &Hit| {
            let metadata = hit.metadata.as_ref().map_or(String::new(), |it| format!(" {}", serde_json::json!(it)));
            let metadata = clipped(&metadata, MODEL_METADATA_BYTES);
            format!("{}{metadata}\n{}\n", hit.heading(), hit.for_model)
        };
        let view = match (self.total, self.indexed) {
            (0, 0) if self.unreadable == 0 => format!("Nothing is indexed yet. Call {} first.", super::INDEX),
            (0, indexed) => format!("No match. Documents in the index: {indexed}."),
            _ => cut_to_page(self.results.iter().map(entry).collect::<Vec<_>>().join("\n")),
        };
        Some(match self.unreadable {
            0 => view,
            count => format!(
                "{view}\n[Documents that could not be read: {count}. {} with `refresh_only` names them.]",
                super::INDEX
            ),
        })
    }
}

pub(super) fn rounded(score: f32) -> f64 {
    (f64::from(score) * 1e6).round() / 1e6
}

pub(super) struct Presenter<'p> {
    pub words: Words,
    pub terms: &'p [String],
    pub options: &'p SearchOptions,
    pub max_content_bytes: usize,
    pub hits: usize,
}

impl Presenter<'_> {
    pub fn hit(
        &mut self,
        path: &WorkspacePath,
        Text { mut content, metadata, sections }: Text,
        ranked: &Ranked,
    ) -> Hit {
        let (span, focus) = self.locate(&content, ranked);
        let (start, end) = lines(&content, &span);
        let section = sections.label_at(lines(&content, &focus).0);
        let snippet = around(&content, &focus, self.options.snippet_length).to_owned();
        let for_model = match self.options.include_content {
            true => match self.part_for_model(&content, &focus) {
                whole if whole.len() == content.trim().len() => whole.into(),
                part => format!("{part}\n[This is a part of the text.]"),
            },
            false => snippet.clone(),
        };
        let content_truncated = self.options.include_content && content.len() > self.max_content_bytes;
        content.truncate(content.floor_char_boundary(self.max_content_bytes));
        Hit {
            path: path.to_string(),
            score: rounded(ranked.score),
            score_details: ScoreDetails {
                bm25: ranked.bm25.map(rounded),
                vector: ranked.vector.map(|it| rounded(it.0)),
            },
            content: self.options.include_content.then_some(content),
            line_range: LineRange { start, end },
            section,
            content_truncated,
            snippet,
            metadata,
            for_model,
        }
    }

    /// The hits share a page, with their headings.
    fn part_for_model<'t>(&self, text: &'t str, focus: &Range<usize>) -> &'t str {
        let max_bytes = (PAGE_BYTES * 2 / 3 / self.hits).min(self.max_content_bytes);
        let (mut chars, mut part) = (MODEL_CONTENT_CHARS, around(text, focus, MODEL_CONTENT_CHARS));
        while part.len() > max_bytes {
            chars = chars.min(part.chars().count()) * max_bytes / part.len();
            part = around(text, focus, chars);
        }
        part
    }

    /// What matched, and what a snippet of it should show.
    fn locate(&mut self, text: &str, ranked: &Ranked) -> (Range<usize>, Range<usize>) {
        let mut words_in = |within| densest(&mut self.words, self.terms, text, within);
        let words = ranked.bm25.filter(|score| *score > 0.0).and_then(|_| words_in(0..text.len()));
        match (words, ranked.vector.and_then(|(_, passage)| passages(text).nth(passage))) {
            // In hybrid mode, a stray word must not draw the reader away from the best passage.
            (Some((words, distinct)), Some(_)) if 2 * distinct > self.terms.len() => (words.clone(), words),
            (_, Some(passage)) => (passage.clone(), words_in(passage.clone()).map_or(passage, |(words, _)| words)),
            (Some((words, _)), None) => (words.clone(), words),
            (None, None) => (0..0, 0..0),
        }
    }
}
