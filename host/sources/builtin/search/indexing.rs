//! `workspace_index` and `workspace_index_content`.

use super::super::documents::Omissions;
use super::super::page::{PAGE_BYTES, cut_to_page};
use super::super::text::with_lf;
use super::super::tree::{at, locate_in};
use super::super::typed::{Report, before_storing, number, root};
use super::Search;
use super::snapshot::{IndexEntry, Source};
use super::sources::digest;
use crate::call::Call;
use crate::files::Kind;
use crate::policy::workspace::{DEFAULT_FILE_BYTES, IndexRule, WorkspacePath};
use crate::store::workspace::{GivenText, Wish};
use crate::tool::{ErrorKind, Object, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Each file is matched against each rule.
const MAX_RULES: usize = 1000;

/// Make workspace files searchable. They stay indexed as they change, and so do new files that match.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Index {
    /// The folder or file.
    #[serde(default = "root")]
    path: String,
    /// Only files that match this, such as **/*.{md,txt}.
    #[serde(default = "everything")]
    glob: String,
    /// Larger files are skipped, and so are documents with more text.
    #[serde(default = "number::<{ DEFAULT_FILE_BYTES as usize }>")]
    max_file_bytes: usize,
    /// Take back an earlier call that had this path and glob.
    #[serde(default)]
    forget: bool,
    /// Add nothing, and only finish indexing what was already asked for.
    #[serde(default)]
    refresh_only: bool,
}

fn everything() -> String {
    "**/*".into()
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Indexed {
    /// The files under the path and glob that can now be found.
    pub indexed: usize,
    pub skipped_binary: usize,
    pub skipped_too_large: usize,
    /// The passages that this call embedded.
    pub embedded: usize,
    /// Documents that are scanned, encrypted or damaged, or have no reader.
    pub skipped_unreadable: usize,
    #[serde(flatten)]
    pub omissions: Omissions,
}

impl Indexed {
    fn of<'r>(records: impl Iterator<Item = &'r IndexEntry> + Clone) -> Self {
        let mut counts = Self::default();
        for IndexEntry { path, source, left_out, .. } in records.clone() {
            *match source {
                Source::File | Source::Given | Source::Document => &mut counts.indexed,
                Source::Binary => &mut counts.skipped_binary,
                Source::TooLarge => &mut counts.skipped_too_large,
                Source::Unread => &mut counts.skipped_unreadable,
            } += 1;
            match (source, left_out) {
                (Source::Unread, Some(reason)) => counts.omissions.note_skipped(path, reason),
                (_, Some(part)) => counts.omissions.note_incomplete(path, part),
                (_, None) => {}
            }
        }
        for IndexEntry { path, source, .. } in records {
            match source {
                Source::Binary => counts.omissions.note_if_room(path, "it is binary, and no kind of document"),
                Source::TooLarge => counts.omissions.note_if_room(path, "it is over `max_file_bytes`"),
                _ => {}
            }
        }
        counts
    }
}

impl Report for Indexed {
    fn for_model(&self) -> Option<String> {
        serde_json::to_string(self).ok().filter(|whole| whole.len() > PAGE_BYTES).map(cut_to_page)
    }
}

/// Make text searchable under a path, without writing a file. It replaces what was indexed under that path.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct IndexContent {
    /// Names the text in search results.
    path: String,
    /// Empty text takes back what was given for this path.
    content: String,
    /// Returned with each result.
    metadata: Option<Object>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ContentIndexed {
    path: String,
    indexed: bool,
}

impl Report for ContentIndexed {}

impl Search {
    pub(super) async fn index(self: Arc<Self>, input: Index, call: Call) -> Result<Indexed> {
        let (job, max_file_bytes) = (self.job(&call)?, input.max_file_bytes as u64);
        let start = locate_in(&*job.sources.view.files, &input.path)?;
        let pattern = IndexRule::new(start.relative(), &input.glob, max_file_bytes)?.pattern;
        let path = pattern.folder.clone();
        if !input.refresh_only {
            let name = (path.clone(), input.glob);
            let (known, rules) = {
                let freshness = &mut job.index.indexer.lock().await.freshness;
                freshness.read_wishes(&job.sources)?;
                (freshness.wishes.rules.get(&name).map(|rule| rule.max_file_bytes), freshness.wishes.rules.len())
            };
            match (input.forget, known) {
                (true, None) => {
                    return Err(ErrorKind::InvalidInput
                        .because("no call indexed this path and glob; give the same ones. Only the operator can change `auto_index`"));
                }
                (false, None) if rules >= MAX_RULES => {
                    return Err(ErrorKind::Limit.because(format!(
                        "{MAX_RULES} paths are indexed, which is the limit; `forget` some, and index their folder"
                    )));
                }
                (false, _) => check_indexable(&path, &job.sources)?,
                (true, _) => {}
            }
            let max_file_bytes = (!input.forget).then_some(max_file_bytes);
            if known != max_file_bytes {
                before_storing(&call)?;
                let wish = Wish::Files { path: name.0, glob: name.1, max_file_bytes };
                self.store.open()?.save_wish(&job.sources.space, &wish, None, call.frame.limits.disk())?;
            }
        }
        let (snapshot, mut counts) = job
            .refreshed(vec![path], move |_, snapshot| {
                let counts =
                    Indexed::of(snapshot.records.iter().map(|it| &**it).filter(|it| pattern.matches(&it.path)));
                Ok((snapshot, counts))
            })
            .await?;
        if let Some(embedder) = self.embedders.get(job.settings()) {
            counts.embedded =
                job.index.vectors.write().await.fill(&job.index.home, &snapshot, &*embedder, &job).await?;
        }
        Ok(counts)
    }

    /// Only stores. The next search indexes all that was given since, in one commit.
    pub(super) async fn index_content(self: Arc<Self>, input: IndexContent, call: Call) -> Result<ContentIndexed> {
        let sources = self.sources(&call)?;
        let path = path_of_text(&input.path, &sources)?;
        if path.is_root() {
            return Err(ErrorKind::InvalidInput.because("`path` names the text, so give one such as /notes/extra.md"));
        }
        let content = with_lf(input.content.trim_start_matches('\u{feff}').into());
        let text = (!content.is_empty()).then_some(GivenText { content, metadata: input.metadata });
        let wish = Wish::Text { path: path.clone(), digest: text.as_ref().map(|text| digest(&text.content)) };
        before_storing(&call)?;
        self.store.open()?.save_wish(&sources.space, &wish, text.as_ref(), call.frame.limits.disk())?;
        Ok(ContentIndexed { path: path.to_string(), indexed: text.is_some() })
    }
}

/// A text that was given keeps its path's Unicode form, and a new one takes its file's.
/// One that mixes forms is put in NFC, where every spelling finds it whatever becomes of the folders.
fn path_of_text(written: &str, sources: &super::Sources) -> Result<WorkspacePath> {
    let path = locate_in(&*sources.view.files, written)?;
    if written.is_ascii() {
        return Ok(path);
    }
    let aliases = Vec::from_iter(sources.aliases(&path));
    for form in [&path, &WorkspacePath::parse(written)?].into_iter().chain(&aliases) {
        if sources.given(form)?.is_some() {
            return Ok(form.clone());
        }
    }
    let is_mixed = path.other_forms().len() > 1;
    Ok(aliases.into_iter().next().filter(|_| is_mixed).unwrap_or(path))
}

fn check_indexable(path: &WorkspacePath, sources: &super::Sources) -> Result<()> {
    for step in path.steps() {
        if sources.view.files.stat(step.relative(), false).map_err(at(path))?.kind == Kind::Link {
            return Err(ErrorKind::InvalidInput.because(format!("{step} is a link; index what it points at")));
        }
    }
    Ok(())
}
