use super::*;

const MORE_REVIEWS: &str =
    "[reviews.large]\nreviewers = ['sam']\n[reviews.confirm]\nreviewers = ['requester']\n[people.sam]";

fn with_rules(own: &str, more: &str) -> Config {
    config(&[("method =", &format!("{own}\nmethod =")), ("[people.sam]", &format!("{more}\n{MORE_REVIEWS}"))])
}

/// "runs", the reason for a skip, or the reviews.
fn fate(config: &Config, amount: f64, circumstances: &Circumstances) -> String {
    let call = admitted(config, customer(), amount, circumstances);
    call.skipped
        .map(|reason| <&str>::from(reason).into())
        .or(call.approval.map(|approval| approval.reviews.join(" and ")))
        .unwrap_or("runs".into())
}

fn usual_fate(config: &Config, amount: f64) -> String {
    fate(config, amount, &Circumstances::default())
}

fn tainted() -> Circumstances {
    Circumstances { untrusted: Some("read_mail".into()), ..Circumstances::default() }
}

#[test]
fn a_rule_that_cannot_be_judged_never_allows() {
    let fate_with =
        |when: &str| usual_fate(&with_rules(&format!("rules = [{{ when = '{when}', then = 'allow' }}]"), ""), 5.0);
    assert_eq!(
        ["true", "false", "1", "$user.name > 1", "$context.nope()"].map(fate_with),
        ["runs", "default", "default", "default", "default"]
    );
    assert_eq!(
        usual_fate(&with_rules("review = 'none'\nrules = [{ when = '$user.name', then = 'deny' }]", ""), 5.0),
        "default"
    );
}

#[test]
fn a_rule_that_cannot_be_judged_hides_none_after_it() {
    let rules = "rules = [{ when = '$tool.parameters.amount < 5', then = 'confirm' },
                          { when = '$tool.parameters.amount > 500', then = 'large' }]";
    assert_eq!(usual_fate(&with_rules(rules, ""), 1e16), "default and confirm and large");
    assert_eq!(
        usual_fate(&with_rules("rules = [{ when = '$user.name', then = 'confirm' }, { then = 'deny' }]", ""), 1.0),
        "denied"
    );
    assert_eq!(
        usual_fate(&with_rules("review = 'confirm'\nrules = [{ when = '$user.name', then = 'deny' }]", ""), 1.0),
        "default"
    );
}

#[test]
fn of_a_shared_rule_and_a_tools_own_the_stricter_wins() {
    let fate_with = |(shared, own): (&str, &str)| {
        let shared = format!("[[rules]]\ntools = ['ref*']\nthen = '{shared}'");
        usual_fate(&with_rules(&format!("rules = [{{ then = '{own}' }}]"), &shared), 5.0)
    };
    let pairs = [
        ("allow", "deny"),
        ("deny", "allow"),
        ("large", "allow"),
        ("allow", "large"),
        ("large", "confirm"),
        ("allow", "allow"),
    ];
    assert_eq!(pairs.map(fate_with), ["denied", "denied", "large", "large", "confirm and large", "runs"]);
}

#[test]
fn without_its_allow_rules_a_call_meets_the_rules_after_them() {
    let rules = "rules = [{ when = '$tool.parameters.amount < 50', then = 'allow' },
                          { when = '$tool.parameters.amount > 40', then = 'deny' },
                          { when = '$tool.parameters.amount > 20', then = 'large' }]";
    let config = with_rules(rules, "");
    assert_eq!([10.0, 30.0, 45.0].map(|amount| usual_fate(&config, amount)), ["runs"; 3]);
    assert_eq!([10.0, 30.0, 45.0].map(|amount| fate(&config, amount, &tainted())), ["default", "large", "denied"]);
}

#[test]
fn nothing_takes_an_agents_own_review_away() {
    let fate_with = |settings: &str| {
        let tool = format!("{settings}\nmethod =");
        usual_fate(
            &config(&[("method =", &tool), ("tools =", "review = 'large'\ntools ="), ("[people.sam]", MORE_REVIEWS)]),
            5.0,
        )
    };
    let settings =
        ["", "review = 'none'", "rules = [{ then = 'allow' }]", "review = 'confirm'", "rules = [{ then = 'confirm' }]"];
    assert_eq!(settings.map(fate_with), ["large", "large", "large", "confirm and large", "confirm and large"]);
}

#[test]
fn an_unreviewed_write_falls_back_on_a_review_or_is_refused() {
    let unreviewed = ("method =", "review = 'none'\nmethod =");
    assert_eq!(fate(&config(&[unreviewed]), 5.0, &tainted()), "default");
    assert_eq!(fate(&config(&[unreviewed, ("reviews.default", "reviews.unused")]), 5.0, &tainted()), "no_review");
    assert_eq!(fate(&config(&[("method =", "effect = 'read'\nmethod =")]), 5.0, &tainted()), "runs");
}

#[test]
fn after_a_rejection_the_users_own_confirmation_is_not_enough() {
    let config = with_rules("rules = [{ when = '$tool.parameters.amount < 5', then = 'confirm' }]", "");
    let mut refused = parked(&config, customer());
    cast(&mut refused, "dana", Decision::Reject, &config, START).unwrap();
    let circumstances = Circumstances { refused: Some(refused), ..Circumstances::default() };
    assert_eq!(
        [1.0, 5.0, 6.0].map(|amount| fate(&config, amount, &circumstances)),
        ["confirm and default", "rejected_before", "default"]
    );
}

#[test]
fn an_allowance_adds_up_exactly_and_cannot_be_refilled() {
    let allowance = "[allowances.small]\nwithin = '1d'\ncalls = 3\ntotal = 0.3\namount = '$tool.parameters.amount'";
    let config = with_rules("rules = [{ then = 'allow', allowances = ['small'] }]", allowance);
    let draw = |requester: &Requester, amount| {
        revision(&config, requester, amount, "").routing.draws.map(|mut draws| draws.remove(0))
    };
    let fits = |amount, calls, spent| {
        let spent = Spent { calls, amount: draw(&customer(), spent).unwrap().amount };
        draw(&customer(), amount).unwrap().overdraws(&config.allowances["small"], spent).is_none()
    };
    assert_eq!([fits(0.2, 2, 0.1), fits(0.200001, 2, 0.1), fits(0.0, 3, 0.0)], [true, false, false]);
    assert_eq!(usual_fate(&config, -1.0), "default");

    let account = |requester: Requester| draw(&requester, 0.0).unwrap().account;
    let visitor = |id: &str| account(Requester::anonymous(id.into(), "web"));
    assert_eq!(visitor("web:1"), visitor("web:2"));
    let dana = Requester::person("dana".into(), "web");
    assert_eq!(account(dana), account(Requester { person: Some("dana".into()), ..customer() }));
    assert_ne!(account(customer()), account(Requester { id: "telegram:2".into(), ..customer() }));
}
