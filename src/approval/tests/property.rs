//! Random votes, edits, deadlines and config changes. What should be needed is kept in a ledger of the test's own,
//! from a description of each config that shares no code with the rules.

use super::*;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use std::collections::{BTreeMap, BTreeSet};

/// Kim is a reviewer, and is the one who asks.
const VOTERS: [&str; 7] = ["dana", "lee", "kim", "sam", "cfo", "boss", "slack:U1"];
const AMOUNTS: [f64; 5] = [5.0, 50.0, 50.5, 500.0, 5000.0];
const DENIED_ABOVE: f64 = 1000.0;

#[derive(Clone, Copy)]
struct Policy {
    quorum: usize,
    has_dana: bool,
    /// Sam stands in for her.
    is_lee_away: bool,
    /// Above it, the review `large` is needed, which is the CFO's.
    large_above: f64,
    currency: &'static str,
}

impl Policy {
    fn config(self) -> Config {
        let Self { quorum, large_above, currency, .. } = self;
        let rules = format!(
            "rules = [{{ when = '$tool.parameters.amount > {DENIED_ABOVE}', then = 'deny' }},
                      {{ when = '$tool.parameters.amount > {large_above}', then = 'large' }}]\nmethod ="
        );
        let people = "[people.sam]\n[people.cfo]\n[people.boss]\n[people.kim]\ngroups = ['finance']\n\
                      [reviews.large]\nreviewers = ['cfo']\ntimeout = '1h'";
        config(&[
            ("timeout =", &format!("quorum = {quorum}\nescalate = {{ after = '30m', to = ['boss'] }}\ntimeout =")),
            ("groups = [\"finance\"]", if self.has_dana { "groups = ['finance']" } else { "" }),
            (
                "[people.lee]",
                if self.is_lee_away { "[people.lee]\naway = { stand_in = 'sam' }" } else { "[people.lee]" },
            ),
            ("[people.sam]", people),
            ("method =", &rules),
            ("EUR", currency),
        ])
    }

    fn review_for(self, amount: f64) -> &'static str {
        if amount > self.large_above { "large" } else { "default" }
    }

    fn has_quorum(self, review: &str, approvals: &[(&str, Timestamp)]) -> bool {
        let seat = |&(voter, at): &(&str, Timestamp)| match (review, voter) {
            ("large", "cfo") => Some("cfo"),
            ("default", "dana") if self.has_dana => Some("dana"),
            ("default", "lee") => Some("lee"),
            ("default", "sam") if self.is_lee_away => Some("lee"),
            ("default", "boss") if at >= START + HOUR / 2 => Some("boss"),
            _ => None,
        };
        BTreeSet::from_iter(approvals.iter().filter_map(seat)).len() >= if review == "large" { 1 } else { self.quorum }
    }
}

/// What has been accepted so far.
struct Ledger {
    amount: f64,
    currency: &'static str,
    reviews: BTreeSet<&'static str>,
    /// Since the last edit.
    approvals: Vec<(&'static str, Timestamp)>,
    ending: Option<(ApprovalState, Option<Timestamp>)>,
    permits: usize,
}

struct Trial<'w> {
    random: StdRng,
    world: &'w World,
    now: Timestamp,
    call: Call,
    /// Every version that anyone could have been shown.
    digests: Vec<String>,
    ledger: Ledger,
}

/// A config, and a refund of each of [`AMOUNTS`] under it.
struct World {
    policy: Policy,
    config: Config,
    revisions: [Revision; AMOUNTS.len()],
}

fn kim() -> Requester {
    Requester::person("kim".into(), "web")
}

fn worlds() -> Vec<World> {
    let usual = Policy { quorum: 2, has_dana: true, is_lee_away: false, large_above: 100.0, currency: "EUR" };
    let policies = [
        usual,
        Policy { is_lee_away: true, ..usual },
        Policy { has_dana: false, ..usual },
        Policy { quorum: 1, ..usual },
        Policy { quorum: 3, is_lee_away: true, ..usual },
        Policy { large_above: 10.0, ..usual },
        Policy { currency: "USD", ..usual },
    ];
    let world = |policy: Policy| {
        let config = policy.config();
        World { policy, revisions: AMOUNTS.map(|amount| revision(&config, &kim(), amount, "")), config }
    };
    policies.map(world).into()
}

impl World {
    fn revision(&self, amount: f64, of: &str) -> Revision {
        let index = AMOUNTS.iter().position(|&known| known == amount).unwrap();
        Revision { of: of.into(), ..self.revisions[index].clone() }
    }
}

impl<'w> Trial<'w> {
    fn new(seed: u64, worlds: &'w [World]) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let (world, amount) = (worlds[..2].choose(&mut random).unwrap(), *AMOUNTS[..4].choose(&mut random).unwrap());
        let call = admitted(&world.config, kim(), amount, &Circumstances::default());
        let reviews = [world.policy.review_for(amount)].into();
        let ledger = Ledger { amount, currency: "EUR", reviews, approvals: Vec::new(), ending: None, permits: 0 };
        Self { random, world, now: START, digests: vec![call.digest.clone()], call, ledger }
    }

    /// As the gate does before it counts a vote.
    fn catch_up(&mut self) {
        let config = &self.world.config;
        if !lapse(&mut self.call, config, self.now)
            && self.call.pending_approval().is_some()
            && has_old_policy(&self.call, config)
        {
            reroute(&mut self.call, Some(&self.world.revision(self.ledger.amount, "").routing), config, self.now);
            self.ledger.reviews.insert(self.world.policy.review_for(self.ledger.amount));
        }
    }

    fn vote(&mut self, decision: Decision, amount: Option<f64>) {
        self.catch_up();
        let voter = *VOTERS.choose(&mut self.random).unwrap();
        let digest = match self.random.random_range(0..6) {
            0 => None,
            1 => self.digests.choose(&mut self.random).cloned(),
            _ => Some(self.call.digest.clone()),
        };
        let seen = digest.clone().unwrap_or(self.digests[0].clone());
        let revision = amount.map(|amount| Ok(self.world.revision(amount, &seen)));
        let (ballot, before) = (Ballot { digest, ..Ballot::new(voter.into(), "test", decision) }, self.call.clone());
        if vote(&mut self.call, &ballot, revision.as_ref(), &self.world.config, &NO_PAUSES, self.now).is_err() {
            return assert_eq!(format!("{:?}", self.call), format!("{before:?}"), "a refused vote changed the call");
        }
        assert!(seen == before.digest && self.now < START + HOUR && voter != "kim");
        if let Some(amount) = amount.filter(|&amount| amount != self.ledger.amount) {
            self.ledger.amount = amount;
            self.ledger.approvals.clear();
            self.ledger.reviews.insert(self.world.policy.review_for(amount));
            self.digests.push(self.call.digest.clone());
        }
        self.ledger.approvals.extend((decision == Decision::Approve).then_some((voter, self.now)));
    }

    fn start(&mut self) {
        let (Ledger { amount, currency, reviews, approvals, permits, .. }, policy) =
            (&mut self.ledger, self.world.policy);
        let Start::Started(permit) = start(&mut self.call, &self.world.config, &NO_PAUSES, self.now) else { return };
        *permits += 1;
        assert_eq!(permit.call().frozen.parameters["amount"].to_string().parse(), Ok(*amount));
        assert!(
            *amount <= DENIED_ABOVE && policy.currency == *currency && reviews.contains(policy.review_for(*amount))
        );
        assert!(reviews.iter().all(|review| policy.has_quorum(review, approvals)), "{reviews:?} with {approvals:?}");
    }

    fn step(&mut self, worlds: &'w [World]) {
        self.now += HOUR / self.random.random_range(15..90);
        match self.random.random_range(0..40) {
            0 => self.vote(Decision::Reject, None),
            1..5 => {
                let amount = AMOUNTS.choose(&mut self.random).copied();
                self.vote(Decision::Approve, amount);
            }
            5..22 => self.vote(Decision::Approve, None),
            22..26 => self.world = worlds.choose(&mut self.random).unwrap(),
            26..28 => self.catch_up(),
            28..30 => drop(tend(&mut self.call, &self.world.config, self.now)),
            30 => self.ledger.permits += retry(&mut self.call, &self.world.config, &NO_PAUSES).iter().count(),
            31 if self.random.random_ratio(1, 4) => drop(withdraw(&mut self.call, self.now)),
            _ => self.start(),
        }
        let approval = self.call.approval.as_ref().unwrap();
        if self.ledger.ending.is_some() || !approval.is_pending() {
            let ending = (approval.state, approval.ended_at);
            assert_eq!(*self.ledger.ending.get_or_insert(ending), ending, "it ended a second time");
        }
        assert!(self.ledger.permits <= usize::from(approval.state == ApprovalState::Approved));
    }
}

#[test]
fn whatever_happens_an_approval_ends_once_and_its_call_runs_only_with_a_valid_quorum() {
    let (worlds, mut seen) = (worlds(), BTreeMap::<_, u32>::new());
    for seed in 0..1000 {
        let trial = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let mut trial = Trial::new(seed, &worlds);
            (0..40).for_each(|_| trial.step(&worlds));
            trial
        }));
        let Trial { call, ledger, digests, .. } = trial.unwrap_or_else(|_| panic!("the seed was {seed}"));
        let has_run = ledger.permits == 1;
        let notable = [
            (true, <&str>::from(state(&call))),
            (has_run && digests.len() > 1, "ran edited"),
            (has_run && ledger.reviews.len() > 1, "ran with two reviews"),
            (state(&call) == ApprovalState::Approved && call.state == CallState::Skipped, "approved but stopped"),
        ];
        notable.into_iter().filter(|(holds, _)| *holds).for_each(|(_, what)| *seen.entry(what).or_default() += 1);
    }
    // Otherwise the seeds would not be trying much.
    seen.remove("pending");
    assert!(seen.len() == 7 && seen.values().all(|&count| count >= 10), "{seen:?}");
}
