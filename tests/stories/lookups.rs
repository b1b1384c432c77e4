//! Facts come from their source, before a call is judged and again before it is sent.

use crate::support::*;

const LOOKUP: &str = r#"
[lookups.order]
kind = "http"
url = "${WORLD}/shop/orders/{{ $fromAI('order_id') }}"
query = { customer = "{{ $user.id }}" }
show = ["total", "refunded"]"#;
const RULES: &str = r#"lookups = ["order"]
rules = [
  { when = "$tool.parameters.amount > order.total - order.refunded", then = "deny", because = "More than is left." },
  { when = "$tool.parameters.amount < 5", then = "allow" },
]"#;

fn plan() -> Plan {
    Story::plan()
        .section(LOOKUP)
        .set("tools.refund", RULES)
        .set("tools.refund.body", "receipt_to = '{{ order.email }}'")
}

fn order(refunded: f64, email: &str) -> Reply {
    Reply::With(200, json!({ "total": 49.5, "refunded": refunded, "email": email, "note": "private" }).to_string())
}

fn untouched() -> Reply {
    order(0.0, "robin@example.com")
}

/// The methods of the requests that the shop has had since the last look.
fn methods(story: &Story) -> Vec<String> {
    story.shop.requests.take_all().iter().map(|request| between(&request.line, "", " ").into()).collect()
}

#[tokio::test]
async fn facts_feed_the_rules_the_values_and_the_card() {
    let story = plan().slack().start([]).await;
    story.shop.replies.push(untouched());
    let id = story.park_refund().await;
    assert_eq!(story.shop.requests.next().await.line, "GET /orders/1042?customer=shop%3Arobin");
    let card = story.slack.posts.next().await.text();
    assert_has(&card, "receipt_to: robin@example.com");
    assert_has(&card, "Looked up at the source\norder.total: 49.5\norder.refunded: 0");
    assert_lacks(&card, "private");

    story.shop.replies.push(untouched());
    story.model.will([says("Done.")]);
    story.api("dana").decide(&id, "approve").await.ok();
    assert_has(&story.shop.requests.next().await.line, "GET /orders/1042");
    assert_eq!(story.shop.requests.next().await.json()["receipt_to"], "robin@example.com");
    story.finish().await;
}

#[tokio::test]
async fn what_the_facts_do_not_support_reaches_no_reviewer_and_is_never_allowed() {
    let text = |status, body: &str| Reply::With(status, body.into());
    let cases = [
        (order(49.0, "a@example.com"), "DENIED: a rule forbids a call with these values, with the reason \"More than"),
        (text(404, ""), "DENIED: no such `order` was found"),
        (text(200, "[]"), "DENIED: no such `order` was found"),
        (text(403, "internal detail"), "FAILED: the facts that it needs could not be looked up"),
        (text(200, "<html>"), "FAILED: the facts"),
        (text(200, r#"[{"total": 9}, {"total": 99}]"#), "FAILED: the facts"),
    ];
    let story = plan().start([]).await;
    for (user, (reply, told)) in cases.into_iter().enumerate() {
        story.shop.replies.push(reply);
        story.attempt(&format!("user-{user}"), refunds_sum(1.0)).await;
        assert_has(&story.model.last_result(), told);
        assert_lacks(&story.model.last_result(), "internal detail");
        assert_eq!(methods(&story), ["GET"]);
    }
    assert!(story.approvals().await.is_empty());
    story.finish().await;
}

#[tokio::test]
async fn a_fact_that_a_rule_needs_and_does_not_get_allows_nothing() {
    let story = plan().start([]).await;
    story.shop.replies.push(Reply::With(200, r#"{"email": "a@example.com", "total": 49.5}"#.into()));
    assert_eq!(story.attempt("robin", refunds_sum(1.0)).await["status"], "waiting");
    assert_eq!(methods(&story), ["GET"]);
    story.finish().await;
}

#[tokio::test]
async fn an_approved_call_is_not_sent_if_the_order_changed_while_it_waited() {
    let with_new_field = json!({ "total": 49.5, "refunded": 0.0, "email": "robin@example.com", "disputed": true });
    for change in [
        Reply::With(200, with_new_field.to_string()),
        order(49.5, "robin@example.com"),
        order(1.0, "robin@example.com"),
        order(0.0, "new@example.com"),
        Reply::With(404, String::new()),
    ] {
        let story = plan().edit(r#""refunded"]"#, r#""refunded", "disputed"]"#).slack().start([]).await;
        story.shop.replies.push(untouched());
        let (id, card) = (story.park(refunds_sum(10.0)).await, story.slack.posts.next().await);

        story.shop.replies.push(change);
        story.model.will([says("Sorry.")]);
        let decided = story.api("dana").decide(&id, "approve").await.ok();
        assert_eq!(decided["approval"]["state"], "approved");
        assert_eq!(decided["approval"]["call"]["skipped"], "facts_changed");
        assert_has(&text(&decided["run"]["notices"][0]), "the facts that it depended on have changed");
        assert_eq!(methods(&story), ["GET", "GET"]);
        story.slack.updated(&card, "The facts changed before it could be sent. Nothing ran.").await;
        assert_has(&story.slack.posts.next().await.text(), "refund was approved, but has not run.");
        story.finish().await;
    }
}

#[tokio::test]
async fn if_the_second_look_fails_nothing_is_sent_until_a_person_retries() {
    let story = plan().start([]).await;
    story.shop.replies.push(untouched());
    let id = story.park_refund().await;
    story.shop.replies.push(Reply::With(403, String::new()));
    story.model.will([says("Sorry.")]);
    let call = story.api("dana").decide(&id, "approve").await.ok()["approval"]["call"].clone();
    assert_eq!((text(&call["state"]), methods(&story)), ("failed".into(), vec!["GET".into(); 2]));

    story.shop.replies.push(untouched());
    let retry = story.command(&["resolve", &text(&call["id"]), "run_again", "--as", "dana"]).await;
    assert_eq!(retry.status, 0, "{}", retry.stderr);
    story.settle().await;
    assert_eq!(methods(&story), ["GET", "POST"]);
    story.finish().await;
}

#[tokio::test]
async fn an_edit_is_checked_against_fresh_facts() {
    let story = plan().start([]).await;
    story.shop.replies.push(untouched());
    let id = story.park(refunds_sum(10.0)).await;
    for (email, refusal) in
        [("robin@example.com", "More than is left."), ("thief@example.com", "no longer the one that was shown")]
    {
        (0..2).for_each(|_| story.shop.replies.push(order(0.0, email)));
        let amount = if email.starts_with("robin") { 60 } else { 9 };
        assert_has(&story.api("dana").edit(&id, json!({ "amount": amount })).await.problem(422), refusal);
    }
    assert!(!methods(&story).contains(&"POST".into()));
    story.finish().await;
}

#[tokio::test]
async fn an_agent_gets_fresh_facts_each_turn_and_answers_without_them_if_it_must() {
    let profile = "[lookups.profile]\nkind = 'http'\nurl = '${WORLD}/shop/crm/{{ $user.id }}'\nshow = ['tier']";
    let story = Story::plan().section(profile).set("agents.support", "lookups = ['profile']").start([]).await;
    let prompt_with = async |status, tier: &str| {
        story.shop.replies.push(Reply::With(status, json!({ "tier": tier, "score": "hidden" }).to_string()));
        story.model.will([says("Hello.")]);
        assert_eq!(story.api("shop").send("robin", "hi").await["output"], "Hello.");
        assert_eq!(story.shop.requests.next().await.line, "GET /crm/shop%3Arobin");
        story.model.last_request().system
    };
    assert_has(&prompt_with(200, "silver").await, r#"{"profile":{"tier":"silver"}}"#);
    assert_has(&prompt_with(200, "gold").await, r#"{"profile":{"tier":"gold"}}"#);
    assert_lacks(&prompt_with(403, "gold").await, "gold");
    story.finish().await;
}

#[tokio::test]
async fn a_mask_on_part_of_a_fact_hides_it_from_a_shared_card_even_if_misspelt() {
    for mask in ["order.bank.iban", "order.bnak"] {
        let plan =
            plan().edit(r#"show = ["total", "refunded"]"#, "").set("reviews.finance", &format!("mask = ['{mask}']"));
        let story = plan.slack().start([]).await;
        let order = json!({ "total": 49.5, "refunded": 0, "email": "a@example.com", "bank": { "iban": "DE02120300" } });
        story.shop.replies.push(Reply::With(200, order.to_string()));
        story.park_refund().await;
        assert_has(&story.slack.posts.next().await.text(), "order.bank: •••");
        story.shop.requests.next().await;
        story.finish().await;
    }
}

#[tokio::test]
async fn a_call_whose_action_is_a_fact_that_is_missing_is_refused() {
    let story = plan().set("tools.refund", "unique_by = ['order.idd']").start([]).await;
    story.shop.replies.push(untouched());
    story.attempt("robin", refunds("1042")).await;
    assert_has(&story.model.last_result(), "INVALID, so nothing ran: `unique_by` names order.idd");
    assert_eq!(methods(&story), ["GET"]);
    story.finish().await;
}
