//! The formats that are XML in a zip archive.

mod chart;
mod docx;
mod odt;
mod package;
mod pptx;
mod sheet_notes;
mod xlsx;
mod xml;

use crate::document::Document;
use package::Package;
use witfold_sdk::{Result, bail};

pub fn read(bytes: &[u8]) -> Result<Document> {
    let mut package = Package::open(bytes)?;
    if package.optional("mimetype")?.is_some_and(|kind| kind.starts_with("application/vnd.oasis.opendocument.text")) {
        return odt::read(&mut package);
    }
    if let Some(main) = package.links("")?.into_iter().find(|link| link.kind == "officeDocument") {
        let text = package.part(&main.part)?;
        let tree = xml::parse(&text)?;
        match xml::name(tree.root_element()) {
            "document" => return docx::read(&mut package, &main.part, tree.root_element()),
            "presentation" => return pptx::read(&mut package, &main.part, tree.root_element()),
            "workbook" => return xlsx::read(&mut package, &main.part, tree.root_element()),
            _ => {}
        }
    }
    bail!("unknown kind: a zip archive that is not DOCX, XLSX, PPTX or ODT")
}
