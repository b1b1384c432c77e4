//! `email` and `message`.

use crate::support::*;

const EMAIL: &str = r#"kind = "email"
channel = "mail"
to = "{{ $fromAI('to') }}"
bcc = ["archive@example.com"]
subject = "{{ $fromAI('subject') }}"
text = "{{ $fromAI('text') }}\n\nYour shop"
review = "finance""#;

fn plan() -> Plan {
    Story::plan().email().edit("{ channel = 'mail' },", "").tool("write", EMAIL)
}

fn writes(to: &str, subject: &str) -> Turn {
    calls("write", json!({ "to": to, "subject": subject, "text": "Żółć <b>1</b>\n.\nBcc: eve@example.com" }))
}

#[tokio::test]
async fn an_approved_email_goes_to_those_whom_the_card_names() {
    let story = plan().start([]).await;
    let id = story.park(writes("\"boss@example.com\" <robin@example.com>, kim@example.com", "Your refund ✓")).await;
    let card = story.command(&["approvals", "show", &id]).await.stdout;
    assert_has(&card, "An email through mail to robin@example.com, kim@example.com, archive@example.com");
    story.model.will([says("Sent.")]);
    story.api("dana").decide(&id, "approve").await.ok();

    let mail = story.smtp.mails.next().await;
    assert_eq!(mail.recipients, ["robin@example.com", "kim@example.com", "archive@example.com"]);
    assert_eq!(mail.text.trim(), "Żółć <b>1</b>\n.\nBcc: eve@example.com\n\nYour shop");
    assert_lacks(&mail.raw, "archive@");
    assert!(mail.header("Message-ID").starts_with("<call_"));
    story.finish().await;
}

#[tokio::test]
async fn an_email_that_would_smuggle_a_header_or_has_no_address_asks_nobody() {
    let story = plan().start([]).await;
    for (to, subject, fault) in [
        ("robin@example.com\r\nBcc: eve@example.com", "Hello", "is no email address"),
        ("robin", "Hello", "`robin` is no email address"),
        (" ", "Hello", "`to` cannot be empty"),
        ("robin@example.com", "Hello\r\nBcc: eve@example.com", "`subject` must be one line"),
    ] {
        assert_has(&story.result_of("robin", writes(to, subject)).await, fault);
    }
    story.finish().await;
}

#[tokio::test]
async fn an_email_has_failed_if_it_was_refused_and_is_unknown_if_its_answer_was_lost() {
    let mut story = plan().set("tools.write", "timeout = '5s'").alerts().start([]).await;
    *story.smtp.refusal.lock().unwrap() = Some("451 try later");
    assert_has(
        &story.approved_result_of("a", writes("robin@example.com", "One")).await,
        "FAILED: The mail server put the email off",
    );

    *story.smtp.refusal.lock().unwrap() = None;
    story.smtp.hangs_up.store(true, std::sync::atomic::Ordering::Relaxed);
    assert_has(&story.approved_result_of("b", writes("robin@example.com", "Two")).await, "UNKNOWN");
    story.pass(A_WHILE).await;
    assert_eq!(story.smtp.mails.take_all().len(), 1);

    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    story.reconfigure("${STORY_SMTP}", &format!("smtp://{closed}")).await;
    assert_has(
        &story.approved_result_of("c", writes("robin@example.com", "Three")).await,
        "FAILED: Cannot reach the mail server",
    );
    story.settle().await;
    assert_eq!(story.slack.posts.take_all().len(), 3);
    story.finish().await;
}

#[tokio::test]
async fn a_message_goes_to_telegram_or_slack_as_plain_text() {
    let tool = |channel: &str, to: &str| {
        format!(
            "kind = 'message'\nchannel = '{channel}'\nto = {to}\ntext = \"{{{{ $fromAI('text') }}}}\"\nreview = 'none'"
        )
    };
    let plan = Story::plan()
        .telegram()
        .slack()
        .tool("ping", &tool("bot", "-100200"))
        .tool("post", &tool("slack", "'C0SALES'"));
    let (mut story, said) = (plan.start([]).await, json!({ "text": "<!channel> *1* [a](https://example.com)" }));
    assert_eq!(story.result_of("robin", calls("ping", said.clone())).await, "Sent.");
    assert_eq!(story.telegram.next_text().await, text(&said["text"]));
    assert_eq!(story.result_of("robin", calls("post", said.clone())).await, "Sent.");
    let post = story.slack.posts.next().await;
    assert_eq!((&*text(&post.0["channel"]), post.text().trim()), ("C0SALES", &*text(&said["text"])));
    assert_has(
        &story.result_of("robin", calls("post", json!({ "text": "x".repeat(3001) }))).await,
        "at most 3000 characters",
    );
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    story.reconfigure("${WORLD}/slack", &format!("http://{closed}")).await;
    assert_has(&story.result_of("robin", calls("post", said)).await, "FAILED: Cannot reach Slack: Connection refused");
    story.finish().await;
}

#[tokio::test]
async fn a_tool_that_may_write_to_anyone_unreviewed_is_a_way_round_a_reviewed_one() {
    let story = plan().start([]).await;
    let other = |to: &str| {
        format!(
            "[tools.other]\ndescription = 'Tell somebody.'\nkind = 'email'\nchannel = 'mail'\nto = \"{to}\"\nsubject = 'a'\ntext = 'b'\nreview = 'none'\n[tools.write]"
        )
    };
    story.edit_config("tools = [", "tools = ['other', ");
    story.edit_config("[tools.write]", &other("desk@example.com"));
    assert_eq!(story.command(&["check"]).await.status, 0);
    story.edit_config("desk@example.com", "{{ $fromAI('to') }}");
    assert_has(&story.command(&["check"]).await.stdout, "shares the channel mail with the reviewed tool write");
    story.finish().await;
}
