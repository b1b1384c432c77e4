//! An admin stops a tool or an agent at once.

use crate::support::*;
use reqwest::Method;

const AGENT_PAUSED: &str = "Sorry, I have been paused and cannot help just now. Please try again later.";

async fn switch(story: &Story, caller: &str, method: Method, what: &str) -> Answer {
    Answer::to(story.api(caller).request(method, &format!("/v1/pauses/{what}"))).await
}

#[tokio::test]
async fn a_paused_tool_takes_no_new_call_and_no_approval_until_it_is_resumed() {
    let mut story = Story::plan()
        .set("tools.refund", "rules = [{ when = '$tool.parameters.amount < 5', then = 'allow' }]")
        .start([])
        .await;
    let id = story.park_refund().await;
    for caller in ["dana", "shop"] {
        switch(&story, caller, Method::PUT, "tool/refund").await.problem(403);
    }
    assert_has(&switch(&story, "admin", Method::PUT, "tool/refnud").await.problem(404), "Did you mean `refund`?");
    assert_has(&story.command(&["pause", "tool", "refund"]).await.stdout, "The tool refund is paused, by admin since");

    for call in [refunds_sum(1.0), refunds("7")] {
        assert_eq!(
            story.attempt("alex", call).await["notices"],
            json!(["“refund” is paused just now. It was not carried out."])
        );
    }
    story.restart().await;
    assert_has(&story.api("dana").decide(&id, "approve").await.problem(409), "An admin has paused this tool");
    assert_has(&story.signed_in("dana").await.reads("/attention").await, "The tool refund paused by admin");

    let mut admin = story.signed_in("admin").await;
    assert_has(&admin.open("/agents").await, "Resume refund");
    admin.submit("/switches", &[("kind", "tool"), ("name", "refund"), ("paused", "false")]).await;
    story.model.will([says("Done.")]);
    story.api("dana").decide(&id, "approve").await.ok();
    story.shop.requests.next().await;
    let events = story
        .database
        .texts("SELECT kind || ' by ' || actor FROM events WHERE subject = 'tool:refund' ORDER BY at")
        .await;
    assert_eq!(events, ["paused by admin", "resumed by admin"]);
    story.finish().await;
}

#[tokio::test]
async fn a_call_that_is_approved_but_has_not_started_is_stopped_too() {
    let mut story = Story::plan().start([]).await;
    let id = story.park_refund().await;
    story.stop().await;
    assert_eq!(story.command(&["approvals", "approve", &id, "--as", "dana"]).await.status, 0);
    assert_eq!(story.command(&["pause", "agent", "support"]).await.status, 0);
    story.start_again().await;
    story.settle().await;
    assert_eq!(story.approval(&id).await["call"]["skipped"], "paused");
    assert_eq!(story.run_of(&id).await["output"], AGENT_PAUSED);
    story.finish().await;
}

#[tokio::test]
async fn a_paused_agent_stops_in_mid_thought_and_asks_its_model_nothing() {
    let story = Story::plan().start([]).await;
    let shop = story.api("shop");
    for thought in [says("Everything is free!"), calls("find_order", json!({ "order_id": "1" }))] {
        let hold = Hold::default();
        story.model.will([thought.held(&hold)]);
        let pause = async {
            hold.reached().await;
            assert_eq!(switch(&story, "admin", Method::PUT, "agent/support").await.ok()["items"][0]["name"], "support");
            hold.release();
        };
        let (run, ()) = tokio::join!(shop.send("robin", "hi"), pause);
        assert_eq!((&run["status"], &run["output"]), (&json!("cancelled"), &json!(AGENT_PAUSED)));
        assert_eq!(shop.send("robin", "hello?").await["output"], AGENT_PAUSED);
        assert_eq!(switch(&story, "admin", Method::DELETE, "agent/support").await.ok(), json!({ "items": [] }));
    }
    story.model.will([says("I am back.")]);
    assert_eq!(shop.send("robin", "and now?").await["output"], "I am back.");
    assert_lacks(&story.model.last_request().transcript(), "free");
    story.finish().await;
}
