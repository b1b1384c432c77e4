//! The outbox.

use super::db::{Param, Query, Row, json, params};
use super::{Db, LEASE, Lease, Topic, Tx, Update, Visibility};
use crate::domain::{Address, ApprovalId, CallId, Content, DeliveryId, HandoffId};
use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use sqlx::AssertSqlSafe;
use strum::{EnumString, IntoStaticStr};

#[derive(Clone, Debug)]
pub struct Delivery {
    pub id: DeliveryId,
    pub address: Address,
    pub content: Content,
    /// The call whose card this is.
    pub call_id: Option<CallId>,
    /// The handoff whose card this is.
    pub handoff_id: Option<HandoffId>,
    pub state: DeliveryState,
    version: i64,
    fence: i64,
    /// In a row.
    pub failures: i64,
    pub due_at: Timestamp,
    pub queued_at: Timestamp,
    /// Its turn under a rate limit, if it has had to wait for one.
    pub booked_for: Option<Timestamp>,
    pub receipt: Option<String>,
    /// Why the latest attempt failed.
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DeliveryState {
    Pending,
    Sent,
    /// It will not be tried again.
    Failed,
}

impl Delivery {
    pub fn lease(&self) -> Lease {
        Lease::Delivery(self.id, self.fence)
    }

    /// Whether it changes a card that has been sent.
    pub fn is_update(&self) -> bool {
        self.receipt.is_some() && matches!(self.content, Content::Card | Content::ErasedCard(_) | Content::Handoff)
    }
}

fn read(row: &Row) -> Result<Delivery> {
    Ok(Delivery {
        id: row.parsed("id")?,
        address: row.json("address")?,
        content: row.json("content")?,
        call_id: row.maybe_parsed("call_id")?,
        handoff_id: row.maybe_parsed("handoff_id")?,
        state: row.parsed("state")?,
        version: row.integer("version")?,
        fence: row.integer("fence")?,
        failures: row.integer("failures")?,
        due_at: row.time("due_at")?,
        queued_at: row.time("queued_at")?,
        booked_for: row.maybe_time("booked_for")?,
        receipt: row.json("receipt")?,
        error: row.json("error")?,
    })
}

pub(super) fn lane_of(address: &Address) -> String {
    json(&(&address.channel, &address.to, &address.thread))
}

pub(super) fn lane_about(address: &Address, handoff: HandoffId) -> String {
    json(&(&address.channel, &address.to, handoff))
}

impl Db {
    /// What is still to be sent to an address, in order.
    pub async fn unsent_to(&mut self, address: &Address) -> Result<Vec<Content>> {
        let sql = "SELECT content FROM deliveries WHERE lane = $1 AND state = 'pending' ORDER BY id";
        self.all(sql, params![lane_of(address)], |row| row.json("content")).await
    }

    pub async fn delivery(&mut self, id: DeliveryId) -> Result<Option<Delivery>> {
        self.one("SELECT * FROM deliveries WHERE id = $1", params![id], read).await
    }

    pub async fn cards_of(&mut self, call: CallId) -> Result<Vec<Delivery>> {
        self.all("SELECT * FROM deliveries WHERE call_id = $1 ORDER BY id", params![call], read).await
    }

    /// Those of one pending approval, or of all.
    pub async fn cards_of_pending(&mut self, channel: &str, approval: Option<ApprovalId>) -> Result<Vec<Delivery>> {
        let mut query =
            Query::new("SELECT deliveries.* FROM approvals JOIN deliveries ON deliveries.call_id = approvals.call_id");
        query.add("WHERE approvals.due_at IS NOT NULL AND channel = ?", params![channel]);
        if let Some(id) = approval {
            query.add("AND approvals.id = ?", params![id]);
        }
        self.all(AssertSqlSafe(query.sql), query.params, read).await
    }

    pub async fn cards_of_handoff(&mut self, handoff: HandoffId) -> Result<Vec<Delivery>> {
        self.all("SELECT * FROM deliveries WHERE handoff_id = $1 ORDER BY id", params![handoff], read).await
    }

    pub async fn handoff_with_card(&mut self, channel: &str, receipt: &str) -> Result<Option<HandoffId>> {
        let sql = "SELECT handoff_id FROM deliveries WHERE handoff_id IS NOT NULL AND receipt = $2 AND channel = $1";
        self.one(sql, params![channel, json(&receipt)], |row| row.parsed("handoff_id")).await
    }

    /// The newest deliveries whose latest attempt failed: those still being tried, and those queued after `since`.
    /// Someone who does not see everything gets only cards.
    pub async fn failing_deliveries(
        &mut self,
        visibility: &Visibility,
        since: Timestamp,
        limit: i64,
    ) -> Result<Vec<Delivery>> {
        let mut query = Query::new("SELECT * FROM deliveries WHERE error IS NOT NULL");
        query.add("AND (state <> 'failed' OR queued_at > ?)", params![since]);
        if *visibility != Visibility::ALL {
            query.add("AND EXISTS (SELECT 1 FROM calls WHERE calls.id = deliveries.call_id", params![]);
            visibility.narrow(&mut query);
            query.add(")", params![]);
        }
        query.add("ORDER BY id DESC LIMIT ?", params![limit]);
        self.all(AssertSqlSafe(query.sql), query.params, read).await
    }
}

impl Tx {
    /// Queues a text. Texts to one chat arrive in the order in which they were queued.
    pub async fn send(&mut self, to: &Address, content: Content) -> Result<()> {
        self.insert_delivery(to, content, Some(lane_of(to)), (None, None)).await
    }

    /// Queues something that keeps no place in line, so that thousands can be due at once.
    pub async fn send_unordered(&mut self, to: &Address, content: Content) -> Result<()> {
        self.insert_delivery(to, content, None, (None, None)).await
    }

    pub async fn send_card(&mut self, to: &Address, call: CallId) -> Result<()> {
        self.insert_delivery(to, Content::Card, None, (Some(call), None)).await
    }

    /// Queues a handoff's card, or a message for its thread, which must not overtake it.
    pub async fn send_about_handoff(&mut self, to: &Address, handoff: HandoffId, content: Content) -> Result<()> {
        let card_of = matches!(content, Content::Handoff).then_some(handoff);
        self.insert_delivery(to, content, Some(lane_about(to, handoff)), (None, card_of)).await
    }

    async fn insert_delivery(
        &mut self,
        to: &Address,
        content: Content,
        lane: Option<String>,
        (call, handoff): (Option<CallId>, Option<HandoffId>),
    ) -> Result<()> {
        let sql =
            "INSERT INTO deliveries (id, channel, lane, call_id, state, version, fence, failures, due_at, queued_at,
                                           address, content, handoff_id)
                   VALUES ($1, $2, COALESCE($3, $1), $4, 'pending', 0, 0, 0, $5, $5, $6, $7, $8)";
        let params = params![
            DeliveryId::generate(),
            to.channel.as_str(),
            lane,
            call,
            self.now(),
            json(to),
            json(&content),
            handoff
        ];
        self.announce(Topic::Outbox(to.channel.clone()), Update::Changed);
        self.execute(sql, params).await.map(drop)
    }

    pub async fn refresh_cards(&mut self, call: CallId) -> Result<()> {
        self.refresh("call_id", call.into()).await
    }

    pub async fn refresh_handoff_cards(&mut self, handoff: HandoffId) -> Result<()> {
        self.refresh("handoff_id", handoff.into()).await
    }

    /// Has cards written again. One that is being sent or is backing off keeps its time.
    async fn refresh(&mut self, column: &'static str, subject: Param) -> Result<()> {
        let sql = AssertSqlSafe(format!(
            "UPDATE deliveries SET version = version + 1, state = 'pending', queued_at = $2,
                                   due_at = CASE state WHEN 'pending' THEN due_at ELSE $2 END
             WHERE {column} = $1 RETURNING channel"
        ));
        let now = self.now();
        for channel in self.all(sql, vec![subject, now.into()], |row| row.parsed("channel")).await? {
            self.announce(Topic::Outbox(channel), Update::Changed);
        }
        Ok(())
    }

    /// Has one that has failed sent now. One that is due within a lease may be in a worker's hands, and keeps its time.
    pub async fn retry_delivery(&mut self, delivery: &Delivery) -> Result<()> {
        let sql = "UPDATE deliveries SET queued_at = CASE state WHEN 'failed' THEN $2 ELSE queued_at END, state = 'pending', due_at = $2
                   WHERE id = $1 AND error IS NOT NULL AND (state = 'failed' OR due_at > $3)";
        self.announce(Topic::Outbox(delivery.address.channel.clone()), Update::Changed);
        let now = self.now();
        self.execute(sql, params![delivery.id, now, now + LEASE]).await.map(drop)
    }

    /// Has it sent now, with its new receipt. A worker that is sending it loses its lease, and so cannot store the old one.
    pub async fn resend_delivery(&mut self, delivery: &Delivery) -> Result<()> {
        let sql = "UPDATE deliveries SET state = 'pending', fence = fence + 2 - fence % 2, due_at = $2, receipt = $3 WHERE id = $1";
        self.announce(Topic::Outbox(delivery.address.channel.clone()), Update::Changed);
        let now = self.now();
        self.execute(sql, params![delivery.id, now, delivery.receipt.as_ref().map(json)]).await.map(drop)
    }

    /// Takes the lease on deliveries that are due and first in their lane.
    pub async fn claim_deliveries(&mut self, channel: &str, limit: i64) -> Result<Vec<Delivery>> {
        // Waiting for a row that a vote is refreshing could deadlock with it. Unless it is materialised, PostgreSQL may
        // run the selection again for each row, and so pass the limit.
        let skipping = self.skipping_locked();
        let sql = AssertSqlSafe(format!(
            "WITH taken AS MATERIALIZED (
                 SELECT id FROM deliveries due WHERE channel = $1 AND state = 'pending' AND due_at <= $2 AND NOT EXISTS
                     (SELECT 1 FROM deliveries earlier
                      WHERE earlier.lane = due.lane AND earlier.state = 'pending' AND earlier.id < due.id)
                 ORDER BY due_at LIMIT $4 {skipping})
             UPDATE deliveries SET fence = fence + 1, due_at = $3 WHERE id IN (SELECT id FROM taken) RETURNING *"
        ));
        let now = self.now();
        self.all(sql, params![channel, now, now + LEASE, limit], read).await
    }

    /// Ends the lease on one that must wait for its turn under a rate limit.
    pub async fn defer_delivery(&mut self, delivery: &Delivery, turn: Timestamp) -> Result<()> {
        let sql = "UPDATE deliveries SET fence = fence + 1, due_at = $2, booked_for = $2 WHERE id = $1";
        self.execute(sql, params![delivery.id, turn]).await.map(drop)
    }

    /// Stores the result of an attempt and ends its lease. A card that changed meanwhile stays pending.
    pub async fn release_delivery(&mut self, delivery: &Delivery) -> Result<bool> {
        if delivery.state == DeliveryState::Sent && delivery.call_id.is_none() && delivery.handoff_id.is_none() {
            let sql = "DELETE FROM deliveries WHERE id = $1 AND fence = $2";
            return Ok(self.execute(sql, params![delivery.id, delivery.fence]).await? == 1);
        }
        let sql = "UPDATE deliveries SET state = CASE version WHEN $3 THEN $4 ELSE 'pending' END, fence = fence + 1,
                                         failures = $5, due_at = $6, receipt = $7, error = $8, booked_for = NULL
                   WHERE id = $1 AND fence = $2";
        let params = params![
            delivery.id,
            delivery.fence,
            delivery.version,
            <&str>::from(delivery.state),
            delivery.failures,
            delivery.due_at,
            delivery.receipt.as_ref().map(json),
            delivery.error.as_ref().map(json),
        ];
        Ok(self.execute(sql, params).await? == 1)
    }
}
