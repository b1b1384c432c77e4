//! What processes on one PostgreSQL database hear from each other, share, and take over.

use super::setting;
use crate::support::*;
use countersign::app::App;
use sqlx::postgres::PgListener;

fn api_at(app: &App, story: &Story, caller: &str) -> Api {
    Api { url: app.gate.config.server.link(""), ..story.api(caller) }
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn an_open_page_hears_what_another_process_did_and_no_announcement_names_a_user() {
    setting("COUNTERSIGN_TEST_POSTGRES");
    let story = Story::plan().start([]).await;
    let (other, mut listener) = (story.another_server().await, PgListener::connect(&story.database.url).await.unwrap());
    listener.listen("countersign").await.unwrap();
    let mut events = story.signed_in("dana").await.request(reqwest::Method::GET, "/events").send().await.unwrap();
    events.chunk().await.unwrap();

    story.model.will([refunds("1")]);
    api_at(&other, &story, "shop").send("robin", "refund").await;
    assert_has(&String::from_utf8_lossy(&events.chunk().await.unwrap().unwrap()), "look");
    let announcement = listener.recv().await.unwrap();
    assert!(announcement.payload().split(' ').all(|word| u64::from_str_radix(word, 16).is_ok()), "{announcement:?}");
    drop(events);
    other.stop().await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn one_process_polls_the_bot_and_another_takes_over_when_it_stops_or_is_killed() {
    setting("COUNTERSIGN_TEST_POSTGRES");
    let mut story = Story::plan().telegram().killable().start(["One.", "Two.", "Three."].map(says)).await;
    let exchange = async |story: &Story, answer: &str| {
        story.telegram.says(ROBIN, "hi").await;
        assert_eq!(story.telegram.next_text().await, answer);
        story.settle().await;
        story.database.texts("SELECT holder FROM leads WHERE name LIKE 'Telegram%'").await
    };
    let first = exchange(&story, "One.").await;
    let second = Process::serve(story.folder.path()).await;
    // Time for the second to have polled, if it were going to.
    story.command(&["approvals"]).await;
    assert_eq!(story.telegram.most_polls_at_once(), 1);

    story.stop().await;
    let after_stop = exchange(&story, "Two.").await;
    story.start_again().await;
    second.kill().await;
    let after_kill = exchange(&story, "Three.").await;
    assert!(first != after_stop && after_stop != after_kill);
    story.finish().await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn a_frozen_process_loses_its_run_and_what_it_does_on_waking_counts_for_nothing() {
    setting("COUNTERSIGN_TEST_POSTGRES");
    let thinking = Hold::default();
    let story = Story::plan().killable().start([refunds("stale").held(&thinking), refunds("fresh")]).await;
    let message = json!({ "session": "robin", "text": "refund" });
    story.api("shop").post("/v1/agents/support/messages?wait=false", message).await.ok();
    thinking.reached().await;
    let other = story.another_server().await;
    story.process().signal("STOP").await;
    thinking.release();

    eventually("it is taken over", async || (story.database.count("approvals").await == 1).then_some(())).await;
    story.process().signal("CONT").await;
    story.until_logged("another worker has taken over").await;
    let [approval] = &story.approvals().await[..] else { panic!("there is not exactly one approval") };
    assert_eq!(approval["tool"]["parameters"]["order_id"], "fresh");
    other.stop().await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn a_users_rate_and_the_tries_to_sign_in_are_counted_across_processes() {
    setting("COUNTERSIGN_TEST_POSTGRES");
    let story =
        Story::plan().set("agents.support", "limits = { messages_a_minute = 3 }").start(vec![says("Hi."); 3]).await;
    let other = story.another_server().await;
    let apis = [story.api("shop"), api_at(&other, &story, "shop")];
    let (mut messages, mut tries) = (Vec::new(), Vec::new());
    for api in apis.iter().cycle().take(5) {
        messages.push(api.send_json(json!({ "session": "robin", "text": "hi" })).await.status);
    }
    for api in apis.iter().cycle().take(12) {
        tries.push(api.get("/login/a-guess").await.status);
    }
    assert_eq!((&messages[..], &tries[9..]), (&[200, 200, 200, 429, 429][..], &[404, 429, 429][..]));
    other.stop().await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn while_the_database_is_away_nothing_is_acknowledged_and_an_outcome_waits_for_it() {
    let server = Database { url: setting("COUNTERSIGN_TEST_POSTGRES") + "/postgres" };
    let story = Story::plan().slack().start([]).await;
    let (sent, _) = (story.park(refunds("1")).await, story.slack.posts.next().await);
    let (_, card) = (story.park(refunds("2")).await, story.slack.posts.next().await);
    let handling = story.shop.hold_next();
    story.api("dana").approve(&sent).await;
    handling.reached().await;

    let name = story.database.url.rsplit('/').next().unwrap();
    let set_read_only = async |is_on: bool| {
        server.texts(&format!("ALTER DATABASE {name} SET default_transaction_read_only = {is_on}")).await;
        server
            .texts(&format!(
                "SELECT pg_terminate_backend(pid, 5000)::text FROM pg_stat_activity WHERE datname = '{name}'"
            ))
            .await;
    };
    set_read_only(true).await;
    handling.release();
    let refused = story.api("shop").send_json(json!({ "session": "kim", "text": "hi" })).await;
    assert_eq!((refused.status, refused.header("retry-after")), (503, "2"));
    assert_eq!(story.api("shop").get("/readyz").await.status, 503);
    assert_eq!(
        Slack::post_click(&story.url, &card.click("U0DANA", "Approve"), SLACK_SIGNING_SECRET, 0).await.status,
        503
    );
    story.slack.ephemerals.next().await;

    story.model.will([says("Done.")]);
    set_read_only(false).await;
    story.settle().await;
    assert_eq!(story.audit(&sent).await[3..], ["call_started", "call_succeeded"]);
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn a_superseded_process_gives_its_run_back_and_what_it_spent_is_counted() {
    setting("COUNTERSIGN_TEST_POSTGRES");
    let thinking = Hold::default();
    let story = Story::plan().start([refunds("1").held(&thinking), refunds("2")]).await;
    let deploy = async {
        thinking.reached().await;
        story.edit_config("[people.sam]", "[people.sam]\ngroups = ['finance']");
        let newer = story.another_server().await;
        thinking.release();
        newer
    };
    let shop = story.api("shop");
    let (run, newer) = tokio::join!(shop.send("robin", "refund"), deploy);
    assert_eq!(
        (&run["approvals"][0]["tool"]["parameters"]["order_id"], &run["usage"]["requests"]),
        (&json!("2"), &json!(2))
    );
    newer.stop().await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn a_claim_keeps_to_its_limit_when_the_planner_expects_an_empty_outbox() {
    setting("COUNTERSIGN_TEST_POSTGRES");
    let story = Story::plan().start([]).await;
    let (other, address) = (story.another_server().await, countersign::domain::Address::default());
    story.database.texts("ANALYZE deliveries").await;
    let claimed = other.gate.store.write(async move |tx| {
        for _ in 0..300 {
            tx.send_unordered(&address, countersign::domain::Content::SignIn).await?;
        }
        tx.claim_deliveries("", 8).await
    });
    assert_eq!(claimed.await.unwrap().len(), 8);
    story.database.texts("DELETE FROM deliveries").await;
    other.stop().await;
    story.finish().await;
}
