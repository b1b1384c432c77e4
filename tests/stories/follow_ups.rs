//! One approval for a call and those that follow it.

use crate::support::*;

const MAIL: &str = r#"
[follow_ups.confirmation]
kind = "http"
description = "Confirm it by mail."
method = "POST"
url = "${WORLD}/shop/mail"
body = { text = "We have refunded {{ $fromAI('amount') }} EUR." }"#;

fn plan() -> Plan {
    Story::plan().section(MAIL).set("tools.refund", "follow_ups = ['confirmation']")
}

#[tokio::test]
async fn a_follow_up_is_on_the_card_follows_an_edit_and_runs_after_the_first_call() {
    let story = plan().slack().start([]).await;
    let (id, card) = (story.park_refund().await, story.slack.posts.next().await);
    assert_has(between(&card.text(), "Then, if that succeeds", "asked by"), "We have refunded 49.5 EUR.");

    let refunding = story.shop.hold_next();
    story.model.will([says("Done.")]);
    let dana = story.api("dana");
    tokio::join!(dana.edit(&id, json!({ "amount": 20 })), async {
        refunding.reached().await;
        assert_eq!(story.shop.requests.take_all().len(), 1);
        refunding.release();
    });
    let mail = story.shop.requests.next().await;
    assert_eq!((mail.line.as_str(), mail.json()), ("POST /mail", json!({ "text": "We have refunded 20 EUR." })));
    story.slack.updated(&card, "confirmation: succeeded").await;
    assert_eq!(story.approvals().await.len(), 1);
    story.finish().await;
}

#[tokio::test]
async fn nothing_follows_a_call_that_is_rejected_has_failed_or_is_unknown_until_it_is_known_to_have_happened() {
    let story = plan().start([]).await;
    story.reject(&story.park(refunds("1")).await, "No").await;
    let mut call = String::new();
    for (order, status) in [("2", 400), ("3", 502)] {
        let id = story.park(refunds(order)).await;
        story.shop.replies.push(Reply::With(status, String::new()));
        story.model.will([says("Sorry.")]);
        call = text(&story.api("dana").decide(&id, "approve").await.ok()["approval"]["call"]["id"]);
        story.settle().await;
        assert_eq!(story.shop.requests.take_all().len(), 1);
    }
    story.api("dana").post(&format!("/v1/calls/{call}/resolution"), json!({ "resolution": "happened" })).await.ok();
    assert_eq!(story.shop.requests.next().await.line, "POST /mail");
    story.finish().await;
}

#[tokio::test]
async fn killed_during_a_follow_up_neither_call_is_sent_again() {
    let mut story = plan().killable().start([]).await;
    let id = story.park_refund().await;
    story.shop.replies.push(Reply::With(200, "{}".into()));
    let mailing = story.shop.hold_next();
    story.model.will([says("Done.")]);
    story.api("dana").decide(&id, "approve").await.ok();
    mailing.reached().await;

    story.crash().await;
    story.settle().await;
    assert_eq!(story.shop.requests.take_all().len(), 2);
    assert_eq!(story.approval(&id).await["call"]["state"], "succeeded");
    for (person, count) in [("admin", 1), ("dana", 1), ("sam", 0)] {
        let unknown = story.api(person).get("/v1/calls/unknown").await.ok()["items"].take();
        assert_eq!((items(&unknown).len(), unknown.to_string().contains("confirmation")), (count, count > 0));
    }
    story.finish().await;
}

#[tokio::test]
async fn check_lists_what_a_changed_follow_up_would_cancel_and_cancels_nothing_itself() {
    let mut story = plan().start([]).await;
    let id = story.park_refund().await;
    assert_lacks(&story.command(&["check"]).await.stdout, "Would cancel");

    story.edit_config("/shop/mail", "/shop/sms");
    assert_has(&story.command(&["check"]).await.stdout, &format!("Would cancel {id}, refund (order_id: 1042"));
    let report: Value = story.command(&["check", "--json"]).await.stdout.parse().unwrap();
    assert_eq!(report["would_cancel"][0]["id"], id);
    assert_eq!(story.approval(&id).await["state"], "pending");

    story.model.will([says("Cancelled.")]);
    story.restart().await;
    eventually("it is cancelled", async || (story.approval(&id).await["state"] == "cancelled").then_some(())).await;
    story.finish().await;
}

#[tokio::test]
async fn a_reviewer_retries_a_failed_follow_up_without_repeating_the_first_call() {
    let story = plan().slack().start([]).await;
    let (id, card) = (story.park_refund().await, story.slack.posts.next().await);
    [200, 429].into_iter().for_each(|status| story.shop.replies.push(Reply::With(status, "{}".into())));
    story.model.will([says("Done.")]);
    story.api("dana").decide(&id, "approve").await.ok();
    let alert = story.slack.posts.next().await.text();
    assert_has(&alert, "confirmation was approved, but failed.");
    assert_has(&alert, &id);
    assert_eq!(story.shop.requests.take_all().len(), 2);

    let mut lee = story.signed_in("lee").await;
    let retry = format!("/calls/{}", between(&lee.open(&format!("/approvals/{id}")).await, "action=\"/calls/", "\""));
    let wish = [("resolution", "run_again"), ("attempts", "1")];
    assert_eq!(story.signed_in("sam").await.submit(&retry, &wish).await.status, 403);
    assert_eq!(lee.submit(&retry, &wish).await.status, 303);
    assert_eq!(story.shop.requests.next().await.line, "POST /mail");
    story.slack.updated(&card, "confirmation: succeeded").await;
    story.finish().await;
}
