//! What an agent has saved about a user.

use super::db::{json, params};
use super::{Db, Tx};
use crate::domain::{Call, Origin};
use anyhow::Result;

impl Db {
    /// The newest, oldest first.
    pub async fn notes(&mut self, origin: &Origin, limit: i64) -> Result<Vec<String>> {
        let sql = "SELECT note FROM notes WHERE agent = $1 AND owner = $2 ORDER BY call_id DESC LIMIT $3";
        let params = params![origin.agent.as_str(), origin.requester.id.as_str(), limit];
        Ok(self.all(sql, params, |row| row.json("note")).await?.into_iter().rev().collect())
    }
}

impl Tx {
    /// A second attempt at the same call saves nothing more.
    pub async fn insert_note(&mut self, call: &Call, note: &str) -> Result<()> {
        let sql = "INSERT INTO notes (agent, owner, call_id, note) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
        let params = params![call.origin.agent.as_str(), call.origin.requester.id.as_str(), call.id, json(&note)];
        self.execute(sql, params).await.map(drop)
    }
}
