//! One suite for every channel that carries cards. A new kind implements [`Counterpart`], and gets a line in `conform!`.

mod discord;
mod doctor;
mod google_chat;
mod host;
mod mail;
mod slack;
mod suite;
mod teams;
mod telegram;
mod webhook;
mod whatsapp;

use crate::support::*;

/// A service, and the people on it. Dana is a reviewer there.
trait Counterpart: Sized {
    async fn start() -> Self;
    fn add_to(&self, plan: Plan) -> Plan;
    fn set_down(&self, story: &Story, is_down: bool);
    async fn next_card(&self, story: &Story) -> Shown;
    /// The card once it says `words`, or the message that follows it where it cannot be edited.
    async fn ending(&self, story: &Story, card: &Shown, words: &str) -> Shown;
    /// Returns what the person is told if it came to nothing, which `is_refused` foresees.
    async fn press(&self, story: &Story, card: &Shown, press: Press) -> Option<String>;
    /// Sends Dana's approval in each way that the service would not have. Returns the statuses.
    async fn forge(&self, story: &Story, card: &Shown) -> Vec<u16>;

    /// Whether Reject takes a reason there.
    const TAKES_REASONS: bool = true;
}

#[derive(Clone, Copy)]
struct Press {
    label: &'static str,
    is_stranger: bool,
    is_refused: bool,
    reason: &'static str,
}

const APPROVE: Press = Press { label: "Approve", is_stranger: false, is_refused: false, reason: "" };

#[derive(Clone, Debug)]
struct Shown {
    /// As it was sent.
    raw: Value,
    /// What the service shows without finding any markup, mention or link in it.
    literal: String,
    /// Each label, with what pressing it sends.
    buttons: Vec<(String, Value)>,
}

impl Shown {
    fn button(&self, label: &str) -> &Value {
        &self.buttons.iter().find(|(shown, _)| shown == label).expect("no such button").1
    }

    fn offers(&self, label: &str) -> bool {
        self.buttons.iter().any(|(shown, _)| shown == label)
    }
}

/// Every value under this key, at any depth.
fn all_under<'v>(value: &'v Value, key: &str) -> Vec<&'v Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| all_under(item, key)).collect(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(name, field)| if name == key { vec![field] } else { all_under(field, key) })
            .collect(),
        _ => Vec::new(),
    }
}

fn in_code_blocks(markdown: &str) -> String {
    markdown.split("```").skip(1).step_by(2).collect()
}

fn without_tags(html: &str) -> String {
    let words = String::from_iter(
        html.replace("<br>", "\n").split('<').map(|piece| piece.split_once('>').map_or(piece, |(_, after)| after)),
    );
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&#x27;", "'"), ("&#x2f;", "/"), ("&amp;", "&")];
    entities.iter().fold(words, |words, (entity, character)| words.replace(entity, character))
}

fn units(value: &Value) -> usize {
    text(value).encode_utf16().count()
}

macro_rules! conform {
    ($($channel:ident: $counterpart:ty,)*) => {
        mod conformance {
            $(mod $channel {
                conform!(@each $counterpart: approve, reject, stranger, forged_request, double_click, oversized_card, hostile_text, service_down, restart);
            })*
        }
    };
    (@each $counterpart:ty: $($story:ident),*) => {
        use crate::channels::*;

        $(#[tokio::test]
        async fn $story() {
            suite::$story(<$counterpart>::start().await).await;
        })*
    };
}

conform! {
    on_slack: slack::OnSlack,
    on_telegram: telegram::OnTelegram,
    by_smtp: mail::BySmtp<false>,
    by_smtp_with_xoauth2: mail::BySmtp<true>,
    by_gmail: mail::ByApi<true>,
    by_outlook: mail::ByApi<false>,
    on_discord: discord::Discord,
    on_teams: teams::Teams,
    on_google_chat: google_chat::GoogleChat<true>,
    on_older_google_chat: google_chat::GoogleChat<false>,
    on_whatsapp: whatsapp::Whatsapp,
    by_webhook: webhook::Webhook,
}
