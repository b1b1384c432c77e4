//! Structured output, and the steps before and after the model.

use crate::support::*;

const EXAMPLE: &str = "output = { example = { mood = 'glad', items = [{ name = 'tea', count = 2 }] } }";

fn with_output(line: &str) -> Plan {
    Story::plan().set("agents.support", line)
}

fn valid() -> Value {
    json!({ "mood": "calm", "items": [{ "name": "pot", "count": 1 }] })
}

#[tokio::test]
async fn output_is_json_and_each_provider_holds_the_model_to_it_where_it_can() {
    let held_by = [
        ("openai", "/text/format/type", "json_schema", true),
        ("azure/chat", "/response_format/type", "json_schema", true),
        ("anthropic", "/output_config/format/type", "json_schema", true),
        ("gemini", "/generationConfig/responseMimeType", "application/json", false),
        ("mistral", "/response_format/type", "json_schema", false),
        ("ollama", "/response_format/type", "json_schema", false),
        ("deepseek", "/response_format/type", "json_object", false),
        ("groq", "/response_format/type", "json_object", false),
    ];
    for (provider, place, format, even_with_tools) in held_by {
        for tools in ["[\"find_order\"]", "[]"] {
            let plan = with_output(EXAMPLE).model("main", provider).edit("[\"find_order\", \"refund\"]", tools);
            let story = plan.start([answers(valid())]).await;
            assert_eq!(story.api("shop").send("robin", "hi").await["output"], valid(), "{provider}");
            let request = story.model.last_request();
            assert_eq!(
                request.raw.pointer(place).map(text),
                (even_with_tools || tools == "[]").then(|| format.into()),
                "{provider}"
            );
            assert_has(&request.system, r#""required":["mood","items"]"#);
            story.finish().await;
        }
    }
}

#[tokio::test]
async fn a_schema_that_the_provider_would_change_or_refuses_is_only_checked_here() {
    let optional = r#"output.schema = '{"type": "object", "properties": {"a": {"type": "string"}, "b": {"type": "string"}}, "required": ["a"]}'"#;
    let story = with_output(optional).model("main", "openai").start([answers(json!({ "a": "only" }))]).await;
    assert_eq!(story.api("shop").send("robin", "hi").await["output"], json!({ "a": "only" }));
    assert!(story.model.last_request().raw["text"].is_null());
    story.finish().await;

    let refusal = Turn::Fails(400, json!({ "message": "This model does not support output_config.format." }));
    let story = with_output(EXAMPLE).model("main", "anthropic").start([refusal, answers(valid())]).await;
    assert_eq!(story.api("shop").send("robin", "hi").await["output"], valid());
    assert!(story.model.last_request().raw["output_config"].is_null());
    story.finish().await;
}

#[tokio::test]
async fn an_invalid_answer_is_repaired_at_most_twice_and_the_tries_are_not_remembered() {
    let wrong = answers(json!({ "mood": 5, "items": [{ "name": "pot" }] }));
    let fenced = says(&format!("Here it is:\n```json\n{}\n```", valid()));
    let script = [says("Sure!"), wrong.clone(), fenced, wrong.clone(), wrong.clone(), wrong];
    let story = with_output(EXAMPLE).model("main", "anthropic").start(script).await;
    assert_eq!(story.api("shop").send("robin", "one").await["output"], valid());
    let repairs = story.model.last_request().transcript();
    for fault in
        ["it is not JSON", r#"at /mood, it is not of type "string""#, r#"at /items/0, "count" is a required property"#]
    {
        assert_has(&repairs, fault);
    }

    let failed = story.api("shop").send("robin", "two").await;
    assert_eq!([&failed["status"], &failed["output"]], ["failed", APOLOGY]);
    assert_has(&text(&failed["error"]), "still not valid after 2 repairs: at /mood");
    assert_eq!(story.model.requests()[3].history.len(), 3);
    story.finish().await;
}

#[tokio::test]
async fn a_list_comes_back_as_an_array_with_every_digit() {
    let script = [answers(json!({ "items": ["a", "b", "c"] })), answers(json!(["a", "b"]))];
    let story = with_output("output = { list = true, max_items = 2 }").model("main", "openai").start(script).await;
    assert_eq!(story.api("shop").send("robin", "hi").await["output"], json!(["a", "b"]));
    story.finish().await;

    let story = with_output("output = { list = true, example = { id = 1 } }")
        .start([says(r#"{"items": [{"id": 12345678901234567890123}]}"#)])
        .await;
    let answer = story.api("shop").send_json(json!({ "session": "s", "text": "hi" })).await;
    assert_has(&answer.body, r#""output":[{"id":12345678901234567890123}]"#);
    story.finish().await;
}

#[tokio::test]
async fn masked_fields_reach_the_tool_and_never_the_model() {
    let plan = with_output("output.example = { urgent = true }")
        .edit("currency = \"EUR\"", "contact = \"{{ $input.contact.email }}\"");
    let routes = "[[agents.support.routes]]\nwhen = '$output.urgent'\ncall = 'refund'\nwith = { order_id = '{{ $input.contact.email }}', amount = 1 }";
    let story = plan
        .section("[agents.support.input]\nmask = ['contact.email', 'card']")
        .section(routes)
        .start([answers(json!({ "urgent": true }))])
        .await;
    let input = json!({ "contact": { "Email": "x", "email": "robin@example.com" }, "card": [4_111_111], "note": "Write to ROBIN@example.com" });
    let run = story
        .api("shop")
        .send_json(json!({ "session": "robin", "user": "robin", "text": "Card 4111111 is mine.", "input": input }))
        .await
        .ok();
    assert_eq!(run["output"], json!({ "urgent": true }));
    insta::assert_snapshot!(story.model.last_request().transcript(), @r#"
    user: Card [masked] is mine.
    
    {
      "contact": {
        "Email": "[masked]",
        "email": "[masked]"
      },
      "card": "[masked]",
      "note": "Write to [masked]"
    }
    "#);

    story.model.will([answers(json!({ "urgent": false }))]);
    story.api("shop").send("robin", "anything new?").await;
    story.pass(PAST_THE_DEADLINE).await;
    story.api("shop").post(&format!("/v1/approvals/{}/renewal", approval_of(&run)), json!({})).await;
    story.settle().await;
    let again = text(&story.approvals().await[0]["id"]);
    story.api("dana").post(&format!("/v1/approvals/{again}/questions"), json!({ "text": "Really?" })).await.ok();
    assert_has(&text(&story.api("shop").send("robin", "yes").await["output"]), "passed that on");
    story.api("dana").decide(&again, "approve").await.ok();
    assert_eq!(story.shop.requests.next().await.json()["contact"], "robin@example.com");
    story.model.will([answers(json!({ "urgent": false }))]);
    story.api("shop").send("robin", "thanks").await;
    story.model.requests().iter().for_each(|request| assert_lacks(&request.raw.to_string().to_lowercase(), "robin@"));
    story.finish().await;
}

#[tokio::test]
async fn the_model_cannot_call_a_tool_that_only_a_route_reaches_and_a_broken_route_calls_nothing() {
    let routes = "[[agents.support.routes]]\ncall = 'refund'\nwith = { order_id = '1', amount = 1 }\n\
                  [[agents.support.routes]]\ncall = 'refund'\nwith = { order_id = '2', amount = '{{ $output.sum }}' }";
    let plan = with_output("output.example = { sum = 'text' }").edit(", \"refund\"]", "]").section(routes);
    let story = plan.start([refunds("1042"), answers(json!({ "sum": "five" }))]).await;
    let run = story.api("shop").send("robin", "refund").await;
    assert_has(&story.model.last_result(), "there is no tool `refund`");
    assert_eq!(run["error"], "the route to refund failed: `amount` must have the type number, but is a string");
    assert!(story.approvals().await.is_empty());
    story.finish().await;
}

#[tokio::test]
async fn a_route_to_a_handoff_keeps_the_reply() {
    let route = "routes = [{ call = 'handoff', with = { summary = 'Upset' } }]";
    let plan = with_output(&format!("output = {{ example = {{ mood = 'glad' }}, reply = 'Noted.' }}\n{route}"));
    let plan = plan.telegram().tool("handoff", "kind = 'handoff'\nowner = ['finance']");
    let story = plan.start([answers(json!({ "mood": "angry" }))]).await;
    story.telegram.says(ROBIN, "it leaks").await;
    assert_has(&story.telegram.next_text().await, "I have asked a person");
    assert_eq!(story.telegram.next_text().await, "Noted.");
    story.finish().await;
}

#[tokio::test]
async fn the_model_remembers_its_own_call_that_was_raised_again_although_it_has_routes() {
    let plan =
        with_output(&format!("{EXAMPLE}\nroutes = [{{ when = 'false', call = 'find_order', with.order_id = '1' }}]"));
    let story = plan.start([]).await;
    let id = story.park_refund().await;
    story.model.will(vec![answers(json!({ "mood": "glad", "items": [] })); 2]);
    story.pass(PAST_THE_DEADLINE).await;
    story.api("shop").post(&format!("/v1/approvals/{id}/renewal"), json!({})).await;
    story.settle().await;
    story.api("dana").decide(&text(&story.approvals().await[0]["id"]), "approve").await.ok();
    story.shop.requests.next().await;
    story.api("shop").send("robin", "well?").await;
    assert_eq!(story.model.last_request().results().len(), 2);
    story.finish().await;
}

#[tokio::test]
async fn the_maintenance_example_opens_a_ticket_for_a_high_priority_incident_after_its_review() {
    let plan = Story::example("maintenance").edit("${PLANT_TOKEN}", "the-api-token-of-plant");
    let mut story = plan.set("people.dana", "token = 'the-api-token-of-dana'").start([]).await;
    let plant = Database::sqlite(&story.folder.path().join("data/plant.db"));
    let inquire = async |story: &Story, input| {
        story.api("plant").post("/v1/agents/triage/messages", json!({ "session": "s", "input": input })).await
    };

    let refused = inquire(&story, json!({ "machine_id": 7 })).await.problem(422);
    assert_eq!(
        refused,
        r#"The input is not valid: "message" is a required property; at /machine_id, it is not of type "string"."#
    );
    let routine = inquire(&story, json!({ "machine_id": "m-2", "message": "The belt is worn." })).await.ok();
    assert_eq!(
        routine["output"],
        json!({ "category": "service", "priority": "medium", "summary": "The belt is worn." })
    );
    assert_eq!((&routine["status"], &routine["approvals"]), (&json!("completed"), &json!([])));

    let urgent = json!({ "machine_id": " m-7 ", "message": "Smoke! Call 555-0100.", "phone": "555-0100" });
    let id = approval_of(&inquire(&story, urgent).await.ok());
    story.pass(Duration::from_secs(3601)).await;
    assert_eq!(story.api("dana").post(&format!("/v1/approvals/{id}/renewal"), json!({})).await.status, 202);
    story.settle().await;
    story.restart().await;
    assert_eq!(plant.count("tickets").await, 0);
    let pending = story.api("dana").get("/v1/approvals?state=pending").await.ok()["items"].clone();
    story.api("dana").decide(&text(&pending[0]["id"]), "approve").await.ok();
    assert_eq!(plant.texts("SELECT machine_id || ': ' || summary FROM tickets").await, ["M-7: Smoke! Call [masked]."]);
    let chat = story.api("plant").get("/v1/agents/triage/sessions/s").await.body;
    assert_has(&chat, "M-7: incident, high priority. Smoke!");
    assert_eq!(story.database.count("approvals").await, 2);
    story.finish().await;
}

#[tokio::test]
async fn check_names_each_mistake_around_the_model() {
    let route = |route: &str| format!("{EXAMPLE}\nroutes = [{{ {route} }}]");
    let mistakes = [
        "output = {}".into(),
        "output.schema = { mood = 'glad' }".into(),
        "output.schema = { type = 'text' }".into(),
        "output.example = '{ mood: 1 }'".into(),
        "routes = [{ call = 'find_order', with = { order_id = '1' } }]".into(),
        route("when = '$output.mod === 1', call = 'find_order', with = { order = '1' }"),
        route("when = 'mood === 1', call = 'find'"),
        "input = { example = { email = 'a' }, mask = ['emial'], text = '{{ $json.text }}' }".into(),
        "fallback_model = 'main'\nlimits = { cost_a_day = 5 }".into(),
        "output.schema = { type = 'object', properties.mood.enum = ['glad'] }\noutput.reply = '{{ $output.mood === \"Glad\" }}'".into(),
        "memory = 5".into(),
    ];
    let mut report = Vec::new();
    for lines in mistakes {
        report.push(with_output(&lines).mistakes().await);
    }
    insta::assert_snapshot!(report.join("\n"), @r#"
    agents.support.output: this describes nothing. Add `schema`, `example` or `list = true`.
    agents.support.output: this `schema` has no `type`, so it would allow anything. If it is a sample, name it `example`.
    agents.support.output: this is not a valid JSON Schema: at /type, "text" is not valid under any of the schemas listed in the 'anyOf' keyword.
    agents.support.output.example: this is not valid JSON: key must be a string at line 1 column 3.
    agents.support.routes: a route reads the structured output, and this agent has none. Add `output`.
    agents.support.routes: there is no field of $output named `mod`. Did you mean `mood`?
    agents.support.routes: there is no argument `order`. Use one of: order_id.
    agents.support.routes: find_order needs `order_id`. Add it under `with`.
    agents.support.routes: `mood` is not defined here. Use $output, $input, $user, $session, $context, $agent, $now.
    agents.support.routes: there is no tool `find`. Use one of: find_order, refund.
    agents.support.input.text: `$json` is not defined here. Use $input, $user, $session, $context, $agent, $now.
    agents.support.input.mask: there is no field `emial`. Did you mean `email`?
    agents.support.fallback_model: this is `model` again. Name another.
    agents.support.limits: a limit on cost needs the prices of every model. Add `prices` to [models.main].
    agents.support.output.reply: there is no mood `Glad`. Did you mean `glad`?
    agents.support.memory: invalid type: integer `5`, expected a table, such as `{ key = … }`
    "#);
}

#[tokio::test]
async fn check_knows_that_the_system_prompt_cannot_read_the_input() {
    let report =
        Story::plan().section("[agents.triage]\nmodel = 'main'\nsystem = '{{ $input.phone }}'").mistakes().await;
    assert_has(&report, "agents.triage.system: `$input` is not defined here.");
}

#[tokio::test]
async fn a_long_masked_value_is_hidden_like_any_other() {
    let story = with_output("input.mask = ['scan']").start([says("Seen.")]).await;
    story.api("shop").send_json(json!({ "session": "s", "input": { "scan": "a".repeat(500_000) } })).await.ok();
    assert_eq!(story.model.last_request().transcript(), "user: {\n  \"scan\": \"[masked]\"\n}");
    story.finish().await;
}
