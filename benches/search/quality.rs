//! Ranking quality on a test collection, with default settings.

use crate::{call, fresh_host, host, median, scratch};
use anyhow::{Context as _, Result};
use serde::Deserialize;
use serde_json::json;
use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::time::Instant;
use witfold::workspace::{Mode, SearchOptions};
use witfold::{Context, Host};

const MODEL: &str = "embedding = 'local:sentence-transformers/all-MiniLM-L6-v2'";
const CUT_OFF: usize = 10;

#[derive(Deserialize)]
struct Line {
    #[serde(rename = "_id")]
    id: String,
    text: String,
}

fn read_lines(path: &Path) -> Result<Vec<Line>> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

fn file_name(id: &str) -> String {
    format!("/{}.txt", hex::encode(id))
}

/// For each query, the gain of each relevant file.
fn read_judgements(path: &Path) -> Result<HashMap<String, HashMap<String, f64>>> {
    let mut judgements = HashMap::<_, HashMap<_, _>>::new();
    for line in fs::read_to_string(path)?.lines().skip(1) {
        if let [query, document, gain] = line.split('\t').collect::<Vec<_>>()[..]
            && gain.parse::<f64>()? > 0.0
        {
            judgements.entry(query.into()).or_default().insert(file_name(document), gain.parse()?);
        }
    }
    Ok(judgements)
}

fn discounted(gains: impl IntoIterator<Item = f64>) -> f64 {
    gains.into_iter().take(CUT_OFF).zip(2..).map(|(gain, rank)| gain / f64::from(rank).log2()).sum()
}

pub async fn measure(folder: &Path, with_model: bool) -> Result<()> {
    let (corpus, mut queries) = (read_lines(&folder.join("corpus.jsonl"))?, read_lines(&folder.join("queries.jsonl"))?);
    let judgements = read_judgements(&folder.join("qrels.tsv"))?;
    queries.retain(|query| judgements.contains_key(&query.id));
    let project = scratch("quality");
    let _ = fs::remove_dir_all(&project);
    fs::create_dir_all(project.join("workspaces/default"))?;
    for document in &corpus {
        fs::write(project.join(format!("workspaces/default{}", file_name(&document.id))), &document.text)?;
    }
    let default = fresh_host(&project, if with_model { MODEL } else { "" })?.open().await?;
    // Loads the model, while nothing is indexed.
    call(&default, "workspace_search", json!({"query": "load"})).await?;
    let (counts, time) = call(&default, "workspace_index", json!({})).await?;
    println!("  {counts} in {time:.2?}: {:.1} documents a second", corpus.len() as f64 / time.as_secs_f64());
    let evaluate = async |name: &str, host: &Host, mode| {
        let (workspace, mut scores, mut times) = (host.workspace(Context::default()), Vec::new(), Vec::new());
        for query in &queries {
            let (gains, began) = (&judgements[&query.id], Instant::now());
            let options = SearchOptions { mode: Some(mode), top_k: CUT_OFF, ..SearchOptions::default() };
            let hits = workspace.search(&query.text, options).await?;
            times.push(began.elapsed());
            let mut ideal: Vec<_> = gains.values().copied().collect();
            ideal.sort_by(|a, b| b.total_cmp(a));
            scores.push(
                discounted(hits.iter().map(|hit| gains.get(&hit.path).copied().unwrap_or(0.0))) / discounted(ideal),
            );
        }
        println!("  {name}: nDCG@10 {:.4} on {} queries, p50 {:.2?}", mean(&scores), scores.len(), median(times));
        anyhow::Ok(scores)
    };
    evaluate("BM25", &default, Mode::Bm25).await?;
    if with_model {
        evaluate("vector", &default, Mode::Vector).await?;
        let with = evaluate("hybrid", &default, Mode::Hybrid).await?;
        drop(default);
        let plain = host(&project, &format!("{MODEL}\nfeedback = false"))?.open().await?;
        let without = evaluate("hybrid without feedback", &plain, Mode::Hybrid).await?;
        let gains: Vec<_> = with.iter().zip(without).map(|(with, without)| with - without).collect();
        println!("  feedback adds {:.4} ± {:.4} (95%, paired)", mean(&gains), 1.96 * standard_error(&gains));
    }
    Ok(())
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn standard_error(values: &[f64]) -> f64 {
    let (mean, count) = (mean(values), values.len() as f64);
    (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0) / count).sqrt()
}
