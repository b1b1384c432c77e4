//! Exporting and erasing one user.

use crate::support::*;
use reqwest::Method;

/// Its digits occur in no hash or time by chance.
const ACCOUNT: i64 = 987_650_123_498_765;

async fn forget(story: &Story, user: &str) -> Answer {
    Answer::to(story.api("admin").request(Method::DELETE, &format!("/v1/users/{user}"))).await
}

async fn export(story: &Story, user: &str) -> Value {
    story.command(&["forget", user, "--export"]).await.stdout.parse().unwrap()
}

#[tokio::test]
async fn a_forgotten_customer_leaves_no_word_on_any_channel_and_others_lose_nothing() {
    let helper = "[agents.helper]\nmodel = 'main'\n[reviews.own]\nreviewers = ['requester']";
    let plan =
        Story::plan().telegram().slack().customers().section(helper).set("tools.refund", "unique_by = ['order_id']");
    let plan = plan.tool("remember", "kind = 'note'\nreview = 'own'").tool("ask", "kind = 'agent'\nagent = 'helper'");
    let plan =
        plan.tool("handoff", "kind = 'handoff'\nowner = ['finance']\nnotify = [{ channel = 'slack', to = 'C0DESK' }]");
    let mut story = plan.set("agents.support", "memory = { window = 0, summary_model = 'main' }").start([]).await;
    let says_on_telegram = async |story: &Story, words: &str, turns: Vec<Turn>| {
        story.model.will(turns);
        story.telegram.says(ACCOUNT, words).await;
        story.settle().await;
    };

    // As a stranger, and then as a customer on two channels.
    says_on_telegram(&story, "planted hello", vec![says("planted answer"), says("planted summary")]).await;
    story.reconfigure("window = 0, summary_model = 'main'", "window = 5").await;
    story.telegram.messages.take_all();
    story.link(ACCOUNT, "planted-id").await;
    says_on_telegram(&story, "remember it", vec![calls("remember", json!({ "note": "planted note" }))]).await;
    story.model.will([says("Saved.")]);
    story.telegram.presses(ACCOUNT, &story.telegram.next_for(ACCOUNT).await, "Confirm").await;
    story.settle().await;
    story.model.will([calls("ask", json!({ "task": "planted task" })), says("planted help"), says("Done.")]);
    story.telegram.sends_photo(ACCOUNT, "planted-photo", Some("look")).await;
    story.settle().await;
    story.model.will([calls("refund", json!({ "order_id": "1042", "amount": 777_000_777 }))]);
    let file = json!({ "name": "planted.txt", "data": "cGxhbnRlZCBmaWxl" });
    let message = json!({ "session": "planted-session", "user": "planted-id", "text": "refund", "context": { "a": "planted" }, "files": [file] });
    let request =
        story.api("shop").request(Method::POST, "/v1/agents/support/messages").header("idempotency-key", "planted");
    story.reject(&approval_of(&Answer::to(request.json(&message)).await.ok()), "planted reason").await;
    let others = approval_of(&story.attempt("kept", refunds("1042")).await);
    assert_has(&story.approval(&others).await["why"].to_string(), "777000777");
    says_on_telegram(&story, "a person, please", vec![calls("handoff", json!({ "summary": "planted wish" }))]).await;
    *story.slack.outage.lock().unwrap() = Some(Outage::Down);
    says_on_telegram(&story, "planted words that Slack never got", Vec::new()).await;

    let exported = export(&story, "customer:planted-id").await.to_string();
    for word in ["hello", "answer", "summary", "note", "task", "help", "file", "reason", "wish", "words"] {
        assert_has(&exported, &format!("planted {word}"));
    }
    assert_has(&exported, "data:image/jpeg;base64,");
    assert_lacks(&exported, "kept");
    assert_lacks(&export(&story, "shop:kept").await.to_string(), "777000777");

    assert_has(&story.command(&["forget", "customer:planted-id"]).await.stdout, "Conversations: 3.");
    *story.slack.outage.lock().unwrap() = None;
    story.pass(A_WHILE).await;
    story.restart().await;
    story.database.assert_lacks(&["planted", "777000777", &ACCOUNT.to_string(), "Robin"]).await;
    assert_eq!(story.database.count("images").await, 0);
    assert_eq!(story.command(&["audit", "verify"]).await.status, 0);
    assert_has(&story.command(&["forget", "customer:planted-id"]).await.stderr, "Nothing is stored");
    story.model.will([says("Done.")]);
    story.api("dana").decide(&others, "approve").await.ok();
    assert_eq!(story.shop.requests.next().await.json()["customer"], "kept");
    assert!(story.slack.posts.take_all().iter().all(|post| !post.text().contains("never got")));
    story.telegram.messages.take_all();
    story.finish().await;
}

#[tokio::test]
async fn in_a_shared_session_only_the_users_own_runs_are_exported_and_erased() {
    let story = Story::plan().start([refunds("planted"), refunds("kept"), says("Hello.")]).await;
    let send = async |user| {
        story
            .api("shop")
            .send_json(json!({ "session": "shared", "user": user, "text": format!("I am {user}") }))
            .await
            .ok()
    };
    let (own, others) = (approval_of(&send("a_c").await), approval_of(&send("abc").await));
    send("A_C").await;
    let exported = story.api("admin").get("/v1/users/shop:a_c").await.ok();
    assert_eq!(Vec::from_iter(items(&exported["runs"]).iter().map(|run| &run["input"])), ["I am a_c"]);

    assert_eq!(forget(&story, "shop:a_c").await.ok(), json!({ "conversations": 1 }));
    assert_eq!(
        [&story.approval(&own).await["state"], &story.approval(&others).await["state"]],
        ["cancelled", "pending"]
    );
    // The run that is waiting had been shown the erased one.
    story.database.assert_lacks(&["planted", "I am a_c"]).await;
    assert_eq!(items(&export(&story, "shop:A_C").await["runs"]).len(), 1);
    forget(&story, "shop:a_c").await.problem(404);
    story.model.will([says("Done.")]);
    story.api("dana").decide(&others, "approve").await.ok();
    assert_eq!(story.shop.requests.next().await.json()["order_id"], "kept");
    story.finish().await;
}

#[tokio::test]
async fn a_user_with_an_unknown_outcome_is_forgotten_once_it_is_resolved() {
    let story = Story::plan().start([]).await;
    story.shop.replies.push(Reply::With(502, String::new()));
    story.approved_result_of("robin", refunds("planted")).await;
    forget(&story, "shop:robin").await.problem(409);
    assert_has(&story.command(&["forget", "shop:robin"]).await.stderr, "is unknown. Resolve it");

    let call = text(&story.approvals().await[0]["call"]["id"]);
    story.command(&["resolve", &call, "happened", "--as", "dana", "--note", "planted"]).await;
    forget(&story, "shop:robin").await.ok();
    story.database.assert_lacks(&["planted", "robin"]).await;
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn being_forgotten_is_no_way_round_a_cooldown_and_the_logs_own_values_are_nobodys() {
    let story = Story::plan()
        .set("tools.refund", "rules = [{ when = '$tool.parameters.amount < 10', then = 'allow' }]")
        .start([])
        .await;
    story.reject(&story.park_refund().await, "planted").await;
    forget(&story, "shop:robin").await.ok();
    story.database.assert_lacks(&["planted", "robin"]).await;
    assert_eq!(story.attempt("robin", refunds_sum(5.0)).await["status"], "waiting");

    for name in ["service", "erased"] {
        forget(&story, name).await.problem(404);
    }
    story.model.will([says("Nobody answered.")]);
    story.pass(Duration::from_secs(30 * 24 * 60 * 60)).await;
    eventually("the hash has gone", async || {
        (story.database.count("approvals WHERE requester = 'erased'").await == 1).then_some(())
    })
    .await;
    story.finish().await;
}

#[tokio::test]
async fn a_customer_is_found_after_an_unlink_and_the_accounts_next_customer_keeps_what_is_theirs() {
    let story = Story::plan().telegram().customers().start(["planted 1", "planted 2", "kept"].map(says)).await;
    for customer in [None, Some("planted-id"), Some("next")] {
        if let Some(customer) = customer {
            story.link(ACCOUNT, customer).await;
        }
        story.telegram.says(ACCOUNT, "hi").await;
        story.telegram.next_text().await;
    }
    story.settle().await;
    assert_lacks(&export(&story, "customer:planted-id").await.to_string(), "kept");
    forget(&story, "customer:planted-id").await.ok();
    story.database.assert_lacks(&["planted"]).await;
    assert_eq!(story.database.texts("SELECT customer FROM links").await, ["next"]);
    assert_has(&export(&story, "customer:next").await.to_string(), "kept");
    story.finish().await;
}

#[tokio::test]
async fn a_waiting_run_of_another_conversation_does_not_keep_what_it_read_in_a_shared_memory() {
    let story = Story::plan()
        .set("agents.support", "memory = { key = '{{ $context.team }}' }")
        .start([says("Noted."), refunds("1")])
        .await;
    let send = async |user, text| {
        story
            .api("shop")
            .send_json(json!({ "session": user, "user": user, "text": text, "context": { "team": "a" } }))
            .await
            .ok()
    };
    send("carol", "planted").await;
    let id = approval_of(&send("dave", "refund").await);
    assert_has(&story.model.last_request().transcript(), "planted");

    forget(&story, "shop:carol").await.ok();
    story.database.assert_lacks(&["planted"]).await;
    story.reject(&id, "").await;
    story.finish().await;
}
