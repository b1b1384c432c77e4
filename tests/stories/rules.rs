//! Rules decide what needs a review, and how much can be pending.

use crate::support::*;
use futures_util::future::join_all;

const RULES: &str = r#"rules = [
  { when = "$tool.parameters.amount > 5000", then = "deny", because = "Accounting handles these." },
  { when = "$tool.parameters.amount > 500", then = "large", because = "It is more than 500 EUR." },
  { when = "$user.verified && $agent.name === 'support' && $tool.parameters.amount <= 5", then = "allow" },
]"#;
const LARGE: &str = "[reviews.large]\nreviewers = ['sam']";

#[tokio::test]
async fn the_first_rule_that_matches_allows_denies_or_names_the_review() {
    let story = Story::plan().set("tools.refund", RULES).section(LARGE).start([]).await;
    assert_eq!(story.attempt("a", refunds_sum(5.0)).await["notices"], json!(["“refund” has been carried out."]));
    story.shop.requests.next().await;

    assert_eq!(story.attempt("b", refunds_sum(50.0)).await["approvals"][0]["review"], "finance");
    let large = story.approval(&approval_of(&story.attempt("c", refunds_sum(501.0)).await)).await;
    assert_eq!((&large["review"], &large["why"]), (&json!("large"), &json!(["It is more than 500 EUR."])));
    story.api("dana").decide(&text(&large["id"]), "approve").await.problem(403);

    assert_has(&text(&story.attempt("d", refunds_sum(5001.0)).await["notices"][0]), "is not allowed with these values");
    assert_has(
        &story.model.last_result(),
        "DENIED: a rule forbids a call with these values, with the reason \"Accounting",
    );

    // An auditor can tell which policy was in force, and why nobody was asked.
    let log = story.command(&["audit", "export"]).await.stdout.replace('\\', "");
    for part in [
        r#""large":{"people":["sam"]"#,
        r#""allowed":{"rules":["$user.verified &&"#,
        r#""refused_because":"Accounting"#,
    ] {
        assert_has(&log, part);
    }
    story.finish().await;
}

#[tokio::test]
async fn tools_that_match_a_pattern_share_a_rule() {
    let shared = "[[rules]]\ntools = ['*_order', 'ref*']\nwhen = \"$tool.parameters.order_id.startsWith('VIP')\"\nthen = 'large'";
    let story = Story::plan().section(shared).section(LARGE).start([]).await;
    for call in [refunds("VIP-1"), calls("find_order", json!({ "order_id": "VIP-1" }))] {
        assert_eq!(story.attempt("robin", call).await["approvals"][0]["review"], "large");
    }
    assert_eq!(story.attempt("robin", calls("find_order", json!({ "order_id": "1" }))).await["status"], "completed");
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn a_card_says_when_a_rule_could_not_be_judged() {
    let story = Story::plan()
        .slack()
        .set("tools.refund", "rules = [{ when = '$context.tier > 1', then = 'allow' }]")
        .start([])
        .await;
    story.park_refund().await;
    let why = "Why it needs review\nrule: A rule could not be judged: `$context.tier > 1`: $context.tier is not set\n";
    assert_has(&story.slack.posts.next().await.text(), why);
    story.finish().await;
}

#[tokio::test]
async fn what_is_pending_is_held_to_rules_that_were_tightened() {
    let mut story = Story::plan().section(LARGE).start([]).await;
    let (small, large) = (story.park(refunds_sum(1.0)).await, story.park(refunds_sum(501.0)).await);
    let denied = story.park(refunds_sum(5001.0)).await;
    story.model.will([says("Sorry.")]);
    story.reconfigure("[tools.refund]", &format!("[tools.refund]\n{RULES}")).await;

    story.api("dana").decide(&denied, "approve").await.problem(409);
    assert_eq!(story.approval(&denied).await["call"]["skipped"], "config_changed");
    let approval = story.api("dana").approve(&large).await["approval"].clone();
    assert_eq!(
        (&approval["reviews"], &approval["waiting_for"]),
        (&json!(["finance", "large"]), &json!([{ "person": "sam" }]))
    );
    // A rule that would now allow it takes no review away.
    assert_eq!(story.approval(&small).await["state"], "pending");
    story.finish().await;
}

#[tokio::test]
async fn a_conversation_and_a_user_can_each_have_only_so_much_pending() {
    let limits = "limits = { pending_per_conversation = 2, pending_per_user = 3 }";
    let story = Story::plan().set("agents.support", limits).start([]).await;
    story.park(refunds("1")).await;
    story.park(refunds("2")).await;
    assert_eq!(
        story.attempt("robin", refunds("3")).await["notices"][0],
        "This chat already has too many requests waiting for approval, so “refund” was not carried out. Wait for an answer, or send /cancel."
    );

    // From many sessions at once. Each is parked or refused on its first step, which is also its last.
    let hold = Hold::default();
    story.model.will((0..8).map(|_| refunds("4").held(&hold)));
    story.model.will((0..7).map(|_| says("Sorry.")));
    let shop = story.api("shop");
    let send = |session: usize| {
        shop.post(
            "/v1/agents/support/messages",
            json!({ "session": session.to_string(), "user": "robin", "text": "go" }),
        )
    };
    let (runs, ()) = tokio::join!(join_all((0..8).map(send)), story.model.release_once_asked(&hold, 4 + 8));
    let refusals = runs.into_iter().filter(|run| run.body.contains("You already have too many requests"));
    assert_eq!((refusals.count(), story.approvals().await.len()), (7, 3));
    story.finish().await;
}
