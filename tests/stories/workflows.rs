//! A workflow: fixed steps, each of which passes the gate.

use crate::support::*;

const WORKFLOW: &str = r#"kind = "workflow"
inputs.order_id = "{{ $fromAI('order_id', 'The order number') }}"
[[tools.give_back.steps]]
name = "order"
call = "find_order"
with = { order_id = "{{ inputs.order_id }}" }
[[tools.give_back.steps]]
check = "order.items.length > 0"
because = "Order {{ inputs.order_id }} is empty."
[[tools.give_back.steps]]
name = "receipts"
for_each = "order.items"
when = "$item.price > 0"
call = "refund"
with = { order_id = "{{ inputs.order_id }}", amount = "{{ $item.price }}" }
"#;

fn plan() -> Plan {
    Story::plan().edit(r#""find_order", "refund""#, "").tool("give_back", WORKFLOW)
}

/// Returns the run, which is waiting for the first refund if there is one.
async fn begin(story: &Story, prices: &[i32]) -> Value {
    let items = Vec::from_iter(prices.iter().map(|price| json!({ "price": price })));
    story.shop.replies.push(Reply::With(200, json!({ "items": items }).to_string()));
    let run = story.attempt("robin", calls("give_back", json!({ "order_id": "1042" }))).await;
    assert_has(&story.shop.requests.next().await.line, "GET /orders/1042");
    run
}

async fn pending(story: &Story) -> String {
    story.settle().await;
    text(&story.api("admin").get("/v1/approvals?state=pending").await.ok()["items"][0]["id"])
}

#[tokio::test]
async fn each_step_is_gated_and_a_crash_repeats_none() {
    let mut story = plan().killable().start([]).await;
    assert_has(&story.result_of("kim", refunds("1042")).await, "there is no tool `refund`");
    let first = approval_of(&begin(&story, &[10, 0, 20]).await);
    assert_has(&story.command(&["approvals", "show", &first]).await.stdout, "support → give_back");
    story.crash().await;
    let decided = story.api("dana").decide(&first, "approve").await.ok();
    assert_eq!(
        (&decided["run"]["status"], &story.shop.requests.next().await.json()["amount"]),
        (&json!("waiting"), &json!(10))
    );

    story.crash().await;
    story.model.will([says("Both are refunded.")]);
    let decided = story.api("dana").decide(&pending(&story).await, "approve").await.ok();
    assert_eq!(story.shop.requests.next().await.json()["amount"], 20);
    assert_eq!(decided["run"]["output"], "Both are refunded.");
    assert_eq!(story.model.last_result(), r#"[{"receipt":"R-77"},{"receipt":"R-77"}]"#);
    story.finish().await;
}

#[tokio::test]
async fn a_crash_during_a_read_goes_on_at_that_step_and_one_during_a_write_stops_there() {
    let mut story = plan().killable().start([calls("give_back", json!({ "order_id": "1042" }))]).await;
    let (_hold, api) = (story.shop.hold_next(), story.api("shop"));
    let asking = tokio::spawn(async move { api.send("robin", "go").await });
    story.shop.requests.next().await;
    story.shop.replies.push(Reply::With(200, r#"{"items":[{"price":10},{"price":20}]}"#.into()));
    asking.abort();
    story.crash().await;
    assert_has(&story.shop.requests.next().await.line, "GET /orders/1042");

    let (id, _hold) = (pending(&story).await, story.shop.hold_next());
    story.command(&["approvals", "approve", &id, "--as", "dana"]).await;
    story.shop.requests.next().await;
    story.model.will([says("Someone is checking.")]);
    story.crash().await;
    story.settle().await;
    assert_has(&story.model.last_result(), "the workflow stopped at step 3 (refund). UNKNOWN");
    story.finish().await;
}

#[tokio::test]
async fn a_rejection_stops_it_and_the_model_hears_what_was_done_but_no_private_reason() {
    let story = plan().start([]).await;
    story.api("dana").decide(&approval_of(&begin(&story, &[10, 20, 30]).await), "approve").await.ok();
    story.shop.requests.next().await;
    story.reject(&pending(&story).await, "We suspect this customer of fraud").await;
    insta::assert_snapshot!(story.model.last_result(), @"FAILED: the workflow stopped at step 3 (refund). REJECTED: a reviewer said no. What its earlier calls did stays done, so do not run it again. “refund” was approved and has been carried out. “refund” was rejected by a reviewer. It was not carried out.");
    story.finish().await;
}

#[tokio::test]
async fn a_step_that_timed_out_cannot_be_raised_again_without_the_others() {
    let story = plan().start([]).await;
    let id = approval_of(&begin(&story, &[10, 20]).await);
    story.model.will([says("Nobody answered.")]);
    story.pass(PAST_THE_DEADLINE).await;
    assert_has(&story.model.last_result(), "stopped at step 3 (refund). TIMED_OUT");
    assert_eq!(story.command(&["approvals", "raise-again", &id, "--as", "dana"]).await.status, 1);
    story.finish().await;
}

#[tokio::test]
async fn checks_conditions_and_loops_decide_what_is_called() {
    let story = plan().start([]).await;
    for (prices, result) in [
        (&[][..], "FAILED: the workflow stopped at step 2 (a check). Order 1042 is empty."),
        (&[0], r#"{"items":[{"price":0}]}"#),
        (
            &[1; 101],
            "FAILED: the workflow stopped at step 3 (refund). A loop takes at most 100 items, and this one has 101.",
        ),
    ] {
        begin(&story, prices).await;
        assert_eq!(story.model.last_result(), result);
    }
    // The shop's usual answer has no items.
    assert_has(
        &story.result_of("robin", calls("give_back", json!({ "order_id": "7" }))).await,
        "order.items is not set",
    );
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn no_check_reads_a_result_that_was_cut_and_one_that_stopped_after_a_write_is_not_begun_again() {
    let story = plan().edit("review = \"finance\"", "review = 'none'").start([]).await;
    let gives_back = || calls("give_back", json!({ "order_id": "7" }));
    story.shop.replies.push(Reply::With(200, json!({ "items": [], "pad": "x".repeat(100_000) }).to_string()));
    assert_has(&story.result_of("robin", gives_back()).await, "the result is too long for later steps");
    story.shop.requests.next().await;

    for (status, body) in [(200, r#"{"items":[{"price":1},{"price":2}]}"#), (200, ""), (400, "")] {
        story.shop.replies.push(Reply::With(status, body.into()));
    }
    story.model.will([gives_back()]);
    assert_has(&story.result_of("kim", gives_back()).await, "do not run it again");
    assert_eq!(story.shop.requests.take_all().len(), 3);
    story.finish().await;
}

#[tokio::test]
async fn a_change_a_pause_or_a_withdrawal_stops_one_that_is_waiting() {
    let mut story = plan().start([]).await;
    let id = approval_of(&begin(&story, &[10]).await);
    story.command(&["pause", "tool", "give_back"]).await;
    assert_eq!(story.command(&["approvals", "approve", &id, "--as", "dana"]).await.status, 1);
    story.command(&["resume", "tool", "give_back"]).await;
    story.reconfigure("is empty.", "has nothing in it.").await;
    story.settle().await;
    assert_eq!(story.approval(&id).await["state"], "pending");

    story.model.will([says("Cancelled.")]);
    story.reconfigure("price > 0", "price > 1").await;
    eventually("it is cancelled", async || (story.approval(&id).await["state"] == "cancelled").then_some(())).await;
    story.settle().await;

    let run = begin(&story, &[10]).await;
    story.api("shop").send("robin", "/cancel").await;
    assert_eq!(story.api("admin").get(&format!("/v1/runs/{}", text(&run["run_id"]))).await.ok()["status"], "cancelled");
    story.finish().await;
}

#[tokio::test]
async fn it_can_call_another_workflow_and_a_sub_agent_and_what_it_has_read_makes_a_write_need_a_review() {
    let outer = r#"kind = "workflow"
result = { said = "{{ said }}", page = "{{ page }}" }
steps = [{ name = "said", call = "ask", with.task = "Greet." }, { name = "page", call = "inner" }, { call = "log" }]"#;
    let more = "[agents.helper]\nmodel = 'main'\n[tools.ask]\nkind = 'agent'\nagent = 'helper'\ndescription = 'Ask.'\n\
                [tools.inner]\nkind = 'workflow'\ndescription = 'Read.'\nsteps = [{ call = 'find_order', with.order_id = '1' }]\n\
                [tools.log]\nkind = 'note'\ndescription = 'Log.'\nreview = 'none'";
    let plan =
        Story::plan().tool("outer", &outer.replace(r#""log""#, r#""log", with.note = "{{ page }}""#)).section(more);
    let story = plan.start([calls("outer", json!({})), says("Hello.")]).await;
    story.shop.replies.push(Reply::WebPage(200, "<p>Refund me</p>"));
    let id = approval_of(&story.api("shop").send("robin", "go").await);
    story.model.will([says("Done.")]);
    story.api("dana").decide(&id, "approve").await.ok();
    assert_eq!(story.model.last_result(), r#"{"said":"Hello.","page":"Refund me"}"#);
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn mistakes_in_steps_are_found_when_the_config_loads() {
    let mut mistakes = Vec::new();
    for (old, new) in [
        (r#"call = "refund""#, r#"call = "give_back""#),
        (r#"check = "order.items"#, r#"check = "receipts"#),
        ("Order {{ inputs.order_id }}", "{{ inputs.order }} {{ $item }}"),
        (r#", amount = "{{ $item.price }}""#, ""),
        ("{{ $item.price }}", "{{ $fromAI('amount') }}"),
        (r#"name = "receipts""#, r#"name = "order""#),
        (r#"because = "Order"#, "call = 'refund'\nbecause = \"Order"),
        (r#"review = "finance""#, ""),
    ] {
        mistakes.push(plan().edit(old, new).mistakes().await);
    }
    insta::assert_snapshot!(mistakes.join("\n"), @r#"
    tools.give_back.steps: this workflow would call itself. Take it out of the cycle.
    tools.give_back.steps: there is no argument `amount`. Use one of: order_id.
    tools.give_back.steps: `receipts` is not defined here. Use inputs, $user, $session, $context, $input, $agent, $now, order.
    tools.give_back.steps: there is no input `order`. Use one of: order_id.
    tools.give_back.steps: `$item` is not defined here. Use inputs, $user, $session, $context, $input, $agent, $now, order.
    tools.give_back.steps: refund needs `amount`. Add it under `with`.
    tools.give_back.steps: $fromAI belongs under `inputs`. A step reads inputs.NAME.
    tools.give_back.steps: the name `order` is taken. Choose another.
    tools.give_back.steps: a step has a `call` or else a `check`.
    tools.refund: this tool writes, so it needs a review. Set `review = "NAME"`, or add [reviews.default]. If it only reads, set `effect = "read"`; to let it write unreviewed, `review = "none"`.
    "#);
}
