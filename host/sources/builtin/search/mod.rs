//! The search tools. Each tenant has an index of its own, so tenants share no results and no scores.

mod embedding;
mod excerpt;
mod feedback;
mod freshness;
mod indexer;
mod indexing;
mod language;
mod passages;
mod query;
mod ranking;
mod results;
mod snapshot;
mod sources;
mod stem_cache;
mod vector_file;
mod vectors;
mod words;

pub use embedding::{Embedder, Purpose};
pub(crate) use excerpt::matching_words;
pub(crate) use indexing::Indexed;
pub use query::{Mode, SearchOptions};
pub(crate) use results::Results;
pub use results::{Hit, LineRange, ScoreDetails};

use super::documents::Documents;
use super::tree::at;
use super::typed::{Conduct, builtin, on_thread};
use crate::call::{Call, Progress, Tool};
use crate::files::Volumes;
use crate::policy::workspace::{SearchSettings, WorkspacePath};
use crate::policy::{Policy, Project};
use crate::share::Activity;
use crate::sources::fair_cache::FairCache;
use crate::store::LazyStore;
use crate::store::workspace::Space;
use crate::tool::{Error, ErrorKind, Result, TenantId};
use embedding::Embedders;
use indexer::Indexer;
use parking_lot::Mutex;
use snapshot::Snapshot;
use sources::Sources;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use vectors::Vectors;

pub(crate) const INDEX: &str = "workspace_index";
pub(crate) const INDEX_CONTENT: &str = "workspace_index_content";
pub(crate) const SEARCH: &str = "workspace_search";

/// The time limit of `workspace_index`. A local model embeds about 100,000 passages in an hour.
pub(super) const INDEXING_TIME: Duration = Duration::from_hours(6);

/// A larger index counts as several towards `open_indexes`.
const BYTES_PER_INDEX: usize = 64 << 20;
/// An index or a model that has been unused for this long is closed.
const IDLE_TIME: Duration = Duration::from_mins(5);

pub(super) struct Search {
    folder: PathBuf,
    store: Arc<LazyStore>,
    embedders: Embedders,
    open: Arc<OpenIndexes>,
}

type OpenIndexes = FairCache<PathBuf, OpenIndex>;

/// One tenant's index. The locks are separate, so that embedding holds up no BM25 search.
struct OpenIndex {
    home: PathBuf,
    indexer: Arc<tokio::sync::Mutex<Indexer>>,
    vectors: Arc<tokio::sync::RwLock<Vectors>>,
    /// The memory that each [`Part`] takes, by estimate.
    bytes: [AtomicUsize; 2],
}

#[derive(Clone, Copy)]
enum Part {
    Documents,
    Vectors,
}

impl OpenIndex {
    fn new(home: PathBuf) -> Self {
        Self { indexer: Arc::new(Indexer::new(&home).into()), vectors: Arc::default(), bytes: Default::default(), home }
    }

    /// Returns the index that is open at its place, which is this one unless there was another.
    fn keep_open(self: Arc<Self>, open: &OpenIndexes, sources: &Sources, policy: &Policy) -> Arc<Self> {
        let bytes: usize = self.bytes.iter().map(|part| part.load(Relaxed)).sum();
        open.keep(
            &sources.space.tenant,
            self.home.clone(),
            self,
            bytes.div_ceil(BYTES_PER_INDEX).max(1),
            places(policy),
        )
    }
}

fn places(policy: &Policy) -> usize {
    policy.search.as_ref().map_or(1, |settings| settings.open_indexes.get())
}

/// One call's work on its index. Its threads may outlive the call.
struct Job {
    index: Arc<OpenIndex>,
    open: Arc<OpenIndexes>,
    sources: Sources,
    policy: Arc<Policy>,
    volumes: Arc<Volumes>,
    call: Weak<crate::call::Frame>,
    _activity: Arc<Activity>,
    /// Shortly before the call's time is up.
    deadline: Instant,
    /// The stage that is being reported, and the work of those before it.
    stage: Mutex<(&'static str, usize, usize)>,
}

impl Search {
    pub fn new(
        project: &Project,
        policy: &Policy,
        store: Arc<LazyStore>,
        embedder: Option<Arc<dyn Embedder>>,
    ) -> Arc<Self> {
        let embedders = Embedders::new(project, embedder);
        Arc::new(Self { folder: policy.layout.search(), store, embedders, open: FairCache::new(IDLE_TIME).into() })
    }

    pub fn tools(self: &Arc<Self>) -> [Arc<dyn Tool>; 3] {
        let [a, b, c] = [(); 3].map(|()| self.clone());
        [
            builtin(INDEX, Conduct::Adds, move |input, call| a.clone().index(input, call)).shared(),
            builtin(INDEX_CONTENT, Conduct::Adds, move |input, call| b.clone().index_content(input, call)).shared(),
            builtin(SEARCH, Conduct::Reads, move |input, call| c.clone().search(input, call)).shared(),
        ]
    }

    pub fn close_indexes_of(&self, tenant: &TenantId) {
        self.open.forget(tenant);
    }

    fn sources(&self, call: &Call) -> Result<Sources> {
        let view = call.frame.files().real_view().map_err(at(&WorkspacePath::default()))?;
        let root = if view.is_chosen { view.folder.id() } else { String::new() };
        let space = Space { tenant: call.context().tenant.clone(), root };
        Ok(Sources {
            view,
            store: self.store.clone(),
            space,
            documents: Documents::of(call),
            timed_out: Vec::new().into(),
        })
    }

    fn job(&self, call: &Call) -> Result<Arc<Job>> {
        let (sources, policy) = (self.sources(call)?, call.frame.tool.policy.clone());
        let home = self.folder.join(sources.space.tenant.folder_name()).join(sources.view.folder.id());
        let known = self.open.get(&sources.space.tenant, &home);
        let index = known.unwrap_or_else(|| OpenIndex::new(home).into()).keep_open(&self.open, &sources, &policy);
        Ok(Arc::new(Job {
            open: self.open.clone(),
            volumes: call.frame.attempt.volumes.clone(),
            call: Arc::downgrade(&call.frame),
            _activity: call.frame.attempt.activity.clone(),
            deadline: Instant::now() + call.frame.limits.time.mul_f32(0.8),
            stage: Mutex::default(),
            index,
            sources,
            policy,
        }))
    }
}

impl Job {
    fn settings(&self) -> &SearchSettings {
        static DEFAULT: std::sync::LazyLock<SearchSettings> = std::sync::LazyLock::new(SearchSettings::default);
        self.policy.search.as_ref().unwrap_or(&DEFAULT)
    }

    /// Brings the index up to date, also at the `doubtful` paths, and then runs `then` on the same
    /// thread. Indexing goes on if the call is dropped, so that a later call finds it done.
    async fn refreshed<T: Send + 'static>(
        self: &Arc<Self>,
        doubtful: Vec<WorkspacePath>,
        then: impl FnOnce(&Self, Arc<Snapshot>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let call = self.call.upgrade().ok_or_else(|| ErrorKind::Cancelled.because("the call has ended"))?;
        let guard = call.files().share_workspace(&self.sources.view).await.map_err(at(&WorkspacePath::default()))?;
        let (job, mut indexer) = (self.clone(), self.index.indexer.clone().lock_owned().await);
        on_thread(move || {
            let _guard = guard;
            indexer.freshness.doubtful.extend(doubtful);
            let snapshot = indexer.refresh(&job)?;
            drop(indexer);
            then(&job, snapshot)
        })
        .await
    }

    /// Refuses a part so large that its index would take more than all the open ones may.
    fn check_room(&self, part: Part, bytes: usize) -> Result<()> {
        let other_part = self.index.bytes[1 - part as usize].load(Relaxed);
        let most = places(&self.policy).saturating_mul(BYTES_PER_INDEX);
        if bytes.saturating_add(other_part) <= most {
            return Ok(());
        }
        Err(ErrorKind::Limit.because(format!(
            "the search index would take over {} MiB of memory; index less, or raise `open_indexes` under [search]",
            most >> 20
        )))
    }

    /// Notes what a part now takes, and closes other indexes to make room for it.
    fn weigh(&self, part: Part, bytes: usize) {
        self.index.bytes[part as usize].store(bytes, Relaxed);
        self.index.clone().keep_open(&self.open, &self.sources, &self.policy);
    }

    /// Later stages count on from the earlier ones, as progress must rise.
    fn report(&self, stage: &'static str, done: usize, total: usize) {
        let (current, before, current_total) = &mut *self.stage.lock();
        if *current != stage || done == 0 {
            (*current, *before, *current_total) = (stage, *before + *current_total, total);
        }
        if let Some(frame) = self.call.upgrade() {
            let (done, total) = ((*before + done) as f64, Some((*before + total) as f64));
            Call { frame }.progress(Progress { done, total, message: Some(stage.into()) });
        }
    }

    fn check_time(&self, done: usize, total: usize) -> Result<()> {
        if Instant::now() < self.deadline {
            return Ok(());
        }
        Err(ErrorKind::Busy.because(format!(
            "{done} of {total} new passages are embedded, and are kept; call {INDEX} to embed the rest, or search with `mode` \"bm25\" meanwhile"
        )))
    }
}

fn lock_file(path: &Path) -> Result<File> {
    fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| File::create(path)).map_err(unusable)
}

/// The cause may name the host's paths, so only the operator sees it.
fn unusable(cause: impl std::fmt::Display) -> Error {
    tracing::warn!("a search index cannot be used: {cause}");
    ErrorKind::Busy
        .because("the search index cannot be used; the host's log says why, and .witfold/search is safe to delete")
}
