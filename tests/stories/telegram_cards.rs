//! Telegram as a review channel.

use crate::support::*;

const GROUP: i64 = -100500;

#[tokio::test]
async fn a_bot_without_an_agent_carries_cards_to_a_group() {
    let plan = Story::plan().telegram().edit("agent = 'support'\nallow = 'anyone'\n", "");
    let story = plan.edit("notify = [", &format!("notify = [{{ channel = 'bot', to = {GROUP} }},")).start([]).await;
    story.telegram.says(7, "/start").await;
    assert_has(&story.telegram.next_text().await, "The id of this chat is 7.");

    let id = story.park(refunds("@everyone /start https://example.com")).await;
    let card = story.telegram.next_for(GROUP).await;
    let shown: Vec<_> = text(&card["text"]).encode_utf16().collect();
    let is_verbatim = |entity: &&Value| entity["type"] == "pre";
    let verbatim = items(&card["entities"]).iter().filter(is_verbatim).map(|entity| {
        String::from_utf16(
            &shown[entity["offset"].as_u64().unwrap() as usize..][..entity["length"].as_u64().unwrap() as usize],
        )
        .unwrap()
    });
    assert_eq!(
        verbatim.collect::<String>().matches("@everyone").count(),
        text(&card["text"]).matches("@everyone").count()
    );
    assert_eq!(card["link_preview_options"]["is_disabled"], true);

    assert_eq!(story.telegram.presses(ROBIN, &card, "Approve").await, "You are not a reviewer for this request.");
    story.model.will([says("Done.")]);
    assert_eq!(story.telegram.presses(7, &card, "Approve").await, "");
    story.shop.requests.next().await;
    assert!(
        buttons(&story.telegram.edited(&card, "Approved by dana (telegram). The call succeeded.").await).is_empty()
    );
    assert_eq!(story.audit(&id).await[..3], ["requested", "vote_refused by stranger", "voted by dana"]);
    story.finish().await;
}

#[tokio::test]
async fn a_card_waits_for_a_reviewer_who_has_not_started_the_bot_and_is_cut_to_fit() {
    let story = Story::plan().telegram().edit("notify = [", "notify = [{ channel = 'bot' },").start([]).await;
    let unstarted = json!({ "ok": false, "error_code": 403, "description": "Forbidden: bot can't initiate conversation with a user" });
    story.telegram.outcomes.push(unstarted);
    let id = story.park(refunds(&"👍".repeat(20_000))).await;
    let failures = "deliveries WHERE failures > 0 AND error LIKE '%must send it /start first%'";
    eventually("the cause is on record", async || (story.database.count(failures).await == 1).then_some(())).await;

    story.pass(A_WHILE).await;
    let card = story.telegram.next_for(7).await;
    assert_eq!(buttons(&card), ["Reject"]);
    for part in ["amount: 49.5", "Shortened", &id] {
        assert_has(&text(&card["text"]), part);
    }
    // The review's message repeats it, and gives way.
    story.park(refunds(&"x".repeat(2400))).await;
    assert_eq!(buttons(&story.telegram.next_for(7).await), ["Approve", "Reject"]);
    story.finish().await;
}

#[tokio::test]
async fn a_user_in_the_reviewers_group_gets_their_own_card_and_no_draft() {
    let plan = Story::plan().telegram().edit("notify = [", &format!("notify = [{{ channel = 'bot', to = {GROUP} }},"));
    let plan = plan
        .set("agents.support", "answer_review = 'finance'\nreview = 'confirm'")
        .section("[reviews.confirm]\nreviewers = ['requester']");
    let story = plan.start([refunds("1042"), says("A draft.")]).await;
    let in_group =
        json!({ "text": "@ShopBot refund 1042", "chat": { "id": GROUP, "type": "supergroup", "title": "All" } });
    story.telegram.deliver(story.telegram.message(ROBIN, in_group)).await;
    let own = story.telegram.messages.next_where(|card| buttons(card) == ["Confirm", "Decline"]).await;
    assert_eq!(buttons(&story.telegram.messages.next().await), ["Approve", "Reject"]);
    assert_lacks(&text(&own["text"]), "The AI wants");

    story.telegram.presses(ROBIN, &own, "Decline").await;
    story.settle().await;
    assert_eq!(
        story.telegram.messages.take_all().iter().filter(|said| text(&said["text"]).contains("A draft.")).count(),
        0
    );
    assert_eq!(story.approvals().await[0]["tool"]["parameters"]["answer"], "A draft.");
    story.finish().await;
}
