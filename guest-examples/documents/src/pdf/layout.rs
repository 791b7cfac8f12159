//! From lines to headings, paragraphs, items and tables, of which a PDF knows nothing.
//!
//! Distances are in em.

use super::hyphens::{Compounds, broken_word, is_broken_syllable};
use super::lines::{Cell, LEADER, Line, is_unspaced};
use crate::markdown::Block;
use std::collections::BTreeMap;

/// Lines further apart are in different paragraphs.
const LINE_STEP: f64 = 1.65;
const ROW_STEP: f64 = 3.5;
/// A narrower line is not taken to have wrapped.
const NARROWEST_COLUMN: f64 = 10.0;
const BULLETS: [char; 8] = ['•', '◦', '▪', '▫', '■', '●', '○', '‣'];

/// What all pages of a document have in common.
pub struct Layout {
    body_size: f64,
    compounds: Compounds,
}

impl Layout {
    pub fn of(pages: &[Vec<Line>]) -> Self {
        let cells = pages.iter().flatten().flat_map(|line| &line.cells);
        Self { body_size: body_size(pages), compounds: Compounds::among(cells.map(|cell| cell.text.as_str())) }
    }

    pub fn blocks(&self, mut lines: &[Line]) -> Vec<Block> {
        let mut blocks = Vec::new();
        while !lines.is_empty() {
            let taken = match table_height(lines) {
                Some(height) => {
                    self.table(&lines[..height]).into_iter().for_each(|block| self.add(block, &mut blocks));
                    height
                }
                None => {
                    let continues = |at: &usize| {
                        continues_paragraph(&lines[at - 1], &lines[*at]) && table_height(&lines[*at..]).is_none()
                    };
                    let height = 1 + (1..lines.len()).take_while(continues).count();
                    self.add(self.paragraph(&lines[..height]), &mut blocks);
                    height
                }
            };
            lines = &lines[taken..];
        }
        blocks
    }

    /// A word may be broken between two columns.
    fn add(&self, block: Block, blocks: &mut Vec<Block>) {
        match (blocks.last_mut(), block) {
            (Some(Block::Paragraph(text) | Block::Item { text, .. }), Block::Paragraph(next))
                if is_broken_syllable(text, &next) =>
            {
                self.compounds.join(text, &next)
            }
            (_, block) => blocks.push(block),
        }
    }

    fn paragraph(&self, lines: &[Line]) -> Block {
        let whole = |line: &Line| {
            let text = line.cells.iter().map(|cell| cell.text.as_str()).collect::<Vec<_>>().join(" ");
            Cell { text, start: line.start(), end: line.end() }
        };
        let size = lines[0].size;
        let text = self.unwrap(&lines.iter().map(whole).collect::<Vec<_>>().iter().collect::<Vec<_>>(), size);
        let level = [1.6, 1.35, 1.15].iter().position(|ratio| size >= ratio * self.body_size);
        match (text.strip_prefix(BULLETS), level) {
            (Some(text), _) => Block::Item { depth: 0, number: None, text: text.into() },
            (None, Some(level)) if lines.len() <= 3 => Block::Heading { level: level + 1, text },
            _ => Block::Paragraph(text),
        }
    }

    /// Joins the lines that broke only because the next word had no room, so that a phrase can be found across them.
    fn unwrap(&self, lines: &[&Cell], size: f64) -> String {
        let margin = lines.iter().map(|line| line.end).fold(f64::MIN, f64::max);
        let mut text = lines[0].text.clone();
        for [last, next] in lines.array_windows() {
            let word = next.text.split(' ').next().unwrap_or_default();
            let word_width = (next.end - next.start) * word.len() as f64 / next.text.len() as f64;
            let has_wrapped = last.end - last.start > NARROWEST_COLUMN * size
                && last.end + word_width + size > margin
                && !last.text.contains(LEADER);
            if is_broken_syllable(&text, word) || has_wrapped && broken_word(&text).is_some() {
                self.compounds.join(&mut text, &next.text);
                continue;
            }
            if !has_wrapped {
                text.push('\n');
            } else if !(is_unspaced(word) && text.matches(|_| true).next_back().is_some_and(is_unspaced)) {
                text.push(' ');
            }
            text += &next.text;
        }
        text
    }

    fn table(&self, lines: &[Line]) -> Vec<Block> {
        let width = lines[0].cells.len();
        // Columns of prose that were drawn across the page, a line at a time.
        let is_prose = |cell: &Cell| cell.text.split(' ').count() >= 5;
        let prose_rows = lines.iter().filter(|line| line.cells.iter().all(is_prose)).count();
        if lines.iter().all(|line| line.cells.len() == width) && prose_rows * 4 >= lines.len() * 3 {
            let column = |index: usize| {
                self.unwrap(&lines.iter().map(|line| &line.cells[index]).collect::<Vec<_>>(), lines[0].size)
            };
            return (0..width).map(|index| Block::Paragraph(column(index))).collect();
        }
        let row = |line: &Line| {
            let mut row = vec![String::new(); width];
            for (cell, column) in
                line.cells.iter().zip(columns(&lines[0], line).unwrap_or_else(|| (0..width).collect()))
            {
                row[column].clone_from(&cell.text);
            }
            row
        };
        vec![Block::Table(lines.iter().map(row).collect())]
    }
}

/// The size that most of the text has.
fn body_size(pages: &[Vec<Line>]) -> f64 {
    let mut lengths = BTreeMap::<u32, usize>::new();
    for line in pages.iter().flatten() {
        *lengths.entry((line.size * 10.0).round() as u32).or_default() += line.length();
    }
    lengths.into_iter().max_by_key(|(_, length)| *length).map_or(0.0, |(tenths, _)| f64::from(tenths) / 10.0)
}

fn is_next_below(last: &Line, next: &Line, step: f64) -> bool {
    (0.0..step * last.size.max(next.size)).contains(&(last.baseline - next.baseline))
}

fn starts_item(line: &Line) -> bool {
    line.cells[0].text.starts_with(BULLETS)
}

fn continues_paragraph(last: &Line, next: &Line) -> bool {
    is_next_below(last, next, LINE_STEP) && (0.87..1.15).contains(&(next.size / last.size)) && !starts_item(next)
}

/// How many of the first lines have their cells under those of the very first, if any do.
fn table_height(lines: &[Line]) -> Option<usize> {
    let head = &lines[0];
    if head.cells.len() < 2 || starts_item(head) {
        return None;
    }
    let is_row = |[last, next]: &&[Line; 2]| {
        next.cells.len() > 1 && is_next_below(last, next, ROW_STEP) && columns(head, next).is_some()
    };
    Some(1 + lines.array_windows().take_while(is_row).count()).filter(|height| *height > 1)
}

/// The column of each cell of a row, if no two share one.
fn columns(head: &Line, row: &Line) -> Option<Vec<usize>> {
    let column = |cell: &Cell| {
        let index = head.cells.partition_point(|above| above.end < cell.start);
        let distance = |index: &usize| (head.cells[*index].start - cell.end).max(cell.start - head.cells[*index].end);
        let nearby = index.saturating_sub(1)..(index + 1).min(head.cells.len());
        nearby.min_by(|one, other| distance(one).total_cmp(&distance(other)))
    };
    let columns: Vec<_> = row.cells.iter().map(column).collect::<Option<_>>()?;
    columns.is_sorted_by(|left, right| left < right).then_some(columns)
}
