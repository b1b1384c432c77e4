//! Postgres and MySQL. n8n pastes values into a query's text. Here each is bound.

use super::{Job, unknown_operation};
use crate::domain::items;
use crate::import::credentials::name_of;
use crate::import::export::word;
use crate::import::text::{Text, pattern, plain};
use crate::import::{Importer, Outcome};
use regex::{Captures, Regex};
use serde_json::{Map, Value, json};
use std::sync::LazyLock;

/// A quoted string, an expression outside any, or a numbered parameter.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"'((?:[^']|'')*)'|({})|\$(\d+)", Text::MARK)));
static NAMING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r#"(?i)(?:\b(?:from|join|into|update|table|by|by\s+\S+|select|where)\s+|\bin\s*\(\s*|\b(?:interval|date|timestamp)\s+'[^']*|["`.]){}"#,
        Text::MARK
    ))
});
static READING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\s*(?:--[^\n]*\n\s*)*(?:select|with)\b"));
/// A function that is called for its own sake may write too.
static WRITING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)\b(?:insert|update|delete|merge)\b|\bfrom\s+[\w.]+\(|^\s*select\s+[\w.]+\([^()]*\)[\s;]*$")
});

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    scheme: &'static str,
    quote: char,
}

pub(super) const POSTGRES: Dialect = Dialect { scheme: "postgres", quote: '"' };
pub(super) const MYSQL: Dialect = Dialect { scheme: "mysql", quote: '`' };

#[derive(Default)]
struct Params(Map<String, Value>);

impl Params {
    /// Returns its placeholder.
    fn bind(&mut self, value: &Text) -> String {
        let name = format!("p{}", self.0.len() + 1);
        self.0.insert(name.clone(), value.written().into());
        format!(":{name}")
    }
}

impl Dialect {
    fn quoted(self, name: &str) -> String {
        let quote = self.quote;
        format!("{quote}{}{quote}", name.replace(quote, &format!("{quote}{quote}")))
    }
}

impl<'w> Importer<'w> {
    pub(super) fn sql(&mut self, job: Job<'w, '_>, dialect: Dialect) -> Outcome<Value> {
        let (node, scheme, mut params) = (job.node, dialect.scheme, Params::default());
        let database = self.draft.variable(
            &name_of(node, scheme),
            "URL",
            "the database of the SQL tools",
            Some(&format!("{scheme}://agent@db.example.com/shop")),
        );
        let statement = match node.choice("operation", "insert") {
            "executeQuery" => {
                // n8n evaluates a query's expressions even without its `=`.
                let query =
                    self.text(job.reader, &format!("={}", word(node.get("query")).trim_start_matches('=')).into())?;
                if let Some(source) = query.whole_script() {
                    node.needs("The model writes the query, which can only read here. The database's user must have no other right.");
                    return Ok(
                        json!({ "kind": "sql", "description": "Runs one SELECT.", "database": database, "query": Text::script(source).written() }),
                    );
                }
                self.bound(job, &query, &mut params)?
            }
            operation => self.built(job, operation, dialect, &mut params)?,
        };
        let effect = (READING.is_match(&statement) && !WRITING.is_match(&statement)).then_some("read");
        let (statement, params) =
            (plain(statement.trim().trim_end_matches(';')), Some(params.0).filter(|params| !params.is_empty()));
        Ok(json!({ "kind": "sql", "database": database, "effect": effect, "statement": statement, "params": params }))
    }

    fn bound(&mut self, job: Job<'w, '_>, query: &Text, params: &mut Params) -> Outcome<String> {
        let (marked, listed) =
            (query.marked(), self.optional(job.reader, "options.queryReplacement")?.unwrap_or_default());
        if NAMING.is_match(&marked) || query.is_blank() {
            return Err("It is empty, or an expression writes a part of its SQL. Write a fixed `statement`, or let the model read with `query`.".into());
        }
        let numbered = match listed.whole_script().filter(|source| source.starts_with('[')) {
            Some(list) => {
                Vec::from_iter((0..marked.matches('$').count()).map(|index| Text::script(format!("{list}[{index}]"))))
            }
            None => listed
                .marked()
                .split(',')
                .map(|one| listed.restored(one.trim()))
                .filter(|one| !one.is_blank())
                .collect(),
        };
        let bind = |found: &Captures| match (
            found.get(1),
            found.get(3).and_then(|number| numbered.get(number.as_str().parse::<usize>().ok()?.checked_sub(1)?)),
        ) {
            (Some(inside), _) if Text::has_marks(inside.as_str()) => {
                params.bind(&query.restored(&inside.as_str().replace("''", "'")))
            }
            (_, Some(value)) => params.bind(value),
            _ if found.get(2).is_some() => params.bind(&query.restored(&found[0])),
            _ => found[0].into(),
        };
        let statement = TOKEN.replace_all(&marked, bind);
        match TOKEN.captures_iter(&statement).any(|found| found.get(3).is_some()) {
            true => {
                Err("Its query has more `$1`, `$2`… than it has Query Parameters. Fill those in, and export again."
                    .into())
            }
            false => Ok(statement.into()),
        }
    }

    fn built(&mut self, job: Job<'w, '_>, operation: &str, dialect: Dialect, params: &mut Params) -> Outcome<String> {
        let mut names = Vec::new();
        for path in ["schema", "table"] {
            let Some(name) = self.optional(job.reader, path)? else { continue };
            names.push(dialect.quoted(name.constant().ok_or(
                "An expression chooses its table. Make a tool for each, or let the model read with `query`.",
            )?));
        }
        if word(job.node.get("table")).is_empty() {
            return Err("It names no table. Choose one, and export the workflow again.".into());
        }
        let table = names.join(".");
        if operation == "select" {
            return self.select(job, &table, dialect, params);
        }
        let columns = Vec::from_iter(
            self.mapped(job, "columns")?.into_iter().map(|(name, value)| (dialect.quoted(&name), params.bind(&value))),
        );
        let keys = Vec::from_iter(
            items(job.node.peek("columns.matchingColumns")).iter().map(|key| dialect.quoted(&word(key))),
        );
        let equal = |is_key, joiner| {
            Vec::from_iter(
                columns
                    .iter()
                    .filter(|(name, _)| keys.contains(name) == is_key)
                    .map(|(name, value)| format!("{name} = {value}")),
            )
            .join(joiner)
        };
        let (names, values): (Vec<_>, Vec<_>) = columns.iter().cloned().unzip();
        let (insert, changes, row) = (
            format!("INSERT INTO {table} ({}) VALUES ({})", names.join(", "), values.join(", ")),
            equal(false, ", "),
            equal(true, " AND "),
        );
        match operation {
            _ if dialect.scheme != "postgres" => unknown_operation(operation),
            "insert" if !columns.is_empty() => Ok(format!("{insert} RETURNING *")),
            "update" if !changes.is_empty() && !row.is_empty() => {
                Ok(format!("UPDATE {table} SET {changes} WHERE {row} RETURNING *"))
            }
            "upsert" if !changes.is_empty() && !row.is_empty() => {
                Ok(format!("{insert} ON CONFLICT ({}) DO UPDATE SET {changes} RETURNING *", keys.join(", ")))
            }
            "insert" | "update" | "upsert" => {
                Err("The export has no columns for it. Map them in n8n, and export again.".into())
            }
            other => unknown_operation(other),
        }
    }

    fn select(&mut self, job: Job<'w, '_>, table: &str, dialect: Dialect, params: &mut Params) -> Outcome<String> {
        let node = job.node;
        let mut tests = Vec::new();
        for test in items(node.get("where.values")) {
            let column = dialect.quoted(&self.fixed_name(job, &test["column"])?);
            tests.push(match test["condition"].as_str().unwrap_or("equal") {
                condition @ ("IS NULL" | "IS NOT NULL") => format!("{column} {condition}"),
                condition @ ("equal" | "!=" | "LIKE" | ">" | "<" | ">=" | "<=") => {
                    format!(
                        "{column} {} {}",
                        condition.replace("equal", "="),
                        params.bind(&self.text(job.reader, &test["value"])?)
                    )
                }
                other => return unknown_operation(other),
            });
        }
        // The other columns may be none of the model's business.
        let shown = Vec::from_iter(
            items(node.get("options.outputColumns"))
                .iter()
                .map(word)
                .map(|name| if name == "*" { name } else { dialect.quoted(&name) }),
        );
        let order = items(node.get("sort.values")).iter().map(|by| {
            format!(
                "{} {}",
                dialect.quoted(&word(&by["column"])),
                if by["direction"] == "DESC" { "DESC" } else { "ASC" }
            )
        });
        let joiner = if node.choice("combineConditions", "AND") == "OR" { " OR " } else { " AND " };
        let limit = (node.get("returnAll") != true).then(|| (node.number("limit").unwrap_or(50.0) as u64).to_string());
        let columns = if shown.is_empty() { "*".into() } else { shown.join(", ") };
        let clauses = [
            ("SELECT", columns),
            ("FROM", table.into()),
            ("WHERE", tests.join(joiner)),
            ("ORDER BY", Vec::from_iter(order).join(", ")),
            ("LIMIT", limit.unwrap_or_default()),
        ];
        Ok(Vec::from_iter(
            clauses.iter().filter(|(_, rest)| !rest.is_empty()).map(|(word, rest)| format!("{word} {rest}")),
        )
        .join(" "))
    }
}
