use super::{Counterpart, Press, Shown};
use crate::support::*;

pub struct OnTelegram;

fn shown(raw: Value) -> Shown {
    let units = Vec::from_iter(text(&raw["text"]).encode_utf16());
    let covered = |entity: &Value| {
        String::from_utf16_lossy(
            &units[entity["offset"].as_u64().unwrap() as usize..][..entity["length"].as_u64().unwrap() as usize],
        )
    };
    let literal = items(&raw["entities"]).iter().filter(|entity| entity["type"] == "pre").map(covered).collect();
    Shown { literal, buttons: buttons(&raw).into_iter().map(|label| (label, Value::Null)).collect(), raw }
}

impl Counterpart for OnTelegram {
    const TAKES_REASONS: bool = false;

    async fn start() -> Self {
        Self
    }

    fn add_to(&self, plan: Plan) -> Plan {
        plan.telegram().edit("notify = [", "notify = [{ channel = 'bot' },")
    }

    /// With a 429, because the library sleeps ten seconds on a 5xx.
    fn set_down(&self, story: &Story, is_down: bool) {
        story.telegram.outcomes.take_all();
        if is_down {
            story.telegram.outcomes.push(json!({ "ok": false, "error_code": 429, "description": "Too Many Requests", "parameters": { "retry_after": 30 } }));
        }
    }

    async fn next_card(&self, story: &Story) -> Shown {
        shown(story.telegram.next_for(7).await)
    }

    async fn ending(&self, story: &Story, card: &Shown, words: &str) -> Shown {
        shown(story.telegram.edited(&card.raw, words).await)
    }

    async fn press(&self, story: &Story, card: &Shown, press: Press) -> Option<String> {
        Some(story.telegram.presses(if press.is_stranger { ROBIN } else { 7 }, &card.raw, press.label).await)
            .filter(|alert| !alert.is_empty())
    }

    /// A bot that polls takes nothing that is posted to it.
    async fn forge(&self, story: &Story, card: &Shown) -> Vec<u16> {
        let data = &card.raw["reply_markup"]["inline_keyboard"][0][0]["callback_data"];
        let update = json!({ "update_id": 1, "callback_query": { "id": "1", "from": { "id": 7 }, "data": data } });
        vec![Answer::to(client().post(format!("{}/channels/bot/updates", story.url)).json(&update)).await.status]
    }
}
