//! Erasing. The rows of runs and calls stay, emptied, because other records and repeats of a message refer to them.

use super::db::{Param, Pool, Query, json, params, texts};
use super::deliveries::{lane_about, lane_of};
use super::open::PATIENCE;
use super::{Store, Trace, Tx};
use crate::domain::{
    Address, Call, Content, ConversationKey, File, Handoff, Input, MemoryChange, Origin, REQUESTER, sha256,
};
use anyhow::Result;
use jiff::Timestamp;
use sqlx::AssertSqlSafe;
use std::collections::HashSet;

pub(super) const RUNS_A_STATEMENT: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Depth {
    /// What was said.
    Transcript = 1,
    /// That, and who asked, and the values of the calls.
    Record = 2,
}

/// The requester of an erased refusal until its cooldown is over, so that being forgotten is no way round it.
pub(super) fn barred_as(account: &str) -> String {
    format!("{} {}", Origin::ERASED, sha256(account))
}

impl Store {
    /// SQLite's log keeps the earlier versions of pages until it is used again. A long read, such as a backup, keeps
    /// this from working, and writes must not wait for that.
    pub async fn empty_journal(&self) -> Result<()> {
        if let Pool::Sqlite(_) = self.pool {
            let usual = PATIENCE.as_millis();
            let sql =
                format!("PRAGMA busy_timeout = 1000; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = {usual}");
            self.read().await?.execute(AssertSqlSafe(sql), params![]).await?;
        }
        Ok(())
    }
}

impl Tx {
    /// `erased` takes the place of their origin, if that is to go too.
    pub async fn erase_runs(&mut self, traces: &[Trace], erased: Option<&Origin>) -> Result<()> {
        for some in traces.chunks(RUNS_A_STATEMENT) {
            let mut query = Query::new(
                "UPDATE runs SET agent = NULL, history = NULL, given = '{}', files = NULL, output = NULL, error = NULL,
                                 steps = '[]', recalled = NULL,",
            );
            query.add("input = ?,", params![json(&Input::Erased)]);
            if let Some(origin) = erased {
                query.add("conversation = ?,", params![&origin.conversation]);
                query.add("origin = ?,", params![json(origin)]);
            }
            query.add("erased = ?", params![erased.map_or(Depth::Transcript, |_| Depth::Record) as i64]);
            query.add("WHERE id IN (?)", texts(some.iter().map(|trace| trace.run.to_string())));
            self.execute(AssertSqlSafe(query.sql), query.params).await?;
        }
        Ok(())
    }

    /// Other users' runs in a shared session have a copy of the history that they began with. They recall it anew.
    pub async fn erase_recollections(&mut self, conversation: &ConversationKey) -> Result<()> {
        let sql = "UPDATE runs SET recalled = NULL WHERE conversation = $1 AND ended_at IS NULL";
        self.execute(sql, params![conversation]).await.map(drop)
    }

    /// The same for a history that other conversations share.
    pub async fn erase_recollections_of(&mut self, history: &str) -> Result<()> {
        let sql = "UPDATE runs SET recalled = NULL WHERE history = $1 AND id IN (
                       SELECT run_id FROM calls WHERE state = 'waiting' AND leader IS NULL
                       UNION ALL SELECT id FROM runs WHERE due_at IS NOT NULL)";
        self.execute(sql, params![history]).await.map(drop)
    }

    /// The photos and alerts from before `cutoff`, and the images that no run has any more.
    pub async fn erase_attachments(&mut self, conversation: &ConversationKey, cutoff: Timestamp) -> Result<()> {
        for table in ["photos", "alerts"] {
            let sql = format!("DELETE FROM {table} WHERE conversation = $1 AND at < $2");
            self.execute(AssertSqlSafe(sql), params![conversation, cutoff]).await?;
        }
        let sql = "SELECT id FROM images WHERE conversation = $1 AND at < $2";
        let mut unused =
            HashSet::<String>::from_iter(self.all(sql, params![conversation, cutoff], |row| row.parsed("id")).await?);
        if !unused.is_empty() {
            let sql = "SELECT files FROM runs WHERE conversation = $1 AND files IS NOT NULL";
            let kept = self.all(sql, params![conversation], |row| row.json::<Vec<File>>("files")).await?;
            kept.iter().flatten().filter_map(File::image).for_each(|image| _ = unused.remove(&image.id));
        }
        for id in unused {
            self.execute("DELETE FROM images WHERE id = $1", params![id]).await?;
        }
        Ok(())
    }

    /// Returns how many audit events lost their values.
    pub async fn erase_call(&mut self, mut call: Call, mark: &str) -> Result<u64> {
        self.erase_terms(&call).await?;
        let note = params![call.origin.agent.as_str(), call.origin.requester.id.as_str(), call.id];
        self.execute("DELETE FROM notes WHERE agent = $1 AND owner = $2 AND call_id = $3", note).await?;
        let barred = barred_as(&call.origin.requester.account());
        call.erase(mark);
        let sql =
            "UPDATE calls SET conversation = $2, origin = $3, frozen = $4, facts = '{}', result = NULL WHERE id = $1";
        self.execute(sql, params![call.id, &call.origin.conversation, json(&call.origin), json(&call.frozen)]).await?;
        if let Some(approval) = &call.approval {
            let sql = "UPDATE approvals SET requester = CASE WHEN refused_at IS NULL THEN $2 ELSE $4 END, record = $3
                       WHERE id = $1";
            self.execute(sql, params![approval.id, Origin::ERASED, json(approval), barred]).await?;
        }
        self.erase_values_about(call.id.to_string()).await
    }

    /// For an approval that no longer quotes what it did, whether or not it has ended.
    pub async fn rewrite_approval(&mut self, call: &Call) -> Result<()> {
        let Some(approval) = &call.approval else { return Ok(()) };
        self.execute("UPDATE approvals SET record = $2 WHERE id = $1", params![approval.id, json(approval)])
            .await
            .map(drop)
    }

    /// The requester's own card is updated once more, and then no longer known.
    pub async fn let_go_of_requesters_card(&mut self, call: &Call) -> Result<()> {
        for card in self.cards_of(call.id).await? {
            if card.address.person.as_deref() == Some(REQUESTER) {
                let sql = "UPDATE deliveries SET call_id = NULL, content = $2 WHERE id = $1";
                self.execute(sql, params![card.id, json(&Content::ErasedCard(call.id))]).await?;
            }
        }
        Ok(())
    }

    /// They stay as they are in their channels.
    pub async fn let_go_of_cards(&mut self, call: &Call) -> Result<()> {
        self.execute("DELETE FROM deliveries WHERE call_id = $1", params![call.id]).await.map(drop)
    }

    /// Returns how many audit events lost their values.
    pub async fn erase_handoff(&mut self, handoff: Handoff, erased: &Origin) -> Result<u64> {
        let handoff = Handoff { origin: erased.clone(), earlier: None, summary: String::new(), ..handoff };
        self.save_handoff(&handoff).await?;
        for card in self.cards_of_handoff(handoff.id).await? {
            let lane = params![lane_about(&card.address, handoff.id)];
            self.change_unsent("DELETE FROM deliveries WHERE lane = $1 AND handoff_id IS NULL", lane).await?;
        }
        self.erase_values_about(handoff.id.to_string()).await
    }

    /// The answers to one address that have not arrived.
    pub async fn erase_unsent(&mut self, to: &Address) -> Result<()> {
        self.change_unsent("DELETE FROM deliveries WHERE lane = $1 AND address = $2", params![lane_of(to), json(to)])
            .await
    }

    /// What an external memory has yet to take. The rows keep their places, so nothing overtakes one that is being sent.
    pub async fn erase_unstored(&mut self, memory: &Address) -> Result<()> {
        let params = params![lane_of(memory), json(&Content::Memory(MemoryChange::Clear))];
        self.change_unsent("UPDATE deliveries SET content = $2 WHERE lane = $1", params).await
    }

    /// Two kinds of deliveries hold a text, and each has an index of its own.
    async fn change_unsent(&mut self, sql: &str, params: Vec<Param>) -> Result<()> {
        for kind in ["error IS NOT NULL", "state = 'pending'"] {
            self.execute(AssertSqlSafe(format!("{sql} AND {kind}")), params.clone()).await?;
        }
        Ok(())
    }

    /// For a history that no run is part of any more.
    pub async fn erase_history(&mut self, history: &str) -> Result<()> {
        self.execute("DELETE FROM memories WHERE history = $1", params![history]).await.map(drop)
    }

    /// The next message has it written anew. Moving the times on keeps one that is being written from being saved.
    pub async fn erase_summary(&mut self, history: &str) -> Result<()> {
        let sql = "UPDATE memories SET summary = NULL, cleared_at = cleared_at + 1, summarised_until = cleared_at + 1,
                                       due_at = NULL, origin = NULL
                   WHERE history = $1";
        self.execute(sql, params![history]).await.map(drop)
    }

    /// What is kept under a user's own name, and not in any conversation. Returns whether there was any.
    /// With a `customer`, a link to another one stays.
    pub async fn erase_account(&mut self, account: &str, customer: Option<&str>) -> Result<bool> {
        let spent = self.execute("DELETE FROM spending WHERE owner = $1 AND owner <> ''", params![account]).await?;
        let sql = "DELETE FROM links WHERE account = $1 AND customer = COALESCE($2, customer)";
        Ok(spent + self.execute(sql, params![account, customer]).await? > 0)
    }
}
