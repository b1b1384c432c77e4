//! A reviewer's reason for a rejection: the model gets it, and the user only if the review says so.

use crate::support::*;

const REASON: &str = "This account looks like \"fraud\".\nBlock it.";

#[tokio::test]
async fn a_reason_from_slacks_form_reaches_the_model_and_cannot_be_parroted() {
    let script =
        [refunds("1042"), says(&format!("Sorry: {}!", REASON.trim_end_matches('.').to_lowercase())), says(REASON)];
    let story = Story::plan().telegram().slack().start(script).await;
    story.telegram.says(ROBIN, "please refund order 1042").await;
    let card = story.slack.posts.next().await;

    story.click(&card, "U0SAM", "Reject").await;
    assert_eq!(story.slack.ephemerals.next().await.text(), "You are not a reviewer for this request.");
    story.click(&card, "U0DANA", "Reject").await;
    let form = story.slack.forms.next().await;
    assert_has(&form.0.to_string(), "The user is not.");
    assert_eq!(story.approval(&card.approval()).await["state"], "pending");
    Slack::click_by_http(&story.url, &form.submit("U0DANA", REASON)).await;
    story.settle().await;
    assert_has(&story.model.last_result(), REASON);

    story.telegram.says(ROBIN, "why?").await;
    story.settle().await;
    let told = Vec::from_iter(story.telegram.messages.take_all().iter().map(|message| text(&message["text"])));
    assert_eq!(told[1..], ["“refund” was rejected by a reviewer. It was not carried out.", "Sorry: […]!", "[…]."]);
    story.finish().await;
}

#[tokio::test]
async fn a_review_can_share_the_reason_and_the_form_works_over_the_socket() {
    let plan = Story::plan().slack().set("reviews.finance", "share_reason = true");
    let story = plan.set("channels.slack", &format!("app_token = '{SLACK_APP_TOKEN}'")).start([]).await;
    let id = story.park_refund().await;
    story.slack.send_by_socket(&story.slack.posts.next().await.click("U0DANA", "Reject")).await;
    story.model.will([says(REASON)]);
    story.slack.send_by_socket(&story.slack.forms.next().await.submit("U0DANA", REASON)).await;
    story.settle().await;
    let run = story.run_of(&id).await;
    assert_eq!(run["output"], REASON);
    assert!(text(&run["notices"][0]).ends_with(&format!("It was not carried out. The reviewer wrote: {REASON}")));
    story.finish().await;
}

#[tokio::test]
async fn a_rejection_counts_even_if_the_form_cannot_be_opened() {
    let story = Story::plan().slack().start([]).await;
    let id = story.park_refund().await;
    let card = story.slack.posts.next().await;
    story.settle().await;
    *story.slack.outage.lock().unwrap() = Some(Outage::Error("expired_trigger_id"));
    story.model.will([says("Sorry.")]);
    story.click(&card, "U0DANA", "Reject").await;
    assert_eq!(story.approval(&id).await["state"], "rejected");
    story.finish().await;
}

#[tokio::test]
async fn a_form_that_is_submitted_too_late_changes_nothing() {
    let story = Story::plan().slack().start([]).await;
    let id = story.park_refund().await;
    story.click(&story.slack.posts.next().await, "U0DANA", "Reject").await;
    story.model.will([says("Done.")]);
    story.api("lee").decide(&id, "approve").await.ok();
    Slack::click_by_http(&story.url, &story.slack.forms.next().await.submit("U0DANA", REASON)).await;
    assert_has(&story.slack.ephemerals.next().await.text(), "already ended. Approved by lee (api).");
    story.shop.requests.next().await;
    story.finish().await;
}
