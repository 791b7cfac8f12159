//! Excel. A sheet is streamed, and becomes a table of the rows and columns that hold something.

use super::package::Package;
use super::{sheet_notes, xml};
use crate::document::{Document, MOST_TEXT};
use crate::markdown::Block;
use calamine::{DataRef, ExcelDateTime, Reader, SheetType, Xlsx, XlsxError};
use roxmltree::Node;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::Cursor;
use witfold_sdk::{Result, anyhow};

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

pub fn read(package: &mut Package, main: &str, root: Node) -> Result<Document> {
    package.check(|name| !name.contains("/media/"))?;
    let damaged = |_| anyhow!("damaged: a part of the workbook cannot be read");
    let mut workbook = Workbook::new(Cursor::new(package.bytes)).map_err(damaged)?;
    let parts: HashMap<_, _> = package.links(main)?.into_iter().map(|link| (link.id, link.part)).collect();
    let named = |sheet| Some((xml::attribute(sheet, "name")?, parts.get(xml::attribute(sheet, "id")?)?));
    let sheet_parts: HashMap<_, _> = xml::outermost(root, "sheet").into_iter().filter_map(named).collect();
    let mut document = Document::default();
    for sheet in workbook.sheets_metadata().to_vec() {
        if document.is_full() {
            break;
        }
        let (label, mut blocks) = (format!("sheet {}", sheet.name), Vec::new());
        if sheet.typ == SheetType::WorkSheet {
            let cells = Cells::read(&mut workbook, &sheet.name).map_err(damaged)?;
            if let Some(row) = cells.cut_at {
                document.skipped.push(format!("{label} is too large, and is cut at row {row}"));
            }
            blocks.push(cells.into_table());
        }
        let notes = sheet_parts.get(sheet.name.as_str()).map_or(Vec::new(), |part| sheet_notes::read(package, part));
        let (read, unread): (Vec<_>, Vec<_>) = notes.into_iter().partition(Result::is_ok);
        blocks.extend(read.into_iter().flatten().flatten());
        if let Some(Err(why)) = unread.first() {
            document.skipped.push(format!("some comments or drawings of {label} are left out: {why}"));
        }
        document.push(Some(label), &blocks);
    }
    Ok(document)
}

#[derive(Default)]
struct Cells {
    rows: BTreeMap<u32, Vec<(u32, String)>>,
    columns: BTreeSet<u32>,
    size: usize,
    cut_at: Option<u32>,
}

impl Cells {
    fn read(workbook: &mut Workbook, sheet: &str) -> Result<Self, XlsxError> {
        let mut reader = workbook.worksheet_cells_reader(sheet)?;
        let formats = reader.styles().iter().map(|style| style.number_format.as_ref());
        let is_percent: Vec<_> = formats.map(|it| it.is_some_and(|it| it.format_code.ends_with('%'))).collect();
        let (mut cells, mut has_blanks) = (Self::default(), false);
        while let (None, Some((cell, style))) = (cells.cut_at, reader.next_cell_with_style_id()?) {
            has_blanks |= *cell.get_value() == DataRef::Empty;
            cells.add(cell.get_position(), shown(cell.get_value(), is_percent.get(style) == Some(&true)));
        }
        drop(reader);
        if has_blanks {
            cells.add_formulas(workbook, sheet)?;
        }
        Ok(cells)
    }

    /// Those without a result, as libraries such as openpyxl write them.
    fn add_formulas(&mut self, workbook: &mut Workbook, sheet: &str) -> Result<(), XlsxError> {
        let mut reader = workbook.worksheet_cells_reader(sheet)?;
        while let (None, Some(cell)) = (self.cut_at, reader.next_cell_with_formula()?) {
            if let (DataRef::Empty, Some(formula)) = (cell.value, cell.formula) {
                self.add(cell.pos, format!("={formula}"));
            }
        }
        Ok(())
    }

    fn add(&mut self, (row, column): (u32, u32), text: String) {
        if text.is_empty() {
            return;
        }
        self.size += text.len();
        // Empty cells take room in the table too.
        if self.size + (self.rows.len() + 1) * (self.columns.len() + 1) * " | ".len() > MOST_TEXT {
            self.cut_at = Some(row.saturating_add(1));
        } else {
            self.columns.insert(column);
            self.rows.entry(row).or_default().push((column, text));
        }
    }

    fn into_table(self) -> Block {
        let columns = Vec::from_iter(self.columns);
        let row = |cells: Vec<(u32, String)>| {
            let mut row = vec![String::new(); columns.len()];
            for (column, text) in cells {
                row[columns.partition_point(|it| *it < column)] = text;
            }
            row
        };
        Block::Table(self.rows.into_values().map(row).collect())
    }
}

fn shown(value: &DataRef, is_percent: bool) -> String {
    match value {
        DataRef::Int(number) => shown(&DataRef::Float(*number as f64), is_percent),
        DataRef::Float(number) if is_percent => format!("{}%", rounded(number * 100.0)),
        DataRef::Float(number) => rounded(*number).to_string(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::SharedString(text) => (*text).into(),
        DataRef::Bool(value) => value.to_string().to_uppercase(),
        DataRef::DateTime(time) => date_and_time(time),
        DataRef::Error(error) => error.to_string(),
        DataRef::Empty => String::new(),
    }
}

/// To the 15 digits that Excel shows, so that 0.1 + 0.2 is 0.3.
fn rounded(number: f64) -> f64 {
    if number.fract() == 0.0 { number } else { format!("{number:.14e}").parse().unwrap_or(number) }
}

fn date_and_time(time: &ExcelDateTime) -> String {
    let days = time.as_f64();
    if time.is_duration() || days < 1.0 {
        let (sign, seconds) = (if days < 0.0 { "-" } else { "" }, (days.abs() * 86_400.0).round() as u64);
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    match time.to_ymd_hms_milli() {
        (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, _) => {
            format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
    }
}
