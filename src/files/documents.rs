//! The text of a PDF, a Word document or a spreadsheet.

use crate::domain::text::is_longer;
use anyhow::{Context, Result, anyhow};
use calamine::{Cell, Data, Range, Reader, SheetVisible};
use indexmap::IndexSet;
use quick_xml::events::Event;
use serde::{Deserialize, Serialize};
use std::io::{BufRead, BufReader, Cursor};
use zip::ZipArchive;

const PDF: &[u8] = b"%PDF-";
const ZIP: &[u8] = b"PK\x03\x04";
const OLD_OFFICE: &[u8] = b"\xD0\xCF\x11\xE0";

/// In characters.
const LONGEST_STAMP: usize = 60;
/// In pixels. Providers scale a larger image down.
const LONGEST_SIDE: f32 = 1568.0;

pub fn is_one(bytes: &[u8]) -> bool {
    [PDF, ZIP, OLD_OFFICE].iter().any(|start| bytes.starts_with(start))
}

/// A page, a sheet, or all of a document that has neither.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Part {
    pub label: String,
    pub text: String,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Form {
    #[default]
    Prose,
    /// The text is CSV.
    Table,
    /// The page of this index is a picture, with hardly any text.
    Scan(usize),
}

/// It may panic or never end, so it only runs in a process of its own.
pub(super) fn parts_of(bytes: &[u8]) -> Result<Vec<Part>> {
    if bytes.starts_with(PDF) {
        return of_pdf(bytes);
    }
    match ZipArchive::new(Cursor::new(bytes)) {
        Ok(archive) if archive.index_for_name("word/document.xml").is_some() => {
            Ok(vec![Part { text: of_word(archive)?, ..Part::default() }])
        }
        _ => of_spreadsheet(bytes),
    }
}

/// The library's own shortcuts run pages together, or stop without a word at one that they cannot read.
fn of_pdf(bytes: &[u8]) -> Result<Vec<Part>> {
    let (mut document, mut pages) = (pdf_extract::Document::load_mem(bytes)?, Vec::new());
    // Many are locked against changes, and open to read.
    if document.is_encrypted() {
        document.decrypt("").map_err(|_| anyhow!("it has a password"))?;
    }
    for (index, (number, id)) in document.get_pages().into_iter().enumerate() {
        let mut text = String::new();
        pdf_extract::output_doc_page(&document, &mut pdf_extract::PlainTextOutput::new(&mut text), number)?;
        let has_picture = || {
            text.trim().is_empty() && !document.get_page_content(id).unwrap_or_default().trim_ascii().is_empty()
                || document.get_page_images(id).is_ok_and(|images| !images.is_empty())
        };
        // A scanner may stamp a line on each page.
        let form =
            if !is_longer(text.trim(), LONGEST_STAMP) && has_picture() { Form::Scan(index) } else { Form::Prose };
        pages.push(Part { label: format!("page {number}"), text, form });
    }
    Ok(pages)
}

/// As a PNG. `None` if the page is blank.
pub(super) fn picture_of(pdf: Vec<u8>, index: usize) -> Result<Option<Vec<u8>>> {
    let pdf = hayro::hayro_syntax::Pdf::new(pdf).map_err(|error| anyhow!("{error:?}"))?;
    let page = pdf.pages().get(index).context("the page is missing")?;
    let (width, height) = page.render_dimensions();
    let scale = LONGEST_SIDE / width.max(height);
    let size = hayro::PixmapSettings {
        x_scale: scale,
        y_scale: scale,
        bg_color: hayro::vello_cpu::color::palette::css::WHITE,
    };
    let picture = hayro::render(page, &hayro::RenderCache::new(), &Default::default(), &Default::default(), &size);
    let is_blank = picture.data_as_u8_slice().iter().all(|&byte| byte == u8::MAX);
    Ok(if is_blank { None } else { Some(picture.into_png()?) })
}

/// A letter has its number and its bank account around the body.
fn of_word(mut archive: ZipArchive<Cursor<&[u8]>>) -> Result<String> {
    let (names, mut parts) =
        (archive.file_names().map(|name| Ok(name?.into_owned())).collect::<Result<Vec<_>>>()?, IndexSet::new());
    for start in ["word/header", "word/document", "word/footnotes", "word/endnotes", "word/footer"] {
        for name in names.iter().filter(|name| name.starts_with(start) && name.ends_with(".xml")) {
            parts.insert(of_word_part(BufReader::new(archive.by_name(name)?))?);
        }
    }
    Ok(parts.into_iter().filter(|part| !part.trim().is_empty()).collect())
}

/// One line for each paragraph, and for each row of a table.
fn of_word_part(document: impl BufRead) -> Result<String> {
    let (mut reader, mut buffer) = (quick_xml::Reader::from_reader(document), Vec::new());
    let (mut text, mut is_in_text) = (String::new(), false);
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer)? {
            Event::Start(tag) => is_in_text = tag.local_name().as_ref() == "t",
            Event::Text(words) if is_in_text => text += &words.xml10_content(),
            Event::GeneralRef(name) if is_in_text => text += &quick_xml::escape::unescape(&format!("&{};", &*name))?,
            Event::Empty(tag) => match tag.local_name().as_ref() {
                // One with attributes defines a tab stop.
                "tab" if tag.attributes().next().is_none() => text.push('\t'),
                "br" | "cr" => text.push('\n'),
                "noBreakHyphen" => text.push('-'),
                _ => {}
            },
            Event::End(tag) => {
                is_in_text = false;
                match tag.local_name().as_ref() {
                    "p" => text.push('\n'),
                    "tc" => end_with(&mut text, '\n', '\t'),
                    "tr" => end_with(&mut text, '\t', '\n'),
                    _ => {}
                }
            }
            Event::Eof => return Ok(text),
            _ => {}
        }
    }
}

fn end_with(text: &mut String, in_place_of: char, end: char) {
    text.truncate(text.strip_suffix(in_place_of).unwrap_or(text).len());
    text.push(end);
}

fn of_spreadsheet(bytes: &[u8]) -> Result<Vec<Part>> {
    let (mut workbook, mut sheets) = (calamine::open_workbook_auto_from_rs(Cursor::new(bytes))?, Vec::new());
    for calamine::Sheet { name, visible, .. } in workbook.sheets_metadata().to_vec() {
        let sheet =
            with_formulas(workbook.worksheet_range(&name)?, &workbook.worksheet_formula(&name).unwrap_or_default())?;
        let mut table = csv::Writer::from_writer(Vec::new());
        for row in sheet.rows().filter(|row| row.iter().any(|cell| *cell != Data::Empty)) {
            table.write_record(row.iter().map(cell_text))?;
        }
        let table = String::from_utf8(table.into_inner()?)?;
        let remark = if visible == SheetVisible::Visible { "" } else { " (hidden)" };
        sheets.extend((!table.is_empty()).then(|| Part {
            label: format!("Sheet {name}{remark}"),
            text: table,
            form: Form::Table,
        }));
    }
    Ok(sheets)
}

/// A program that writes a sheet may leave its formulas uncalculated. They are then shown in place of their values.
fn with_formulas(values: Range<Data>, formulas: &Range<String>) -> Result<Range<Data>> {
    let uncalculated =
        used_cells(formulas).filter(|(at, _)| values.get_value(*at).is_none_or(|value| *value == Data::Empty));
    let mut cells =
        Vec::from_iter(uncalculated.map(|(at, formula)| Cell::new(at, Data::String(format!("={formula}")))));
    if cells.is_empty() {
        return Ok(values);
    }
    cells.extend(used_cells(&values).map(|(at, value)| Cell::new(at, value.clone())));
    cells.sort_by_key(Cell::get_position);
    Ok(Range::from_sparse(cells)?)
}

/// Each with its place on the sheet.
fn used_cells<T: calamine::CellType>(range: &Range<T>) -> impl Iterator<Item = ((u32, u32), &T)> {
    let (top, left) = range.start().unwrap_or_default();
    range.used_cells().map(move |(row, column, cell)| ((top + row as u32, left + column as u32), cell))
}

/// A time is stored as a number of days.
fn cell_text(cell: &Data) -> String {
    let Data::DateTime(time) = cell else { return cell.to_string() };
    let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
    let (date, clock) = (format!("{year:04}-{month:02}-{day:02}"), format!("{hour:02}:{minute:02}:{second:02}"));
    match time.as_f64() {
        days if time.is_duration() => format!("{}:{minute:02}:{second:02}", (days * 86_400.0).round() as i64 / 3600),
        days if days < 1.0 => clock,
        days if days.fract() == 0.0 => date,
        _ => format!("{date} {clock}"),
    }
}
