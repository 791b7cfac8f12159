//! From a font's codes to text.

use super::content::Glyph;
use super::streams;
use hayro_cmap::BfString;
use hayro_font::kurbo::Vec2;
use hayro_font::{CMapResolverFn, CharCode, FontCache, FontGlyph, FontQuery, FontResolverFn, UNITS_PER_EM};
use hayro_syntax::object::{Dict, ObjectIdentifier};
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;
use unicode_normalization::UnicodeNormalization;

const UNKNOWN: &str = "\u{FFFD}";

/// A document's fonts.
pub struct Fonts<'a> {
    cache: FontCache<'a>,
    by_object: HashMap<ObjectIdentifier, Option<Rc<Font<'a>>>>,
    substitutes: FontResolverFn,
    cmaps: CMapResolverFn,
}

pub struct Font<'a> {
    parsed: hayro_font::Font<'a>,
    characters: RefCell<BTreeMap<u32, Character>>,
}

#[derive(Clone)]
pub struct Character {
    pub text: Rc<str>,
    /// In em.
    pub advance: Vec2,
}

impl<'a> Fonts<'a> {
    pub fn new() -> Self {
        let substitutes: FontResolverFn = Arc::new(|query| match query {
            FontQuery::Standard(font) => Some(font.get_font_data()),
            FontQuery::Fallback(query) => Some(query.pick_standard_font().get_font_data()),
        });
        let cmaps = Arc::new(hayro_cmap::load_embedded);
        Self { cache: FontCache::new(), by_object: HashMap::new(), substitutes, cmaps }
    }

    /// The font of a name among a page's or a form's `fonts`.
    pub fn get(&mut self, fonts: &Dict<'a>, name: &[u8]) -> Option<Rc<Font<'a>>> {
        let load = || {
            let font: Dict = fonts.get(name)?;
            // With a damaged map, each glyph could be any letter.
            font.get("ToUnicode").map(|map| streams::unpack(&map)).transpose().ok()?;
            let parsed = self.cache.font(&font, &self.substitutes, &self.cmaps)?;
            Some(Rc::new(Font { parsed, characters: RefCell::default() }))
        };
        match fonts.get_ref(name) {
            Some(object) => self.by_object.entry(object.into()).or_insert_with(load).clone(),
            None => load(),
        }
    }
}

impl Font<'_> {
    pub fn is_horizontal(&self) -> bool {
        self.parsed.is_horizontal()
    }

    /// The code that `bytes` start with.
    pub fn read(&self, bytes: &[u8]) -> (CharCode, Character) {
        let code = self.parsed.read_code(bytes, 0);
        (code, self.characters.borrow_mut().entry(code.value).or_insert_with(|| self.character(code)).clone())
    }

    fn character(&self, code: CharCode) -> Character {
        let mapped = match self.parsed.glyph(self.parsed.map_code(code), code) {
            FontGlyph::Outline(glyph) => glyph.as_unicode(),
            FontGlyph::Type3(glyph) => glyph.as_unicode(),
        };
        let text = match mapped {
            Some(BfString::Char(character)) => plain(&character.to_string()),
            Some(BfString::String(text)) => plain(&text),
            None => UNKNOWN.into(),
        };
        Character { text, advance: self.parsed.code_advance(code) / f64::from(UNITS_PER_EM) }
    }
}

/// The letters that a person would type for a glyph.
pub fn plain(text: &str) -> Rc<str> {
    /// Each use of a glyph repeats its text.
    const LONGEST: usize = 256;
    let mut plain = String::new();
    for character in text.chars().take(LONGEST) {
        match character {
            // Ligatures, Arabic's joined forms, and the radicals that share a glyph with an ideograph.
            '\u{FB00}'..='\u{FDFF}' | '\u{FE70}'..='\u{FEFC}' | '\u{2F00}'..='\u{2FDF}' => {
                plain.extend(character.nfkc())
            }
            // Office's bullets, in Symbol and Wingdings.
            '\u{F0B7}' | '\u{F0A7}' | '\u{F06C}' | '\u{F0D8}' => plain.push('•'),
            _ if character.is_whitespace() => plain.push(' '),
            '\u{E000}'..='\u{F8FF}' | '\u{F0000}'.. => return UNKNOWN.into(),
            _ if character.is_control() => return UNKNOWN.into(),
            _ => plain.push(character),
        }
    }
    plain.into()
}

/// Returns whether text was lost. The odd symbol stays, as U+FFFD.
///
/// Where much of a font is unmapped, the rest is mapped by chance, so all of it goes.
pub fn drop_unmapped(glyphs: &mut Vec<Glyph>) -> bool {
    let is_unknown = |glyph: &Glyph| &*glyph.text == UNKNOWN;
    let has_words = glyphs.windows(3).any(|run| run.iter().all(is_unknown));
    if !has_words && glyphs.iter().filter(|glyph| is_unknown(glyph)).count() * 10 <= glyphs.len() {
        return false;
    }
    let mut counts = BTreeMap::<usize, (usize, usize)>::new();
    for glyph in glyphs.iter() {
        let (unknown, all) = counts.entry(glyph.font).or_default();
        *unknown += usize::from(is_unknown(glyph));
        *all += 1;
    }
    glyphs.retain(|glyph| !is_unknown(glyph) && counts[&glyph.font].0 * 4 < counts[&glyph.font].1);
    true
}
