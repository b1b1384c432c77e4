//! A stand-in for Google Chat, with its two forms of event.

use super::host::{Host, PUBLIC_URL, Reply, Sent, forged_jwts, jwt, published_keys, to_channel};
use super::{Counterpart, Press, Shown, all_under, without_tags};
use crate::support::*;
use std::sync::Arc;

const CHAT: &str = "chat@system.gserviceaccount.com";

pub struct GoogleChat<const IS_ADD_ON: bool>(Arc<Host>, Arc<Authority>);

fn answer(host: &Host, sent: Sent) -> Reply {
    let (path, query) = sent.line.split_once('?').unwrap_or((&sent.line, ""));
    match Vec::from_iter(path.split('/'))[..] {
        ["GET ", "oauth2", "v3", "certs"] | ["GET ", "service_accounts", "v1", "jwk", CHAT] => (200, published_keys()),
        _ if !sent.has_token() => (401, Value::Null),
        _ if sent.text.len() > 32_000 => (400, json!({ "error": { "message": "The message is too large." } })),
        ["GET ", "spaces"] => (200, json!({})),
        ["GET ", "spaces:findDirectMessage"] if query == "name=users/70" => (200, json!({ "name": "spaces/DM70" })),
        ["POST ", "spaces", space, "messages"] => {
            (200, json!({ "name": format!("spaces/{space}/messages/{}", host.post(space, sent.body)) }))
        }
        ["PATCH ", "spaces", space, "messages", id] if query == "updateMask=cardsV2" => host.edit(space, id, sent.body),
        _ => (404, Value::Null),
    }
}

fn shown(raw: Value) -> Shown {
    let literal = Vec::from_iter(
        all_under(&raw, "textParagraph").iter().map(|paragraph| without_tags(&text(&paragraph["text"]))),
    )
    .join("\n");
    let buttons = all_under(&raw, "buttons")
        .into_iter()
        .flat_map(items)
        .map(|button| (text(&button["text"]), button["onClick"]["action"].clone()));
    Shown { literal, buttons: buttons.collect(), raw }
}

impl<const IS_ADD_ON: bool> GoogleChat<IS_ADD_ON> {
    fn claims() -> Value {
        let (endpoint, email) = (
            format!("{PUBLIC_URL}/channels/reviews/events"),
            "service-4242@gcp-sa-gsuiteaddons.iam.gserviceaccount.com",
        );
        match IS_ADD_ON {
            true => {
                json!({ "iss": "https://accounts.google.com", "aud": endpoint, "email": email, "email_verified": true })
            }
            false => json!({ "iss": CHAT, "aud": "4242" }),
        }
    }

    async fn deliver(story: &Story, card: &Shown, press: Press, token: &str) -> Answer {
        let (action, user) =
            (card.button(press.label), json!({ "name": if press.is_stranger { "users/71" } else { "users/70" } }));
        assert_eq!(action["function"], format!("{PUBLIC_URL}/channels/reviews/events"));
        let (parameter, input) = (&action["parameters"][0], all_under(&card.raw, "textInput")[0]);
        let common = json!({
            "parameters": { text(&parameter["key"]): parameter["value"] },
            "formInputs": { text(&input["name"]): { "stringInputs": { "value": [press.reason] } } },
        });
        let space = json!({ "name": "spaces/DM70" });
        let event = match IS_ADD_ON {
            true => {
                json!({ "commonEventObject": common, "chat": { "user": user, "buttonClickedPayload": { "space": space } } })
            }
            false => json!({ "type": "CARD_CLICKED", "common": common, "user": user, "space": space }),
        };
        Answer::to(to_channel(story, "events").bearer_auth(token).body(event.to_string())).await
    }
}

impl<const IS_ADD_ON: bool> Counterpart for GoogleChat<IS_ADD_ON> {
    async fn start() -> Self {
        Self(Host::start(answer).await, Authority::start().await)
    }

    fn add_to(&self, plan: Plan) -> Plan {
        let credential = "[credentials.app]\nkind = 'google'\nkey_file = 'key.json'\nscopes = ['https://www.googleapis.com/auth/chat.bot']";
        let settings = format!("project_number = 4242\nkeys_url = '{}'\ncredential = 'app'\n{credential}", self.0.url);
        self.0.add_to(plan.file("key.json", self.1.key_file()), "google-chat", &settings, "google_chat = 'users/70'")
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
        Self::deliver(story, card, press, &jwt("current", &Self::claims())).await.ok();
        let is_private = |message: &Value| message["privateMessageViewer"]["name"].is_string();
        if press.is_refused { Some(shown(self.0.posts.next_where(is_private).await).literal) } else { None }
    }

    async fn forge(&self, story: &Story, card: &Shown) -> Vec<u16> {
        // The first two are what Google signs for someone else's app that is pointed at our address.
        let others = [
            ("email", json!("service-1@gcp-sa-gsuiteaddons.iam.gserviceaccount.com")),
            ("email", json!(CHAT)),
            ("email_verified", json!(false)),
        ];
        let mut statuses = Vec::new();
        for token in forged_jwts(&Self::claims(), if IS_ADD_ON { &others } else { &[] }) {
            statuses.push(Self::deliver(story, card, super::APPROVE, &token).await.status);
        }
        statuses
    }
}
