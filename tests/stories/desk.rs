//! The example shop, with all of its parts at work together.

use crate::support::*;

async fn open_desk() -> (Story, Database) {
    let config =
        desk_with_channels().replace("${SHOP_TOKEN}", "the-api-token-of-shop").replace("${LINK_SECRET}", LINK_SECRET);
    let plan = Story::plan_with(config)
        .file("shop.sql", include_str!("../../examples/desk/shop.sql"))
        .file("script.toml", include_str!("../../examples/desk/script.toml"))
        .section("[server]\nlisten = '127.0.0.1:0'\n[database]\nurl = '${STORY_DATABASE}'")
        .edit("${TELEGRAM_TOKEN}", TELEGRAM_TOKEN)
        .edit("${SLACK_BOT_TOKEN}", SLACK_BOT_TOKEN)
        .edit("app_token = \"${SLACK_APP_TOKEN}\"", &format!("signing_secret = '{SLACK_SIGNING_SECRET}'"))
        .set("channels.telegram", "api_url = '${WORLD}/telegram'")
        .set("channels.slack", "api_url = '${WORLD}/slack'");
    let story = plan.start([]).await;
    // A Monday morning.
    story.pass_until("2080-01-08T10:00+01:00").await;
    let shop = Database::sqlite(&story.folder.path().join("data/shop.db"));
    (story, shop)
}

/// Everything that Telegram has been sent since the last look.
async fn told(story: &Story) -> String {
    story.settle().await;
    Vec::from_iter(story.telegram.messages.take_all().iter().map(|message| text(&message["text"]))).join("\n")
}

async fn robin_says(story: &Story, words: &str) -> String {
    story.telegram.says(ROBIN, words).await;
    told(story).await
}

#[tokio::test]
async fn a_customer_links_asks_twice_answers_a_question_and_is_paid_and_mailed_once() {
    let (story, shop) = open_desk().await;
    assert_has(&robin_says(&story, "show my orders").await, "https://shop.example.com/account/telegram");
    story.link(ROBIN, "c-17").await;
    assert_has(&robin_says(&story, "show my orders").await, "1042: Cast-iron teapot, 49.5 EUR");
    assert_has(&robin_says(&story, "refund 50 on order 1042").await, "is not allowed with these values");
    // Kim's order is no different from one that does not exist.
    for order in ["2001", "9999"] {
        assert_has(&robin_says(&story, &format!("refund 5 on order {order}")).await, "No matching record");
    }

    story.telegram.sends_photo(ROBIN, "cracked-lid", Some("refund 20 on order 1042")).await;
    assert_has(&told(&story).await, "You can expect an answer by 2080-01-08 14:00 CET.");
    let on_the_site = story.api("shop").send("c-17", "refund 20 on order 1042").await;
    assert_has(&text(&on_the_site["notices"][0]), "already asked");
    let card = story.slack.posts.next().await;
    for shown in ["order.item: Cast-iron teapot", "recipient: robin@example.com", "customer c-17", "photos: 1"] {
        assert_has(&card.text(), shown);
    }

    story.fill_in_on_slack(&card, "U0DANA", "Ask the requester", "Did it arrive like that?").await;
    assert_has(&told(&story).await, "Did it arrive like that?");
    assert_has(&robin_says(&story, "yes").await, "passed that on");
    assert_has(&story.slack.posts.next().await.text(), "The requester has answered");
    story.click(&card, "U0DANA", "Approve").await;
    assert_has(&told(&story).await, CARRIED_OUT);
    assert_eq!(shop.texts("SELECT id || ' ' || refunded FROM orders WHERE refunded > 0").await, ["1042 20"]);
    let mails = shop.texts("SELECT recipient || ': ' || text FROM outbox").await;
    assert_eq!(mails, ["robin@example.com: We have refunded 20.00 EUR on order 1042."]);

    assert_has(&robin_says(&story, "I want a person").await, "You can expect an answer by 2080-01-08 10:30 CET.");
    let handoff = story.slack.posts.next().await;
    Slack::post_event(&story.url, &handoff.reply(1, "U0DANA", "Hello Robin"), SLACK_SIGNING_SECRET).await;
    assert_eq!(told(&story).await, "dana: Hello Robin");
    assert_eq!(story.command(&["audit", "verify"]).await.status, 0);
    story.finish().await;
}

#[tokio::test]
async fn an_order_that_is_refunded_elsewhere_while_the_approval_waits_is_not_paid_or_mailed() {
    let (story, shop) = open_desk().await;
    story.link(ROBIN, "c-17").await;
    assert_has(&robin_says(&story, "refund 30 on order 1042").await, WAITING);
    shop.texts("UPDATE orders SET refunded = 25 WHERE id = '1042'").await;

    story.click(&story.slack.posts.next().await, "U0DANA", "Approve").await;
    assert_has(&told(&story).await, "the facts that it depended on have changed");
    let alert = story.slack.posts.next().await;
    assert_eq!(alert.0["channel"], "C0ALERTS");
    assert_has(&alert.text(), "refund was approved, but has not run.");
    assert_eq!((shop.count("orders WHERE refunded = 25").await, shop.count("outbox").await), (1, 0));
    story.finish().await;
}

#[tokio::test]
async fn check_names_each_mistake_in_the_example() {
    let mistakes = [
        ("<= order.refundable", "<= ordr.refundable"),
        ("{{ order.email }}", "{{ $result.email }}"),
        ("$fromAI('amount').toFixed", "$fromAI('amout').toFixed"),
        ("show = [\"item\"", "show = [\"order.item\""),
        ("[\"order.id\"]", "[\"ordr.id\"]"),
        ("Europe/Berlin", "Berlin"),
        ("09:00-17:00", "9-5"),
        ("owner = [\"desk\"]", "owner = []"),
    ];
    let (folder, mut report) = (tempfile::tempdir().unwrap(), String::new());
    let write = |name, content: &str| std::fs::write(folder.path().join(name), content).unwrap();
    write(".env", &format!("SHOP_TOKEN=the-api-token-of-shop\nLINK_SECRET={LINK_SECRET}"));
    write("shop.sql", include_str!("../../examples/desk/shop.sql"));
    write("script.toml", include_str!("../../examples/desk/script.toml"));
    for (right, wrong) in mistakes {
        write("config.toml", &include_str!("../../examples/desk/config.toml").replace(right, wrong));
        report += &countersign(folder.path(), &["check"], "").await.stderr;
    }
    insta::assert_snapshot!(report, @r#"
    config.toml:66: tools.refund.rules: `ordr` is not defined. The lookups here are: order.
    config.toml:86: follow_ups.confirmation: `$result` is not defined. Use $fromAI, $tool, $user, $session, $context, $input, $agent or $now.
    config.toml:59: tools.refund: a lookup or follow-up reads `$fromAI('amout')`, which is not an argument. Did you mean `amount`? For a new one, give it a description.
    config.toml:84: lookups.order.show: name the field alone: "item".
    config.toml:68: tools.refund.unique_by: there is no field `ordr.id`. Did you mean `order.id`?
    config.toml:44: hours.office.zone: `Berlin` is not a time zone. Write it like "Europe/Berlin".
    config.toml:45: hours.office.open: `Mon-Fri 9-5` is not days and hours. Write it like "Mon-Fri 09:00-17:00", on the 24-hour clock.
    config.toml:99: tools.handoff.owner: nobody could pick it up. Name a person or a group.
    "#);
}
