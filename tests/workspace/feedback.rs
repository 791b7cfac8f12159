//! How the best results of a hybrid search order the rest, and what that leaves as it was.

use super::*;
use proptest::prelude::*;
use serde_json::json;
use witfold::Host;
use witfold::workspace::{Embedder, Purpose};

const QUERY: &str = "alpha beta gamma delta epsilon";

/// Takes meaning from signs, which are no words, so that a test can set the two apart.
struct Signs;

#[witfold::async_trait]
impl Embedder for Signs {
    async fn model(&self) -> witfold::Result<String> {
        Ok("signs".into())
    }

    async fn embed(&self, texts: &[String], _: Purpose) -> witfold::Result<Vec<Vec<f32>>> {
        Ok(texts
            .iter()
            .map(|text| vec![1.0, text.matches('#').count() as f32, text.matches('%').count() as f32])
            .collect())
    }
}

/// The same files under the default policy, and with `feedback = false`.
struct Pair([(Project, Host); 2]);

impl Pair {
    async fn new() -> Self {
        let open = async |setting| {
            let project = with_files(&format!("{INDEX_ALL}{setting}"), &[]);
            let host = Host::builder(project.dir()).embedder(Signs).open().await.unwrap();
            (project, host)
        };
        Self([open("").await, open("feedback = false").await])
    }

    /// Ten good results, and many that match the query equally badly. Of those, `y` has the good ones' words and
    /// `z` their meaning.
    async fn with_a_topic() -> Self {
        let pair = Self::new().await;
        let good = (0..10).map(|number| (format!("in/a{number}"), "alpha beta gamma walrus tusk #"));
        pair.write(good.chain((0..40).map(|number| (format!("out/b{number:02}"), "alpha rock sand %")))).await;
        // These go into a second segment, and leave a deleted document in the first.
        pair.write([("in/y", "alpha walrus tusk %"), ("in/z", "alpha rock sand #"), ("out/b00", "alpha sand rock %")])
            .await;
        pair
    }

    async fn write(&self, files: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) {
        for (path, text) in files {
            self.0.iter().for_each(|(project, _)| project.write(&own(path.as_ref()), text.as_ref()));
        }
        for (_, host) in &self.0 {
            host.try_call("workspace_index", json!({})).await.done();
        }
    }

    async fn search(&self, input: Value) -> (Value, Value) {
        (self.0[0].1.search(input.clone()).await, self.0[1].1.search(input).await)
    }
}

#[tokio::test]
async fn results_that_share_words_or_meaning_with_the_best_move_up() {
    let pair = Pair::with_a_topic().await;
    pair.write((0..3).map(|number| (format!("in/c{number}"), "alpha rock sand %"))).await;
    let (with, without) = pair.search(json!({"query": QUERY, "top_k": 12})).await;
    assert_eq!(paths(&without)[10..], ["/in/c0", "/in/c1"]);
    assert_eq!(paths(&with)[10..], ["/in/z", "/in/y"]);
}

#[tokio::test]
async fn of_two_equal_results_the_one_with_better_neighbours_comes_first() {
    let pair = Pair::new().await;
    // The query and the best results have neither sign, so only `b` and `c` set `y` and `z` apart.
    pair.write((0..10).map(|number| (format!("a{number}"), "alpha beta gamma"))).await;
    pair.write((0..5).map(|number| (format!("b{number}"), "alpha beta #"))).await;
    pair.write((0..25).map(|number| (format!("c{number}"), "rock sand %"))).await;
    pair.write([("y", "alpha rock %"), ("z", "alpha rock #")]).await;
    let (with, without) = pair.search(json!({"query": QUERY, "top_k": 17})).await;
    assert_eq!(paths(&without)[15..], ["/y", "/z"]);
    assert_eq!(paths(&with)[15..], ["/z", "/y"]);
}

#[tokio::test]
async fn lookups_small_folders_and_the_other_modes_get_no_feedback() {
    let pair = Pair::with_a_topic().await;
    pair.write([("in/c", "alpha rock sand %"), ("known", "alpha beta gamma walrus tusk zeta #")]).await;
    let (with, without) = pair.search(json!({"query": QUERY, "top_k": 20})).await;
    assert_ne!(with, without);
    for mut input in [
        json!({"query": "alpha beta gamma delta"}),
        json!({"query": "alpha beta gamma tusk zeta"}),
        json!({"query": QUERY, "path": "in"}),
        json!({"query": QUERY, "mode": "bm25"}),
        json!({"query": QUERY, "mode": "vector"}),
        json!({"query": QUERY, "vector_weight": 0}),
        json!({"query": QUERY, "vector_weight": 1}),
    ] {
        input["top_k"] = json!(20);
        let (with, without) = pair.search(input.clone()).await;
        assert_eq!(with, without, "{input}");
    }
}

#[tokio::test]
async fn what_a_filter_leaves_out_or_another_tenant_has_gives_no_feedback() {
    let pair = Pair::with_a_topic().await;
    pair.write([("out/y", "alpha walrus tusk %"), ("out/z", "alpha rock sand #")]).await;
    let input = json!({"query": QUERY, "path": "out", "top_k": 100});
    let (before, _) = pair.search(input.clone()).await;
    assert_eq!(paths(&before)[40..], ["/out/z", "/out/y"]);
    // Nor does another tenant, whose best results are like `y` and `z`.
    for number in 0..10 {
        pair.0[0].0.write(&format!("workspaces/other/out/a{number}"), "alpha beta gamma walrus tusk #");
    }
    pair.0[0].0.cli(&["search", QUERY, "--mode", "bm25", "--tenant", "other"]).expect(0, &["/out/a0"]);
    assert_eq!(pair.search(input).await.0, before);
}

#[test]
fn whatever_the_files_say_the_first_result_the_hundred_best_and_the_score_at_each_rank_stay() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let pair = runtime.block_on(Pair::new());
    let texts = prop::collection::vec("((alpha|beta|gamma|delta|the|[p-s]{2}|#|%) ){1,12}(spam ){0,40}", 110);
    let checked = seeded(rounds(3, 50)).run(&texts, |texts| {
        runtime.block_on(pair.write(texts.iter().enumerate().map(|(number, text)| (number.to_string(), text))));
        let (with, without) = runtime.block_on(pair.search(json!({"query": QUERY, "top_k": 1000})));
        let (few, _) = runtime.block_on(pair.search(json!({"query": QUERY})));
        let [mut with, mut without, few] = [with, without, few].map(|hits| hits.as_array().unwrap().clone());
        prop_assert_ne!(&with, &without);
        prop_assert_eq!((&with[0], &with[100..], &with[..5]), (&without[0], &without[100..], &few[..]));
        let [scores, old_scores] = [&mut with, &mut without].map(|hits| {
            let scores: Vec<_> = hits.iter_mut().map(|hit| hit["score"].take()).collect();
            hits.sort_by_key(|hit| hit["path"].to_string());
            scores
        });
        prop_assert_eq!((scores, with), (old_scores, without));
        Ok(())
    });
    checked.unwrap();
}
