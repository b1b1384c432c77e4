//! One transaction on PostgreSQL or MySQL. Until its commit has been sent, a failure leaves no doubt.

use super::rows::Rows;
use super::{Job, cause_of, mysql, postgres};
use crate::domain::{Effect, Outcome};
use anyhow::{Result, anyhow};
use sqlx::mysql::MySqlConnectOptions;
use sqlx::pool::{PoolConnection, PoolOptions};
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Database, Executor, MySql, MySqlPool, PgPool, Postgres};
use std::time::Duration;
use tokio::time::{Instant, timeout_at};

#[derive(Clone)]
pub(super) enum Pool {
    Postgres(PgPool),
    Mysql(MySqlPool),
}

enum Connection {
    Postgres(PoolConnection<Postgres>),
    Mysql(PoolConnection<MySql>),
}

fn pool_options<D: Database>() -> PoolOptions<D> {
    PoolOptions::new().max_connections(5).acquire_timeout(Duration::from_secs(10))
}

/// A prepared statement that was kept would fail once its table has changed.
impl Pool {
    pub fn postgres(url: &str) -> Result<Self> {
        let options = url.parse::<PgConnectOptions>()?.statement_cache_capacity(0).disable_statement_logging();
        Ok(Self::Postgres(pool_options().connect_lazy_with(options)))
    }

    pub fn mysql(url: &str) -> Result<Self> {
        let options = url.parse::<MySqlConnectOptions>()?.statement_cache_capacity(0).disable_statement_logging();
        // `||` is to mean what it means in any other client, and a TIMESTAMP is read as UTC.
        Ok(Self::Mysql(
            pool_options().connect_lazy_with(options.pipes_as_concat(false).timezone(Some("+00:00".into()))),
        ))
    }

    pub async fn execute(&self, job: &Job) -> Result<Outcome> {
        let deadline = Instant::now() + job.timeout;
        let acquired = timeout_at(deadline, self.acquire()).await.unwrap_or(Err(sqlx::Error::PoolTimedOut));
        let mut connection = acquired.map_err(|error| match error {
            sqlx::Error::PoolTimedOut => anyhow!("the database is down or busy, and gave no connection in time"),
            other => anyhow!("could not connect: {}", anyhow::Error::from(other).root_cause()),
        })?;
        let session = timeout_at(deadline, connection.mysql_session()).await??;
        let finished = connection.transact(job, deadline).await;
        // Closing rolls back, stops a query whose rows are not wanted, and drops whatever the model's query has set.
        if job.is_models || !matches!(finished, Ok((_, true))) {
            connection.discard();
        }
        // MySQL goes on with a statement after its client has gone.
        if let (Self::Mysql(pool), Some(session)) = (self, session.filter(|_| Instant::now() >= deadline)) {
            let _ =
                tokio::time::timeout(Duration::from_secs(2), pool.execute(AssertSqlSafe(format!("KILL {session}"))))
                    .await;
        }
        finished.map(|(outcome, _)| outcome)
    }

    async fn acquire(&self) -> sqlx::Result<Connection> {
        match self {
            Self::Postgres(pool) => pool.acquire().await.map(Connection::Postgres),
            Self::Mysql(pool) => pool.acquire().await.map(Connection::Mysql),
        }
    }

    pub async fn close(&self) {
        match self {
            Self::Postgres(pool) => pool.close().await,
            Self::Mysql(pool) => pool.close().await,
        }
    }
}

impl Connection {
    /// Also returns whether the transaction has ended.
    async fn transact(&mut self, job: &Job, deadline: Instant) -> Result<(Outcome, bool)> {
        let too_long = || anyhow!("it took longer than {:?}", job.timeout);
        // On MySQL a procedure or a change of the schema commits by itself.
        let may_commit = matches!(self, Self::Mysql(_)) && job.effect == Effect::Write && !job.statement.counts_rows();
        let rows = match timeout_at(deadline, self.run(job)).await.unwrap_or_else(|_| Err(too_long())) {
            Err(error) if may_commit => return Ok((Outcome::Unknown(cause_of(&error)), false)),
            rows => rows?,
        };
        if job.effect == Effect::Read {
            let has_ended = !rows.is_full() && matches!(timeout_at(deadline, self.say("ROLLBACK")).await, Ok(Ok(())));
            return Ok((rows.into_read(), has_ended));
        }
        let written = rows.into_write(&job.statement)?;
        // Giving up now would turn a write that is all but done into an unknown one.
        let cause = match timeout_at(deadline + Duration::from_secs(5), self.say("COMMIT")).await {
            Ok(Ok(())) => return Ok((written, true)),
            Ok(Err(error)) if is_refusal(&error) => return Err(error.into()),
            Ok(Err(error)) => error.into(),
            Err(_) => too_long(),
        };
        Ok((Outcome::Unknown(format!("the commit was not confirmed: {}", cause.root_cause())), false))
    }

    async fn mysql_session(&mut self) -> sqlx::Result<Option<u64>> {
        let Self::Mysql(connection) = self else { return Ok(None) };
        sqlx::query_scalar("SELECT CAST(CONNECTION_ID() AS UNSIGNED)").fetch_optional(&mut **connection).await
    }

    async fn run(&mut self, job: &Job) -> Result<Rows> {
        match self {
            Self::Postgres(connection) => postgres::run(connection, job).await,
            Self::Mysql(connection) => mysql::run(connection, job).await,
        }
    }

    async fn say(&mut self, command: &'static str) -> sqlx::Result<()> {
        match self {
            Self::Postgres(connection) => connection.execute(command).await.map(drop),
            Self::Mysql(connection) => connection.execute(command).await.map(drop),
        }
    }

    fn discard(self) {
        match self {
            Self::Postgres(connection) => drop(connection.detach()),
            Self::Mysql(connection) => drop(connection.detach()),
        }
    }
}

/// A deferred constraint, a conflict with another transaction, or a trigger's own exception.
fn is_refusal(error: &sqlx::Error) -> bool {
    let state = error.as_database_error().and_then(|error| error.code());
    state.is_some_and(|state| ["23", "40001", "40P01", "P0"].iter().any(|start| state.starts_with(start)))
}
