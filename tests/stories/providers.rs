//! Each wire format, against a stand-in that refuses what its service refuses.

use crate::support::*;

const PROVIDERS: [&str; 3] = ["openai-compatible", "openai", "anthropic"];
const APOLOGY: &str = "Sorry, something went wrong on my side and I could not answer.";

fn on(provider: &str) -> Plan {
    Story::plan().edit("openai-compatible", provider)
}

#[tokio::test]
async fn parallel_calls_and_signed_reasoning_survive_a_review_a_restart_and_later_turns() {
    let both =
        calls_all(&[("find_order", json!({ "order_id": "1" })), ("refund", json!({ "order_id": "1", "amount": 5 }))]);
    for (provider, signed) in PROVIDERS.into_iter().zip([None, Some("encrypted_content\":"), Some("signature")]) {
        let mut story = on(provider).set("agents.support", "memory = { window = 1 }").start([says("Hello.")]).await;
        story.api("shop").send("robin", "hi").await;
        let id = story.park(both.clone()).await;
        // This moves the window on, but the waiting run must resume with the history that it began with.
        story.model.will([says("Still waiting."), says("Zażółć gęślą jaźń 👍"), says("Bye.")]);
        story.api("shop").send("robin", "well?").await;

        story.restart().await;
        assert_eq!(
            story.api("dana").decide(&id, "approve").await.ok()["run"]["output"],
            "Zażółć gęślą jaźń 👍",
            "{provider}"
        );
        let resumed = story.model.last_request();
        assert!(resumed.transcript().starts_with("user: hi\nassistant: Hello.\nuser: please refund"), "{provider}");
        assert_eq!(resumed.results(), [r#"{"item":"Teapot","total":49.5}"#, r#"{"receipt":"R-77"}"#]);
        assert_has(&resumed.system, "You help customers");
        signed.inspect(|signed| assert_has(&resumed.raw.to_string(), signed));
        assert_eq!(
            story.run_of(&id).await["steps"][0]["usage"],
            json!({ "input_tokens": 20, "output_tokens": 10 }),
            "{provider}"
        );

        assert_eq!(story.api("shop").send("robin", "thanks").await["output"], "Bye.");
        assert_eq!(story.shop.requests.take_all().len(), 2);
        story.finish().await;
    }
}

#[tokio::test]
async fn a_prompt_that_was_reworded_during_the_review_does_not_break_a_signed_history() {
    let mut story = on("anthropic").start([]).await;
    let id = story.park_refund().await;
    story.edit_config("You help", "You kindly help");
    story.restart().await;
    story.model.will([says("Done.")]);
    assert_eq!(story.api("dana").decide(&id, "approve").await.ok()["run"]["output"], "Done.");
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn broken_arguments_and_the_last_pass_leave_a_valid_history() {
    for provider in PROVIDERS {
        let story = on(provider)
            .set("agents.support", "max_steps = 1")
            .start([calls_raw("refund", "{\"amount\": "), says("Sorry.")])
            .await;
        assert_eq!(story.api("shop").send("robin", "refund").await["output"], "Sorry.", "{provider}");
        let last_pass = story.model.last_request();
        assert_has(&last_pass.results()[0], "not valid JSON");
        assert!(
            last_pass.raw["tools"].is_null() || last_pass.raw["tool_choice"].to_string().contains("none"),
            "{provider}"
        );
        story.finish().await;
    }
}

#[tokio::test]
async fn a_call_from_an_unfinished_answer_is_never_made() {
    for provider in PROVIDERS {
        let script =
            [Turn::BrokenOff(Box::new(refunds("1"))), says("Second try."), Turn::OutOfTokens(Box::new(refunds("1")))];
        let story = on(provider).start(script).await;
        assert_eq!(story.api("shop").send("robin", "one").await["output"], "Second try.", "{provider}");
        assert_eq!(story.api("shop").send("robin", "two").await["status"], "failed", "{provider}");
        assert!(story.approvals().await.is_empty());
        story.finish().await;
    }
}

#[tokio::test]
async fn an_overloaded_model_is_asked_again_but_one_without_credit_is_not() {
    let overloaded = Turn::Fails(529, json!({ "type": "overloaded_error" }));
    let unpaid = Turn::Fails(429, json!({ "type": "insufficient_quota" }));
    let story = Story::plan().start([overloaded, says("Here I am."), unpaid, says("Back.")]).await;
    assert_eq!(story.api("shop").send("robin", "one").await["output"], "Here I am.");

    let failed = story.api("shop").send("robin", "two").await;
    assert_eq!((&failed["status"], &failed["output"]), (&json!("failed"), &json!(APOLOGY)));
    assert_has(
        &text(&story.api("admin").get(&format!("/v1/runs/{}", text(&failed["run_id"]))).await.ok()["error"]),
        "HTTP 429",
    );
    assert_eq!(story.api("shop").send("robin", "three").await["output"], "Back.");
    story.finish().await;
}

#[tokio::test]
async fn the_user_hears_that_the_call_ran_even_if_the_model_then_fails() {
    let story = Story::plan().start([]).await;
    let id = story.park_refund().await;
    story.model.will([Turn::Fails(400, json!({ "message": "no" }))]);
    let run = story.api("dana").decide(&id, "approve").await.ok()["run"].clone();
    assert_eq!((&run["notices"], &run["output"]), (&json!([CARRIED_OUT]), &json!(APOLOGY)));
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn the_model_is_asked_for_by_exactly_its_name() {
    for provider in PROVIDERS {
        let story = on(provider).edit("\"any\"", "\"qwen-max\"").start([says("Hi.")]).await;
        story.api("shop").send("robin", "hi").await;
        let request = story.model.last_request().raw;
        assert_eq!(request["model"], "qwen-max");
        assert_lacks(&request.to_string(), "effort");
        story.finish().await;
    }
}
