//! `countersign doctor`.

use super::{Counterpart, discord, google_chat, mail, slack, teams, telegram, webhook, whatsapp};
use crate::support::*;

/// Runs it as it is, and then with one thing in the config made wrong.
async fn examine<C: Counterpart>(finding: &str, (right, wrong): (&str, &str), fix: &str) {
    let service = C::start().await;
    let story = service.add_to(Story::plan()).start([]).await;
    service.set_down(&story, false);
    let healthy = story.command(&["doctor", "--send"]).await;
    assert_eq!(
        (healthy.status, healthy.stdout.matches("ok  ").count()),
        (0, 2),
        "{}{}",
        healthy.stdout,
        healthy.stderr
    );
    assert_has(&healthy.stdout, finding);

    story.edit_config(right, wrong);
    let ill = story.command(&["doctor", "--send", "--json"]).await;
    let report: Value = ill.stdout.parse().expect(&ill.stderr);
    let last = items(&report["items"]).last().unwrap();
    assert_eq!((ill.status, &last["works"]), (1, &json!(false)));
    assert_has(&text(&last["detail"]), fix);
    assert_lacks(&ill.stdout, "mistyped");
}

#[tokio::test]
async fn the_doctor_says_what_each_service_makes_of_its_credentials_and_how_to_fix_them() {
    let secret = ("a secret+of:the client", "mistyped");
    examine::<slack::OnSlack>("workspace T0HOME", (SLACK_BOT_TOKEN, "xoxb-mistyped"), "Slack refused `bot_token`")
        .await;
    examine::<slack::OnSlack>("to C0FINANCE", ("C0FINANCE", "finance"), "invite the bot to that channel").await;
    examine::<telegram::OnTelegram>("https://t.me/ShopBot", (TELEGRAM_TOKEN, "1:mistyped"), "@BotFather").await;
    examine::<mail::BySmtp<true>>(
        "took the connection",
        ("bot@example.com", "other@example.com"),
        "may send as this user",
    )
    .await;
    examine::<mail::ByApi<true>>("got a token", secret, "Check [credentials.mail].").await;
    examine::<mail::ByApi<false>>("got a token", ("bot@example.com", "other@example.com"), "`from` must be a mailbox")
        .await;
    examine::<discord::Discord>("application Reviews", (discord::TOKEN, "mistyped"), "Copy `bot_token` again").await;
    examine::<discord::Discord>("to 70", (&discord::public_key(), &"ab".repeat(32)), "`public_key` is not this bot's")
        .await;
    examine::<discord::Discord>(
        "took a test card",
        ("countersign.example", "other.example"),
        "Interactions Endpoint URL",
    )
    .await;
    examine::<teams::Teams>("/channels/reviews/messages", secret, "invalid_client").await;
    examine::<google_chat::GoogleChat<true>>(
        "/channels/reviews/events",
        ("users/70", "users/71"),
        "must write to it first",
    )
    .await;
    examine::<whatsapp::Whatsapp>("+1 555-010-0000", ("the-access-token", "mistyped"), "system user's token").await;
    examine::<webhook::Webhook>("to staff-70", ("whsec_dG", "whsec_AA"), "HTTP 401").await;
}
