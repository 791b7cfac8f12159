//! The `[search]` table.

use super::Pattern;
use crate::tool::{ErrorKind, Result};
use frostem::Algorithm;
use serde::{Deserialize, Deserializer, de};
use std::num::NonZeroUsize;
use url::Url;

pub(crate) const DEFAULT_FILE_BYTES: u64 = 2 << 20;
pub(crate) const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SearchSettings {
    pub auto_index: Vec<IndexRule>,
    pub language: Language,
    pub embedding: Option<Model>,
    /// The base of an OpenAI-compatible API. `None` is OpenAI's own.
    pub embedding_url: Option<Url>,
    /// The environment variable that holds the API's key.
    pub embedding_key_env: Option<String>,
    #[serde(deserialize_with = "fraction")]
    pub vector_weight: f64,
    /// Whether the best results of a hybrid search help to order the rest.
    pub feedback: bool,
    pub allow_direct_access: bool,
    pub open_indexes: NonZeroUsize,
}

impl SearchSettings {
    /// The environment variable that must hold the embedding endpoint's key, if there is one.
    pub fn key_variable(&self) -> Option<&str> {
        let of_openai = self.embedding_url.is_none().then_some("OPENAI_API_KEY");
        self.embedding_key_env.as_deref().or(of_openai).filter(|_| matches!(self.embedding, Some(Model::OpenAi(_))))
    }
}

impl Default for SearchSettings {
    fn default() -> Self {
        Self {
            auto_index: Vec::new(),
            language: Language::default(),
            embedding: None,
            embedding_url: None,
            embedding_key_env: None,
            vector_weight: 0.7,
            feedback: true,
            allow_direct_access: false,
            open_indexes: const { NonZeroUsize::new(32).unwrap() },
        }
    }
}

fn fraction<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    Some(f64::deserialize(from)?)
        .filter(|number| (0.0..=1.0).contains(number))
        .ok_or_else(|| de::Error::custom("a weight is from 0 to 1"))
}

/// A language that has a stemmer.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Language(pub Algorithm);

impl Default for Language {
    fn default() -> Self {
        Self(Algorithm::English)
    }
}

impl TryFrom<String> for Language {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        Algorithm::from_name(&written).map(Self).map_err(|_| {
            let names: Vec<_> = Algorithm::all().iter().map(|algorithm| algorithm.name()).collect();
            format!("`language` is one of {}", names.join(", "))
        })
    }
}

/// Files to keep indexed.
#[derive(Clone, Debug)]
pub(crate) struct IndexRule {
    pub pattern: Pattern,
    pub max_file_bytes: u64,
}

impl IndexRule {
    pub fn new(path: &str, glob: &str, max_file_bytes: u64) -> Result<Self> {
        if max_file_bytes > MAX_FILE_BYTES {
            return Err(ErrorKind::InvalidInput.because(format!("`max_file_bytes` is at most {MAX_FILE_BYTES}")));
        }
        Ok(Self { pattern: Pattern::new(path, glob)?, max_file_bytes })
    }
}

impl<'de> Deserialize<'de> for IndexRule {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        struct Table {
            path: String,
            glob: String,
            max_file_bytes: Option<u64>,
        }
        let table = match toml::Value::deserialize(from)? {
            toml::Value::String(path) => Table { path, ..Table::default() },
            table @ toml::Value::Table(_) => table.try_into().map_err(de::Error::custom)?,
            _ => return Err(de::Error::custom("`auto_index` lists paths, or tables with `path` and `glob`")),
        };
        Self::new(&table.path, &table.glob, table.max_file_bytes.unwrap_or(DEFAULT_FILE_BYTES))
            .map_err(de::Error::custom)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum Model {
    /// A name on Hugging Face, or a folder.
    #[cfg(feature = "local-embeddings")]
    Local(String),
    OpenAi(String),
}

impl TryFrom<String> for Model {
    type Error = &'static str;

    fn try_from(written: String) -> Result<Self, Self::Error> {
        match written.split_once(':').filter(|(_, name)| !name.is_empty()) {
            #[cfg(feature = "local-embeddings")]
            Some(("local", name)) => Ok(Self::Local(name.into())),
            #[cfg(not(feature = "local-embeddings"))]
            Some(("local", _)) => Err("this build runs no local models; build with the feature `local-embeddings`"),
            Some(("openai", name)) => Ok(Self::OpenAi(name.into())),
            _ => Err("`embedding` is \"local:OWNER/MODEL\", \"local:./FOLDER\" or \"openai:MODEL\""),
        }
    }
}
