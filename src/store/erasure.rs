//! Erasing a conversation. Its rows stay, emptied, because other records and repeats of its messages refer to them.

use super::calls::{read, select_calls};
use super::db::{Row, json, params};
use super::deliveries::{lane_about, lane_of};
use super::{Db, Tx};
use crate::domain::{Address, Call, Content, ConversationKey, Handoff, Input, MemoryChange, Origin};
use anyhow::Result;
use sqlx::AssertSqlSafe;

/// The two kinds of deliveries that hold a text. Each has an index of its own.
const UNSENT: [&str; 2] = ["error IS NOT NULL", "state = 'pending'"];

impl Db {
    pub async fn calls_in(&mut self, conversation: &ConversationKey) -> Result<Vec<Call>> {
        let sql = select_calls!(
            "FROM calls LEFT JOIN approvals ON approvals.id = approval_id
             WHERE run_id IN (SELECT id FROM runs WHERE runs.conversation = $1)"
        );
        self.all(sql, params![conversation], read).await
    }

    /// Where each of its runs came from. They can differ in their memories and in where answers go.
    pub async fn origins_in(&mut self, conversation: &ConversationKey) -> Result<Vec<Origin>> {
        let sql = "SELECT DISTINCT origin FROM runs WHERE conversation = $1";
        self.all(sql, params![conversation], |row| row.json("origin")).await
    }

    /// Whether a run is at work or in line.
    pub async fn has_work_in(&mut self, conversation: &ConversationKey) -> Result<bool> {
        let sql = "SELECT id FROM runs WHERE conversation = $1 AND ended_at IS NULL AND status <> 'waiting' LIMIT 1";
        Ok(self.one(sql, params![conversation], |_| Ok(())).await?.is_some())
    }
}

impl Tx {
    /// Returns how many audit events lost their values.
    pub async fn erase_call(&mut self, mut call: Call, mark: &str) -> Result<u64> {
        self.erase_terms(&call).await?;
        call.erase(mark);
        let sql =
            "UPDATE calls SET conversation = $2, origin = $3, frozen = $4, facts = '{}', result = NULL WHERE id = $1";
        self.execute(sql, params![call.id, &call.origin.conversation, json(&call.origin), json(&call.frozen)]).await?;
        if let Some(approval) = &call.approval {
            let sql = "UPDATE approvals SET requester = $2, refused_at = NULL, record = $3 WHERE id = $1";
            self.execute(sql, params![approval.id, Origin::ERASED, json(approval)]).await?;
        }
        self.erase_values_about(call.id.to_string()).await
    }

    /// Everything of a conversation but its calls. Returns how many audit events lost their values.
    pub async fn erase_runs(&mut self, origin: &Origin, mark: &str) -> Result<u64> {
        let (key, erased) = (&origin.conversation, origin.at_first_agent().erased(mark));
        let sql =
            "UPDATE runs SET conversation = $2, origin = $3, input = $4, agent = NULL, history = NULL, given = '{}',
                                   files = NULL, output = NULL, error = NULL, steps = '[]', recalled = NULL
                   WHERE conversation = $1";
        self.execute(sql, params![key, &erased.conversation, json(&erased), json(&Input::Erased)]).await?;
        for table in ["images", "photos", "alerts"] {
            self.execute(AssertSqlSafe(format!("DELETE FROM {table} WHERE conversation = $1")), params![key]).await?;
        }

        let (sql, mut count) = ("SELECT record FROM handoffs WHERE conversation = $1", 0);
        for handoff in self.all(sql, params![key], |row: &Row| row.json("record")).await? {
            let handoff = Handoff { origin: erased.clone(), earlier: None, summary: String::new(), ..handoff };
            self.save_handoff(&handoff).await?;
            for card in self.cards_of_handoff(handoff.id).await? {
                self.erase_texts_in(lane_about(&card.address, handoff.id)).await?;
            }
            self.refresh_handoff_cards(handoff.id).await?;
            count += self.erase_values_about(handoff.id.to_string()).await?;
        }
        Ok(count)
    }

    /// The answers to one address that have not arrived.
    pub async fn erase_unsent(&mut self, to: &Address) -> Result<()> {
        for unsent in UNSENT {
            let sql = format!("DELETE FROM deliveries WHERE {unsent} AND lane = $1 AND address = $2");
            self.execute(AssertSqlSafe(sql), params![lane_of(to), json(to)]).await?;
        }
        Ok(())
    }

    /// What has not arrived in the thread of a handoff's card.
    async fn erase_texts_in(&mut self, lane: String) -> Result<()> {
        for unsent in UNSENT {
            let sql = format!("DELETE FROM deliveries WHERE {unsent} AND lane = $1 AND handoff_id IS NULL");
            self.execute(AssertSqlSafe(sql), params![lane.as_str()]).await?;
        }
        Ok(())
    }

    /// What an external memory has yet to take. The rows keep their places, so nothing overtakes one that is being sent.
    pub async fn erase_unstored(&mut self, memory: &Address) -> Result<()> {
        for unsent in UNSENT {
            let sql = format!("UPDATE deliveries SET content = $2 WHERE {unsent} AND lane = $1");
            self.execute(AssertSqlSafe(sql), params![lane_of(memory), json(&Content::Memory(MemoryChange::Clear))])
                .await?;
        }
        Ok(())
    }

    /// For a history that no run is part of any more.
    pub async fn erase_history(&mut self, history: String) -> Result<()> {
        self.execute("DELETE FROM memories WHERE history = $1", params![history]).await.map(drop)
    }
}
