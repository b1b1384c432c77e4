//! PostgreSQL. The server itself turns text into each value's type and each row into JSON, so every type stays exact.

use super::Job;
use super::rows::{Rows, names_of};
use crate::domain::{Effect, Json};
use crate::tools::LARGEST_RESULT;
use anyhow::{Result, anyhow, bail, ensure};
use futures_util::TryStreamExt;
use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::postgres::{PgArgumentBuffer, PgArguments, PgRow, PgTypeInfo, PgTypeKind, PgValueRef};
use sqlx::{
    Arguments, AssertSqlSafe, Either, Encode, Executor, PgConnection, Postgres, Row, SqlSafeStr, Statement, Type,
    TypeInfo, ValueRef,
};

/// A read-only transaction does not keep these from files, programs and other sessions. Any role can end its own
/// sessions, so it must not be one that programs write with.
const REACHES_FURTHER: &str =
    "SELECT EXISTS (SELECT FROM pg_roles WHERE pg_has_role(oid, 'MEMBER') AND (rolsuper OR rolreplication OR rolname IN
    ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program', 'pg_signal_backend')))
    OR EXISTS (SELECT FROM pg_class WHERE relkind IN ('r', 'p') AND relnamespace <> 'pg_catalog'::regnamespace
               AND has_table_privilege(oid, 'INSERT, UPDATE, DELETE, TRUNCATE'))";

pub(super) async fn run(connection: &mut PgConnection, job: &Job) -> Result<Rows> {
    let access = if job.effect == Effect::Read { "READ ONLY" } else { "" };
    let begin =
        format!("BEGIN {access}; SET LOCAL statement_timeout = {}", job.timeout.as_millis().min(i32::MAX as u128));
    connection.execute(AssertSqlSafe(begin)).await?;
    if job.is_models {
        let reaches_further: bool = sqlx::query_scalar(REACHES_FURTHER).fetch_one(&mut *connection).await?;
        ensure!(
            !reaches_further,
            "this tool signs in as a role that can do more than read, so it runs no query. It needs one that can only SELECT"
        );
    }
    let described = connection.prepare(AssertSqlSafe(job.statement.numbered()).into_sql_str()).await?;
    let types = described.parameters().and_then(Either::left).unwrap_or_default();
    let (sql, arguments) = bind(connection, job, types).await?;
    if job.effect == Effect::Write {
        return write(connection, sql, arguments).await;
    }
    let names =
        Vec::from_iter(names_of(described.columns()).iter().map(|name| format!("\"{}\"", name.replace('"', "\"\""))));
    ensure!(!names.is_empty(), "this tool only reads, and that is no query");
    // The server cuts what a result could not hold, so a huge value is never sent.
    let (names, most) = (names.join(", "), LARGEST_RESULT + 1);
    let sql = format!("SELECT left(row_to_json(found.*)::text, {most}) FROM ({sql}\n) found({names}) LIMIT {most}");
    // The statement has been prepared as it was written, so a syntax error now comes from the brackets around it.
    let explained = |error: sqlx::Error| match error.as_database_error().and_then(|error| error.code()).as_deref() {
        Some("42601") => anyhow!("this tool only reads, and takes one SELECT"),
        _ => error.into(),
    };
    let (mut stream, mut rows) =
        (sqlx::query_scalar_with(AssertSqlSafe(sql), arguments).fetch(connection), Rows::default());
    while !rows.is_full()
        && let Some(row) = stream.try_next().await.map_err(explained)?
    {
        rows.add_text(row);
    }
    Ok(rows)
}

/// Each value goes as text, and is cast to the type that the server expects in its place.
async fn bind(connection: &mut PgConnection, job: &Job, types: &[PgTypeInfo]) -> Result<(String, PgArguments)> {
    let (mut arguments, mut names) = (PgArguments::default(), Vec::<String>::new());
    if !types.is_empty() {
        // Without the -1, a `char(n)` would be cut to one character.
        let sql =
            "SELECT format_type(id, -1) FROM unnest($1::oid[]) WITH ORDINALITY AS types(id, place) ORDER BY place";
        names = sqlx::query_scalar(sql)
            .bind(Vec::from_iter(types.iter().map(PgTypeInfo::oid)))
            .fetch_all(connection)
            .await?;
    }
    for (value, kind) in job.values.iter().zip(types) {
        let text = match value {
            Json::Null => None,
            Json::Array(_) if matches!(kind.kind(), PgTypeKind::Array(_)) => Some(as_element(value)),
            _ => Some(value.text().into_owned()),
        };
        arguments.add(text).map_err(anyhow::Error::from_boxed)?;
    }
    Ok((job.statement.with(|index| format!("(${}::text::{})", index + 1, names[index])), arguments))
}

fn as_element(value: &Json) -> String {
    match value {
        Json::Null => "NULL".into(),
        Json::Array(items) => format!("{{{}}}", Vec::from_iter(items.iter().map(as_element)).join(",")),
        _ => format!("\"{}\"", value.text().replace('\\', "\\\\").replace('"', "\\\"")),
    }
}

async fn write(connection: &mut PgConnection, sql: String, arguments: PgArguments) -> Result<Rows> {
    let (mut rows, mut returned) = (Rows::default(), Vec::new());
    let mut stream = connection.fetch_many(sqlx::query_with(AssertSqlSafe(sql), arguments));
    while let Some(next) = stream.try_next().await? {
        match next {
            Either::Left(done) => rows.changed += done.rows_affected(),
            // So many fill a result, however short they are.
            Either::Right(row) if returned.len() * 5 <= LARGEST_RESULT => returned.push(row),
            Either::Right(_) => {}
        }
    }
    drop(stream);
    for batch in returned.chunks(1000 / returned.first().map_or(1, Row::len).clamp(1, 1000)) {
        let mut values =
            as_json(connection, batch).await?.into_iter().map(|text| text.map_or(Ok(Json::Null), |text| text.parse()));
        batch.iter().try_for_each(|row| rows.add(row, |_| Ok(values.next().unwrap_or(Ok(Json::Null))?)))?;
        if rows.is_full() {
            break;
        }
    }
    Ok(rows)
}

/// Not every statement that writes can be put inside a query, so what it returned is sent back to be converted.
async fn as_json(connection: &mut PgConnection, rows: &[PgRow]) -> Result<Vec<Option<String>>> {
    let mut query = sqlx::QueryBuilder::<Postgres>::new("SELECT ARRAY[NULL");
    for row in rows {
        for index in 0..row.len() {
            let value = row.try_get_raw(index)?;
            match value.type_info().name().to_lowercase().as_str() {
                "void" => drop(query.push(", NULL::text")),
                "record" => bail!("a row of no named type cannot be returned. Write SELECT * FROM the_function(…)"),
                _ => drop(query.push(", to_json(").push_bind(AsReceived(value.clone())).push(")::text")),
            }
        }
    }
    let values: Vec<_> = query.push("]").build_query_scalar().fetch_one(connection).await?;
    Ok(values.into_iter().skip(1).collect())
}

struct AsReceived<'r>(PgValueRef<'r>);

impl Type<Postgres> for AsReceived<'_> {
    fn type_info() -> PgTypeInfo {
        PgTypeInfo::with_name("unknown")
    }
}

impl Encode<'_, Postgres> for AsReceived<'_> {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        if self.0.is_null() {
            return Ok(IsNull::Yes);
        }
        buffer.extend_from_slice(self.0.as_bytes()?);
        Ok(IsNull::No)
    }

    fn produces(&self) -> Option<PgTypeInfo> {
        Some(self.0.type_info().into_owned())
    }
}
