//! A stand-in for WhatsApp Cloud, and its 24 hours.

use super::host::{Host, Reply, Sent, to_channel};
use super::{APPROVE, Counterpart, Press, Shown, all_under, in_code_blocks, suite, units};
use crate::support::*;
use hmac::{Hmac, KeyInit, Mac};
use std::sync::Arc;

const APP_SECRET: &str = "the-apps-secret";
const DANA: &str = "15550100070";

pub struct Whatsapp(Arc<Host>);

fn is_valid(message: &Value) -> bool {
    let (interactive, variable) =
        (&message["interactive"], text(&message["template"]["components"][0]["parameters"][0]["text"]));
    let buttons = items(&interactive["action"]["buttons"]);
    let is_valid_button =
        |button: &Value| (1..=20).contains(&units(&button["reply"]["title"])) && units(&button["reply"]["id"]) <= 256;
    let has_recipient = text(&message["to"]).parse::<u64>().is_ok() || text(&message["recipient"]).contains('.');
    (message["messaging_product"] == "whatsapp" && has_recipient)
        && match &*text(&message["type"]) {
            "text" => (1..=4096).contains(&units(&message["text"]["body"])),
            "interactive" => {
                (1..=1024).contains(&units(&interactive["body"]["text"]))
                    && (1..=3).contains(&buttons.len())
                    && buttons.iter().all(is_valid_button)
            }
            _ => !variable.is_empty() && !variable.contains(['\n', '\t']),
        }
}

fn answer(host: &Host, sent: Sent) -> Reply {
    match &*sent.line {
        _ if sent.header("authorization") != "Bearer the-access-token" => {
            (401, json!({ "error": { "message": "Invalid OAuth access token", "code": 190 } }))
        }
        "GET /4242?fields=display_phone_number" => (200, json!({ "display_phone_number": "+1 555-010-0000" })),
        "POST /4242/messages" if is_valid(&sent.body) => {
            (200, json!({ "messages": [{ "id": host.post("", sent.body) }] }))
        }
        _ => (400, json!({ "error": { "message": "Invalid parameter", "code": 100 } })),
    }
}

async fn notify(story: &Story, mut value: Value, secret: &str) -> u16 {
    value["metadata"] = json!({ "phone_number_id": "4242" });
    let body = json!({ "object": "whatsapp_business_account", "entry": [{ "changes": [{ "field": "messages", "value": value }] }] }).to_string();
    let signature =
        Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(&body).finalize().into_bytes();
    Answer::to(
        to_channel(story, "events")
            .header("x-hub-signature-256", format!("sha256={}", hex::encode(signature)))
            .body(body),
    )
    .await
    .status
}

/// Dana comes as someone with a username does, if that is how the card reached her.
fn reply(card: &Shown, press: Press) -> Value {
    let mut message =
        json!({ "type": "interactive", "interactive": { "button_reply": { "id": card.button(press.label) } } });
    match card.raw[0]["recipient"].as_str() {
        _ if press.is_stranger => message["from"] = "15550100071".into(),
        Some(id) => message["from_user_id"] = id.into(),
        None => message["from"] = DANA.into(),
    }
    json!({ "messages": [message] })
}

async fn bounce(story: &Story, message: &Value, code: u32) {
    let errors = json!([{ "code": code, "title": "Undeliverable" }]);
    let status = json!({ "id": message["id"], "status": "failed", "errors": errors, "biz_opaque_callback_data": message["biz_opaque_callback_data"] });
    assert_eq!(notify(story, json!({ "statuses": [status] }), APP_SECRET).await, 200);
}

async fn dana_writes(story: &Story) {
    assert_eq!(
        notify(
            story,
            json!({ "messages": [{ "from": DANA, "type": "button", "button": { "payload": "Show it" } }] }),
            APP_SECRET
        )
        .await,
        200
    );
}

fn shown(messages: Vec<Value>) -> Shown {
    let raw = Value::from(messages);
    let bodies =
        all_under(&raw, "body").into_iter().map(|body| in_code_blocks(&text(body.get("text").unwrap_or(body))));
    let buttons = all_under(&raw, "reply").into_iter().map(|reply| (text(&reply["title"]), reply["id"].clone()));
    Shown { literal: bodies.collect(), buttons: buttons.collect(), raw }
}

fn last_of(card: &Shown) -> &Value {
    items(&card.raw).last().unwrap()
}

impl Counterpart for Whatsapp {
    const TAKES_REASONS: bool = false;

    async fn start() -> Self {
        Self(Host::start(answer).await)
    }

    fn add_to(&self, plan: Plan) -> Plan {
        let settings = format!(
            "access_token = 'the-access-token'\nphone_number_id = 4242\napp_secret = '{APP_SECRET}'\nverify_token = 'the-verify-token'"
        );
        self.0.add_to(plan, "whatsapp", &settings, &format!("whatsapp = '{DANA}'"))
    }

    fn set_down(&self, _: &Story, is_down: bool) {
        self.0.set_down(is_down);
    }

    async fn next_card(&self, story: &Story) -> Shown {
        let first = self.0.posts.next().await;
        if first["type"] == "interactive" {
            return shown(vec![first]);
        }
        story.settle().await;
        self.0.posts.assert_empty("the buttons came before the call had been delivered");
        let status = json!({ "id": first["id"], "status": "delivered", "biz_opaque_callback_data": first["biz_opaque_callback_data"] });
        assert_eq!(notify(story, json!({ "statuses": [status] }), APP_SECRET).await, 200);
        shown(vec![first, self.0.posts.next().await])
    }

    async fn ending(&self, _: &Story, card: &Shown, words: &str) -> Shown {
        let ending = self.0.posts.next().await;
        assert_has(&ending.to_string(), words);
        assert_eq!(ending["context"]["message_id"], last_of(card)["id"]);
        shown(vec![ending])
    }

    async fn press(&self, story: &Story, card: &Shown, press: Press) -> Option<String> {
        assert_eq!(notify(story, reply(card, press), APP_SECRET).await, 200);
        if press.is_refused { Some(text(&self.0.posts.next().await["text"]["body"])) } else { None }
    }

    async fn forge(&self, story: &Story, card: &Shown) -> Vec<u16> {
        let unsigned = Answer::to(to_channel(story, "events").body(reply(card, APPROVE).to_string())).await;
        vec![notify(story, reply(card, APPROVE), "a guess").await, unsigned.status]
    }
}

#[tokio::test]
async fn whatsapp_confirms_its_address_only_for_the_right_token() {
    let story = Whatsapp::start().await.add_to(Story::plan()).start([]).await;
    for (token, expected) in [("the-verify-token", 200), ("a-guess", 403)] {
        let url = format!(
            "{}/channels/reviews/events?hub.mode=subscribe&hub.challenge=1158201444&hub.verify_token={token}",
            story.url
        );
        let answer = Answer::to(client().get(url)).await;
        assert_eq!((answer.status, answer.body == "1158201444"), (expected, expected == 200));
    }
    story.finish().await;
}

#[tokio::test]
async fn after_24_hours_a_template_knocks_once_and_the_card_follows_the_answer() {
    let whatsapp = Whatsapp::start().await;
    let story = whatsapp
        .add_to(Story::plan())
        .set("channels.reviews", "template = { name = 'waiting', language = 'en' }")
        .start([])
        .await;
    let id = story.park_refund().await;
    let lost = whatsapp.next_card(&story).await;
    story.settle().await;
    bounce(&story, last_of(&lost), 131_047).await;
    assert_eq!(
        whatsapp.0.posts.next().await["template"]["components"][0]["parameters"][0]["text"],
        "support wants to use refund"
    );
    story.settle().await;
    bounce(&story, last_of(&lost), 131_047).await;
    story.settle().await;
    whatsapp.0.posts.assert_empty("a repeated status knocked again");

    dana_writes(&story).await;
    let card = whatsapp.next_card(&story).await;
    suite::approve_and_finish(&whatsapp, story, &id, &card).await;
}

#[tokio::test]
async fn a_card_that_whatsapp_did_not_deliver_is_shown_as_such_until_it_is() {
    for (code, cause) in [(131_047, "within 24 hours"), (131_026, "Undeliverable (131026)")] {
        let whatsapp = Whatsapp::start().await;
        let (story, id, lost) = suite::parked(&whatsapp, "1042").await;
        story.settle().await;
        bounce(&story, last_of(&lost), code).await;
        story.settle().await;
        assert_has(&story.database.texts("SELECT error FROM deliveries WHERE call_id IS NOT NULL").await[0], cause);

        dana_writes(&story).await;
        story.pass(Duration::from_secs(601)).await;
        let card = whatsapp.next_card(&story).await;
        suite::approve_and_finish(&whatsapp, story, &id, &card).await;
    }
}

#[tokio::test]
async fn someone_with_a_username_is_known_by_their_user_id() {
    let whatsapp = Whatsapp::start().await;
    let story = whatsapp.add_to(Story::plan()).edit(DANA, "US.13491208655302741918").start([]).await;
    let id = story.park_refund().await;
    let card = whatsapp.next_card(&story).await;
    suite::approve_and_finish(&whatsapp, story, &id, &card).await;
}
