//! What a statement gave, in the one form that the model gets from every database.

use crate::config::Statement;
use crate::domain::{Json, Object, Outcome};
use crate::tools::LARGEST_RESULT;
use anyhow::{Result, ensure};
use indexmap::IndexSet;
use sqlx::{Column, Row};

#[derive(Default)]
pub(super) struct Rows {
    /// JSON objects. They are never parsed, so no digit is lost.
    texts: Vec<String>,
    characters: usize,
    pub changed: u64,
}

impl Rows {
    /// Whether there is more already than a result can hold.
    pub fn is_full(&self) -> bool {
        self.characters > LARGEST_RESULT
    }

    pub fn add_text(&mut self, row: String) {
        self.characters += row.chars().count();
        self.texts.push(row);
    }

    pub fn add<R: Row>(&mut self, row: &R, mut value_at: impl FnMut(usize) -> Result<Json>) -> Result<()> {
        let fields = names_of(row.columns()).into_iter().enumerate().map(|(index, name)| Ok((name, value_at(index)?)));
        self.add_text(Json::Object(fields.collect::<Result<Object>>()?).to_string());
        Ok(())
    }

    pub fn into_read(self) -> Outcome {
        Outcome::Succeeded(self.list())
    }

    /// Fails if nothing matched. Otherwise the user would hear that an order that does not exist was refunded.
    pub fn into_write(self, statement: &Statement) -> Result<Outcome> {
        ensure!(
            !statement.must_match() || self.changed > 0 || !self.texts.is_empty(),
            "no row matched, so nothing was changed"
        );
        let count = if statement.counts_rows() { format!("\"rows_changed\":{},", self.changed) } else { String::new() };
        Ok(Outcome::Succeeded(format!("{{{count}\"rows\":{}}}", self.list())))
    }

    fn list(&self) -> String {
        format!("[{}]", self.texts.join(","))
    }
}

/// A join may give two columns one name.
pub(super) fn names_of(columns: &[impl Column]) -> IndexSet<String> {
    let mut names = IndexSet::new();
    for (number, column) in (1..).zip(columns) {
        let mut name = column.name().to_owned();
        while !names.insert(name.clone()) {
            name = format!("{name}_{number}");
        }
    }
    names
}
