//! `answer_review`: the user gets an answer only once a person has approved it.

use crate::support::*;
use reqwest::Method;

const CHECKING: &str = "A person is checking my answer. You will get it here.";

fn plan() -> Plan {
    Story::plan().set("agents.support", "answer_review = 'finance'")
}

#[tokio::test]
async fn a_draft_is_neither_streamed_nor_shown_and_the_edited_answer_is_what_is_remembered() {
    let story = plan().slack().start([says("You will get a free teapot.")]).await;
    let mut customer = story.visitor();
    customer.open("/chat/support").await;
    let mut events = customer.request(Method::GET, "/chat/support/events").send().await.unwrap();
    customer.says("what will you do about it?").await;
    let card = story.slack.posts.next().await;
    assert_has(&card.text(), "support wants to send an answer");
    assert_has(
        &card.text(),
        "answer: You will get a free teapot.\nIn answer to\nquestion: what will you do about it?\n",
    );
    customer.sees(CHECKING).await;

    assert_has(
        &story.api("dana").edit(&card.approval(), json!({ "answer": " " })).await.problem(422),
        "cannot be empty",
    );
    story.api("dana").edit(&card.approval(), json!({ "answer": "We are **looking into it**." })).await.ok();
    let mut received = String::new();
    while !received.contains("<strong>looking into it") {
        received += &String::from_utf8_lossy(&events.chunk().await.unwrap().unwrap());
    }
    assert_lacks(&received, "teapot");
    assert_lacks(&received, "\"draft\"");
    story.slack.updated(&card, "The answer was sent.").await;

    story.model.will([says("You are welcome.")]);
    customer.says("thanks").await;
    story.slack.posts.next().await;
    assert_eq!(
        story.model.last_request().transcript(),
        "user: what will you do about it?\nassistant: We are **looking into it**.\nuser: thanks"
    );
    story.finish().await;
}

#[tokio::test]
async fn a_held_answer_survives_a_crash_and_is_sent_once() {
    let mut story = plan().telegram().killable().start([says("Hello!")]).await;
    story.telegram.says(ROBIN, "hi").await;
    assert_eq!(story.telegram.next_text().await, CHECKING);
    story.settle().await;
    story.crash().await;
    let id = text(&story.approvals().await[0]["id"]);
    assert_eq!(story.api("dana").decide(&id, "approve").await.ok()["run"]["output"], "Hello!");
    assert_eq!(story.telegram.next_text().await, "Hello!");
    story.finish().await;
}

#[tokio::test]
async fn a_draft_that_is_rejected_or_times_out_never_reaches_the_client() {
    let script = [says("A secret draft."), says("A secret draft.")];
    let story = plan()
        .set("tools.refund", "rules = [{ when = '$tool.parameters.amount < 5', then = 'allow' }]")
        .start(script)
        .await;
    let shop = story.api("shop");
    let runs = [shop.send("robin", "hi").await, shop.send("robin", "hi").await];
    story.api("dana").vote(&approval_of(&runs[0]), json!({ "decision": "reject", "reason": "Too rude" })).await.ok();
    story.pass(PAST_THE_DEADLINE).await;

    let notices = [
        "A reviewer did not approve my answer, so it was not sent.",
        "Nobody reviewed my answer in time, so it was not sent.",
    ];
    for (run, notice) in runs.iter().zip(notices) {
        let ended = shop.get(&format!("/v1/runs/{}", text(&run["run_id"]))).await.ok();
        assert_eq!((&ended["output"], &ended["notices"]), (&Value::Null, &json!([notice])));
        assert_lacks(&format!("{run}{ended}{}", shop.get("/v1/approvals").await.body), "secret draft");
    }

    // The model hears why, and a draft that was not sent starts no cooldown.
    story.model.will([refunds_sum(1.0), says("Done.")]);
    shop.send("robin", "refund one euro").await;
    story.shop.requests.next().await;
    assert_has(
        &story.model.last_request().transcript(),
        "[This answer was never sent. REJECTED: a reviewer said no, with the reason \"Too rude\"",
    );
    assert_lacks(&story.model.last_request().transcript(), "secret draft");
    story.finish().await;
}

#[tokio::test]
async fn the_model_cannot_call_the_tool_that_holds_its_answers() {
    let story = plan().start([calls("final_answer", json!({ "answer": "Hi" })), says("Hello")]).await;
    assert_eq!(items(&story.api("shop").send("robin", "hi").await["approvals"]).len(), 1);
    assert_has(&story.model.last_result(), "there is no tool `final_answer`");
    story.finish().await;
}
