//! Secrets stay out of prompts, cards, traces, logs and the database.

use crate::support::*;

const TOOL: &str = r#"
kind = "http"
method = "POST"
url = "${WORLD}/shop/pay?api_key=in-the-address&x={{ $fromAI('x') }}"
review = "finance"
headers = { Authorization = "Bearer ${STORY_SHOP_KEY}", X-Api-Key = "in-a-header", X-Who = "${TENANT:-from-a-variable} {{ $user.id }}" }
body = { password = "in-the-body", nested = { marked = "${secret:ANYTHING:-marked-as-secret}" } }
"#;
const OF_THE_TOOL: [&str; 6] =
    ["in-the-address", SHOP_KEY, "in-a-header", "from-a-variable", "in-the-body", "marked-as-secret"];

#[tokio::test]
async fn the_target_gets_its_secrets_and_nobody_else_does_even_when_it_echoes_them() {
    let story = Story::plan().telegram().slack().email().tool("pay", TOOL).killable().start([]).await;
    let id = story.park(calls("pay", json!({ "x": "1" }))).await;
    let (card, email) = (story.slack.posts.next().await, story.smtp.next_for("dana").await);
    assert_has(&card.text(), "password: ${secret:password}");

    story.shop.replies.push(Reply::With(500, format!("Refused: {}", OF_THE_TOOL.join(", "))));
    story.model.will([Turn::Fails(401, json!({ "message": format!("Incorrect API key: {MODEL_KEY}") }))]);
    story.visitor().press(&email.link(), "approve", "").await;
    let sent = story.shop.requests.next().await;
    OF_THE_TOOL.iter().for_each(|secret| assert_has(&format!("{sent:?}"), secret));
    story.settle().await;
    assert_has(&story.model.last_result(), "Refused: [secret], [secret]");

    let mut admin = story.signed_in("admin").await;
    let stored = story.database.dump().await;
    assert_has(&stored, "Incorrect API key: [secret]");
    assert_lacks(&stored, email.link().rsplit('/').next().unwrap());
    let everywhere = [
        stored,
        story.process().log(),
        format!("{:?} {card:?} {email:?}", story.model.requests()),
        format!("{:?} {:?}", story.slack.posts.take_all(), story.smtp.mails.take_all()),
        story.run_of(&id).await.to_string(),
        admin.open(&format!("/approvals/{id}")).await
            + &admin.open("/attention").await
            + &admin.open("/config.toml").await,
        story.command(&["approvals", "show", &id]).await.stdout + &story.command(&["check", "--json"]).await.stdout,
    ];
    let others = [MODEL_KEY, TELEGRAM_TOKEN, SLACK_BOT_TOKEN, SLACK_SIGNING_SECRET, "the-api-token-of"];
    for place in &everywhere {
        OF_THE_TOOL.iter().chain(&others).for_each(|secret| assert_lacks(place, secret));
    }
    story.finish().await;
}
