//! PDF: from drawing instructions to glyphs, to lines, to blocks.

mod content;
mod fonts;
mod hyphens;
mod layout;
mod lines;
mod streams;

use crate::contains;
use crate::document::{Document, ENCRYPTED, MOST_TEXT};
use content::{Drawn, Interpreter};
use hayro_syntax::object::Dict;
use hayro_syntax::{DecryptionError, LoadPdfError, Pdf};
use layout::Layout;
use std::collections::BTreeMap;
use witfold_sdk::{Result, bail};

/// Why some or all of a page's text is missing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trouble {
    Damaged,
    Unmapped,
    Scanned,
    Pictured,
    Drawing,
}

pub fn read(bytes: Vec<u8>) -> Result<Document> {
    let is_cut_short = !bytes.rchunks(1 << 16).take(1).any(|end| contains(end, b"%%EOF"));
    let mut interpreter = Interpreter::new(bytes.len());
    let pdf = match Pdf::new(bytes) {
        Ok(pdf) => pdf,
        Err(LoadPdfError::Decryption(DecryptionError::PasswordProtected)) => bail!(ENCRYPTED),
        Err(LoadPdfError::Decryption(_)) => bail!("encrypted: in a way that this reader does not know"),
        Err(LoadPdfError::Invalid) => bail!("damaged: its pages cannot be found"),
    };
    let (mut pages, mut size) = (Vec::new(), 0);
    let mut troubles = BTreeMap::<Trouble, Vec<usize>>::new();
    for page in pdf.pages().iter() {
        let mut drawn = interpreter.page(page)?;
        if let Some(trouble) = sift(&mut drawn, page.media_box().width() * page.media_box().height()) {
            troubles.entry(trouble).or_default().push(pages.len() + 1);
        }
        let lines = lines::assemble(drawn.glyphs);
        size += lines.iter().map(lines::Line::length).sum::<usize>();
        pages.push(lines);
        // Twice the room, so that it is the document that cuts the text, and says so.
        if size > 2 * MOST_TEXT {
            break;
        }
    }
    let mut document = Document::default();
    document.skipped.extend(troubles.iter().map(|(trouble, pages)| trouble.on(pages)));
    if is_cut_short {
        document.skipped.push("the file's end is missing".into());
    }
    if let Some(count) = declared_pages(&pdf).filter(|count| *count > pdf.pages().len()) {
        document.skipped.push(format!("only {} of its {count} pages can be found", pdf.pages().len()));
    }
    let layout = Layout::of(&pages);
    for (index, lines) in pages.iter().enumerate() {
        document.push(Some(format!("page {}", index + 1)), &layout.blocks(lines));
    }
    match troubles.keys().next() {
        _ if !document.sections.is_empty() => Ok(document),
        _ if is_cut_short => bail!("damaged: the file's end is missing"),
        Some(trouble) => bail!(trouble.throughout()),
        None if pdf.pages().is_empty() => bail!("damaged: its pages cannot be found"),
        None => Ok(document),
    }
}

fn declared_pages(pdf: &Pdf) -> Option<usize> {
    pdf.xref().get::<Dict>(pdf.xref().root_id())?.get::<Dict>("Pages")?.get("Count")
}

/// Drops the glyphs that would be noise.
fn sift(drawn: &mut Drawn, page_area: f64) -> Option<Trouble> {
    /// A scanner's stamp or a page number has fewer glyphs.
    const STAMP: usize = 40;
    if drawn.is_garbled {
        drawn.glyphs.clear();
    }
    let lost_text = fonts::drop_unmapped(&mut drawn.glyphs);
    if drawn.is_garbled || drawn.is_incomplete {
        Some(Trouble::Damaged)
    } else if lost_text {
        Some(Trouble::Unmapped)
    } else if drawn.glyphs.iter().any(|glyph| !glyph.is_space()) {
        (drawn.glyphs.len() < STAMP && drawn.image_area > 0.7 * page_area).then_some(Trouble::Pictured)
    } else if drawn.image_area > 0.0 {
        Some(Trouble::Scanned)
    } else {
        drawn.has_curves.then_some(Trouble::Drawing)
    }
}

impl Trouble {
    fn throughout(self) -> &'static str {
        match self {
            Self::Damaged => "damaged: its pages cannot be read",
            Self::Unmapped => "unreadable: its fonts have no Unicode mapping; run OCR on it",
            Self::Scanned | Self::Pictured => "scanned: its pages are images without text; run OCR on it",
            Self::Drawing => "unreadable: its pages are drawings without text",
        }
    }

    /// Such as "pages 1, 4 to 6 are scanned images".
    fn on(self, pages: &[usize]) -> String {
        const MOST_NAMED: usize = 20;
        let (one, many) = match self {
            Self::Damaged => ("is damaged", "are damaged"),
            Self::Unmapped => ("has text with no Unicode mapping", "have text with no Unicode mapping"),
            Self::Scanned => ("is a scanned image", "are scanned images"),
            Self::Pictured => ("is an image with hardly any text", "are images with hardly any text"),
            Self::Drawing => ("is a drawing without text", "are drawings without text"),
        };
        if let [page] = pages {
            return format!("page {page} {one}");
        }
        let mut runs = pages.chunk_by(|page, next| page + 1 == *next);
        let named = runs.by_ref().take(MOST_NAMED).map(|run| match run {
            [first, .., last] => format!("{first} to {last}"),
            _ => run[0].to_string(),
        });
        let named = named.collect::<Vec<_>>().join(", ");
        match runs.flatten().count() {
            0 => format!("pages {named} {many}"),
            more => format!("pages {named} and {more} more {many}"),
        }
    }
}
