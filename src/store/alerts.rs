//! Alerts about troubles that recur, each of which is raised only now and then.

use super::db::{Query, json, params};
use super::{Db, Tx, Visibility};
use crate::domain::ConversationKey;
use anyhow::Result;
use jiff::Timestamp;
use sqlx::AssertSqlSafe;

impl Db {
    /// Those about agents, newest first.
    pub async fn alerts_since(
        &mut self,
        since: Timestamp,
        visibility: &Visibility,
        limit: u32,
    ) -> Result<Vec<(Timestamp, String)>> {
        let mut query = Query::new("SELECT at, text FROM alerts WHERE agent IS NOT NULL");
        visibility.narrow_to_agents(&mut query);
        query.add("AND at > ?", params![since]);
        query.add("ORDER BY at DESC LIMIT ?", params![i64::from(limit)]);
        self.all(AssertSqlSafe(query.sql), query.params, |row| Ok((row.time("at")?, row.json("text")?))).await
    }
}

impl Tx {
    /// Returns false, storing nothing, if the subject has had an alert after `quiet_since`.
    pub async fn insert_alert(
        &mut self,
        subject: &str,
        agent: Option<&str>,
        conversation: Option<&ConversationKey>,
        text: &str,
        quiet_since: Timestamp,
    ) -> Result<bool> {
        let sql = "INSERT INTO alerts (subject, at, text, agent, conversation) VALUES ($1, $2, $3, $5, $6)
                   ON CONFLICT (subject) DO UPDATE SET at = $2, text = $3, conversation = $6 WHERE alerts.at <= $4";
        let now = self.now();
        Ok(self
            .execute(
                sql,
                params![subject, now, json(&text), quiet_since, agent, conversation.map(ConversationKey::as_str)],
            )
            .await?
            == 1)
    }
}
