//! What is wrong with each channel's connection, for the log and the dashboard.

use super::Link;
use crate::domain::SendError;
use crate::worker;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio_util::sync::CancellationToken;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone, Default)]
pub struct Health(Arc<Mutex<BTreeMap<String, String>>>);

impl Health {
    /// By channel.
    pub fn problems(&self) -> BTreeMap<String, String> {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Link {
    /// Does `work` while this process has one of the `leads`.
    pub(super) async fn when_leading<W: Future<Output = ()>>(
        &self,
        leads: &[String],
        work: impl Fn(CancellationToken) -> W,
    ) {
        let work = |deposed| async {
            work(deposed).await;
            // Whatever was wrong is now another process's to report.
            self.health.lock().remove(&self.name);
        };
        worker::when_leading(&self.gate.store, leads, &self.stopping, work).await;
    }

    /// Tries until it works, with the latest failure on show meanwhile. `None` means that the service is stopping.
    pub(super) async fn keep_trying<T, F>(&self, attempt: impl Fn() -> F) -> Option<T>
    where
        F: Future<Output = Result<T, SendError>>,
    {
        let (name, clock) = (&self.name, self.gate.store.clock());
        let mut pause = FIRST_PAUSE;
        loop {
            let error = match self.stopping.run_until_cancelled(attempt()).await? {
                Ok(value) => {
                    if self.health.lock().remove(name).is_some() {
                        tracing::info!("The channel {name} is working again.");
                    }
                    return Some(value);
                }
                Err(error) => error,
            };
            let (failed_at, cause) = (clock.now(), self.gate.config.scrubber.scrub(error.cause));
            if self.health.lock().insert(name.clone(), cause.clone()).is_none_or(|before| before != cause) {
                tracing::error!("The channel {name} is not working: {cause}");
            }
            let wait = pause.max(error.retry_after.unwrap_or_default());
            self.stopping.run_until_cancelled(clock.sleep(failed_at, wait)).await?;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}
