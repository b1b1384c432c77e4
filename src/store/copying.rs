//! Copying a whole database: into a backup, out of one, or from SQLite to PostgreSQL. One side is always a SQLite file.

use super::db::{Param, Pool, Row, json, params};
use super::open::{create_privately, migrate};
use super::settings::{BACKUP, MOVED, pause_name};
use super::{Db, Store};
use crate::domain::{Pause, Run};
use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use sqlx::AssertSqlSafe;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};
use std::fs;
use std::path::Path;

/// Rows are written once this much has been read.
const BYTES_AT_ONCE: usize = 4 << 20;
const ROWS_AT_ONCE: usize = 1024;

struct Table {
    name: String,
    /// Each with whether it holds numbers.
    columns: Vec<(String, bool)>,
}

impl Store {
    /// Writes the database as it is at one moment to a new SQLite file, which appears only once it is whole.
    pub async fn back_up(&self, file: &Path) -> Result<()> {
        let partial = file.with_added_extension(format!("{:x}.partial", rand::random::<u32>()));
        let written = async {
            self.copy_to(&partial).await?;
            fs::rename(&partial, file)?;
            #[cfg(unix)]
            fs::File::open(std::path::absolute(file)?.with_file_name("."))?.sync_all()?;
            anyhow::Ok(())
        };
        written.await.inspect_err(|_| drop(fs::remove_file(&partial)))
    }

    async fn copy_to(&self, file: &Path) -> Result<()> {
        create_privately(file)?;
        let is_sqlite = matches!(self.pool, Pool::Sqlite(_));
        if is_sqlite {
            let path = std::path::absolute(file)?;
            let path = params![path.to_str().context("its path is not UTF-8")?];
            self.read().await?.scan("VACUUM INTO $1", path, |_| Ok(())).await?;
        }
        // Without a write-ahead log, so that it is one file and can be read where nothing can be written.
        let pool = SqlitePoolOptions::new().connect_with(SqliteConnectOptions::new().filename(file)).await?;
        let filled = async {
            migrate(&mut *pool.acquire().await?).await?;
            let mut copy = Db::Sqlite(pool.acquire().await?);
            copy.execute_all("BEGIN").await?;
            if !is_sqlite {
                self.copy_rows_to(&mut copy).await?;
            }
            copy.cast_doubt().await?;
            copy.execute("INSERT INTO settings (name, value) VALUES ($1, '') ON CONFLICT DO NOTHING", params![BACKUP])
                .await?;
            copy.execute_all("COMMIT").await
        };
        let filled = filled.await;
        pool.close().await;
        filled
    }

    /// Copies all of `source` into this database, which must be unused. All or nothing. Returns the number of rows.
    /// `pauses` are given if the source may be behind its original.
    pub async fn fill_from(&self, source: &Self, pauses: Option<&[Pause]>) -> Result<u64> {
        let mut to = self.read().await?;
        let filled = async {
            to.execute_all("BEGIN").await?;
            let rows = source.copy_rows_to(&mut to).await?;
            to.execute("DELETE FROM settings WHERE name IN ($1, $2)", params![MOVED, BACKUP]).await?;
            if let Some(pauses) = pauses {
                to.cast_doubt().await?;
                let pauses = pauses.iter().map(|pause| params![pause_name(pause.kind, &pause.name), json(pause)]);
                to.insert_all("settings (name, value)", pauses.collect(), "ON CONFLICT DO NOTHING").await?;
            }
            to.execute_all("COMMIT").await.map(|()| rows)
        };
        let filled = filled.await;
        if filled.is_err() {
            to.roll_back().await;
        }
        filled
    }

    async fn copy_rows_to(&self, to: &mut Db) -> Result<u64> {
        let copy = async |from: &mut Db| {
            let (tables, mut rows) =
                (if let Db::Sqlite(_) = from { from.tables().await? } else { to.tables().await? }, 0);
            for table in &tables {
                rows += table.copy(from, to).await?;
            }
            to.execute_all("DELETE FROM leads").await.map(|()| rows)
        };
        self.read_snapshot(copy).await
    }
}

impl Db {
    /// What a copy has as about to happen may have happened in the original. Such a call becomes unknown instead of
    /// being sent, and such a run fails instead of going on.
    async fn cast_doubt(&mut self) -> Result<()> {
        let unfinished = "due_at IS NOT NULL OR batch IS NOT NULL AND ended_at IS NULL AND status = 'held'";
        let sql = format!(
            "UPDATE calls SET doubtful = 1 WHERE state = 'waiting' AND run_id IN (SELECT id FROM runs WHERE {unfinished})
             AND NOT EXISTS (SELECT 1 FROM approvals WHERE id = calls.approval_id AND state = 'pending')"
        );
        self.execute(AssertSqlSafe(sql), params![]).await?;
        let sql = format!("UPDATE runs SET takeovers = $1 WHERE {unfinished}");
        self.execute(AssertSqlSafe(sql), params![Run::FROM_BACKUP]).await.map(drop)
    }

    /// `None` if it is no database of ours.
    pub async fn has_latest_schema(&mut self) -> Result<Option<bool>> {
        let sql = "SELECT 1 FROM sqlite_schema WHERE name = 'event_chains'";
        if self.one(sql, params![], |_| Ok(())).await?.is_none() {
            return Ok(None);
        }
        let applied = self.all("SELECT 1 FROM _sqlx_migrations", params![], |_| Ok(())).await?;
        Ok(Some(applied.len() == sqlx::migrate!().iter().count()))
    }

    /// On SQLite.
    async fn tables(&mut self) -> Result<Vec<Table>> {
        let sql = "SELECT name FROM sqlite_schema
                   WHERE type = 'table' AND name <> '_sqlx_migrations' AND name NOT LIKE 'sqlite%'";
        let mut tables = Vec::new();
        for name in self.all(sql, params![], |row| row.parsed::<String>("name")).await? {
            let read = |row: &Row| Ok((row.parsed("name")?, row.maybe_text("type")? == Some("BIGINT")));
            let columns =
                self.all("SELECT name, type FROM pragma_table_info($1)", params![name.as_str()], read).await?;
            let is_plain = |name: &String| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            ensure!(
                columns.iter().map(|(name, _)| name).chain([&name]).all(is_plain),
                "`{name}` is none of our tables"
            );
            tables.push(Table { name, columns });
        }
        Ok(tables)
    }
}

impl Table {
    async fn copy(&self, from: &mut Db, to: &mut Db) -> Result<u64> {
        let Self { name, columns } = self;
        let any_row = AssertSqlSafe(format!("SELECT 1 FROM {name} LIMIT 1"));
        ensure!(
            to.one(any_row, params![], |_| Ok(())).await?.is_none(),
            "The database named by `database.url` has been used. Name a new one, on which no server has started."
        );
        let list = Vec::from_iter(columns.iter().map(|(column, _)| column.as_str())).join(", ");
        let (into, mut stream) =
            (format!("{name} ({list})"), from.stream(AssertSqlSafe(format!("SELECT {list} FROM {name}")), params![]));
        let (mut rows, mut bytes, mut count) = (Vec::new(), 0, 0);
        while let Some(row) = stream.try_next().await? {
            let values = columns.iter().map(|(column, is_number)| match is_number {
                true => row.maybe_integer(column).map(Param::from),
                false => row.maybe_text(column).inspect(|text| bytes += text.map_or(0, str::len)).map(Param::from),
            });
            rows.push(values.collect::<Result<_>>()?);
            count += 1;
            if bytes >= BYTES_AT_ONCE || rows.len() >= ROWS_AT_ONCE {
                to.insert_all(&into, std::mem::take(&mut rows), "").await?;
                bytes = 0;
            }
        }
        to.insert_all(&into, rows, "").await.map(|()| count)
    }
}
