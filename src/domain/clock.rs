//! The one source of the time of day.

use jiff::Timestamp;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;
use tokio::sync::watch;

/// The system's time, which [`Clock::advance`] can move forward.
#[derive(Clone, Default)]
pub struct Clock {
    ahead: watch::Sender<Duration>,
    latest: Arc<AtomicI64>,
}

impl Clock {
    /// Always later than the last answer, so that times put records in order.
    pub fn now(&self) -> Timestamp {
        let system = (Timestamp::now() + *self.ahead.borrow()).as_microsecond();
        let after = |latest: i64| system.max(latest + 1);
        let latest = self.latest.update(Relaxed, Relaxed, after);
        Timestamp::from_microsecond(after(latest)).unwrap_or(Timestamp::MAX)
    }

    pub fn milliseconds_since(&self, began: Timestamp) -> i64 {
        self.now().as_millisecond() - began.as_millisecond()
    }

    /// Jumps forward and wakes every sleeper.
    pub fn advance(&self, by: Duration) {
        self.ahead.send_modify(|ahead| *ahead += by);
    }

    /// Waits for `duration`, or until the clock has jumped past `since`.
    pub async fn sleep(&self, since: Timestamp, duration: Duration) {
        let mut jumps = self.ahead.subscribe();
        while let Ok(left) = Duration::try_from(self.now().duration_until(since + duration)) {
            // The system's clock may be set back meanwhile, so never wait longer than was asked.
            if tokio::time::timeout(left.min(duration), jumps.changed()).await.is_err() {
                return;
            }
        }
    }
}
