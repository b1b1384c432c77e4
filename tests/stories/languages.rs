//! Each reader gets their own language.

use crate::support::*;
use reqwest::Method;

fn phrase(language: &str, file: &str, name: &str) -> String {
    let phrases = std::fs::read_to_string(format!("{}/templates/{language}/{file}.toml", env!("CARGO_MANIFEST_DIR")));
    text(&toml::from_str::<Value>(&phrases.unwrap()).unwrap()[name])
        .replace("{tool}", "refund")
        .replace("{agent}", "support")
}

async fn writes_in(story: &Story, language: &str, text: &str) -> String {
    let from = json!({ "id": ROBIN, "is_bot": false, "first_name": "Robin", "language_code": language });
    story.telegram.deliver(story.telegram.message(ROBIN, json!({ "text": text, "from": from }))).await;
    story.telegram.next_text().await
}

#[tokio::test]
async fn the_user_the_reviewer_and_a_shared_channel_each_read_their_own() {
    let plan =
        Story::plan().telegram().slack().email().set("server", "language = 'tr'").set("people.dana", "language = 'ja'");
    let story = plan.start([refunds("1042"), says("Done.")]).await;
    assert_eq!(writes_in(&story, "pl-PL", "refund").await, phrase("pl", "phrases", "waiting"));
    let (card, mail) = (story.slack.posts.next().await, story.smtp.next_for("dana").await);
    assert_has(&card.text(), &phrase("tr", "card", "card_title"));
    assert_has(&mail.text, &phrase("ja", "card", "card_title"));
    assert_has(&story.visitor().open(&mail.link()).await, "<html lang=\"ja\">");

    let lee = story.signed_in("lee").await;
    for (wanted, language) in [("de-CH, ru;q=0.8, en;q=0.5", "ru"), ("de", "tr")] {
        let page = Answer::to(lee.request(Method::GET, "/").header("accept-language", wanted)).await;
        assert_has(&page.body, &phrase(language, "pages", "nav_inbox"));
    }
    story.click(&card, "U0LEE", &phrase("tr", "card", "card_approve")).await;
    assert_eq!(story.telegram.next_text().await, phrase("pl", "phrases", "approved"));
    story.telegram.next_text().await;
    assert_eq!(writes_in(&story, "de", "/start").await, phrase("tr", "phrases", "welcome"));
    tokio::join!(story.smtp.next_for("dana"), story.shop.requests.next());
    story.finish().await;
}

#[tokio::test]
async fn files_beside_the_config_change_a_language_or_add_one_and_a_list_limits_them() {
    let plan =
        Story::plan().telegram().set("server", "languages = ['pl', 'de']").file("phrases.toml", "welcome = 'Hi!'");
    let plan =
        plan.file("pl/phrases.toml", "\u{feff}welcome = 'Hej!'\r\n").file("de/Phrases.TOML", "welcome = 'Hallo!'");
    let story = plan.file("pages.toml", "sign_in = 'Step in'").start([]).await;
    for (language, welcome) in [("en", "Hi!"), ("pl", "Hej!"), ("de", "Hallo!"), ("ru", "Hi!")] {
        assert_eq!(writes_in(&story, language, "/start").await, welcome);
    }
    assert_eq!(writes_in(&story, "de", "/cancel").await, phrase(".", "phrases", "nothing_to_cancel"));
    assert_has(&story.visitor().reads("/login").await, "Step in");
    story.finish().await;
    assert_has(
        &Story::plan().set("server", "language = 'fr'").mistakes().await,
        "write fr/phrases.toml beside the config",
    );
    assert_has(&Story::plan().set("people.dana", "language = 'jp'").mistakes().await, "Did you mean `ja`?");
}
