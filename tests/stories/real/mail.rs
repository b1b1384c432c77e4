//! Email through a real SMTP server, with a password.

use super::mailpit::Mailbox;
use super::setting;
use crate::support::*;

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn a_card_and_its_ending_arrive_as_one_thread_with_their_text_intact() {
    let mailbox = Mailbox::new();
    let plan = Story::plan().email().edit("${STORY_SMTP}", &setting("COUNTERSIGN_TEST_SMTP"));
    let story = plan.edit("dana@example.com", &mailbox.address).start([]).await;
    let awkward = format!("Żółć 日本語\n.\nBcc: eve@example.com\n{}", "long".repeat(400));
    story.park(calls("refund", json!({ "order_id": awkward, "amount": 1 }))).await;

    let card = mailbox.message(1).await;
    assert_has(&text(&card["Text"]).replace("\r\n      │ ", "\n"), &awkward);
    assert_has(&text(&card["HTML"]).replace("\r\n", "\n"), &awkward);
    assert_eq!(card["Bcc"], json!([]));

    story.model.will([says("Nobody answered.")]);
    story.pass(PAST_THE_DEADLINE).await;
    let ending = mailbox.message(2).await;
    assert_has(&text(&ending["Text"]), "Timed out");
    let headers = Mailbox::get(&format!("message/{}/headers", text(&ending["ID"]))).await;
    assert_eq!(headers["In-Reply-To"][0], format!("<{}>", text(&card["MessageID"])));
    story.finish().await;
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn a_wrong_password_is_reported_before_any_card_is_due() {
    let story = Story::plan()
        .email()
        .edit("${STORY_SMTP}", &setting("COUNTERSIGN_TEST_SMTP").replace("word", "wrong"))
        .start([])
        .await;
    let mut admin = story.signed_in("admin").await;
    let page = eventually("it is reported", async || {
        Some(admin.open("/attention").await).filter(|page| page.contains("is not working"))
    })
    .await;
    assert_has(&page, "The mail server refused the sign-in.");
    assert_lacks(&page, "ss-wrong");
    story.finish().await;
}
