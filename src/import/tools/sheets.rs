//! Google Sheets. n8n finds a column by its heading on each call. Here its place is taken from the export.

use super::{Job, unknown_operation};
use crate::domain::items;
use crate::domain::text::url_encoded;
use crate::import::draft::USUAL_REVIEW;
use crate::import::export::word;
use crate::import::expressions::path_text;
use crate::import::text::{Piece, Text, argument, quoted};
use crate::import::{Importer, Outcome, reviews};
use serde_json::{Map, Value, json};

const ROW_NUMBER: &str = "row_number";
const AS_OBJECTS: &str = "{{ ('values' in $response ? $response.values : []).map((cells, row, all) => \
    Object.fromEntries([['row_number', row + 1], ...cells.slice(0, all[0].length).map((cell, n) => [all[0][n], cell])])).slice(1) }}";

struct Sheet {
    /// The address of the spreadsheet, and that of the sheet's values, as templates.
    document: String,
    values: String,
    credential: String,
}

impl Sheet {
    fn request(&self, method: &str, range: &str) -> Value {
        json!({ "kind": "http", "method": (method != "GET").then_some(method), "url": format!("{}{range}", self.values), "credential": self.credential })
    }

    /// What is written stays text, and never becomes a formula. A null leaves its cell alone.
    fn writing(&self, method: &str, range: &str, cells: Vec<String>) -> Value {
        let mut fields = self.request(method, range);
        fields["query"] =
            json!({ "valueInputOption": "RAW", "insertDataOption": (method == "POST").then_some("INSERT_ROWS") });
        fields["body"] = json!({ "values": [cells] });
        fields
    }
}

/// `A`, `B` … `AA`.
fn letters(index: usize) -> String {
    (index / 26).checked_sub(1).map(letters).unwrap_or_default() + &char::from(b'A' + (index % 26) as u8).to_string()
}

impl<'w> Importer<'w> {
    pub(super) fn sheets(&mut self, job: Job<'w, '_>) -> Outcome<Value> {
        let (node, operation) = (job.node, job.node.choice("operation", "read"));
        if node.choice("resource", "sheet") != "sheet" || node.version < 3.0 {
            return unknown_operation("on a whole document, or of an old version");
        }
        if node
            .peek("options.dataLocationOnSheet.values.rangeDefinition")
            .as_str()
            .is_some_and(|how| how != "detectAutomatically")
            || node.peek("options.locationDefine").is_object()
        {
            return Err("Its table does not start at the top of the sheet. Use the catalogue's `google-sheets`.".into());
        }
        node.ignore(&["options.dataLocationOnSheet", "options.useAppend"]);
        let sheet = self.sheet(job)?;
        let (mut fields, description) = match operation {
            "read" => (self.read_rows(job, &sheet)?, "Reads the rows of a sheet."),
            "append" => {
                let cells = self.cells(job)?.into_iter().map(|(_, value)| value.unwrap_or_default().written());
                (sheet.writing("POST", ":append", cells.collect()), "Adds a row to a sheet.")
            }
            "update" => (self.update_row(job, &sheet, false)?, "Changes a row of a sheet."),
            "appendOrUpdate" => (self.update_row(job, &sheet, true)?, "Changes a row of a sheet, or adds it."),
            "delete" if node.choice("toDelete", "rows") == "rows" => {
                (self.delete_rows(job, &sheet)?, "Deletes rows of a sheet.")
            }
            "clear" if node.choice("clear", "wholeSheet") == "wholeSheet" => (
                sheet.request("POST", if node.get("keepFirstRow") == true { "!A2:ZZZ:clear" } else { ":clear" }),
                "Empties a sheet.",
            ),
            other => return unknown_operation(other),
        };
        fields["description"] = description.into();
        Ok(fields)
    }

    fn sheet(&mut self, job: Job<'w, '_>) -> Outcome<Sheet> {
        let mut id = self.or_variable(job, "documentId", "SPREADSHEET", "1BxiMVs0XRA5nFMd")?;
        if let Some((_, rest)) = id.constant().and_then(|address| address.split_once("/d/")) {
            id = Text::words(rest.split(['/', '?', '#']).next().unwrap_or(rest));
        }
        let locator = job.node.peek("sheetName");
        let name = match (
            locator["mode"].as_str(),
            self.optional(job.reader, "sheetName")?,
            word(&locator["cachedResultName"]),
        ) {
            (Some("name"), Some(name), _) => name,
            (Some("list"), Some(_), listed) if !listed.is_empty() => Text::words(listed),
            _ => self.missing(job, "sheetName", "SHEET", "Sheet1"),
        };
        // It is quoted, or `A1` would name a cell.
        let range = match (name.constant(), &name.0[..]) {
            (Some(name), _) => url_encoded(&format!("'{}'", name.replace('\'', "''"))),
            (_, [Piece::Variable(name)]) => format!("'{name}'"),
            _ => Text::script(format!(r#"`'${{String({}).replaceAll("'", "''")}}'`"#, name.as_script()?)).written(),
        };
        let document = format!("https://sheets.googleapis.com/v4/spreadsheets/{}", id.written().trim());
        Ok(Sheet {
            values: format!("{document}/values/{range}"),
            document,
            credential: self.google(job.node, "google_sheets"),
        })
    }

    /// Sheets cannot search, so a filter is a workflow's second step.
    fn read_rows(&mut self, job: Job<'w, '_>, sheet: &Sheet) -> Outcome<Value> {
        let mut all = sheet.request("GET", "");
        (all["query"], all["result"]) = (
            json!({ "valueRenderOption": "UNFORMATTED_VALUE", "dateTimeRenderOption": "FORMATTED_STRING" }),
            AS_OBJECTS.into(),
        );
        let (mut inputs, mut tests) = (Map::new(), Vec::new());
        for filter in
            items(job.node.get("filtersUI.values")).iter().filter(|filter| !word(&filter["lookupColumn"]).is_empty())
        {
            let (column, input) = (self.fixed_name(job, &filter["lookupColumn"])?, format!("value{}", tests.len() + 1));
            tests.push(format!(
                "String({} in row ? row{} : '') === String(inputs.{input})",
                quoted(&column),
                path_text(std::slice::from_ref(&column))
            ));
            inputs.insert(input, self.text(job.reader, &filter["lookupValue"])?.written().into());
        }
        let joiner = if job.node.choice("combineFilters", if job.node.version < 4.3 { "OR" } else { "AND" }) == "OR" {
            " || "
        } else {
            " && "
        };
        if tests.is_empty() {
            return Ok(all);
        }
        let first = if job.node.get("options.returnFirstMatch") == true { ".slice(0, 1)" } else { "" };
        let result = Text::script(format!("rows.filter(row => {}){first}", tests.join(joiner))).written();
        Ok(
            json!({ "kind": "workflow", "inputs": inputs, "steps": [{ "name": "rows", "call": self.helper(job, "all_rows", all) }], "result": result }),
        )
    }

    /// Each column from the left, with any value that it is given.
    fn cells(&mut self, job: Job<'w, '_>) -> Outcome<Vec<(String, Option<Text>)>> {
        let given = self.mapped(job, "columns")?;
        let headings = items(job.node.peek("columns.schema"))
            .iter()
            .map(|column| word(&column["id"]))
            .filter(|heading| heading != ROW_NUMBER);
        let mut cells = Vec::from_iter(headings.map(|heading| {
            (heading.clone(), given.iter().find(|(name, _)| *name == heading).map(|(_, value)| value.clone()))
        }));
        while cells.pop_if(|(_, value)| value.is_none()).is_some() {}
        if cells.is_empty() {
            return Err("The export has no columns for it. Map them in n8n, and export again.".into());
        }
        job.node
            .note("The columns are written in the order that they had at the export, as text and never as formulas.");
        Ok(cells)
    }

    /// The review is of the whole, and comes first: while it waits, rows may move.
    fn update_row(&mut self, job: Job<'w, '_>, sheet: &Sheet, may_append: bool) -> Outcome<Value> {
        let (cells, key) = (self.cells(job)?, word(&job.node.peek("columns.matchingColumns")[0]));
        let inputs = Map::from_iter(
            self.mapped(job, "columns")?.into_iter().map(|(name, value)| (name, value.written().into())),
        );
        if !inputs.contains_key(&key) {
            return Err(
                "It has no value to find its row by. Choose the column to match on in n8n, and export again.".into()
            );
        }
        let input = |name: &String| format!("inputs{}", path_text(std::slice::from_ref(name)));
        let row = format!(
            "{{{{ [{}] }}}}",
            Vec::from_iter(cells.iter().map(|(name, value)| if value.is_some() { input(name) } else { "null".into() }))
                .join(", ")
        );
        let mut writer = |purpose, method, range: &str| {
            let mut fields = sheet.writing(method, range, Vec::new());
            (fields["body"]["values"], fields["review"]) =
                (json!([Text::script(argument("cells", "", "json", true)).written()]), "none".into());
            self.helper(job, purpose, fields)
        };
        let overwrite =
            writer("overwrite", "PUT", &format!("!A{}", Text::script(argument("row", "", "number", true)).written()));
        let append = may_append.then(|| writer("append", "POST", ":append"));

        let mut steps = Vec::new();
        let found = match cells.iter().position(|(name, _)| *name == key) {
            Some(column) => {
                let mut keys = sheet.request("GET", &format!("!{0}:{0}", letters(column)));
                keys["query"] =
                    json!({ "valueRenderOption": "UNFORMATTED_VALUE", "dateTimeRenderOption": "FORMATTED_STRING" });
                keys["result"] =
                    "{{ ('values' in $response ? $response.values : []).map(cells => cells.join('')) }}".into();
                steps.push(json!({ "name": "keys", "call": self.helper(job, "keys", keys) }));
                format!("keys.indexOf(String({}), 1) + 1", input(&key))
            }
            None => format!("Number({})", input(&key)),
        };
        steps.push(match append {
            Some(append) => json!({ "when": format!("!({found} > 1)"), "call": append, "with": { "cells": row } }),
            None => json!({ "check": format!("{found} > 1"), "because": "There is no such row." }),
        });
        steps.push(json!({ "when": format!("{found} > 1"), "call": overwrite, "with": { "row": Text::script(found).written(), "cells": row } }));
        job.node.note(reviews::ADDED);
        Ok(json!({ "kind": "workflow", "review": USUAL_REVIEW, "inputs": inputs, "steps": steps }))
    }

    fn delete_rows(&mut self, job: Job<'w, '_>, sheet: &Sheet) -> Outcome<Value> {
        let advice = "It needs the sheet's id. Choose the sheet from the list in n8n, and export again.";
        let id: u64 = word(job.node.get("sheetName")).trim_start_matches("gid=").parse().map_err(|_| advice)?;
        let mut number = |path, usual: &str| {
            self.optional(job.reader, path)?
                .map_or(Ok(usual.into()), |text| text.as_script().map(|source| format!("Number({source})")))
        };
        let (first, count) = (number("startIndex", "2")?, number("numberToDelete", "1")?);
        let [start, end] =
            [format!("{first} - 1"), format!("{first} - 1 + {count}")].map(|source| Text::script(source).written());
        job.node.note("It deletes by row number, and rows may move while its review waits.");
        let body = json!({ "requests": [{ "deleteDimension": { "range": { "sheetId": id, "dimension": "ROWS", "startIndex": start, "endIndex": end } } }] });
        Ok(
            json!({ "kind": "http", "method": "POST", "url": format!("{}:batchUpdate", sheet.document), "credential": sheet.credential, "body": body }),
        )
    }
}
