//! A stand-in for Discord.

use super::host::{Host, PUBLIC_URL, Reply, Sent, to_channel};
use super::{Counterpart, Press, Shown, in_code_blocks, suite, units};
use crate::support::*;
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use std::sync::Arc;

pub const TOKEN: &str = "the-discord-bots-token";

pub struct Discord(pub Arc<Host>);

fn key(seed: u8) -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap()
}

pub fn public_key() -> String {
    hex::encode(key(1).public_key())
}

fn is_valid(message: &Value) -> bool {
    let (embed, buttons) = (&message["embeds"][0], items(&message["components"][0]["components"]));
    let parts = [(&embed["title"], 256), (&embed["description"], 4096), (&embed["footer"]["text"], 2048)];
    parts.iter().all(|(part, most)| units(part) <= *most)
        && parts.iter().map(|(part, _)| units(part)).sum::<usize>() <= 6000
        && units(&message["content"]) <= 2000
        && units(&message["nonce"]) <= 25
        && buttons.len() <= 5
        && buttons
            .iter()
            .all(|button| (1..=80).contains(&units(&button["label"])) && units(&button["custom_id"]) <= 100)
}

fn answer(host: &Host, sent: Sent) -> Reply {
    match Vec::from_iter(sent.line.split('/'))[..] {
        _ if sent.header("authorization") != format!("Bot {TOKEN}") => {
            (401, json!({ "message": "401: Unauthorized", "code": 0 }))
        }
        _ if !sent.header("user-agent").starts_with("DiscordBot (") => (403, Value::Null),
        ["GET ", "applications", "@me"] => {
            let endpoint = format!("{PUBLIC_URL}/channels/reviews/interactions");
            (200, json!({ "name": "Reviews", "verify_key": public_key(), "interactions_endpoint_url": endpoint }))
        }
        ["POST ", "users", "@me", "channels"] => {
            (200, json!({ "id": format!("5{}", text(&sent.body["recipient_id"])) }))
        }
        [_, "channels", channel, ..] if !channel.starts_with('5') => {
            (404, json!({ "message": "Unknown Channel", "code": 10003 }))
        }
        _ if !is_valid(&sent.body) => (400, json!({ "message": "Invalid Form Body", "code": 50035 })),
        ["POST ", "channels", channel, "messages"] => (200, json!({ "id": host.post(channel, sent.body) })),
        ["PATCH ", "channels", channel, "messages", id] => host.edit(channel, id, sent.body),
        _ => (404, Value::Null),
    }
}

fn shown(raw: Value) -> Shown {
    assert_eq!(raw["allowed_mentions"], json!({ "parse": [] }));
    let buttons = items(&raw["components"][0]["components"])
        .iter()
        .map(|button| (text(&button["label"]), button["custom_id"].clone()));
    Shown { literal: in_code_blocks(&text(&raw["embeds"][0]["description"])), buttons: buttons.collect(), raw }
}

async fn interact(story: &Story, interaction: &Value, seed: u8, age: i64) -> Answer {
    let time = story.clock.now().as_second() - age;
    let signature = hex::encode(key(seed).sign(format!("{time}{interaction}").as_bytes()));
    let request = to_channel(story, "interactions").header("x-signature-timestamp", time);
    Answer::to(request.header("x-signature-ed25519", signature).body(interaction.to_string())).await
}

impl Counterpart for Discord {
    async fn start() -> Self {
        Self(Host::start(answer).await)
    }

    fn add_to(&self, plan: Plan) -> Plan {
        self.0.add_to(
            plan,
            "discord",
            &format!("bot_token = '{TOKEN}'\npublic_key = '{}'", public_key()),
            "discord = 70",
        )
    }

    fn set_down(&self, _: &Story, is_down: bool) {
        self.0.set_down(is_down);
    }

    async fn next_card(&self, _: &Story) -> Shown {
        shown(self.0.posts.next().await)
    }

    async fn ending(&self, _: &Story, card: &Shown, words: &str) -> Shown {
        shown(self.0.edited(&card.raw, words).await)
    }

    async fn press(&self, story: &Story, card: &Shown, press: Press) -> Option<String> {
        let mut click = json!({ "type": 3, "data": { "custom_id": card.button(press.label) } });
        if press.is_stranger {
            click["member"]["user"]["id"] = "71".into()
        } else {
            click["user"]["id"] = "70".into()
        }
        let mut answer = interact(story, &click, 1, 0).await.ok();
        if answer["type"] == 9 {
            let (mut form, input) = (answer["data"].clone(), &answer["data"]["components"][0]["components"][0]);
            assert!(units(&form["title"]) <= 45 && units(&input["label"]) <= 45 && units(&input["placeholder"]) <= 100);
            form["components"][0]["components"][0]["value"] = press.reason.into();
            (click["type"], click["data"]) = (5.into(), form);
            answer = interact(story, &click, 1, 0).await.ok();
        }
        // Only they may see it.
        (answer != json!({ "type": 6 })).then(|| {
            (answer["data"]["flags"].as_u64().unwrap() & 64 != 0).then(|| text(&answer["data"]["content"])).unwrap()
        })
    }

    async fn forge(&self, story: &Story, card: &Shown) -> Vec<u16> {
        let click = json!({ "type": 3, "user": { "id": "70" }, "data": { "custom_id": card.button("Approve") } });
        let unsigned = Answer::to(to_channel(story, "interactions").body(click.to_string())).await;
        vec![interact(story, &click, 2, 0).await.status, interact(story, &click, 1, 400).await.status, unsigned.status]
    }
}

#[tokio::test]
async fn discord_answers_a_ping_and_keeps_a_shared_channels_reminder_plain() {
    let discord = Discord::start().await;
    let plan = discord.add_to(Story::plan()).edit("{ channel = 'reviews' }", "{ channel = 'reviews', to = 555 }");
    let story = plan.set("reviews.finance", "remind_every = '1h'").start([]).await;
    assert_eq!(interact(&story, &json!({ "type": 1 }), 1, 0).await.ok(), json!({ "type": 1 }));
    let id = story.park_refund().await;
    let card = discord.next_card(&story).await;
    assert_eq!((&card.raw["place"], &card.raw["enforce_nonce"]), (&json!("555"), &json!(true)));

    story.pass(Duration::from_secs(3600)).await;
    let reminder = discord.0.posts.next().await;
    assert_eq!((&reminder["flags"], &reminder["allowed_mentions"]["parse"]), (&json!(4), &json!([])));
    assert_has(&text(&reminder["content"]), &format!("\n{PUBLIC_URL}/approvals/{id}"));
    suite::approve_and_finish(&discord, story, &id, &card).await;
}

#[tokio::test]
async fn a_pending_card_that_was_deleted_comes_back_with_its_next_change() {
    let discord = Discord::start().await;
    let story = discord
        .add_to(Story::plan())
        .edit("{ channel = 'reviews' }", "{ channel = 'reviews', to = 555 }")
        .set("reviews.finance", "quorum = 2")
        .start([])
        .await;
    let id = story.park_refund().await;
    discord.next_card(&story).await;
    discord.0.delete_all();
    story.api("lee").approve(&id).await;
    assert!(discord.next_card(&story).await.offers("Approve"));
    story.finish().await;
}
