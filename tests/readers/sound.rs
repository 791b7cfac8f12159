//! What sound documents become.

use super::*;

const ACCENTS: &str = "Le garçon naïf a déjà goûté à Zürich.";
const JAPANESE: &str = "東京の天気は晴れです。";
const CHINESE: &str = "我们的报告已经完成。";
const HEBREW: &str = "שלום עולם";
const TABLE: &str =
    "| Region | Product | Units |\n| --- | --- | --- |\n| North | Anvils | 120 |\n| South | Kettles | 75 |";
const STEPS: &str = "1. Order steel\n2. Light the forge";

/// Both columns, each a paragraph of whole words.
fn columns() -> String {
    let column = |side| {
        vec![format!("The {side} office finds its international responsibilities extraordinarily difficult."); 6]
            .join(" ")
    };
    format!("{}\n\n{}", column("western"), column("eastern"))
}

#[tokio::test]
async fn a_pdf_gives_its_pages_with_whole_words_in_reading_order() {
    let reader = Reader::new().await;
    for name in ["reportlab.pdf", "libreoffice.pdf", "restricted.pdf", "unfinished-streams.pdf"] {
        let document = reader.read(name).await;
        assert_eq!((each(&document, "label"), &document["skipped"]), (vec!["page 1", "page 2"], &json!([])), "{name}");
        let pages = each(&document, "text");
        assert_says(pages[0], &["# Annual report\n", ACCENTS, JAPANESE, CHINESE, "An efficient workflow.", TABLE]);
        assert_says(pages[1], &[&columns()]);
    }
    assert_says(each(&reader.read("libreoffice.pdf").await, "text")[0], &[HEBREW, STEPS]);
}

#[tokio::test]
async fn what_a_typesetter_does_to_words_and_numbers_is_undone() {
    let document = Reader::new().await.read("typeset.pdf").await;
    let paragraphs = Vec::from_iter(each(&document, "text")[0].split("\n\n"));
    let expected = [
        "A well-known bridge, and a well-known harbour",
        "It weighs 10^6 tonnes",
        "Preface … 12",
        "A café",
        "SPACED TITLE",
        "The column ends in extraordinary words",
    ];
    assert_eq!(paragraphs, expected);
}

#[tokio::test]
async fn a_text_keeps_its_headings_lists_tables_and_footer() {
    let reader = Reader::new().await;
    let columns = columns();
    let blocks = [
        "# Annual report",
        ACCENTS,
        JAPANESE,
        CHINESE,
        HEBREW,
        "An efficient workflow.",
        STEPS,
        TABLE,
        &columns,
        "Printed in Ghent",
    ];
    for name in ["python.docx", "libreoffice.docx", "libreoffice.odt"] {
        let expected = json!({"sections": [{"label": null, "text": blocks.join("\n\n")}], "skipped": []});
        assert_eq!(reader.read(name).await, expected, "{name}");
    }
}

#[tokio::test]
async fn a_workbook_gives_a_table_for_each_sheet_with_values_as_they_are_shown() {
    let reader = Reader::new().await;
    let document = reader.read("python.xlsx").await;
    assert_eq!(each(&document, "label"), ["sheet Sales", "sheet Prévisions"]);
    let sheets = each(&document, "text");
    assert_eq!(sheets[0], TABLE);
    assert_says(sheets[1], &[ACCENTS, JAPANESE, "a\\|b", "| 2024-02-29 | 0.3 | 7.5% | TRUE |", "|  | corner |"]);
    assert!(sheets[1].ends_with("|\n\nComment on B2: Ask the auditor."), "{}", sheets[1]);
    assert_says(each(&reader.read("formulas.xlsx").await, "text")[0], &["| 2 | 3 | =A1+B1 |"]);
}

#[tokio::test]
async fn a_deck_gives_its_slides_with_notes_tables_and_charts() {
    let document = Reader::new().await.read("python.pptx").await;
    assert_eq!(each(&document, "label"), ["slide 1", "slide 2", "slide 3"]);
    let first = format!("# Annual report\n\n- {ACCENTS}\n- {JAPANESE}\n\nSpeaker notes: Mention the harbour.");
    let chart = "By season\n\n|  | Spring | Autumn |\n| --- | --- | --- |\n| Turnover | 10 | 12.5 |";
    assert_eq!(each(&document, "text"), [&first, TABLE, chart]);
}

#[tokio::test]
async fn the_content_tells_the_kind_whatever_the_name_says() {
    let reader = Reader::new().await;
    for (name, disguise) in [("reportlab.pdf", "a.docx"), ("python.xlsx", "a.pdf"), ("libreoffice.odt", "a.html")] {
        assert_eq!(reader.try_bytes(disguise, written(name)).await.done(), reader.read(name).await);
    }
}

#[tokio::test]
async fn a_sheet_gives_what_lies_on_it_and_keeps_its_cells_if_that_is_damaged() {
    let reader = Reader::new().await;
    let whole = reader.read("annotated.xlsx").await;
    let text = each(&whole, "text")[0];
    assert_says(text, &["Provisional figures", "By season", "second _x0041_", "Comment on A2: Comment: Why four?"]);
    assert!(!text.contains("_x000D_") && !text.contains("Learn more"), "{text}");

    let torn = reader.read("torn-comments.xlsx").await;
    assert_eq!(each(&torn, "text"), ["| 3 |\n| --- |\n| 4 |\n\nProvisional figures\n\nBy season", "By region"]);
    assert_says(torn["skipped"][0].as_str().unwrap(), &["comments or drawings of sheet Sheet1", "damaged"]);
}
