//! What the model remembers, and whose it is.

use crate::support::*;
use insta::assert_snapshot;

#[tokio::test]
async fn two_users_never_see_each_others_secret() {
    let story =
        Story::plan().telegram().start([says("Noted."), says("Noted."), says("It is AAA."), says("It is BBB.")]).await;
    for (user, words) in
        [(1, "my code is AAA"), (2, "my code is BBB"), (1, "what is my code?"), (2, "what is my code?")]
    {
        story.telegram.says(user, words).await;
        assert_eq!(story.telegram.messages.next().await["chat_id"], user);
    }
    let requests = story.model.requests();
    assert_eq!(requests[2].transcript(), "user: my code is AAA\nassistant: Noted.\nuser: what is my code?");
    assert_eq!(requests[3].transcript(), "user: my code is BBB\nassistant: Noted.\nuser: what is my code?");
    for (code, chat) in [("AAA", "1::1"), ("BBB", "2::2")] {
        let sql = format!(
            "SELECT DISTINCT conversation FROM runs WHERE input || steps || COALESCE(recalled, '') LIKE '%{code}%'"
        );
        assert_eq!(story.database.texts(&sql).await, [format!("support/channel:bot/{chat}")]);
    }
    story.finish().await;
}

#[tokio::test]
async fn agents_clients_and_channels_that_share_a_chat_id_share_no_memory() {
    let plan = Story::plan().telegram().edit(r#"agents = ["support"]"#, r#"agents = ["support", "sales"]"#);
    let plan = plan
        .section("[agents.sales]\nmodel = 'main'")
        .section("[clients.app]\ntoken = 'the-api-token-of-app'\nagents = ['support']");
    let story = plan.start(vec![says("Noted."); 5]).await;
    story.telegram.says(1, "hello").await;
    story.telegram.next_text().await;

    let others = [
        ("shop", "support", "1::1"),
        ("shop", "sales", "1::1"),
        ("app", "support", "1::1"),
        ("shop", "support", "../channel:bot/1::1"),
    ];
    for (client, agent, session) in others {
        story
            .api(client)
            .post(&format!("/v1/agents/{agent}/messages"), json!({ "session": session, "text": "hello" }))
            .await
            .ok();
        assert_eq!(story.model.last_request().transcript(), "user: hello");
    }
    story.finish().await;
}

#[tokio::test]
async fn the_window_counts_exchanges_and_replays_their_calls_after_a_restart() {
    let mut story = Story::plan().start([]).await;
    for exchange in 1..=6 {
        let lookups = if exchange == 2 { 3 } else { 0 };
        story.model.will(vec![calls("find_order", json!({ "order_id": "1" })); lookups]);
        story.model.will([says(&format!("answer {exchange}"))]);
        story.api("shop").send("robin", &format!("question {exchange}")).await;
    }
    story.restart().await;
    story.model.will([says("answer 7")]);
    story.api("shop").send("robin", "question 7").await;
    assert_snapshot!(story.model.last_request().transcript(), @r#"
    user: question 2
    call call_1: find_order
    result call_1: {"item":"Teapot","total":49.5}
    call call_2: find_order
    result call_2: {"item":"Teapot","total":49.5}
    call call_3: find_order
    result call_3: {"item":"Teapot","total":49.5}
    assistant: answer 2
    user: question 3
    assistant: answer 3
    user: question 4
    assistant: answer 4
    user: question 5
    assistant: answer 5
    user: question 6
    assistant: answer 6
    user: question 7
    "#);
    assert_eq!(story.shop.requests.take_all().len(), 3);
    story.finish().await;
}

#[tokio::test]
async fn reset_forgets_and_commands_are_not_remembered() {
    let story = Story::plan()
        .telegram()
        .set("agents.support", "memory = { window = 2 }")
        .start([says("A."), says("B."), says("C.")])
        .await;
    for words in ["before", "/reset", "after", "/start", "/start", "again"] {
        story.telegram.says(ROBIN, words).await;
        story.telegram.next_text().await;
    }
    assert_eq!(story.model.last_request().transcript(), "user: after\nassistant: B.\nuser: again");
    story.finish().await;
}
