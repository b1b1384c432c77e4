//! Holds what the world has seen against the promises, and against what the API and the audit log say.

use crate::cluster::Cluster;
use crate::ledger::{Ledger, Order};
use crate::world::World;
use futures_util::{StreamExt, stream};
use serde_json::Value;
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// Longer than the longest pause between deliveries.
const LONGEST_STANDSTILL: Duration = Duration::from_secs(75);
const FAILED: &str = "the model failed before any approval";
const APOLOGY: &str = "Sorry, something went wrong";

#[derive(Default)]
pub struct Verdict {
    pub outcomes: BTreeMap<String, u64>,
    /// By promise.
    pub breaches: BTreeMap<&'static str, Vec<String>>,
}

/// What the servers say.
#[derive(Default)]
struct Record {
    /// By order.
    approvals: HashMap<u64, Vec<Value>>,
    runs: HashMap<String, Value>,
    /// The endings in the audit log, by call.
    endings: HashMap<String, Vec<String>>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub async fn judge(cluster: &Cluster, world: &World) -> Verdict {
    let mut verdict = Verdict::default();
    let left = wait_for_the_end(cluster, world).await;
    verdict.require("all work comes to an end", left == 0, || format!("{left} runs, approvals or deliveries are left"));
    let audit = cluster.run(&["audit", "verify"]).await;
    verdict
        .require("the audit chain verifies", audit.status.success(), || String::from_utf8_lossy(&audit.stdout).into());

    let ledger = std::mem::take(&mut *world.ledger.lock().unwrap());
    let record = Record::read(cluster, &ledger).await;
    for (&number, order) in &ledger.orders {
        verdict.judge_order(number, order, &record);
    }
    ledger.chats.iter().for_each(|runs| verdict.judge_chat(runs, &record));
    let has_had_all =
        ["approved, succeeded", "rejected, skipped", "timed_out, skipped"].map(|it| verdict.outcomes.contains_key(it));
    verdict.require("the run has had every kind of ending", has_had_all == [true; 3], String::new);
    let [failed, cycles] = [FAILED, "cycles"].map(|outcome| verdict.outcomes.get(outcome).copied().unwrap_or(0));
    verdict.require("apologies are the exception", failed * 20 < cycles, || format!("{failed} of {cycles}"));
    verdict
}

/// Returns how much is left, once that is nothing or has stopped changing.
async fn wait_for_the_end(cluster: &Cluster, world: &World) -> u64 {
    let (mut least, mut since, mut idle_looks) = (u64::MAX, Instant::now(), 0);
    // The gauges are read one after another, so work can slip between them.
    while idle_looks < 3 {
        let left = cluster.gauge(&["pending_approvals", "open_runs", "unsent_deliveries"]).await
            + world.updates.unconfirmed() as u64;
        idle_looks = if left == 0 { idle_looks + 1 } else { 0 };
        if left < least {
            (least, since) = (left, Instant::now());
        } else if since.elapsed() > LONGEST_STANDSTILL {
            return left;
        }
        sleep(Duration::from_millis(300)).await;
    }
    0
}

impl Record {
    async fn read(cluster: &Cluster, ledger: &Ledger) -> Self {
        let (mut record, mut after) = (Self::default(), Some(String::new()));
        while let Some(query) = after {
            let page = cluster.get(&format!("/v1/approvals?limit=200{query}")).await;
            for approval in items(&page["items"]) {
                record
                    .approvals
                    .entry(approval["tool"]["parameters"]["order"].as_u64().unwrap())
                    .or_default()
                    .push(approval.clone());
            }
            after = page["next"].as_str().map(|next| format!("&after={next}"));
        }
        let runs = ledger.orders.values().flat_map(|order| &order.run).chain(ledger.chats.iter().flatten());
        let read = async |id: &String| {
            let mut run = cluster.get(&format!("/v1/runs/{id}")).await;
            run.as_object_mut().unwrap().retain(|name, _| ["status", "output", "notices"].contains(&name.as_str()));
            (id.clone(), run)
        };
        record.runs = stream::iter(runs).map(read).buffer_unordered(8).collect().await;
        let log = cluster.run(&["audit", "export"]).await.stdout;
        for event in serde_json::Deserializer::from_slice(&log).into_iter::<Value>().map(Result::unwrap) {
            if ["approved", "rejected", "timed_out", "cancelled"].contains(&text(&event["kind"])) {
                record.endings.entry(text(&event["subject"]).into()).or_default().push(text(&event["kind"]).into());
            }
        }
        record
    }
}

impl Verdict {
    fn require(&mut self, promise: &'static str, holds: bool, evidence: impl FnOnce() -> String) {
        if !holds {
            self.breaches.entry(promise).or_default().push(evidence());
        }
    }

    fn count(&mut self, outcome: &str, count: usize) {
        *self.outcomes.entry(outcome.into()).or_default() += count as u64;
    }

    fn judge_order(&mut self, number: u64, order: &Order, record: &Record) {
        let approvals = record.approvals.get(&number).map_or(&[][..], Vec::as_slice);
        let run = order.run.as_ref().map(|id| &record.runs[id]);
        let told = match run {
            Some(run) => Vec::from_iter(items(&run["notices"]).iter().chain([&run["output"]]).map(text)),
            None => order.texts.iter().map(String::as_str).collect(),
        };
        let states = Vec::from_iter(
            approvals.iter().map(|it| format!("{}, {}", text(&it["state"]), text(&it["call"]["state"]))),
        );
        let evidence =
            || format!("order {number}: {states:?}, {:?}, votes {:?}, told {told:?}", order.requests, order.votes);
        self.count("cycles", 1);
        self.count("votes acknowledged", order.votes.len());
        self.count("target requests", order.requests.len());
        self.count(states.first().map_or(FAILED, String::as_str), 1);

        for request in &order.requests {
            let is_its_approval = |it: &Value| {
                it["state"] == "approved"
                    && it["call"]["id"] == request.key
                    && it["tool"]["parameters"]["amount"] == request.amount
            };
            let is_approved = request.was_approved && approvals.iter().any(is_its_approval);
            self.require("no target request without an approval of its values", is_approved, evidence);
            let has_succeeded = approvals.iter().any(|it| it["call"]["state"] == "succeeded");
            self.count("target requests during drains", request.is_before_storm.into());
            self.require(
                "a drain or a reload leaves no call unknown",
                has_succeeded || !request.is_before_storm,
                evidence,
            );
        }
        self.require("no target request twice", order.requests.len() <= 1, evidence);
        let answers = told.iter().filter(|text| text.starts_with("Answer ") || text.starts_with(APOLOGY)).count();
        self.require("every acknowledged message is answered", order.is_acknowledged && answers > 0, evidence);
        self.require("a message is worked on by one worker", approvals.len() <= 1 && answers <= 1, evidence);
        for (id, by, decision) in &order.votes {
            let mut votes = approvals.iter().filter(|it| it["id"] == *id).flat_map(|it| items(&it["votes"]));
            self.require(
                "every acknowledged vote is kept",
                votes.any(|it| it["by"] == *by && it["decision"] == *decision),
                evidence,
            );
        }
        for approval in approvals {
            let (state, call) = (text(&approval["state"]), &approval["call"]);
            let has_one_ending = record.endings.get(text(&call["id"])).is_some_and(|endings| endings == &[state]);
            self.require("every approval ends once", has_one_ending, evidence);
            let (words, requests) = match (state, text(&call["state"])) {
                ("approved", "succeeded") => ("has been carried out", 1..=1),
                ("approved", "unknown") => ("may or may not have happened", 0..=1),
                ("approved", "failed") => ("but it failed", 0..=0),
                ("rejected", "skipped") => ("was rejected", 0..=0),
                ("timed_out", "skipped") => ("in time", 0..=0),
                _ => ("an ending that cannot be", 0..=0),
            };
            self.require("every user is told the outcome", told.iter().any(|text| text.contains(words)), evidence);
            self.require("the record says what the target got", requests.contains(&order.requests.len()), evidence);
            self.require("a card shows every ending", order.has_ended_card, evidence);
        }
    }

    /// The model lists the messages in its history. One whose run has failed may be missing from later lists.
    fn judge_chat(&mut self, runs: &[String], record: &Record) {
        let answers = Vec::from_iter(runs.iter().map(|id| text(&record.runs[id]["output"])));
        let has_failed = |number: &usize| answers[number - 1].starts_with(APOLOGY);
        let is_in_order = (1..=answers.len()).filter(|number| !has_failed(number)).all(|number| {
            let heard = answers[number - 1].split(',').filter_map(|heard| heard.parse().ok());
            heard.filter(|heard| !has_failed(heard)).eq((1..=number).filter(|earlier| !has_failed(earlier)))
        });
        self.count("chats of several messages", 1);
        self.require("a conversation keeps its order", is_in_order, || format!("{answers:?}"));
    }
}
