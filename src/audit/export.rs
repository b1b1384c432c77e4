//! The log as JSON Lines or CSV, with the chains merged by time.

use super::Cursor;
use crate::domain::{Event, Period};
use crate::store::Store;
use anyhow::Result;
use std::io::Write;
use strum::{EnumString, VariantNames};

const COLUMNS: [&str; 10] =
    ["at", "kind", "actor", "subject", "detail", "values", "values_hash", "chain", "position", "hash"];
/// In UTF-16 units. A spreadsheet would spill the rest of a longer cell into new rows, where it could be a formula.
const LONGEST_CELL: usize = 32_000;

#[derive(Clone, Copy, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Format {
    Jsonl,
    Csv,
}

pub async fn export(store: &Store, period: Period, format: Format, mut out: impl Write) -> Result<()> {
    match format {
        Format::Jsonl => {
            each_event(store, period, |event| Ok(writeln!(out, "{}", serde_json::to_string(&event)?)?)).await?
        }
        Format::Csv => {
            // Without it, Excel reads UTF-8 as the local code page.
            out.write_all("\u{feff}".as_bytes())?;
            let mut rows = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(&mut out);
            rows.write_record(COLUMNS)?;
            each_event(store, period, |event| Ok(rows.write_record(cells(event).map(as_text))?)).await?;
            rows.flush()?;
        }
    }
    Ok(out.flush()?)
}

async fn each_event(store: &Store, period: Period, mut take: impl FnMut(Event) -> Result<()>) -> Result<()> {
    let mut db = store.read().await?;
    let mut fronts = Vec::new();
    for mut cursor in Cursor::for_each_chain(&mut db).await? {
        fronts.extend(cursor.next(&mut db).await?.map(|event| (event, cursor)));
    }
    while let Some(oldest) = (0..fronts.len()).min_by_key(|&index| fronts[index].0.at) {
        let (event, mut cursor) = fronts.swap_remove(oldest);
        fronts.extend(cursor.next(&mut db).await?.map(|event| (event, cursor)));
        if period.contains(event.at) {
            take(event)?;
        }
    }
    Ok(())
}

fn cells(event: Event) -> [String; COLUMNS.len()] {
    let Event { chain, position, at, subject, kind, actor, detail, values, values_hash, hash } = event;
    let [actor, values, values_hash] = [actor, values, values_hash].map(Option::unwrap_or_default);
    [at.to_string(), kind, actor, subject, detail, values, values_hash, chain, position.to_string(), hash]
}

/// Keeps a spreadsheet from running any of a cell, even one that splits rows at `;` and not at `,`.
fn as_text(cell: String) -> String {
    let (mut safe, mut units, mut could_start_a_cell) = (String::with_capacity(cell.len()), 0, true);
    for c in cell.chars() {
        let needs_guard = could_start_a_cell && "=+-@＝＋－＠".contains(c);
        units += c.len_utf16() + usize::from(needs_guard);
        if units > LONGEST_CELL {
            return safe + "…";
        }
        safe.extend(needs_guard.then_some('\'').into_iter().chain([c]));
        could_start_a_cell = ";\t\r\n".contains(c) || (could_start_a_cell && (c.is_whitespace() || c == '"'));
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_in_a_cell_can_become_a_formula() {
        let each = ["=1+1", " @SUM(A1)", "-bob", "a;=cmd|x", "a; \"+1", "1-2, a=b"].map(|cell| as_text(cell.into()));
        assert_eq!(each, ["'=1+1", " '@SUM(A1)", "'-bob", "a;'=cmd|x", "a; \"'+1", "1-2, a=b"]);
        assert_eq!(as_text("👍".repeat(20_000)).encode_utf16().count(), LONGEST_CELL + 1);
    }
}
