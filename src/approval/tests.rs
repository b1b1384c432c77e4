use super::*;
use crate::config::Config;
use crate::domain::*;
use jiff::Timestamp;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use std::time::Duration;

const START: Timestamp = Timestamp::UNIX_EPOCH;
const HOUR: Duration = Duration::from_secs(3600);

fn parked(config: &Config, requester: Requester) -> Call {
    let tool = &config.tools["refund"];
    let parameters = crate::tools::read_arguments(tool, r#"{"amount": 5}"#).unwrap();
    let frozen = crate::tools::freeze("refund", tool, parameters, Object::new()).unwrap();
    let run = Run::new(Origin::new("support", "terminal".into(), "", requester), Input::Reset, Object::new(), START);
    let approval = Approval::pending("default".into(), String::new(), false, START + HOUR);
    Call { approval: Some(approval), ..Call::new(&run, frozen, START) }
}

fn ballot(by: &str, decision: Decision) -> Ballot {
    Ballot { by: by.into(), via: "test", decision, reason: None, digest: None, answer_to: None }
}

#[test]
fn the_deadline_is_the_first_moment_that_is_too_late() {
    let config = Config::example(&[]).unwrap();
    let vote_at =
        |time| vote(&mut parked(&config, Requester::default()), &ballot("dana", Decision::Approve), &config, time);
    assert_eq!(vote_at(START + HOUR - Duration::from_micros(1)), Ok(()));
    assert_eq!(vote_at(START + HOUR), Err(Refusal::Ended));
}

#[test]
fn a_requester_is_recognised_under_each_of_their_names() {
    let config = Config::example(&[("telegram = 7", "telegram = 7\nemail = 'dana@example.com'")]).unwrap();
    let refusal = |channel: &str, id: &str| {
        let requester = Requester { channel: channel.into(), external_id: Some(id.into()), ..Requester::default() };
        may_vote(&parked(&config, requester), "dana", &config, START).err()
    };
    for (channel, id) in [("telegram", "7"), ("api", "dana"), ("api", "Dana@Example.com")] {
        assert_eq!(refusal(channel, id), Some(Refusal::OwnRequest), "{id}");
    }
    assert_eq!(refusal("api", "7"), None);
}

#[test]
fn a_call_that_differs_from_the_one_approved_gets_no_permit() {
    let config = Config::example(&[]).unwrap();
    let mut call = parked(&config, Requester::default());
    vote(&mut call, &ballot("dana", Decision::Approve), &config, START).unwrap();
    assert!(matches!(start(&mut call.clone(), &config, START), Start::Started(_)));

    call.frozen.parameters.insert("amount".into(), "5000".parse().unwrap());
    assert!(matches!(start(&mut call.clone(), &config, START), Start::Skipped));
    call.digest = call.frozen.digest();
    assert!(matches!(start(&mut call, &config, START), Start::Skipped));
}

#[test]
fn a_rule_that_cannot_be_judged_never_allows() {
    let route_of = |settings: &str, value: Option<bool>| {
        let config = Config::example(&[("method =", &format!("{settings}\nmethod ="))]).unwrap();
        route(&config, &config.agents["support"], &config.tools["refund"], |_| value)
    };
    let allow = "rules = [{ when = 'x', then = 'allow' }]";
    let review = Route::Review("default".into());
    assert_eq!(route_of(allow, Some(true)), Route::Allow);
    assert_eq!(route_of(allow, Some(false)), review);
    assert_eq!(route_of(allow, None), review);
    assert_eq!(route_of("review = 'none'\nrules = [{ when = 'x', then = 'deny' }]", None), review);
}

#[test]
fn whatever_happens_an_approval_ends_once_and_its_call_starts_only_after_a_quorum() {
    let quorum = ("timeout =", "quorum = 2\ntimeout =");
    let usual = Config::example(&[quorum]).unwrap();
    let retargeted = Config::example(&[quorum, ("EUR", "USD")]).unwrap();
    let mut endings = std::collections::BTreeSet::new();

    for seed in 0..500 {
        let mut random = StdRng::seed_from_u64(seed);
        let (mut call, mut now, mut permits, mut ending) = (parked(&usual, Requester::default()), START, 0, None);
        for _ in 0..25 {
            now += HOUR / random.random_range(8..60);
            let config = if random.random_ratio(1, 25) { &retargeted } else { &usual };
            let voter = ["dana", "lee", "sam", "slack:U1"].choose(&mut random).unwrap();
            match random.random_range(0..20) {
                0 => drop(vote(&mut call, &ballot(voter, Decision::Reject), config, now)),
                1..10 => drop(vote(&mut call, &ballot(voter, Decision::Approve), config, now)),
                10..14 => drop(lapse(&mut call, config, now)),
                14 => permits += retry(&mut call, config).iter().count(),
                _ if matches!(start(&mut call, config, now), Start::Started(_)) => {
                    permits += 1;
                    let mut voters: Vec<_> = call.approval.iter().flat_map(|approval| &approval.votes).collect();
                    voters.sort_by_key(|vote| &vote.by);
                    assert_eq!(
                        Vec::from_iter(voters.iter().map(|vote| vote.by.as_str())),
                        ["dana", "lee"],
                        "seed {seed}"
                    );
                    assert!(
                        voters.iter().all(|vote| vote.decision == Decision::Approve && vote.at < START + HOUR),
                        "seed {seed}"
                    );
                    assert_eq!(config.tools["refund"].definition, call.frozen.definition, "seed {seed}");
                }
                _ => {}
            }
            let approval = call.approval.as_ref().unwrap();
            if ending.is_some() || !approval.is_pending() {
                assert_eq!(
                    *ending.get_or_insert((approval.state, approval.ended_at)),
                    (approval.state, approval.ended_at),
                    "seed {seed}"
                );
            }
        }
        assert!(permits <= 1, "seed {seed}");
        endings.extend(ending.map(|(state, _)| (<&str>::from(state), permits)));
    }
    // Otherwise the seeds would not be trying much.
    assert_eq!(
        Vec::from_iter(endings),
        [("approved", 0), ("approved", 1), ("cancelled", 0), ("rejected", 0), ("timed_out", 0)]
    );
}
