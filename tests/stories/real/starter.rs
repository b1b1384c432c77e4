//! The main story on the starter, as its first user meets it: a browser, a real mail server, and a real row.

use super::chromium::Chromium;
use super::mailpit::Mailbox;
use super::setting;
use crate::support::*;

/// `model` replaces the lines under `[models.main]`. Returns the agent's last answer.
pub async fn refund_by_email(model: Option<&str>, patience: Duration) -> String {
    let (folder, mailbox) = (tempfile::tempdir().unwrap(), Mailbox::new());
    countersign(folder.path(), &["init"], "").await;
    let file = folder.path().join("config.toml");
    let starter = std::fs::read_to_string(&file).unwrap();
    let (before_mail, mail) = starter.split_at(starter.find("# [channels.mail]").unwrap());
    let scripted = between(&starter, "[models.main]\n", "\n\n");
    let config = (before_mail.to_owned() + &uncommented(mail))
        .replace(scripted, model.unwrap_or(scripted))
        .replace("# email = \"you@example.com\"", &format!("email = \"{}\"", mailbox.address))
        .replace("# { channel = \"mail\" }", "{ channel = \"mail\" }");
    std::fs::write(file, config).unwrap();
    std::fs::write(folder.path().join(".env"), format!("SMTP_URL={}", setting("COUNTERSIGN_TEST_SMTP"))).unwrap();
    let (server, shop) = (Process::serve(folder.path()).await, Database::sqlite(&folder.path().join("data/shop.db")));
    let refunds = async || shop.texts("SELECT id || ' ' || refunded FROM orders WHERE refunded > 0").await;

    let customer = Chromium { patience, ..Chromium::open(between(&server.welcome, "Chat       ", "\n")).await };
    customer.says("Please refund 49.50 euros on order 1042.").await;
    customer.sees("Waiting for review").await;
    customer.page.refresh().await.unwrap();
    customer.sees("Waiting for review").await;
    customer.inspect("chat-waiting").await;
    let email = mailbox.message(1).await;
    println!("The reviewer's email:\n{}\n", text(&email["Text"]));
    assert_eq!(refunds().await, [""; 0]);

    let reviewer = Chromium::open(&Mailbox::page_of(&email)).await;
    reviewer.photograph("email").await;
    reviewer.press("Open the review page").await;
    reviewer.sees("Set by the config").await;
    reviewer.inspect("email-page").await;
    reviewer.press("Approve").await;
    reviewer.sees("Approved by owner (email). The call succeeded.").await;

    customer.sees(CARRIED_OUT).await;
    let answer = customer.answer(1).await;
    assert_lacks(&customer.text().await, "Waiting for review");
    customer.inspect("chat-outcome").await;
    println!("The customer's chat:\n{}\n\nRefunds in the shop: {:?}", customer.text().await, refunds().await);
    assert_eq!(refunds().await, ["1042 49.5"]);
    assert_has(&text(&mailbox.message(2).await["Text"]), "Approved by owner (email).");

    reviewer.page.goto(between(&server.welcome, "Sign in    ", "\n")).await.unwrap();
    reviewer.press("Sign in as owner").await;
    reviewer.press("Approvals").await;
    reviewer.sees("order_id: 1042").await;

    reviewer.press("order_id: 1042").await;
    reviewer.sees("The user was told").await;

    assert_eq!(reviewer.text().await.matches("Call started").count(), 1);

    // The mail server has no icon.
    tokio::join!(customer.close(), reviewer.close_expecting(&["favicon"]));
    server.stop().await;
    answer
}

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn a_refund_goes_from_the_chat_through_an_email_to_a_row() {
    assert_eq!(
        refund_by_email(None, Duration::from_secs(30)).await,
        "Good news: 49.50 EUR has been refunded on order 1042."
    );
}
