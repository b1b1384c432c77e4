//! Reaching whoever a request is waiting for: reminders, escalation and stand-ins.

use crate::support::*;

const AN_HOUR: Duration = Duration::from_secs(3600);

#[tokio::test]
async fn those_who_have_not_voted_are_reminded_until_it_times_out() {
    let plan = Story::plan().slack().email().edit(", to = 'C0FINANCE'", "");
    let story = plan.set("reviews.finance", "quorum = 2\nremind_every = '1h'").start([]).await;
    let id = story.park_refund().await;
    story.smtp.next_for("dana").await;
    story.api("lee").approve(&id).await;
    story.settle().await;
    assert_eq!(story.slack.posts.take_all().len(), 2);

    // Two that fall due together are one.
    for wait in [AN_HOUR, 2 * AN_HOUR] {
        story.pass(wait).await;
        let (on_slack, by_mail) = (story.slack.posts.next().await, story.smtp.next_for("dana").await);
        assert_eq!(on_slack.0["channel"], "D0DANA");
        assert_has(&on_slack.text(), "Reminder: support wants to use refund\nWaiting for dana until");
        assert_has(&story.visitor().open(&by_mail.link()).await, r#"value="approve""#);
    }
    story.model.will([says("Sorry.")]);
    story.pass(AN_HOUR).await;
    assert_has(&story.smtp.next_for("dana").await.text, "Timed out");
    assert_eq!(
        story.audit(&id).await,
        ["requested", "voted by lee", "reminded", "reminded", "timed_out", "call_skipped"]
    );
    story.finish().await;
}

#[tokio::test]
async fn reminders_do_not_pile_up_while_a_channel_is_down() {
    let story = Story::plan().slack().set("reviews.finance", "remind_every = '1h'").start([]).await;
    story.park_refund().await;
    story.slack.posts.next().await;
    story.settle().await;
    *story.slack.outage.lock().unwrap() = Some(Outage::Down);
    for _ in 0..3 {
        story.pass(AN_HOUR).await;
    }
    *story.slack.outage.lock().unwrap() = None;
    story.pass(A_WHILE).await;
    assert_has(&story.slack.posts.next().await.text(), "Reminder");
    story.finish().await;
}

#[tokio::test]
async fn an_escalation_adds_reviewers_and_only_then() {
    let mut story =
        Story::plan().slack().set("reviews.finance", "escalate = { after = '2h', to = ['sam'] }").start([]).await;
    let id = story.park_refund().await;
    let card = story.slack.posts.next().await;
    story.api("sam").decide(&id, "approve").await.problem(403);

    story.restart().await;
    story.pass(2 * AN_HOUR).await;
    let own_card = story.slack.posts.next_where(|post| post.0["channel"] == "D0SAM").await;
    assert_has(&story.slack.posts.next().await.text(), "Reminder");
    story.slack.updated(&card, "Waiting for dana, lee, sam until").await;

    story.model.will([says("Done.")]);
    story.click(&own_card, "U0SAM", "Approve").await;
    story.shop.requests.next().await;
    story.settle().await;
    assert_eq!(
        story.audit(&id).await[..5],
        ["requested", "vote_refused by sam", "escalated", "reminded", "voted by sam"]
    );
    story.finish().await;
}

#[tokio::test]
async fn a_stand_in_is_asked_and_may_decide_for_as_long_as_someone_is_away() {
    let now = jiff::Timestamp::now();
    let away = format!("away = {{ from = {}, until = '{}', stand_in = 'sam' }}", now + AN_HOUR, now + 2 * AN_HOUR);
    let plan = Story::plan().slack().edit(", to = 'C0FINANCE'", "").set("people.dana", &away);
    let story = plan.set("reviews.finance", "quorum = 2").start([]).await;
    let (first, second) = (story.park(refunds("1")).await, story.park(refunds("2")).await);
    story.settle().await;
    assert_eq!(story.slack.posts.take_all().len(), 4);
    let mut sam = story.signed_in("sam").await;
    story.api("sam").get(&format!("/v1/approvals/{first}")).await.problem(404);

    story.pass(AN_HOUR).await;
    for card in [story.slack.posts.next().await, story.slack.posts.next().await] {
        assert_eq!(card.0["channel"], "D0SAM");
        assert_has(&card.text(), "Waiting for sam (for dana), lee until");
    }
    assert_has(&sam.open("/").await, &first);
    story.api("sam").approve(&first).await;

    story.pass(AN_HOUR).await;
    story.api("sam").decide(&second, "approve").await.problem(403);
    story.model.will([says("Done.")]);
    assert_eq!(story.api("lee").decide(&first, "approve").await.ok()["approval"]["state"], "approved");
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn a_reviewer_who_is_added_gets_a_card_for_what_is_pending() {
    let mut story = Story::plan().email().set("people.sam", "email = 'sam@example.com'").start([]).await;
    story.park_refund().await;
    story.smtp.next_for("dana").await;
    story.reconfigure("[people.sam]", "[people.sam]\ngroups = ['finance']").await;
    assert_has(&story.smtp.next_for("sam").await.text, "Waiting for dana, lee, sam until");

    // As a crash between adopting the config and applying it would leave things.
    story.settle().await;
    story.stop().await;
    story.database.texts("DELETE FROM deliveries WHERE address LIKE '%sam%'").await;
    story.database.texts("DELETE FROM settings WHERE name = 'config_applied'").await;
    story.start_again().await;
    story.smtp.next_for("sam").await;
    story.finish().await;
}
