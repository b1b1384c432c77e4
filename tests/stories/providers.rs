//! Each wire format, against a stand-in that refuses what its service refuses.

use crate::support::*;

/// Each with what shows that its reasoning came back to it, if it must.
const PROVIDERS: [(&str, &str); 14] = [
    ("openai", "sealed thoughts"),
    ("openai/chat", ""),
    ("azure", "sealed thoughts"),
    ("azure/chat", ""),
    ("anthropic", "signature"),
    ("gemini", "c2lnbmVkIGJ5IEdlbWluaQ=="),
    ("mistral", ""),
    ("groq", ""),
    ("deepseek", "\"reasoning_content\":\"Hmm.\""),
    ("qwen", "\"reasoning_content\":\"Hmm.\""),
    ("xai", ""),
    ("openrouter", "Let me think."),
    ("ollama", ""),
    ("openai-compatible", ""),
];

fn on(provider: &str) -> Plan {
    Story::plan().model("main", provider)
}

fn looks_up_two() -> Turn {
    calls_all(&[("find_order", json!({ "order_id": "1" })), ("find_order", json!({ "order_id": "2" }))])
}

#[tokio::test]
async fn parallel_calls_and_signed_reasoning_survive_a_review_a_restart_and_later_turns() {
    let both =
        calls_all(&[("find_order", json!({ "order_id": "1" })), ("refund", json!({ "order_id": "1", "amount": 5 }))]);
    for (provider, signed) in PROVIDERS {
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
        assert_has(&resumed.raw.to_string(), signed);
        let usage = &story.run_of(&id).await["steps"][0]["usage"];
        assert_eq!(
            [&usage["input_tokens"], &usage["cached_tokens"], &usage["output_tokens"]],
            [20, 8, 10],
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
    for (provider, _) in PROVIDERS {
        let story = on(provider)
            .set("agents.support", "max_steps = 1")
            .start([calls_raw("refund", "{\"amount\": "), says("Sorry.")])
            .await;
        assert_eq!(story.api("shop").send("robin", "refund").await["output"], "Sorry.", "{provider}");
        let last_pass = story.model.last_request();
        // Gemini's arguments are always an object.
        assert_has(&last_pass.results()[0], if provider == "gemini" { "is missing" } else { "not valid JSON" });
        assert!(
            last_pass.raw["tools"].is_null()
                || json!([last_pass.raw["tool_choice"], last_pass.raw["toolConfig"]])
                    .to_string()
                    .to_lowercase()
                    .contains("none"),
            "{provider}"
        );
        story.finish().await;
    }
}

#[tokio::test]
async fn a_call_from_an_unfinished_answer_is_never_made() {
    for (provider, _) in PROVIDERS {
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
async fn an_answer_shows_that_it_was_cut_off_and_hides_the_reasoning_before_it() {
    let turns = [Turn::OutOfTokens(Box::new(says("It is not"))), says("<think>They are rude.</think>\n\nOf course.")];
    let story = on("ollama").start(turns).await;
    assert_eq!(story.api("shop").send("robin", "hi").await["output"], "It is not […]");
    assert_eq!(story.api("shop").send("robin", "hi").await["output"], "Of course.");
    story.finish().await;
}

#[tokio::test]
async fn a_server_that_does_not_stream_is_named_as_the_cause() {
    let story = on("ollama").start(vec![Turn::Fails(200, json!({})); 3]).await;
    assert_has(&text(&story.api("shop").send("robin", "hi").await["error"]), "no stream of events");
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
    for provider in ["qwen", "openai", "anthropic"] {
        let story = on(provider).edit("\"any\"", "\"qwen-max\"").start([says("Hi.")]).await;
        story.api("shop").send("robin", "hi").await;
        let request = story.model.last_request();
        assert_eq!(request.raw["model"], "qwen-max");
        assert_lacks(&request.raw.to_string(), "effort");
        story.finish().await;
    }
}

#[tokio::test]
async fn a_history_with_parallel_calls_from_any_provider_is_valid_for_every_other() {
    let names = Vec::from_iter((0..PROVIDERS.len()).map(|number| format!("m{number}")));
    let mut plan = Story::plan().edit(r#"agents = ["support"]"#, &format!("agents = {names:?}"));
    for (name, (provider, _)) in names.iter().zip(PROVIDERS) {
        let memory = "memory = { key = '{{ $session }}', window = 50 }";
        plan = plan
            .model(name, provider)
            .section(&format!("[agents.{name}]\nmodel = '{name}'\ntools = ['find_order']\n{memory}"));
    }
    let story = plan.start([]).await;
    // In the second round, each reads what all have written.
    for name in names.iter().chain(&names) {
        story.model.will([looks_up_two(), says("Teapots.")]);
        let run = story
            .api("shop")
            .post(&format!("/v1/agents/{name}/messages"), json!({ "session": "s", "text": "look" }))
            .await;
        assert_eq!(run.ok()["output"], "Teapots.", "{:?}", story.model.faults.take_all());
    }
    assert_eq!((story.model.last_request().results().len(), story.shop.requests.take_all().len()), (56, 56));
    story.finish().await;
}

#[tokio::test]
async fn any_provider_can_take_over_from_one_that_fails_between_two_steps() {
    // These four write the ids and the reasoning that others are most likely to refuse.
    for first in ["anthropic", "gemini", "openrouter", "openai"] {
        let agents = Vec::from_iter((0..PROVIDERS.len()).map(|number| format!("a{number}")));
        let mut plan = Story::plan().edit(r#"agents = ["support"]"#, &format!("agents = {agents:?}"));
        for (agent, (spare, _)) in agents.iter().zip(PROVIDERS) {
            plan = plan.model(&format!("first_{agent}"), first).model(&format!("spare_{agent}"), spare).section(&format!(
                "[agents.{agent}]\nmodel = 'first_{agent}'\nfallback_model = 'spare_{agent}'\ntools = ['find_order']"
            ));
        }
        let story = plan.start([]).await;
        for agent in &agents {
            story.model.will([
                looks_up_two(),
                looks_up_two(),
                Turn::Fails(402, json!({})),
                looks_up_two(),
                says("Teapots."),
            ]);
            let message = json!({ "session": "s", "text": "look" });
            let run = story.api("shop").post(&format!("/v1/agents/{agent}/messages"), message).await.ok();
            assert_eq!(run["output"], "Teapots.", "from {first}: {:?}", story.model.faults.take_all());
            assert_eq!(story.shop.requests.take_all().len(), 6);
        }
        story.finish().await;
    }
}

#[tokio::test]
async fn temperature_token_limit_and_extra_fields_reach_each_provider_under_its_own_names() {
    let limit_in = |provider| match provider {
        "openai" | "azure" => "\"max_output_tokens\":77",
        "openai/chat" | "azure/chat" => "\"max_completion_tokens\":77",
        "gemini" => "\"maxOutputTokens\":77",
        _ => "\"max_tokens\":77",
    };
    for (provider, _) in PROVIDERS {
        let extra = if provider == "gemini" { "\nextra.generationConfig.top_k = 3" } else { "\nextra.top_k = 3" };
        let story = on(provider)
            .set("models.main", &format!("temperature = 0.25\nmax_tokens = 77{extra}"))
            .start([says("Hi.")])
            .await;
        assert_eq!(story.api("shop").send("robin", "hi").await["output"], "Hi.", "{provider}");
        let request = story.model.last_request().raw;
        [limit_in(provider), "\"temperature\":0.25", "\"top_k\":3"]
            .iter()
            .for_each(|field| assert_has(&request.to_string(), field));

        story.finish().await;
    }
}

#[tokio::test]
async fn what_never_changes_comes_first_and_is_marked_for_the_cache() {
    let requests_of = async |provider, caching| {
        let plan =
            on(provider).edit("\"any\"", "\"anthropic/any\"").edit("their orders.", "their orders. It is {{ $now }}.");
        let story =
            plan.set("models.main", &format!("prompt_caching = {caching}")).start([says("Hi."), says("Hi.")]).await;
        for user in ["robin", "kim"] {
            story.api("shop").send(user, "hi").await;
        }
        let requests = story.model.requests();
        story.finish().await;
        [requests[0].raw.clone(), requests[1].raw.clone()]
    };
    let [first, second] = requests_of("anthropic", true).await;
    assert!(text(&first["system"][0]["text"]).ends_with("You help customers with their orders. It is "));
    assert_eq!([&first["system"][0], &first["tools"]], [&second["system"][0], &second["tools"]]);
    assert_ne!(first["system"][1], second["system"][1]);
    assert_eq!([&first["system"][0]["cache_control"]["type"], &first["cache_control"]["type"]], ["ephemeral"; 2]);

    let [first, second] = requests_of("openai", true).await;
    assert!(first["prompt_cache_key"].is_string() && first["prompt_cache_key"] == second["prompt_cache_key"]);
    assert_eq!(requests_of("openrouter", true).await[0]["cache_control"]["type"], "ephemeral");
    assert_lacks(&requests_of("anthropic", false).await[0].to_string(), "cache_control");
}

#[tokio::test]
async fn an_address_as_its_portal_shows_it_gets_the_path_of_the_api() {
    let (responses, chat) = ("/openai/v1/responses", "/v1/chat/completions");
    for (provider, written, path) in [("azure", "", responses), ("ollama", "", chat), ("ollama", chat, chat)] {
        let story = on(provider)
            .edit(&format!("${{WORLD}}/model/{provider}"), &format!("${{WORLD}}{written}"))
            .start([says("Hi.")])
            .await;
        story.api("shop").send("robin", "hi").await;
        assert_eq!(story.model.last_request().path, path);
        story.finish().await;
    }
    let story = on("gemini").edit("\"any\"", "\"models/gemini-3-flash\"").start([says("Hi.")]).await;
    story.api("shop").send("robin", "hi").await;
    assert_eq!(story.model.last_request().path, "/gemini/models/gemini-3-flash:streamGenerateContent");
    story.finish().await;
}

#[tokio::test]
async fn a_model_that_cannot_reason_is_asked_to_only_once() {
    let refusal = Turn::Fails(400, json!({ "message": "Encrypted content is not supported with this model." }));
    let story = on("openai").start([refusal, says("Hi."), says("Hi.")]).await;
    for _ in 0..2 {
        assert_eq!(story.api("shop").send("robin", "hi").await["output"], "Hi.");
    }
    assert_eq!(
        Vec::from_iter(story.model.requests().iter().map(|request| request.raw["include"].is_array())),
        [true, false, false]
    );
    story.finish().await;
}
