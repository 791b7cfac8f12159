//! Speed and memory, on made-up text whose words follow Zipf's law.

use crate::{call, compare, fresh_host, host, median, memory, scratch};
use anyhow::{Result, ensure};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use tantivy::collector::TopDocs;
use tantivy::query::QueryParser;
use tantivy::schema::{IndexRecordOption, STORED, STRING, Schema, TextFieldIndexing, TextOptions};
use witfold::workspace::{Embedder, Mode, Purpose, SearchOptions};
use witfold::{Context, Host};

const FILES: usize = 100_000;
const FILE_BYTES: usize = 740;
const VOCABULARY: f64 = 50_000.0;
const QUERIES: usize = 1000;

/// A word whose rank is at least `first_rank`.
fn word(random: &mut StdRng, first_rank: f64) -> String {
    let mut rank = (first_rank * (VOCABULARY / first_rank).powf(random.random())) as usize;
    let mut word = String::new();
    while rank > 0 {
        word.extend([b"bdfgklmnprstvz"[rank % 14] as char, b"aeiou"[rank / 14 % 5] as char]);
        rank /= 70;
    }
    word + "n"
}

fn text(random: &mut StdRng) -> String {
    let mut text = String::new();
    while text.len() < FILE_BYTES {
        text += &word(random, 1.0);
        text.push(if random.random_ratio(1, 12) { '\n' } else { ' ' });
    }
    text
}

/// Three words each, none of them among the hundred that play the part of stop words.
fn queries() -> Vec<String> {
    let mut random = StdRng::seed_from_u64(2);
    (0..QUERIES).map(|_| [(); 3].map(|()| word(&mut random, 100.0)).join(" ")).collect()
}

fn file(project: &Path, number: usize) -> PathBuf {
    project.join(format!("workspaces/default/{}/{number}.md", number / 500))
}

/// The files are kept for the next run, and are in the page cache when this returns.
fn large_project() -> Result<PathBuf> {
    let (project, mut random) = (scratch("large"), StdRng::seed_from_u64(1));
    let is_written = file(&project, FILES - 1).exists();
    for path in (0..FILES).map(|number| file(&project, number)) {
        if is_written {
            fs::read(path)?;
        } else {
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            fs::write(path, text(&mut random))?;
        }
    }
    Ok(project)
}

async fn median_search(host: &Host, queries: &[String], mode: Mode) -> Result<Duration> {
    let (workspace, mut times) = (host.workspace(Context::default()), Vec::new());
    for query in queries {
        let began = Instant::now();
        let hits = workspace.search(query, SearchOptions { mode: Some(mode), ..SearchOptions::default() }).await?;
        times.push(began.elapsed());
        ensure!(hits.len() == 5, "too few results");
    }
    Ok(median(times))
}

pub async fn index_and_query() -> Result<()> {
    let (project, queries) = (large_project()?, queries());
    let host = fresh_host(&project, "")?.open().await?;
    let (counts, indexing) = call(&host, "workspace_index", json!({})).await?;
    ensure!(counts["indexed"] == FILES, "{counts}");
    let (_, again) = call(&host, "workspace_index", json!({})).await?;
    let searching = median_search(&host, &queries, Mode::Bm25).await?;
    let peak = memory("VmHWM")?;
    call(&host, "workspace_write_file", json!({"path": "new.md", "content": "fresh", "overwrite": true})).await?;
    let (found, after_write) = call(&host, "workspace_search", json!({"query": "fresh"})).await?;
    ensure!(found["total"] == 1, "{found}");
    fs::remove_file(project.join("workspaces/default/new.md"))?;
    drop(host);

    let (bare_indexing, bare_searching) = bare_tantivy(&project, &queries)?;
    let began = Instant::now();
    for entry in walkdir::WalkDir::new(project.join("workspaces")) {
        entry?.metadata()?;
    }
    compare("indexing again", again, "a walk", began.elapsed());
    compare("indexing 100,000 files", indexing, "bare tantivy", bare_indexing);
    compare("BM25 p50", searching, "bare tantivy", bare_searching);
    println!("  the first search after a write: {after_write:.2?}\n  peak memory: {peak} MiB");
    Ok(())
}

/// It is handed the file names, and its queries return addresses alone.
fn bare_tantivy(project: &Path, queries: &[String]) -> Result<(Duration, Duration)> {
    let (folder, mut schema) = (tempfile::tempdir_in(project)?, Schema::builder());
    let stemmed = TextFieldIndexing::default().set_tokenizer("en_stem").set_index_option(IndexRecordOption::WithFreqs);
    let path = schema.add_text_field("path", STRING | STORED);
    let body = schema.add_text_field("body", TextOptions::default().set_indexing_options(stemmed));
    let began = Instant::now();
    let index = tantivy::Index::create_in_dir(&folder, schema.build())?;
    let mut writer = index.writer(128 << 20)?;
    for file in (0..FILES).map(|number| file(project, number)) {
        writer.add_document(tantivy::doc!(path => file.display().to_string(), body => fs::read_to_string(&file)?))?;
    }
    writer.commit()?;
    writer.wait_merging_threads()?;
    let (searcher, indexing) = (index.reader()?.searcher(), began.elapsed());
    let (parser, mut times) = (QueryParser::for_index(&index, vec![body]), Vec::new());
    for query in queries {
        let began = Instant::now();
        let hits = searcher.search(&parser.parse_query(query)?, &TopDocs::with_limit(5).order_by_score())?;
        times.push(began.elapsed());
        ensure!(hits.len() == 5, "too few results");
    }
    Ok((indexing, median(times)))
}

pub async fn grep() -> Result<()> {
    let project = large_project()?;
    let host = fresh_host(&project, "")?.open().await?;
    // Both match less than a page, so that every file is read.
    for pattern in ["zuzuran|zuzufan", r"\bzuzu\w+n [bd]an\b"] {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..5 {
            let (found, time) = call(&host, "workspace_grep", json!({"pattern": pattern, "limit": 1000})).await?;
            ours.push(time);
            let began = Instant::now();
            let printed =
                Command::new("rg").args(["--no-ignore", "-n", pattern]).arg(project.join("workspaces")).output();
            theirs.push(began.elapsed());
            let lines =
                String::from_utf8(anyhow::Context::context(printed, "install ripgrep")?.stdout)?.lines().count();
            ensure!(lines > 0 && found["matches"].as_array().map(Vec::len) == Some(lines), "rg found {lines} lines");
        }
        compare(pattern, median(ours), "rg", median(theirs));
    }
    Ok(())
}

/// Costs next to nothing, so that what is left is the search. A scan's speed does not depend on the values.
struct Noise;

#[witfold::async_trait]
impl Embedder for Noise {
    async fn model(&self) -> witfold::Result<String> {
        Ok("noise".into())
    }

    async fn embed(&self, texts: &[String], _: Purpose) -> witfold::Result<Vec<Vec<f32>>> {
        let mut random = rand::rng();
        Ok(texts.iter().map(|_| (0..384).map(|_| random.random_range(-1.0..1.0)).collect()).collect())
    }

    fn batch_size(&self) -> usize {
        1000
    }
}

pub async fn vectors() -> Result<()> {
    let (project, queries) = (large_project()?, queries());
    let with = fresh_host(&project, "")?.embedder(Noise).open().await?;
    let (counts, _) = call(&with, "workspace_index", json!({})).await?;
    for mode in [Mode::Vector, Mode::Hybrid] {
        let time = median_search(&with, &queries[..200], mode).await?;
        println!("  {mode:?} p50 over {} passages of 384 dimensions: {time:.2?}", counts["embedded"]);
    }
    // Shorter queries get no feedback.
    let long: Vec<_> = queries.chunks(3).take(200).map(|three| three.join(" ")).collect();
    let with_feedback = median_search(&with, &long, Mode::Hybrid).await?;
    drop(with);
    let without = host(&project, "feedback = false")?.embedder(Noise).open().await?;
    compare(
        "Hybrid p50 of nine words",
        with_feedback,
        "no feedback",
        median_search(&without, &long, Mode::Hybrid).await?,
    );
    Ok(())
}

pub async fn tenants() -> Result<()> {
    let (project, mut random) = (scratch("tenants"), StdRng::seed_from_u64(3));
    let host = fresh_host(&project, "auto_index = ['/']")?.open().await?;
    for number in 1..=1000 {
        let folder = project.join(format!("workspaces/t{number}"));
        fs::create_dir_all(&folder)?;
        for file in 0..10 {
            fs::write(folder.join(format!("{file}.md")), format!("owner{number} {}", text(&mut random)))?;
        }
    }
    for number in 1..=1000 {
        let workspace = host.workspace(Context::new(format!("t{number}").parse()?));
        ensure!(
            workspace.search(&format!("owner{number}"), SearchOptions::default()).await?.len() == 5,
            "too few results"
        );
        if [100, 500, 1000].contains(&number) {
            let count = |folder| fs::read_dir(folder).map(Iterator::count);
            let (descriptors, threads) = (count("/proc/self/fd")?, count("/proc/self/task")?);
            println!(
                "  after {number} tenants: {} MiB, {descriptors} descriptors, {threads} threads",
                memory("VmRSS")?
            );
        }
    }
    Ok(())
}
