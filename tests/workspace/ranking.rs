//! What BM25 finds, and what a result holds.

use super::*;
use proptest::prelude::*;
use serde_json::json;
use witfold::ErrorKind::{Denied, InvalidInput};
use witfold::workspace::SearchOptions;
use witfold::{Context, Outcome};

#[tokio::test]
async fn words_are_found_in_any_script_form_and_identifier() {
    let files = [
        ("cafe", "Un cafe\u{301} à la Straße"),
        ("run", "She was running"),
        ("camel", "fn parseConfig()"),
        ("snake", "def load_settings():"),
        ("tokyo", "私は東京に住んでいます"),
        ("kyoto", "京都のカメラ"),
        ("zh", "我喜欢机器学习"),
        ("ru", "Красные книги"),
        ("hamlet", "To be or not to be"),
        ("hub", "github"),
    ];
    let project = with_files(INDEX_ALL, &files);
    let host = project.host().await;
    for (queries, expected) in [
        (&["cafe", "CAFÉ", "strasse"][..], "/cafe"),
        (&["runs", "who is to run?"], "/run"),
        (&["config", "parse_config", "parseconfig"], "/camel"),
        (&["setting", "loadSettings"], "/snake"),
        (&["東京", "住"], "/tokyo"),
        (&["ｶﾒﾗ"], "/kyoto"),
        (&["学习"], "/zh"),
        (&["книга", "красный"], "/ru"),
        (&["to be or not"], "/hamlet"),
        (&["GitHub", "path:\"github* AND -(", "[github TO"], "/hub"),
        (&["*", "unknown"], ""),
    ] {
        for query in queries {
            assert_eq!(host.found(query).await, expected, "{query}");
        }
    }
}

#[tokio::test]
async fn a_result_points_at_the_best_lines_and_can_leave_content_out() {
    let long = format!("education\nA cat.\n{}the cat drinks\nher milk\n{}", "filler\n".repeat(500), "end\n".repeat(50));
    let saved = format!("\u{feff}{}", long.replace('\n', "\r\n"));
    let project = with_files(INDEX_ALL, &[("a", &long), ("b", &saved), ("c/d.md", "education\nmilk")]);
    let host = project.host().await;
    let mut hits = host.search(json!({"query": "cat milk", "top_k": null, "snippet_length": 40})).await;
    assert_eq!(paths(&hits), ["/a", "/b", "/c/d.md"]);
    assert_eq!(
        hits[0],
        json!({
            "path": "/a", "score": 1.0, "scoreDetails": {"bm25": 1.0}, "content": long,
            "snippet": "the cat drinks\nher milk\nend\nend\nend\nend", "lineRange": {"start": 503, "end": 504},
        })
    );
    hits[1]["path"] = json!("/a");
    assert_eq!(hits[0], hits[1]);
    for narrowed in [json!({"path": "c"}), json!({"glob": "*.md"})] {
        let mut input = json!({"query": "cat milk", "top_k": 1});
        input.as_object_mut().unwrap().extend(narrowed.as_object().unwrap().clone());
        assert_eq!(paths(&host.search(input).await), ["/c/d.md"]);
    }
    assert_eq!(paths(&host.search(json!({"query": "cat milk", "min_score": 1})).await), ["/a", "/b"]);
    let outcome = host
        .try_call("workspace_search", json!({"query": "drinks", "include_content": false, "snippet_length": 20}))
        .await;
    let Outcome::Done { output, .. } = outcome else { panic!("{outcome:?}") };
    assert_says(output.model_view.as_ref().unwrap().as_str().unwrap(), &["/a:503 (score 1.00)\n", "drinks"]);
    assert!(!json!(output).to_string().contains("filler"), "{output:?}");
    host.try_call("workspace_search", json!({"query": "cat", "mode": "vector"}))
        .await
        .failed(InvalidInput, &["`embedding = "]);
    host.try_call("workspace_search", json!({"query": "cat", "topK": 1})).await.failed(InvalidInput, &["topK"]);
}

#[tokio::test]
async fn large_results_are_cut_to_the_output_limit() {
    let project = with_files(&format!("limits.output = '64KiB'\n{INDEX_ALL}"), &[("a", &"word ".repeat(20_000))]);
    assert_eq!(project.host().await.search(json!({"query": "word"})).await[0]["contentTruncated"], true);
}

#[tokio::test]
async fn indexing_skips_and_counts_what_it_cannot_take_and_can_be_taken_back() {
    let files = [
        ("d/a.md", "word"),
        ("d/bin.md", "word\0"),
        ("d/big.md", "word and more words"),
        ("d/.env.md", "word"),
        ("d/e.txt", "word"),
        ("d2/f.md", "word"),
    ];
    let project = with_files("[search]", &files);
    let host = project.host().await;
    assert_eq!(host.found("word").await, "");
    let index = |input| host.try_call("workspace_index", input);
    let counts = index(json!({"path": "d", "glob": "**/*.md", "max_file_bytes": 10})).await.done();
    assert_eq!(["indexed", "skipped_binary", "skipped_too_large", "embedded"].map(|it| &counts[it]), [1, 1, 1, 0]);
    assert_eq!(host.found("word").await, "/d/a.md");
    assert_eq!(index(json!({"path": "d", "glob": "**/*.md"})).await.done()["indexed"], 2);
    index(json!({"path": "d", "glob": "**/*.md", "forget": true})).await.done();
    assert_eq!(host.found("word").await, "");
    index(json!({"path": "nowhere"})).await.failed(witfold::ErrorKind::ToolError, &["/nowhere does not exist"]);
}

#[tokio::test]
async fn direct_access_is_off_by_default_and_obeys_tool_policies() {
    let open = async |policy: &str| {
        let project = with_files(policy, &[]);
        (project.host().await.workspace(Context::default()), project)
    };
    for (policy, refusal) in [
        ("[search]", "`allow_direct_access = true`"),
        ("tools.workspace_search.enabled = false\nsearch.allow_direct_access = true", "workspace_search"),
        ("tools.workspace_search.approval = true\nsearch.allow_direct_access = true", "needs approval"),
    ] {
        let (workspace, _project) = open(policy).await;
        let error = workspace.search("hello", SearchOptions::default()).await.unwrap_err();
        assert!(matches!(error.kind, Denied | witfold::ErrorKind::NotFound), "{error:?}");
        assert_says(&error.message, &[refusal]);
    }
    let (workspace, _project) = open("search.allow_direct_access = true").await;
    let metadata = json!({"source": "manual"}).as_object().cloned();
    workspace.index("/notes/extra.md", "Hello world", metadata.clone()).await.unwrap();
    let hits = workspace.search("hello", SearchOptions::default()).await.unwrap();
    assert_eq!(
        (&*hits[0].path, hits[0].content.as_deref(), &hits[0].metadata),
        ("/notes/extra.md", Some("Hello world"), &metadata)
    );
}

#[test]
fn any_text_finds_itself_with_a_snippet_and_lines_that_are_its_own() {
    let (runtime, project) = (tokio::runtime::Runtime::new().unwrap(), with_files("[search]", &[]));
    let host = runtime.block_on(project.host());
    let checked =
        seeded(rounds(30, 1000)).run(&("(\\PC|[a-zA-Z_ \n東京\u{301}]){0,300}", 0..60usize), |(text, length)| {
            let text = format!("{text} anchor");
            runtime.block_on(host.try_call("workspace_index_content", json!({"path": "a", "content": text}))).done();
            let hits = runtime.block_on(host.search(json!({"query": text, "snippet_length": length})));
            let snippet = hits[0]["snippet"].as_str().unwrap();
            prop_assert!(text.contains(snippet) && snippet.chars().count() <= length);
            prop_assert!(hits[0]["lineRange"]["end"].as_u64().unwrap() <= text.lines().count() as u64);
            Ok(())
        });
    checked.unwrap();
}
