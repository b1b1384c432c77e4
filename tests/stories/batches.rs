//! Many messages in one request.

use crate::support::*;

const BATCH: &str = "/v1/agents/support/batch";

fn item(id: usize) -> Value {
    json!({ "id": id, "session": format!("s{id}"), "text": format!("item {id}") })
}

#[tokio::test]
async fn in_either_order_each_result_keeps_its_id_and_each_request_its_own_history() {
    let ticket = |id, name: &str, words: &str| json!({ "id": id, "session": format!("demo:{name}"), "text": words });
    let story = Story::plan().start([says("For Alice."), says("For Bob.")]).await;
    let first = [ticket("T-101", "alice", "I am Alice"), ticket("T-202", "bob", "I am Bob")];
    let second = [ticket("T-202", "bob", "who is in T-202?"), ticket("T-101", "alice", "who is in T-101?")];
    let send = async |batch| {
        let results = story.api("shop").post(BATCH, json!({ "items": batch, "parallel": 1 })).await.ok();
        Vec::from_iter(
            items(&results["items"])
                .iter()
                .map(|result| format!("{} {}", text(&result["id"]), text(&result["output"]))),
        )
    };
    assert_eq!(send(first).await, ["T-101 For Alice.", "T-202 For Bob."]);
    story.model.will([says("Bob."), says("Alice.")]);
    assert_eq!(send(second).await, ["T-202 Bob.", "T-101 Alice."]);
    let requests = story.model.requests();
    assert_eq!(requests[2].transcript(), "user: I am Bob\nassistant: For Bob.\nuser: who is in T-202?");
    assert_eq!(requests[3].transcript(), "user: I am Alice\nassistant: For Alice.\nuser: who is in T-101?");
    story.finish().await;
}

#[tokio::test]
async fn one_failure_spoils_no_other_and_each_item_has_its_own_context() {
    let plan = Story::plan()
        .edit("query = { customer = \"{{ $user.id }}\" }", "query = { tenant = \"{{ $context.tenant }}\" }");
    let script =
        [looks_up("1"), says("First."), Turn::Fails(400, json!({})), refunds("1"), looks_up("1"), says("Last.")];
    let story = plan.start(script).await;
    let mut batch = Vec::from_iter((0..6).map(item));
    (batch[0]["context"], batch[5]["context"]) = (json!({ "tenant": "north" }), json!({ "tenant": "south" }));
    (batch[1]["text"], batch[2]["sesion"]) = (json!(""), json!("typo"));
    let results = story.api("shop").post(BATCH, json!({ "items": batch, "parallel": 1 })).await.ok()["items"].clone();
    let line = |result: &Value| {
        format!("{} {} {}", result["id"], text(&result["status"]), between(&text(&result["error"]), "", ","))
    };
    insta::assert_snapshot!(Vec::from_iter(items(&results).iter().map(line)).join("\n"), @r#"
    0 completed 
    1 failed `text` must have 1 to 100000 characters.
    2 failed unknown field `sesion`
    3 failed main: the model answered HTTP 400. {"error":{}}
    4 waiting 
    5 completed
    "#);
    for tenant in ["north", "south"] {
        assert_has(&story.shop.requests.next().await.line, &format!("?tenant={tenant}"));
    }
    story.finish().await;
}

#[tokio::test]
async fn no_more_than_parallel_are_at_work_and_a_crash_loses_none() {
    let thinking = Hold::default();
    let mut story = Story::plan().killable().start(vec![says("Lost.").held(&thinking); 3]).await;
    let send = async |story: &Story, query: &str| {
        let request =
            story.api("shop").request(reqwest::Method::POST, &format!("{BATCH}{query}")).header("idempotency-key", "k");
        Answer::to(request.json(&json!({ "items": Vec::from_iter((0..40).map(item)), "parallel": 3 }))).await.ok()["items"].clone()
    };
    let accepted = send(&story, "?wait=false").await;
    eventually("three are asked", async || (story.model.requests().len() == 3).then_some(())).await;
    assert_eq!(
        (story.database.count("runs WHERE status = 'held'").await, &accepted[39]["status"]),
        (37, &json!("queued"))
    );

    story.model.will(vec![says("Done."); 40]);
    story.crash().await;
    let repeated = send(&story, "").await;
    for (before, after) in items(&accepted).iter().zip(items(&repeated)) {
        assert_eq!((&before["run_id"], &after["output"]), (&after["run_id"], &json!("Done.")));
    }
    story.finish().await;
}

#[tokio::test]
async fn an_item_keeps_its_place_while_its_sub_agent_works() {
    let helper = "[agents.helper]\nmodel = 'main'";
    let asks = || calls("ask", json!({ "task": "help" }));
    let plan = Story::plan().tool("ask", "kind = 'agent'\nagent = 'helper'").section(helper);
    let story = plan.start([asks(), says("Helped."), says("First."), asks(), says("Helped."), says("Second.")]).await;
    let results = story.api("shop").post(BATCH, json!({ "items": [item(1), item(2)], "parallel": 1 })).await.ok();
    assert_eq!([&results["items"][0]["output"], &results["items"][1]["output"]], ["First.", "Second."]);
    story.finish().await;
}

#[tokio::test]
async fn a_batch_whose_results_could_not_be_told_apart_is_refused_whole() {
    let story = Story::plan().start([]).await;
    let faulty = [
        (json!({ "items": [item(1), item(1)] }), "Two items have the id 1."),
        (json!({ "items": [item(1), { "session": "s", "text": "hi" }] }), "`items[1]` needs an `id`"),
        (json!({ "items": Vec::from_iter((0..1001).map(item)) }), "at most 1000"),
        (json!({ "items": [item(1)], "parallel": 0 }), "`parallel`"),
    ];
    for (batch, cause) in faulty {
        assert_has(&story.api("shop").post(BATCH, batch).await.problem(422), cause);
    }
    story.api("dana").post(BATCH, json!({ "items": [] })).await.problem(403);
    story.finish().await;
}

#[tokio::test]
async fn a_reset_in_a_batch_forgets_only_what_came_before_it() {
    let story = Story::plan().start([says("Old."), says("Noted."), says("Alice.")]).await;
    let batch = ["before", "/reset", "I am Alice", "who am I?"]
        .map(|words| json!({ "id": words, "session": "s", "text": words }));
    story.api("shop").post(BATCH, json!({ "items": batch, "parallel": 1 })).await.ok();
    assert_eq!(story.model.last_request().transcript(), "user: I am Alice\nassistant: Noted.\nuser: who am I?");
    story.finish().await;
}

#[tokio::test]
async fn a_batch_is_one_message_for_each_users_rate() {
    let story =
        Story::plan().set("agents.support", "limits.messages_a_minute = 1").start([says("One."), says("Two.")]).await;
    let batch = [1, 2].map(|id| json!({ "id": id, "session": "s", "user": "robin", "text": "hi" }));
    for status in ["completed", "failed"] {
        let results = story.api("shop").post(BATCH, json!({ "items": batch })).await.ok();
        assert_eq!([&results["items"][0]["status"], &results["items"][1]["status"]], [status; 2]);
    }
    story.finish().await;
}
