//! Web pages.

use super::*;

#[tokio::test]
async fn a_page_gives_what_a_browser_shows_and_no_scripts_or_styles() {
    let page = r#"<!doctype html><title>Menu</title><style>p { color: red }</style>
        <script>document.write("<p>tracker</p>")</script><!-- a remark --><template><p>unused</template>
        <h2 onclick="spy()">Caf&eacute; <b>No</b>ir</h2><p>One<br>two <img alt="a cat"><p>snake_case &lt;3
        <ol start=3><li>tea<ul><li>green</ul><li>milk</ol><svg><style>.a { fill: blue }</style></svg>
        <table><tr><td colspan=2>wide<td>narrow<tr><td>a<td>b<td>c</table><pre>  let x;</pre>"#;
    let expected = "Menu\n\n## Café Noir\n\nOne\ntwo a cat\n\nsnake_case <3\n\n3. tea\n    - green\n4. milk\n\n\
        | wide |  | narrow |\n| --- | --- | --- |\n| a | b | c |\n\n```\n  let x;\n```";
    assert_eq!(each(&Reader::new().await.try_bytes("a.html", page).await.done(), "text"), [expected]);
}

#[tokio::test]
async fn a_page_is_read_in_its_own_encoding() {
    let reader = Reader::new().await;
    let utf16 = Vec::from_iter("\u{FEFF}<p>café".encode_utf16().flat_map(u16::to_le_bytes));
    let pages: [(&[u8], _); 4] = [
        ("<p>café".as_bytes(), "café"),
        (b"<p>caf\xE9", "café"),
        (&utf16, "café"),
        (b"<meta http-equiv=content-type content='text/html; charset=Shift_JIS'><p>\x93\x8C\x8B\x9E", "東京"),
    ];
    for (page, text) in pages {
        assert_eq!(each(&reader.try_bytes("a.htm", page).await.done(), "text"), [text]);
    }
}

#[tokio::test]
async fn a_text_too_long_for_the_host_is_cut_and_says_so() {
    let page = "<p>\"Ça va\", he said at great length.".repeat(220_000);
    let document = Reader::new().await.try_bytes("a.html", page).await.done();
    assert_eq!(document["skipped"], json!(["the text is cut at 7 MiB"]));
    assert!(each(&document, "text")[0].len() > 6_000_000);
}
