//! The blocks that every format is read into, and their Markdown.
//!
//! Text is not escaped, so that a search for `snake_case` or `[1]` finds it.

/// Indentation grows with the square of a list's depth.
const DEEPEST_ITEM: usize = 9;

pub enum Block {
    Heading {
        level: usize,
        text: String,
    },
    Paragraph(String),
    /// Without a number, it has a bullet. The outermost depth is 0.
    Item {
        depth: usize,
        number: Option<u32>,
        text: String,
    },
    /// Rows of cells. The first row is the head.
    Table(Vec<Vec<String>>),
    Code(String),
}

impl Block {
    pub fn footnote(name: &str, blocks: &[Block]) -> Self {
        let text = flatten(blocks);
        Self::Paragraph(if text.is_empty() { text } else { format!("{}: {text}", footnote_mark(name)) })
    }

    fn is_empty(&self) -> bool {
        self.texts().all(|text| text.trim().is_empty())
    }

    fn texts(&self) -> Box<dyn Iterator<Item = &String> + '_> {
        match self {
            Self::Heading { text, .. } | Self::Paragraph(text) | Self::Item { text, .. } | Self::Code(text) => {
                Box::new([text].into_iter())
            }
            Self::Table(rows) => Box::new(rows.iter().flatten()),
        }
    }
}

pub fn footnote_mark(name: &str) -> String {
    format!("[^{name}]")
}

/// The blocks' words on one line, as a cell needs them.
pub fn flatten(blocks: &[Block]) -> String {
    let words: Vec<_> = blocks.iter().flat_map(Block::texts).flat_map(|text| text.split_whitespace()).collect();
    words.join(" ")
}

pub fn render(blocks: &[Block]) -> String {
    let mut out = String::new();
    let mut in_list = false;
    for block in blocks.iter().filter(|block| !block.is_empty()) {
        let is_item = matches!(block, Block::Item { .. });
        if !out.is_empty() {
            out += if in_list && is_item { "\n" } else { "\n\n" };
        }
        in_list = is_item;
        match block {
            Block::Heading { level, text } => out += &format!("{} {}", "#".repeat(*level.clamp(&1, &6)), line(text)),
            Block::Paragraph(text) => out += &text.trim().lines().map(line).collect::<Vec<_>>().join("\n"),
            Block::Item { depth, number, text } => {
                let marker = number.map_or("-".into(), |number| format!("{number}."));
                out += &format!("{}{marker} {}", "    ".repeat(*depth.min(&DEEPEST_ITEM)), line(text));
            }
            Block::Table(rows) => table(rows, &mut out),
            Block::Code(text) => {
                let longest_run = text.split(|it| it != '`').map(str::len).max().unwrap_or(0);
                let fence = "`".repeat(longest_run.max(2) + 1);
                out += &format!("{fence}\n{}\n{fence}", text.trim_end().trim_start_matches('\n'));
            }
        }
    }
    out.retain(|it| !is_unseen(it));
    out
}

/// Controls, and the soft hyphens and joiners that would split a word for a search.
fn is_unseen(character: char) -> bool {
    character.is_control() && !matches!(character, '\n' | '\t')
        || matches!(character, '\u{AD}' | '\u{2060}' | '\u{FEFF}')
}

fn line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn table(rows: &[Vec<String>], out: &mut String) {
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    let filled = rows.iter().filter(|row| row.iter().any(|cell| !cell.trim().is_empty()));
    for (index, row) in filled.enumerate() {
        *out += if index == 0 { "|" } else { "\n|" };
        for cell in row {
            *out += &format!(" {} |", line(cell).replace('|', "\\|"));
        }
        // Only the head must have every column.
        if index == 0 {
            *out += &format!("{}\n|{}", "  |".repeat(width - row.len()), " --- |".repeat(width));
        }
    }
}

/// A cell, and an empty one for each further column that it spans.
pub fn spanning(text: String, columns: Option<usize>) -> impl Iterator<Item = String> {
    const WIDEST: usize = 64;
    [text].into_iter().chain((1..columns.unwrap_or(1).min(WIDEST)).map(|_| String::new()))
}
