//! OpenDocument text.

use super::package::Package;
use super::xml::{self, attribute, find, name, number, outermost};
use crate::document::{Document, ENCRYPTED};
use crate::markdown::{Block, flatten, footnote_mark};
use roxmltree::Node;
use std::collections::HashSet;
use witfold_sdk::{Result, ensure};

/// Deleted text, embedded images, scripts, ruby's readings, and a list's numbers as they were last shown.
const UNSEEN: &[&str] = &["tracked-changes", "binary-data", "script", "ruby-text", "number"];

pub fn read(package: &mut Package) -> Result<Document> {
    let manifest = package.optional("META-INF/manifest.xml")?.unwrap_or_default();
    ensure!(!manifest.contains("encryption-data"), ENCRYPTED);
    let (content, styles) = (package.part("content.xml")?, package.optional("styles.xml")?);
    let (content, styles) = (xml::parse(&content)?, styles.as_deref().map(xml::parse).transpose()?);
    let mut reader = Reader::default();
    for tree in styles.iter().chain([&content]) {
        let levels = tree.descendants().filter(|node| name(*node) == "list-level-style-number");
        reader.numbered.extend(levels.filter_map(|it| Some((attribute(it.parent()?, "name")?, number(it, "level")?))));
    }
    let mut blocks = Vec::new();
    for body in outermost(content.root(), "body") {
        blocks.append(&mut reader.blocks(body));
    }
    let mut seen = HashSet::new();
    for page in styles.iter().flat_map(|styles| outermost(styles.root(), "master-page")) {
        let margins = page.children().map(|margin| flatten(&reader.blocks(margin)));
        let margins: Vec<_> = margins.filter(|text| seen.insert(text.clone())).map(Block::Paragraph).collect();
        reader.notes.extend(margins);
    }
    blocks.append(&mut reader.notes);
    Ok(Document::unlabelled(&blocks))
}

#[derive(Default)]
struct Reader<'a> {
    /// The lists' styles and levels, from 1, that have numbers.
    numbered: HashSet<(&'a str, usize)>,
    /// The style of each open list.
    lists: Vec<&'a str>,
    notes: Vec<Block>,
}

impl<'a> Reader<'a> {
    fn blocks(&mut self, parent: Node<'a, '_>) -> Vec<Block> {
        let mut blocks = Vec::new();
        for node in parent.children() {
            match name(node) {
                kind @ ("p" | "h") => {
                    let (mut text, mut frames) = (String::new(), Vec::new());
                    self.inline(node, &mut text, &mut frames);
                    blocks.push(match (kind, attribute(node, "style-name")) {
                        ("h", _) | (_, Some("Title")) => {
                            Block::Heading { level: number(node, "outline-level").unwrap_or(1), text }
                        }
                        _ => Block::Paragraph(text),
                    });
                    blocks.append(&mut frames);
                }
                "list" => self.list(node, &mut blocks),
                "table" => {
                    let row = |row: Node<'a, '_>| {
                        row.children().filter(Node::is_element).map(|cell| flatten(&self.blocks(cell))).collect()
                    };
                    blocks.push(Block::Table(outermost(node, "table-row").into_iter().map(row).collect()));
                }
                other if UNSEEN.contains(&other) => {}
                _ => blocks.append(&mut self.blocks(node)),
            }
        }
        blocks
    }

    fn list(&mut self, list: Node<'a, '_>, blocks: &mut Vec<Block>) {
        let style = attribute(list, "style-name").or(self.lists.last().copied()).unwrap_or_default();
        let depth = self.lists.len();
        let is_numbered = self.numbered.contains(&(style, depth + 1));
        self.lists.push(style);
        let mut count = 0u32;
        for item in list.children().filter(Node::is_element) {
            count = number(item, "start-value").unwrap_or(count.saturating_add(1));
            let mut inside = self.blocks(item).into_iter();
            blocks.extend(inside.next().map(|first| match first {
                Block::Paragraph(text) => Block::Item { depth, number: is_numbered.then_some(count), text },
                other => other,
            }));
            blocks.extend(inside);
        }
        self.lists.pop();
    }

    fn inline(&mut self, parent: Node<'a, '_>, text: &mut String, frames: &mut Vec<Block>) {
        for node in parent.children() {
            match name(node) {
                _ if node.is_text() => *text += &node.text().unwrap_or_default().replace('\n', " "),
                "s" | "tab" => text.push(' '),
                "line-break" => text.push('\n'),
                "note" | "annotation" => {
                    let body = self.blocks(find(node, "note-body").unwrap_or(node));
                    let name = (self.notes.len() + 1).to_string();
                    *text += &footnote_mark(&name);
                    self.notes.push(Block::footnote(&name, &body));
                }
                "frame" | "custom-shape" | "g" => frames.append(&mut self.blocks(node)),
                other if UNSEEN.contains(&other) => {}
                _ => self.inline(node, text, frames),
            }
        }
    }
}
