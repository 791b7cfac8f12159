//! A real sentence-transformers model, downloaded from Hugging Face and run in process.

use super::*;
use std::path::Path;

#[test]
fn a_model_from_the_hub_or_a_folder_finds_meaning_deep_in_a_file() {
    let report = "Quarterly revenue rose, and the board approved the budget.\n".repeat(20);
    let long = format!(
        "{report}\nThe kitten sleeps on the sofa.\nIt purrs when it is stroked.\n{}",
        "Then it chases a mouse.\n".repeat(16)
    );
    let files = [("long", &*long), ("car", "The engine needs new oil."), ("sleep", "The man is sleeping.")];
    let (project, cache) = (with_files("", &files), Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    let search = |model: &str, args: &[&str]| {
        project.write("witfold.toml", format!("limits.time = '5m'\n{INDEX_ALL}embedding = 'local:{model}'"));
        Ran::of(project.command(&[&["search", "--json"], args].concat()).env("XDG_CACHE_HOME", &cache), "")
    };
    let hit =
        search("sentence-transformers/all-MiniLM-L6-v2", &["a cat as a pet"]).json()["output"]["results"][0].take();
    assert_eq!((&hit["path"], &hit["lineRange"]["start"]), (&"/long".into(), &22.into()), "{hit}");

    let folder = cache.join("witfold/models/sentence-transformers--all-MiniLM-L6-v2");
    let hit =
        search(folder.to_str().unwrap(), &["automobile maintenance", "--mode", "vector"]).json()["output"]["results"]
            [0]
        .take();
    assert_eq!(hit["path"], "/car");
    // ONNX Runtime gives this cosine for the same two texts.
    assert!((hit["score"].as_f64().unwrap() - 0.36625).abs() < 0.003, "{hit}");

    project.write("model/config.json", r#"{"model_type": "mpnet"}"#);
    project.write("model/model.safetensors", "");
    search("./model", &["cat"]).expect(1, &["mpnet", "`embedding_url`"]);
    search("./nothing", &["cat"]).expect(1, &["neither a folder nor a name"]);
}
