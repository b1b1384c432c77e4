//! What was shown is what runs, and text stays text.

use crate::support::*;

const SEND_MAIL: &str = r#"
kind = "http"
method = "POST"
url = "${WORLD}/shop/mail"
review = "finance"
body = { to = "billing@example.com", text = "{{ $fromAI('text') }}" }
"#;

async fn parked(text: &str) -> (Story, String) {
    let story = Story::plan().slack().email().tool("send_mail", SEND_MAIL).start([]).await;
    let id = story.park(calls("send_mail", json!({ "text": text }))).await;
    (story, id)
}

/// Approves on the page behind the email's link, and returns what the target got.
async fn approve(story: Story, email: &Mail) -> Value {
    story.model.will([says("Sent.")]);
    story.visitor().press(&email.link(), "approve", "").await;
    let sent = story.shop.requests.next().await.json();
    story.smtp.next_for("dana").await;
    story.finish().await;
    sent
}

#[tokio::test]
async fn the_models_text_and_the_fixed_recipient_are_both_shown_and_both_sent() {
    let (story, id) = parked("Your invoice is attached.").await;
    let (card, email) = (story.slack.posts.next().await, story.smtp.next_for("dana").await);
    assert_has(
        &card.text(),
        "From the model\ntext: Your invoice is attached.\nSet by the config\nto: billing@example.com\n",
    );
    for shown in [&email.text, &email.html, &story.visitor().open(&email.link()).await] {
        assert_has(shown, "Your invoice is attached.");
        assert_has(shown, "billing@example.com");
    }
    let tool = story.approval(&id).await["tool"].clone();
    assert_eq!(
        (&tool["parameters"], &tool["fixed"]),
        (&json!({ "text": "Your invoice is attached." }), &json!({ "to": "billing@example.com" }))
    );

    assert_eq!(
        approve(story, &email).await,
        json!({ "to": "billing@example.com", "text": "Your invoice is attached." })
    );
}

#[tokio::test]
async fn a_huge_argument_gives_a_shortened_card_without_approve() {
    let huge = format!("{} THE END", "Lorem ipsum. ".repeat(4000));
    let (story, id) = parked(&huge).await;
    let (card, email) = (story.slack.posts.next().await, story.smtp.next_for("dana").await);
    assert_eq!(card.buttons(), ["Reject", "Ask the requester", "Open the review page"]);
    assert_eq!(card.button("Open the review page")["url"], format!("{}/approvals/{id}", story.url));
    for shown in [card.text(), email.text.clone()] {
        assert_has(&shown, "Shortened: the call does not fit here.");
        assert_has(&shown, "to: billing@example.com");
        assert_lacks(&shown, "THE END");
    }
    assert_has(&story.visitor().open(&email.link()).await, &huge);
    assert_eq!(approve(story, &email).await["text"], huge);
}

#[tokio::test]
async fn hostile_text_is_shown_and_sent_as_text() {
    let hostile = "<!channel> <a href=\"https://example.com\">x</a> ``` {{ 7*7 }} ${HOME} ${secret:STORY_SHOP_KEY}\r\nBcc: eve@example.com \u{202E}gpj.exe \0";
    let (story, id) = parked(hostile).await;
    let (card, email) = (story.slack.posts.next().await, story.smtp.next_for("dana").await);
    let as_shown = "<!channel> <a href=\"https://example.com\">x</a> ``` {{ 7*7 }} ${HOME} ${secret:STORY_SHOP_KEY}⟨U+000D⟩\n  │ Bcc: eve@example.com ⟨U+202E⟩gpj.exe ⟨U+0000⟩";

    // Slack parses only `text` and mrkdwn, and the card has the value in neither.
    assert_has(&card.text(), as_shown);
    assert_lacks(&text(&card.0["text"]), "channel");
    assert_lacks(&card.0.to_string(), "mrkdwn");
    assert_eq!((&card.0["unfurl_links"], &card.0["unfurl_media"]), (&json!(false), &json!(false)));

    assert_has(&email.text, &as_shown.replace('\n', "\n    "));
    assert_eq!((email.recipients.len(), email.header("Bcc")), (1, String::new()));
    let mut dana = story.signed_in("dana").await;
    for page in [
        email.html.clone(),
        story.visitor().open(&email.link()).await,
        dana.open(&format!("/approvals/{id}")).await,
        dana.open("/").await,
    ] {
        assert_has(&page, "&lt;!channel&gt; &lt;a href=");
        assert_lacks(&page, "\u{202E}");
        assert_lacks(&page, "https://example.com\">");
    }
    assert_eq!(approve(story, &email).await["text"], hostile);
}

#[tokio::test]
async fn numbers_reach_the_card_and_the_target_digit_for_digit() {
    let story = Story::plan().slack().start([]).await;
    let id = story.park(calls_raw("refund", r#"{"amount": 12345678901234567890.10, "order_id": "1"}"#)).await;
    let card = story.slack.posts.next().await.text();
    assert_has(&card, "amount: 12345678901234567890.10\n");
    // The review's own wording would have shown the number rounded, so it is left out.
    assert_lacks(&card, "The AI wants");

    story.model.will([says("Done.")]);
    story.api("dana").decide(&id, "approve").await.ok();
    assert_has(&story.shop.requests.next().await.body, r#""amount":12345678901234567890.10,"#);
    story.finish().await;
}

#[tokio::test]
async fn an_expression_is_evaluated_once_so_the_value_shown_is_the_value_sent() {
    let body = "cents = \"{{ $fromAI('amount', 'Amount to refund', 'number') * 100 }}\"\nnonce = \"{{ String(Math.random()) }}\"";
    let mut story = Story::plan().set("tools.refund.body", body).start([]).await;
    let id = story.park_refund().await;
    let fixed = story.approval(&id).await["tool"]["fixed"].clone();
    assert_eq!(fixed["cents"], 4950);

    story.restart().await;
    story.model.will([says("Done.")]);
    story.api("dana").decide(&id, "approve").await.ok();
    let sent = story.shop.requests.next().await.json();
    assert_eq!((&sent["cents"], &sent["nonce"]), (&fixed["cents"], &fixed["nonce"]));
    story.finish().await;
}

#[tokio::test]
async fn files_beside_the_config_change_the_wording_but_cannot_hide_a_value() {
    let mut story = Story::plan().slack().start([]).await;
    let write = |name: &str, content: &str| std::fs::write(story.folder.path().join(name), content).unwrap();
    write("card.toml", "card_approve = 'Zatwierdź'\ncard_title = '{tool}?'");
    write("phrases.toml", "\u{feff}waiting = 'Czekam na {tool}.'\r\n");
    write("email.txt", "Please approve: {{ card.url }}");
    assert_has(&story.command(&["check"]).await.stderr, "email.txt: an email must show every field");

    std::fs::remove_file(story.folder.path().join("email.txt")).unwrap();
    story.restart().await;
    let id = story.park_refund().await;
    assert_eq!(story.run_of(&id).await["notices"], json!(["Czekam na refund."]));
    let card = story.slack.posts.next().await;
    assert_eq!((card.text().lines().next().unwrap(), card.buttons()[0].as_str()), ("refund?", "Zatwierdź"));
    story.finish().await;
}
