//! PowerPoint.

use super::chart;
use super::package::Package;
use super::xml::{self, attribute, children, find, name, outermost};
use crate::document::Document;
use crate::markdown::{Block, flatten};
use roxmltree::Node;
use std::collections::HashMap;
use witfold_sdk::{Result, anyhow};

pub fn read(package: &mut Package, main: &str, root: Node) -> Result<Document> {
    let parts: HashMap<_, _> = package.links(main)?.into_iter().map(|link| (link.id, link.part)).collect();
    let mut document = Document::default();
    for (index, slide) in outermost(root, "sldId").into_iter().enumerate() {
        // It has two attributes of this name.
        let link = slide.attributes().find(|it| it.name() == "id" && it.namespace().is_some());
        let part = link.and_then(|it| parts.get(it.value())).ok_or_else(|| anyhow!("damaged: a slide is missing"))?;
        document.push(Some(format!("slide {}", index + 1)), &slide_blocks(package, part)?);
    }
    Ok(document)
}

fn slide_blocks(package: &mut Package, part: &str) -> Result<Vec<Block>> {
    let mut blocks = shapes(xml::parse(&package.part(part)?)?.root_element());
    blocks.sort_by_key(|block| !matches!(block, Block::Heading { .. }));
    let mut notes = Vec::new();
    for link in package.links(part)? {
        let (target, read): (_, fn(Node) -> Vec<Block>) = match link.kind.as_str() {
            "diagramData" => (&mut blocks, shapes),
            "chart" => (&mut blocks, chart::blocks),
            "notesSlide" => (&mut notes, shapes),
            _ => continue,
        };
        target.append(&mut read(xml::parse(&package.part(&link.part)?)?.root_element()));
    }
    let notes = flatten(&notes);
    if !notes.is_empty() {
        blocks.push(Block::Paragraph(format!("Speaker notes: {notes}")));
    }
    Ok(blocks)
}

pub fn shapes(parent: Node) -> Vec<Block> {
    let blocks = |node| match name(node) {
        "sp" => shape(node),
        // A point of a SmartArt diagram.
        "t" => paragraphs(node, true),
        "tbl" => {
            let row = |row| children(row, "tc").map(|cell| flatten(&paragraphs(cell, false))).collect();
            vec![Block::Table(children(node, "tr").map(row).collect())]
        }
        "Fallback" => Vec::new(),
        _ => shapes(node),
    };
    parent.children().flat_map(blocks).collect()
}

fn shape(node: Node) -> Vec<Block> {
    match find(node, "nvSpPr/nvPr/ph").map(|placeholder| attribute(placeholder, "type").unwrap_or("obj")) {
        Some("title" | "ctrTitle") => vec![Block::Heading { level: 1, text: flatten(&paragraphs(node, false)) }],
        Some("sldNum" | "dt" | "sldImg") => Vec::new(),
        role => paragraphs(node, matches!(role, Some("body" | "obj"))),
    }
}

fn paragraphs(shape: Node, has_bullets: bool) -> Vec<Block> {
    let mut counts = [0; 9];
    let paragraph = |node: Node| {
        let pieces = node.descendants().filter_map(|it| match name(it) {
            "t" => it.text(),
            "br" => Some("\n"),
            _ => None,
        });
        let text = pieces.collect();
        let format = find(node, "pPr");
        let says = |name| format.and_then(|it| find(it, name)).is_some();
        let depth = format.and_then(|it| xml::number(it, "lvl")).unwrap_or(0).min(counts.len() - 1);
        counts[depth] = if says("buAutoNum") { counts[depth] + 1 } else { 0 };
        counts[depth + 1..].fill(0);
        if says("buAutoNum") || says("buChar") || has_bullets && !says("buNone") {
            Block::Item { depth, number: Some(counts[depth]).filter(|count| *count > 0), text }
        } else {
            Block::Paragraph(text)
        }
    };
    outermost(shape, "p").into_iter().map(paragraph).collect()
}
