//! `unique_by`: one business action at a time, whoever asks and wherever.

use crate::support::*;

fn plan() -> Plan {
    Story::plan().set("tools.refund", "unique_by = ['order_id']")
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn asked_for_on_two_channels_at_once_a_refund_gets_one_card_and_both_hear_the_outcome() {
    let together = Hold::default();
    let script = [refunds("1042").held(&together), refunds("1042").held(&together), says("Noted."), says("Noted.")];
    let story = plan().telegram().slack().customers().start(script).await;
    story.link(ROBIN, "c-17").await;
    let shop = story.api("shop");
    tokio::join!(
        story.telegram.says(ROBIN, "refund 1042"),
        shop.send("c-17", "refund 1042"),
        story.model.release_once_asked(&together, 2)
    );
    story.settle().await;
    assert_eq!(story.approvals().await.len(), 1);

    story.click(&story.slack.posts.next().await, "U0DANA", "Approve").await;
    story.settle().await;
    assert_eq!(story.shop.requests.next().await.json()["customer"], "c-17");
    assert!(story.telegram.messages.take_all().iter().any(|message| message["text"] == CARRIED_OUT));
    assert_has(&shop.get("/v1/agents/support/sessions/c-17").await.ok().to_string(), CARRIED_OUT);
    story.finish().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn of_racing_calls_that_a_rule_allows_one_is_sent() {
    let (together, users) = (Hold::default(), 8);
    let plan = plan()
        .set("tools.refund", "unique_for = '30d'\nrules = [{ when = '$tool.parameters.amount < 50', then = 'allow' }]");
    let story = plan.start(vec![refunds("1042").held(&together); users]).await;
    story.model.will(vec![says("Noted."); users]);
    let asking = (0..users).map(async |user| story.api("shop").send(&format!("user-{user}"), "refund 1042").await);
    tokio::join!(futures_util::future::join_all(asking), story.model.release_once_asked(&together, users));
    story.shop.requests.next().await;
    assert!(story.approvals().await.is_empty());

    story.pass(Duration::from_secs(31 * 24 * 60 * 60)).await;
    assert_eq!(story.attempt("robin", refunds("1042")).await["status"], "waiting");
    story.finish().await;
}

#[tokio::test]
async fn another_sum_spelling_or_person_is_refused_while_one_is_pending() {
    let story = plan().start([]).await;
    story.park(refunds("A-1042")).await;
    story.park(refunds("77")).await;
    let other_sum = calls("refund", json!({ "order_id": "A-1042", "amount": 5 }));
    for (user, call) in
        [("robin", other_sum), ("kim", refunds("A-1042")), ("kim", refunds(" a-1042 ")), ("kim", refunds("077.0"))]
    {
        let run = story.attempt(user, call).await;
        assert_has(&text(&run["notices"][0]), "Another request for this is already under way");
    }
    let other_order = approval_of(&story.attempt("kim", refunds("A-1043")).await);
    story.api("dana").edit(&other_order, json!({ "order_id": "A-1042" })).await.problem(422);
    assert_eq!(story.approvals().await.len(), 3);
    story.finish().await;
}

#[tokio::test]
async fn a_card_shows_earlier_calls_for_the_same_action() {
    let story = plan().slack().start([]).await;
    let first = story.park(refunds_sum(10.0)).await;
    story.model.will([says("Done.")]);
    story.api("dana").decide(&first, "approve").await.ok();
    story.shop.requests.next().await;
    assert_lacks(&story.slack.posts.next().await.text(), "same action");

    story.attempt("kim", refunds_sum(20.0)).await;
    let card = story.slack.posts.next().await.text();
    assert_has(&card, "same action: succeeded at ");
    assert_has(between(&card, "same action", "\n"), "amount: 10");
    story.finish().await;
}

#[tokio::test]
async fn an_unknown_outcome_blocks_the_action_and_a_failed_call_is_not_retried_once_overtaken() {
    let story = plan().start([]).await;
    let first = story.park_refund().await;
    story.shop.replies.push(Reply::With(502, String::new()));
    story.model.will([says("Not sure.")]);
    let call = text(&story.api("dana").decide(&first, "approve").await.ok()["approval"]["call"]["id"]);
    assert_eq!(story.attempt("kim", refunds("1042")).await["status"], "completed");

    let (dana, path) = (story.api("dana"), format!("/v1/calls/{call}/resolution"));
    dana.post(&path, json!({ "resolution": "did_not_happen" })).await.ok();
    approval_of(&story.attempt("alex", refunds("1042")).await);
    assert_has(&dana.post(&path, json!({ "resolution": "run_again" })).await.problem(409), "same action");
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn someone_whom_a_rule_denies_does_not_learn_of_anothers_request() {
    let story =
        plan().set("tools.refund", "rules = [{ when = \"$user.id != 'shop:robin'\", then = 'deny' }]").start([]).await;
    story.park_refund().await;
    assert_has(&text(&story.attempt("kim", refunds("1042")).await["notices"][0]), "is not allowed");
    story.finish().await;
}
