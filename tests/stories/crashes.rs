//! The process is killed, stopped or stalled, and nothing is lost or done twice.

use crate::support::*;

const UNKNOWN: &str =
    "“refund” was sent, but no clear answer came back, so it may or may not have happened. A person has been alerted.";

#[tokio::test]
async fn killed_while_pending_the_original_button_and_link_still_work() {
    let mut story = Story::plan().slack().email().killable().start([]).await;
    let first = story.park(refunds("1")).await;
    let (card, _) = (story.slack.posts.next().await, story.smtp.next_for("dana").await);
    let second = story.park(refunds("2")).await;
    let (_, email) = (story.slack.posts.next().await, story.smtp.next_for("dana").await);
    story.settle().await;

    story.crash().await;
    story.model.will([says("Done."), says("Done.")]);
    story.click(&card, "U0LEE", "Approve").await;
    assert_eq!(story.shop.requests.next().await.json()["order_id"], "1");
    story.visitor().press(&email.link(), "approve", "").await;
    assert_eq!(story.shop.requests.next().await.json()["order_id"], "2");

    story.settle().await;
    for id in [first, second] {
        assert_eq!(story.run_of(&id).await["status"], "completed");
        story.smtp.next_for("dana").await;
    }
    story.finish().await;
}

#[tokio::test]
async fn killed_while_the_target_handles_the_call_it_is_unknown_and_not_sent_again() {
    let mut story =
        Story::plan().telegram().slack().killable().start([refunds("1042"), says("A person is checking.")]).await;
    story.telegram.says(ROBIN, "please refund order 1042").await;
    assert_eq!(story.telegram.next_text().await, WAITING);
    let (card, handling) = (story.slack.posts.next().await, story.shop.hold_next());
    story.settle().await;
    story.click(&card, "U0DANA", "Approve").await;
    handling.reached().await;

    story.crash().await;
    assert_eq!(story.telegram.next_text().await, UNKNOWN);
    assert_eq!(story.telegram.next_text().await, "A person is checking.");
    assert_has(&story.model.last_result(), "UNKNOWN: the call was sent");
    assert_has(&story.slack.posts.next().await.text(), "Check refund: its outcome is unknown.");
    story.slack.updated(&card, "The outcome of the call is unknown").await;
    let attention = story.signed_in("dana").await.reads("/attention").await;
    assert_has(between(&attention, "Unknown outcomes", "It happened"), "refund order_id: 1042, amount: 49.5");
    assert_eq!(story.approval(&card.approval()).await["call"]["state"], "unknown");

    story.api("lee").decide(&card.approval(), "approve").await.problem(409);
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn killed_during_an_idempotent_call_it_is_sent_again_with_the_same_key() {
    let mut story = Story::plan().set("tools.refund", "idempotent = true").killable().start([]).await;
    let (id, handling) = (story.park_refund().await, story.shop.hold_next());
    story.api("dana").approve(&id).await;
    handling.reached().await;

    story.model.will([says("Done.")]);
    story.crash().await;
    story.settle().await;
    let call = story.approval(&id).await["call"].clone();
    assert_eq!((&call["state"], &call["attempts"]), (&json!("succeeded"), &json!(2)));
    for _ in 0..2 {
        assert_eq!(story.shop.requests.next().await.headers["idempotency-key"], format!("\"{}\"", text(&call["id"])));
    }
    story.finish().await;
}

#[tokio::test]
async fn killed_while_the_model_thinks_every_confirmed_message_is_answered_in_order() {
    let thinking = Hold::default();
    let mut story = Story::plan()
        .telegram()
        .set("channels.bot", "gather_messages = false")
        .killable()
        .start([says("Lost.").held(&thinking), says("One."), says("Two.")])
        .await;
    story.telegram.says(ROBIN, "first").await;
    story.telegram.says(ROBIN, "second").await;
    thinking.reached().await;

    story.crash().await;
    assert_eq!([story.telegram.next_text().await, story.telegram.next_text().await], ["One.", "Two."]);
    assert_eq!(story.model.last_request().transcript(), "user: first\nassistant: One.\nuser: second");
    story.finish().await;
}

#[tokio::test]
async fn killed_after_the_call_the_answer_still_comes_and_the_call_is_not_repeated() {
    let mut story = Story::plan().killable().start([]).await;
    let (id, thinking) = (story.park_refund().await, Hold::default());
    story.model.will([says("Lost.").held(&thinking), says("Done.")]);
    story.api("dana").approve(&id).await;
    thinking.reached().await;

    story.crash().await;
    story.settle().await;
    assert_eq!(story.run_of(&id).await["output"], "Done.");
    assert_eq!(story.model.last_result(), r#"{"receipt":"R-77"}"#);
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn killed_before_a_card_could_be_sent_it_is_sent_afterwards() {
    let mut story = Story::plan().slack().killable().start([]).await;
    *story.slack.outage.lock().unwrap() = Some(Outage::Down);
    let id = story.park_refund().await;
    story.settle().await;

    story.crash().await;
    *story.slack.outage.lock().unwrap() = None;
    assert_eq!(story.slack.posts.next().await.approval(), id);
    story.finish().await;
}

#[tokio::test]
async fn sigterm_lets_a_call_in_flight_finish() {
    let mut story = Story::plan().killable().start([]).await;
    let (id, handling) = (story.park_refund().await, story.shop.hold_next());
    story.api("dana").approve(&id).await;
    handling.reached().await;

    story.process().signal("TERM").await;
    story.until_logged("Stopping").await;
    handling.release();
    story.until_it_has_stopped().await;

    story.model.will([says("Done.")]);
    story.start_again().await;
    story.settle().await;
    assert_eq!(story.approval(&id).await["call"]["state"], "succeeded");
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn a_worker_that_stalled_past_its_lease_cannot_overwrite_its_successor() {
    let stalled = Hold::default();
    let story = Story::plan().telegram().start([refunds("1042").held(&stalled), says("From the successor.")]).await;
    story.telegram.says(ROBIN, "hello").await;
    stalled.reached().await;

    story.pass(A_WHILE).await;
    assert_eq!(story.telegram.next_text().await, "From the successor.");
    stalled.release();
    // The stalled worker has had its answer by the time that a later message has had its own.
    story.model.will([says("Later.")]);
    story.telegram.says(ROBIN, "and now?").await;
    assert_eq!(story.telegram.next_text().await, "Later.");
    assert_eq!(story.database.count("calls").await, 0);
    story.finish().await;
}

#[tokio::test]
async fn a_late_answer_resolves_an_unknown_outcome() {
    let story = Story::plan().telegram().start([refunds("1042"), says("A person is checking.")]).await;
    story.telegram.says(ROBIN, "please refund order 1042").await;
    assert_eq!(story.telegram.next_text().await, WAITING);
    let (id, handling) = (text(&story.approvals().await[0]["id"]), story.shop.hold_next());
    story.api("dana").approve(&id).await;
    handling.reached().await;

    story.pass(A_WHILE).await;
    assert_eq!(
        [story.telegram.next_text().await, story.telegram.next_text().await],
        [UNKNOWN, "A person is checking."]
    );
    // The stalled worker goes on to ask the model, but what it gets is fenced off.
    story.model.will([says("Too late.")]);
    handling.release();
    assert_eq!(story.telegram.next_text().await, CARRIED_OUT);
    eventually("the stalled worker has asked", async || (story.model.requests().len() == 3).then_some(())).await;
    assert_eq!(story.audit(&id).await[3..], ["call_started", "call_unknown", "call_succeeded"]);
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn a_worker_that_stalled_between_starting_a_call_and_sending_it_does_not_send_it() {
    let lookup = "[lookups.order]\nkind = 'http'\nurl = '${WORLD}/shop/orders/{{ $tool.parameters.order_id }}'";
    let story = Story::plan().set("tools.refund", "lookups = ['order']").section(lookup).start([]).await;
    let (id, looking_up) = (story.park_refund().await, story.shop.hold_next());
    story.api("dana").approve(&id).await;
    looking_up.reached().await;
    story.model.will([says("A person is checking.")]);
    story.pass(A_WHILE).await;
    assert_eq!(story.approval(&id).await["call"]["state"], "unknown");

    looking_up.release();
    eventually("it has owned up", async || (story.approval(&id).await["call"]["state"] == "failed").then_some(()))
        .await;
    assert_has(&text(&story.approval(&id).await["call"]["result"]), "did not send it");
    assert!(story.shop.requests.take_all().iter().all(|request| request.line.starts_with("GET")));
    story.finish().await;
}

#[tokio::test]
async fn servers_and_commands_that_start_at_once_on_a_new_database_all_find_its_schema() {
    let folder = tempfile::tempdir().unwrap();
    let database = Database::create(folder.path()).await;
    if !database.is_postgres() {
        Database { url: format!("{}?mode=rwc", database.url) }.texts("PRAGMA journal_mode = WAL").await;
    }
    let agent = "[models.main]\nprovider = 'ollama'\nmodel = 'any'\n[agents.support]\nmodel = 'main'";
    let config = format!("[database]\nurl = '{}'\n{agent}", database.url);
    std::fs::write(folder.path().join("config.toml"), config).unwrap();
    for output in
        futures_util::future::join_all((0..6).map(|_| countersign(folder.path(), &["approvals", "--json"], ""))).await
    {
        assert_eq!(output.status, 0, "{}", output.stderr);
    }
    assert_eq!(database.count("_sqlx_migrations").await, 1);
}

#[tokio::test]
async fn work_that_outlasts_a_lease_keeps_it() {
    let (thinking, posting) = (Hold::default(), Hold::default());
    let story = Story::plan().slack().start([]).await;
    story.slack.holds.push(posting.clone());
    story.park_refund().await;
    story.model.will([says("Slowly.").held(&thinking)]);
    story
        .api("shop")
        .post("/v1/agents/support/messages?wait=false", json!({ "session": "kim", "text": "hi" }))
        .await
        .ok();
    tokio::join!(thinking.reached(), posting.reached());

    let until = story.clock.now().as_microsecond() + 10_000_000;
    for table in ["runs", "deliveries"] {
        let renewed = format!("{table} WHERE due_at > {until} AND fence = 1");
        eventually("it is renewed", async || (story.database.count(&renewed).await == 1).then_some(())).await;
    }
    [thinking, posting].iter().for_each(Hold::release);
    story.slack.posts.next().await;
    story.finish().await;
}
