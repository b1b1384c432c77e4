//! The model's query on SQLite or MySQL could fill the memory, so it gets a process of its own.

use super::{Job, cause_of, server, sqlite};
use crate::config::Statement;
use crate::domain::text::shortened;
use crate::domain::{Effect, Outcome};
use crate::isolation::{self, Isolated};
use crate::tools::LARGEST_RESULT;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::time::Duration;

pub static QUERIER: Isolated = Isolated::new("run-query");

#[derive(Serialize, Deserialize)]
pub(super) enum Source {
    SqliteFile(String),
    MysqlUrl(String),
}

pub(super) async fn query(source: Source, query: String, timeout: Duration) -> Result<Outcome> {
    let input = serde_json::to_vec(&(source, query, timeout))?;
    let answer: Option<Result<String, String>> = QUERIER.run(&input, timeout + Duration::from_secs(5)).await;
    Ok(answer.context("it needed too much time or memory")?.map_or_else(Outcome::Failed, Outcome::Succeeded))
}

/// What [`QUERIER`] does.
pub async fn serve_one_query() -> Result<()> {
    isolation::serve(async |input| {
        let (source, query, timeout): (_, String, _) = serde_json::from_slice(&input)?;
        let statement = Statement::written(&query);
        let job = Job { statement, values: Vec::new(), effect: Effect::Read, is_models: true, timeout };
        let rows = match source {
            Source::SqliteFile(file) => sqlite::execute(&sqlite::pool(&file, true), &job).await,
            Source::MysqlUrl(url) => server::Pool::mysql(&url)?.execute(&job).await,
        };
        Ok(rows.map(|rows| shortened(&rows.into_text(), 2 * LARGEST_RESULT)).map_err(|error| cause_of(&error)))
    })
    .await
}
