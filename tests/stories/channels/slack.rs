use super::{Counterpart, Press, Shown};
use crate::support::*;

pub struct OnSlack;

fn shown(message: Message) -> Shown {
    Shown {
        literal: message.text(),
        buttons: message.buttons().into_iter().map(|label| (label, Value::Null)).collect(),
        raw: message.0,
    }
}

impl Counterpart for OnSlack {
    async fn start() -> Self {
        Self
    }

    fn add_to(&self, plan: Plan) -> Plan {
        plan.slack()
    }

    fn set_down(&self, story: &Story, is_down: bool) {
        *story.slack.outage.lock().unwrap() = is_down.then_some(Outage::Down);
    }

    async fn next_card(&self, story: &Story) -> Shown {
        shown(story.slack.posts.next().await)
    }

    async fn ending(&self, story: &Story, card: &Shown, words: &str) -> Shown {
        shown(story.slack.updated(&Message(card.raw.clone()), words).await)
    }

    async fn press(&self, story: &Story, card: &Shown, press: Press) -> Option<String> {
        let (card, member) = (Message(card.raw.clone()), if press.is_stranger { "U0STRANGER" } else { "U0DANA" });
        match press.reason {
            "" => story.click(&card, member, press.label).await,
            reason => story.reject_on_slack(&card, member, reason).await,
        }
        if press.is_refused { Some(story.slack.ephemerals.next().await.text()) } else { None }
    }

    async fn forge(&self, story: &Story, card: &Shown) -> Vec<u16> {
        let click = Message(card.raw.clone()).click("U0DANA", "Approve");
        let (wrong, old) = (
            Slack::post_click(&story.url, &click, "a guess", 0),
            Slack::post_click(&story.url, &click, SLACK_SIGNING_SECRET, 400),
        );
        vec![wrong.await.status, old.await.status]
    }
}
