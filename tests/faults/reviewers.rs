//! Reviewers, who answer each card that reaches them, and try again when a server does not answer.

use crate::cluster::Cluster;
use crate::ledger::{Plan, Review};
use crate::world::{Card, World, between};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use std::sync::Arc;
use tokio::sync::mpsc::UnboundedReceiver;

struct Reviewer {
    cluster: Arc<Cluster>,
    world: Arc<World>,
    card: Card,
}

pub async fn answer(mut cards: UnboundedReceiver<Card>, cluster: Arc<Cluster>, world: Arc<World>) {
    while let Some(card) = cards.recv().await {
        tokio::spawn(Reviewer { cluster: cluster.clone(), world: world.clone(), card }.decide());
    }
}

impl Reviewer {
    async fn decide(self) {
        let (plan, amount) = (Plan::of(self.card.order, self.world.seed), self.card.amount);
        tokio::time::sleep(plan.delay).await;
        match plan.review {
            Review::Silence => {}
            Review::Reject => self.vote("lee", "reject", Value::Null).await,
            Review::Edit => {
                self.approving(amount + 1, self.vote("dana", "approve", json!({ "amount": amount + 1 }))).await
            }
            Review::Approve | Review::LastMoment => {
                self.approving(amount, self.vote("dana", "approve", Value::Null)).await
            }
            Review::Race => {
                let approval = self.approving(amount, self.vote("dana", "approve", Value::Null));
                tokio::join!(approval, self.vote("lee", "reject", Value::Null));
            }
            Review::Click => self.approving(amount, self.click()).await,
            Review::EmailLink => self.approving(amount, self.follow_link()).await,
        }
    }

    async fn approving(&self, amount: i64, vote: impl Future<Output = ()>) {
        self.world.note(self.card.order, |order| order.approved.insert(amount));
        vote.await;
    }

    fn acknowledged(&self, by: &'static str, decision: &'static str) {
        self.world.note(self.card.order, |order| order.votes.push((self.card.approval.clone(), by, decision)));
    }

    async fn vote(&self, by: &'static str, decision: &'static str, parameters: Value) {
        let (approval, digest) = (&self.card.approval, self.card.button.rsplit(' ').next());
        let verdict = json!({ "decision": decision, "digest": digest, "parameters": parameters });
        if self.cluster.post(by, &format!("/v1/approvals/{approval}/decision"), &verdict).await.0 == 200 {
            self.acknowledged(by, decision);
        }
    }

    async fn click(&self) {
        let click = json!({
            "type": "block_actions", "team": { "id": "T0HOME" }, "user": { "id": "U0DANA" }, "channel": { "id": "C0FINANCE" },
            "actions": [{ "action_id": "approve", "value": self.card.button }],
        });
        let body = serde_urlencoded::to_string([("payload", click.to_string())]).unwrap();
        let signed = |request: RequestBuilder| {
            let (now, mac) =
                (jiff::Timestamp::now().as_second(), Hmac::<sha2::Sha256>::new_from_slice(b"the-signing-secret"));
            let signature = hex::encode(mac.unwrap().chain_update(format!("v0:{now}:{body}")).finalize().into_bytes());
            request
                .header("x-slack-request-timestamp", now)
                .header("x-slack-signature", format!("v0={signature}"))
                .body(body.clone())
        };
        if self.cluster.ask(Method::POST, "/channels/slack/interactions", signed).await.0 == 200 {
            self.acknowledged("dana", "approve");
        }
    }

    async fn follow_link(&self) {
        let (_, page) = self.cluster.ask(Method::GET, &self.card.button, |request| request).await;
        let form =
            [("decision", "approve"), ("digest", between(&page, r#"name="digest" value=""#, "\"").unwrap_or_default())];
        if self.cluster.ask(Method::POST, &self.card.button, |request| request.form(&form)).await.0 < 400 {
            self.acknowledged("dana", "approve");
        }
    }
}
