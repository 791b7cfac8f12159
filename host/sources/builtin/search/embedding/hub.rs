//! Downloads a model from Hugging Face, once for each user.

use super::{describe, http_client};
use crate::support::blocking;
use anyhow::{Context, Result, bail, ensure};
use reqwest::StatusCode;
use std::env::var;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

/// Each file, and whether a model must have it. The small ones come first, to fail early.
const FILES: [(&str, bool); 7] = [
    ("config.json", true),
    ("modules.json", false),
    ("sentence_bert_config.json", false),
    ("config_sentence_transformers.json", false),
    ("1_Pooling/config.json", false),
    ("tokenizer.json", true),
    ("model.safetensors", true),
];

/// The model's folder. It appears whole, and is never checked for updates.
pub(super) async fn fetch(name: &str, fallback_cache: &Path) -> Result<PathBuf> {
    let is_part = |part: &str| {
        !part.starts_with('.')
            && !part.is_empty()
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    ensure!(
        name.split_once('/').is_some_and(|(owner, model)| is_part(owner) && is_part(model)),
        "it is neither a folder nor a name of the form OWNER/MODEL"
    );
    let cache = crate::policy::user_cache().map(|cache| cache.join("models"));
    let cache = cache.filter(|cache| fs::create_dir_all(cache).is_ok()).unwrap_or_else(|| fallback_cache.into());
    let folder = cache.join(name.replace('/', "--"));
    if folder.is_dir() {
        return Ok(folder);
    }
    fs::create_dir_all(&cache)?;
    let temporary = tempfile::Builder::new().prefix(".download-").tempdir_in(&cache)?;
    let (client, hub) = (http_client()?, var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into()));
    tracing::info!("Downloading {name} to {}. This happens once.", folder.display());
    for (file, is_needed) in FILES {
        let mut request = client.get(format!("{}/{name}/resolve/main/{file}", hub.trim_end_matches('/')));
        if let Ok(token) = var("HF_TOKEN") {
            request = request.bearer_auth(token);
        }
        let failed = |error| anyhow::anyhow!("{file} was not downloaded: {}", describe(error));
        let mut response = request.send().await.map_err(failed)?;
        match response.status() {
            StatusCode::OK => {}
            StatusCode::NOT_FOUND if !is_needed => continue,
            status => {
                bail!("Hugging Face answered {status} for {file}; check the name, and set HF_TOKEN for a gated model")
            }
        }
        let path = temporary.path().join(file);
        fs::create_dir_all(path.parent().context("no parent")?)?;
        let mut saved = fs::File::create(path)?;
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            saved.write_all(&chunk)?;
        }
        blocking(|| saved.sync_all())?;
    }
    match fs::rename(temporary.path(), &folder) {
        // Another process may have been quicker.
        Err(error) if !folder.is_dir() => Err(error.into()),
        _ => Ok(folder),
    }
}
