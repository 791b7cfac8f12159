//! The plugin as the workspace's reader.

use super::refusals::UNREADABLE;
use super::*;

const SOUND: [&str; 7] = [
    "libreoffice.docx",
    "libreoffice.odt",
    "libreoffice.pdf",
    "python.docx",
    "python.pptx",
    "python.xlsx",
    "reportlab.pdf",
];

/// Such as `/a.pdf page 2`, sorted.
fn places(hits: &Value) -> Vec<String> {
    let place = |hit: &Value| format!("{} {}", hit["path"].as_str().unwrap(), hit["section"].as_str().unwrap_or("-"));
    let mut places = Vec::from_iter(hits.as_array().unwrap().iter().map(place));
    places.sort();
    places
}

#[tokio::test]
async fn documents_are_found_by_their_words_and_a_hit_names_its_page_sheet_or_slide() {
    let Reader { project, host } = Reader::beside(&SOUND).await;
    project.write("workspaces/default/a.html", "<script>let tracker;</script><p>Welcome");
    let search = async |query: &str| {
        places(&host.try_call("workspace_search", json!({"query": query, "top_k": 20})).await.done()["results"])
    };
    let grep = async |pattern: &str| {
        places(&host.try_call("workspace_grep", json!({"pattern": pattern})).await.done()["matches"])
    };
    let all_in =
        |sections: [&str; 7]| Vec::from_iter(SOUND.iter().zip(sections).map(|(name, it)| format!("/{name} {it}")));
    for word in ["garçon", "天気"] {
        let expected = all_in(["-", "-", "page 1", "-", "slide 1", "sheet Prévisions", "page 1"]);
        assert_eq!([search(word).await, grep(word).await], [expected.clone(), expected], "{word}");
    }
    assert_eq!(search("kettle").await, all_in(["-", "-", "page 1", "-", "slide 2", "sheet Sales", "page 1"]));
    assert_says(&search("extraordinarily").await.join(","), &["/libreoffice.pdf page 2", "/reportlab.pdf page 2"]);
    assert_eq!(search("welcome").await, ["/a.html -"]);
    for noise in ["tracker", "endobj", "xmlns", "traordinarily"] {
        assert_eq!(search(noise).await, [""; 0], "{noise}");
    }
    let read = host.try_call("workspace_read_file", json!({"path": "python.xlsx"})).await.done();
    assert_says(read["content"].as_str().unwrap(), &["| North | Anvils | 120 |"]);
    assert_eq!(read["sections"][1]["label"], "sheet Prévisions");
}

#[tokio::test]
async fn a_scan_a_password_a_bomb_or_a_loop_costs_one_skipped_file_with_the_reason() {
    let names = Vec::from_iter(UNREADABLE.iter().map(|(name, _)| *name).chain(["partly-scanned.pdf", "python.docx"]));
    let reader = Reader::beside(&names).await;
    let counts = reader.host.try_call("workspace_index", json!({})).await.done();
    assert_eq!((&counts["indexed"], &counts["incomplete"][0]["path"]), (&json!(2), &json!("/partly-scanned.pdf")));
    let skipped = counts["skipped"].as_array().unwrap();
    assert_eq!(skipped.len(), UNREADABLE.len(), "{counts}");
    for (skipped, (name, reason)) in skipped.iter().zip(UNREADABLE) {
        assert_says(&skipped.to_string(), &[name, reason]);
    }
}
