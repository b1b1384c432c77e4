//! Handoffs. A conversation has at most one that is open.

use super::db::{Query, Row, json, params, texts};
use super::{Db, Tx, Visibility};
use crate::domain::{ConversationKey, Handoff, HandoffId};
use anyhow::Result;
use jiff::Timestamp;
use sqlx::AssertSqlSafe;

fn read(row: &Row) -> Result<Handoff> {
    row.json("record")
}

impl Db {
    pub async fn handoff(&mut self, id: HandoffId) -> Result<Option<Handoff>> {
        self.one("SELECT record FROM handoffs WHERE id = $1", params![id], read).await
    }

    pub async fn open_handoff(&mut self, conversation: &ConversationKey) -> Result<Option<Handoff>> {
        self.one("SELECT record FROM handoffs WHERE conversation = $1 AND is_open = 1", params![conversation], read)
            .await
    }

    /// The conversations that a user is having with staff.
    pub async fn handed_over_by(&mut self, user: &str) -> Result<Vec<ConversationKey>> {
        let sql = "SELECT record FROM handoffs WHERE requester = $1 AND is_open = 1";
        self.all(sql, params![user], |row| Ok(read(row)?.origin.conversation)).await
    }

    /// Those of some tools or of all, with the most urgent first.
    pub async fn open_handoffs(
        &mut self,
        tools: Option<Vec<&String>>,
        visibility: &Visibility,
        limit: u32,
    ) -> Result<Vec<Handoff>> {
        let mut query = Query::new("SELECT record FROM handoffs WHERE is_open = 1");
        tools.into_iter().for_each(|tools| query.add("AND tool IN (?)", texts(tools)));
        visibility.narrow_to_agents(&mut query);
        query.add("ORDER BY due_at IS NULL, due_at, id DESC LIMIT ?", params![i64::from(limit)]);
        self.all(AssertSqlSafe(query.sql), query.params, read).await
    }

    pub async fn overdue_handoffs(&mut self, now: Timestamp, limit: i64) -> Result<Vec<Handoff>> {
        self.all("SELECT record FROM handoffs WHERE due_at <= $1 ORDER BY due_at LIMIT $2", params![now, limit], read)
            .await
    }
}

impl Tx {
    pub async fn save_handoff(&mut self, handoff: &Handoff) -> Result<()> {
        let sql = "INSERT INTO handoffs (id, conversation, tool, is_open, due_at, record, requester, agent)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
                   ON CONFLICT (id) DO UPDATE SET conversation = $2, is_open = $4, due_at = $5, record = $6, requester = $7";
        let Handoff { id, origin, tool, due_at, .. } = handoff;
        let (conversation, requester) = (&origin.conversation, origin.requester.id.as_str());
        self.execute(
            sql,
            params![
                *id,
                conversation,
                tool.as_str(),
                handoff.is_open(),
                *due_at,
                json(handoff),
                requester,
                origin.first_agent().as_str()
            ],
        )
        .await
        .map(drop)
    }
}
