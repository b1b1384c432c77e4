//! Reading the audit log as a whole: to verify it, and to export it.

mod export;
mod verify;

pub use export::{Format, export};
pub use verify::{Checkpoint, verify};

use crate::domain::{Event, EventKind};
use crate::store::{Db, Store, Tx};
use anyhow::Result;
use std::collections::VecDeque;

const PAGE: i64 = 500;

/// Reads one chain in order, a page at a time.
struct Cursor {
    chain: String,
    read_until: i64,
    page: VecDeque<Event>,
    is_exhausted: bool,
}

impl Cursor {
    async fn for_each_chain(db: &mut Db) -> Result<Vec<Self>> {
        let start = |chain| Self { chain, read_until: i64::MIN, page: VecDeque::new(), is_exhausted: false };
        Ok(db.chains().await?.into_iter().map(start).collect())
    }

    async fn next(&mut self, db: &mut Db) -> Result<Option<Event>> {
        if self.page.is_empty() && !self.is_exhausted {
            self.page = db.events_in(&self.chain, self.read_until, PAGE).await?.into();
            self.is_exhausted = self.page.len() < PAGE as usize;
        }
        Ok(self.page.pop_front().inspect(|event| self.read_until = event.position))
    }
}

/// Erases the values that the log holds about a user, and records that it did. Returns how many events had some.
pub async fn erase(store: &Store, user: String, by: String) -> Result<u64> {
    let events = store.read().await?.events_about(&user).await?;
    let erase = async move |tx: &mut Tx| {
        let count = tx.erase_values_of(&events).await?;
        if count > 0 {
            tx.audit("service", EventKind::Erased, Some(&by), format!("{count} events lost their values"));
        }
        Ok(count)
    };
    store.write(erase).await
}
