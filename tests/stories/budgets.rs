//! Tokens, cost and their limits. Each request to the stand-in takes 20 tokens, 8 of them cached, and gives 10.

use crate::support::*;

const PRICES: &str = "prices = { input = 2000, cached_input = 500, cache_write = 3000, output = 10000 }";
const NOON: &str = "2080-01-08T12:00Z";
const USER_SPENT: &str = "Sorry, you have reached today's limit with me. Please try again tomorrow.";

async fn with_limits(limits: &str, script: impl IntoIterator<Item = Turn>) -> Story {
    let plan =
        Story::plan().alerts().set("models.main", PRICES).set("agents.support", &format!("limits = {{ {limits} }}"));
    let story = plan.start(script).await;
    story.pass_until(NOON).await;
    story
}

#[tokio::test]
async fn usage_is_counted_for_each_step_run_agent_and_day() {
    let plan = Story::plan().model("main", "anthropic").set("models.main", PRICES);
    let thinking = Hold::default();
    let story = plan.start([looks_up("1").held(&thinking), says("A teapot."), says("Hi.")]).await;
    story.pass_until(NOON).await;
    let (api, think_slowly) = (story.api("shop"), async {
        thinking.reached().await;
        story.clock.advance(Duration::from_secs(2));
        thinking.release();
    });
    let (run, ()) = tokio::join!(api.send("robin", "what is 1?"), think_slowly);
    // 7 new, 8 cached, 5 written to the cache, and 10 out.
    let (usage, first) = (&run["usage"], &story.api("admin").details(&run).await["steps"][0]);
    assert_eq!([&first["usage"]["cost"], &usage["cost"]], [0.133, 0.266]);
    assert_eq!(
        [&usage["requests"], &usage["input_tokens"], &usage["cached_tokens"], &usage["output_tokens"]],
        [2, 40, 16, 20]
    );
    assert!(
        [&first["usage"]["latency_ms"], &first["duration_ms"], &usage["latency_ms"]]
            .iter()
            .all(|ms| ms.as_i64() >= Some(2000))
    );

    story.pass(Duration::from_secs(24 * 3600)).await;
    story.api("shop").send("kim", "hi").await;
    let days = story.api("admin").get("/v1/usage").await.ok()["items"].clone();
    let line =
        |day: &Value| format!("{} {} {} {} {}", day["day"], day["agent"], day["model"], day["requests"], day["cost"]);
    assert_eq!(
        Vec::from_iter(items(&days).iter().map(line)),
        [r#""2080-01-08" "support" "main" 2 0.266"#, r#""2080-01-09" "support" "main" 1 0.133"#]
    );
    let table = story.command(&["usage", "--since", "2080-01-01", "--until", "2080-01-31"]).await.stdout;
    assert_has(&table, "total                              3     60      24      30  0.3990");
    for caller in ["shop", "dana"] {
        story.api(caller).get("/v1/usage").await.problem(403);
    }
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn answers_that_were_not_used_or_not_counted_are_paid_for_all_the_same() {
    let story = Story::plan().start([says(" "), Turn::OutOfTokens(Box::new(refunds("1")))]).await;
    assert_eq!(story.api("shop").send("robin", "hi").await["usage"]["input_tokens"], 40);
    story.finish().await;

    let story = Story::plan().edit("/model\"", "/model/uncounted\"").start([says(&"word ".repeat(80))]).await;
    let usage = &story.api("shop").send("robin", &"word ".repeat(8000)).await["usage"];
    assert!(
        (10_000..11_000).contains(&usage["input_tokens"].as_i64().unwrap()) && usage["output_tokens"] == 100,
        "{usage}"
    );
    story.finish().await;
}

#[tokio::test]
async fn a_run_that_has_spent_its_budget_gets_one_last_pass() {
    for limit in ["tokens_per_run = 60", "cost_per_run = 0.2"] {
        let story = with_limits(limit, [looks_up("1"), looks_up("2"), says("That is all I found.")]).await;
        assert_eq!(story.api("shop").send("robin", "look").await["output"], "That is all I found.");
        let has_tools = Vec::from_iter(story.model.requests().iter().map(|request| request.raw["tools"].is_array()));
        assert_eq!(has_tools, [true, true, false], "{limit}");
        story.shop.requests.take_all();
        story.finish().await;
    }
}

#[tokio::test]
async fn a_user_who_has_spent_the_days_budget_waits_until_tomorrow_and_others_do_not() {
    let mut story = with_limits("tokens_per_user_a_day = 60", vec![says("Hi."); 4]).await;
    for _ in 0..2 {
        story.api("shop").send("robin", "hi").await;
    }
    story.restart().await;
    for session in ["robin", "another"] {
        let run = story.api("shop").send_json(json!({ "session": session, "user": "robin", "text": "hi" })).await.ok();
        assert_eq!([&run["status"], &run["output"]], ["failed", USER_SPENT]);
    }
    let alert = story.slack.posts.next().await.text();
    assert_has(&alert, "shop:robin has spent their budget with support (tokens_per_user_a_day = 60)");
    assert_eq!(story.api("shop").send("kim", "hi").await["output"], "Hi.");
    story.pass(Duration::from_secs(12 * 3600)).await;
    assert_eq!(story.api("shop").send("robin", "hi").await["output"], "Hi.");
    story.finish().await;
}

#[tokio::test]
async fn visitors_who_keep_clearing_their_cookie_meet_the_agents_budget() {
    let story = with_limits("cost_a_day = 0.25", vec![says("Hello there."); 2]).await;
    for answer in
        ["Hello there.", "Hello there.", "I have reached my limit for today", "I have reached my limit for today"]
    {
        let mut visitor = story.visitor();
        visitor.says("hi").await;
        visitor.sees(answer).await;
    }
    assert_has(&story.slack.posts.next().await.text(), "support has spent its budget (cost_a_day = 0.25)");
    story.finish().await;
}

#[tokio::test]
async fn a_call_that_is_approved_after_the_budget_has_run_out_still_runs_and_is_told() {
    let story = with_limits("tokens_per_user_a_day = 30", []).await;
    let id = story.park_refund().await;
    let run = story.api("dana").decide(&id, "approve").await.ok()["run"].clone();
    assert_eq!((&run["notices"], &run["output"]), (&json!([CARRIED_OUT]), &json!(USER_SPENT)));
    story.shop.requests.next().await;
    story.slack.posts.next().await;
    story.finish().await;
}

#[tokio::test]
async fn an_agent_has_budgets_unless_its_limits_are_lifted() {
    for (line, status) in [("", "failed"), ("limits = 'none'", "completed")] {
        let story = Story::plan().set("agents.support", line).start([says("Hi.")]).await;
        story.pass_until(NOON).await;
        story.api("shop").send("robin", "hi").await;
        story.database.texts("UPDATE spending SET input_tokens = 10000000 WHERE owner = ''").await;
        story.model.will((status == "completed").then(|| says("Hi.")));
        assert_eq!(story.api("shop").send("kim", "hi").await["status"], status);
        story.finish().await;
    }
}
