//! Finding what has been altered, removed or reordered.

use super::Cursor;
use crate::domain::{ChainHead, Event, EventKind, sha256};
use crate::store::{Db, Store};
use anyhow::Result;
use serde::{Deserialize, Serialize};

/// One change can make every later event look wrong.
const MOST_FAULTS: usize = 50;

/// Where each chain ended at some time. Kept out of the database's reach, it proves that nothing before was rewritten.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Checkpoint {
    pub chains: Vec<ChainHead>,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub events: u64,
    /// Events whose values are gone.
    pub erased: u64,
    pub faults: Vec<String>,
    /// The log as it was verified.
    pub checkpoint: Checkpoint,
    #[serde(skip)]
    erasures_on_record: u64,
}

pub async fn verify(store: &Store, saved: &Checkpoint) -> Result<Report> {
    store.read_snapshot(async |db| verify_snapshot(db, saved).await).await
}

async fn verify_snapshot(db: &mut Db, saved: &Checkpoint) -> Result<Report> {
    let (heads, mut report) = (db.chain_heads().await?, Report::default());
    for mut cursor in Cursor::for_each_chain(db).await? {
        let mut reached = ChainHead { chain: cursor.chain.clone(), ..ChainHead::default() };
        let saved_head = saved.chains.iter().find(|head| head.chain == reached.chain);
        while let Some(event) = cursor.next(db).await? {
            report.check(&event, &reached);
            if saved_head.is_some_and(|head| head.length == event.position && head.hash != event.hash) {
                report
                    .fault(&event.chain, format!("up to event {}, it is not what the checkpoint saw", event.position));
            }
            (reached.length, reached.hash) = (event.position, event.hash);
        }
        report.check_end(&reached, heads.iter().find(|head| head.chain == reached.chain));
        report.checkpoint.chains.push(reached);
    }
    for head in &saved.chains {
        let length = report.checkpoint.chains.iter().find(|now| now.chain == head.chain).map_or(0, |now| now.length);
        if length < head.length {
            let fault = format!("it was cut short: the checkpoint saw {} events, and there are {length}", head.length);
            report.fault(&head.chain, fault);
        }
    }
    if report.erased > report.erasures_on_record {
        let count = report.erased - report.erasures_on_record;
        report.faults.push(format!("The values of {count} of the events were removed, and no erasure records that."));
    }
    Ok(report)
}

impl Report {
    fn check(&mut self, event: &Event, before: &ChainHead) {
        let Event { chain, position, .. } = event;
        if *position != before.length + 1 {
            self.fault(chain, missing(before.length, position - 1));
        } else if event.hash != event.hash_after(&before.hash) {
            self.fault(chain, format!("event {position} was altered or moved"));
        }
        match &event.values {
            Some(values) if Some(sha256(values)) != event.values_hash => {
                self.fault(chain, format!("the values of event {position} were altered"));
            }
            None if event.values_hash.is_some() => self.erased += 1,
            _ => {}
        }
        if event.is(EventKind::Erased) {
            self.erasures_on_record += event.detail.split(' ').next().and_then(|count| count.parse().ok()).unwrap_or(0);
        }
        self.events += 1;
    }

    fn check_end(&mut self, reached: &ChainHead, recorded: Option<&ChainHead>) {
        match recorded {
            Some(recorded) if recorded == reached => {}
            Some(recorded) if recorded.length > reached.length => {
                self.fault(&reached.chain, missing(reached.length, recorded.length));
            }
            _ => self.fault(&reached.chain, format!("event {} is not the one that it should end with", reached.length)),
        }
    }

    fn fault(&mut self, chain: &str, what: String) {
        if self.faults.len() < MOST_FAULTS {
            self.faults.push(format!("Chain {chain}: {what}."));
        }
    }
}

fn missing(after: i64, until: i64) -> String {
    match after + 1 {
        first if first == until => format!("event {first} was removed"),
        first if first < until => format!("events {first} to {until} were removed"),
        _ => format!("event {} has no place in it", until + 1),
    }
}
