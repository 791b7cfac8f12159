//! Runs the instructions that place text, and no others.

use super::fonts::{self, Font, Fonts};
use super::streams::{self, Unusable};
use crate::MIB;
use encoding_rs::WINDOWS_1252;
use hayro_font::kurbo::{Affine, Point, Vec2};
use hayro_syntax::content::{Instruction, UntypedIter};
use hayro_syntax::object::{self, Array, Dict, Name, Object, ObjectIdentifier, Stream};
use hayro_syntax::page::{Page, Resources};
use std::mem::take;
use std::rc::Rc;
use witfold_sdk::{Result, bail, ensure};

/// A page of small print has 20,000.
const MOST_GLYPHS: usize = 500_000;
const DEEPEST_FORM: usize = 32;
/// The work of opening a form, in bytes of instructions.
const FORM_COST: usize = 256;
const DEEPEST_STATE: usize = 4096;
const TOO_MUCH_WORK: &str = "too large: its pages unpack to far more than the file holds";

pub struct Glyph {
    pub text: Rc<str>,
    /// Tells a page's fonts apart.
    pub font: usize,
    pub origin: Point,
    /// The direction of writing, of length 1.
    pub direction: Vec2,
    pub width: f64,
    pub size: f64,
}

impl Glyph {
    pub fn is_space(&self) -> bool {
        &*self.text == " "
    }
}

/// What is on a page.
#[derive(Default)]
pub struct Drawn {
    /// In the order of drawing.
    pub glyphs: Vec<Glyph>,
    /// The area that images cover, in square points.
    pub image_area: f64,
    pub has_curves: bool,
    /// A stream or a font is missing or ends early.
    pub is_incomplete: bool,
    /// Its instructions hold bytes that are none, so its strings cannot be trusted either.
    pub is_garbled: bool,
}

/// What `q` saves.
#[derive(Clone, Default)]
struct State<'a> {
    transform: Affine,
    font: Option<Rc<Font<'a>>>,
    font_size: f64,
    character_spacing: f64,
    word_spacing: f64,
    stretch: f64,
    leading: f64,
    rise: f64,
}

/// The state within one stream.
#[derive(Default)]
struct Frame<'a> {
    state: State<'a>,
    saved: Vec<State<'a>>,
    text: Affine,
    line: Affine,
    is_in_text: bool,
    /// For each open span of marked content that has an `ActualText`, that text and the span's first glyph.
    spans: Vec<Option<(Rc<str>, usize)>>,
}

pub struct Interpreter<'a> {
    fonts: Fonts<'a>,
    open_forms: Vec<ObjectIdentifier>,
    /// In bytes of instructions. Forms that draw each other many times over multiply a small file.
    work_left: usize,
    drawn: Drawn,
}

impl<'a> Interpreter<'a> {
    pub fn new(file_size: usize) -> Self {
        let work_left = file_size.saturating_mul(64).saturating_add(32 * MIB);
        Self { fonts: Fonts::new(), open_forms: Vec::new(), work_left, drawn: Drawn::default() }
    }

    pub fn page(&mut self, page: &Page<'a>) -> Result<Drawn> {
        let streams = match page.raw().get::<Object>("Contents") {
            Some(Object::Array(parts)) => parts.filter_iter().collect(),
            Some(Object::Stream(stream)) => vec![stream],
            _ => {
                self.drawn.is_incomplete = page.raw().get_ref("Contents").is_some();
                Vec::new()
            }
        };
        let state = State { stretch: 1.0, ..State::default() };
        self.run(&streams, page.resources(), state.clone())?;
        for annotation in page.raw().get::<Array>("Annots").iter().flat_map(Array::filter_iter::<Dict>) {
            if let Some((appearance, corner)) = text_appearance(&annotation) {
                self.form(
                    &appearance,
                    page.resources(),
                    State { transform: Affine::translate(corner), ..state.clone() },
                )?;
            }
        }
        Ok(take(&mut self.drawn))
    }

    fn spend(&mut self, work: usize) -> Result<()> {
        ensure!(work <= self.work_left, TOO_MUCH_WORK);
        self.work_left -= work;
        Ok(())
    }

    fn run(&mut self, streams: &[Stream<'a>], resources: &Resources<'a>, state: State<'a>) -> Result<()> {
        let mut content = Vec::new();
        for stream in streams {
            let decoded = match streams::unpack(stream) {
                Ok(decoded) => decoded,
                Err(Unusable::TooLarge) => bail!(TOO_MUCH_WORK),
                Err(Unusable::Damaged) => {
                    self.drawn.is_incomplete = true;
                    // What follows may rely on a font that this stream has set.
                    return self.spend(stream.raw_data().len());
                }
            };
            self.spend(decoded.len())?;
            content.extend_from_slice(&decoded);
            content.push(b'\n');
        }
        let mut frame = Frame { state, ..Frame::default() };
        let mut instructions = UntypedIter::new(&content);
        while let Some(instruction) = instructions.next() {
            self.obey(&instruction, &mut frame, resources)?;
        }
        self.drawn.is_incomplete |= frame.is_in_text;
        Ok(())
    }

    fn obey(&mut self, instruction: &Instruction, frame: &mut Frame<'a>, resources: &Resources<'a>) -> Result<()> {
        let operand = |index| instruction.operands().nth(index);
        let number = |index| if let Some(Object::Number(it)) = operand(index) { it.as_f64() } else { 0.0 };
        let name = |index| if let Some(Object::Name(it)) = operand(index) { &**it } else { &[][..] };
        let matrix = || Affine::new([0, 1, 2, 3, 4, 5].map(number));
        match &**instruction.operator {
            b"q" if frame.saved.len() < DEEPEST_STATE => frame.saved.push(frame.state.clone()),
            b"Q" => frame.state = frame.saved.pop().unwrap_or_else(|| frame.state.clone()),
            b"cm" => frame.state.transform *= matrix(),
            b"BT" => (frame.text, frame.line, frame.is_in_text) = (Affine::IDENTITY, Affine::IDENTITY, true),
            b"ET" => frame.is_in_text = false,
            b"Tc" => frame.state.character_spacing = number(0),
            b"Tw" => frame.state.word_spacing = number(0),
            b"Tz" => frame.state.stretch = number(0) / 100.0,
            b"TL" => frame.state.leading = number(0),
            b"Ts" => frame.state.rise = number(0),
            b"Tf" => (frame.state.font, frame.state.font_size) = (self.fonts.get(&resources.fonts, name(0)), number(1)),
            b"Tm" => (frame.text, frame.line) = (matrix(), matrix()),
            b"Td" => frame.start_line(number(0), number(1)),
            b"TD" => {
                frame.state.leading = -number(1);
                frame.start_line(number(0), number(1));
            }
            b"T*" => frame.next_line(),
            b"Tj" | b"TJ" => self.show(operand(0), frame)?,
            b"'" => {
                frame.next_line();
                self.show(operand(0), frame)?;
            }
            b"\"" => {
                (frame.state.word_spacing, frame.state.character_spacing) = (number(0), number(1));
                frame.next_line();
                self.show(operand(2), frame)?;
            }
            b"BMC" | b"BDC" => frame.spans.push(actual_text(operand(1)).map(|text| (text, self.drawn.glyphs.len()))),
            b"EMC" => {
                if let Some((text, first)) = frame.spans.pop().flatten() {
                    self.replace(first, text);
                }
            }
            b"Do" => self.draw_object(name(0), resources, &frame.state)?,
            b"BI" => self.drawn.image_area += frame.state.image_area(),
            b"c" => self.drawn.has_curves = true,
            other => self.drawn.is_garbled |= !other.is_ascii(),
        }
        Ok(())
    }

    fn draw_object(&mut self, name: &[u8], resources: &Resources<'a>, state: &State<'a>) -> Result<()> {
        let is_open = resources.x_objects.get_ref(name).is_some_and(|it| self.open_forms.contains(&it.into()));
        ensure!(!is_open && self.open_forms.len() < DEEPEST_FORM, "damaged: a page draws itself in a loop");
        match resources.x_objects.get::<Stream>(name) {
            Some(form) if form.dict().get::<Name>("Subtype").as_deref() == Some(b"Form") => {
                self.form(&form, resources, state.clone())?;
            }
            Some(_) => self.drawn.image_area += state.image_area(),
            None => self.drawn.is_incomplete = true,
        }
        Ok(())
    }

    fn form(&mut self, form: &Stream<'a>, outer: &Resources<'a>, mut state: State<'a>) -> Result<()> {
        self.spend(FORM_COST + form.dict().data().len())?;
        state.transform *= form.dict().get("Matrix").map_or(Affine::IDENTITY, Affine::new);
        let own = form.dict().get("Resources").map(Resources::new);
        self.open_forms.push(form.obj_id());
        self.run(std::slice::from_ref(form), own.as_ref().unwrap_or(outer), state)?;
        self.open_forms.pop();
        Ok(())
    }

    fn show(&mut self, operand: Option<&Object>, frame: &mut Frame<'a>) -> Result<()> {
        let Some(font) = frame.state.font.clone() else {
            self.drawn.is_incomplete = true;
            return Ok(());
        };
        let forward = if font.is_horizontal() { Vec2::new(frame.state.stretch, 0.0) } else { Vec2::new(0.0, 1.0) };
        let mut show = |piece: &Object| match piece {
            Object::String(string) => self.show_string(string.as_bytes(), &font, forward, frame),
            Object::Number(back) => {
                frame.text *= Affine::translate(forward * (-back.as_f64() / 1000.0 * frame.state.font_size));
                Ok(())
            }
            _ => Ok(()),
        };
        match operand {
            Some(Object::Array(pieces)) => pieces.iter().try_for_each(|piece: Object| show(&piece)),
            other => other.map_or(Ok(()), show),
        }
    }

    fn show_string(&mut self, mut bytes: &[u8], font: &Rc<Font>, forward: Vec2, frame: &mut Frame) -> Result<()> {
        ensure!(self.drawn.glyphs.len() + bytes.len() <= MOST_GLYPHS, "too large: a page has too many characters");
        let state = &frame.state;
        let to_page = state.transform * frame.text;
        let on_page = |vector: Vec2| to_page.with_translation(Vec2::ZERO) * vector.to_point() - Point::ZERO;
        let em = on_page(forward * state.font_size);
        let length = em.length();
        let size = on_page(Vec2::new(0.0, state.font_size)).length();
        // Vertical writing has advances below zero.
        let direction = if font.is_horizontal() { em / length } else { -em / length };
        let mut moved = 0.0;
        while !bytes.is_empty() {
            let (code, character) = font.read(bytes);
            bytes = &bytes[usize::from(code.len)..];
            let advance = character.advance.x + character.advance.y;
            if size.is_normal() && direction.is_finite() {
                let origin = to_page * (forward * moved + Vec2::new(0.0, state.rise)).to_point();
                let (text, font, width) = (character.text, Rc::as_ptr(font).addr(), advance.abs() * length);
                self.drawn.glyphs.push(Glyph { text, font, origin, direction, width, size });
            }
            let word_spacing = if (code.value, code.len) == (32, 1) { state.word_spacing } else { 0.0 };
            moved += advance * state.font_size + state.character_spacing + word_spacing;
        }
        frame.text *= Affine::translate(forward * moved);
        Ok(())
    }

    /// Makes one glyph, with this text, of all from `first` on.
    fn replace(&mut self, first: usize, text: Rc<str>) {
        if let Some([glyph, rest @ ..]) = self.drawn.glyphs.get_mut(first..) {
            let end = |other: &Glyph| (other.origin - glyph.origin).dot(glyph.direction) + other.width;
            glyph.width = rest.iter().map(end).fold(glyph.width, f64::max);
            glyph.text = text;
            self.drawn.glyphs.truncate(first + 1);
        }
    }
}

impl State<'_> {
    /// An image fills the unit square.
    fn image_area(&self) -> f64 {
        self.transform.determinant().abs()
    }
}

impl Frame<'_> {
    fn start_line(&mut self, x: f64, y: f64) {
        self.line *= Affine::translate((x, y));
        self.text = self.line;
    }

    fn next_line(&mut self) {
        self.start_line(0.0, -self.state.leading);
    }
}

/// What a span's glyphs stand for, as with a ligature or a syllable. A longer text is better taken from its glyphs.
fn actual_text(properties: Option<&Object>) -> Option<Rc<str>> {
    let Object::Dict(properties) = properties? else { return None };
    let text = properties.get::<object::String>("ActualText").filter(|text| text.as_bytes().len() <= 64)?;
    Some(fonts::plain(&WINDOWS_1252.decode(text.as_bytes()).0))
}

/// What a filled field or a typed note shows, and where.
fn text_appearance<'a>(annotation: &Dict<'a>) -> Option<(Stream<'a>, Vec2)> {
    const HIDDEN: u32 = 2;
    let has_text = matches!(&*annotation.get::<Name>("Subtype")?, b"Widget" | b"FreeText");
    if !has_text || annotation.get::<u32>("F").unwrap_or(0) & HIDDEN != 0 {
        return None;
    }
    let [left, bottom, ..] = annotation.get::<[f64; 4]>("Rect")?;
    Some((annotation.get::<Dict>("AP")?.get("N")?, Vec2::new(left, bottom)))
}
