//! `workspace_search`.

use super::super::tree::locate_in;
use super::super::typed::on_thread;
use super::embedding::{Purpose, embed};
use super::ranking::{Ranked, Ranking};
use super::results::{Presenter, Results};
use super::snapshot::Snapshot;
use super::words::Words;
use super::{Embedder, Job, Search, unusable};
use crate::call::Call;
use crate::policy::workspace::{Pattern, WorkspacePath};
use crate::tool::{ErrorKind, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// A file that changes under a search costs it another round. In the last, it is left out.
const ROUNDS: usize = 3;

/// How results are ranked.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[schemars(extend("type" = "string"))]
pub enum Mode {
    /// By the query's words.
    Bm25,
    /// By its meaning.
    Vector,
    /// By both.
    Hybrid,
}

/// Everything about a search but its query.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SearchOptions {
    /// By default hybrid where an embedding model is set, and otherwise bm25.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Mode")]
    pub mode: Option<Mode>,
    /// The most results to return.
    #[schemars(range(min = 1, max = 1000))]
    pub top_k: usize,
    /// Only results in this folder.
    pub path: String,
    /// Only results that match this, such as *.md.
    pub glob: String,
    /// The most characters in a snippet.
    #[schemars(range(max = 10_000))]
    pub snippet_length: usize,
    /// Return each result's whole text too.
    pub include_content: bool,
    /// Leave out results that score less.
    #[schemars(range(min = 0, max = 1))]
    pub min_score: f64,
    /// The weight of meaning in hybrid mode. By default 0.7.
    #[schemars(range(min = 0, max = 1))]
    pub vector_weight: Option<f64>,
    /// The weight of words in hybrid mode. By default 1 - vector_weight.
    #[schemars(range(min = 0, max = 1))]
    pub lexical_weight: Option<f64>,
}

impl Default for SearchOptions {
    fn default() -> Self {
        Self {
            mode: None,
            top_k: 5,
            path: "/".into(),
            glob: String::new(),
            snippet_length: 240,
            include_content: true,
            min_score: 0.0,
            vector_weight: None,
            lexical_weight: None,
        }
    }
}

/// Search the indexed workspace files and content, by words or by meaning. Returns the best paths,
/// each with a snippet and its lines.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(super) struct Query {
    /// Plain words or a question. There is no syntax.
    #[schemars(length(min = 1, max = 2000))]
    query: String,
    #[serde(flatten)]
    options: SearchOptions,
}

struct Plan {
    options: SearchOptions,
    terms: Vec<String>,
    filter: Option<Pattern>,
    content_budget: usize,
}

/// The results, and the paths that were left out as they have changed since they were indexed.
type Round = (Results, Vec<WorkspacePath>);

impl Search {
    pub(super) async fn search(self: Arc<Self>, Query { query, options }: Query, call: Call) -> Result<Results> {
        let job = self.job(&call)?;
        if query.trim().is_empty() {
            return Err(ErrorKind::InvalidInput.because("`query` is blank; give the words to search for"));
        }
        let embedder = self.embedders.get(job.settings()).filter(|_| options.mode != Some(Mode::Bm25));
        if embedder.is_none() && matches!(options.mode, Some(Mode::Vector | Mode::Hybrid)) {
            return Err(ErrorKind::InvalidInput.because(
                "this mode needs an embedding model; use `mode` \"bm25\", or have the operator set `embedding = \"local:sentence-transformers/all-MiniLM-L6-v2\"` under [search]",
            ));
        }
        let is_hybrid = embedder.is_some() && options.mode != Some(Mode::Vector);
        let lexical_share = is_hybrid.then(|| lexical_share(&options, job.settings().vector_weight)).transpose()?;
        let mut filter = Pattern::new(locate_in(&*job.sources.view.files, &options.path)?.relative(), &options.glob)?;
        filter.hidden = true;
        let plan = Arc::new(Plan {
            filter: (!filter.folder.is_root() || !options.glob.is_empty()).then_some(filter),
            terms: Words::default().of_query(&query),
            // JSON's escapes can make text six times longer, but hardly ever double it.
            content_budget: call.frame.limits.output.as_u64() as usize / 3,
            options,
        });
        let meaning = match embedder {
            Some(embedder) => Some((embed(&*embedder, &[query], Purpose::Query).await?.remove(0), embedder)),
            None => None,
        };
        let round = async |changed| match (&meaning, plan.clone()) {
            (Some(meaning), plan) => by_meaning(&job, plan, changed, meaning, lexical_share).await,
            (None, plan) => by_words(&job, plan, changed).await,
        };
        let (mut results, mut changed) = round(Vec::new()).await?;
        for _ in 1..ROUNDS {
            if !changed.is_empty() {
                (results, changed) = round(changed).await?;
            }
        }
        Ok(results)
    }
}

async fn by_words(job: &Arc<Job>, plan: Arc<Plan>, changed: Vec<WorkspacePath>) -> Result<Round> {
    job.refreshed(changed, move |job, snapshot| {
        plan.present(job, &snapshot, plan.ranking(&snapshot).by_words().map_err(unusable)?)
    })
    .await
}

async fn by_meaning(
    job: &Arc<Job>,
    plan: Arc<Plan>,
    changed: Vec<WorkspacePath>,
    (query, embedder): &(Vec<f32>, Arc<dyn Embedder>),
    lexical_share: Option<f32>,
) -> Result<Round> {
    let snapshot = job.refreshed(changed, |_, snapshot| Ok(snapshot)).await?;
    let (lock, model) = (job.index.vectors.clone(), embedder.model().await?);
    let mut vectors = lock.clone().read_owned().await;
    if !vectors.covers(&snapshot, &model) {
        drop(vectors);
        let mut filling = lock.write_owned().await;
        filling.fill(&job.index.home, &snapshot, &**embedder, job).await?;
        vectors = filling.downgrade();
    }
    let (job, query) = (job.clone(), vectors.query(query)?);
    on_thread(move || {
        let ranked = plan.ranking(&snapshot).by_meaning(&vectors, &query, lexical_share);
        drop(vectors);
        plan.present(&job, &snapshot, ranked.map_err(unusable)?)
    })
    .await
}

fn lexical_share(options: &SearchOptions, default_vector_weight: f64) -> Result<f32> {
    let vector =
        options.vector_weight.or(options.lexical_weight.map(|lexical| 1.0 - lexical)).unwrap_or(default_vector_weight);
    let lexical = options.lexical_weight.unwrap_or(1.0 - vector);
    if vector + lexical == 0.0 {
        return Err(ErrorKind::InvalidInput.because("`vector_weight` and `lexical_weight` are both 0; raise one"));
    }
    Ok((lexical / (vector + lexical)) as f32)
}

impl Plan {
    fn ranking<'r>(&'r self, snapshot: &'r Snapshot) -> Ranking<'r> {
        Ranking { snapshot, filter: self.filter.as_ref(), terms: &self.terms, count: self.options.top_k }
    }

    fn present(&self, job: &Job, snapshot: &Snapshot, mut ranked: Vec<Ranked>) -> Result<Round> {
        ranked.retain(|it| super::results::rounded(it.score) >= self.options.min_score);
        let hits = ranked.len().max(1);
        let max_content_bytes = self.content_budget / hits;
        let mut presenter =
            Presenter { words: Words::default(), terms: &self.terms, options: &self.options, max_content_bytes, hits };
        let (mut results, mut changed) = (Vec::new(), Vec::new());
        for ranked in ranked {
            let record = &snapshot.records[ranked.place];
            match job.sources.text(record)? {
                Some(text) => results.push(presenter.hit(&record.path, text, &ranked)),
                None => changed.push(record.path.clone()),
            }
        }
        Ok((
            Results { total: results.len(), results, indexed: snapshot.searchable, unreadable: snapshot.unreadable },
            changed,
        ))
    }
}
