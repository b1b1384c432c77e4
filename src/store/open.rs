//! Opening the database.

use super::db::Pool;
use super::leases::Held;
use super::relay::Relay;
use super::shift::Shift;
use super::writer::Writer;
use super::{Live, Shared, Store};
use crate::config::{Config, Database};
use crate::domain::{Clock, Load, Secret};
use anyhow::{Context, Result};
use sqlx::migrate::Migrate;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection};
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// The writer keeps one for itself.
const SQLITE_CONNECTIONS: u32 = 4;
/// Besides the writer's own, so that no vote waits behind reads. The relay listens on one.
const POSTGRES_READERS: u32 = 6;
pub(super) const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Duty {
    /// This process does the work that becomes due.
    Serve,
    /// A command beside the server. The work that it causes is left for the server.
    Visit,
    /// The same, but it only reads, so it leaves the schema and the file as they are.
    Inspect,
}

#[derive(Debug, thiserror::Error)]
#[error("Another Countersign is already serving {}. Stop it first, or use PostgreSQL to run several.", .0.display())]
pub struct AlreadyServed(PathBuf);

impl Store {
    /// Creates the database if need be, and brings its schema up to date.
    pub async fn open(config: &Config, duty: Duty, clock: Clock) -> Result<Self> {
        Self::open_at(&config.database, config, duty, clock).await
    }

    /// For another than the config's own.
    pub async fn open_at(database: &Database, config: &Config, duty: Duty, clock: Clock) -> Result<Self> {
        let (pool, lock) = match database {
            Database::Sqlite(path) => {
                let failure = || format!("Cannot open the database {}", path.display());
                create_privately(path).with_context(failure)?;
                let lock = (duty == Duty::Serve).then(|| lock(path)).transpose()?;
                (open_sqlite(path, duty).await.with_context(failure)?, lock)
            }
            Database::Postgres(url) => (
                open_postgres(url, duty)
                    .await
                    .context("Cannot open the PostgreSQL database named by `database.url`")?,
                None,
            ),
        };
        let live = Live::default();
        let relay = match &pool {
            Pool::Postgres(pool) if config.uses_notify() => Some(Relay::start(pool.clone(), live.clone())),
            _ => None,
        };
        let shared = Arc::new(Shared { clock, live, relay, load: Load::default(), leases: Held::default(), lock });
        let store = Self { writer: Writer::start(&pool, shared.clone())?, pool, shared, shift: Shift::new(config) };
        let renewer = store.clone();
        tokio::spawn(async move { renewer.writer.stopped.run_until_cancelled(renewer.keep_renewing()).await });
        Ok(store)
    }

    /// Whether no other process can hold a lease.
    pub fn is_sole_server(&self) -> bool {
        self.shared.lock.is_some()
    }
}

/// Conversations are nobody else's business. SQLite gives its other files the same mode.
pub(super) fn create_privately(path: &Path) -> std::io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    // Never open a file that exists: closing it would drop the locks that SQLite holds on it in this process.
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

fn lock(database: &Path) -> Result<File> {
    let file = File::create(database.canonicalize()?.with_added_extension("lock"))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(AlreadyServed(database.to_owned()).into()),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

async fn open_sqlite(path: &Path, duty: Duty) -> Result<Pool> {
    let options = SqliteConnectOptions::new()
        .filename(path)
        .synchronous(SqliteSynchronous::Full)
        .busy_timeout(PATIENCE)
        .pragma("temp_store", "memory")
        // Otherwise what has been erased would still be in the file's free pages.
        .pragma("secure_delete", "on")
        .disable_statement_logging();
    let options = if duty == Duty::Inspect { options } else { options.journal_mode(SqliteJournalMode::Wal) };
    let pool = SqlitePoolOptions::new().max_connections(SQLITE_CONNECTIONS).test_before_acquire(false);
    let pool = pool.connect_with(options).await?;
    if duty != Duty::Inspect {
        let mut alone = pool.begin_with("BEGIN IMMEDIATE").await?;
        migrate(&mut *alone).await?;
        alone.commit().await?;
    }
    Ok(Pool::Sqlite(pool))
}

async fn open_postgres(url: &Secret, duty: Duty) -> Result<Pool> {
    let options = url.expose().parse::<PgConnectOptions>()?.disable_statement_logging();
    // PgBouncer refuses a connection with settings that it does not know.
    let options = options.extra_float_digits(None);
    // A pool would retry a refused connection, and then report only that it timed out.
    let mut connection = tokio::time::timeout(PATIENCE, options.connect()).await.context("no answer")??;
    if duty != Duty::Inspect {
        let mut alone = connection.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED").await?;
        let lock = "SET LOCAL idle_in_transaction_session_timeout = '5s';
                    SELECT pg_advisory_xact_lock(hashtextextended('migrations', 2))";
        sqlx::raw_sql(lock).execute(&mut *alone).await?;
        migrate(&mut *alone).await?;
        alone.commit().await?;
    }
    connection.close().await?;
    let pool = PgPoolOptions::new().max_connections(POSTGRES_READERS).acquire_timeout(PATIENCE);
    Ok(Pool::Postgres(pool.connect_lazy_with(options)))
}

/// Within a transaction that keeps all others out. The library's own lock is none on SQLite, and on PostgreSQL it is a
/// session's, which a pooler would hand to someone else.
pub(super) async fn migrate(connection: &mut (impl Migrate + Send)) -> Result<()> {
    Ok(sqlx::migrate!().set_locking(false).run_direct(None, connection, false).await?)
}
