//! The order of a step's calls, and the time that a run may take.

use crate::support::*;

fn unreviewed() -> Plan {
    Story::plan().edit("review = \"finance\"", "review = \"none\"")
}

fn reads(order: &str) -> (&'static str, Value) {
    ("find_order", json!({ "order_id": order }))
}

fn writes(order: &str) -> (&'static str, Value) {
    ("refund", json!({ "order_id": order, "amount": 1 }))
}

async fn states(story: &Story) -> Vec<String> {
    story.database.texts("SELECT state FROM calls ORDER BY id").await
}

#[tokio::test]
async fn reads_run_side_by_side_and_writes_one_after_the_other() {
    let step = calls_all(&[reads("1"), reads("2"), writes("3"), writes("4"), reads("5")]);
    let story = unreviewed().telegram().start([step, says("Done.")]).await;
    let holds = [(); 4].map(|()| story.shop.hold_next());
    story.telegram.says(ROBIN, "go").await;
    let expected = [
        (0..2, ["running", "running", "waiting", "waiting", "waiting"]),
        (2..3, ["succeeded", "succeeded", "running", "waiting", "waiting"]),
        (3..4, ["succeeded", "succeeded", "succeeded", "running", "waiting"]),
    ];
    for (under_way, then) in expected {
        for hold in &holds[under_way.clone()] {
            hold.reached().await;
        }
        assert_eq!(states(&story).await, then);
        holds[under_way].iter().for_each(Hold::release);
    }
    story.settle().await;
    assert_eq!((story.shop.requests.take_all().len(), story.telegram.messages.take_all().len()), (5, 3));
    story.finish().await;
}

#[tokio::test]
async fn with_one_tool_at_a_time_reads_take_turns_too() {
    let plan = Story::plan().telegram().set("agents.support", "one_tool_at_a_time = true");
    let story = plan.start([calls_all(&[reads("1"), reads("2")]), says("Both.")]).await;
    let first = story.shop.hold_next();
    story.telegram.says(ROBIN, "go").await;
    first.reached().await;
    assert_eq!(states(&story).await, ["running", "waiting"]);
    first.release();
    assert_eq!(story.telegram.next_text().await, "Both.");
    assert_eq!(story.shop.requests.take_all().len(), 2);
    story.finish().await;
}

async fn held_in_the_first_of_two_writes(answer: &str) -> (Story, Hold) {
    let story = unreviewed().killable().start([calls_all(&[writes("1"), writes("2")]), says(answer)]).await;
    let (first, message) = (story.shop.hold_next(), json!({ "session": "s", "text": "go" }));
    story.api("shop").post("/v1/agents/support/messages?wait=false", message).await.ok();
    first.reached().await;
    (story, first)
}

#[tokio::test]
async fn a_crash_in_one_write_leaves_no_doubt_about_the_next() {
    let (mut story, _first) = held_in_the_first_of_two_writes("Partly.").await;
    story.crash().await;
    story.settle().await;
    assert_eq!(states(&story).await, ["unknown", "succeeded"]);
    let sent = Vec::from_iter(story.shop.requests.take_all().iter().map(|request| request.json()["order_id"].clone()));
    assert_eq!(sent, ["1", "2"]);
    story.finish().await;
}

#[tokio::test]
async fn a_call_that_the_model_writes_twice_in_one_step_is_made_once() {
    let story = unreviewed().start([calls_all(&[writes("1"), writes("1")]), says("Done.")]).await;
    story.api("shop").send("robin", "go").await;
    assert_has(&story.model.last_result(), "It was made once");
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn the_time_limit_counts_work_and_not_the_wait_for_a_review() {
    let story = Story::plan().set("agents.support", "time_limit = '6s'").start([]).await;
    let id = story.park_refund().await;
    story.pass(Duration::from_secs(3600)).await;
    story.model.will([looks_up("1"), says("As far as I got.")]);
    story.shop.replies.push(Reply::With(200, "Refunded.".into()));
    let slow = story.shop.hold_next();
    story.api("dana").approve(&id).await;
    slow.reached().await;
    assert!(story.model.last_request().raw["tools"].is_array());

    story.clock.advance(Duration::from_secs(6));
    slow.release();
    story.settle().await;
    assert_has(&story.model.last_result(), "cannot call tools any more");
    assert!(story.model.last_request().raw["tools"].is_null());
    assert_eq!(story.run_of(&id).await["output"], "As far as I got.");

    story.model.will([says("Hello again.")]);
    story.api("shop").send("robin", "hi").await;
    assert_lacks(&story.model.last_request().transcript(), "cannot call tools");
    story.shop.requests.take_all();
    story.finish().await;
}

#[tokio::test]
async fn a_server_that_is_stopping_leaves_the_next_write_to_its_successor() {
    let (mut story, first) = held_in_the_first_of_two_writes("Both.").await;
    let port = story.url.trim_start_matches("http://").to_owned();
    tokio::join!(story.stop(), async {
        eventually("it has stopped listening", async || tokio::net::TcpStream::connect(&port).await.err()).await;
        first.release();
    });
    assert_eq!(states(&story).await, ["succeeded", "waiting"]);
    story.start_again().await;
    story.settle().await;
    assert_eq!(story.shop.requests.take_all().len(), 2);
    story.finish().await;
}
