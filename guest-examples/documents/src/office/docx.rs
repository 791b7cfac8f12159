//! Word.

use super::package::Package;
use super::xml::{self, attribute, children, find, name, outermost};
use super::{chart, pptx};
use crate::document::Document;
use crate::markdown::{Block, flatten, footnote_mark, spanning};
use roxmltree::Node;
use std::collections::{HashMap, HashSet};
use std::iter::successors;
use witfold_sdk::Result;

/// Deleted text, a drawing's second copy, ruby's readings, and properties, whose tab stops are named like tabs.
const UNSEEN: &[&str] = &["del", "moveFrom", "Fallback", "rt", "pPr", "rPr"];
/// Styles may be based on each other in a circle.
const LONGEST_ANCESTRY: usize = 16;
const LIST_LEVELS: usize = 9;

pub fn read(package: &mut Package, main: &str, root: Node) -> Result<Document> {
    let links = package.links(main)?;
    let mut reader = Reader::default();
    let mut for_parts = |kinds: &[&str], visit: &mut dyn FnMut(Node)| -> Result<()> {
        for link in kinds.iter().flat_map(|kind| links.iter().filter(move |link| link.kind == *kind)) {
            if let Some(text) = package.optional(&link.part)? {
                visit(xml::parse(&text)?.root_element());
            }
        }
        Ok(())
    };
    for_parts(&["styles"], &mut |styles| reader.learn_styles(styles))?;
    for_parts(&["numbering"], &mut |numbering| reader.learn_lists(numbering))?;
    let mut blocks = reader.blocks(root);
    for_parts(&["chart"], &mut |chart| blocks.extend(chart::blocks(chart)))?;
    for_parts(&["diagramData"], &mut |diagram| blocks.extend(pptx::shapes(diagram)))?;
    for_parts(&["footnotes", "endnotes", "comments"], &mut |notes| {
        blocks.extend(notes.children().map(|note| Block::footnote(&note_name(note), &reader.blocks(note))));
    })?;
    let mut seen = HashSet::new();
    for_parts(&["header", "footer"], &mut |margin| {
        let text = flatten(&reader.blocks(margin));
        blocks.extend(seen.insert(text.clone()).then_some(Block::Paragraph(text)));
    })?;
    Ok(Document::unlabelled(&blocks))
}

/// What a paragraph or its style says about it.
#[derive(Default)]
struct Format {
    based_on: Option<String>,
    /// From 0. The value 9 means body text.
    outline_level: Option<usize>,
    list: Option<u32>,
    depth: Option<usize>,
}

impl Format {
    fn of(node: Node, based_on: &str) -> Self {
        Self {
            based_on: value(node, based_on),
            outline_level: value(node, "pPr/outlineLvl"),
            list: value(node, "pPr/numPr/numId"),
            depth: value(node, "pPr/numPr/ilvl"),
        }
    }
}

/// For each depth, `None` if it has bullets.
#[derive(Clone, Copy, Default)]
struct List {
    first: [Option<u32>; LIST_LEVELS],
    next: [Option<u32>; LIST_LEVELS],
}

#[derive(Default)]
struct Reader {
    styles: HashMap<String, Format>,
    lists: HashMap<u32, List>,
}

impl Reader {
    fn learn_styles(&mut self, styles: Node) {
        for style in children(styles, "style") {
            let mut format = Format::of(style, "basedOn");
            // Built-in styles have their English names in every language.
            let title = value::<String>(style, "name").unwrap_or_default().to_lowercase();
            let level = if title == "title" { Some("1") } else { title.strip_prefix("heading ") };
            format.outline_level =
                level.and_then(|it| it.parse::<usize>().ok()?.checked_sub(1)).or(format.outline_level);
            self.styles.insert(attribute(style, "styleId").unwrap_or_default().into(), format);
        }
    }

    fn learn_lists(&mut self, numbering: Node) {
        let mut kinds = HashMap::new();
        for kind in children(numbering, "abstractNum") {
            let mut first = [None; LIST_LEVELS];
            for (first, level) in first.iter_mut().zip(children(kind, "lvl")) {
                let is_numbered = !matches!(value::<String>(level, "numFmt").as_deref(), Some("bullet" | "none"));
                *first = is_numbered.then(|| value(level, "start").unwrap_or(1));
            }
            kinds.insert(xml::number::<u32>(kind, "abstractNumId"), List { first, next: first });
        }
        let list = |node| Some((xml::number(node, "numId")?, *kinds.get(&value(node, "abstractNumId"))?));
        self.lists.extend(children(numbering, "num").filter_map(list));
    }

    fn blocks(&mut self, parent: Node) -> Vec<Block> {
        let mut blocks = Vec::new();
        for node in parent.children() {
            match name(node) {
                "p" => {
                    let (mut text, mut boxes) = (String::new(), Vec::new());
                    self.inline(node, &mut text, &mut boxes);
                    blocks.push(self.paragraph(node, text));
                    blocks.append(&mut boxes);
                }
                "tbl" => blocks.push(Block::Table(outermost(node, "tr").into_iter().map(|it| self.row(it)).collect())),
                other if UNSEEN.contains(&other) => {}
                _ => blocks.append(&mut self.blocks(node)),
            }
        }
        blocks
    }

    fn row(&mut self, row: Node) -> Vec<String> {
        let cells = outermost(row, "tc").into_iter();
        cells.flat_map(|cell| spanning(flatten(&self.blocks(cell)), value(cell, "tcPr/gridSpan"))).collect()
    }

    fn inline(&mut self, parent: Node, text: &mut String, boxes: &mut Vec<Block>) {
        for node in parent.children() {
            match name(node) {
                "t" => *text += node.text().unwrap_or_default(),
                "tab" | "ptab" => text.push(' '),
                "br" | "cr" => text.push('\n'),
                "noBreakHyphen" => text.push('-'),
                "footnoteReference" | "endnoteReference" | "commentReference" => {
                    *text += &footnote_mark(&note_name(node))
                }
                "txbxContent" => boxes.append(&mut self.blocks(node)),
                other if UNSEEN.contains(&other) => {}
                _ => self.inline(node, text, boxes),
            }
        }
    }

    fn paragraph(&mut self, node: Node, text: String) -> Block {
        let own = Format::of(node, "pPr/pStyle");
        let formats = || successors(Some(&own), |it| self.styles.get(it.based_on.as_ref()?)).take(LONGEST_ANCESTRY);
        if let Some(level @ ..9) = formats().find_map(|it| it.outline_level) {
            return Block::Heading { level: level + 1, text };
        }
        let depth = formats().find_map(|it| it.depth).unwrap_or(0).min(LIST_LEVELS - 1);
        let list = formats().find_map(|it| it.list);
        let Some(list) = list.and_then(|id| self.lists.get_mut(&id)) else { return Block::Paragraph(text) };
        let number = list.next[depth];
        list.next[depth] = number.map(|it| it.saturating_add(1));
        list.next[depth + 1..].copy_from_slice(&list.first[depth + 1..]);
        Block::Item { depth, number, text }
    }
}

/// Of a note or of a reference to it. Each kind of note counts by itself.
fn note_name(node: Node) -> String {
    let kind = name(node).trim_end_matches("Reference").trim_start_matches("footnote");
    format!("{kind}{}", attribute(node, "id").unwrap_or_default())
}

fn value<T: std::str::FromStr>(node: Node, path: &str) -> Option<T> {
    xml::number(find(node, path)?, "val")
}
