//! The pages, in Chromium.

use super::chromium::Chromium;
use crate::support::*;

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn hostile_text_stays_text_in_the_chat_and_on_the_dashboard() {
    let hostile = "<img src=x onerror=document.title='owned'><script>document.title='owned'</script>";
    let answer = format!("**Sorry.** {hostile} ![pixel](/healthz)");
    let story =
        Story::plan().start([calls("refund", json!({ "order_id": hostile, "amount": 1 })), says(&answer)]).await;
    let customer = Chromium::open(&format!("{}/chat/support", story.url)).await;
    customer.says(hostile).await;
    customer.sees("needs a person's approval").await;

    let link = story.command(&["login", "dana"]).await.stdout;
    let reviewer = Chromium::open(&link.trim().replace("http://127.0.0.1:0", &story.url)).await;
    reviewer.press("Sign in as dana").await;
    reviewer.press("order_id: <img").await;
    reviewer.sees("From the model").await;
    reviewer.types(hostile).await;
    reviewer.press("Reject").await;
    reviewer.sees("Rejected by dana (dashboard).").await;
    assert_eq!(customer.answer(1).await, format!("Sorry. {hostile} pixel"));

    for browser in [customer, reviewer] {
        assert_has(&browser.text().await, hostile);
        let planted =
            browser.page.execute("return document.querySelectorAll('main img, main script').length", vec![]).await;
        assert_eq!(planted.unwrap(), 0);
        browser.close().await;
    }
    story.finish().await;
}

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
    customer.sees("I have forgotten").await;
    assert_lacks(&customer.text().await, "1042");
    customer.close().await;
    story.shop.requests.next().await;
    story.finish().await;
}
