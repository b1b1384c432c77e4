//! Personal fields stay out of shared channels.

use crate::support::*;

const SEND_MAIL: &str = r#"
kind = "http"
method = "POST"
url = "${WORLD}/shop/mail/{{ $fromAI('address') }}"
review = "finance"
body = { to = "{{ $fromAI('address').toUpperCase() }}", subject = "{{ $fromAI('subject') }}", customer = "{{ $user.id }}" }
"#;

#[tokio::test]
async fn a_masked_value_is_nowhere_on_a_shared_card_which_cannot_approve() {
    let plan = Story::plan().slack().email().tool("send_mail", SEND_MAIL);
    let mut story = plan.set("reviews.finance", "quorum = 2\nmask = ['address', 'requester']").start([]).await;
    let id = story.park(calls("send_mail", json!({ "address": "pat@example.org", "subject": "Your invoice" }))).await;
    let (card, email) = (story.slack.posts.next().await, story.smtp.next_for("dana").await);
    assert_eq!(card.buttons(), ["Reject", "Ask the requester", "Open the review page"]);
    assert_has(&card.text(), "address: •••\nsubject: Your invoice\nSet by the config\nto: •••\ncustomer: •••\n");
    assert_has(&card.text(), "Personal details are hidden here.");
    assert_has(&email.text, "address: pat@example.org");
    assert_has(&story.signed_in("lee").await.open(&format!("/approvals/{id}")).await, "pat@example.org");

    story.api("dana").edit(&id, json!({ "address": "kit@example.org" })).await.ok();
    let (edited, reminder) =
        (story.slack.updated(&card, "was •••, changed by dana").await, story.slack.posts.next().await);
    story.model.will([says("Sorry.")]);
    story.edit_config("[reviews.finance]", "[reviews.renamed]");
    story.edit_config("review = \"finance\"", "review = 'renamed'");
    story.reconfigure("review = \"finance\"", "review = 'renamed'").await;
    let cancelled = story.slack.updated(&card, "Cancelled").await;
    for message in [card, edited, reminder, cancelled] {
        for personal in ["pat", "kit@", "example.org", "robin", "please refund"] {
            assert_lacks(&message.0.to_string().to_lowercase(), personal);
        }
    }
    story.finish().await;
}

#[tokio::test]
async fn a_call_without_a_masked_field_keeps_its_button_and_no_card_holds_the_conversation() {
    let plan = Story::plan().slack().tool("send_mail", SEND_MAIL).set("reviews.finance", "mask = ['address']");
    let story = plan.start([says("I hope that you get well soon."), refunds("1042")]).await;
    story.api("shop").send("robin", "I was in hospital").await;
    story.api("shop").send("robin", "so I missed the return window").await;
    let card = story.slack.posts.next().await;
    assert_eq!(card.buttons()[0], "Approve");
    for said in ["hospital", "get well", "return window"] {
        assert_lacks(&card.0.to_string(), said);
    }
    story.finish().await;
}

#[tokio::test]
async fn a_later_card_of_another_review_does_not_quote_what_was_masked() {
    let plan = Story::plan().slack().tool("send_mail", &SEND_MAIL.replace("finance", "mail"));
    let story = plan.section("[reviews.mail]\nreviewers = ['dana']\nmask = ['address']").start([]).await;
    story
        .reject(
            &story.park(calls("send_mail", json!({ "address": "pat@example.org", "subject": "Hi" }))).await,
            "Not to pat@example.org",
        )
        .await;
    story.park_refund().await;
    assert_has(&story.slack.posts.next().await.text(), "The reason: •••\n");
    story.finish().await;
}
