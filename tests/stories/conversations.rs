//! What an admin can do with a conversation.

use crate::support::*;

async fn latest(admin: &mut Visitor) -> String {
    format!("/conversations/{}", between(&admin.open("/conversations").await, "href=\"/conversations/", "\""))
}

#[tokio::test]
async fn an_admin_takes_over_from_an_agent_that_has_no_handoff_even_while_it_is_writing() {
    let hold = Hold::default();
    let story = Story::plan().telegram().start([says("Hello."), says("Too late.").held(&hold)]).await;
    story.telegram.says(ROBIN, "hi").await;
    story.telegram.next_text().await;
    story.telegram.says(ROBIN, "it is broken").await;
    hold.reached().await;

    let mut admin = story.signed_in("admin").await;
    let page = latest(&mut admin).await;
    assert_eq!(admin.open("/conversations").await.matches("href=\"/conversations/").count(), 1);
    assert_has(&admin.reads(&page).await, "hi Hello. it is broken");
    let handoff = admin.submit(&format!("{page}/takeover"), &[]).await.header("location").to_owned();
    assert_has(&story.telegram.next_text().await, "A person has joined");
    assert_eq!(admin.submit(&format!("{page}/takeover"), &[]).await.status, 409);
    hold.release();
    story.telegram.says(ROBIN, "anyone?").await;
    eventually("it is passed on", async || admin.reads(&handoff).await.contains("anyone?").then_some(())).await;
    story.settle().await;

    admin
        .send(
            admin.request(reqwest::Method::POST, &format!("{handoff}/messages")).json(&json!({ "text": "I am here." })),
        )
        .await;
    assert_eq!(story.telegram.next_text().await, "admin: I am here.");
    admin.submit(&handoff, &[]).await;
    assert_has(&story.telegram.next_text().await, "the assistant again");
    story.finish().await;
}

#[tokio::test]
async fn a_reset_withdraws_what_is_pending_and_the_agent_forgets() {
    let story = Story::plan().set("agents.support", "limits = { messages_a_minute = 1 }").start([]).await;
    let (id, mut admin) = (story.park_refund().await, story.signed_in("admin").await);
    let page = latest(&mut admin).await;
    admin.submit(&format!("{page}/reset"), &[]).await;
    story.settle().await;
    assert_eq!(story.approval(&id).await["state"], "cancelled");
    assert_eq!(story.api("shop").get("/v1/agents/support/sessions/robin/memory").await.ok()["messages"], json!([]));
    assert_eq!(
        story.database.count("events WHERE kind IN ('conversation_reset', 'cancelled') AND actor = 'admin'").await,
        2
    );
    story.finish().await;
}

#[tokio::test]
async fn an_erased_conversation_leaves_no_word_but_its_decisions_stay_and_its_action_is_not_done_twice() {
    let plan = Story::plan().telegram().set("tools.refund", "unique_by = ['order_id']\nunique_for = '1d'");
    let story = plan.tool("handoff", "kind = 'handoff'\nowner = ['finance']").start([]).await;
    story.attempt("kim", refunds("kept")).await;
    let pending = async |turn| {
        story.model.will([turn]);
        story.telegram.sends_photo(ROBIN, "lid", Some("planted message")).await;
        story.telegram.messages.next_where(|message| text(&message["text"]).contains("needs a person")).await;
        text(&story.approvals().await[0]["id"])
    };
    let done = pending(refunds("planted1")).await;
    story.shop.replies.push(Reply::With(200, "planted result".into()));
    story.model.will([says("planted answer")]);
    story.api("dana").edit(&done, json!({ "amount": 5 })).await.ok();
    story.reject(&pending(refunds("planted2")).await, "planted reason").await;
    story.model.will([Turn::Fails(400, json!({ "message": "planted cause" }))]);
    story.telegram.says(ROBIN, "and now?").await;
    story.settle().await;
    let waiting = pending(refunds("planted3")).await;
    story.model.will([calls("handoff", json!({ "summary": "planted summary" }))]);
    story.telegram.says(ROBIN, "a person, please").await;
    story.telegram.messages.next_where(|message| text(&message["text"]).contains("take over")).await;
    story.settle().await;

    let mut admin = story.signed_in("admin").await;
    let page = latest(&mut admin).await;
    assert_eq!(admin.submit(&format!("{page}/erasure"), &[]).await.status, 303);
    story.settle().await;
    // A user's budget is theirs and not the conversation's, so it stays.
    story.database.texts("DELETE FROM spending").await;
    let stored = story.database.dump().await;
    for word in ["planted", "telegram:1001", "Robin", "channel:bot/1001"] {
        assert!(!stored.contains(word), "{word} in {:?}", between(&stored, word, "\0"));
    }
    assert_eq!((stored.contains("kept"), story.database.count("images").await), (true, 0));
    assert_eq!((admin.get(&page).await.status, story.command(&["audit", "verify"]).await.status), (404, 0));
    assert_has(&admin.reads(&format!("/approvals/{done}")).await, "Approved with changes by dana");
    assert_eq!(story.approval(&waiting).await["state"], "cancelled");
    assert_has(&story.result_of("lee", refunds("planted1")).await, "already been done");

    story.model.will([says("Hello again.")]);
    story.telegram.says(ROBIN, "hi").await;
    story.telegram.messages.next_where(|message| message["text"] == "Hello again.").await;
    assert_eq!(story.model.last_request().transcript(), "user: hi");
    story.telegram.messages.take_all();
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
async fn nothing_is_erased_while_a_call_is_under_way_or_unknown() {
    let story = Story::plan().start([]).await;
    let (id, mut admin, hold) = (story.park_refund().await, story.signed_in("admin").await, story.shop.hold_next());
    let erasure = latest(&mut admin).await + "/erasure";
    story.model.will([says("Done.")]);
    story.api("dana").approve(&id).await;
    hold.reached().await;
    assert_eq!(admin.submit(&erasure, &[]).await.status, 409);
    hold.release();
    story.settle().await;
    story.shop.replies.push(Reply::With(502, String::new()));
    story.approved_result_of("robin", refunds("7")).await;
    assert_eq!(admin.submit(&erasure, &[]).await.status, 409);
    assert_eq!(story.approval(&id).await["tool"]["parameters"]["order_id"], "1042");
    story.shop.requests.take_all();
    story.finish().await;
}

#[tokio::test]
async fn erasing_at_a_deadline_leaves_no_run_waiting() {
    let story = Story::plan().start([]).await;
    let (id, mut admin) = (story.park_refund().await, story.signed_in("admin").await);
    let erasure = latest(&mut admin).await + "/erasure";
    story.model.will([says("Nobody answered.")]);
    story.clock.advance(Duration::from_secs(5 * 3600));
    eventually("it is erased", async || (admin.submit(&erasure, &[]).await.status == 303).then_some(())).await;
    assert_eq!(story.approval(&id).await["state"], "timed_out");
    assert_eq!(story.database.count("runs WHERE ended_at IS NULL").await, 0);
    story.finish().await;
}
