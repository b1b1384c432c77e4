//! The run loop.

use crate::support::*;
use insta::assert_snapshot;

fn find(order: &str) -> (&'static str, Value) {
    ("find_order", json!({ "order_id": order }))
}

fn refund(order: &str) -> (&'static str, Value) {
    ("refund", json!({ "order_id": order, "amount": 5 }))
}

#[tokio::test]
async fn the_prompt_explains_the_gate_and_offers_only_what_the_model_may_set() {
    let story = Story::plan()
        .edit("their orders.", "their orders. You talk to {{ $user.external_id }}.")
        .start([says("Hi.")])
        .await;
    story.api("shop").send("robin", "hello").await;
    let request = story.model.last_request();
    assert_has(&request.system, "A human reviewer must approve calls to these tools before they run: refund.");
    assert!(request.system.ends_with("\n\nYou help customers with their orders. You talk to robin."));
    for ending in ["REJECTED", "TIMED_OUT", "CANCELLED", "UNKNOWN"] {
        assert_has(&request.system, ending);
    }
    let properties = json!({
        "order_id": { "type": "string", "description": "The order number" },
        "amount": { "type": "number", "description": "Amount to refund" },
    });
    assert_eq!(request.raw["tools"][1]["function"]["parameters"]["properties"], properties);
    story.finish().await;
}

#[tokio::test]
async fn an_ungated_call_beside_a_gated_one_runs_once_across_pause_restart_and_resume() {
    let mut story = Story::plan().start([]).await;
    let id = story.park(calls_all(&[find("1042"), refund("1042")])).await;
    assert_has(&story.shop.requests.next().await.line, "GET /orders/1042");

    story.restart().await;
    story.model.will([says("Done.")]);
    story.api("dana").decide(&id, "approve").await.ok();
    assert_eq!(story.shop.requests.next().await.line, "POST /refunds");
    // Each real result is under the id that the model gave its call.
    assert_snapshot!(story.model.last_request().transcript(), @r#"
    user: please refund order 1042
    call call_1: find_order
    call call_2: refund
    result call_1: {"item":"Teapot","total":49.5}
    result call_2: {"receipt":"R-77"}
    "#);
    story.finish().await;
}

#[tokio::test]
async fn sibling_calls_are_each_decided_alone() {
    let story = Story::plan().start([calls_all(&[refund("1"), refund("2"), refund("3")]), says("Two of three.")]).await;
    let run = story.api("shop").send("robin", "refund all three").await;
    let id = |index: usize| text(&run["approvals"][index]["id"]);

    assert_eq!(story.api("dana").decide(&id(0), "reject").await.ok()["run"]["status"], "waiting");
    // The third is approved while the second is still with the target.
    let handling = story.shop.hold_next();
    let (dana, lee, second, third) = (story.api("dana"), story.api("lee"), id(1), id(2));
    let approve_third = async {
        handling.reached().await;
        lee.approve(&third).await;
        handling.release();
    };
    let (decided, ()) = tokio::join!(dana.decide(&second, "approve"), approve_third);

    assert_eq!(decided.ok()["run"]["output"], "Two of three.");
    assert_eq!(
        Vec::from_iter(story.shop.requests.take_all().iter().map(|sent| text(&sent.json()["order_id"]))),
        ["2", "3"]
    );
    assert_has(&story.model.last_request().results()[0], "REJECTED");
    story.finish().await;
}

#[tokio::test]
async fn the_user_can_go_on_chatting_while_an_approval_is_pending() {
    let story = Story::plan().start([]).await;
    let id = story.park_refund().await;
    story.model.will([says("It is with a reviewer."), says("Refunded."), says("You are welcome.")]);

    assert_eq!(story.api("shop").send("robin", "any news?").await["output"], "It is with a reviewer.");
    let call = text(&story.approval(&id).await["call"]["id"]);
    assert_snapshot!(story.model.last_request().transcript().replace(&call, "…"), @r"
    user: please refund order 1042
    call call_1: refund
    result call_1: PENDING: this call is waiting for a reviewer and has not run. Do not make it again. Its id is ….
    assistant: I am waiting for a reviewer to decide.
    user: any news?
    ");
    assert_eq!(story.api("dana").decide(&id, "approve").await.ok()["run"]["output"], "Refunded.");
    story.shop.requests.next().await;

    story.api("shop").send("robin", "thanks").await;
    assert_snapshot!(story.model.last_request().transcript(), @r#"
    user: any news?
    assistant: It is with a reviewer.
    user: please refund order 1042
    call call_1: refund
    result call_1: {"receipt":"R-77"}
    assistant: Refunded.
    user: thanks
    "#);
    story.finish().await;
}

#[tokio::test]
async fn a_call_approved_while_the_user_chats_waits_its_turn_and_is_not_parked_again() {
    let story = Story::plan().start([]).await;
    let (id, thinking) = (story.park_refund().await, Hold::default());
    story.model.will([refunds("1042").held(&thinking), says("One moment."), says("Refunded.")]);
    let approve_meanwhile = async {
        thinking.reached().await;
        let decided = story.api("dana").approve(&id).await;
        assert_eq!(decided["run"]["status"], "queued");
        thinking.release();
    };
    let shop = story.api("shop");
    let (second, ()) = tokio::join!(shop.send("robin", "refund it!"), approve_meanwhile);

    assert_eq!((&second["output"], &second["approvals"]), (&json!("One moment."), &json!([])));
    story.settle().await;
    assert_eq!(story.run_of(&id).await["output"], "Refunded.");
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn a_faulty_call_reaches_nobody_and_the_model_hears_what_was_wrong() {
    let script = [
        calls_raw("refund", r#"{"order_id": "1042", "amount": "#),
        calls("refnud", json!({})),
        calls("drop tables!", json!({})),
        calls("refund", json!({ "order_id": 1042, "amount": "all" })),
        calls("refund", json!({ "order_id": "1042", "amount": 5, "currency": "USD" })),
        calls("refund", json!(["1042"])),
        calls("refund", json!({ "amount": 5 })),
        says("I give up."),
    ];
    let story = Story::plan().slack().start(script).await;
    assert_eq!(story.api("shop").send("robin", "refund").await["output"], "I give up.");
    assert_snapshot!(story.model.last_request().results().join("\n"), @r"
    INVALID, so nothing ran: the arguments are not valid JSON: EOF while parsing a value at line 1 column 31
    INVALID, so nothing ran: there is no tool `refnud`. Did you mean `refund`?
    INVALID, so nothing ran: there is no tool `drop tables!`. Use one of: find_order, refund.
    INVALID, so nothing ran: `order_id` must have the type string, but is a number; `amount` must have the type number, but is a string
    INVALID, so nothing ran: `currency` is not an argument that you can set
    INVALID, so nothing ran: the arguments must be a JSON object, not an array
    INVALID, so nothing ran: `order_id` is missing
    ");
    assert!(story.approvals().await.is_empty());
    story.finish().await;
}

#[tokio::test]
async fn a_tool_that_the_agent_does_not_list_is_out_of_reach() {
    let story = Story::plan().edit("\"find_order\", ", "").start([calls_all(&[find("1")]), says("No.")]).await;
    story.api("shop").send("robin", "look").await;
    assert_has(&story.model.last_result(), "there is no tool `find_order`");
    story.finish().await;
}

#[tokio::test]
async fn at_the_step_limit_a_last_pass_answers_without_tools() {
    let script = [calls_all(&[find("1")]), calls_all(&[find("2")]), says("I found two orders, but not the third.")];
    let story = Story::plan().set("agents.support", "max_steps = 2").start(script).await;
    assert_eq!(
        story.api("shop").send("robin", "find 1, 2 and 3").await["output"],
        "I found two orders, but not the third."
    );
    let last_pass = story.model.last_request();
    assert!(last_pass.raw["tools"].is_null());
    assert_has(&last_pass.results()[1], "say what you could not find out");

    // A model that calls a tool even then gets nothing run.
    story.model.will([calls_all(&[find("1")]), calls_all(&[find("2")]), refunds("3")]);
    assert_eq!(
        story.api("shop").send("alex", "again").await["output"],
        "Sorry, I could not finish this in the steps that I am allowed."
    );
    assert_eq!(story.shop.requests.take_all().len(), 4);
    assert!(story.approvals().await.is_empty());
    story.finish().await;
}

#[tokio::test]
async fn a_model_that_repeats_a_rejected_call_makes_no_second_card() {
    let story = Story::plan().start([]).await;
    let id = story.park_refund().await;
    story.model.will([refunds("1042"), says("Sorry.")]);
    assert_eq!(story.api("dana").decide(&id, "reject").await.ok()["run"]["status"], "completed");
    assert_has(&story.model.last_result(), "REJECTED");
    assert_eq!(story.approvals().await.len(), 1);
    story.finish().await;
}

#[tokio::test]
async fn rules_allow_or_deny_and_one_that_cannot_be_judged_asks_a_person() {
    let rules = r#"rules = [
        { when = "$tool.parameters.amount > 5000", then = "deny" },
        { when = "$tool.parameters.amount < 10", then = "allow" },
        { when = "$tool.parameters.amount < 100 ? 'true' : $context.is_trusted", then = "allow" },
    ]"#;
    let of = |amount: u32| calls("refund", json!({ "order_id": "1", "amount": amount }));
    let story = Story::plan().set("tools.refund", rules).start([of(9000), says("No."), of(5), says("Yes.")]).await;

    assert_eq!(
        story.api("shop").send("robin", "much").await["notices"],
        json!(["“refund” is not allowed with these values. It was not carried out."])
    );
    assert_eq!(story.api("shop").send("robin", "little").await["notices"], json!(["“refund” has been carried out."]));
    assert_eq!(story.shop.requests.next().await.json()["amount"], 5);
    story.park(of(50)).await;
    story.park(of(500)).await;
    story.finish().await;
}

#[tokio::test]
async fn one_user_cannot_flood_the_reviewers() {
    let eleven: Vec<_> = (0..11).map(|order| refund(&order.to_string())).collect();
    let story = Story::plan().start([calls_all(&eleven)]).await;
    let run = story.api("shop").send("robin", "refund everything").await;
    assert_eq!(items(&run["approvals"]).len(), 10);
    assert_has(&text(&run["notices"][10]), "too many requests waiting");

    // One of the ten is still pending, and must not be reported as refused.
    story.model.will([calls_all(&[refund("3")]), says("It is waiting.")]);
    assert_eq!(story.api("shop").send("robin", "and number 3?").await["notices"], json!([]));
    assert_has(&story.model.last_result(), "PENDING");
    story.finish().await;
}
