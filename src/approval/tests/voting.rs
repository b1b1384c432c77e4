use super::*;

const QUORUM_OF_TWO: (&str, &str) = ("timeout =", "quorum = 2\ntimeout =");
const DANA_AWAY: (&str, &str) = ("telegram = 7", "telegram = 7\naway = { until = 1970-01-01, stand_in = 'sam' }");

fn awaited(call: &Call, config: &Config) -> Vec<String> {
    let name = |awaited: Awaited| {
        awaited.stands_in_for.map_or(awaited.person.into(), |absent| format!("{} for {absent}", awaited.person))
    };
    waiting_for(call, config, START).into_iter().map(name).collect()
}

#[test]
fn the_deadline_is_the_first_moment_that_is_too_late() {
    let config = config(&[]);
    let vote_at = |time| cast(&mut parked(&config, customer()), "dana", Decision::Approve, &config, time);
    assert_eq!(vote_at(START + HOUR - Duration::from_micros(1)), Ok(()));
    assert_eq!(vote_at(START + HOUR), Err(Refusal::Ended));
    assert!(!withdraw(&mut parked(&config, customer()), START + HOUR));
}

#[test]
fn a_requester_is_recognised_under_each_of_their_names() {
    let config = config(&[("telegram = 7", "telegram = 7\nemail = 'dana@example.com'")]);
    let refusal = |channel: &str, id: &str| {
        let requester = Requester { channel: channel.into(), external_id: Some(id.into()), ..customer() };
        approve(&mut parked(&config, requester), "dana", &config).err()
    };
    for (channel, id) in [("telegram", "7"), ("api", "dana"), ("api", "Dana@Example.com")] {
        assert_eq!(refusal(channel, id), Some(Refusal::OwnRequest), "{id}");
    }
    assert_eq!(refusal("api", "7"), None);
}

#[test]
fn a_requester_who_confirms_is_one_vote_under_all_their_names() {
    let config = config(&[QUORUM_OF_TWO, ("reviewers = [", "reviewers = ['requester', ")]);
    let mut call = parked(&config, Requester { id: "telegram:7".into(), person: Some("dana".into()), ..customer() });
    assert_eq!(awaited(&call, &config), ["requester", "lee"]);
    assert_eq!(approve(&mut call, "telegram:8", &config), Err(Refusal::NotReviewer));
    assert_eq!(approve(&mut call, "telegram:7", &config), Ok(()));
    assert_eq!(approve(&mut call, "dana", &config), Err(Refusal::Repeat));
    assert_eq!(awaited(&call, &config), ["lee"]);
}

#[test]
fn a_stand_in_takes_the_absent_persons_seat_and_adds_none() {
    let config = config(&[QUORUM_OF_TWO, DANA_AWAY]);
    let mut call = parked(&config, customer());
    assert_eq!(awaited(&call, &config), ["sam for dana", "lee"]);
    assert_eq!(approve(&mut call, "sam", &config), Ok(()));
    assert_eq!(approve(&mut call, "dana", &config), Err(Refusal::Repeat));
    assert_eq!(approve(&mut call, "lee", &config), Ok(()));
    assert_eq!(state(&call), ApprovalState::Approved);
}

#[test]
fn a_reviewer_who_stands_in_for_another_still_has_one_vote() {
    let config = config(&[QUORUM_OF_TWO, DANA_AWAY, ("'sam' }", "'lee' }")]);
    let mut call = parked(&config, customer());
    assert_eq!(approve(&mut call, "lee", &config), Ok(()));
    assert_eq!(approve(&mut call, "lee", &config), Err(Refusal::Repeat));
    // There is nobody else, so she is asked although she is away.
    assert_eq!(awaited(&call, &config), ["dana"]);
}

#[test]
fn standing_in_is_no_way_to_approve_ones_own_request() {
    let config = config(&[DANA_AWAY]);
    for requester in ["dana", "sam"] {
        let mut call = parked(&config, Requester::person(requester.into(), "web"));
        assert_eq!(approve(&mut call, "sam", &config), Err(Refusal::NotReviewer), "{requester}");
        assert_eq!(awaited(&call, &config), ["lee"], "{requester}");
    }
}

#[test]
fn someone_who_has_approved_can_still_reject() {
    let config = config(&[QUORUM_OF_TWO]);
    let mut call = parked(&config, customer());
    approve(&mut call, "dana", &config).unwrap();
    assert_eq!(cast(&mut call, "dana", Decision::Reject, &config, START), Ok(()));
    assert_eq!(state(&call), ApprovalState::Rejected);
}

#[test]
fn a_vote_by_link_never_counts_for_a_review_that_requires_a_login() {
    let large = "[reviews.large]\nreviewers = ['dana']\nrequire_login = true\n[people.sam]";
    let rules = "rules = [{ when = '$tool.parameters.amount > 500', then = 'large' }]\nmethod =";
    let config = config(&[("[people.sam]", large), ("method =", rules)]);
    let mut call = parked(&config, customer());
    let (by_link, raised) = (
        Ballot::new("dana".into(), Ballot::BY_LINK, Decision::Approve),
        revision(&config, &customer(), 900.0, &call.digest),
    );
    vote(&mut call, &by_link, Some(&Ok(raised)), &config, &NO_PAUSES, START).unwrap();
    assert_eq!(awaited(&call, &config), ["dana"]);
    approve(&mut call, "dana", &config).unwrap();
    assert_eq!(state(&call), ApprovalState::Approved);
}

#[test]
fn an_admin_resolves_their_own_call_only_if_no_review_has_anyone_else() {
    let may = |reviewers: &str| {
        let config = config(&[
            ("[people.sam]", "[people.sam]\nrole = 'admin'"),
            ("[\"finance\"]\ntimeout", &format!("{reviewers}\ntimeout")),
        ]);
        let call = Call { state: CallState::Unknown, ..parked(&config, Requester::person("sam".into(), "web")) };
        may_resolve(&call, &call, "sam", Resolution::Happened, &config, START)
    };
    assert_eq!((may("['requester']"), may("['finance']")), (Ok(()), Err(Refusal::OwnRequest)));
}

#[test]
fn a_lowered_quorum_approves_nothing_by_itself() {
    let (before, after) = (config(&[QUORUM_OF_TWO]), config(&[]));
    let mut call = parked(&before, customer());
    approve(&mut call, "dana", &before).unwrap();
    tend(&mut call, &after, START);
    assert_eq!((state(&call), votes_missing(&call, &after)), (ApprovalState::Pending, 1));
    assert_eq!(approve(&mut call, "dana", &after), Ok(()));
    assert_eq!(state(&call), ApprovalState::Approved);
}

#[test]
fn a_call_gets_no_permit_unless_it_and_its_quorum_are_as_approved() {
    let usual = config(&[]);
    let mut call = parked(&usual, customer());
    approve(&mut call, "dana", &usual).unwrap();
    let starts =
        |call: &Call, config: &Config| matches!(start(&mut call.clone(), config, &NO_PAUSES, START), Start::Started(_));
    assert!(starts(&call, &usual));
    assert!(!starts(&call, &config(&[("groups = [\"finance\"]", "")])));
    assert!(!starts(&call, &config(&[("method =", "rules = [{ then = 'deny' }]\nmethod =")])));

    call.frozen.parameters.insert("amount".into(), "5000".parse().unwrap());
    assert!(!starts(&call, &usual));
    call.digest = call.frozen.digest();
    assert!(!starts(&call, &usual));
}

#[test]
fn the_next_thing_due_is_the_earliest_reminder_escalation_absence_or_deadline() {
    let timers = "remind_every = '25m'\nescalate = { after = '30m', to = ['sam'] }\nreviewers = ['requester', ";
    let config = config(&[("reviewers = [", timers), ("telegram = 7", "away = { from = 1970-01-01T00:40:00Z }")]);
    let (mut call, mut minutes) = (parked(&config, customer()), Vec::new());
    while let Some(due) = due_at(&call, &config) {
        let schedule::Due { is_reminder, escalated } = tend(&mut call, &config, due);
        minutes.push((due.as_second() / 60, is_reminder, escalated.len()));
        lapse(&mut call, &config, due);
    }
    assert_eq!(minutes, [(25, true, 0), (30, false, 1), (40, false, 0), (50, true, 0), (60, false, 0)]);
    assert_eq!(state(&call), ApprovalState::TimedOut);
}
