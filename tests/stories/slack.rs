//! Slack: delivery, outages and Socket Mode.

use crate::support::*;

#[tokio::test]
async fn when_slack_fails_the_approval_stays_pending_and_the_card_comes_later() {
    let outages = [
        (Outage::Down, "Slack answered HTTP 503"),
        (Outage::Error("not_in_channel"), "invite the bot to that channel"),
    ];
    for (outage, explanation) in outages {
        let story = Story::plan().slack().email().start([]).await;
        *story.slack.outage.lock().unwrap() = Some(outage);
        let id = story.park_refund().await;
        story.smtp.next_for("dana").await;
        story.pass(A_WHILE).await;
        let alert = story.smtp.next_for("dana").await.text;
        assert_has(&alert, "Messages are not arriving (slack to C0FINANCE).");
        assert_has(&alert, explanation);

        let mut dana = story.signed_in("dana").await;
        for page in ["/attention".into(), format!("/approvals/{id}")] {
            assert_has(&dana.open(&page).await, explanation);
        }
        assert_eq!(story.approval(&id).await["state"], "pending");

        *story.slack.outage.lock().unwrap() = None;
        story.pass(A_WHILE).await;
        assert_eq!(story.slack.posts.next().await.approval(), id);
        assert_lacks(&dana.open("/attention").await, explanation);
        let page = dana.open(&format!("/approvals/{id}")).await;
        assert_eq!((page.matches("Delivery failed").count(), page.matches("Card delivered").count()), (1, 2));
        story.finish().await;
    }
}

#[tokio::test]
async fn retry_after_is_respected() {
    let story = Story::plan().slack().start([]).await;
    *story.slack.outage.lock().unwrap() = Some(Outage::RateLimited { seconds: 600 });
    story.park_refund().await;
    story.settle().await;
    *story.slack.outage.lock().unwrap() = None;

    story.pass(Duration::from_secs(500)).await;
    story.slack.posts.assert_empty("Slack was called too early");
    story.pass(Duration::from_secs(100)).await;
    story.slack.posts.next().await;
    story.finish().await;
}

#[tokio::test]
async fn a_decision_made_while_the_card_is_being_posted_still_reaches_it() {
    let story = Story::plan().slack().start([]).await;
    let posting = Hold::default();
    story.slack.holds.push(posting.clone());
    let id = story.park_refund().await;
    posting.reached().await;

    story.model.will([says("Sorry.")]);
    story.api("lee").decide(&id, "reject").await.ok();
    posting.release();
    story.slack.updated(&story.slack.posts.next().await, "Rejected by lee (api).").await;
    story.finish().await;
}

#[tokio::test]
async fn without_a_channel_each_reviewer_gets_a_card_of_their_own() {
    let story = Story::plan().slack().edit(", to = 'C0FINANCE'", "").start([]).await;
    story.park_refund().await;
    let dana = story.slack.posts.next_where(|card| card.0["channel"] == "D0DANA").await;
    let lee = story.slack.posts.next_where(|card| card.0["channel"] == "D0LEE").await;

    story.model.will([says("Sorry.")]);
    story.reject_on_slack(&lee, "U0LEE", "").await;
    for card in [dana, lee] {
        story.slack.updated(&card, "Rejected by lee (slack).").await;
    }
    story.finish().await;
}

#[tokio::test]
async fn socket_mode_takes_clicks_and_survives_a_refresh() {
    let signing = format!("signing_secret = '{SLACK_SIGNING_SECRET}'");
    let story = Story::plan().slack().edit(&signing, &format!("app_token = '{SLACK_APP_TOKEN}'")).start([]).await;
    let id = story.park_refund().await;
    let card = story.slack.posts.next().await;

    // Without a signing secret, no request by HTTP can be genuine.
    Slack::post_click(&story.url, &card.click("U0DANA", "Approve"), "", 0).await.problem(401);
    story.slack.send_by_socket(&card.click("U0SAM", "Open the review page")).await;
    story.slack.refresh_socket().await;
    story.slack.refresh_socket().await;

    story.model.will([says("Done.")]);
    story.slack.send_by_socket(&card.click("U0DANA", "Approve")).await;
    // It is stored by the time that it is acknowledged.
    assert_eq!(story.approval(&id).await["votes"][0]["by"], "dana");
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn a_reviewer_from_another_workspace_can_be_named() {
    let story = Story::plan().slack().edit("U0LEE", "T0OTHER/U0LEE").start([]).await;
    let id = story.park_refund().await;
    story.model.will([says("Sorry.")]);
    story.reject_on_slack(&story.slack.posts.next().await, "T0OTHER/U0LEE", "").await;
    assert_eq!(story.approval(&id).await["votes"][0]["by"], "lee");
    story.finish().await;
}

#[tokio::test]
async fn a_wrong_token_is_reported_while_the_other_channels_go_on() {
    let plan = Story::plan()
        .telegram()
        .slack()
        .email()
        .edit(SLACK_BOT_TOKEN, "xoxb-mistyped")
        .edit(TELEGRAM_TOKEN, "1:mistyped");
    let story = plan.killable().start([]).await;
    story.park_refund().await;
    story.smtp.next_for("dana").await;

    let mut admin = story.signed_in("admin").await;
    for report in [
        "The channel slack is not working: Slack refused `bot_token`",
        "The channel bot is not working: Telegram refused `token`",
    ] {
        eventually("it is logged", async || story.process().log().contains(report).then_some(())).await;
        assert_has(&admin.reads("/attention").await, &report.replace(':', ".").replace('`', ""));
    }
    assert_lacks(&story.process().log(), "mistyped");
    story.finish().await;
}
