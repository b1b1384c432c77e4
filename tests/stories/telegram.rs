//! Telegram: what people send, and what they get back.

use crate::support::*;

const UNREADABLE: &str = "Sorry, I can only read text, images and documents. Please type your message.";

fn in_group(text: &str) -> Value {
    json!({ "text": text, "chat": { "id": -1_001_234, "type": "supergroup", "title": "Shop", "is_forum": true } })
}

#[tokio::test]
async fn the_bot_shows_typing_and_answers_with_formatting() {
    let thinking = Hold::default();
    let story =
        Story::plan().telegram().start([says("**1 < 2** and [more](https://example.com/)").held(&thinking)]).await;
    story.telegram.says(ROBIN, "/start").await;
    assert_has(&story.telegram.next_text().await, "Hello!");

    story.telegram.says(ROBIN, "hello").await;
    assert_eq!(story.telegram.typing.next().await, json!({ "chat_id": ROBIN, "action": "typing" }));
    thinking.release();
    let answer = story.telegram.messages.next().await;
    assert_eq!(answer["text"], "1 < 2 and more");
    let entities = json!([{ "type": "bold", "offset": 0, "length": 5 }, { "type": "text_link", "url": "https://example.com/", "offset": 10, "length": 4 }]);
    assert_eq!((&answer["entities"], &answer["link_preview_options"]["is_disabled"]), (&entities, &json!(true)));
    story.finish().await;
}

#[tokio::test]
async fn a_long_answer_arrives_whole_and_in_order_despite_a_rate_limit() {
    let paragraphs: Vec<_> = (0..3).map(|number| format!("{number} {}", "👍 word".repeat(500))).collect();
    let story = Story::plan()
        .telegram()
        .set("channels.bot", "gather_messages = false")
        .start([says(&paragraphs.join("\n\n")), says("Next.")])
        .await;
    story.telegram.outcomes.push(Value::Null);
    story.telegram.outcomes.push(json!({ "ok": false, "error_code": 429, "description": "Too Many Requests", "parameters": { "retry_after": 30 } }));
    story.telegram.says(ROBIN, "tell me everything").await;
    story.telegram.says(ROBIN, "and then?").await;
    assert_eq!(story.telegram.next_text().await, paragraphs[0]);

    let is_held_back = async || {
        (story.database.count("deliveries WHERE state = 'pending'").await == 2
            && story.database.count("deliveries WHERE failures = 1").await == 1)
            .then_some(())
    };
    eventually("the second answer waits behind the first", is_held_back).await;
    story.pass(A_WHILE).await;
    assert_eq!(
        Vec::from_iter(story.telegram.messages.take_all().iter().map(|part| text(&part["text"]))),
        [&paragraphs[1], &paragraphs[2], "Next."]
    );
    story.finish().await;
}

#[tokio::test]
async fn an_update_that_comes_twice_is_answered_once_even_across_a_restart() {
    let mut story = Story::plan().telegram().start([says("Once.")]).await;
    let update = story.telegram.message(ROBIN, json!({ "text": "hello" }));
    story.telegram.deliver(update.clone()).await;
    story.telegram.deliver(update.clone()).await;
    assert_eq!(story.telegram.next_text().await, "Once.");
    story.restart().await;
    story.telegram.deliver(update).await;
    story.finish().await;
}

#[tokio::test]
async fn whatever_is_not_text_gets_a_polite_answer_or_is_skipped() {
    let story = Story::plan().telegram().start([says("Still here."), says("And here.")]).await;
    let file = |more: Value| {
        let mut file =
            json!({ "file_id": "f", "file_unique_id": "u", "file_size": 1, "width": 1, "height": 1, "duration": 1 });
        file.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        file
    };
    let telegram = &story.telegram;
    let answered = [
        json!({ "sticker": file(json!({ "type": "regular", "is_animated": false, "is_video": false })) }),
        json!({ "voice": file(json!({ "mime_type": "audio/ogg" })) }),
        json!({ "location": { "latitude": 52.2, "longitude": 21.0 } }),
        json!({ "video": file(json!({ "mime_type": "video/mp4" })), "media_group_id": "9" }),
    ];
    for fields in answered {
        telegram.deliver(telegram.message(ROBIN, fields)).await;
        assert_eq!(telegram.next_text().await, UNREADABLE);
    }
    let skipped = [
        telegram.message(ROBIN, json!({ "video": file(json!({ "mime_type": "video/mp4" })), "media_group_id": "9" })),
        telegram.message(ROBIN, json!({ "hologram": {} })),
        telegram.message(ROBIN, json!({ "text": "beep", "from": { "id": 5, "is_bot": true, "first_name": "Bot" } })),
        json!({ "message": { "message_id": "what" } }),
        json!({ "message": 7 }),
        json!({ "something_new": { "id": 1 } }),
    ];
    for update in skipped {
        telegram.deliver(update).await;
    }

    telegram
        .deliver(telegram.message(
            ROBIN,
            json!({ "text": "at noon", "entities": [{ "type": "from_the_future", "offset": 0, "length": 2 }] }),
        ))
        .await;
    assert_eq!(telegram.next_text().await, "Still here.");
    telegram
        .deliver(json!({ "a_new_key": 1, "message": telegram.message(ROBIN, json!({ "text": "hi" }))["message"] }))
        .await;
    assert_eq!(telegram.next_text().await, "And here.");
    story.finish().await;
}

#[tokio::test]
async fn in_a_group_the_bot_answers_when_addressed_in_the_same_topic_and_to_each_member_apart() {
    let story =
        Story::plan().telegram().start([says("First."), says("Second."), says("Third."), says("Fourth.")]).await;
    let telegram = &story.telegram;
    let post = async |member, words, topic: i64, answers_bot: bool| {
        let mut update = telegram.message(member, in_group(words));
        (update["message"]["message_thread_id"], update["message"]["is_topic_message"]) = (topic.into(), true.into());
        if answers_bot {
            update["message"]["reply_to_message"] = json!({ "message_id": 1, "from": { "id": 4242 } });
        }
        telegram.deliver(update.clone()).await;
        update["message"]["message_id"].clone()
    };
    for not_for_us in ["lunch, anyone?", "/reset@OtherBot", "hi @ShopBot2"] {
        post(1, not_for_us, 5, false).await;
    }

    let asked = post(1, "@shopbot my code is AAA", 5, false).await;
    let answer = telegram.messages.next().await;
    assert_eq!((&answer["chat_id"], &answer["message_thread_id"]), (&json!(-1_001_234), &json!(5)));
    assert_eq!(answer["reply_parameters"]["message_id"], asked);

    for (member, topic, remembered) in [(1, 5, true), (2, 5, false), (1, 6, false)] {
        post(member, "what is the code?", topic, true).await;
        telegram.next_text().await;
        assert_eq!(story.model.last_request().transcript().starts_with("user: my code is AAA"), remembered);
    }
    post(1, "/reset@ShopBot", 5, false).await;
    assert_has(&telegram.next_text().await, "forgotten");
    story.finish().await;
}

#[tokio::test]
async fn an_answer_follows_a_group_that_became_a_supergroup() {
    let story = Story::plan().telegram().start([says("Here.")]).await;
    let moved = json!({ "ok": false, "error_code": 400, "description": "Bad Request: group chat was upgraded", "parameters": { "migrate_to_chat_id": -1_009_999 } });
    story.telegram.outcomes.push(moved);
    story.telegram.deliver(story.telegram.message(1, in_group("@ShopBot hi"))).await;
    assert_eq!(story.telegram.messages.next().await["chat_id"], -1_009_999);
    story.finish().await;
}

#[tokio::test]
async fn a_user_who_blocked_the_bot_holds_nothing_up() {
    let story = Story::plan()
        .telegram()
        .set("channels.bot", "gather_messages = false")
        .start([says("Lost."), says("Welcome back.")])
        .await;
    story
        .telegram
        .outcomes
        .push(json!({ "ok": false, "error_code": 403, "description": "Forbidden: bot was blocked by the user" }));
    story.telegram.says(ROBIN, "one").await;
    story.telegram.says(ROBIN, "two").await;
    assert_eq!(story.telegram.next_text().await, "Welcome back.");
    assert_has(&story.signed_in("admin").await.open("/attention").await, "bot was blocked by the user");
    story.finish().await;
}

#[tokio::test]
async fn a_private_bot_tells_a_stranger_their_id_once_and_asks_no_model() {
    let story = Story::plan()
        .telegram()
        .edit("allow = 'anyone'", "allow = ['finance', 55]")
        .start([says("Hi."), says("Hi.")])
        .await;
    story.telegram.says(ROBIN, "hello").await;
    story.telegram.says(ROBIN, "hello?").await;
    assert_eq!(
        story.telegram.next_text().await,
        "Sorry, this assistant is private. To ask for access, give its owner this id: 1001"
    );
    for allowed in [7, 55] {
        story.telegram.says(allowed, "hello").await;
        assert_eq!(story.telegram.next_text().await, "Hi.");
    }
    story.finish().await;
}

#[tokio::test]
async fn a_flood_is_told_once_to_slow_down() {
    let story = Story::plan().telegram().start([]).await;
    for _ in 0..60 {
        story.telegram.says(ROBIN, "/start").await;
    }
    story.settle().await;
    let answers = story.telegram.messages.take_all();
    assert_eq!(answers.iter().filter(|answer| text(&answer["text"]).contains("Please wait a minute")).count(), 1);
    assert!((31..60).contains(&answers.len()), "{} answers", answers.len());
    story.finish().await;
}

#[tokio::test]
async fn a_webhook_takes_only_updates_with_its_secret_and_polling_takes_over_again() {
    let mut story = Story::plan()
        .telegram()
        .set("channels.bot", "mode = 'webhook'")
        .start([says("By webhook."), says("By polling.")])
        .await;
    let update = story.telegram.message(ROBIN, json!({ "text": "hello" }));
    assert_eq!(story.telegram.call_webhook(&update, Some("guessed")).await, 401);
    assert_eq!(story.database.count("runs").await, 0);
    for _ in 0..2 {
        assert_eq!(story.telegram.call_webhook(&update, None).await, 200);
    }
    assert_eq!(story.telegram.next_text().await, "By webhook.");

    story.edit_config("mode = 'webhook'", "");
    story.restart().await;
    story.telegram.says(ROBIN, "hello").await;
    assert_eq!(story.telegram.next_text().await, "By polling.");
    story.finish().await;
}
