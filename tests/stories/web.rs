//! The chat, as far as it works without a browser.

use crate::support::*;
use reqwest::Method;

#[tokio::test]
async fn an_open_chat_page_gets_the_draft_and_the_late_answer() {
    let story = Story::plan().start([refunds("1042"), says("Sorry, **no**.")]).await;
    let mut customer = story.visitor();
    customer.open("/chat/support").await;
    let mut events = customer.request(Method::GET, "/chat/support/events").send().await.unwrap();
    let mut read_until = async |words: &str| {
        let mut received = String::new();
        while !received.contains(words) {
            received += &String::from_utf8_lossy(&events.chunk().await.unwrap().unwrap());
        }
        received
    };

    customer.says("refund <b>1042</b>").await;
    assert_has(&read_until("Waiting for review").await, "refund &lt;b&gt;1042");
    story.api("dana").decide(&text(&story.approvals().await[0]["id"]), "reject").await.ok();
    assert_has(&read_until(r#"{"draft":"*."}"#).await, r#"{"draft":"Sorr"}"#);

    let lines = customer.sees("Sorry, <strong>no</strong>.").await;
    let order = ["refund &lt;b", "Not approved", "was rejected by a reviewer", "Sorry,"]
        .map(|words| lines.find(words).unwrap());
    assert!(order.is_sorted(), "{lines}");
    assert_lacks(&lines, "Waiting for review");
    assert_lacks(&story.visitor().open("/chat/support").await, "1042");

    story.model.will([refunds("7")]);
    customer.says("then refund order 7").await;
    customer.says("/reset").await;
    let lines = customer.sees("forgotten").await;
    assert_has(&lines, "The request for “refund” was withdrawn.");
    assert_lacks(&lines, "1042");
    story.finish().await;
}

#[tokio::test]
async fn a_visitor_sees_their_own_images_and_nobody_elses() {
    let story = Story::plan().start([says("A lid.")]).await;
    let (mut customer, mut stranger) = (story.visitor(), story.visitor());
    customer.open("/chat/support").await;
    let photo = json!({ "text": "", "files": [{ "name": "lid.jpg", "data": "/9j/4AAQSkZJRg==" }] });
    customer.send(customer.request(Method::POST, "/chat/support/messages").json(&photo)).await;
    let image = between(&customer.sees("A lid.").await, "<img src=\"", "\"").to_owned();
    assert_eq!(
        (customer.get(&image).await.header("content-type"), stranger.get(&image).await.status),
        ("image/jpeg", 404)
    );
    story.finish().await;
}

#[tokio::test]
async fn a_closed_chat_is_for_its_people_who_then_cannot_approve_their_own_request() {
    let story = Story::plan()
        .edit("allow = \"anyone\"", "allow = ['finance']")
        .section("[agents.internal]\nmodel = 'main'")
        .start([refunds("1")])
        .await;
    assert_eq!(story.visitor().get("/chat/support").await.status, 401);
    assert_eq!(story.signed_in("sam").await.get("/chat/support").await.status, 403);
    let mut dana = story.signed_in("dana").await;
    assert_eq!(dana.get("/chat/internal").await.status, 404);

    dana.says("refund me").await;
    dana.sees("needs a person").await;
    let id = text(&story.approvals().await[0]["id"]);
    assert_has(&dana.open(&format!("/approvals/{id}")).await, "You cannot decide your own request.");
    story.api("dana").decide(&id, "approve").await.problem(403);
    story.finish().await;
}
