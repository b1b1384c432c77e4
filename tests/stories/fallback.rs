//! A model that fails: retries, the fallback, and who is told what.

use crate::support::*;

fn with_spare() -> Plan {
    Story::plan().model("spare", "anthropic").set("agents.support", "fallback_model = 'spare'")
}

fn asked(story: &Story) -> Vec<String> {
    story.model.requests().iter().map(|request| text(&request.raw["model"])).collect()
}

#[tokio::test]
async fn what_may_pass_is_tried_again_and_what_will_not_is_not() {
    let in_stream = |code| Turn::Streams(json!({ "error": { "code": code, "message": "from upstream" } }));
    let overloaded = json!({ "type": "error", "error": { "type": "overloaded_error", "message": "Overloaded" } });
    let passing = [
        ("openai", Turn::Busy("0")),
        ("openai", Turn::Fails(429, json!({ "code": "slow_down" }))),
        ("anthropic", Turn::Fails(529, json!({ "type": "overloaded_error" }))),
        ("anthropic", Turn::Streams(overloaded)),
        ("anthropic", Turn::Busy("0")),
        ("openrouter", in_stream(502)),
        ("gemini", says(" ")),
    ];
    for (provider, failure) in passing {
        let story = Story::plan().model("main", provider).start([failure.clone(), says("Here.")]).await;
        assert_eq!(story.api("shop").send("robin", "hi").await["output"], "Here.", "{provider} {failure:?}");
        story.finish().await;
    }
    let failed =
        json!({ "id": "r", "status": "failed", "model": "any", "output": [], "error": { "code": "invalid_prompt" } });
    let lasting = [
        ("openai", Turn::Fails(429, json!({ "type": "insufficient_quota" })), "credit"),
        ("openai", Turn::Fails(429, json!({ "code": "project_spend_limit_exceeded" })), "credit"),
        ("openai", Turn::Fails(400, json!({ "message": "too long" })), "too long"),
        ("openai", Turn::Fails(401, json!({ "message": format!("bad key {MODEL_KEY}") })), "bad key [secret]"),
        ("openai", Turn::Busy("3600"), "HTTP 429"),
        ("anthropic", Turn::Fails(429, json!({ "type": "rate_limit_error" })), "credit"),
        ("openai", Turn::Streams(json!({ "type": "error", "code": "context_length_exceeded" })), "context_length"),
        ("openai", Turn::Streams(json!({ "type": "response.failed", "response": failed })), "invalid_prompt"),
        ("openrouter", Turn::Fails(402, json!({})), "credit"),
        ("openrouter", in_stream(402), "from upstream"),
        ("gemini", Turn::Streams(json!({ "promptFeedback": { "blockReason": "SAFETY" } })), "SAFETY"),
    ];
    for (provider, failure, cause) in lasting {
        let story = Story::plan().model("main", provider).start([failure]).await;
        let run = story.api("shop").send("robin", "hi").await;
        assert_eq!([&run["status"], &run["output"]], ["failed", APOLOGY]);
        assert_has(&text(&run["error"]), cause);
        story.finish().await;
    }
}

#[tokio::test]
async fn the_fallback_goes_on_after_a_call_without_making_it_again_and_stays_for_a_while() {
    let script =
        [refunds("1042"), is_down(), is_down(), is_down(), says("Refunded."), says("Again me."), says("Back.")];
    let story = with_spare().edit("review = \"finance\"", "review = \"none\"").start(script).await;
    let run = story.api("shop").send("robin", "refund 1042").await;
    assert_eq!(run["output"], "Refunded.");
    assert_eq!(story.model.last_result(), r#"{"receipt":"R-77"}"#);
    story.shop.requests.next().await;
    let steps = story.api("admin").details(&run).await["steps"].clone();
    assert_eq!([&steps[0]["model"], &steps[1]["model"]], ["main", "spare"]);

    story.api("shop").send("kim", "hi").await;
    story.pass(A_WHILE).await;
    story.api("shop").send("kim", "hi").await;
    assert_eq!(asked(&story), ["any", "any", "any", "any", "spare", "spare", "any"]);
    story.finish().await;
}

#[tokio::test]
async fn no_pause_is_waited_out_that_would_end_after_the_fallback_is_due() {
    let story = with_spare().start([Turn::Busy("20"), says("At once.")]).await;
    assert_eq!(story.api("shop").send("robin", "hi").await["output"], "At once.");
    assert_eq!(asked(&story), ["any", "spare"]);
    story.finish().await;
}

#[tokio::test]
async fn a_silent_model_is_left_for_the_fallback_and_gets_its_time_if_that_fails() {
    let script = [Turn::Stalls, Turn::Fails(401, json!({})), says("Slow but sure.")];
    let story = with_spare().set("agents.support", "fallback_after = '2s'").start(script).await;
    assert_eq!(story.api("shop").send("robin", "hi").await["output"], "Slow but sure.");
    assert_eq!(asked(&story), ["any", "spare", "any"]);

    story.finish().await;
}

#[tokio::test]
async fn if_all_fail_the_user_gets_an_apology_and_admins_the_causes_once() {
    let failures =
        [Turn::Fails(400, json!({ "message": "first cause" })), Turn::Fails(402, json!({ "message": "second cause" }))];
    let story = with_spare().telegram().alerts().start([failures.clone(), failures].concat()).await;
    for _ in 0..2 {
        story.telegram.says(ROBIN, "hi").await;
        assert_eq!(story.telegram.next_text().await, APOLOGY);
    }
    let (alert, dashboard) =
        (story.slack.posts.next().await.text(), story.signed_in("admin").await.open("/attention").await);
    for told in ["support could not answer", "main: the model answered HTTP 400", "first cause", "second cause"] {
        assert_has(&alert, told);
        assert_has(&dashboard, told);
    }
    assert_lacks(&story.signed_in("dana").await.open("/attention").await, "first cause");
    story.finish().await;
}
