//! The text of a PDF, a Word document or a spreadsheet.

use crate::domain::text::is_longer;
use anyhow::{Context, Result, anyhow, ensure};
use calamine::{Cell, Data, Range, Reader, SheetVisible};
use indexmap::IndexSet;
use quick_xml::events::{BytesStart, Event};
use serde::{Deserialize, Serialize};
use std::io::{BufRead, BufReader, Cursor};
use std::panic::{AssertUnwindSafe, catch_unwind};
use zip::ZipArchive;

const PDF: &[u8] = b"%PDF-";
const ZIP: &[u8] = b"PK\x03\x04";
const OLD_OFFICE: &[u8] = b"\xD0\xCF\x11\xE0";

/// In characters.
const LONGEST_STAMP: usize = 300;
/// In pixels. A logo has fewer.
const SMALLEST_SCAN: i64 = 300_000;
/// In pixels. Providers scale a larger image down.
const LONGEST_SIDE: f32 = 1568.0;

pub fn is_one(bytes: &[u8]) -> bool {
    [PDF, ZIP, OLD_OFFICE].iter().any(|start| bytes.trim_ascii_start().starts_with(start))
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
    /// The text is CSV, with any separator.
    Table,
    /// The text is CSV, with commas.
    Sheet { is_hidden: bool },
    /// The page of this index has hardly any text that can be read, but has something to look at.
    Scan(usize),
}

/// It may panic or never end, so it only runs in a process of its own. With `takes_scans`, a page that cannot be read is one.
pub(super) fn parts_of(bytes: &[u8], takes_scans: bool) -> Result<Vec<Part>> {
    if bytes.trim_ascii_start().starts_with(PDF) {
        return of_pdf(bytes.trim_ascii_start(), takes_scans);
    }
    match ZipArchive::new(Cursor::new(bytes)) {
        Ok(archive) if archive.index_for_name("word/document.xml").is_some() => {
            Ok(vec![Part { text: of_word(archive)?, ..Part::default() }])
        }
        _ => of_spreadsheet(bytes),
    }
}

/// The library's own shortcuts run pages together, or stop without a word at one that they cannot read.
fn of_pdf(bytes: &[u8], takes_scans: bool) -> Result<Vec<Part>> {
    let (mut document, mut pages) = (pdf_extract::Document::load_mem(bytes)?, Vec::new());
    // Many are locked against changes, and open to read.
    if document.is_encrypted() {
        document.decrypt("").map_err(|_| anyhow!("it has a password"))?;
    }
    for (index, (number, id)) in document.get_pages().into_iter().enumerate() {
        let mut text = String::new();
        let read =
            || pdf_extract::output_doc_page(&document, &mut pdf_extract::PlainTextOutput::new(&mut text), number);
        if !matches!(catch_unwind(AssertUnwindSafe(read)), Ok(Ok(()))) {
            ensure!(takes_scans, "page {number} cannot be read");
            text.clear();
        }
        let has_picture = || {
            text.trim().is_empty() && !document.get_page_content(id).unwrap_or_default().trim_ascii().is_empty()
                || document.get_page_images(id).is_ok_and(|images| {
                    images.iter().any(|image| image.width.saturating_mul(image.height) >= SMALLEST_SCAN)
                })
        };
        // A scanner may stamp a line on each page.
        let form =
            if !is_longer(text.trim(), LONGEST_STAMP) && has_picture() { Form::Scan(index) } else { Form::Prose };
        text.extend(document.get_page_annotations(id).into_iter().flatten().filter_map(filled_in));
        pages.push(Part { label: format!("page {number}"), text, form });
    }
    Ok(pages)
}

/// What was typed into a form is not part of its page.
fn filled_in(field: &pdf_extract::Dictionary) -> Option<String> {
    let text_of =
        |key: &[u8]| pdf_extract::decode_text_string(field.get(key).ok()?).ok().filter(|text| !text.is_empty());
    Some(format!("\n{}: {}", text_of(b"T").unwrap_or_default(), text_of(b"V")?))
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

/// Of a run of text. Unmarked, 10⁶ would be 106, and an old price would run into the new.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Look {
    Plain,
    Raised,
    Struck,
    Hidden,
}

impl Look {
    fn set_by(tag: &BytesStart) -> Self {
        let value = tag.attributes().flatten().next().map(|attribute| attribute.value.into_owned());
        match (tag.local_name().as_ref(), value.as_deref()) {
            (_, Some("0" | "false" | "off")) => Self::Plain,
            ("vertAlign", Some("superscript")) => Self::Raised,
            ("strike" | "dstrike", _) => Self::Struck,
            ("vanish", _) => Self::Hidden,
            _ => Self::Plain,
        }
    }

    fn marks(self) -> (&'static str, &'static str) {
        match self {
            Self::Raised => ("^", ""),
            Self::Struck => ("~~", "~~"),
            Self::Plain | Self::Hidden => ("", ""),
        }
    }
}

/// One line for each paragraph, and for each row of a table.
fn of_word_part(document: impl BufRead) -> Result<String> {
    let (mut reader, mut buffer) = (quick_xml::Reader::from_reader(document), Vec::new());
    let (mut text, mut is_in_text, mut look) = (String::new(), false, Look::Plain);
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer)? {
            Event::Start(tag) => {
                look = if tag.local_name().as_ref() == "r" { Look::Plain } else { look };
                is_in_text = tag.local_name().as_ref() == "t" && look != Look::Hidden;
                text += if is_in_text { look.marks().0 } else { "" };
            }
            Event::Text(words) if is_in_text => text += &words.xml10_content(),
            Event::GeneralRef(name) if is_in_text => text += &quick_xml::escape::unescape(&format!("&{};", &*name))?,
            Event::Empty(tag) => match tag.local_name().as_ref() {
                // One with attributes defines a tab stop.
                "tab" if tag.attributes().next().is_none() => text.push('\t'),
                "br" | "cr" => text.push('\n'),
                "noBreakHyphen" => text.push('-'),
                _ => look = Look::set_by(&tag).max(look),
            },
            Event::End(tag) => {
                text += if std::mem::take(&mut is_in_text) { look.marks().1 } else { "" };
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
        let is_hidden = visible != SheetVisible::Visible;
        let remark = if is_hidden { " (hidden)" } else { "" };
        sheets.extend((!table.is_empty()).then(|| Part {
            label: format!("Sheet {name}{remark}"),
            text: table,
            form: Form::Sheet { is_hidden },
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_word_documents_give_text_or_are_refused() {
        let sample = "<w:body><w:p><w:r><w:t>a &amp; é&#233;</w:t><w:tab/><w:br/></w:r></w:p><w:tbl><w:tr><w:tc><w:p><w:t>b</w:t></w:p></w:tc></w:tr></w:tbl></w:body>";
        crate::fuzz::fuzz(&[sample], |xml| of_word_part(xml.as_bytes()));
    }
}
