//! `kind = "sql"` and `kind = "clickhouse"`.

use super::KeyError;
use super::statement::{Dialect, Statement};
use crate::config::{Database, hiding, values};
use crate::domain::text::is_plain_name;
use crate::domain::{Effect, Secret};
use crate::template::{Environment, Shape, Template};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sqlx::mysql::MySqlConnectOptions;
use sqlx::postgres::PgConnectOptions;
use std::path::{Path, PathBuf};
use url::Url;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SqlTool {
    #[serde(rename = "database", skip_serializing)]
    pub url: Secret,
    /// With `:name` for each of `params`.
    statement: Option<String>,
    query: Option<Template>,
    #[serde(default)]
    params: IndexMap<String, Shape>,
    /// A file of SQL that creates a SQLite database if it does not exist.
    #[serde(skip_serializing)]
    pub setup: Option<PathBuf>,
    /// `url` without its password.
    #[serde(skip_deserializing)]
    pub address: String,
    /// The same for any two ways of writing one database.
    #[serde(skip_deserializing)]
    pub place: String,
    #[serde(skip)]
    pub server: SqlDatabase,
    #[serde(skip)]
    pub parsed: Statement,
}

#[derive(Clone, Debug, Default)]
pub enum SqlDatabase {
    /// The file is the tool's `place`.
    #[default]
    Sqlite,
    Postgres,
    Mysql,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClickhouseTool {
    pub url: Template,
    pub database: Option<String>,
    pub credential: Option<String>,
    /// With `{name:Type}` for each of `params`.
    statement: Option<String>,
    query: Option<Template>,
    #[serde(default)]
    params: IndexMap<String, Shape>,
}

/// What the two kinds share: a fixed statement with its values, or else a query that the model writes.
#[derive(Clone, Copy)]
pub struct Sql<'t> {
    pub statement: Option<&'t str>,
    pub query: Option<&'t Template>,
    pub params: &'t IndexMap<String, Shape>,
}

impl<'t> Sql<'t> {
    pub(super) fn usual_effect(self) -> Effect {
        if self.query.is_some() { Effect::Read } else { Effect::Write }
    }

    pub(super) fn templates(self) -> Vec<&'t Template> {
        self.params.values().flat_map(Shape::templates).chain(self.query).collect()
    }

    /// Returns the statement, if it is fixed.
    fn check(self, placeholder: &str) -> Result<Option<&'t str>, KeyError> {
        let (key, mistake) = match (self.statement, self.query) {
            (None, None) => ("kind", "`statement` is missing. Add a line `statement = …`.".into()),
            (Some(_), Some(_)) => ("query", "a tool has a fixed `statement`, or the model's `query`. Remove one.".into()),
            (Some(text), _) if text.contains('\0') => ("statement", "SQL cannot hold a NUL character. Remove it.".into()),
            (Some(text), _) if text.contains("{{") => {
                ("statement", format!("a statement is fixed text. Write `{placeholder}` here and put the expression under `params`."))
            }
            (_, Some(query)) if query.whole_expression().and_then(|whole| whole.bare_key()).is_none() || !self.params.is_empty() => (
                "query",
                "this lets the model write the SQL, so it is one $fromAI(…) with no `params`. For SQL of your own, use `statement`.".into(),
            ),
            _ => return Ok(self.statement),
        };
        Err((key, mistake))
    }
}

impl SqlTool {
    pub fn sql(&self) -> Sql<'_> {
        Sql { statement: self.statement.as_deref().map(str::trim), query: self.query.as_ref(), params: &self.params }
    }

    pub(super) fn complete(&mut self, environment: &Environment, folder: &Path) -> Result<(), KeyError> {
        (self.server, self.place) = locate(self.url.expose(), folder).map_err(|cause| ("database", cause))?;
        self.address = hiding::without_password(self.url.expose());
        let dialect = match self.server {
            SqlDatabase::Sqlite => Dialect::Sqlite,
            SqlDatabase::Postgres => Dialect::Postgres,
            SqlDatabase::Mysql => Dialect::Mysql,
        };
        self.setup = self.setup.take().map(|setup| folder.join(setup));
        match &self.setup {
            Some(_) if dialect != Dialect::Sqlite => {
                return Err(("setup", "this creates a SQLite file. Remove it.".into()));
            }
            Some(setup) if !setup.is_file() => return Err(("setup", format!("there is no file {}.", setup.display()))),
            _ => hiding::resolve_fields(&mut self.params, environment),
        }
        if let Some(text) = self.sql().check(":name")? {
            self.parsed = Statement::parse(text, dialect, &self.params).map_err(|cause| ("statement", cause))?;
        }
        Ok(())
    }

    /// Whether it is where Countersign keeps its own record.
    pub fn is_on(&self, database: &Database) -> bool {
        match database {
            Database::Sqlite(file) => Path::new(&self.place) == file,
            Database::Postgres(url) => locate(url.expose(), Path::new("")).is_ok_and(|(_, place)| place == self.place),
        }
    }
}

/// The drivers' own messages may quote the password.
fn locate(url: &str, folder: &Path) -> Result<(SqlDatabase, String), String> {
    let advice = || {
        "a database is written as \"sqlite://data/name.db\", \"postgres://user:password@host/name\" or \"mysql://…\". \
         Percent-encode any of `/?#@` in the password."
            .to_owned()
    };
    let place = |host: &str, port: u16, name: &str| format!("{}:{port}/{name}", values::host_name(host));
    let (scheme, rest) = url.split_once("://").ok_or_else(advice)?;
    // The rest of such a password would be taken for the database's name, and be shown.
    if scheme != "sqlite" && rest.split_once(['/', '?', '#']).is_some_and(|(_, after)| after.contains('@')) {
        return Err(advice());
    }
    match scheme {
        "postgres" | "postgresql" => {
            let options: PgConnectOptions = url.parse().map_err(|_| advice())?;
            let name = options.get_database().unwrap_or(options.get_username());
            Ok((SqlDatabase::Postgres, place(options.get_host(), options.get_port(), name)))
        }
        "mysql" | "mariadb" => {
            let options: MySqlConnectOptions = url.parse().map_err(|_| advice())?;
            let name = options.get_database().unwrap_or_default();
            Ok((SqlDatabase::Mysql, place(options.get_host(), options.get_port(), name)))
        }
        "sqlite" if let Database::Sqlite(file) = Database::parse(url, folder)? => {
            Ok((SqlDatabase::Sqlite, file.display().to_string()))
        }
        _ => Err(advice()),
    }
}

impl ClickhouseTool {
    pub fn sql(&self) -> Sql<'_> {
        Sql { statement: self.statement.as_deref().map(str::trim), query: self.query.as_ref(), params: &self.params }
    }

    pub fn address(&self) -> Result<Url, String> {
        values::web_url(&self.url.source())
    }

    pub(super) fn complete(&mut self, environment: &Environment) -> Result<(), KeyError> {
        hiding::resolve_url(&mut self.url, environment);
        let is_plain = |url: Url| url.username().is_empty() && url.query().is_none() && self.url.parts.len() == 1;
        if !is_plain(self.address().map_err(|cause| ("url", cause))?) {
            return Err((
                "url",
                "give a fixed address alone, and the user and password as a `basic` credential.".into(),
            ));
        }
        hiding::resolve_fields(&mut self.params, environment);
        let Some(text) = self.sql().check("{name:Type}")? else { return Ok(()) };
        let braced = text.split('{').skip(1).filter_map(|rest| rest.split_once('}')?.0.split_once(':'));
        let types = IndexMap::<_, _>::from_iter(braced.map(|(name, kind)| ((name.trim(), kind.trim()), ())));
        let is_placeholder = |name: &str, kind: &str| is_plain_name(name) && kind.starts_with(char::is_uppercase);
        if let Some((name, kind)) =
            types.keys().find(|(name, kind)| is_placeholder(name, kind) && !self.params.contains_key(*name))
        {
            return Err(("statement", format!("`{{{name}:{kind}}}` has no value. Add it under `params`.")));
        }
        for (name, shape) in &self.params {
            if types.keys().all(|(used, _)| used != name) {
                return Err((
                    "statement",
                    format!("`params` has `{name}`, but the statement has no `{{{name}:Type}}`. Use it or remove it."),
                ));
            }
            if types.contains_key(&(name.as_str(), "Identifier")) && shape.expressions().next().is_some() {
                return Err((
                    "statement",
                    format!("`{name}` would let a value choose a table or a column. Write that in the statement."),
                ));
            }
        }
        Ok(())
    }
}
