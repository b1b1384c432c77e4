//! What needs a person after the decision, and who hears of it.

use crate::support::*;

async fn fail_a_refund(story: &Story, status: u16) -> (String, String) {
    let id = story.park_refund().await;
    story.shop.replies.push(Reply::With(status, "The card has expired".into()));
    story.model.will([says("Sorry.")]);
    let call = text(&story.api("dana").decide(&id, "approve").await.ok()["approval"]["call"]["id"]);
    (id, call)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_failure_is_on_the_card_alerts_the_channel_and_the_admins_and_is_retried_once() {
    let story = Story::plan().slack().set("people.admin", "slack = 'U0ADMIN'").start([]).await;
    let (id, call) = fail_a_refund(&story, 402).await;
    story.settle().await;
    let card = story.slack.posts.next().await;
    story.slack.updated(&card, "The card has expired").await;
    for place in ["C0FINANCE", "D0ADMIN"] {
        let alert = story.slack.posts.next_where(|post| post.0["channel"] == place).await;
        assert_has(&alert.text(), "refund was approved, but failed.");
    }
    assert_has(&story.signed_in("lee").await.open(&format!("/approvals/{id}")).await, "Run it again");

    let retry = async |by| {
        let wish = json!({ "resolution": "run_again", "attempts": 1 });
        story.api(by).post(&format!("/v1/calls/{call}/resolution"), wish).await.status
    };
    assert_eq!(retry("sam").await, 403);
    tokio::join!(retry("dana"), retry("lee"));
    story.slack.updated(&card, "R-77").await;
    let (first, second) = (story.shop.requests.next().await, story.shop.requests.next().await);
    assert_eq!((&first.body, &first.headers["idempotency-key"]), (&second.body, &second.headers["idempotency-key"]));
    story.finish().await;
}

#[tokio::test]
async fn alerts_go_only_where_the_config_says() {
    for (status, said) in [(402, "but failed"), (502, "is unknown")] {
        let plan = Story::plan().slack().section("[alerts]\nnotify = [{ channel = 'slack', to = 'C0OPS' }]");
        let story = plan.set("people.admin", "slack = 'U0ADMIN'").start([]).await;
        fail_a_refund(&story, status).await;
        story.shop.requests.next().await;
        assert_has(&story.slack.posts.next_where(|post| post.0["channel"] == "C0OPS").await.text(), said);
        story.settle().await;
        story.slack.posts.take_all().iter().for_each(|post| assert_has(&post.text(), "wants to use refund"));
        story.finish().await;
    }
}

#[tokio::test]
async fn a_failed_call_is_not_retried_once_the_user_has_asked_for_it_again() {
    let story = Story::plan().start([]).await;
    let (_, call) = fail_a_refund(&story, 402).await;
    story.park_refund().await;
    let retry =
        story.api("dana").post(&format!("/v1/calls/{call}/resolution"), json!({ "resolution": "run_again" })).await;
    assert_has(&retry.problem(409), "is not sent again");
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn of_two_failures_of_one_request_only_one_can_be_made_good() {
    let story = Story::plan().start([]).await;
    let calls = [fail_a_refund(&story, 402).await.1, fail_a_refund(&story, 402).await.1];
    for (call, status) in calls.iter().zip([200, 409]) {
        let retry =
            story.api("dana").post(&format!("/v1/calls/{call}/resolution"), json!({ "resolution": "run_again" })).await;
        assert_eq!(retry.status, status);
        story.settle().await;
    }
    assert_eq!(story.shop.requests.take_all().len(), 3);
    story.finish().await;
}
