//! Email: links, threads and outages.

use crate::support::*;

#[tokio::test]
async fn each_reviewer_has_their_own_link_and_gets_the_ending_in_the_same_thread() {
    let story = Story::plan().email().set("people.lee", "email = 'lee@example.com'").start([]).await;
    let id = story.park_refund().await;
    let cards = [story.smtp.next_for("dana").await, story.smtp.next_for("lee").await];
    assert_has(&cards[0].header("Content-Type"), "multipart/alternative");
    assert_has(&cards[0].html.replace("&#x2f;", "/"), &format!("href=\"{}\"", cards[0].link()));
    assert_eq!(cards[0].header("Auto-Submitted"), "auto-generated");

    story.model.will([says("Sorry.")]);
    story.visitor().press(&cards[1].link(), "reject", "Not ours").await;
    let vote = story.approval(&id).await["votes"][0].clone();
    assert_eq!((&vote["by"], &vote["via"], &vote["reason"]), (&json!("lee"), &json!("email"), &json!("Not ours")));

    for (card, person) in cards.iter().zip(["dana", "lee"]) {
        let ending = story.smtp.next_for(person).await;
        assert_has(&ending.text, "Rejected by lee (email). Nothing ran.");
        assert_eq!(ending.header("Subject"), card.header("Subject"));
        assert_eq!(
            [ending.header("In-Reply-To"), ending.header("References")],
            [(); 2].map(|()| card.header("Message-ID"))
        );
    }
    let page = story.visitor().open(&cards[0].link()).await;
    assert_has(&page, "Rejected by lee (email).");
    assert_lacks(&page, "<form");
    story.finish().await;
}

#[tokio::test]
async fn a_link_opens_one_approval_and_nothing_else() {
    let story = Story::plan().email().start([]).await;
    let id = story.park_refund().await;
    let link = story.smtp.next_for("dana").await.link();
    let mut holder = story.visitor();

    assert_lacks(&holder.open(&link).await, "please refund order 1042");
    assert_eq!(holder.get(&format!("/approvals/{id}")).await.status, 401);
    assert_eq!(holder.submit(&link.replace("/review/", "/login/"), &[]).await.status, 404);
    assert_eq!(holder.get(&link[..link.len() - 1]).await.status, 404);
    story.finish().await;
}

#[tokio::test]
async fn a_shared_mailbox_gets_a_link_that_needs_a_sign_in() {
    let story = Story::plan()
        .email()
        .edit("{ channel = 'mail' }", "{ channel = 'mail', to = 'finance@example.com' }")
        .start([])
        .await;
    let id = story.park_refund().await;
    assert_eq!(story.smtp.next_for("finance").await.link(), format!("{}/approvals/{id}", story.url));
    story.finish().await;
}

#[tokio::test]
async fn a_refused_card_is_tried_for_as_long_as_the_approval_is_pending() {
    let story = Story::plan().email().start([]).await;
    *story.smtp.refusal.lock().unwrap() = Some("550 mailbox unavailable");
    let id = story.park_refund().await;
    story.pass(A_WHILE).await;
    assert_has(&story.signed_in("dana").await.open("/attention").await, "mailbox unavailable");
    assert_eq!(story.approval(&id).await["state"], "pending");

    *story.smtp.refusal.lock().unwrap() = None;
    story.pass(A_WHILE).await;
    story.smtp.next_for("dana").await;
    story.finish().await;
}
