//! Turns text into vectors.

#[cfg(feature = "local-embeddings")]
mod bert;
#[cfg(feature = "local-embeddings")]
mod hub;
#[cfg(feature = "local-embeddings")]
mod local;
mod openai;

use super::IDLE_TIME;
use super::vector_file::MAX_DIMENSIONS;
use crate::network::{describe, host_client};
use crate::policy::Project;
use crate::policy::workspace::{Model, SearchSettings};
use crate::sources::fair_cache::FairCache;
use crate::tool::{Error, Result, TenantId};
use async_trait::async_trait;
use std::sync::Arc;
use std::time::Duration;

/// A provider of embeddings.
#[async_trait]
pub trait Embedder: Send + Sync + 'static {
    /// Names the model and its version. When the name changes, all text is embedded again. It is
    /// asked at every search, so it should be quick.
    async fn model(&self) -> Result<String>;

    /// One vector for each text, in order and all of one length. They need not be normalized.
    async fn embed(&self, texts: &[String], purpose: Purpose) -> Result<Vec<Vec<f32>>>;

    /// The most texts to embed at once. They all belong to one tenant.
    fn batch_size(&self) -> usize {
        32
    }
}

/// Some models embed a question differently from its answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// A search's query, of up to 2,000 characters.
    Query,
    /// A part of a document, of up to 1,200 bytes.
    Passage,
}

pub(super) struct Embedders {
    #[cfg_attr(not(feature = "local-embeddings"), expect(dead_code))]
    project: Project,
    brought: Option<Arc<dyn Embedder>>,
    /// By its settings. It serves all tenants.
    configured: FairCache<String, dyn Embedder>,
}

impl Embedders {
    pub fn new(project: &Project, brought: Option<Arc<dyn Embedder>>) -> Self {
        Self { project: project.clone(), brought, configured: FairCache::new(IDLE_TIME) }
    }

    /// A model stays loaded until it lies idle, or the policy names another.
    pub fn get(&self, settings: &SearchSettings) -> Option<Arc<dyn Embedder>> {
        if self.brought.is_some() {
            return self.brought.clone();
        }
        let key_variable = settings.key_variable().map(String::from);
        let choice = (settings.embedding.clone()?, settings.embedding_url.clone(), key_variable);
        let (everyone, key) = (TenantId::default(), format!("{choice:?}"));
        self.configured.get(&everyone, &key).or_else(|| {
            let embedder: Arc<dyn Embedder> = match choice {
                #[cfg(feature = "local-embeddings")]
                (Model::Local(name), ..) => Arc::new(local::Local::new(name, &self.project)),
                (Model::OpenAi(model), url, key_variable) => Arc::new(openai::OpenAi::new(model, url, key_variable)),
            };
            Some(self.configured.keep(&everyone, key, embedder, 1, 1))
        })
    }
}

/// Nothing that fails this check reaches an index.
pub(super) async fn embed(embedder: &dyn Embedder, texts: &[String], purpose: Purpose) -> Result<Vec<Vec<f32>>> {
    let vectors = embedder.embed(texts, purpose).await?;
    let is_sound = |vector: &Vec<f32>| {
        vector.len() == vectors[0].len()
            && (1..=MAX_DIMENSIONS).contains(&vector.len())
            && vector.iter().all(|value| value.is_finite())
    };
    if vectors.len() == texts.len() && vectors.iter().all(is_sound) {
        return Ok(vectors);
    }
    Err(Error::tool(
        "the embedding model did not give one finite vector of one length for each text; the operator must check `embedding` under [search]",
    ))
}

/// What E5 models need in front of each text. Most do not state it.
fn e5_prefix(purpose: Purpose) -> &'static str {
    match purpose {
        Purpose::Query => "query: ",
        Purpose::Passage => "passage: ",
    }
}

/// Those that are tuned on instructions take other prompts.
fn is_e5(model: &str) -> bool {
    let name = model.rsplit('/').next().unwrap_or(model);
    let has = |word| name.split(|c: char| !c.is_ascii_alphanumeric()).any(|part| part.eq_ignore_ascii_case(word));
    has("e5") && !has("instruct")
}

fn http_client() -> Result<reqwest::Client> {
    let client = host_client().map_err(Error::tool)?.read_timeout(Duration::from_mins(5));
    client.build().map_err(|error| Error::tool(format!("the host cannot make HTTP requests: {}", describe(error))))
}
