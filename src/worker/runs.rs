//! Drives each run that this process claims, in a task of its own.

use super::alongside;
use crate::agent::Runner;
use crate::domain::{Address, Senders, Share};
use crate::store::{Claim, Lease, Store};
use crate::telemetry::run_span;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

/// Telegram shows "typing" for five seconds.
const TYPING_INTERVAL: Duration = Duration::from_secs(4);

struct Worker {
    runner: Runner,
    store: Store,
    senders: Senders,
    stopping: CancellationToken,
}

/// Returns once `stopping` is cancelled and every claimed run has ended, waits or has been released.
pub async fn work_on_runs(
    runner: Runner,
    store: Store,
    senders: Senders,
    mut claims: UnboundedReceiver<(Claim, Share)>,
    stopping: CancellationToken,
) {
    let worker = Arc::new(Worker { runner, store, senders, stopping });
    let mut tasks = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            Some((claim, share)) = claims.recv() => {
                let span = run_span(&claim.run);
                tasks.spawn(worker.clone().drive(claim, share).instrument(span));
            }
            Some(_) = tasks.join_next() => {}
            () = worker.stopping.cancelled(), if tasks.is_empty() => {
                // A claim that was being committed has its calls recorded as started, so they must be made.
                worker.store.flush().await;
                if claims.is_empty() {
                    break;
                }
            }
        }
    }
    worker.runner.close().await;
}

impl Worker {
    async fn drive(self: Arc<Self>, claim: Claim, _load: Share) {
        let (id, _lease) = (claim.run.id, self.store.keep(Lease::Run(claim.run.id, claim.run.fence)));
        let chat =
            claim.run.origin.reply_to.clone().filter(|_| claim.run.input.text().is_some() && !claim.is_handed_over);
        let work = alongside(Box::pin(self.runner.drive(claim, &self.stopping)), self.keep_typing(chat));
        if let Err(error) = work.await {
            tracing::warn!("Stopped working on {id}; it will be taken up again: {error:#}");
        }
    }

    async fn keep_typing(&self, chat: Option<Address>) {
        let Some((chat, channel)) = chat.as_ref().and_then(|chat| Some((chat, self.senders.get(&chat.channel)?)))
        else {
            return;
        };
        loop {
            channel.show_typing(chat).await;
            tokio::time::sleep(TYPING_INTERVAL).await;
        }
    }
}
