//! The pages, in Chromium.

use super::chromium::Chromium;
use crate::support::*;

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn an_open_chat_outlives_a_crash_and_keeps_what_could_not_be_sent() {
    let mut story =
        Story::plan().killable().start([refunds("1042"), says("Refunded."), says("You are welcome.")]).await;
    story.edit_config("127.0.0.1:0", story.url.trim_start_matches("http://"));
    let customer = Chromium::open(&format!("{}/chat/support", story.url)).await;
    customer.says("please refund order 1042").await;
    customer.sees("needs a person's approval").await;

    story.kill().await;
    customer.says("thanks").await;
    customer.sees("Your message was not sent.").await;
    story.start_again().await;
    story.api("dana").decide(&text(&story.approvals().await[0]["id"]), "approve").await.ok();
    assert_eq!(customer.answer(1).await, "Refunded.");

    customer.press("Send").await;
    assert_eq!(customer.answer(2).await, "You are welcome.");
    assert!(story.model.last_request().transcript().ends_with("user: thanks"));
    customer.press("Start over").await;
    customer.press("Clear the chat").await;
    customer.sees("I have forgotten").await;
    assert_lacks(&customer.text().await, "1042");
    customer.close_expecting(&["net::ERR_"]).await;
    story.shop.requests.next().await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn a_customer_confirms_and_withdraws_and_a_reviewer_edits_resolves_and_pauses() {
    let plan = Story::plan().edit(r#"reviewers = ["finance"]"#, "reviewers = ['requester', 'dana']\nquorum = 2");
    let script = [refunds("1"), refunds("\n1042\n"), says("I am not sure that it worked.")];
    let story = plan.set("people.dana", "role = 'admin'").start(script).await;
    let customer = Chromium::open(&format!("{}/chat/support", story.url)).await;
    customer.says("please refund order 1").await;
    customer.press("Confirm").await;
    customer.press("Withdraw the request").await;
    customer.sees("was withdrawn").await;
    customer.says("I meant 1042").await;
    customer.sees("Please confirm").await;

    let reviewer = Chromium::signed_in(&story, "dana").await;
    reviewer.press("Change the values").await;
    reviewer.replaces("argument.amount", "20").await;
    reviewer.inspect("editing").await;
    reviewer.press("Approve with these values").await;
    reviewer.find("//*[@id='decided']").await;
    reviewer.press("refund").await;
    reviewer.sees("was 49.5, changed by dana").await;

    story.shop.replies.push(Reply::With(502, String::new()));
    customer.sees(": 20").await;
    customer.inspect("confirming").await;
    customer.press("Confirm").await;
    customer.answer(1).await;
    reviewer.press("Needs attention").await;
    reviewer.sees("Unknown outcomes").await;
    reviewer.press("Run it again").await;
    customer.sees("was approved with changes and has been carried out").await;
    reviewer.sees("The call succeeded.").await;

    for request in story.shop.requests.take_all() {
        assert_has(&request.body, r#"{"order_id":"\n1042\n","amount":20,"#);
    }

    reviewer.press("Agents").await;
    reviewer.sees("A pause holds at once").await;
    reviewer.press("Pause").await;
    reviewer.sees("paused by dana").await;

    customer.says("thanks").await;
    customer.sees("I have been paused").await;
    customer.close().await;
    reviewer.close().await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn staff_and_a_customer_chat_live_during_a_handoff() {
    let plan = Story::plan().tool("handoff", "kind = 'handoff'\nowner = ['finance']");
    let story = plan.start([calls("handoff", json!({ "summary": "The teapot leaks" }))]).await;
    let customer = Chromium::open(&format!("{}/chat/support", story.url)).await;
    customer.says("I want a person").await;
    customer.sees("I have asked a person to take over.").await;

    let staff = Chromium::signed_in(&story, "dana").await;
    staff.press("Needs attention").await;
    staff.press("The teapot leaks").await;
    staff.sees("I want a person").await;
    staff.says("Where does it leak?").await;
    customer.sees("dana: Where does it leak?").await;
    customer.says("At the <b>spout</b>").await;
    staff.sees("At the <b>spout</b>").await;
    staff.inspect("handoff").await;
    staff.press("Hand back to the agent").await;
    customer.sees("You are talking to the assistant again.").await;
    tokio::join!(customer.close(), staff.close());
    story.finish().await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn a_visitor_attaches_files_and_keeps_them_if_one_is_refused() {
    let story = Story::plan().start([says("A cracked lid.")]).await;
    let customer = Chromium::open(&format!("{}/chat/support", story.url)).await;
    for (name, content) in [("lid.jpg", jpeg("lid")), ("huge.jpg", vec![1; 21 << 20]), ("song.mp3", vec![0, 255])] {
        std::fs::write(story.folder.path().join(name), content).unwrap();
        customer.attaches(&story.folder.path().join(name)).await;
    }
    customer.says("what is this?").await;
    customer.sees("at most 20 MB").await;
    customer.inspect("attachments").await;
    customer.press("huge.jpg").await;
    customer.press("Send").await;
    customer.sees("I cannot read “song.mp3”").await;
    customer.press("song.mp3 ✕").await;
    customer.press("Send").await;
    assert_eq!(customer.answer(1).await, "A cracked lid.");
    assert_eq!(story.model.last_request().images.len(), 1);
    assert_has(&customer.text().await, "[A file: lid.jpg]\nwhat is this?");
    customer.close_expecting(&["422"]).await;
    story.finish().await;
}
