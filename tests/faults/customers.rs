//! The load: customers who ask for something, through the API and on Telegram, and some who only chat.

use crate::cluster::Cluster;
use crate::ledger::Plan;
use crate::world::World;
use futures_util::future::join_all;
use serde_json::json;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

const CUSTOMERS: usize = 24;
const MESSAGES_A_CHAT: usize = 4;
/// Customers slow down while the servers are this far behind.
const MOST_UNSENT: u64 = 400;

pub async fn keep_writing(cluster: &Cluster, world: &World, calm: &CancellationToken) {
    let is_behind = AtomicBool::new(false);
    let watch_backlog = async {
        loop {
            is_behind.store(cluster.gauge(&["unsent_deliveries"]).await > MOST_UNSENT, Relaxed);
            sleep(Duration::from_millis(250)).await;
        }
    };
    let customer = async |_| {
        while !calm.is_cancelled() {
            match is_behind.load(Relaxed) {
                true => sleep(Duration::from_millis(50)).await,
                false => ask(cluster, world, world.orders_begun.fetch_add(1, Relaxed) + 1).await,
            }
        }
    };
    tokio::join!(join_all((0..CUSTOMERS).map(customer)), calm.run_until_cancelled(watch_backlog));
}

async fn ask(cluster: &Cluster, world: &World, order: u64) {
    let plan = Plan::of(order, world.seed);
    let text = format!("{} {order}", plan.tool());
    if plan.is_on_telegram {
        return world.updates.push(order, &text);
    }
    // Most wait for the run. The others are told only that the message is stored.
    let run = send(cluster, &format!("order {order}"), &text, !order.is_multiple_of(4)).await;
    world.note(order, |order| (order.is_acknowledged, order.run) = (true, Some(run)));
    if order.is_multiple_of(50) {
        let mut runs = Vec::new();
        for number in 1..=MESSAGES_A_CHAT {
            runs.push(send(cluster, &format!("chat {order}"), &format!("count {number}"), false).await);
        }
        world.ledger.lock().unwrap().chats.push(runs);
    }
}

/// Returns the run's id.
async fn send(cluster: &Cluster, session: &str, text: &str, wait: bool) -> String {
    let path = format!("/v1/agents/support/messages?wait={wait}");
    let (status, run) = cluster.post("shop", &path, &json!({ "session": session, "text": text })).await;
    assert_eq!(status, 200, "{run}");
    run["run_id"].as_str().unwrap().into()
}
