//! Decides which parts of a workspace must be compared with its index before a search.

use super::super::tree::at;
use super::sources::Sources;
use crate::files::{ChangeFeed, Forms, Kind, Volumes};
use crate::platform::Watcher;
use crate::policy::Policy;
use crate::policy::workspace::{IndexRule, WorkspacePath};
use crate::store::workspace::Wish;
use crate::tool::Result;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// How long a change from outside can go unseen where nothing watches.
const WALK_AFTER: Duration = Duration::from_secs(2);

/// Doubts pile up while refreshing fails, and past this many a walk is as quick.
const MAX_DOUBTS: usize = 10_000;

/// What the tenant asked for, as the store had it at `revision`.
#[derive(Default)]
pub(super) struct Wishes {
    revision: i64,
    pub rules: BTreeMap<(WorkspacePath, String), IndexRule>,
    /// The digest of each given text.
    pub texts: BTreeMap<WorkspacePath, u64>,
}

#[derive(Default)]
pub(super) struct Freshness {
    pub wishes: Wishes,
    pub watcher: Option<Box<dyn Watcher>>,
    /// The paths at and under which the index may be out of date.
    pub doubtful: BTreeSet<WorkspacePath>,
    pub walked_at: Option<Instant>,
    feed: ChangeFeed,
    policy: Weak<Policy>,
    root: (u64, u64),
    reader: String,
}

impl Freshness {
    pub fn doubt_everything(&mut self) {
        self.doubtful.insert(WorkspacePath::default());
    }

    /// Gathers the news from the store, from every host's writes and from the watcher.
    pub fn gather(&mut self, sources: &Sources, policy: &Arc<Policy>, volumes: &Volumes) -> Result<()> {
        self.read_wishes(sources)?;
        let log = policy.layout.change_logs().join(sources.view.folder.id());
        for written in self.feed.look(&log, volumes).map_err(super::unusable)? {
            // A writer's `..` may have followed a link.
            let path = WorkspacePath::parse(&written).ok().filter(|_| !written.split('/').any(|part| part == ".."));
            self.doubtful.insert(path.unwrap_or_default());
        }
        let heard = self.watcher.iter_mut().flat_map(|watcher| watcher.changes());
        self.doubtful.extend(heard.map(|path| WorkspacePath::parse(&path).unwrap_or_default()));
        if self.doubtful.len() > MAX_DOUBTS {
            self.doubtful.clear();
            self.doubt_everything();
        }
        let root = sources.view.files.stat(".", true).map_err(at(&WorkspacePath::default()))?.identity;
        let patience = self.watcher.as_ref().and_then(|watcher| watcher.trusted_for()).unwrap_or(WALK_AFTER);
        let reader = sources.documents.version();
        if self.walked_at.is_none_or(|at| at.elapsed() > patience)
            || self.policy.as_ptr() != Arc::as_ptr(policy)
            || self.root != root
            || self.reader != reader
        {
            (self.policy, self.root, self.reader) = (Arc::downgrade(policy), root, reader);
            self.doubt_everything();
        }
        Ok(())
    }

    /// The doubtful paths, none inside another.
    pub fn to_compare(&self, sources: &Sources) -> Vec<WorkspacePath> {
        let root = WorkspacePath::default();
        // A write through a link changes some other path.
        let is_link =
            |path: WorkspacePath| sources.view.files.stat(path.relative(), false).is_ok_and(|it| it.kind == Kind::Link);
        if self.doubtful.contains(&root) || self.doubtful.iter().any(|path| path.steps().any(is_link)) {
            return vec![root];
        }
        let is_outermost = |path: &&WorkspacePath| !path.parent().steps().any(|outer| self.doubtful.contains(&outer));
        self.doubtful.iter().filter(is_outermost).cloned().collect()
    }

    pub fn read_wishes(&mut self, sources: &Sources) -> Result<()> {
        let Some(store) = sources.store.existing()? else { return Ok(()) };
        let Wishes { revision, rules, texts } = &mut self.wishes;
        let forms = Forms::of_one_moment();
        for (newer, wish) in store.wishes_since(&sources.space, *revision)? {
            match &wish {
                Wish::Text { path, .. } => {
                    let file = WorkspacePath::of_plain(forms.as_stored(&*sources.view.files, path.relative()));
                    self.doubtful.extend(path.other_forms().into_iter().chain([path.clone(), file]));
                }
                // A new rule needs the folders that lead to it watched too.
                Wish::Files { .. } => self.doubtful.extend([WorkspacePath::default()]),
            }
            match wish {
                Wish::Files { path, glob, max_file_bytes: Some(max) } => {
                    let rule = IndexRule::new(path.relative(), &glob, max)?;
                    rules.insert((path, glob), rule);
                }
                Wish::Files { path, glob, max_file_bytes: None } => drop(rules.remove(&(path, glob))),
                Wish::Text { path, digest: Some(digest) } => drop(texts.insert(path, digest)),
                Wish::Text { path, digest: None } => drop(texts.remove(&path)),
            }
            *revision = newer;
        }
        Ok(())
    }
}
