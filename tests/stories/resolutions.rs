//! A person resolves a call whose outcome is unknown.

use crate::support::*;
use futures_util::future::join_all;

/// Returns the approval, the call, and the key that the target got.
async fn lose_an_answer(story: &Story) -> (String, String, String) {
    let id = story.park_refund().await;
    story.shop.replies.push(Reply::With(502, String::new()));
    story.model.will([says("I am not sure.")]);
    let call = story.api("dana").decide(&id, "approve").await.ok()["approval"]["call"].clone();
    assert_eq!(call["state"], "unknown");
    (id, text(&call["id"]), story.shop.requests.next().await.headers["idempotency-key"].to_str().unwrap().into())
}

async fn resolve(story: &Story, by: &str, call: &str, said: Value) -> Answer {
    story.api(by).post(&format!("/v1/calls/{call}/resolution"), said).await
}

#[tokio::test]
async fn it_happened_or_it_did_not_and_the_user_and_the_model_learn_which() {
    let endings = [
        ("happened", "succeeded", CARRIED_OUT, "took effect"),
        ("did_not_happen", "failed", "“refund” was tried, but it failed.", "had no effect"),
    ];
    for (resolution, state, notice, told) in endings {
        let story = Story::plan().start([]).await;
        let (id, call, _) = lose_an_answer(&story).await;
        let said = json!({ "resolution": resolution, "note": "Checked the ledger" });
        for outsider in ["sam", "shop"] {
            resolve(&story, outsider, &call, said.clone()).await.problem(403);
        }
        assert_eq!(story.api("lee").get("/v1/calls/unknown").await.ok()["items"][0]["id"], call);
        assert_eq!(resolve(&story, "admin", &call, said).await.ok()["state"], state);
        resolve(&story, "lee", &call, json!({ "resolution": "happened" })).await.problem(409);

        assert_eq!(story.run_of(&id).await["notices"], json!([notice]));
        assert_has(
            &story.command(&["approvals", "show", &id]).await.stdout,
            &format!("resolved by admin  {resolution} via api (Checked the ledger)"),
        );
        story.model.will([says("Now I know.")]);
        story.api("shop").send("robin", "well?").await;
        assert_has(&story.model.last_result(), told);
        story.finish().await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn running_it_again_sends_the_same_call_once_however_many_ask() {
    let story = Story::plan().start([]).await;
    let (id, call, key) = lose_an_answer(&story).await;
    let again = |attempts| json!({ "resolution": "run_again", "attempts": attempts });
    // An admin decides only where a review names them.
    resolve(&story, "admin", &call, again(1)).await.problem(403);

    story.shop.replies.push(Reply::With(502, String::new()));
    let answers = join_all((0..10).map(|_| resolve(&story, "lee", &call, again(1)))).await;
    assert_eq!(answers.iter().filter(|answer| answer.status != 409).count(), 1);
    story.settle().await;
    resolve(&story, "lee", &call, again(1)).await.problem(409);

    let mut lee = story.signed_in("lee").await;
    assert_has(&lee.open("/attention").await, r#"name="attempts" value="2""#);
    lee.submit(&format!("/calls/{call}/resolution"), &[("resolution", "run_again"), ("attempts", "2"), ("note", "")])
        .await;
    story.settle().await;
    let requests = story.shop.requests.take_all();
    assert_eq!(Vec::from_iter(requests.iter().map(|request| &request.headers["idempotency-key"])), [&key, &key]);
    assert_eq!(story.approval(&id).await["call"]["state"], "succeeded");
    story.finish().await;
}

#[tokio::test]
async fn a_crash_during_the_second_attempt_makes_no_third() {
    let mut story = Story::plan().killable().start([]).await;
    let (id, call, _) = lose_an_answer(&story).await;
    let hold = story.shop.hold_next();
    assert_has(&story.command(&["resolve"]).await.stdout, &call);
    assert_eq!(story.command(&["resolve", &call, "run_again", "--as", "dana"]).await.status, 0);
    hold.reached().await;
    story.crash().await;
    story.settle().await;
    story.shop.requests.next().await;
    let call = &story.approval(&id).await["call"];
    assert_eq!((&call["state"], &call["attempts"]), (&json!("unknown"), &json!(2)));
    story.finish().await;
}

#[tokio::test]
async fn it_is_not_run_again_while_paused_or_against_a_new_rule_or_target() {
    let mut story = Story::plan().start([]).await;
    let (_, call, _) = lose_an_answer(&story).await;
    let again = json!({ "resolution": "run_again" });
    story.command(&["pause", "tool", "refund"]).await;
    assert_has(&resolve(&story, "lee", &call, again.clone()).await.problem(409), "paused");
    story.command(&["resume", "tool", "refund"]).await;
    for (old, new) in [("method =", "rules = [{ then = 'deny' }]\nmethod ="), ("/shop/refunds", "/shop/elsewhere")] {
        story.reconfigure(old, new).await;
        assert_has(&resolve(&story, "lee", &call, again.clone()).await.problem(409), "have changed");
        story.edit_config(new, old);
    }
    story.finish().await;
}
