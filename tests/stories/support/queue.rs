//! Ways to wait for the service without guessing how long it takes.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::sync::Mutex;
use std::time::Duration;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

/// Only a failing test ever waits this long.
pub const PATIENCE: Duration = Duration::from_secs(20);

/// What a stand-in has received, or is going to answer.
pub struct Queue<T> {
    items: Mutex<VecDeque<T>>,
    arrived: Notify,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { items: Mutex::default(), arrived: Notify::new() }
    }
}

impl<T: Debug> Queue<T> {
    pub fn push(&self, item: T) {
        self.items.lock().unwrap().push_back(item);
        self.arrived.notify_waiters();
    }

    pub fn pop(&self) -> Option<T> {
        self.items.lock().unwrap().pop_front()
    }

    pub async fn next(&self) -> T {
        self.next_where(|_| true).await
    }

    pub async fn next_where(&self, matches: impl Fn(&T) -> bool) -> T {
        loop {
            let arrived = self.arrived.notified();
            let position = self.items.lock().unwrap().iter().position(&matches);
            if let Some(position) = position {
                return self.items.lock().unwrap().remove(position).unwrap();
            }
            let waited = tokio::time::timeout(PATIENCE, arrived).await;
            assert!(waited.is_ok(), "no such {} arrived; unread: {:?}", std::any::type_name::<T>(), self.take_all());
        }
    }

    pub fn take_all(&self) -> Vec<T> {
        self.items.lock().unwrap().drain(..).collect()
    }

    #[track_caller]
    pub fn assert_empty(&self, what: &str) {
        let left = self.take_all();
        assert!(left.is_empty(), "{what}: {left:#?}");
    }
}

/// Keeps a stand-in in the middle of a request until the test lets it go on.
#[derive(Clone, Debug, Default)]
pub struct Hold {
    reached: CancellationToken,
    released: CancellationToken,
}

impl Hold {
    pub async fn pause_here(&self) {
        self.reached.cancel();
        self.released.cancelled().await;
    }

    pub async fn reached(&self) {
        tokio::time::timeout(PATIENCE, self.reached.cancelled()).await.expect("the held request never came");
    }

    pub fn release(&self) {
        self.released.cancel();
    }
}

/// For a state that nothing announces.
pub async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = tokio::time::Instant::now() + PATIENCE;
    loop {
        if let Some(found) = look().await {
            return found;
        }
        assert!(tokio::time::Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}
