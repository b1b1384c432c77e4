//! A stand-in for the Bot Connector.

use super::host::{Host, Reply, Sent, forged_jwts, jwt, published_keys, to_channel};
use super::{Counterpart, Press, Shown, all_under};
use crate::support::*;
use std::sync::Arc;

const TENANT: &str = "0e1d2c3b-0000-4000-8000-000000000001";
const DANA: &str = "0e1d2c3b-0000-4000-8000-00000000da0a";
const STRANGER: &str = "0e1d2c3b-0000-4000-8000-000000000bad";
const SERVICE_URL: &str = "https://smba.trafficmanager.net/emea/";

pub struct Teams(Arc<Host>, Arc<Authority>);

fn answer(host: &Host, sent: Sent) -> Reply {
    match Vec::from_iter(sent.line.split('/'))[..] {
        ["GET ", "metadata"] => (200, json!({ "jwks_uri": format!("{}/keys", host.url) })),
        ["GET ", "keys"] => (200, published_keys()),
        _ if !sent.has_token() => (401, json!({ "message": "Authorization has been denied for this request." })),
        _ if sent.text.encode_utf16().count() * 2 > 100_000 => {
            (413, json!({ "error": { "code": "MessageSizeTooBig" } }))
        }
        ["POST ", "v3", "conversations"] if sent.body["channelData"]["tenant"]["id"] == TENANT => {
            (201, json!({ "id": format!("a:{}", text(&sent.body["members"][0]["id"])) }))
        }
        ["POST ", "v3", "conversations", conversation, "activities"] if conversation.contains(':') => {
            (201, json!({ "id": host.post(conversation, sent.body) }))
        }
        ["PUT ", "v3", "conversations", conversation, "activities", id] => host.edit(conversation, id, sent.body),
        _ => (404, json!({ "error": { "code": "ConversationNotFound", "message": "Conversation not found." } })),
    }
}

fn shown(raw: Value) -> Shown {
    let card = &raw["attachments"][0]["content"];
    let runs = all_under(&card["body"], "inlines").into_iter().flat_map(items).filter(|run| run["type"] == "TextRun");
    let literal =
        Vec::from_iter(runs.map(|run| text(&run["text"])).filter(|words| !words.contains("{{DATE("))).join("\n");
    Shown {
        literal,
        buttons: items(&card["actions"]).iter().map(|action| (text(&action["title"]), action.clone())).collect(),
        raw,
    }
}

fn claims() -> Value {
    json!({ "iss": "https://api.botframework.com", "aud": "countersign", "serviceurl": SERVICE_URL })
}

fn invoke(card: &Shown, press: Press) -> Value {
    let mut action = card.button(press.label).clone();
    if let Some(form) = action.get("card").cloned() {
        action = form["actions"][0].clone();
        action["data"][text(&form["body"][0]["id"])] = press.reason.into();
    }
    let from = json!({ "aadObjectId": if press.is_stranger { STRANGER } else { DANA } });
    json!({ "type": "invoke", "name": "adaptiveCard/action", "channelId": "msteams", "serviceUrl": SERVICE_URL, "from": from, "value": { "action": action } })
}

async fn deliver(story: &Story, activity: &Value, token: &str) -> Answer {
    Answer::to(to_channel(story, "messages").bearer_auth(token).body(activity.to_string())).await
}

impl Counterpart for Teams {
    async fn start() -> Self {
        Self(Host::start(answer).await, Authority::start().await)
    }

    fn add_to(&self, plan: Plan) -> Plan {
        let settings = format!(
            "tenant = '{TENANT}'\nkeys_url = '{}/metadata'\ncredential = 'bot'\n[credentials.bot]\n{}",
            self.0.url,
            self.1.credential()
        );
        self.0.add_to(plan, "teams", &settings, &format!("teams = '{DANA}'"))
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
        let answer = deliver(story, &invoke(card, press), &jwt("current", &claims())).await.ok();
        assert_eq!(
            (&answer["statusCode"], &answer["type"]),
            (&json!(200), &json!("application/vnd.microsoft.activity.message"))
        );
        Some(text(&answer["value"])).filter(|words| words != "Recorded.")
    }

    async fn forge(&self, story: &Story, card: &Shown) -> Vec<u16> {
        let (mut activity, mut statuses) = (invoke(card, super::APPROVE), Vec::new());
        for token in forged_jwts(&claims(), &[("serviceurl", json!("https://evil.example"))])
            .into_iter()
            .chain([jwt("other", &claims())])
        {
            statuses.push(deliver(story, &activity, &token).await.status);
        }
        // Genuine, but from a client that can name any sender.
        activity["channelId"] = "directline".into();
        statuses.push(deliver(story, &activity, &jwt("other", &claims())).await.status);
        statuses
    }
}

#[tokio::test]
async fn the_teams_bot_tells_whoever_writes_the_ids_that_the_config_needs() {
    let teams = Teams::start().await;
    let story = teams.add_to(Story::plan()).start([]).await;
    let (thread, from) = ("19:finance@thread.tacv2;messageid=1", json!({ "aadObjectId": STRANGER }));
    let mention = json!({ "type": "message", "channelId": "msteams", "serviceUrl": SERVICE_URL, "from": from, "conversation": { "id": thread } });
    deliver(&story, &mention, &jwt("current", &claims())).await.ok();
    let answer = teams.next_card(&story).await;
    assert_has(&answer.literal, &format!("this chat is 19:finance@thread.tacv2. Your own id is {STRANGER}."));
    assert_eq!(answer.raw["place"], thread);
    story.finish().await;
}
