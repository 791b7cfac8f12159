//! From glyphs to lines. Programs draw text in reading order, a column at a time, so that order is kept.
//!
//! Distances are in em.

use super::content::Glyph;
use hayro_font::kurbo::Vec2;
use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};
use unicode_normalization::UnicodeNormalization;

/// Above kerning, and below the tightest space between words.
const WORD_GAP: f64 = 0.14;
/// In a line that is not justified.
const NARROWEST_SPACE: f64 = 0.22;
/// Chinese and Japanese are justified between any two characters, and set a little apart from Latin ones.
const IDEOGRAPH_GAP: f64 = 0.45;
/// Above a space in a typewriter's font.
const CELL_GAP: f64 = 1.0;
/// Further than a superscript rises.
const OFF_THE_LINE: f64 = 0.6;
/// Less than a superscript rises.
const RAISED: f64 = 0.2;
const SHORTEST_LEADER: usize = 6;
pub const LEADER: &str = " … ";
/// Bold is sometimes faked by drawing twice, this close.
const OVERPRINT: f64 = 0.08;

pub struct Line {
    /// Never empty.
    pub cells: Vec<Cell>,
    /// Grows up the page.
    pub baseline: f64,
    /// That of most of its glyphs.
    pub size: f64,
}

/// Text between wide gaps.
pub struct Cell {
    pub text: String,
    pub start: f64,
    pub end: f64,
}

impl Line {
    pub fn start(&self) -> f64 {
        self.cells[0].start
    }

    pub fn end(&self) -> f64 {
        self.cells[self.cells.len() - 1].end
    }

    pub fn length(&self) -> usize {
        self.cells.iter().map(|cell| cell.text.len()).sum()
    }
}

/// A glyph, and where it starts along its line.
struct Placed {
    glyph: Glyph,
    start: f64,
}

impl Placed {
    fn end(&self) -> f64 {
        self.start + self.glyph.width
    }
}

pub fn assemble(glyphs: Vec<Glyph>) -> Vec<Line> {
    let (mut lines, mut open) = (Vec::new(), Vec::<Placed>::new());
    for glyph in glyphs.into_iter().filter(|glyph| !glyph.text.is_empty()) {
        if open.last().is_some_and(|last| !is_on_one_line(&open[0].glyph, &last.glyph, &glyph)) {
            lines.extend(line(&mut open));
            open.clear();
        }
        let direction = open.first().map_or(glyph.direction, |first| first.glyph.direction);
        open.push(Placed { start: glyph.origin.to_vec2().dot(direction), glyph });
    }
    lines.extend(line(&mut open));
    lines
}

fn is_on_one_line(first: &Glyph, last: &Glyph, next: &Glyph) -> bool {
    let is_level_with = |other: &Glyph| {
        first.direction.cross(next.origin - other.origin).abs() < OFF_THE_LINE * other.size.max(next.size)
    };
    let goes_back = (next.origin - last.origin).dot(first.direction) < -2.0 * next.size;
    // After a tall initial, the next line is still level with it.
    next.direction.dot(first.direction) > 0.95 && (is_level_with(last) || is_level_with(first) && !goes_back)
}

fn line(glyphs: &mut Vec<Placed>) -> Option<Line> {
    let is_right_to_left = glyphs.iter().any(|it| is_right_to_left(&it.glyph.text));
    let goes_back = glyphs.windows(2).any(|pair| pair[1].start < pair[0].start - 0.5 * pair[0].glyph.size);
    if goes_back || is_right_to_left {
        glyphs.sort_by(|one, other| one.start.total_cmp(&other.start));
    }
    glyphs.dedup_by(|next, last| {
        let is_close = (next.start - last.start).abs() < (OVERPRINT * last.glyph.size).min(last.glyph.width / 2.0);
        is_close && next.glyph.text == last.glyph.text
    });
    let mut sizes: Vec<_> = glyphs.iter().map(|it| &it.glyph).filter(|glyph| !glyph.is_space()).collect();
    let middle = sizes.len().checked_sub(1)? / 2;
    let typical = *sizes.select_nth_unstable_by(middle, |one, other| one.size.total_cmp(&other.size)).1;
    let baseline = Vec2::cross(typical.direction, typical.origin.to_vec2());
    let is_near = |last: &Placed, next: &Placed| next.start - last.end() < CELL_GAP * typical.size;
    let cells = glyphs.chunk_by(is_near).filter_map(|glyphs| cell(glyphs, is_right_to_left)).collect();
    Some(Line { cells, baseline, size: typical.size }).filter(|line| !line.cells.is_empty())
}

fn cell(glyphs: &[Placed], is_right_to_left: bool) -> Option<Cell> {
    let mut pieces: Vec<&str> = Vec::with_capacity(glyphs.len() + 16);
    let mut end = glyphs[0].start;
    let mut accent_to_come = None;
    let word_gap = WORD_GAP + letter_spacing(glyphs);
    for (index, placed) in glyphs.iter().enumerate() {
        let text = &*placed.glyph.text;
        let has_ideograph = is_unspaced(text) || pieces.last().is_some_and(|last| is_unspaced(last));
        // TeX draws an accent as a glyph of its own, over the letter.
        let middle = placed.start + placed.glyph.width / 2.0;
        match combining(text) {
            Some(mark) if middle < end => pieces.push(mark),
            Some(mark) if glyphs.get(index + 1).is_some_and(|next| next.start < middle) => {
                accent_to_come = Some(mark);
                continue;
            }
            _ => {
                if placed.start - end > if has_ideograph { IDEOGRAPH_GAP } else { word_gap } * placed.glyph.size {
                    pieces.push(" ");
                } else if index > 0 && starts_exponent(&glyphs[index - 1].glyph, &placed.glyph) {
                    pieces.push("^");
                }
                pieces.push(if text == "ı" && accent_to_come.is_some() { "i" } else { text });
                pieces.extend(accent_to_come.take());
            }
        }
        end = end.max(placed.end());
    }
    let text = if is_right_to_left { in_logical_order(&pieces) } else { pieces.concat() };
    let text: String = if text.is_ascii() { text.trim().into() } else { text.trim().nfc().collect() };
    Some(Cell { text: with_short_leader(text), start: glyphs[0].start, end }).filter(|cell| !cell.text.is_empty())
}

/// Of a title whose letters are set apart. Words of one letter each are further apart, or have no spaces drawn.
fn letter_spacing(glyphs: &[Placed]) -> f64 {
    let is_letter = |it: &Placed| it.glyph.text.starts_with(char::is_alphabetic);
    let gap = |[last, next]: &[Placed; 2]| (next.start - last.end()) / next.glyph.size;
    let mut wide = Vec::from_iter(glyphs.array_windows().map(gap).filter(|gap| *gap > WORD_GAP / 2.0));
    if wide.len() < 4
        || wide.len() * 4 < glyphs.len() * 3
        || glyphs.iter().filter(|it| is_letter(it)).count() * 2 < glyphs.len()
    {
        return 0.0;
    }
    wide.sort_by(f64::total_cmp);
    let typical = wide[wide.len() / 2];
    if typical < NARROWEST_SPACE || glyphs.iter().any(|it| it.glyph.is_space()) { typical } else { 0.0 }
}

/// Or a footnote's mark. Run together, they would make another number or another word.
fn starts_exponent(base: &Glyph, next: &Glyph) -> bool {
    next.size < 0.85 * base.size
        && base.direction.cross(next.origin - base.origin) > RAISED * base.size
        && base.text.ends_with(char::is_alphanumeric)
        && next.text.starts_with(|it: char| it.is_ascii_digit() || matches!(it, '-' | '−'))
}

/// The dots that lead to a page's number in a table of contents.
fn with_short_leader(text: String) -> String {
    let before_page = text.trim_end_matches(|it: char| it.is_ascii_digit() || "ivxl".contains(it));
    let title = before_page.trim_end_matches(['.', ' ']);
    if before_page[title.len()..].matches('.').count() < SHORTEST_LEADER {
        return text;
    }
    format!("{title}{LEADER}{}", &text[before_page.len()..])
}

fn combining(accent: &str) -> Option<&'static str> {
    Some(match accent {
        "`" => "\u{300}",
        "´" => "\u{301}",
        "ˆ" => "\u{302}",
        "˜" => "\u{303}",
        "¯" => "\u{304}",
        "˘" => "\u{306}",
        "˙" => "\u{307}",
        "¨" => "\u{308}",
        "˚" => "\u{30A}",
        "˝" => "\u{30B}",
        "ˇ" => "\u{30C}",
        "¸" => "\u{327}",
        "˛" => "\u{328}",
        _ => return None,
    })
}

/// Whether it starts in a script that has no spaces between words.
pub fn is_unspaced(text: &str) -> bool {
    text.starts_with(|it| matches!(it, '\u{2E80}'..='\u{30FF}' | '\u{3400}'..='\u{9FFF}' | '\u{FF00}'..='\u{FF9F}'))
}

fn is_right_to_left(text: &str) -> bool {
    !text.is_ascii() && text.chars().any(|it| matches!(bidi_class(it), BidiClass::R | BidiClass::AL))
}

/// Reordering for display undoes itself. A ligature moves as one.
fn in_logical_order(pieces: &[&str]) -> String {
    let leading: String = pieces.iter().filter_map(|piece| piece.chars().next()).collect();
    let count = |wanted: &[BidiClass]| leading.chars().filter(|it| wanted.contains(&bidi_class(*it))).count();
    let base =
        if count(&[BidiClass::R, BidiClass::AL]) >= count(&[BidiClass::L]) { Level::rtl() } else { Level::ltr() };
    let levels = ParagraphBidiInfo::new(&leading, Some(base)).reordered_levels_per_char(0..leading.len());
    ParagraphBidiInfo::reorder_visual(&levels).into_iter().map(|index| pieces[index]).collect()
}
