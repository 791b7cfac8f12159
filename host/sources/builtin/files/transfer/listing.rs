//! One page of a folder, or of the names below it that hold some text.

use super::explain;
use crate::files::{Files, Kind, Stat};
use crate::policy::workspace::WorkspacePath;
use crate::sources::builtin::tree::{if_reachable, walk};
use crate::sources::builtin::typed::on_thread;
use crate::support::case::fold;
use crate::support::names::composed;
use crate::tool::Result;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

pub(crate) struct Page {
    /// If not empty, folders are entered, and only names with this text are kept.
    pub search: String,
    /// The last page's `next_after`. Unlike a count, it skips nothing when files come and go.
    pub after: String,
    pub limit: usize,
}

pub(crate) struct Listing {
    pub path: WorkspacePath,
    pub entries: Vec<Listed>,
    pub next_after: Option<String>,
}

pub(crate) struct Listed {
    pub path: WorkspacePath,
    pub kind: Kind,
    /// `None` if it has just gone, or is closed to the host.
    pub stat: Option<Stat>,
}

pub(super) async fn list(files: Arc<dyn Files>, folder: WorkspacePath, page: Page) -> Result<Listing> {
    let abandoned = CancellationToken::new();
    let _on_drop = abandoned.clone().drop_guard();
    on_thread(move || {
        let plain = |text: &str| composed(&fold(text)).into_owned();
        let (wanted, mut found) = (plain(&page.search), Vec::new());
        walk(&*files, &folder, |path, kind| {
            let rest = path.below(&folder).unwrap_or_default();
            // The walk's order is that of the paths' steps.
            let is_due = rest.split('/').gt(page.after.split('/'));
            let leads_to_last = page.after.strip_prefix(rest).is_some_and(|it| it.is_empty() || it.starts_with('/'));
            let enters = !wanted.is_empty() && (is_due || leads_to_last);
            if is_due && plain(path.name()).contains(&wanted) {
                found.push((path, kind));
            }
            if found.len() > page.limit || abandoned.is_cancelled() { Break(()) } else { Continue(enters) }
        })
        .map_err(explain(&folder))?;
        let has_more = found.len() > page.limit;
        found.truncate(page.limit);
        let last = found.last().filter(|_| has_more);
        let next_after = last.and_then(|(path, _)| path.below(&folder)).map(String::from);
        let describe = |(path, kind): (WorkspacePath, Kind)| {
            let stat = if_reachable(files.stat(path.relative(), false)).map_err(explain(&path))?;
            Ok(Listed { path, kind, stat })
        };
        let entries = found.into_iter().map(describe).collect::<Result<_>>()?;
        Ok(Listing { path: folder, entries, next_after })
    })
    .await
}
