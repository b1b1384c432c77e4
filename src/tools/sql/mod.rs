//! `kind = "sql"`: a fixed statement with bound values, or the model's query where nothing can be written.

mod apart;
mod mysql;
mod postgres;
mod rows;
mod server;
mod sqlite;

pub use apart::{QUERIER, serve_one_query};
pub(super) use sqlite::set_up;

use crate::config::{Sql, SqlDatabase, SqlTool, Statement};
use crate::domain::{Effect, Json, Outcome};
use crate::template::Values;
use apart::Source;
use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

/// For a card.
pub(super) fn target(address: &str, sql: Sql) -> String {
    format!("{address}\n{}", sql.statement.unwrap_or("The model's query, which can only read"))
}

/// The driver would add a line number of PostgreSQL's own source.
fn cause_of(error: &anyhow::Error) -> String {
    let refusal = error.downcast_ref().and_then(sqlx::Error::as_database_error);
    refusal.map_or_else(|| error.root_cause().to_string(), |refusal| refusal.message().into())
}

/// One attempt.
struct Job {
    statement: Statement,
    /// In the order of the tool's `params`.
    values: Vec<Json>,
    effect: Effect,
    is_models: bool,
    timeout: Duration,
}

#[derive(Clone)]
enum Pool {
    Sqlite(sqlx::SqlitePool),
    Server(server::Pool),
}

/// By address and effect, so that a burst of slow reads leaves connections for writes.
#[derive(Default)]
pub(super) struct Databases(Mutex<HashMap<(String, bool), Pool>>);

impl Databases {
    pub async fn execute(&self, tool: &SqlTool, values: Values<'_>, effect: Effect, timeout: Duration) -> Outcome {
        let Sql { query, params, .. } = tool.sql();
        let job = Job {
            statement: query.map_or_else(|| tool.parsed.clone(), |query| Statement::written(&query.text(values))),
            values: params.values().map(|shape| shape.value(values)).collect(),
            is_models: query.is_some(),
            effect,
            timeout,
        };
        let attempt = async {
            let sql = job.statement.numbered();
            anyhow::ensure!(!sql.contains('\0'), "SQL cannot hold a NUL character");
            match self.pool(tool, effect)? {
                Pool::Sqlite(_) if job.is_models => {
                    apart::query(Source::SqliteFile(tool.place.clone()), sqlite::confined(&sql)?, timeout).await
                }
                Pool::Server(server::Pool::Mysql(_)) if job.is_models => {
                    apart::query(Source::MysqlUrl(tool.url.expose().into()), sql, timeout).await
                }
                Pool::Sqlite(pool) => sqlite::execute(&pool, &job).await,
                Pool::Server(pool) => pool.execute(&job).await,
            }
        };
        attempt.await.unwrap_or_else(|error| Outcome::Failed(cause_of(&error)))
    }

    fn pool(&self, tool: &SqlTool, effect: Effect) -> anyhow::Result<Pool> {
        let mut pools = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (url, reads) = (tool.url.expose(), effect == Effect::Read);
        let key = (if let SqlDatabase::Sqlite = tool.server { &tool.place } else { url }.to_owned(), reads);
        if let Some(pool) = pools.get(&key) {
            return Ok(pool.clone());
        }
        let pool = match tool.server {
            SqlDatabase::Sqlite => Pool::Sqlite(sqlite::pool(&tool.place, reads)),
            SqlDatabase::Postgres => Pool::Server(server::Pool::postgres(url)?),
            SqlDatabase::Mysql => Pool::Server(server::Pool::mysql(url)?),
        };
        Ok(pools.entry(key).or_insert(pool).clone())
    }

    pub async fn close(&self) {
        let pools = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        for pool in pools.into_values() {
            match pool {
                Pool::Sqlite(pool) => pool.close().await,
                Pool::Server(pool) => pool.close().await,
            }
        }
    }
}
