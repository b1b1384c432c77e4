//! The smallest documents that are valid.

use std::io::{Cursor, Write};
use zip::write::SimpleFileOptions;

fn zipped(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn docx(body: &str) -> Vec<u8> {
    let footer = "<w:ftr xmlns:w='urn:w'><w:p><w:r><w:t>Pay to DE02</w:t></w:r></w:p></w:ftr>";
    let document = format!("<w:document xmlns:w='urn:w'><w:body>{body}</w:body></w:document>");
    zipped(&[("word/footer1.xml", footer), ("word/footer2.xml", footer), ("word/document.xml", &document)])
}

/// The style `s="1"` makes a cell a date.
pub fn xlsx(rows: &str) -> Vec<u8> {
    let relations = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let relation = |kind, target| {
        format!(r#"<Relationships><Relationship Id="r1" Type="{relations}/{kind}" Target="{target}"/></Relationships>"#)
    };
    zipped(&[
        ("_rels/.rels", &relation("officeDocument", "xl/workbook.xml")),
        (
            "xl/workbook.xml",
            &format!(
                r#"<workbook xmlns:r="{relations}"><sheets><sheet name="Orders" sheetId="1" r:id="r1"/><sheet name="Copy" state="hidden" sheetId="2" r:id="r1"/></sheets></workbook>"#
            ),
        ),
        ("xl/_rels/workbook.xml.rels", &relation("worksheet", "worksheets/sheet1.xml")),
        ("xl/styles.xml", r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>"#),
        ("xl/worksheets/sheet1.xml", &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")),
    ])
}

/// One page, drawn by these operators. Its form `/X` draws the same again.
pub fn pdf(operators: &str) -> Vec<u8> {
    let resources = "/Resources << /Font << /F 5 0 R >> /XObject << /X 4 0 R >> >>";
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>".into(),
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>".into(),
        format!("<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents 4 0 R {resources} >>"),
        format!("<< /Subtype /Form /Length {} {resources} >>\nstream\n{operators}\nendstream", operators.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>".into(),
    ];
    let (mut file, mut table) = (String::from("%PDF-1.4\n"), String::from("xref\n0 6\n0000000000 65535 f \n"));
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", file.len()).into()
}
