//! A program that shows cards in a tool of its own.

use super::host::{Host, Reply, Sent, to_channel};
use super::{Counterpart, Press, Shown, all_under};
use crate::support::*;
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use std::sync::Arc;

const KEY: &[u8] = b"the key that both sides sign with";

pub struct Webhook(Arc<Host>);

fn signature(key: &[u8], id: &str, time: &str, body: &str) -> String {
    let signer = Hmac::<sha2::Sha256>::new_from_slice(key).unwrap().chain_update(format!("{id}.{time}.{body}"));
    format!("v1,{}", BASE64_STANDARD.encode(signer.finalize().into_bytes()))
}

fn answer(host: &Host, sent: Sent) -> Reply {
    if sent.header("webhook-signature")
        != signature(KEY, sent.header("webhook-id"), sent.header("webhook-timestamp"), &sent.text)
    {
        return (401, Value::Null);
    }
    host.post("", sent.body);
    (200, Value::Null)
}

fn shown(mut event: Value) -> Shown {
    let raw = event["data"].take();
    let fields = all_under(&raw, "fields")
        .into_iter()
        .flat_map(items)
        .map(|field| format!("\n{}: {}", text(&field["name"]), text(&field["value"])));
    let buttons = items(&raw["buttons"]).iter().map(|button| (text(&button["label"]), button["code"].clone()));
    Shown { literal: text(&raw["message"]) + &String::from_iter(fields), buttons: buttons.collect(), raw }
}

async fn post(story: &Story, press: &Value, key: &[u8], age: i64) -> Answer {
    let (time, body) = ((story.clock.now().as_second() - age).to_string(), press.to_string());
    let request = to_channel(story, "presses")
        .header("webhook-id", "1")
        .header("webhook-signature", signature(key, "1", &time, &body));
    Answer::to(request.header("webhook-timestamp", time).body(body)).await
}

impl Counterpart for Webhook {
    async fn start() -> Self {
        Self(Host::start(answer).await)
    }

    fn add_to(&self, plan: Plan) -> Plan {
        let plan = self.0.add_to(
            plan,
            "webhook",
            &format!("secret = 'whsec_{}'", BASE64_STANDARD.encode(KEY)),
            "webhook = 'staff-70'",
        );
        plan.edit(&format!("{UNPACED}\napi_url"), "url")
    }

    fn set_down(&self, _: &Story, is_down: bool) {
        self.0.set_down(is_down);
    }

    async fn next_card(&self, _: &Story) -> Shown {
        shown(self.0.posts.next_where(|event| event["type"] == "card" && event["data"]["to"] == "staff-70").await)
    }

    async fn ending(&self, _: &Story, card: &Shown, words: &str) -> Shown {
        shown(
            self.0
                .posts
                .next_where(|event| {
                    event["data"]["approval"] == card.raw["approval"] && event.to_string().contains(words)
                })
                .await,
        )
    }

    /// The stranger's id is Dana's in another letter case.
    async fn press(&self, story: &Story, card: &Shown, press: Press) -> Option<String> {
        let by = if press.is_stranger { "STAFF-70" } else { "staff-70" };
        let answer = post(story, &json!({ "code": card.button(press.label), "by": by, "text": press.reason }), KEY, 0)
            .await
            .ok();
        assert_eq!(answer["accepted"], !press.is_refused);
        answer["message"].as_str().map(Into::into)
    }

    async fn forge(&self, story: &Story, card: &Shown) -> Vec<u16> {
        let press = json!({ "code": card.button("Approve"), "by": "staff-70" });
        vec![post(story, &press, b"a guess", 0).await.status, post(story, &press, KEY, 400).await.status]
    }
}
