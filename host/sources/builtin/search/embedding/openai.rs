//! Any endpoint that speaks OpenAI's `POST /embeddings`.

use super::{Embedder, Purpose, describe, e5_prefix, http_client, is_e5};
use crate::support::text::{clipped, one_line};
use crate::tool::{Error, ErrorKind, Result};
use async_trait::async_trait;
use parking_lot::Mutex;
use reqwest::{Client, Response, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use url::Url;

const OPENAI: &str = "https://api.openai.com/v1";
/// A request takes 2,048 texts and 300,000 tokens, and a text 8,192. A token is at least a byte, so
/// this many passages always fit.
const BATCH: usize = 200;
/// A refusal may have had another cause, so it slows all tenants only this much, and for this long.
const LEAST_BATCH: usize = 8;
const SMALLER_FOR: Duration = Duration::from_mins(5);
/// Of a refusal.
const MAX_REASON_BYTES: usize = 64 << 10;
const RETRIES: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_mins(1);

pub(super) struct OpenAi {
    model: String,
    base: Option<Url>,
    /// OpenAI's key goes to another endpoint only if the operator names it.
    key_variable: Option<String>,
    client: OnceLock<Result<Client>>,
    /// The most texts that the endpoint has turned out to take, and when.
    smaller_batch: Mutex<Option<(usize, Instant)>>,
}

#[derive(Deserialize)]
struct EmbeddingsBody {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

enum Failure {
    /// Worth another try, perhaps after the pause that the server asks for.
    Passing(String, Option<Duration>),
    /// The request is at fault, perhaps for its size. No two endpoints say that alike.
    Refused(String),
    Lasting(String),
}

impl OpenAi {
    pub fn new(model: String, base: Option<Url>, key_variable: Option<String>) -> Self {
        Self { model, base, key_variable, client: OnceLock::new(), smaller_batch: Mutex::default() }
    }

    fn address(&self) -> String {
        let Some(mut base) = self.base.clone() else { return format!("{OPENAI}/embeddings") };
        base.set_path(&format!("{}/embeddings", base.path().trim_end_matches('/')));
        base.into()
    }

    fn key(&self) -> Result<Option<String>> {
        let read = |name: &String| {
            let key = std::env::var(name).ok().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
            key.ok_or_else(|| Error::tool(format!("the embedding endpoint needs a key; the operator must set {name}")))
        };
        self.key_variable.as_ref().map(read).transpose()
    }

    async fn request(&self, client: &Client, key: Option<&str>, texts: &[String]) -> Result<Vec<Vec<f32>>, Failure> {
        let mut request = client.post(self.address());
        if let Some(key) = key {
            request = request.bearer_auth(key);
        }
        let cut_off = |error| Failure::Passing(format!("cannot be reached ({})", describe(error)), None);
        let body = json!({"model": self.model, "input": texts, "encoding_format": "float"});
        let response = request.json(&body).send().await.map_err(cut_off)?;
        if !response.status().is_success() {
            return Err(refusal(response, key).await);
        }
        let EmbeddingsBody { mut data } = serde_json::from_slice(&response.bytes().await.map_err(cut_off)?)
            .map_err(|_| Failure::Lasting("did not answer with embeddings".into()))?;
        data.sort_by_key(|item| item.index);
        Ok(data.into_iter().map(|item| item.embedding).collect())
    }

    async fn request_patiently(
        &self,
        client: &Client,
        key: Option<&str>,
        texts: &[String],
    ) -> Result<Vec<Vec<f32>>, Failure> {
        let mut retries = 0;
        loop {
            match self.request(client, key, texts).await {
                Err(Failure::Passing(_, pause)) if retries < RETRIES && pause.is_none_or(|it| it <= LONGEST_PAUSE) => {
                    let backoff = (FIRST_PAUSE * (1 << retries)).mul_f32(rand::random_range(0.75..1.0));
                    tokio::time::sleep(pause.unwrap_or(backoff)).await;
                    retries += 1;
                }
                ended => return ended,
            }
        }
    }
}

impl Failure {
    fn into_error(self) -> Error {
        match self {
            Self::Passing(why, _) => ErrorKind::Busy
                .because(format!("the embedding endpoint {why}; try later, or search with `mode` \"bm25\"")),
            Self::Refused(why) | Self::Lasting(why) => Error::tool(format!(
                "the embedding endpoint {why}; the operator must check [search] and the host's log. `mode` \"bm25\" works without it"
            )),
        }
    }
}

async fn refusal(mut response: Response, key: Option<&str>) -> Failure {
    let seconds = |name: &str| response.headers().get(name)?.to_str().ok()?.parse::<f64>().ok();
    let pause = seconds("retry-after-ms").map(|millis| millis / 1000.0).or_else(|| seconds("retry-after"));
    let (status, pause) = (response.status(), pause.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()));
    let mut bytes = Vec::new();
    while bytes.len() < MAX_REASON_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        bytes.extend_from_slice(&chunk);
    }
    let (body, text) = (serde_json::from_slice::<Value>(&bytes).unwrap_or_default(), String::from_utf8_lossy(&bytes));
    // The server's words may name the operator's account or key, so no tenant sees them.
    let said = [&body["error"]["message"], &body["error"], &body["message"]]
        .into_iter()
        .find_map(Value::as_str)
        .unwrap_or(&text);
    let said = key.map_or(said.into(), |key| said.replace(key, "[key]"));
    tracing::warn!("the embedding endpoint answered {status}: {}", one_line(&clipped(&said, 500)));
    match status {
        _ if body["error"]["code"] == "insufficient_quota" => Failure::Lasting("says that its quota is used up".into()),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            Failure::Lasting(format!("refused the key that `embedding_key_env` names, with {status}"))
        }
        _ if status.is_server_error() || matches!(status.as_u16(), 408 | 409 | 429) => {
            Failure::Passing(format!("answered {status}"), pause)
        }
        _ if matches!(status.as_u16(), 400 | 413 | 422) => Failure::Refused(format!("answered {status}")),
        _ => Failure::Lasting(format!("answered {status}")),
    }
}

#[async_trait]
impl Embedder for OpenAi {
    async fn model(&self) -> Result<String> {
        // Vectors that were stored without the prefixes must not meet queries that have one.
        let prefixes = if is_e5(&self.model) { " with prefixes" } else { "" };
        Ok(format!("{} at {}{prefixes}", self.model, self.address()))
    }

    async fn embed(&self, texts: &[String], purpose: Purpose) -> Result<Vec<Vec<f32>>> {
        let (key, client) = (self.key()?, self.client.get_or_init(http_client).clone()?);
        let prefix = if is_e5(&self.model) { e5_prefix(purpose) } else { "" };
        let texts: Vec<_> = texts.iter().map(|text| format!("{prefix}{text}")).collect();
        let (mut size, mut rest, mut vectors) = (self.batch_size(), &texts[..], Vec::new());
        while !rest.is_empty() {
            let (batch, after) = rest.split_at(size.min(rest.len()));
            match self.request_patiently(&client, key.as_deref(), batch).await {
                Err(Failure::Refused(_)) if batch.len() > 1 => {
                    // Most limits are powers of two.
                    size = batch.len().next_power_of_two() / 2;
                    tracing::info!("The embedding endpoint is tried with {size} texts at a time.");
                }
                answered => {
                    vectors.extend(answered.map_err(Failure::into_error)?);
                    rest = after;
                }
            }
        }
        // Only now, so that a text which is always refused shrinks nobody's batches.
        if size < self.batch_size() {
            *self.smaller_batch.lock() = Some((size.max(LEAST_BATCH), Instant::now()));
        }
        Ok(vectors)
    }

    fn batch_size(&self) -> usize {
        self.smaller_batch.lock().filter(|(_, found)| found.elapsed() < SMALLER_FOR).map_or(BATCH, |(size, _)| size)
    }
}
