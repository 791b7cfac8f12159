//! Listing, globs and grep.

use super::*;
use serde_json::json;
use witfold::ErrorKind::InvalidInput;

#[tokio::test]
async fn lists_and_globs_are_sorted_and_paged() {
    let project = with_files("[workspace]", &[("b.md", "12"), ("a/c.md", ""), ("a/d/e.txt", ""), (".git/f.md", "")]);
    let host = project.host().await;
    for (tool, input, expected, next) in [
        ("list", json!({}), "/.git /a /b.md", None),
        ("list", json!({"path": "a", "depth": 2}), "/a/c.md /a/d /a/d/e.txt", None),
        ("list", json!({"offset": 1, "limit": 1}), "/a", Some(2)),
        ("glob", json!({"pattern": "*.md"}), "/a/c.md /b.md", None),
        ("glob", json!({"pattern": "/*.md"}), "/b.md", None),
        ("glob", json!({"pattern": "*.md", "hidden": true, "limit": 1}), "/.git/f.md", Some(1)),
        ("glob", json!({"pattern": "d/*.{txt,md}", "path": "/a"}), "/a/d/e.txt", None),
    ] {
        let listing = host.try_call(&format!("workspace_{tool}"), input).await.done();
        assert_eq!((&*paths(&listing["entries"]).join(" "), listing["next_offset"].as_u64()), (expected, next));
    }
    host.try_call("workspace_glob", json!({"pattern": "a["})).await.failed(InvalidInput, &["not a glob"]);
}

#[tokio::test]
async fn grep_reads_text_as_users_save_it_and_skips_binary_files() {
    let long = format!("{}needle.{}", "x".repeat(5000), "y".repeat(5000));
    let project =
        with_files("[workspace]", &[("a.md", "\u{feff}Needle\r\ntwo\r\n"), ("bin", "needle\0"), ("long", &long)]);
    project
        .write(&own("wide.md"), "\u{feff}one\nneedle\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let host = project.host().await;
    let grep = async |input| host.try_call("workspace_grep", input).await.done()["matches"].take();
    assert_eq!(
        grep(json!({"pattern": "^needle$", "ignore_case": true, "context": 1})).await,
        json!([
            {"path": "/a.md", "line": 1, "text": "Needle", "after": ["two"]},
            {"path": "/wide.md", "line": 2, "text": "needle", "before": ["one"]},
        ])
    );
    assert_eq!(paths(&grep(json!({"pattern": "needle"})).await), ["/long", "/wide.md"]);
    assert_eq!(paths(&grep(json!({"pattern": "needle", "glob": "*.md"})).await), ["/wide.md"]);
    let cut = grep(json!({"pattern": "needle.", "literal": true, "path": "long"})).await[0]["text"].to_string();
    assert!(cut.len() < 600 && cut.contains("xneedle.y"), "{cut}");
    host.try_call("workspace_grep", json!({"pattern": "("})).await.failed(InvalidInput, &["`literal`"]);
}

#[tokio::test]
async fn pages_of_matches_add_up_across_many_files() {
    let project = with_files("[workspace]", &[]);
    (0..300).for_each(|number| project.write(&own(&format!("{number:03}")), "hit\nmiss\nhit\n"));
    let (host, mut found, mut offset) = (project.host().await, Vec::new(), json!(0));
    while !offset.is_null() {
        let mut page =
            host.try_call("workspace_grep", json!({"pattern": "hit", "offset": offset, "limit": 170})).await.done();
        found.extend(page["matches"].as_array().unwrap().iter().map(|it| (it["path"].clone(), it["line"].clone())));
        offset = page["next_offset"].take();
    }
    let expected = (0..300).flat_map(|number| [1, 3].map(|line| (json!(format!("/{number:03}")), json!(line))));
    assert_eq!(found, expected.collect::<Vec<_>>());
}
