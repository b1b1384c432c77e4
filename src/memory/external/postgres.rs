//! One row for each message.

use super::{History, PATIENCE, warn_of_no_index, without_nul};
use crate::domain::Secret;
use anyhow::Result;
use async_trait::async_trait;
use serde_json::Value;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, PgPool};
use std::time::Duration;
use tokio::sync::OnceCell;

const CONNECTIONS: u32 = 8;

pub(super) struct Table {
    url: Secret,
    /// The config has checked it. It is not quoted, because n8n does not quote it.
    name: String,
    pool: OnceCell<PgPool>,
}

impl Table {
    pub fn new(url: &Secret, name: &str) -> Self {
        Self { url: url.clone(), name: name.into(), pool: OnceCell::new() }
    }

    async fn pool(&self) -> Result<&PgPool> {
        self.pool.get_or_try_init(|| self.set_up()).await
    }

    async fn set_up(&self) -> Result<PgPool> {
        let (name, options) =
            (self.name.clone(), self.url.expose().parse::<PgConnectOptions>()?.disable_statement_logging());
        // A pool would retry a refused connection, and then report only that it timed out.
        let mut connection = options.connect().await?;
        let create = format!(
            "CREATE TABLE IF NOT EXISTS {name} (id SERIAL PRIMARY KEY, session_id VARCHAR(255) NOT NULL, message JSONB NOT NULL)"
        );
        if let Err(refusal) = sqlx::query(AssertSqlSafe(create)).execute(&mut connection).await {
            // Someone else may have made it meanwhile, or we may only be allowed to use it.
            let probe = sqlx::query(AssertSqlSafe(format!("SELECT 1 FROM {name} LIMIT 0")));
            probe.execute(&mut connection).await.map_err(|_| refusal)?;
        }
        // n8n's table has none. Building one takes a while on a big table, and holds up nobody this way.
        tokio::spawn(async move {
            let index = format!("{}_by_session", name.rsplit('.').next().unwrap_or_default());
            let create = format!("CREATE INDEX CONCURRENTLY IF NOT EXISTS {index} ON {name} (session_id, id)");
            if let Err(cause) = sqlx::raw_sql(AssertSqlSafe(create)).execute(&mut connection).await {
                warn_of_no_index(&name, cause);
            }
        });
        Ok(PgPoolOptions::new().max_connections(CONNECTIONS).acquire_timeout(PATIENCE).connect_lazy_with(options))
    }
}

#[async_trait]
impl History for Table {
    async fn tail(&self, key: &str, count: usize) -> Result<Vec<Value>> {
        // With `=`, the planner would walk back through every session's rows to find those of a big, old one.
        let sql = format!(
            "SELECT message::text FROM {} WHERE session_id BETWEEN $1 AND $1 ORDER BY session_id DESC, id DESC LIMIT $2",
            self.name
        );
        let query = sqlx::query_scalar::<_, String>(AssertSqlSafe(sql)).bind(key).bind(count as i64);
        Ok(query
            .fetch_all(self.pool().await?)
            .await?
            .iter()
            .rev()
            .map(|text| text.parse().unwrap_or_default())
            .collect())
    }

    async fn append(&self, key: &str, messages: Vec<Value>, _: Option<Duration>) -> Result<()> {
        let sql = format!(
            "INSERT INTO {} (session_id, message)
             SELECT $1, message FROM jsonb_array_elements($2::jsonb) WITH ORDINALITY AS new (message, place) ORDER BY place",
            self.name
        );
        let query = sqlx::query(AssertSqlSafe(sql)).bind(key).bind(without_nul(messages.into()).to_string());
        Ok(query.execute(self.pool().await?).await.map(drop)?)
    }

    async fn clear(&self, key: &str) -> Result<()> {
        let query = sqlx::query(AssertSqlSafe(format!("DELETE FROM {} WHERE session_id = $1", self.name))).bind(key);
        Ok(query.execute(self.pool().await?).await.map(drop)?)
    }
}
