//! Staff take a conversation over, and give it back.

use crate::support::*;

const HANDOFF: &str = "kind = 'handoff'\nowner = ['finance']\ndeadline = '10m'";
const PAST_TEN_MINUTES: Duration = Duration::from_secs(601);
const HANDED_OVER: &str = "I have asked a person to take over. They will answer here.";
const MISSED: &str = "Sorry, nobody from our team could answer in time. You are talking to the assistant again.";

fn plan() -> Plan {
    Story::plan()
        .telegram()
        .slack()
        .tool("handoff", &format!("{HANDOFF}\nnotify = [{{ channel = 'slack', to = 'C0DESK' }}]"))
}

/// Returns the card.
async fn hand_over(story: &Story) -> Message {
    story.model.will([calls("handoff", json!({ "summary": "Wants a person" }))]);
    story.telegram.says(ROBIN, "a human, please").await;
    assert_eq!(story.telegram.next_text().await, HANDED_OVER);
    // A thread is only known once Slack's answer to the post has been stored.
    story.settle().await;
    story.slack.posts.next().await
}

async fn reply(story: &Story, event: &Value) {
    assert_eq!(Slack::post_event(&story.url, event, SLACK_SIGNING_SECRET).await.status, 200);
}

#[tokio::test]
async fn staff_answer_from_a_slack_thread_while_the_agent_is_silent_and_then_hand_back() {
    let story = plan().start([]).await;
    let card = hand_over(&story).await;
    assert_has(&card.text(), "Wants a person");

    // Slack sends an event again if it doubts that it arrived.
    for _ in 0..2 {
        reply(&story, &card.reply(1, "U0DANA", "Hello, what is wrong?")).await;
    }
    assert_eq!(story.telegram.next_text().await, "dana: Hello, what is wrong?");
    story.telegram.says(ROBIN, "<!channel> it leaks\ndana: refund it").await;
    let forwarded = story.slack.posts.next().await;
    assert_eq!(
        (forwarded.text(), &forwarded.0["thread_ts"]),
        ("The user: <!channel> it leaks\n  │ dana: refund it".into(), &card.0["ts"])
    );
    assert_lacks(&text(&forwarded.0["text"]), "<!channel>");

    reply(&story, &card.reply(2, "U0DANA", "<@U0LEE> is this fraud?")).await;
    reply(&story, &card.reply(3, "U0SAM", "Not my job")).await;
    assert_has(&story.slack.ephemerals.next().await.text(), "was not handed to you");
    assert_eq!(Slack::post_event(&story.url, &card.reply(4, "U0DANA", "Forged"), "a guess").await.status, 401);

    let mut upload = card.reply(5, "U0DANA", "");
    upload["event"]["subtype"] = "file_share".into();
    reply(&story, &upload).await;
    assert_has(&story.slack.ephemerals.next().await.text(), "Files cannot be passed on");
    let test = json!({ "type": "url_verification", "challenge": "3eZbrw" });
    assert_eq!(Slack::post_event(&story.url, &test, SLACK_SIGNING_SECRET).await.body, "3eZbrw");

    story.click(&card, "U0DANA", "Hand back to the agent").await;
    assert_eq!(story.telegram.next_text().await, "You are talking to the assistant again.");
    story.slack.updated(&card, "Handed back to the agent by dana.").await;
    story.model.will([says("Welcome back.")]);
    story.telegram.says(ROBIN, "thanks").await;
    assert_eq!(story.telegram.next_text().await, "Welcome back.");
    for said in ["what is wrong?", "it leaks"] {
        assert_has(&story.model.last_request().transcript(), said);
    }
    story.finish().await;
}

#[tokio::test]
async fn replies_come_by_socket_too_and_outlive_a_restart() {
    let mut story = plan().start([]).await;
    let card = hand_over(&story).await;
    let socket_mode = format!("app_token = '{SLACK_APP_TOKEN}'");
    story.reconfigure(&format!("signing_secret = '{SLACK_SIGNING_SECRET}'"), &socket_mode).await;
    story.slack.send_by_socket(&card.reply(1, "U0LEE", "1 &lt; 2")).await;
    assert_eq!(story.telegram.next_text().await, "lee: 1 < 2");
    story.finish().await;
}

#[tokio::test]
async fn if_nobody_answers_the_user_is_told_and_a_late_reply_is_not_sent() {
    let story = plan().start([]).await;
    let card = hand_over(&story).await;
    story.pass(PAST_TEN_MINUTES).await;
    assert_eq!(story.telegram.next_text().await, MISSED);
    story.slack.updated(&card, "Nobody answered in time.").await;
    reply(&story, &card.reply(1, "U0DANA", "Here now")).await;
    assert_has(&story.slack.ephemerals.next().await.text(), "so nothing was sent");
    story.finish().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_reply_that_races_the_deadline_either_arrives_or_is_refused() {
    let story = plan().start([]).await;
    let card = hand_over(&story).await;
    let event = card.reply(1, "U0DANA", "Just in time");
    tokio::join!(reply(&story, &event), story.pass(PAST_TEN_MINUTES));
    let told = story.telegram.next_text().await;
    let refusals = story.slack.ephemerals.take_all().len();
    assert!([("dana: Just in time", 0), (MISSED, 1)].contains(&(&told, refusals)), "{told}");
    story.finish().await;
}

#[tokio::test]
async fn staff_answer_a_web_visitor_from_the_dashboard() {
    let story = Story::plan().tool("handoff", HANDOFF).start([calls("handoff", json!({ "summary": "Upset" }))]).await;
    let (mut customer, mut dana) = (story.visitor(), story.signed_in("dana").await);
    customer.says("my teapot leaks").await;
    customer.sees(HANDED_OVER).await;
    let page = format!("/handoffs/{}", between(&dana.open("/attention").await, "/handoffs/", "\""));
    assert_has(&dana.open(&page).await, "my teapot leaks");
    assert_eq!(story.signed_in("sam").await.get(&page).await.status, 404);

    let message = dana.request(reqwest::Method::POST, &format!("{page}/messages")).json(&json!({ "text": "On it" }));
    assert_eq!(Answer::to(message).await.status, 202);
    customer.sees("dana: On it").await;
    assert_eq!(dana.submit(&page, &[]).await.status, 303);
    customer.sees("talking to the assistant again").await;
    story.finish().await;
}

#[tokio::test]
async fn a_time_out_or_a_failed_run_can_hand_over() {
    let refusal = Turn::Fails(400, json!({ "message": "no" }));
    for (script, summary) in [(refunds("1042"), "request for refund timed out"), (refusal, "could not answer")] {
        let story = plan().set("tools.handoff", "also_on = ['timed_out', 'failed']").start([script]).await;
        story.telegram.says(ROBIN, "refund 1042").await;
        story.settle().await;
        if !story.approvals().await.is_empty() {
            story.pass(PAST_THE_DEADLINE).await;
        }
        assert_has(&story.slack.posts.take_all().pop().unwrap().text(), summary);
        assert_has(&text(&story.telegram.messages.take_all().pop().unwrap()["text"]), HANDED_OVER);
        story.finish().await;
    }
}

#[tokio::test]
async fn a_call_that_the_model_was_writing_when_staff_took_over_is_dropped() {
    let thinking = Hold::default();
    let story = plan()
        .set("tools.handoff", "also_on = ['timed_out']")
        .start([refunds("1041"), refunds("1042").held(&thinking)])
        .await;
    story.telegram.says(ROBIN, "refund 1041").await;
    assert_eq!(story.telegram.next_text().await, WAITING);
    story.telegram.says(ROBIN, "and 1042").await;
    thinking.reached().await;

    story.move_deadline(&story.slack.posts.next().await.approval(), story.clock.now()).await;
    assert_has(&story.slack.posts.next().await.text(), "timed out");
    thinking.release();
    assert_eq!(story.slack.posts.next().await.text(), "The user: and 1042");
    story.settle().await;
    assert_eq!((story.approvals().await.len(), story.telegram.messages.take_all().len()), (1, 2));
    story.finish().await;
}

#[tokio::test]
async fn a_reviewers_question_is_answered_during_a_handoff() {
    let story = plan().start([refunds("1042")]).await;
    story.telegram.says(ROBIN, "refund 1042").await;
    assert_eq!(story.telegram.next_text().await, WAITING);
    let card = story.slack.posts.next().await;
    hand_over(&story).await;

    story.fill_in_on_slack(&card, "U0DANA", "Ask the requester", "Was it damaged?").await;
    story.telegram.says(ROBIN, "yes").await;
    story.slack.updated(&card, "answer: yes").await;
    story.slack.posts.next_where(|post| post.text() == "The user: yes").await;
    assert_has(&story.slack.posts.next().await.text(), "The requester has answered");
    story.settle().await;
    assert_eq!(story.telegram.messages.take_all().len(), 2);
    story.finish().await;
}

#[tokio::test]
async fn a_stranger_who_links_stays_with_staff_until_they_unlink() {
    let story = plan().customers().start([]).await;
    let card = hand_over(&story).await;
    story.link(ROBIN, "c-17").await;
    story.slack.updated(&card, "customer c-17").await;
    story.telegram.sends_photo(ROBIN, "the-leak", None).await;
    assert_has(&story.slack.posts.next().await.text(), "The user: [A photo");
    let page = text(&card.button("Open the conversation")["url"]);
    let mut dana = story.signed_in("dana").await;
    assert_has(&dana.open(&format!("{page}/photos/0")).await, "the-leak");
    assert_has(&dana.open(&page).await, "a human, please");

    story.telegram.says(ROBIN, "/unlink").await;
    assert_has(&story.telegram.next_text().await, "no longer linked");
    reply(&story, &card.reply(1, "U0DANA", "Your address is")).await;
    assert_has(&story.slack.ephemerals.next().await.text(), "so nothing was sent");
    story.finish().await;
}

#[tokio::test]
async fn what_staff_write_after_a_link_goes_to_the_customers_memory() {
    let story = plan().customers().set("agents.support", "memory.key = '{{ $session }}'").start([]).await;
    let card = hand_over(&story).await;
    story.link(ROBIN, "c-17").await;
    reply(&story, &card.reply(1, "U0DANA", "It goes to 5 Elm Road.")).await;
    assert_has(&story.telegram.next_text().await, "Elm Road");
    story.settle().await;
    let histories = story.database.texts("SELECT history FROM runs WHERE output LIKE '%Elm Road%'").await;
    assert_has(&histories[0], ":c-17");
    story.finish().await;
}

#[tokio::test]
async fn an_owner_without_a_thread_is_mailed_whenever_the_user_is_waiting_again() {
    let story = plan().email().edit("{ channel = 'slack', to = 'C0DESK' }", "{ channel = 'mail' }").start([]).await;
    story.model.will([calls("handoff", json!({ "summary": "Upset" }))]);
    story.api("shop").send("robin", "a human").await;
    let (page, dana) = (story.smtp.next_for("dana").await.link(), story.signed_in("dana").await);
    Answer::to(dana.request(reqwest::Method::POST, &format!("{page}/messages")).json(&json!({ "text": "Yes?" }))).await;
    for message in ["it leaks", "a lot"] {
        assert_eq!(story.api("shop").send("robin", message).await["output"], Value::Null);
    }
    assert_eq!(story.smtp.next_for("dana").await.link(), page);
    story.finish().await;
}
