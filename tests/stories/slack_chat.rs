//! Slack as a chat: direct messages and mentions.

use crate::support::*;

fn plan(allow: &str) -> Plan {
    Story::plan().slack().set("channels.slack", &format!("agent = 'support'\nallow = {allow}"))
}

fn event(number: u32, member: &str, words: &str, fields: Value) -> Value {
    let mut callback = Message(json!({ "channel": format!("D{member}") })).reply(number, member, words);
    callback["event"]["channel_type"] = "im".into();
    callback["event"].as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    callback
}

async fn deliver(story: &Story, callback: &Value) {
    assert_eq!(Slack::post_event(&story.url, callback, SLACK_SIGNING_SECRET).await.status, 200);
}

/// The bot learns its own id just after the start, and has Slack send an event again until then.
async fn start(plan: Plan, script: impl IntoIterator<Item = Turn>) -> Story {
    let story = plan.start(script).await;
    let greeting = event(999, "U0DANA", "", json!({}));
    eventually("it is ready", async || {
        (Slack::post_event(&story.url, &greeting, SLACK_SIGNING_SECRET).await.status == 200).then_some(())
    })
    .await;
    story.slack.posts.next().await;
    story
}

#[tokio::test]
async fn a_direct_message_is_answered_once_and_its_request_can_be_withdrawn() {
    let story = start(plan("'anyone'"), [says("**Hello**, <!channel>"), refunds("1042")]).await;
    let hello = event(1, "U0ROBIN", "1 &lt; 2", json!({}));
    deliver(&story, &hello).await;
    deliver(&story, &hello).await;
    let answer = story.slack.posts.next().await;
    assert_eq!(
        (&answer.0["channel"], answer.text().replace('\n', "")),
        (&json!("DU0ROBIN"), "Hello, <!channel>".into())
    );
    assert_has(&story.model.last_request().raw.to_string(), "1 < 2");
    deliver(&story, &event(2, "U0BOT", "Hello", json!({ "bot_id": "B1" }))).await;

    deliver(&story, &event(3, "U0ROBIN", "please refund order 1042", json!({}))).await;
    let card = story.slack.posts.next_where(|post| post.0["channel"] == "C0FINANCE").await;
    assert_has(&card.text(), "customer: slack:U0ROBIN");
    let notice = story.slack.posts.next().await;
    story.click(&notice, "U0SAM", &notice.buttons()[0]).await;
    story.slack.ephemerals.next().await;
    assert_eq!(story.approval(&card.approval()).await["state"], "pending");
    story.click(&notice, "U0ROBIN", &notice.buttons()[0]).await;
    story.slack.posts.next().await;
    assert_eq!(story.approval(&card.approval()).await["state"], "cancelled");
    story.finish().await;
}

#[tokio::test]
async fn a_mention_is_answered_in_its_thread_with_a_history_for_each_member() {
    let story = start(plan("'anyone'"), [says("One."), says("Two.")]).await;
    let in_channel = |kind, thread: Value| json!({ "type": kind, "channel": "C0HELP", "channel_type": "channel", "thread_ts": thread });
    deliver(&story, &event(1, "U0ROBIN", "<@U0BOT> my secret", in_channel("message", Value::Null))).await;
    deliver(&story, &event(1, "U0ROBIN", "<@U0BOT> my secret", in_channel("app_mention", Value::Null))).await;
    let thread = story.slack.posts.next().await.0["thread_ts"].clone();
    assert_eq!(thread, "1900000000.000001");

    deliver(&story, &event(2, "U0SAM", "not for the bot", in_channel("message", thread.clone()))).await;
    deliver(&story, &event(3, "U0SAM", "<@U0BOT> and me?", in_channel("app_mention", thread.clone()))).await;
    assert_eq!(story.slack.posts.next().await.0["thread_ts"], thread);
    assert_lacks(&story.model.last_request().raw.to_string(), "my secret");
    story.finish().await;
}

#[tokio::test]
async fn only_those_allowed_chat_and_a_reviewer_confirms_but_cannot_approve_their_own_request() {
    let plan = plan("['finance', 'U0ROBIN']")
        .set("agents.support", "review = 'confirm'")
        .section("[reviews.confirm]\nreviewers = ['requester']");
    let story = start(plan, [refunds("1042")]).await;
    deliver(&story, &event(1, "U0ROBIN", "hello", json!({ "user_team": "T0OTHER" }))).await;
    assert_has(&story.slack.posts.next().await.text(), "this id: T0OTHER/U0ROBIN");

    deliver(&story, &event(2, "U0DANA", "please refund order 1042", json!({}))).await;
    let own = story.slack.posts.next_where(|post| post.buttons() == ["Confirm", "Decline"]).await;
    let card = story.slack.posts.next_where(|post| post.0["channel"] == "C0FINANCE").await;
    story.click(&own, "U0DANA", "Confirm").await;
    story.click(&card, "U0DANA", "Approve").await;
    story.slack.ephemerals.next().await;
    story.model.will([says("Done.")]);
    story.click(&card, "U0LEE", "Approve").await;
    story.shop.requests.next().await;
    assert_eq!(story.slack.updated(&own, "It was approved.").await.buttons(), [""; 0]);
    story.slack.posts.next_where(|post| post.text() == "Done.").await;
    story.settle().await;
    story.slack.posts.take_all();
    story.finish().await;
}

#[tokio::test]
async fn a_file_is_fetched_from_slack_and_the_token_goes_nowhere_else() {
    let story = start(plan("'anyone'"), [says("Read.")]).await;
    let world = between(&std::fs::read_to_string(story.folder.path().join(".env")).unwrap(), "WORLD=", "\n").to_owned();
    let shared =
        |url: String| json!({ "subtype": "file_share", "files": [{ "name": "notes.txt", "url_private": url }] });
    deliver(&story, &event(1, "U0ROBIN", "", shared(format!("{world}/slack/files/the-content")))).await;
    assert_eq!(story.slack.posts.next().await.text(), "Read.");
    assert_has(&story.model.last_request().raw.to_string(), "the-content");

    deliver(
        &story,
        &event(2, "U0ROBIN", "", shared(format!("{}/shop/notes.txt", world.replace("127.0.0.1", "localhost")))),
    )
    .await;
    assert_eq!(story.slack.posts.next().await.text(), APOLOGY);
    story.finish().await;
}
