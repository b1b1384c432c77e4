//! Cutting a document into passages that make sense on their own.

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
        let (text, overlap) =
            if form == Form::Table { (as_records(&text), 0) } else { (text.replace("\r\n", "\n"), OVERLAP) };
        let splitter =
            TextSplitter::new(ChunkConfig::new(LONGEST).with_overlap(overlap).expect("the overlap is the shorter"));
        let section = crate::domain::text::shortened(&label, LONGEST_LABEL);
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
    let (mut parts, mut trail, mut start, mut is_in_heading) = (Vec::new(), Vec::<(_, String)>::new(), 0, false);
    let mut close = |trail: &[(_, String)], text: &str, is_leaf: bool| {
        let label = Vec::from_iter(trail.iter().map(|(_, heading)| heading.as_str())).join(" › ");
        // A heading with nothing under it may say all that there is to say.
        let text =
            if text.trim().is_empty() && is_leaf { trail.last().map_or("", |(_, heading)| heading) } else { text };
        parts.push(Part { text: text.into(), label, form: Form::Prose });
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
            _ => {}
        }
    }
    close(&trail, &markdown[start..], true);
    parts
}

/// Each row on a line, with each value after the heading of its column. Rows above the headings stay as they are.
fn as_records(table: &str) -> String {
    let table = table.strip_prefix("sep=").and_then(|rest| rest.split_once('\n')).map_or(table, |(_, rest)| rest);
    let rows_by = |separator| {
        let reader = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .trim(csv::Trim::All)
            .from_reader(table.as_bytes());
        reader.into_records().flatten().filter(|row| row.iter().any(|cell| !cell.is_empty()))
    };
    // The right one gives the most rows one width. A decimal comma does so too, but not for the headings.
    let agreement = |&separator: &u8| {
        let widths = Vec::from_iter(rows_by(separator).take(SAMPLE).map(|row| row.len()).filter(|&width| width > 1));
        widths.iter().map(|width| (widths.iter().filter(|other| *other == width).count(), *width)).max()
    };
    let separator =
        b"|,;\t".iter().copied().max_by_key(agreement).filter(|best| agreement(best).is_some()).unwrap_or(b',');
    let filled = |row: &csv::StringRecord| row.iter().filter(|cell| !cell.is_empty()).count();
    let widest = rows_by(separator).take(SAMPLE).map(|row| filled(&row)).max().unwrap_or(0);
    let (mut headings, mut lines) = (None::<csv::StringRecord>, Vec::new());
    for row in rows_by(separator) {
        let cell = |(column, value): (usize, &str)| match headings.as_ref().and_then(|headings| headings.get(column)) {
            None | Some("") => value.replace(['\r', '\n'], " "),
            Some(heading) => format!("{heading}: {value}").replace("\r\n", " ").replace('\n', " "),
        };
        lines.push(Vec::from_iter(row.iter().enumerate().filter(|(_, value)| !value.is_empty()).map(cell)).join(" | "));
        if headings.is_none() && filled(&row) > 1 && 2 * filled(&row) > widest {
            headings = Some(row);
        }
    }
    lines.join("\n")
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
            assert_eq!(as_records(table), records, "{table}");
            assert_eq!(
                as_records(&format!("Prices\n{}", table.trim_start_matches("sep=;\n"))),
                format!("Prices\n{records}")
            );
        }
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
}
