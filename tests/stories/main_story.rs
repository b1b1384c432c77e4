//! A customer asks for a refund, and a reviewer decides.

use crate::support::*;
use insta::assert_snapshot;

#[tokio::test]
async fn asked_on_telegram_and_approved_on_slack_a_refund_runs_once() {
    let script =
        [calls("find_order", json!({ "order_id": "1042" })), refunds("1042"), says("Your refund is **on its way**.")];
    let story = Story::plan().telegram().slack().email().start(script).await;

    story.telegram.says(ROBIN, "please refund order 1042").await;
    assert_eq!(story.shop.requests.next().await.line, "GET /orders/1042?customer=telegram%3A1001");
    assert_eq!(story.telegram.next_text().await, WAITING);

    let (card, email) = (story.slack.posts.next().await, story.smtp.next_for("dana").await);
    let shown = card.text().replace(between(&card.text(), "POST ", "/shop"), "…");
    assert_snapshot!(shown.replace(between(&shown, "until ", " UTC"), "…"), @r#"
    support wants to use refund
    The AI wants to use refund with the following parameters:
    {
      "order_id": "1042",
      "amount": 49.5
    }
    From the model
    order_id: 1042
    amount: 49.5
    Set by the config
    customer: telegram:1001
    currency: EUR
    Request
    target: POST …/shop/refunds
    asked by: Robin (telegram:1001), anonymous
    Waiting for dana, lee until … UTC.
    "#);
    assert_eq!(card.buttons(), ["Approve", "Reject", "Ask the requester", "Open the review page"]);
    for line in card.text().lines() {
        assert_has(&email.text, line);
    }
    story.settle().await;
    story.shop.requests.assert_empty("something ran before the approval");

    story.click(&card, "U0DANA", "Approve").await;
    let refund = story.shop.requests.next().await;
    assert_eq!(refund.line, "POST /refunds");
    assert_eq!(refund.body, r#"{"order_id":"1042","amount":49.5,"customer":"telegram:1001","currency":"EUR"}"#);
    assert_eq!(story.telegram.next_text().await, CARRIED_OUT);
    assert_eq!(story.telegram.next_text().await, "Your refund is on its way.");

    let updated = story.slack.updated(&card, "Approved by dana (slack). The call succeeded.").await;
    assert_eq!(updated.buttons(), ["Open the review page"]);
    assert_has(&story.smtp.next_for("dana").await.text, "Approved by dana (slack).");

    story.click(&card, "U0LEE", "Approve").await;
    assert_eq!(
        story.slack.ephemerals.next().await.text(),
        "This request has already ended. Approved by dana (slack). The call succeeded."
    );
    assert_eq!(
        story.audit(&card.approval()).await,
        ["requested", "voted by dana", "approved by dana", "call_started", "call_succeeded", "vote_refused by lee"]
    );
    story.finish().await;
}

#[tokio::test]
async fn asked_on_the_web_and_approved_by_email_a_refund_runs_once() {
    let story = Story::plan().slack().email().start([refunds("1042"), says("Refunded.")]).await;
    let mut customer = story.visitor();

    customer.says("please refund order 1042").await;
    customer.sees("needs a person").await;
    let (card, email) = (story.slack.posts.next().await, story.smtp.next_for("dana").await);

    assert_eq!(story.visitor().press(&email.link(), "approve", "").await.status, 303);
    assert_eq!(story.shop.requests.next().await.json()["order_id"], "1042");
    assert_has(&customer.sees("Refunded.").await, CARRIED_OUT);
    story.slack.updated(&card, "Approved by dana (email).").await;
    assert_has(&story.smtp.next_for("dana").await.text, "Approved by dana (email).");
    story.finish().await;
}

#[tokio::test]
async fn the_starter_refunds_a_row_of_the_visitors_own() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(countersign(folder.path(), &["init"], "").await.status, 0);
    let server = Process::serve(folder.path()).await;
    assert_has(&server.welcome, &format!("{}/chat/support", server.url));
    assert_has(&server.welcome, "is scripted");
    let mut owner = Visitor::at(&server.url).sign_in(between(&server.welcome, "Sign in    ", "\n")).await;
    let (mut first, mut second) = (Visitor::at(&server.url), Visitor::at(&server.url));
    assert_has(&first.open("/chat/support").await, "This agent is scripted");

    first.says("please refund order 1042").await;
    first.sees("needs a person").await;
    let approval = format!("/approvals/apr_{}", between(&owner.open("/").await, "/approvals/apr_", "\""));
    owner.press(&approval, "approve", "").await;
    first.sees("<strong>49.50 EUR</strong> has been refunded on order 1042").await;

    first.says("show my orders").await;
    first.sees("Cast-iron teapot, 49.50 EUR (49.50 refunded)").await;
    second.says("show my orders").await;
    assert_lacks(&second.sees("Cast-iron teapot").await, "refunded");
    second.says("please refund order 2001").await;
    second.sees("I cannot find that order").await;

    let shop = Database::sqlite(&folder.path().join("data/shop.db"));
    assert_eq!(shop.texts("SELECT id || ' ' || refunded FROM orders WHERE refunded > 0").await, ["1042 49.5"]);
    server.stop().await;
}
