//! The fault harness: the real binary under load, while it is killed and frozen, its database is restarted, its disk
//! fills, and all that it talks to is slow, down or cut off. The promises are then checked from the outside.
//!
//! `scripts/faults` runs it. The seed settles what each customer and reviewer does and the order of the faults. Where
//! in the servers' work a fault lands is up to the machine.

mod checks;
mod cluster;
mod customers;
mod ledger;
mod reviewers;
mod storm;
mod world;

use cluster::Cluster;
use std::sync::Arc;
use std::time::Instant;
use tokio_util::sync::CancellationToken;
use world::World;

fn setting<T: std::str::FromStr>(name: &str) -> T {
    let value = std::env::var(format!("FAULTS_{name}")).ok().and_then(|text| text.parse().ok());
    value.unwrap_or_else(|| panic!("FAULTS_{name} is not set. Run this through scripts/faults."))
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs scripts/faults"]
async fn every_promise_holds_under_faults() {
    let (seed, cycles, kills): (u64, u64, u64) = (setting("SEED"), setting("CYCLES"), setting("KILLS"));
    let ((world, cards), began) = (World::start(seed).await, Instant::now());
    let config = include_str!("config.toml");
    let cluster = Arc::new(Cluster::start(config, &setting::<String>("DATABASE"), setting("PROCESSES"), &world).await);
    tokio::spawn(reviewers::answer(cards, cluster.clone(), world.clone()));

    let calm = CancellationToken::new();
    let storm = async {
        let faults = storm::rage(&cluster, &world, cycles, kills).await;
        calm.cancel();
        faults
    };
    let (faults, ()) = tokio::join!(storm, customers::keep_writing(&cluster, &world, &calm));
    let verdict = checks::judge(&cluster, &world).await;

    println!("Seed {seed}, {} s\nFaults: {faults:#?}\nOutcomes: {:#?}", began.elapsed().as_secs(), verdict.outcomes);
    for (promise, breaches) in &verdict.breaches {
        println!("BROKEN, {} times: {promise}\n  {}", breaches.len(), breaches[..breaches.len().min(3)].join("\n  "));
    }
    assert!(
        verdict.breaches.is_empty(),
        "a promise was broken. The servers' log is in {}",
        cluster.keep_log().display()
    );
    cluster.stop().await;
}
