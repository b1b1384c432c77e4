//! Working hours, and asking again after a time-out.

use crate::support::*;

const OFFICE: &str = "[hours.office]\nzone = 'Europe/Berlin'\nopen = ['Mon-Fri 09:00-17:00']\nholidays = [2080-01-08]";

#[tokio::test]
async fn deadlines_and_reminders_skip_the_weekend_and_the_holiday() {
    let plan = Story::plan().slack().section(OFFICE).set("reviews.finance", "hours = 'office'\nremind_every = '3h'");
    let mut story = plan.start([]).await;
    story.pass_until("2080-01-05T18:00+01:00").await;
    let run = story.attempt("robin", refunds("1042")).await;
    let expectation = "We are back on 2080-01-09 09:00 CET, and you can expect an answer by 2080-01-09 13:00 CET.";
    assert_eq!(run["notices"][0], format!("{WAITING} {expectation}"));
    story.slack.posts.next().await;

    story.reconfigure("Europe/Berlin", "Africa/Lagos").await;
    assert_eq!(story.run_of(&approval_of(&run)).await["notices"], run["notices"]);
    story.pass_until("2080-01-09T11:59+01:00").await;
    story.slack.posts.assert_empty("somebody was reminded too early");
    story.pass_until("2080-01-09T12:59+01:00").await;
    assert_has(&story.slack.posts.next().await.text(), "Reminder: ");
    assert_eq!(story.approval(&approval_of(&run)).await["state"], "pending");

    story.model.will([says("Sorry.")]);
    story.pass(A_WHILE).await;
    assert_eq!(story.approval(&approval_of(&run)).await["state"], "timed_out");
    story.finish().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn raised_again_by_the_user_and_a_reviewer_at_once_a_request_is_one_new_approval() {
    let story = Story::plan().telegram().slack().start([refunds("1042"), says("Sorry."), says("Refunded.")]).await;
    story.telegram.says(ROBIN, "refund 1042").await;
    assert_eq!(story.telegram.next_text().await, WAITING);
    let old = story.slack.posts.next().await;
    story.api("lee").post(&format!("/v1/approvals/{}/renewal", old.approval()), json!({})).await.problem(409);

    story.pass(PAST_THE_DEADLINE).await;
    let (notice, old) = (story.telegram.messages.next().await, story.slack.updated(&old, "Timed out").await);
    assert_eq!(story.telegram.next_text().await, "Sorry.");
    story.api("sam").post(&format!("/v1/approvals/{}/renewal", old.approval()), json!({})).await.problem(403);
    let (alert, ()) =
        tokio::join!(story.telegram.presses(ROBIN, &notice, "Ask again"), story.click(&old, "U0LEE", "Raise it again"));
    story.settle().await;
    assert_eq!(story.slack.ephemerals.take_all().len() + usize::from(!alert.is_empty()), 1);
    assert_eq!(story.telegram.next_text().await, WAITING);

    let new = story.slack.posts.next().await;
    assert_ne!(new.approval(), old.approval());
    story.click(&new, "U0DANA", "Approve").await;
    assert_eq!(story.shop.requests.next().await.json()["order_id"], "1042");
    assert_eq!([story.telegram.next_text().await, story.telegram.next_text().await], [CARRIED_OUT, "Refunded."]);
    assert_eq!(story.approval(&old.approval()).await["state"], "timed_out");
    story.finish().await;
}

#[tokio::test]
async fn raised_again_while_its_tool_is_paused_a_request_can_be_raised_later() {
    let story = Story::plan().start([]).await;
    let id = story.park_refund().await;
    story.model.will([says("Sorry."), says("Paused.")]);
    story.pass(PAST_THE_DEADLINE).await;
    for switch in ["pause", "resume"] {
        story.command(&[switch, "tool", "refund"]).await;
        assert_eq!(story.command(&["approvals", "raise-again", &id, "--as", "dana"]).await.status, 0);
        story.settle().await;
    }
    assert_eq!(story.approvals().await[0]["state"], "pending");
    story.finish().await;
}
