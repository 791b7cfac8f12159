//! Files that are scanned, encrypted, damaged or hostile.

use super::*;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

pub const UNREADABLE: &[(&str, &str)] = &[
    ("bomb.docx", "too large: "),
    ("bomb.pdf", "too large: "),
    ("bomb.xlsx", "too large: "),
    ("encrypted.docx", "encrypted: it needs a password"),
    ("encrypted.pdf", "encrypted: it needs a password"),
    ("laughs.pdf", "too large: "),
    ("loop.pdf", "damaged: a page draws itself in a loop"),
    ("lying-bomb.docx", "damaged: "),
    ("lying-bomb.xlsx", "damaged: "),
    ("nested.docx", "damaged: its elements are nested too deeply"),
    ("page-loop.pdf", "damaged: "),
    ("scanned.pdf", "scanned: "),
    ("unmapped.pdf", "unreadable: its fonts have no Unicode mapping"),
];

#[tokio::test]
async fn what_is_no_document_is_refused_with_the_reason() {
    let reader = Reader::new().await;
    let files: [(_, &[u8], _); 6] = [
        ("a.pdf", b"", "damaged: "),
        ("a.docx", b"plain words", "damaged: "),
        ("a.html", &[0, 1, 2, 3], "damaged: its content is not text"),
        ("a.html", &b"<div>".repeat(600), "nested too deeply"),
        ("a.doc", b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1", "save it as DOCX"),
        ("a.rtf", b"{\\rtf1 words}", "unknown kind: "),
    ];
    for (name, bytes, reason) in files {
        reader.try_bytes(name, bytes).await.failed(ErrorKind::ToolError, &[reason]);
    }
}

#[tokio::test]
async fn scanned_pages_are_named_and_the_others_keep_their_numbers() {
    let document = Reader::new().await.read("partly-scanned.pdf").await;
    assert_eq!(each(&document, "label"), ["page 1", "page 3", "page 4"]);
    assert_eq!(document["skipped"], json!(["page 2 is a scanned image", "page 4 is an image with hardly any text"]));
}

#[tokio::test]
async fn a_file_that_is_cut_or_overwritten_gives_its_own_words_and_says_if_any_are_missing() {
    let (reader, mut chance) = (Reader::new().await, ChaCha8Rng::seed_from_u64(7));
    for name in ["libreoffice.pdf", "libreoffice.docx", "libreoffice.odt", "python.xlsx", "python.pptx"] {
        let (bytes, whole) = (written(name), reader.read(name).await);
        // LibreOffice starts a PDF with its two pages' streams. Much of the rest has no checksum.
        let mut stream_ends = memchr::memmem::find_iter(&bytes, b"endstream");
        let checked = stream_ends.nth(1).map_or(0..bytes.len(), |end| 100..end);
        for round in 0..rounds(24, 1000) {
            let mut damaged = bytes.clone();
            match round % 3 {
                0 => damaged.truncate(chance.random_range(0..bytes.len())),
                _ => damaged[chance.random_range(checked.clone())] ^= chance.random_range(1..=u8::MAX),
            }
            let outcome = reader.try_bytes(name, damaged).await;
            if matches!(outcome, Outcome::Failed { .. }) {
                outcome.failed(ErrorKind::ToolError, &[]);
                continue;
            }
            let document = outcome.done();
            assert!(document == whole || document["skipped"] != json!([]), "{name}, round {round}: {document}");
            let texts = each(&document, "text").join(" ");
            let words = Vec::from_iter(texts.split(|it: char| !it.is_alphanumeric()));
            assert_says(&each(&whole, "text").join(" "), &words);
        }
    }
}
