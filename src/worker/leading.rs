//! Jobs that one process does for all, and that another takes over if it stops, dies, freezes or is superseded.

use super::{POLL, alongside};
use crate::store::{RENEWAL, Store, Topic, Tx};
use tokio_util::sync::CancellationToken;

/// Does `work` whenever this process has one of the `leads`, until `stopping`. `work` must return once its token is
/// cancelled. A frozen process finds out late, so a moment of overlap must do no harm.
pub async fn when_leading<W: Future<Output = ()>>(
    store: &Store,
    leads: &[String],
    stopping: &CancellationToken,
    work: impl Fn(CancellationToken) -> W,
) {
    let mut vacancies = store.live().subscribe(Topic::Leads);
    while !stopping.is_cancelled() {
        let began = store.clock().now();
        vacancies.clear();
        for name in leads {
            if hold(store, name).await {
                let deposed = stopping.child_token();
                alongside(work(deposed.clone()), keep(store, name, &deposed)).await;
                let name = name.clone();
                let _ = store.write_first(async move |tx: &mut Tx| tx.give_up_lead(&name).await).await;
                vacancies.clear();
                break;
            }
        }
        tokio::select! {
            _ = vacancies.next() => {}
            () = store.clock().sleep(began, POLL) => {}
            () = stopping.cancelled() => {}
        }
    }
}

async fn keep(store: &Store, name: &str, deposed: &CancellationToken) {
    let _when_lost = deposed.drop_guard_ref();
    tokio::time::sleep(RENEWAL).await;
    while hold(store, name).await {
        tokio::time::sleep(RENEWAL).await;
    }
}

async fn hold(store: &Store, name: &str) -> bool {
    let name = name.to_owned();
    store.write_first(async move |tx: &mut Tx| tx.hold_lead(&name).await).await.unwrap_or(false)
}
