//! A service is sent no more than it takes, and all of a burst arrives.

use crate::support::*;
use std::collections::HashSet;

/// Each is for a user of its own.
async fn park_many(story: &Story, count: usize) {
    story.model.will(vec![refunds("1"); count]);
    let batch = Vec::from_iter((0..count).map(|id| json!({ "id": id, "session": id.to_string(), "text": "refund" })));
    story.api("shop").post("/v1/agents/support/batch?wait=false", json!({ "items": batch, "parallel": 64 })).await.ok();
    while story.database.count("approvals").await < count as i64 {
        let parked = story.database.count("approvals").await;
        eventually("more are parked", async || {
            (story.database.count("approvals").await > parked.min(count as i64 - 1)).then_some(())
        })
        .await;
    }
}

/// Returns once each delivery has been sent, or has been booked a turn in the future.
async fn until_all_wait(story: &Story) {
    let is_quiet = async || {
        let now = story.clock.now().as_microsecond();
        let due = format!("deliveries WHERE state = 'pending' AND (fence % 2 = 1 OR due_at <= {now})");
        (story.database.count(&due).await == 0).then_some(())
    };
    eventually("all wait for their turn", is_quiet).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_thousand_cards_all_arrive_at_slacks_pace_and_hold_up_no_other_channel() {
    let sales = "[reviews.sales]\nreviewers = ['sam']\nnotify = [{ channel = 'slack', to = 'C0SALES' }]";
    let plan = Story::plan().slack().edit(UNPACED, "").section(sales);
    let story = plan
        .tool("gift", "kind = 'http'\nmethod = 'POST'\nurl = '${WORLD}/shop/gifts'\nreview = 'sales'")
        .start([])
        .await;
    let began = story.clock.now();
    park_many(&story, 1000).await;
    story.park(calls("gift", json!({}))).await;
    story.slack.posts.next_where(|card| card.0["channel"] == "C0SALES").await;

    let mut arrived = HashSet::new();
    while arrived.len() < 1000 {
        until_all_wait(&story).await;
        story.slack.posts.take_all().iter().for_each(|card| assert!(arrived.insert(card.approval())));
        // One a second, and a burst of five.
        let seconds = story.clock.now().duration_since(began).as_secs() as usize;
        assert!(arrived.len() <= seconds + 5 && seconds < 1500, "{} cards after {seconds} s", arrived.len());
        story.clock.advance(Duration::from_secs(4));
    }
    story.finish().await;
}

#[tokio::test]
async fn after_a_429_nothing_goes_to_that_channel_until_it_is_over_and_then_not_all_at_once() {
    let story = Story::plan().slack().edit(UNPACED, "sends_a_minute = 1").start([]).await;
    *story.slack.outage.lock().unwrap() = Some(Outage::RateLimited { seconds: 600 });
    park_many(&story, 4).await;
    until_all_wait(&story).await;
    *story.slack.outage.lock().unwrap() = None;

    // The other three had turns in these minutes.
    for _ in 0..9 {
        story.clock.advance(Duration::from_secs(60));
        until_all_wait(&story).await;
    }
    story.slack.posts.assert_empty("Slack was not left in peace");
    let mut arrived = 0;
    while arrived < 4 {
        story.clock.advance(Duration::from_secs(60));
        until_all_wait(&story).await;
        let this_minute = story.slack.posts.take_all().len();
        assert!(this_minute <= 1);
        arrived += this_minute;
    }
    story.finish().await;
}

#[tokio::test]
async fn a_telegram_group_gets_at_most_twenty_messages_a_minute() {
    let plan =
        Story::plan().telegram().edit(UNPACED, "").edit("notify = [", "notify = [{ channel = 'bot', to = '-100' },");
    let story = plan.start([]).await;
    let (began, mut arrived) = (story.clock.now(), 0);
    park_many(&story, 30).await;
    while arrived < 30 {
        until_all_wait(&story).await;
        arrived += story.telegram.messages.take_all().len();
        assert!(arrived <= 20 || story.clock.now() > began + Duration::from_secs(60));
        story.clock.advance(Duration::from_secs(3));
    }
    story.finish().await;
}
