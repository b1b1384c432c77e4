//! Copying a whole database: into a backup, out of one, or from SQLite to PostgreSQL. One side is always a SQLite file.

use super::db::{Param, Pool, Row, json, params};
use super::open::create_privately;
use super::settings::{MOVED, pause_name};
use super::{Db, Duty, Store};
use crate::config::{Config, Database};
use crate::domain::Pause;
use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use sqlx::AssertSqlSafe;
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
    pub async fn back_up(&self, file: &Path, config: &Config) -> Result<()> {
        let partial = file.with_added_extension(format!("{:x}.partial", rand::random::<u32>()));
        let written = async {
            self.copy_to(&partial, config).await?;
            fs::rename(&partial, file)?;
            #[cfg(unix)]
            fs::File::open(std::path::absolute(file)?.with_file_name("."))?.sync_all()?;
            anyhow::Ok(())
        };
        written.await.inspect_err(|_| drop(fs::remove_file(&partial)))
    }

    async fn copy_to(&self, file: &Path, config: &Config) -> Result<()> {
        create_privately(file)?;
        if let Pool::Sqlite(_) = self.pool {
            let path = std::path::absolute(file)?;
            self.read()
                .await?
                .execute("VACUUM INTO $1", params![path.to_str().context("its path is not UTF-8")?])
                .await?;
            return Ok(());
        }
        let copy = Self::open_at(&Database::Sqlite(file.into()), config, Duty::Visit, self.clock().clone()).await?;
        let filled = async {
            copy.fill_from(self, &[]).await?;
            copy.empty_journal().await
        };
        let filled = filled.await;
        copy.close().await;
        filled
    }

    /// Copies all of `source` into this database, which must be unused, and throws `pauses`. All or nothing.
    /// Returns the number of rows.
    pub async fn fill_from(&self, source: &Self, pauses: &[Pause]) -> Result<u64> {
        let mut to = self.read().await?;
        to.execute_all("BEGIN").await?;
        let filled = source.read_snapshot(async |from| {
            let tables = if let Db::Sqlite(_) = from { from.tables().await? } else { to.tables().await? };
            let mut rows = 0;
            for table in &tables {
                rows += table.copy(from, &mut to).await?;
            }
            to.execute("DELETE FROM settings WHERE name = $1", params![MOVED]).await?;
            to.execute_all("DELETE FROM leads").await?;
            let pauses = pauses.iter().map(|pause| params![pause_name(pause.kind, &pause.name), json(pause)]);
            to.insert_all("settings (name, value)", pauses.collect(), "ON CONFLICT DO NOTHING").await?;
            to.execute_all("COMMIT").await.map(|()| rows)
        });
        let filled = filled.await;
        if filled.is_err() {
            to.roll_back().await;
        }
        filled
    }
}

impl Db {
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
            (format!("{name} ({list})"), from.stream(AssertSqlSafe(format!("SELECT {list} FROM {name}"))));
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
