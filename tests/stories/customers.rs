//! Knowing which of the shop's customers is behind a Telegram account.

use crate::support::*;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::Method;

const SPENT: &str = "That link has expired or has been used. Get a new one here: https://shop.example.com/link";

/// As a shop makes it from the docs, without the API.
fn start_message(customer: &str, expires_at: jiff::Timestamp, secret: &str) -> String {
    let signed = format!("{customer}-{:x}", expires_at.as_second());
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(&signed);
    format!("/start {signed}-{}", &hex::encode(mac.finalize().into_bytes())[..20])
}

#[tokio::test]
async fn an_unlinked_user_is_told_how_to_link_and_is_then_known_until_they_unlink() {
    let story = Story::plan().telegram().customers().start([]).await;
    let is_turned_away = async || {
        story.model.will([refunds("1042"), says("Please link.")]);
        story.telegram.says(ROBIN, "refund 1042").await;
        assert_has(&story.telegram.next_text().await, "and then ask again: https://shop.example.com/link");
        assert_eq!(story.telegram.next_text().await, "Please link.");
    };
    is_turned_away().await;
    assert!(story.approvals().await.is_empty());

    story.link(ROBIN, "c-17").await;
    story.model.will([refunds("1042")]);
    story.telegram.says(ROBIN, "my secret refund").await;
    assert_eq!(story.telegram.next_text().await, WAITING);
    assert_eq!(story.approvals().await[0]["tool"]["fixed"]["customer"], "c-17");

    story.telegram.says(ROBIN, "/unlink").await;
    assert_has(&story.telegram.next_text().await, "was withdrawn");
    assert_has(&story.telegram.next_text().await, "no longer linked");
    assert_eq!(story.approvals().await[0]["state"], "cancelled");
    is_turned_away().await;
    assert_lacks(&story.model.last_request().transcript(), "secret");
    story.finish().await;
}

#[tokio::test]
async fn a_link_works_once_in_time_and_only_with_its_signature() {
    let story = Story::plan().telegram().customers().start([]).await;
    let (telegram, soon) = (&story.telegram, story.clock.now() + A_WHILE);
    let [own, late] = ["c-17", "c-18"].map(|customer| start_message(customer, soon, LINK_SECRET));
    for forged in [start_message("c-17", soon, "a guess"), own.replace("c-17", "c-19")] {
        telegram.says(ROBIN, &forged).await;
        assert_has(&telegram.next_text().await, "That link is not valid.");
    }

    // The same link with its hexadecimal in capitals is not a second one.
    let respelled = format!("/start c-17{}", own["/start c-17".len()..].to_uppercase());
    tokio::join!(telegram.says(1, &own), telegram.says(2, &respelled));
    let mut answers = [telegram.next_text().await, telegram.next_text().await];
    answers.sort();
    assert_eq!(answers[0], SPENT);
    assert_has(&answers[1], "now linked to the customer account c-17");

    story.pass(A_WHILE).await;
    telegram.says(ROBIN, &late).await;
    assert_eq!(telegram.next_text().await, SPENT);
    story.finish().await;
}

#[tokio::test]
async fn only_the_shop_makes_and_revokes_links() {
    let story = Story::plan().telegram().customers().start([]).await;
    story.api("admin").post("/v1/customers/c-17/links", json!({})).await.problem(403);
    assert_has(&story.api("shop").post("/v1/customers/a@b/links", json!({})).await.problem(422), "up to 34");
    assert!(story.start_message(&"c".repeat(34)).await.len() <= "/start ".len() + 64);

    story.link(ROBIN, "c-17").await;
    let revoked = Answer::to(story.api("shop").request(Method::DELETE, "/v1/customers/c-17/links")).await;
    assert_eq!(revoked.ok(), json!({ "unlinked": 1 }));
    story.telegram.says(ROBIN, "/unlink").await;
    assert_has(&story.telegram.next_text().await, "not linked");
    story.finish().await;
}

#[tokio::test]
async fn a_tool_for_verified_users_refuses_an_anonymous_visitor() {
    let look = || calls("find_order", json!({ "order_id": "1042" }));
    let story = Story::plan().set("tools.find_order", "require_verified = true").start([look(), says("No.")]).await;
    let mut visitor = story.visitor();
    visitor.says("show 1042").await;
    assert_has(&visitor.sees("No.").await, "needs to know who you are");
    story.shop.requests.assert_empty("the tool ran");

    story.attempt("robin", look()).await;
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn a_revoked_account_cannot_act_as_the_customer_by_a_message_in_flight_or_an_old_button() {
    let thinking = Hold::default();
    let script = [refunds("1041"), says("Sorry."), refunds("1042").held(&thinking), says("Please link.")];
    let story = Story::plan().telegram().customers().start(script).await;
    story.link(ROBIN, "c-17").await;
    story.telegram.says(ROBIN, "refund 1041").await;
    assert_eq!(story.telegram.next_text().await, WAITING);
    story.pass(PAST_THE_DEADLINE).await;
    let timed_out = story.telegram.messages.take_all().remove(0);

    story.telegram.says(ROBIN, "refund 1042").await;
    thinking.reached().await;
    Answer::to(story.api("shop").request(Method::DELETE, "/v1/customers/c-17/links")).await.ok();
    thinking.release();
    assert_has(&story.telegram.next_text().await, "needs to know who you are");
    assert_eq!(story.telegram.next_text().await, "Please link.");
    assert_has(&story.telegram.presses(ROBIN, &timed_out, "Ask again").await, "linked or unlinked since");
    assert_eq!(story.approvals().await.len(), 1);
    story.finish().await;
}
