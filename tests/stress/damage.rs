//! Damaged caches and indexes are made anew. A damaged store is named, and left as it is.

use super::stakes::{self, Stakes};
use crate::harness::*;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use std::fs;
use std::path::{Path, PathBuf};
use witfold::Host;
use witfold::workspace::{Embedder, Purpose};

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    let has_bytes = |entry: &walkdir::DirEntry| entry.metadata().is_ok_and(|it| it.is_file() && it.len() > 0);
    entries.filter(has_bytes).map(walkdir::DirEntry::into_path).collect()
}

fn file_ending(folder: &Path, ending: &str) -> PathBuf {
    files_in(folder).into_iter().find(|file| file.to_string_lossy().ends_with(ending)).unwrap()
}

/// In place, so that the file keeps its inode and its length.
fn flip_a_bit(file: &Path, place: impl FnOnce(&[u8]) -> usize) {
    let mut bytes = fs::read(file).unwrap();
    let place = place(&bytes);
    bytes[place] ^= 1;
    fs::write(file, bytes).unwrap();
}

fn place_of(needle: &[u8]) -> impl FnOnce(&[u8]) -> usize {
    |bytes| memchr::memmem::find(bytes, needle).unwrap()
}

#[test]
fn a_flipped_bit_in_machine_code_or_in_a_description_is_never_used() {
    let (project, number) = (Project::empty(), 0x1234_u16);
    let cache = project.path(".witfold/cache");
    project.write("plugins/p.wasm", wat::constant("number", number.into()));
    let assert_right = || {
        assert_eq!(project.json(&["call", "p_number"])["output"], number);
        assert_eq!(project.json(&["list"])[0]["name"], "p_number");
    };
    assert_right();
    let (mut random, code) = (ChaCha8Rng::seed_from_u64(7), file_ending(&cache, ".code"));
    let sound = fs::read(&code).unwrap();
    for _ in 0..rounds(4, 100) {
        flip_a_bit(&code, |bytes| random.random_range(0..bytes.len()));
        assert_right();
        assert!(fs::read(&code).unwrap() == sound, "the damage went unnoticed");
    }
    let is_description = |file: &&PathBuf| file.to_string_lossy().contains(".0.");
    flip_a_bit(files_in(&cache).iter().find(is_description).unwrap(), place_of(b"number"));
    assert_right();
    for file in files_in(&cache) {
        flip_a_bit(&file, |bytes| bytes.len() / 2);
    }
    assert_right();
}

struct Letters;

#[witfold::async_trait]
impl Embedder for Letters {
    async fn model(&self) -> witfold::Result<String> {
        Ok("letters".into())
    }

    async fn embed(&self, texts: &[String], _: Purpose) -> witfold::Result<Vec<Vec<f32>>> {
        let counts = |text: &String| ('a'..='z').map(|letter| text.matches(letter).count() as f32).collect();
        Ok(texts.iter().map(counts).collect())
    }
}

#[tokio::test]
async fn a_flipped_bit_in_any_file_of_an_index_changes_no_result() {
    let project = Project::new("[search]\nauto_index = ['/']", &[]);
    for (name, text) in [("a", "a walrus on the ice"), ("b", "walrus, walrus"), ("c", "a beaver")] {
        project.write(&format!("workspaces/default/{name}"), text);
    }
    let search = async || {
        let host = Host::builder(project.dir()).embedder(Letters).open().await.unwrap();
        host.try_call("workspace_search", json!({"query": "walrus"})).await.done()
    };
    let (expected, mut random) = (search().await, ChaCha8Rng::seed_from_u64(7));
    assert_eq!(expected["results"][0]["path"], "/b");
    let folder = project.path(".witfold/search");
    for _ in 0..rounds(2, 60) {
        for ending in [".vectors", ".term", ".idx", ".store", ".fieldnorm", "meta.json", ".managed.json"] {
            let file = file_ending(&folder, ending);
            flip_a_bit(&file, |bytes| random.random_range(0..bytes.len()));
            assert_eq!(search().await, expected, "{ending}");
        }
    }
    flip_a_bit(&file_ending(&folder, ".vectors"), |_| 0);
    assert_eq!(search().await, expected);
}

#[test]
fn a_store_that_cannot_be_used_keeps_a_server_from_starting_and_is_left_as_it_is() {
    let project = stakes::project();
    let (stakes, database) = (Stakes::raise(&project), project.path(".witfold/witfold.db"));
    let assert_refused = |texts: &[&str]| {
        let before = fs::read(&database).unwrap();
        project.cli(&["serve", "--listen", "127.0.0.1:0"]).expect(2, texts);
        stakes.answers().for_each(|answer| _ = project.cli(&answer).expect(1, texts));
        project.cli(&stakes::READ).expect(0, &["walrus"]);
        assert!(fs::read(&database).unwrap() == before, "the store has changed");
    };
    let sound = fs::read(&database).unwrap();

    fs::rename(project.path(".witfold/key"), project.path("key")).unwrap();
    assert_refused(&[".witfold/key", "restore"]);
    fs::rename(project.path("key"), project.path(".witfold/key")).unwrap();

    rusqlite::Connection::open(&database).unwrap().execute("INSERT INTO migrations VALUES (99)", []).unwrap();
    assert_refused(&["upgrade witfold"]);
    for damaged in [&sound[..sound.len() / 2], &sound[100..]] {
        fs::write(&database, damaged).unwrap();
        assert_refused(&["restore .witfold/witfold.db"]);
    }
    fs::write(&database, sound).unwrap();
    stakes.assert_kept(&project, project.dir());
}
