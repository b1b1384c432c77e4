//! CSV that a spreadsheet opens as text.

use std::io::Write;

/// Without it, Excel reads UTF-8 as the local code page.
pub const BYTE_ORDER_MARK: &str = "\u{feff}";
/// In UTF-16 units. A spreadsheet would spill the rest of a longer cell into new rows, where it could be a formula.
const LONGEST_CELL: usize = 32_000;

pub fn write_row(mut out: impl Write, cells: impl IntoIterator<Item = impl Into<String>>) -> std::io::Result<()> {
    let mut row = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    row.write_record(cells.into_iter().map(|cell| as_text(cell.into())))?;
    out.write_all(&row.into_inner().map_err(csv::IntoInnerError::into_error)?)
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
