//! `kind = "sql"`: one fixed statement with bound values, on the operator's SQLite database.

use super::{LARGEST_RESULT, add_fixed};
use crate::config::{Config, SqlTool, ToolKind};
use crate::domain::{Effect, Json, Object, Outcome};
use crate::template::Values;
use anyhow::{Context, Result};
use futures_util::TryStreamExt;
use serde_json::{Map, Value, json};
use sqlx::sqlite::{SqliteArguments, SqliteConnectOptions, SqlitePoolOptions, SqliteRow};
use sqlx::{
    Arguments, AssertSqlSafe, Column, ConnectOptions, Connection, Row, SqliteConnection, SqlitePool, TypeInfo, ValueRef,
};
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The target, and the values that the config supplies.
pub(super) fn describe(tool: &SqlTool, values: Values) -> (String, Object) {
    let mut fixed = Object::new();
    for (name, shape) in &tool.params {
        add_fixed(&mut fixed, name.clone(), name, shape, values);
    }
    (format!("{}\n{}", tool.database, tool.statement), fixed)
}

/// Two pools a file. Tools that read get connections that SQLite itself keeps read-only.
pub(super) struct Databases(HashMap<(PathBuf, bool), SqlitePool>);

fn statements(config: &Config) -> impl Iterator<Item = (&String, &SqlTool)> {
    config.kinds().filter_map(|(_, name, kind)| if let ToolKind::Sql(sql) = kind { Some((name, sql)) } else { None })
}

pub(super) async fn set_up(config: &Config) -> Result<()> {
    for (name, sql) in statements(config) {
        if let Some(setup) = sql.setup.as_ref().filter(|_| !sql.path.exists()) {
            create(&sql.path, setup).await.with_context(|| format!("Cannot set up the database of the tool {name}"))?;
        }
    }
    Ok(())
}

impl Databases {
    pub fn new(config: &Config) -> Self {
        let mut pools = HashMap::new();
        for (path, read_only) in statements(config).flat_map(|(_, sql)| [(&sql.path, true), (&sql.path, false)]) {
            pools.entry((path.clone(), read_only)).or_insert_with(|| {
                let options =
                    SqliteConnectOptions::new().filename(path).read_only(read_only).disable_statement_logging();
                SqlitePoolOptions::new().max_connections(if read_only { 4 } else { 1 }).connect_lazy_with(options)
            });
        }
        Self(pools)
    }

    pub async fn execute(&self, tool: &SqlTool, values: Values<'_>, effect: Effect, timeout: Duration) -> Outcome {
        let attempt = async {
            let pool = self.0.get(&(tool.path.clone(), effect == Effect::Read)).context("the database is not open")?;
            let mut connection = pool.acquire().await?;
            let deadline = Instant::now() + timeout;
            connection.lock_handle().await?.set_progress_handler(10_000, move || Instant::now() < deadline);
            let outcome = match effect {
                Effect::Read => rows(&mut connection, tool, values)
                    .await
                    .map(|rows| Outcome::Succeeded(Value::from(rows).to_string())),
                Effect::Write => write(&mut connection, tool, values).await,
            };
            if let Ok(mut handle) = connection.lock_handle().await {
                handle.remove_progress_handler();
            }
            outcome.map_err(|error| {
                if Instant::now() < deadline { error } else { anyhow::anyhow!("it took longer than {timeout:?}") }
            })
        };
        attempt.await.unwrap_or_else(|error: anyhow::Error| Outcome::Failed(error.root_cause().to_string()))
    }

    pub async fn close(&self) {
        for pool in self.0.values() {
            pool.close().await;
        }
    }
}

/// Builds the file under another name first, so that a crash cannot leave half a database.
async fn create(path: &Path, setup: &Path) -> Result<()> {
    let draft = path.with_added_extension(format!("{}.new", std::process::id()));
    path.parent().map(fs::create_dir_all).transpose()?;
    let script = fs::read_to_string(setup).with_context(|| format!("cannot read {}", setup.display()))?;
    let mut connection = SqliteConnectOptions::new().filename(&draft).create_if_missing(true).connect().await?;
    let built = run_setup(&mut connection, script).await;
    connection.close().await?;
    if let Err(error) = built {
        fs::remove_file(&draft)?;
        anyhow::bail!("{}: {}", setup.display(), error.root_cause());
    }
    Ok(fs::rename(draft, path)?)
}

async fn run_setup(connection: &mut SqliteConnection, script: String) -> Result<()> {
    // The driver would loop for ever on one.
    anyhow::ensure!(!script.contains('\0'), "it holds a NUL character. Save it as UTF-8.");
    sqlx::raw_sql(AssertSqlSafe(script)).execute(&mut *connection).await?;
    let table = sqlx::query("SELECT 1 FROM sqlite_schema").fetch_optional(connection).await?;
    table.map(drop).context("it creates no table.")
}

/// An error means that the transaction was rolled back.
async fn write(connection: &mut SqliteConnection, tool: &SqlTool, values: Values<'_>) -> Result<Outcome> {
    // Unlike a statement's own count, this includes what its triggers changed.
    let changes_so_far = || sqlx::query_scalar::<_, i64>("SELECT total_changes()");
    let mut transaction = connection.begin_with("BEGIN IMMEDIATE").await?;
    let before = changes_so_far().fetch_one(&mut *transaction).await?;
    let rows = rows(&mut transaction, tool, values).await?;
    let changed = changes_so_far().fetch_one(&mut *transaction).await? - before;
    // Otherwise the user would hear that a refund of an order that does not exist was carried out.
    anyhow::ensure!(changed > 0 || !rows.is_empty(), "no row matched, so nothing was changed");
    Ok(match transaction.commit().await {
        Ok(()) => Outcome::Succeeded(json!({ "rows_changed": changed, "rows": rows }).to_string()),
        Err(error) if is_certain(&error) => Outcome::Failed(error.to_string()),
        Err(error) => Outcome::Unknown(format!("the commit failed: {error}")),
    })
}

/// A commit that SQLite refused as busy (5) or against a constraint (19) did not happen.
fn is_certain(error: &sqlx::Error) -> bool {
    let code = error.as_database_error().and_then(|error| error.code()?.parse::<u32>().ok());
    code.is_some_and(|code| matches!(code & 0xff, 5 | 19))
}

/// Stops reading once there is more than a result can hold. SQLite makes all changes before the first row.
async fn rows(connection: &mut SqliteConnection, tool: &SqlTool, values: Values<'_>) -> Result<Vec<Value>> {
    let mut arguments = SqliteArguments::default();
    for shape in tool.params.values() {
        bind(&mut arguments, shape.value(values)).map_err(anyhow::Error::from_boxed)?;
    }
    let mut stream = sqlx::query_with(AssertSqlSafe(tool.numbered.as_str()), arguments).fetch(connection);
    let (mut rows, mut size) = (Vec::new(), 0);
    while size <= LARGEST_RESULT
        && let Some(row) = stream.try_next().await?
    {
        let row = to_json(&row)?;
        size += row.to_string().chars().count();
        rows.push(row);
    }
    Ok(rows)
}

fn bind(arguments: &mut SqliteArguments, value: Json) -> Result<(), sqlx::error::BoxDynError> {
    match &value {
        Json::Null => arguments.add(None::<String>),
        Json::Bool(flag) => arguments.add(*flag),
        Json::Number(digits) => match (digits.get().parse::<i64>(), digits.get().parse::<f64>()) {
            (Ok(integer), _) => arguments.add(integer),
            (_, Ok(real)) if real.is_finite() && significant_digits(digits.get()) <= f64::DIGITS as usize => {
                arguments.add(real)
            }
            // Neither of SQLite's number types could hold it exactly.
            _ => arguments.add(digits.get().to_owned()),
        },
        _ => arguments.add(value.text().into_owned()),
    }
}

fn significant_digits(number: &str) -> usize {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['-', '.'], "").trim_matches('0').len()
}

fn to_json(row: &SqliteRow) -> Result<Value> {
    let mut object = Map::new();
    for column in row.columns() {
        let index = column.ordinal();
        let raw = row.try_get_raw(index)?;
        let value = match raw.type_info().name() {
            _ if raw.is_null() => Value::Null,
            "INTEGER" => row.try_get_unchecked::<i64, _>(index)?.into(),
            "REAL" => row.try_get_unchecked::<f64, _>(index)?.into(),
            "BLOB" => hex::encode(row.try_get_unchecked::<&[u8], _>(index)?).into(),
            _ => row.try_get_unchecked::<&str, _>(index)?.into(),
        };
        // A join may give two columns one name.
        let name = if object.contains_key(column.name()) {
            format!("{}_{}", column.name(), index + 1)
        } else {
            column.name().into()
        };
        object.insert(name, value);
    }
    Ok(object.into())
}
