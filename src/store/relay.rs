//! Passes announcements between the processes on one PostgreSQL database. Whatever it loses, a poll finds.
//!
//! A transaction with a NOTIFY holds a lock on the whole server while its commit is flushed, so commits would go one at
//! a time. The relay therefore sends after the commit, in a statement of its own that has nothing to flush.

use super::Live;
use sqlx::PgPool;
use sqlx::postgres::PgListener;
use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

const CHANNEL: &str = "countersign";
/// What is announced meanwhile goes out together.
const BETWEEN_SENDS: Duration = Duration::from_millis(10);
const BEFORE_RECONNECTING: Duration = Duration::from_secs(1);
/// A payload has fewer than 8,000 bytes.
const KEYS_A_PAYLOAD: usize = 450;
/// More than this only pile up while the database is away, and then the polls do as well.
const MOST_UNSENT: usize = 10_000;

pub(super) struct Relay {
    pool: PgPool,
    /// Starts each payload, so that a process knows its own.
    sender: String,
    /// The keys of topics, which say nothing of a user.
    unsent: Mutex<HashSet<u64>>,
    has_unsent: Notify,
    stopping: CancellationToken,
}

impl Relay {
    pub fn start(pool: PgPool, live: Live) -> Arc<Self> {
        let (unsent, has_unsent, stopping) = Default::default();
        let relay =
            Arc::new(Self { pool, sender: format!("{:x}", rand::random::<u64>()), unsent, has_unsent, stopping });
        let running = relay.clone();
        tokio::spawn(async move {
            let both = async { tokio::join!(running.keep_sending(), running.keep_listening(&live)) };
            running.stopping.run_until_cancelled(both).await;
        });
        relay
    }

    pub fn pass_on(&self, key: u64) {
        let mut unsent = self.unsent.lock().unwrap_or_else(PoisonError::into_inner);
        if unsent.len() < MOST_UNSENT && unsent.insert(key) {
            self.has_unsent.notify_one();
        }
    }

    pub async fn stop(&self) {
        self.stopping.cancel();
        let _ = tokio::time::timeout(BEFORE_RECONNECTING, self.send()).await;
    }

    async fn keep_sending(&self) {
        loop {
            self.has_unsent.notified().await;
            let _ = self.send().await;
            tokio::time::sleep(BETWEEN_SENDS).await;
        }
    }

    async fn send(&self) -> sqlx::Result<()> {
        let keys = Vec::from_iter(self.unsent.lock().unwrap_or_else(PoisonError::into_inner).drain());
        for keys in keys.chunks(KEYS_A_PAYLOAD) {
            let payload = keys.iter().fold(self.sender.clone(), |payload, key| payload + &format!(" {key:x}"));
            sqlx::query("SELECT pg_notify($1, $2)").bind(CHANNEL).bind(payload).execute(&self.pool).await?;
        }
        Ok(())
    }

    async fn keep_listening(&self, live: &Live) {
        loop {
            let _ = self.listen(live).await;
            tokio::time::sleep(BEFORE_RECONNECTING).await;
        }
    }

    async fn listen(&self, live: &Live) -> sqlx::Result<()> {
        let mut listener = PgListener::connect_with(&self.pool).await?;
        listener.eager_reconnect(false);
        listener.listen(CHANNEL).await?;
        while let Some(notification) = listener.try_recv().await? {
            let mut words = notification.payload().split(' ');
            if words.next() != Some(&self.sender) {
                words.filter_map(|key| u64::from_str_radix(key, 16).ok()).for_each(|key| live.hear(key));
            }
        }
        Ok(())
    }
}
