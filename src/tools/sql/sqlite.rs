//! SQLite.

use super::Job;
use super::rows::Rows;
use crate::config::{Config, ToolKind};
use crate::domain::{Effect, Json, Outcome};
use anyhow::{Context, Result, anyhow, ensure};
use futures_util::TryStreamExt;
use sqlx::sqlite::{SqliteArguments, SqliteConnectOptions, SqlitePoolOptions, SqliteRow};
use sqlx::{
    Arguments, AssertSqlSafe, ConnectOptions, Connection, Row, SqliteConnection, SqlitePool, TypeInfo, ValueRef,
};
use std::fs;
use std::path::Path;
use std::time::Instant;

/// SQLite itself keeps a connection for reads read-only.
pub(super) fn pool(file: &str, reads: bool) -> SqlitePool {
    let options = SqliteConnectOptions::new().filename(file).read_only(reads).disable_statement_logging();
    SqlitePoolOptions::new().max_connections(if reads { 4 } else { 1 }).connect_lazy_with(options)
}

pub(super) async fn execute(pool: &SqlitePool, job: &Job) -> Result<Outcome> {
    let (deadline, too_long) = (Instant::now() + job.timeout, || anyhow!("it took longer than {:?}", job.timeout));
    let mut connection = tokio::time::timeout(job.timeout, pool.acquire()).await.map_err(|_| too_long())??;
    let patience = deadline.saturating_duration_since(Instant::now()).as_millis().min(i32::MAX as u128);
    sqlx::raw_sql(AssertSqlSafe(format!("PRAGMA busy_timeout = {patience}"))).execute(&mut *connection).await?;
    connection.lock_handle().await?.set_progress_handler(10_000, move || Instant::now() < deadline);
    let outcome = match job.effect {
        Effect::Read => rows(&mut connection, job).await.map(Rows::into_read),
        Effect::Write => write(&mut connection, job).await,
    };
    if let Ok(mut handle) = connection.lock_handle().await {
        handle.remove_progress_handler();
    }
    outcome.map_err(|error| if Instant::now() < deadline { error } else { too_long() })
}

/// Even a read-only connection would ATTACH any file, or VACUUM INTO one. Neither can stand in brackets.
pub(super) fn confined(query: &str) -> Result<String> {
    ensure!(!query.contains(';'), "write one query, with no `;` in it. For one in a text, write char(59)");
    Ok(format!("SELECT * FROM ({query}\n)"))
}

pub(in crate::tools) async fn set_up(config: &Config) -> Result<()> {
    for (_, name, kind) in config.kinds() {
        if let ToolKind::Sql(sql) = kind
            && let Some(setup) = sql.setup.as_ref().filter(|_| !Path::new(&sql.place).exists())
        {
            create(sql.place.as_ref(), setup)
                .await
                .with_context(|| format!("Cannot set up the database of the tool {name}"))?;
        }
    }
    Ok(())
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
async fn write(connection: &mut SqliteConnection, job: &Job) -> Result<Outcome> {
    // A write to a view has no count of its own, so what its triggers changed stands in.
    const CHANGED: &str = "SELECT CASE WHEN changes() = 0 AND EXISTS (
                               SELECT 1 FROM sqlite_schema v JOIN sqlite_schema t ON t.tbl_name = v.name
                               WHERE v.type = 'view' AND t.type = 'trigger' AND instr(lower($1), lower(v.name)))
                           THEN total_changes() - $2 ELSE min(changes(), total_changes() - $2) END";
    let mut transaction = connection.begin_with("BEGIN IMMEDIATE").await?;
    let before: i64 = sqlx::query_scalar("SELECT total_changes()").fetch_one(&mut *transaction).await?;
    let mut rows = rows(&mut transaction, job).await?;
    rows.changed =
        sqlx::query_scalar(CHANGED).bind(job.statement.numbered()).bind(before).fetch_one(&mut *transaction).await?;
    let written = rows.into_write(&job.statement)?;
    Ok(match transaction.commit().await {
        Ok(()) => written,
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
async fn rows(connection: &mut SqliteConnection, job: &Job) -> Result<Rows> {
    let mut arguments = SqliteArguments::default();
    job.values.iter().try_for_each(|value| bind(&mut arguments, value)).map_err(anyhow::Error::from_boxed)?;
    let (mut stream, mut rows) =
        (sqlx::query_with(AssertSqlSafe(job.statement.numbered()), arguments).fetch(connection), Rows::default());
    while !rows.is_full()
        && let Some(row) = stream.try_next().await?
    {
        rows.add(&row, |index| value_at(&row, index))?;
    }
    Ok(rows)
}

fn bind(arguments: &mut SqliteArguments, value: &Json) -> Result<(), sqlx::error::BoxDynError> {
    match value {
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

fn value_at(row: &SqliteRow, index: usize) -> Result<Json> {
    let raw = row.try_get_raw(index)?;
    Ok(match raw.type_info().name() {
        _ if raw.is_null() => Json::Null,
        "INTEGER" => Json::of(&row.try_get_unchecked::<i64, _>(index)?)?,
        "REAL" => match row.try_get_unchecked::<f64, _>(index)? {
            real if real.is_finite() => Json::of(&real)?,
            infinite => Json::String(infinite.to_string()),
        },
        "BLOB" => Json::String(hex::encode(row.try_get_unchecked::<&[u8], _>(index)?)),
        _ => Json::String(row.try_get_unchecked(index)?),
    })
}
