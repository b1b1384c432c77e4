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
    story.finish().await;
}
