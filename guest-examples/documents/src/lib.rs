//! Turns PDF, Word, Excel, PowerPoint, OpenDocument text and HTML files into Markdown.

mod document;
mod html;
mod markdown;
mod office;
mod pdf;

use document::Document;
use schemars::JsonSchema;
use serde::Deserialize;
use std::fs;
use std::path::Path;
use witfold_sdk::{Result, anyhow, bail, ensure, tool};

const MIB: usize = 1 << 20;
/// A file is held whole, and the host's default for a call is 256 MiB.
const LARGEST_FILE: usize = 128 * MIB;
/// What the Office formats before 2007 start with, and the later ones once they are encrypted.
const COMPOUND_FILE: &[u8] = b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1";

#[derive(Deserialize, JsonSchema)]
struct File {
    /// The file, such as `reports/q3.pdf` or `/workspace/reports/q3.pdf`.
    path: String,
}

/// Read a PDF, DOCX, XLSX, PPTX, ODT or HTML file as Markdown, by page, sheet or slide.
#[tool(workspace = "read", read_only, open_world = false)]
fn text(file: File) -> Result<Document> {
    let path = Path::new("/workspace").join(&file.path);
    let cannot_open = |error| anyhow!("cannot open {}: {error}", path.display());
    let size = fs::metadata(&path).map_err(cannot_open)?.len();
    ensure!(size <= LARGEST_FILE as u64, "too large: the file is over {} MiB", LARGEST_FILE / MIB);
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    read(fs::read(&path).map_err(cannot_open)?, &extension)
}

/// The content decides, and the extension only where the content has no signature.
fn read(bytes: Vec<u8>, extension: &str) -> Result<Document> {
    if bytes.starts_with(b"PK\x03\x04") {
        office::read(&bytes)
    } else if bytes.starts_with(COMPOUND_FILE) {
        let stream: Vec<u8> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
        ensure!(!contains(&bytes, &stream), document::ENCRYPTED);
        bail!("unknown kind: an Office format from before 2007; save it as DOCX, XLSX or PPTX")
    } else if html::has_signature(&bytes) {
        html::read(&bytes)
    } else if contains(&bytes[..bytes.len().min(1024)], b"%PDF-") {
        pdf::read(bytes)
    } else {
        match extension {
            "html" | "htm" | "xhtml" => html::read(&bytes),
            "pdf" | "docx" | "xlsx" | "pptx" | "odt" => {
                bail!("damaged: its content is not that of a .{extension} file")
            }
            _ => bail!("unknown kind: not PDF, DOCX, XLSX, PPTX, ODT or HTML"),
        }
    }
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}
