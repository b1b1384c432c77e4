//! `/v1`.

use crate::support::*;
use reqwest::Method;

const MESSAGES: &str = "/v1/agents/support/messages";

#[tokio::test]
async fn a_run_and_its_approval_can_be_followed_from_message_to_answer() {
    let story = Story::plan().start([refunds("1042"), says("Refunded.")]).await;
    let run = story.api("shop").post(MESSAGES, json!({ "session": "s", "text": "refund 1042" })).await.ok();
    assert_eq!((&run["status"], &run["output"], &run["notices"]), (&json!("waiting"), &Value::Null, &json!([WAITING])));
    let approval = &run["approvals"][0];
    assert_eq!((&approval["state"], &approval["call"]["state"]), (&json!("pending"), &json!("waiting")));
    assert_eq!(approval["requester"], json!({ "id": "shop/session:s", "channel": "api", "verified": false }));
    assert_eq!(
        story.api("dana").get("/v1/approvals?state=pending").await.ok(),
        json!({ "items": [approval], "next": null })
    );

    let vote = json!({ "decision": "approve", "reason": "Fine", "digest": approval["digest"] });
    let decided =
        story.api("dana").post(&format!("/v1/approvals/{}/decision?wait=true", text(&approval["id"])), vote).await.ok();
    assert_eq!(
        (&decided["approval"]["call"]["state"], &decided["run"]["output"]),
        (&json!("succeeded"), &json!("Refunded."))
    );
    let cast = &decided["approval"]["votes"][0];
    assert_eq!([&cast["by"], &cast["decision"], &cast["via"], &cast["reason"]], ["dana", "approve", "api", "Fine"]);

    let run = story.api("shop").get(&format!("/v1/runs/{}", text(&run["run_id"]))).await.ok();
    assert_eq!(run["steps"][0]["tool_calls"][0]["result"], r#"{"receipt":"R-77"}"#);
    assert_eq!(run["steps"][1]["text"], "Refunded.");
    assert_eq!(story.api("dana").get("/v1/approvals?state=pending").await.ok()["items"], json!([]));
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn an_idempotency_key_makes_repeats_one_message() {
    let story = Story::plan().start([says("Once.")]).await;
    let send = async |words: &str| {
        let request = story.api("shop").request(Method::POST, MESSAGES).header("idempotency-key", "\"k-1\"");
        Answer::to(request.json(&json!({ "session": "s", "text": words }))).await
    };
    let (first, racing) = tokio::join!(send("hello"), send("hello"));
    let first = first.ok();
    assert_eq!(first["output"], "Once.");
    assert_eq!([racing.ok(), send("hello").await.ok()], [first.clone(), first]);
    assert_has(&send("something else").await.problem(422), "already used for another message");
    story.finish().await;
}

#[tokio::test]
async fn a_client_that_hangs_up_does_not_stop_its_run() {
    let thinking = Hold::default();
    let story = Story::plan().start([refunds("1").held(&thinking)]).await;
    let shop = story.api("shop");
    tokio::select! {
        run = shop.send("robin", "refund") => panic!("{run}"),
        () = thinking.reached() => thinking.release(),
    }
    story.settle().await;
    assert_eq!(story.approvals().await.len(), 1);
    story.finish().await;
}

#[tokio::test]
async fn listings_come_in_pages_and_show_each_caller_only_their_own() {
    let story =
        Story::plan().section("[clients.app]\ntoken = 'the-api-token-of-app'\nagents = ['support']").start([]).await;
    let ids = [story.park(refunds("1")).await, story.park(refunds("2")).await, story.park(refunds("3")).await];
    let first = story.api("shop").get("/v1/approvals?limit=2").await.ok();
    let second = story.api("shop").get(&format!("/v1/approvals?limit=2&after={}", text(&first["next"]))).await.ok();
    let listed: Vec<_> =
        items(&first["items"]).iter().chain(items(&second["items"])).rev().map(|item| text(&item["id"])).collect();
    assert_eq!((listed, &second["next"]), (ids.to_vec(), &Value::Null));

    let run = text(&story.approval(&ids[0]).await["run_id"]);
    for (outsider, refusal) in [(story.api("app"), 404), (story.api("sam"), 403)] {
        assert_eq!(outsider.get("/v1/approvals").await.ok()["items"], json!([]));
        outsider.get(&format!("/v1/approvals/{}", ids[0])).await.problem(404);
        outsider.get(&format!("/v1/runs/{run}")).await.problem(refusal);
    }
    story.finish().await;
}

#[tokio::test]
async fn a_bad_request_gets_a_problem_that_names_the_cause() {
    let story = Story::plan().section("[agents.internal]\nmodel = 'main'").start([]).await;
    let decision = format!("/v1/approvals/{}/decision", story.park_refund().await);
    let unknown = format!("/v1/approvals/apr_{}/decision", "0".repeat(32));
    let hello = r#"{"session": "s", "text": "hi"}"#.to_owned();
    let message = |fields: &str| format!(r#"{{"session": "s", "text": "hi", {fields}}}"#);
    let posts = [
        ("nobody", MESSAGES, hello.clone(), 401, "Authorization: Bearer"),
        ("dana", MESSAGES, hello.clone(), 403, "Only a client"),
        ("shop", "/v1/agents/internal/messages", hello.clone(), 403, "does not list the agent"),
        ("shop", "/v1/agents/nobody/messages", hello.clone(), 404, "no agent `nobody`"),
        ("shop", "/v1/nothing", hello.clone(), 404, "nothing at this address"),
        ("shop", "/v1/approvals/apr_1", hello, 405, "method"),
        ("shop", MESSAGES, "{".into(), 400, "EOF while parsing"),
        ("shop", MESSAGES, r#"{"text": "hi"}"#.into(), 422, "missing field `session`"),
        ("shop", MESSAGES, r#"{"session": "", "text": "hi"}"#.into(), 422, "`session` must have"),
        ("shop", MESSAGES, r#"{"session": "a\u0000", "text": "hi"}"#.into(), 422, "`session` must have"),
        ("shop", MESSAGES, r#"{"session": "s", "text": " "}"#.into(), 422, "`text` must have"),
        ("shop", MESSAGES, message(r#""user": """#), 422, "`user` must have"),
        ("shop", MESSAGES, message(r#""context": 7"#), 422, "context: invalid type"),
        (
            "shop",
            MESSAGES,
            message(&format!(r#""context": {{"a": {}{}}}"#, "[".repeat(9999), "]".repeat(9999))),
            422,
            "nested too deeply",
        ),
        ("dana", &decision, format!(r#"{{"reason": "{}"}}"#, "x".repeat(1 << 20)), 413, "at most 1048576 bytes"),
        (
            "shop",
            MESSAGES,
            message(&format!(r#""context": {{"a": "{}"}}"#, "x".repeat(1 << 20))),
            422,
            "at most 1048576 bytes",
        ),
        ("dana", &decision, r#"{"decision": "maybe"}"#.into(), 422, "expected `approve` or `reject`"),
        ("dana", &decision, r#"{"decision": "reject", "parameters": {"amount": 1}}"#.into(), 422, "only goes with"),
        (
            "dana",
            &decision,
            format!(r#"{{"decision": "reject", "reason": "{}"}}"#, "x".repeat(2001)),
            422,
            "at most 2000",
        ),
        ("dana", &unknown, r#"{"decision": "approve"}"#.into(), 404, "no such request"),
    ];
    for (caller, path, body, status, cause) in posts {
        let request = story.api(caller).request(Method::POST, path).header("content-type", "application/json");
        assert_has(&Answer::to(request.body(body)).await.problem(status), cause);
    }
    let gets = [
        ("/v1/approvals?state=open", 400, "expected one of"),
        ("/v1/approvals?limit=0", 422, "`limit`"),
        ("/v1/runs/7", 400, "expected an id"),
    ];
    for (path, status, cause) in gets {
        assert_has(&story.api("shop").get(path).await.problem(status), cause);
    }
    assert_has(
        &Answer::to(story.api("shop").request(Method::POST, MESSAGES).body("{}")).await.problem(415),
        "Content-Type",
    );
    assert_eq!(story.database.count("runs").await, 1);
    story.finish().await;
}

#[tokio::test]
async fn a_user_who_writes_too_fast_gets_429_and_others_do_not() {
    let story = Story::plan().start(vec![says("Hi."); 100]).await;
    let send = async || story.api("shop").post(MESSAGES, json!({ "session": "s", "text": "hi" })).await;
    let refused =
        eventually("the limit is reached", async || Some(send().await).filter(|answer| answer.status != 200)).await;
    assert!(story.model.requests().len() >= 30);
    assert!((1..=3).contains(&refused.header("retry-after").parse::<u32>().unwrap()));
    refused.problem(429);
    assert_eq!(story.api("shop").send("someone else", "hi").await["output"], "Hi.");
    story.model.script.take_all();
    story.finish().await;
}

#[tokio::test]
async fn health_needs_no_token() {
    let story = Story::plan().start([]).await;
    for path in ["/healthz", "/readyz"] {
        assert_eq!(story.visitor().open(path).await, "ok");
    }
    story.finish().await;
}

#[tokio::test]
async fn reset_is_a_command_here_too_but_only_on_its_own() {
    let story = Story::plan().start([]).await;
    let id = story.park_refund().await;
    story.model.will([says("Here is how.")]);
    assert_eq!(story.api("shop").send("robin", "/reset my password").await["output"], "Here is how.");
    assert_has(&text(&story.api("shop").send("robin", "/reset").await["output"]), "was withdrawn");
    assert_eq!(story.approval(&id).await["state"], "cancelled");
    story.finish().await;
}
