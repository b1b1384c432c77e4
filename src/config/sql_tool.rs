//! `kind = "sql"`.

use super::tool_kind::KeyError;
use super::{Database, hiding};
use crate::template::{Environment, Shape};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SqlTool {
    #[serde(skip_serializing)]
    pub database: String,
    /// One statement, with `:name` for each of `params`.
    pub statement: String,
    #[serde(default)]
    pub params: IndexMap<String, Shape>,
    /// A file of SQL that creates the database if it does not exist.
    #[serde(skip_serializing)]
    pub setup: Option<PathBuf>,
    #[serde(skip_deserializing)]
    pub path: PathBuf,
    /// The statement with `$1`, `$2`, … in the order of `params`.
    #[serde(skip)]
    pub numbered: String,
}

impl SqlTool {
    pub(super) fn complete(&mut self, environment: &Environment, folder: &Path) -> Result<(), KeyError> {
        self.path = match Database::parse(&self.database, folder).map_err(|cause| ("database", cause))? {
            Database::Sqlite(path) => path,
            Database::Postgres(_) => {
                return Err(("database", "`sql` tools work on SQLite only. Use \"sqlite://…\".".into()));
            }
        };
        self.setup = self.setup.take().map(|setup| folder.join(setup));
        if let Some(setup) = self.setup.as_ref().filter(|setup| !setup.is_file()) {
            return Err(("setup", format!("there is no file {}.", setup.display())));
        }
        for (name, shape) in &mut self.params {
            shape.for_each_template(name, &mut |name, template| hiding::resolve_field(name, template, environment));
        }
        self.statement = self.statement.trim().into();
        self.numbered = self.number_placeholders().map_err(|cause| ("statement", cause))?;
        Ok(())
    }

    fn number_placeholders(&self) -> Result<String, String> {
        if self.statement.contains('\0') {
            return Err("SQL cannot hold a NUL character. Remove it.".into());
        }
        if self.statement.contains("{{") {
            return Err("a statement is fixed text. Write `:name` here and put the expression under `params`.".into());
        }
        let (mut numbered, mut used, mut has_ended) = (String::new(), HashSet::new(), false);
        for token in tokens(&self.statement) {
            let is_blank = token.trim().is_empty() || token.starts_with("--") || token.starts_with("/*");
            if has_ended && !is_blank {
                return Err("a tool runs one statement. Put the next one in a tool of its own, or in a trigger.".into());
            }
            has_ended |= token == ";";
            if let Some(name) = token.strip_prefix(':').filter(|name| !name.is_empty()) {
                let index =
                    self.params.get_index_of(name).ok_or(format!("`:{name}` has no value. Add it under `params`."))?;
                used.insert(index);
                numbered += &format!("${}", index + 1);
            } else if token.starts_with(['?', '$', '@']) {
                return Err(format!("`{token}` would never get a value. Write placeholders as `:name`."));
            } else if !has_ended {
                numbered += token;
            }
        }
        match self.params.keys().enumerate().find(|(index, _)| !used.contains(index)) {
            Some((_, name)) => {
                Err(format!("`params` has `{name}`, but the statement has no `:{name}`. Use it or remove it."))
            }
            None => Ok(numbered),
        }
    }
}

/// Splits SQL just finely enough to tell placeholders from quoted text and comments.
fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    const ENCLOSED: [(&str, &str); 6] = [("'", "'"), ("\"", "\""), ("`", "`"), ("[", "]"), ("--", "\n"), ("/*", "*/")];
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let length = match ENCLOSED.iter().find(|(open, _)| rest.starts_with(open)) {
            Some((open, close)) => rest[open.len()..].find(close).map(|at| open.len() + at + close.len()),
            None if is_word(first) || ":?$@".contains(first) => {
                rest.char_indices().skip(1).find(|&(_, c)| !is_word(c)).map(|(at, _)| at)
            }
            None => Some(first.len_utf8()),
        };
        let token;
        (token, rest) = rest.split_at(length.unwrap_or(rest.len()));
        Some(token)
    })
}
