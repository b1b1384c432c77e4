//! Cutting a document into passages that make sense on their own.

use crate::domain::text::{is_longer, shortened};
use crate::files::{Form, Part};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde::{Deserialize, Serialize};
use text_splitter::{ChunkConfig, TextSplitter};

/// In characters. Small embedding models read about this much.
const LONGEST: usize = 900;
const OVERLAP: usize = 100;
const LONGEST_LABEL: usize = 200;
/// How many rows are looked at to find a table's separator and headings.
const SAMPLE: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Passage {
    /// The file's path within the folder.
    pub source: String,
    /// Its headings, page or sheet.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub section: String,
    pub text: String,
}

impl Passage {
    /// For a model that judges it.
    pub fn in_context(&self) -> String {
        format!("{}\n{}", self.section, self.text).trim_start().into()
    }
}

pub(super) fn of(source: &str, parts: Vec<Part>) -> Vec<Passage> {
    let mut passages = Vec::new();
    for Part { label, text, form } in parts {
        let (text, overlap) = match form {
            Form::Sheet { is_hidden: true } => continue,
            Form::Sheet { .. } => (as_records(&text, b','), 0),
            Form::Table => (as_records(&text, separator_of(&text)), 0),
            Form::Prose | Form::Scan(_) => (text, OVERLAP),
        };
        let splitter =
            TextSplitter::new(ChunkConfig::new(LONGEST).with_overlap(overlap).expect("the overlap is the shorter"));
        let section = shortened(&label, LONGEST_LABEL);
        passages.extend(splitter.chunks(&text).map(|text| Passage {
            source: source.into(),
            section: section.clone(),
            text: text.into(),
        }));
    }
    passages
}

/// One for the text under each heading, with the headings above it as its label.
pub(super) fn sections_of(markdown: &str) -> Vec<Part> {
    let markdown = &without_comments(markdown);
    let (mut parts, mut trail, mut start, mut is_in_heading) = (Vec::new(), Vec::<(_, String)>::new(), 0, false);
    let mut close = |trail: &[(_, String)], text: &str, is_leaf: bool| {
        let label = Vec::from_iter(trail.iter().map(|(_, heading)| heading.as_str())).join(" › ");
        // A heading with nothing under it may say all that there is to say, and one that is cut may be a paragraph.
        let is_text_too = (text.trim().is_empty() && is_leaf) || is_longer(&label, LONGEST_LABEL);
        let heading = trail.last().filter(|_| is_text_too).map_or("", |(_, heading)| heading);
        parts.push(Part { text: format!("{heading}\n{text}"), label, form: Form::Prose });
    };
    for (event, span) in Parser::new_ext(markdown, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter() {
        match event {
            Event::Start(Tag::Heading { level, .. }) => {
                close(&trail, &markdown[start..span.start], trail.last().is_some_and(|(above, _)| *above >= level));
                trail.retain(|(above, _)| *above < level);
                trail.push((level, String::new()));
                (start, is_in_heading) = (span.end, true);
            }
            Event::End(TagEnd::Heading(_)) => is_in_heading = false,
            Event::Text(words) | Event::Code(words) if is_in_heading => {
                trail.last_mut().into_iter().for_each(|(_, heading)| *heading += &words)
            }
            Event::SoftBreak | Event::HardBreak if is_in_heading => {
                trail.last_mut().into_iter().for_each(|(_, heading)| heading.push(' '))
            }
            _ => {}
        }
    }
    close(&trail, &markdown[start..], true);
    parts
}

/// No reader of the page would see them.
fn without_comments(markdown: &str) -> String {
    let (mut kept, mut start) = (String::new(), 0);
    for (event, span) in Parser::new(markdown).into_offset_iter() {
        let html = if matches!(event, Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_)) {
            &markdown[span.clone()]
        } else {
            ""
        };
        if let Some((comment, _)) = html.split_once("-->").filter(|_| html.starts_with("<!--")) {
            kept += &markdown[start..span.start];
            start = span.start + comment.len() + "-->".len();
        }
    }
    kept + &markdown[start..]
}

fn rows_of(table: &str, separator: u8) -> impl Iterator<Item = csv::StringRecord> {
    let table = table.strip_prefix("sep=").and_then(|rest| rest.split_once('\n')).map_or(table, |(_, rest)| rest);
    let mut reader = csv::ReaderBuilder::new();
    let reader = reader.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    reader.from_reader(table.as_bytes()).into_records().flatten().filter(|row| filled(row) > 0)
}

fn filled(row: &csv::StringRecord) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}

/// The right one gives the most rows one width. A decimal comma does so too, but not for the headings.
fn separator_of(table: &str) -> u8 {
    let agreement = |&separator: &u8| {
        let widths = rows_of(table, separator).take(SAMPLE).map(|row| row.len());
        let widths = Vec::from_iter(widths.filter(|&width| width > 1));
        widths.iter().map(|width| (widths.iter().filter(|other| *other == width).count(), *width)).max()
    };
    b"|,;\t".iter().copied().max_by_key(agreement).filter(|best| agreement(best).is_some()).unwrap_or(b',')
}

/// All the rows after it would be one cell.
pub(super) fn has_open_quote(table: &str) -> bool {
    let last_row = rows_of(table, separator_of(table)).last().unwrap_or_default();
    let runs_to_the_end = |cell: &str| cell.contains('\n') && table.trim_end().ends_with(cell) && !cell.ends_with('"');
    last_row.iter().next_back().is_some_and(runs_to_the_end)
}

/// The number of the first row that fills most columns, unless it is a title above a wider row of words.
fn heading_row(rows: &[csv::StringRecord]) -> Option<usize> {
    let widest = rows.iter().map(filled).max()?;
    let is_words =
        |row: &csv::StringRecord| row.iter().all(|cell| cell.is_empty() || cell.contains(char::is_alphabetic));
    (0..rows.len()).find(|&number| {
        let (row, count) = (&rows[number], filled(&rows[number]));
        let has_empty_corner = row[0].is_empty() && count + 1 == widest;
        let is_title = rows.get(number + 1).is_some_and(|next| filled(next) > count && is_words(next));
        has_empty_corner || (count > 1 && 2 * count > widest && !is_title)
    })
}

/// Each row on a line, with each value after the heading of its column. Rows above the headings stay as they are.
fn as_records(table: &str, separator: u8) -> String {
    let sample = Vec::from_iter(rows_of(table, separator).take(SAMPLE));
    let heading_row = heading_row(&sample);
    let line = |(number, row): (usize, csv::StringRecord)| {
        let headings = heading_row.filter(|&above| above < number).map(|above| &sample[above]);
        let cell = |(column, value): (usize, &str)| match headings.and_then(|headings| headings.get(column)) {
            None | Some("") => value.to_owned(),
            Some(heading) => format!("{heading}: {value}"),
        };
        let cells = row.iter().enumerate().filter(|(_, value)| !value.is_empty()).map(cell);
        Vec::from_iter(cells).join(" | ").replace(['\r', '\n'], " ")
    };
    Vec::from_iter(rows_of(table, separator).enumerate().map(line)).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_reads_the_same_however_it_was_saved() {
        let records = "Item | Price\nItem: Pot, large | Price: 4,50\nItem: Cup | Price: 2,00";
        for table in [
            "Item,Price\n\"Pot, large\",\"4,50\"\nCup,\"2,00\"\n",
            "Item;Price\r\n\r\nPot, large;4,50\r\n;\r\nCup; 2,00",
            "sep=;\nItem;Price\nPot, large;4,50\nCup;2,00",
            "Item\tPrice\nPot, large\t4,50\nCup\t2,00",
        ] {
            let as_records = |table: &str| as_records(table, separator_of(table));
            assert_eq!(as_records(table), records, "{table}");
            assert_eq!(
                as_records(&format!("Prices\n{}", table.trim_start_matches("sep=;\n"))),
                format!("Prices\n{records}")
            );
        }
    }

    #[test]
    fn the_headings_are_found_below_a_title_and_beside_an_empty_corner() {
        let last_row = |table| as_records(table, b',').lines().last().unwrap().to_owned();
        assert_eq!(last_row("Price list,2026,\nItem,Price,Stock\nPot,30,4"), "Item: Pot | Price: 30 | Stock: 4");
        assert_eq!(last_row("Item,Price,\nCup,2,new\nPot,30,old"), "Item: Pot | Price: 30 | old");
        assert_eq!(last_row(",Fee\nSpain,5\nPeru,9"), "Peru | Fee: 9");
        assert!(has_open_quote("a,b\n\"Pot,1\nCup,2\n") && !has_open_quote("a,b\n5\" disk,\"one\ntwo\"\n"));
    }

    #[test]
    fn a_paragraph_above_a_rule_is_kept_and_a_comment_is_not() {
        let markdown =
            format!("{}\nzebra\n---\nA <!-- cost -->fee\n\n<!--\nmargin\n-->\n`<!-- code -->`", "word ".repeat(50));
        let text = of("a.md", sections_of(&markdown)).remove(0).text;
        assert!(text.ends_with("word zebra\nA fee\n\n\n`<!-- code -->`"), "{text}");
    }

    #[test]
    fn markdown_is_cut_at_its_headings_and_loses_nothing() {
        let markdown =
            "Intro\n# Shop\n## Closed on `Sunday`\n## Returns\nFree.\n```\n# no heading\n```\n\nMore\n===\nEnd";
        let cut = of("a.md", sections_of(markdown))
            .into_iter()
            .map(|passage| format!("{}: {}", passage.section, passage.text));
        assert_eq!(
            Vec::from_iter(cut),
            [
                ": Intro",
                "Shop › Closed on Sunday: Closed on Sunday",
                "Shop › Returns: Free.\n```\n# no heading\n```",
                "More: End"
            ]
        );
    }

    #[test]
    fn fuzzed_documents_are_cut_into_passages() {
        crate::fuzz::fuzz(
            &["---\ntitle: A\n---\n# B\ntext\n\nC\n===\n```\n# no\n```\n| a | b |\n|---|---|\n| 1 | 2 |\n"],
            |text| of("a.md", sections_of(text)),
        );
        crate::fuzz::fuzz(&["Title\n\nname;price\n\"a;\"\"b\";1,5\n", "sep=,\na,b\n1,2,3\n"], |text| {
            (has_open_quote(text), of("a.csv", vec![Part { text: text.into(), form: Form::Table, ..Part::default() }]))
        });
    }
}
