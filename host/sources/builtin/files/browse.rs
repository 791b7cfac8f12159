//! `workspace_list` and `workspace_glob`.

use super::super::page::{PAGE_BYTES, cut_to_page, more};
use super::super::tree::{at, locate, walk};
use super::super::typed::{Report, number, on_thread, root};
use crate::call::Call;
use crate::files::Kind;
use crate::policy::workspace::{Pattern, WorkspacePath};
use crate::support::text::one_line;
use crate::tool::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::ops::ControlFlow::{Break, Continue};
use tokio_util::sync::CancellationToken;

/// List a folder in the workspace, or with `depth` a whole tree.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct List {
    /// The folder. The workspace's root is /.
    #[serde(default = "root")]
    path: String,
    /// How many levels to list.
    #[serde(default = "number::<1>")]
    #[schemars(range(min = 1))]
    depth: usize,
    /// Entries to skip.
    #[serde(default)]
    offset: usize,
    #[serde(default = "number::<500>")]
    #[schemars(range(min = 1))]
    limit: usize,
}

/// Find files in the workspace by name.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Glob {
    /// Such as docs/**/*.{md,txt}. Without a slash, it matches names at any depth.
    pattern: String,
    /// The folder that the pattern starts in.
    #[serde(default = "root")]
    path: String,
    /// Include names that start with a dot.
    #[serde(default)]
    hidden: bool,
    /// Files to skip.
    #[serde(default)]
    offset: usize,
    #[serde(default = "number::<500>")]
    #[schemars(range(min = 1))]
    limit: usize,
}

#[derive(Default, Serialize, JsonSchema)]
pub(super) struct Listing {
    entries: Vec<Listed>,
    truncated: bool,
    /// The `offset` of the next page, if there is one.
    next_offset: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct Listed {
    path: String,
    /// file, folder, link or special.
    kind: &'static str,
    /// A file's bytes.
    size: Option<u64>,
}

impl Listed {
    fn line(&self) -> String {
        match self.size {
            Some(size) => format!("{} ({size} bytes)\n", one_line(&self.path)),
            None => format!("{} ({})\n", one_line(&self.path), self.kind),
        }
    }
}

impl Report for Listing {
    const HAS_VIEW: bool = true;

    fn for_model(&self) -> Option<String> {
        let lines = cut_to_page(self.entries.iter().map(Listed::line).collect()) + &more(self.next_offset);
        Some(if lines.is_empty() { "Nothing is there.".into() } else { lines })
    }
}

pub(super) async fn list(input: List, call: Call) -> Result<Listing> {
    let start = locate(&call, &input.path).await?;
    let deepest = start.steps().count().saturating_add(input.depth);
    let enters = move |folder: &WorkspacePath| folder.steps().count() < deepest;
    page(&call, start, input.offset, input.limit, enters, |_, _| true).await
}

pub(super) async fn glob(input: Glob, call: Call) -> Result<Listing> {
    let mut pattern = Pattern::new(locate(&call, &input.path).await?.relative(), &input.pattern)?;
    pattern.hidden |= input.hidden;
    let (start, for_folders) = (pattern.folder.clone(), pattern.clone());
    let shows = move |path: &WorkspacePath, kind| kind != Kind::Folder && pattern.matches(path);
    page(&call, start, input.offset, input.limit, move |folder| for_folders.reaches_into(folder), shows).await
}

async fn page(
    call: &Call,
    start: WorkspacePath,
    offset: usize,
    limit: usize,
    enters: impl Fn(&WorkspacePath) -> bool + Send + 'static,
    shows: impl Fn(&WorkspacePath, Kind) -> bool + Send + 'static,
) -> Result<Listing> {
    let files = call.frame.files().view().await.map_err(at(&start))?;
    let abandoned = CancellationToken::new();
    let _on_drop = abandoned.clone().drop_guard();
    on_thread(move || {
        let (mut listing, mut seen, mut bytes) = (Listing::default(), 0, 0);
        walk(&*files, &start, |path, kind| {
            if shows(&path, kind) {
                if seen >= offset {
                    let stat = (kind == Kind::File).then(|| files.stat(path.relative(), true).ok()).flatten();
                    let entry = Listed { path: path.to_string(), kind: kind.name(), size: stat.map(|stat| stat.size) };
                    bytes += entry.line().len();
                    if listing.entries.len() == limit || bytes > PAGE_BYTES && !listing.entries.is_empty() {
                        (listing.truncated, listing.next_offset) = (true, Some(seen));
                        return Break(());
                    }
                    listing.entries.push(entry);
                }
                seen += 1;
            }
            if abandoned.is_cancelled() { Break(()) } else { Continue(kind == Kind::Folder && enters(&path)) }
        })
        .map_err(at(&start))?;
        Ok(listing)
    })
    .await
}
