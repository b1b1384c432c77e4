//! The text of a PDF, a Word document or a spreadsheet.

use anyhow::Result;
use calamine::{Data, Reader};
use quick_xml::events::Event;
use std::io::{BufRead, BufReader, Cursor};

const PDF: &[u8] = b"%PDF-";
const ZIP: &[u8] = b"PK\x03\x04";
const OLD_OFFICE: &[u8] = b"\xD0\xCF\x11\xE0";

pub(super) fn is_one(bytes: &[u8]) -> bool {
    [PDF, ZIP, OLD_OFFICE].iter().any(|start| bytes.starts_with(start))
}

/// It may panic or never end, so it only runs in a process of its own.
pub(super) fn text_of(bytes: &[u8]) -> Result<String> {
    if bytes.starts_with(PDF) {
        return of_pdf(bytes);
    }
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).ok();
    match archive.as_mut().and_then(|archive| archive.by_name("word/document.xml").ok()) {
        Some(document) => of_word(BufReader::new(document)),
        None => of_spreadsheet(bytes),
    }
}

/// The library's own shortcuts run pages together, or stop without a word at one that they cannot read.
fn of_pdf(bytes: &[u8]) -> Result<String> {
    let (mut document, mut text) = (pdf_extract::Document::load_mem(bytes)?, String::new());
    // Many are locked against changes, and open to read.
    if document.is_encrypted() {
        document.decrypt("")?;
    }
    for page in document.get_pages().into_keys() {
        pdf_extract::output_doc_page(&document, &mut pdf_extract::PlainTextOutput::new(&mut text), page)?;
        text.push('\n');
    }
    Ok(text)
}

/// One line for each paragraph, and for each row of a table.
fn of_word(document: impl BufRead) -> Result<String> {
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

/// Each sheet under its name, as CSV.
fn of_spreadsheet(bytes: &[u8]) -> Result<String> {
    let (mut workbook, mut text) = (calamine::open_workbook_auto_from_rs(Cursor::new(bytes))?, Vec::new());
    for name in workbook.sheet_names() {
        let (sheet, mut table) = (workbook.worksheet_range(&name)?, csv::Writer::from_writer(Vec::new()));
        for row in sheet.rows().filter(|row| row.iter().any(|cell| *cell != Data::Empty)) {
            table.write_record(row.iter().map(cell_text))?;
        }
        let table = String::from_utf8(table.into_inner()?)?;
        text.extend((!table.is_empty()).then(|| format!("Sheet {name}:\n{table}")));
    }
    Ok(text.join("\n"))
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
