//! The user takes a pending request back.

use crate::support::*;

const WITHDRAWN: &str = "The request for “refund” was withdrawn. It was not carried out.";

#[tokio::test]
async fn cancel_withdraws_the_users_own_requests_and_keeps_the_history() {
    let story = Story::plan().start([]).await;
    let (own, shop) = ([story.park(refunds("1")).await, story.park(refunds("2")).await], story.api("shop"));
    story.model.will([refunds("3")]);
    let in_same_chat = json!({ "session": "robin", "user": "alex", "text": "and mine" });
    let others = approval_of(&shop.post("/v1/agents/support/messages", in_same_chat).await.ok());

    assert_eq!(
        shop.send("robin", "/cancel").await["output"],
        "Done. I have withdrawn what you had waiting for approval in this chat."
    );
    assert_eq!(shop.send("robin", "/Cancel").await["output"], "You have nothing waiting for approval in this chat.");
    for id in &own {
        assert_eq!(story.audit(id).await, ["requested", "cancelled by requester", "call_skipped"]);
        story.api("dana").decide(id, "approve").await.problem(409);
    }
    story.model.will([says("It was withdrawn.")]);
    shop.send("robin", "well?").await;
    assert_has(&story.model.last_request().transcript(), "CANCELLED: the user withdrew the request.");

    let withdrawal = format!("/v1/approvals/{others}/withdrawal");
    story.api("dana").post(&withdrawal, json!({})).await.problem(403);
    assert_eq!(shop.post(&withdrawal, json!({})).await.ok()["state"], "cancelled");
    shop.post(&withdrawal, json!({})).await.problem(409);
    story.finish().await;
}

#[tokio::test]
async fn on_telegram_the_button_works_for_the_requester_alone() {
    let story = Story::plan().telegram().slack().start([refunds("1042")]).await;
    story.telegram.says(ROBIN, "please refund order 1042").await;
    let (notice, card) = (story.telegram.messages.next().await, story.slack.posts.next().await);
    assert_eq!(story.telegram.presses(ROBIN + 1, &notice, "Withdraw the request").await, "There is no such request.");
    assert_eq!(story.telegram.presses(ROBIN, &notice, "Withdraw the request").await, "");
    assert_eq!(story.telegram.next_text().await, WITHDRAWN);
    assert!(buttons(&story.telegram.edited(&notice, "").await).is_empty());
    story.slack.updated(&card, "it was withdrawn").await;
    story.finish().await;
}

#[tokio::test]
async fn so_does_the_one_in_the_web_chat() {
    let story = Story::plan().start([refunds("1042")]).await;
    let mut customer = story.visitor();
    customer.says("please refund order 1042").await;
    customer.sees("Withdraw the request").await;
    let id = text(&story.approvals().await[0]["id"]);
    assert_eq!(story.visitor().presses_for(&id, json!({ "button": "withdraw" })).await.status, 404);
    assert_eq!(customer.presses("withdraw").await.status, 204);
    assert_lacks(&customer.sees(WITHDRAWN).await, "<button");
    story.finish().await;
}

#[tokio::test]
async fn the_agent_can_withdraw_what_its_own_user_has_pending() {
    let story = Story::plan().start([]).await;
    let id = story.park_refund().await;
    assert_lacks(&story.model.last_request().raw["tools"].to_string(), "withdraw_request");
    let call = text(&story.approval(&id).await["call"]["id"]);

    for (user, told) in [("alex", "no such request"), ("robin", "It has been withdrawn"), ("robin", "too late")] {
        story.attempt(user, calls("withdraw_request", json!({ "request": call }))).await;
        assert_has(&story.model.last_result(), told);
    }
    let while_pending = &story.model.requests()[3];
    assert_has(&while_pending.raw["tools"].to_string(), "withdraw_request");
    assert_has(&while_pending.transcript(), &call);
    assert_eq!(story.run_of(&id).await["notices"], json!([WITHDRAWN]));
    story.finish().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn of_a_withdrawal_and_an_approval_one_wins_and_the_other_is_told() {
    let story = Story::plan().start([]).await;
    let (shop, dana) = (story.api("shop"), story.api("dana"));
    for order in 0..6 {
        let id = story.park(refunds(&order.to_string())).await;
        story.model.will([says("Done.")]);
        let path = format!("/v1/approvals/{id}/withdrawal");
        let (withdrawal, vote) = tokio::join!(shop.post(&path, json!({})), dana.decide(&id, "approve"));
        story.settle().await;
        let outcome =
            (withdrawal.status, vote.status, story.shop.requests.take_all().len(), story.model.script.take_all().len());
        assert!(matches!(outcome, (200, 409, 0, 1) | (409, 200, 1, 0)), "{outcome:?}");
    }
    story.finish().await;
}
