//! The faults. Kills, faults of the machine and troubles of other services each come in a line of their own, and so
//! overlap. Each kind comes at least once.

use crate::cluster::{Cluster, shell};
use crate::world::{SERVICES, Trouble, World};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

#[derive(Clone, Copy, Debug)]
enum Fault {
    ShortFreeze,
    /// For longer than a lease.
    LongFreeze,
    Reload,
    Drain,
    FullDisk,
    DatabaseCrash,
}

struct Storm<'a> {
    cluster: &'a Cluster,
    world: &'a World,
    counts: RefCell<BTreeMap<String, u64>>,
    /// There have been enough kills and cycles.
    is_enough: CancellationToken,
    is_machine_calm: CancellationToken,
}

/// Returns how often each fault has come, once all is well again.
pub async fn rage(cluster: &Cluster, world: &World, cycles: u64, kills: u64) -> BTreeMap<String, u64> {
    let (counts, is_enough, is_machine_calm) = Default::default();
    let storm = Storm { cluster, world, counts, is_enough, is_machine_calm };
    storm.drain_in_fair_weather().await;
    let dice = |line| StdRng::seed_from_u64(world.seed * 3 + line);
    tokio::join!(storm.kill(cycles, kills, dice(0)), storm.break_machine(dice(1)), storm.trouble_services(dice(2)));
    storm.counts.into_inner()
}

async fn pause(dice: &mut StdRng, milliseconds: std::ops::Range<u64>) {
    sleep(Duration::from_millis(dice.random_range(milliseconds))).await;
}

impl Storm<'_> {
    fn count(&self, fault: String) {
        *self.counts.borrow_mut().entry(fault).or_default() += 1;
    }

    /// Only without other faults can a drain or a reload be held to leaving no call unknown.
    async fn drain_in_fair_weather(&self) {
        for fault in [Fault::Drain, Fault::Reload, Fault::Drain] {
            sleep(Duration::from_secs(2)).await;
            self.bring_about(fault, 0).await;
        }
        self.world.is_past_drains.store(true, Relaxed);
        sleep(Duration::from_secs(3)).await;
    }

    /// The kills are spread evenly over the cycles.
    async fn kill(&self, cycles: u64, kills: u64, mut dice: StdRng) {
        for kill in 1..=kills {
            while self.world.orders_begun.load(Relaxed) < cycles * kill / kills {
                sleep(Duration::from_millis(10)).await;
            }
            pause(&mut dice, 50..300).await;
            let (processes, first) = (&self.cluster.processes, dice.random_range(0..self.cluster.processes.len()));
            let mut process =
                match processes.iter().cycle().skip(first).take(processes.len()).find_map(|it| it.try_lock().ok()) {
                    Some(not_frozen) => not_frozen,
                    None => processes[first].lock().await,
                };
            self.cluster.replace(&mut process, "KILL").await;
            self.count("kill -9".into());
            if kill.is_multiple_of(100) {
                println!("{kill} kills, {} cycles", self.world.orders_begun.load(Relaxed));
            }
        }
        self.is_enough.cancel();
    }

    async fn break_machine(&self, mut dice: StdRng) {
        let mut faults = vec![Fault::ShortFreeze, Fault::LongFreeze, Fault::Reload, Fault::Drain, Fault::FullDisk];
        faults.extend((self.cluster.processes.len() > 1).then_some(Fault::DatabaseCrash));
        while !self.is_enough.is_cancelled() {
            faults.shuffle(&mut dice);
            for &fault in &faults {
                pause(&mut dice, 2000..6000).await;
                self.bring_about(fault, dice.random_range(0..self.cluster.processes.len())).await;
                self.count(format!("{fault:?}"));
            }
        }
        self.is_machine_calm.cancel();
    }

    /// `scripts/faults` exports the shell functions.
    async fn bring_about(&self, fault: Fault, victim: usize) {
        let process = || self.cluster.processes[victim].lock();
        let freeze = async |seconds| {
            let process = process().await;
            // So that it is caught waiting for answers, which it then acts on when it wakes.
            self.world.troubles.lock().unwrap().insert("model", Trouble::Slow);
            sleep(Duration::from_millis(400)).await;
            process.signal("STOP").await;
            self.world.troubles.lock().unwrap().remove("model");
            sleep(Duration::from_secs(seconds)).await;
            process.signal("CONT").await;
            sleep(Duration::from_millis(500)).await;
        };
        match fault {
            Fault::ShortFreeze => freeze(2).await,
            Fault::LongFreeze => freeze(13).await,
            Fault::Reload => self.cluster.reconfigure().await,
            Fault::Drain => self.cluster.replace(&mut *process().await, "TERM").await,
            Fault::FullDisk => assert!(shell("fill_disk && sleep 3 && free_disk").await),
            Fault::DatabaseCrash => assert!(shell("crash_database").await),
        }
    }

    async fn trouble_services(&self, mut dice: StdRng) {
        let troubles = [Trouble::Slow, Trouble::Down, Trouble::Cut];
        let mut all = Vec::from_iter(SERVICES.iter().flat_map(|service| troubles.map(|trouble| (*service, trouble))));
        while !self.is_machine_calm.is_cancelled() {
            all.shuffle(&mut dice);
            for &(service, trouble) in &all {
                self.world.troubles.lock().unwrap().insert(service, trouble);
                pause(&mut dice, 300..1500).await;
                self.world.troubles.lock().unwrap().remove(service);
                self.count(format!("{service} {trouble:?}"));
                pause(&mut dice, 0..1000).await;
            }
        }
    }
}
