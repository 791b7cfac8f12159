//! HTML, parsed as a browser parses it.

use crate::MIB;
use crate::document::{DEEPEST, Document, TOO_DEEP};
use crate::markdown::{Block, flatten, spanning};
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use htmd::HtmlToMarkdown;
use htmd::node::{Node, NodeType, Tree};
use std::iter::successors;
use std::mem::take;
use witfold_sdk::{Result, ensure};

/// The tree takes several times the page's size.
const LARGEST_PAGE: usize = 32 * MIB;
/// Where a signature or a charset is looked for.
const START: usize = 8192;
const UNSEEN: &[&str] = &["script", "style", "template", "iframe", "noembed", "noframes", "datalist", "rp", "rt"];
const BLOCKS: &[&str] = &[
    "address",
    "article",
    "aside",
    "blockquote",
    "body",
    "button",
    "caption",
    "center",
    "dd",
    "details",
    "dialog",
    "div",
    "dl",
    "dt",
    "fieldset",
    "figcaption",
    "figure",
    "footer",
    "form",
    "header",
    "hr",
    "legend",
    "main",
    "nav",
    "option",
    "p",
    "section",
    "summary",
    "table",
    "td",
    "text",
    "textarea",
    "th",
    "title",
    "tr",
];

pub fn has_signature(bytes: &[u8]) -> bool {
    let start = UTF_8.decode(&bytes[..bytes.len().min(START)]).0.trim_start().to_ascii_lowercase();
    let opens = |tags: &[&str]| tags.iter().any(|tag| start.starts_with(tag));
    opens(&["<!doctype html", "<html", "<head>", "<body"]) || opens(&["<?xml", "<!--"]) && start.contains("<html")
}

pub fn read(bytes: &[u8]) -> Result<Document> {
    ensure!(bytes.len() <= LARGEST_PAGE, "too large: the page is over {} MiB", LARGEST_PAGE / MIB);
    let (page, ..) = encoding(bytes)?.decode(bytes);
    let controls = page.bytes().filter(|byte| matches!(byte, 0..=8 | 14..=26)).count();
    ensure!(controls <= page.len() / 100, "damaged: its content is not text");
    let mut reader = Reader::default();
    reader.block(&parse(&page)?.root())?;
    Ok(Document::unlabelled(&reader.blocks))
}

fn parse(page: &str) -> Result<Tree> {
    // The crate's own Markdown is escaped, and drops text from tables that have no head.
    Ok(HtmlToMarkdown::builder().scripting_enabled(false).build().html_to_tree(page)?)
}

/// A byte order mark overrides this.
fn encoding(bytes: &[u8]) -> Result<&'static Encoding> {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(START)]).to_ascii_lowercase();
    let named_after = |text: &str, key: &str| {
        let label = text.split_once(key)?.1.trim_start_matches(['=', ' ', '"', '\'']);
        Encoding::for_label_no_replacement(label.split([';', ' ', '"', '\'']).next()?.as_bytes())
    };
    let in_meta = |node: &Node| match node.attr("charset") {
        _ if node.tag_name() != Some("meta") => None,
        Some(label) => Encoding::for_label_no_replacement(label.as_bytes()),
        None => node.attr("http-equiv").and_then(|_| named_after(&node.attr("content")?, "charset")),
    };
    let in_prolog = || named_after(start.strip_prefix("<?xml")?.split_once("?>")?.0, "encoding");
    let declared = parse(&start)?.root().find(|node| in_meta(node).is_some()).and_then(|node| in_meta(&node));
    Ok(match declared.or_else(in_prolog) {
        // A page whose declaration can be read as ASCII is not UTF-16, whatever it says.
        Some(encoding) => encoding.output_encoding(),
        None if str::from_utf8(bytes).is_ok() => UTF_8,
        None => WINDOWS_1252,
    })
}

#[derive(Default)]
struct Reader {
    blocks: Vec<Block>,
    /// Text that is in no block yet.
    text: String,
    /// For each open list, the number of its next item.
    lists: Vec<Option<u32>>,
    /// Whether the next text is the first of a list's item.
    starts_item: bool,
    is_preformatted: bool,
    depth: usize,
}

impl Reader {
    fn node(&mut self, node: &Node) -> Result<()> {
        if node.node_type() == NodeType::Text {
            let text = node.text();
            let text = text.as_deref().unwrap_or_default();
            self.text += &if self.is_preformatted { text.into() } else { text.replace('\n', " ") };
            return Ok(());
        }
        match node.tag_name().unwrap_or_default() {
            tag if UNSEEN.contains(&tag) => {}
            "br" => self.text.push('\n'),
            "img" => self.text.extend(node.attr("alt").map(|text| format!(" {text} "))),
            _ if self.is_preformatted => self.inside(node)?,
            tag @ ("h1" | "h2" | "h3" | "h4" | "h5" | "h6") => {
                let text = self.flattened(node)?;
                self.add(Block::Heading { level: tag[1..].parse()?, text });
            }
            "pre" => {
                self.end_text();
                self.is_preformatted = true;
                self.inside(node)?;
                self.is_preformatted = false;
                self.blocks.push(Block::Code(take(&mut self.text)));
            }
            tag @ ("ul" | "ol" | "menu") => {
                self.end_text();
                self.lists.push((tag == "ol").then(|| number(node, "start").unwrap_or(1)));
                self.block(node)?;
                self.lists.pop();
            }
            "li" => {
                self.end_text();
                self.starts_item = true;
                self.block(node)?;
                self.starts_item = false;
            }
            "table" if !is_for_layout(node) => self.table(node)?,
            tag if BLOCKS.contains(&tag) => self.block(node)?,
            _ => self.inside(node)?,
        }
        Ok(())
    }

    fn inside(&mut self, node: &Node) -> Result<()> {
        self.depth += 1;
        ensure!(self.depth <= DEEPEST, TOO_DEEP);
        children(node).try_for_each(|child| self.node(&child))?;
        self.depth -= 1;
        Ok(())
    }

    fn block(&mut self, node: &Node) -> Result<()> {
        self.end_text();
        self.inside(node)?;
        self.end_text();
        Ok(())
    }

    fn flattened(&self, node: &Node) -> Result<String> {
        let mut inner = Self { depth: self.depth, ..Self::default() };
        inner.block(node)?;
        Ok(flatten(&inner.blocks))
    }

    fn table(&mut self, table: &Node) -> Result<()> {
        let mut rows = Vec::new();
        for part in children(table) {
            if part.tag_name() == Some("caption") {
                self.block(&part)?;
            }
            for row in children(&part).filter(|row| row.tag_name() == Some("tr")) {
                let mut cells = Vec::new();
                for cell in children(&row).filter(|cell| matches!(cell.tag_name(), Some("td" | "th"))) {
                    cells.extend(spanning(self.flattened(&cell)?, number(&cell, "colspan")));
                }
                rows.push(cells);
            }
        }
        self.add(Block::Table(rows));
        Ok(())
    }

    fn add(&mut self, block: Block) {
        self.end_text();
        self.blocks.push(block);
    }

    fn end_text(&mut self) {
        let text = take(&mut self.text);
        if text.trim().is_empty() {
            return;
        }
        if take(&mut self.starts_item) {
            let next = self.lists.last_mut().and_then(Option::as_mut);
            let number = next.map(|next| std::mem::replace(next, next.saturating_add(1)));
            self.blocks.push(Block::Item { depth: self.lists.len().saturating_sub(1), number, text });
        } else {
            self.blocks.push(Block::Paragraph(text));
        }
    }
}

fn children<'a>(node: &Node<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    successors(node.first_child(), Node::next_sibling)
}

fn number<T: std::str::FromStr>(node: &Node, attribute: &str) -> Option<T> {
    node.attr(attribute)?.trim().parse().ok()
}

/// Old pages and mail put whole articles in cells.
fn is_for_layout(table: &Node) -> bool {
    let is_structure = |node: &Node| matches!(node.tag_name(), Some("table" | "pre" | "h1" | "h2" | "h3"));
    children(table).any(|part| part.find(is_structure).is_some())
}
