//! One connection to either database. Statements use only text and 64-bit integers, on which the two agree.

use crate::domain::{ApprovalId, CallId, ConversationKey, DeliveryId, HandoffId, RunId};
use anyhow::{Context, Result};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::pool::PoolConnection;
use sqlx::postgres::PgRow;
use sqlx::sqlite::{SqliteError, SqliteRow};
use sqlx::{AssertSqlSafe, PgPool, Postgres, Row as _, SqlSafeStr, SqlStr, Sqlite, SqlitePool};
use std::str::FromStr;
use std::time::Duration;

const LONGEST_STATEMENT: Duration = Duration::from_secs(30);

/// Expands the same code for both variants of one of the enums below.
macro_rules! either {
    ($value:expr, $kind:ident($inner:ident) => $body:expr) => {
        match $value {
            $kind::Sqlite($inner) => $body,
            $kind::Postgres($inner) => $body,
        }
    };
}

macro_rules! bound {
    ($sql:expr, $params:expr) => {
        $params.into_iter().fold(sqlx::query($sql), |query, param| match param {
            Param::Text(text) => query.bind(text),
            Param::Integer(integer) => query.bind(integer),
        })
    };
}

/// A server that has vanished from the network never closes its connections, so a statement would wait for ever.
macro_rules! in_time {
    ($connection:ident, $statement:expr) => {
        match tokio::time::timeout(LONGEST_STATEMENT, $statement).await {
            Ok(done) => done?,
            Err(_) => {
                $connection.close_on_drop();
                return Err(sqlx::Error::Io(std::io::ErrorKind::TimedOut.into()).into());
            }
        }
    };
}

/// The values of `$1`, `$2`, ….
macro_rules! params {
    ($($value:expr),* $(,)?) => { vec![$($crate::store::db::Param::from($value)),*] };
}
pub(super) use params;

#[derive(Clone)]
pub(super) enum Pool {
    Sqlite(SqlitePool),
    Postgres(PgPool),
}

impl Pool {
    pub async fn acquire(&self) -> Result<Db> {
        Ok(match self {
            Self::Sqlite(pool) => Db::Sqlite(pool.acquire().await?),
            Self::Postgres(pool) => Db::Postgres(pool.acquire().await?),
        })
    }

    pub async fn close(&self) {
        either!(self, Pool(pool) => pool.close().await);
    }
}

pub enum Db {
    Sqlite(PoolConnection<Sqlite>),
    Postgres(PoolConnection<Postgres>),
}

impl Db {
    /// Returns how many rows changed.
    pub(super) async fn execute(&mut self, sql: impl SqlSafeStr, params: Vec<Param>) -> Result<u64> {
        let sql = self.spelled(sql);
        Ok(
            either!(self, Db(connection) => in_time!(connection, bound!(sql, params).execute(&mut **connection)).rows_affected()),
        )
    }

    pub(super) async fn all<T>(
        &mut self,
        sql: impl SqlSafeStr,
        params: Vec<Param>,
        read: fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let sql = self.spelled(sql);
        either!(self, Db(connection) => {
            let rows = in_time!(connection, bound!(sql, params).fetch_all(&mut **connection));
            rows.into_iter().map(|row| read(&row.into())).collect()
        })
    }

    /// Like [`Db::all`], for a statement that reads a whole table and so has no time limit.
    pub(super) async fn scan<T>(
        &mut self,
        sql: impl SqlSafeStr,
        params: Vec<Param>,
        read: fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let (mut rows, mut found) = (self.stream(sql, params), Vec::new());
        while let Some(row) = rows.try_next().await? {
            found.push(read(&row)?);
        }
        Ok(found)
    }

    /// For more rows than fit in memory.
    pub(super) fn stream(&mut self, sql: impl SqlSafeStr, params: Vec<Param>) -> BoxStream<'_, sqlx::Result<Row>> {
        either!(self, Db(connection) => bound!(sql, params).fetch(&mut **connection).map_ok(Row::from).boxed())
    }

    /// Several statements without parameters, in one round trip.
    pub(super) async fn execute_all(&mut self, sql: &'static str) -> Result<()> {
        either!(self, Db(connection) => _ = in_time!(connection, sqlx::raw_sql(sql).execute(&mut **connection)));
        Ok(())
    }

    pub(super) async fn one<T>(
        &mut self,
        sql: impl SqlSafeStr,
        params: Vec<Param>,
        read: fn(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, params, read).await?.pop())
    }

    /// `into` is a table and its columns.
    pub(super) async fn insert_all(
        &mut self,
        into: &str,
        mut rows: Vec<Vec<Param>>,
        ending: &'static str,
    ) -> Result<()> {
        // Each number of rows is a prepared statement of its own.
        const ROWS_A_STATEMENT: usize = 32;
        while let Some(columns) = rows.first().map(Vec::len) {
            let count = rows.len().min(ROWS_A_STATEMENT);
            let values: Vec<_> = (0..count).map(|row| placeholders(row * columns + 1, columns)).collect();
            let sql = AssertSqlSafe(format!("INSERT INTO {into} VALUES ({}) {ending}", values.join("), (")));
            self.execute(sql, rows.drain(..count).flatten().collect()).await?;
        }
        Ok(())
    }

    /// Ends a `SELECT` that takes rows for this transaction, passing over those that another has taken.
    pub(super) fn skipping_locked(&self) -> &'static str {
        if let Self::Postgres(_) = self { "FOR UPDATE SKIP LOCKED" } else { "" }
    }

    /// SQLite compiles a statement again on every use if its planner has looked at a parameter's value, which
    /// takes longer than running it. A unary plus changes no value, and keeps the planner from looking.
    fn spelled(&self, sql: impl SqlSafeStr) -> SqlStr {
        match self {
            Self::Sqlite(_) => AssertSqlSafe(sql.into_sql_str().as_str().replace('$', "+$")).into_sql_str(),
            Self::Postgres(_) => sql.into_sql_str(),
        }
    }

    /// If that fails, the connection's state is in doubt, and the pool does not get it back.
    pub(super) async fn roll_back(mut self) {
        if self.execute("ROLLBACK", Vec::new()).await.is_err() {
            either!(self, Db(connection) => drop(connection.detach()));
        }
    }
}

/// Whether the database is away, full or too busy, so that the same request may work later.
pub fn is_outage(error: &anyhow::Error) -> bool {
    use sqlx::Error::{Database, Io, PoolClosed, PoolTimedOut, Tls};
    match error.downcast_ref() {
        Some(Io(_) | Tls(_) | PoolTimedOut | PoolClosed) => true,
        Some(Database(refusal)) => refusal.code().is_some_and(|code| match refusal.try_downcast_ref::<SqliteError>() {
            // Busy, an I/O error, full, cannot open.
            Some(_) => code.parse::<u32>().is_ok_and(|code| [5, 10, 13, 14].contains(&(code & 0xff))),
            // The connection, a standby, a frozen transaction, a deadlock, resources, a lock, a shutdown, the system.
            None => {
                ["08", "25006", "25P03", "40", "53", "55P03", "57", "58"].iter().any(|class| code.starts_with(class))
            }
        }),
        _ => false,
    }
}

#[derive(Clone)]
pub(super) enum Param {
    Text(Option<String>),
    Integer(Option<i64>),
}

/// A statement whose parts depend on a filter.
pub(super) struct Query {
    pub sql: String,
    pub params: Vec<Param>,
}

impl Query {
    pub fn new(start: &'static str) -> Self {
        Self { sql: start.into(), params: Vec::new() }
    }

    /// Each `?` stands for all of `values`, or for NULL if there are none.
    pub fn add(&mut self, part: &'static str, values: Vec<Param>) {
        let list = if values.is_empty() { "NULL".into() } else { placeholders(self.params.len() + 1, values.len()) };
        self.sql += &format!(" {}", part.replace('?', &list));
        self.params.extend(values);
    }
}

pub(super) fn texts(texts: impl IntoIterator<Item: AsRef<str>>) -> Vec<Param> {
    texts.into_iter().map(|text| text.as_ref().into()).collect()
}

/// `$first, $first+1, …`
fn placeholders(first: usize, count: usize) -> String {
    (first..first + count).map(|number| format!("${number}")).collect::<Vec<_>>().join(", ")
}

pub(super) fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("records are plain data")
}

/// A pattern for `LIKE` that matches JSON with this field, and perhaps a little more.
pub(super) fn holding(field: &str, value: &str) -> String {
    // Only PostgreSQL takes a backslash for an escape.
    format!("%\"{field}\":{}%", json(&value).replace(['\\', '%'], "_"))
}

macro_rules! into_param {
    ($variant:ident: $($kind:ty => $convert:expr),*) => {$(
        impl From<$kind> for Param {
            fn from(value: $kind) -> Self {
                Some(value).into()
            }
        }

        impl From<Option<$kind>> for Param {
            fn from(value: Option<$kind>) -> Self {
                Self::$variant(value.map($convert))
            }
        }
    )*};
}

into_param!(Integer: i64 => i64::from, bool => i64::from, Timestamp => Timestamp::as_microsecond);
into_param!(Text: String => String::from, &str => String::from, &ConversationKey => |key| key.as_str().into());
into_param!(Text: RunId => String::from, CallId => String::from, ApprovalId => String::from, DeliveryId => String::from);
into_param!(Text: HandoffId => String::from);

pub(super) enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

impl From<SqliteRow> for Row {
    fn from(row: SqliteRow) -> Self {
        Self::Sqlite(row)
    }
}

impl From<PgRow> for Row {
    fn from(row: PgRow) -> Self {
        Self::Postgres(row)
    }
}

impl Row {
    pub fn maybe_text(&self, column: &str) -> Result<Option<&str>> {
        Ok(either!(self, Row(row) => row.try_get(column)?))
    }

    pub fn maybe_parsed<T: FromStr<Err: Into<anyhow::Error>>>(&self, column: &str) -> Result<Option<T>> {
        self.maybe_text(column)?.map(str::parse).transpose().map_err(Into::into)
    }

    pub fn parsed<T: FromStr<Err: Into<anyhow::Error>>>(&self, column: &str) -> Result<T> {
        self.maybe_parsed(column)?.with_context(|| format!("column {column} is NULL"))
    }

    /// SQL's NULL reads as JSON's.
    pub fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        serde_json::from_str(self.maybe_text(column)?.unwrap_or("null")).with_context(|| format!("column {column}"))
    }

    pub fn integer(&self, column: &str) -> Result<i64> {
        Ok(either!(self, Row(row) => row.try_get(column)?))
    }

    pub fn maybe_integer(&self, column: &str) -> Result<Option<i64>> {
        Ok(either!(self, Row(row) => row.try_get(column)?))
    }

    pub fn maybe_time(&self, column: &str) -> Result<Option<Timestamp>> {
        Ok(self.maybe_integer(column)?.map(Timestamp::from_microsecond).transpose()?)
    }

    pub fn time(&self, column: &str) -> Result<Timestamp> {
        Ok(Timestamp::from_microsecond(self.integer(column)?)?)
    }
}
