//! WhatsApp's messages. Values stand in monospace, where `*` and `_` are not formatting.

use crate::config::channel::whatsapp::Template;
use crate::domain::text::{fenced, shortened};
use crate::domain::{Action, Button, Card};
use crate::gate::Press;
use serde_json::{Value, json};

/// In characters, of which each can be two units.
pub(super) const LONGEST_PART: usize = 2000;
const LONGEST_TITLE: usize = 100;
const LONGEST_STATUS: usize = 200;
const LONGEST_LABEL: usize = 20;
/// In UTF-16 units.
const LONGEST_TEXT: usize = 4096;
const LONGEST_WITH_BUTTONS: usize = 1024;

/// The message with the buttons, after one with the call if that does not fit in it.
pub(super) fn pending(card: Card, label: &str) -> (Option<Value>, Value) {
    let units = |text: &str| text.encode_utf16().count();
    let card = card.fitted(|card| units(&details(card)) <= LONGEST_TEXT);
    let whole = format!("{}\n{}", details(&card), footer(&card));
    let (mut details, mut last) = match units(&whole) <= LONGEST_WITH_BUTTONS {
        true => (None, with_buttons(&whole, &card)),
        false => (Some(text(&details(&card))), ending(&card)),
    };
    last["biz_opaque_callback_data"] = label.into();
    details
        .iter_mut()
        .for_each(|details| details["biz_opaque_callback_data"] = format!("{label} {}", card.digest).into());
    (details, last)
}

pub(super) fn ending(card: &Card) -> Value {
    with_buttons(&format!("{}\n{}", title(card), footer(card)), card)
}

/// Its quick reply opens the 24 hours in which the card itself can be sent.
pub(super) fn knock(template: &Template, card: &Card, label: &str) -> Value {
    // A variable can have no line break, tab or run of spaces.
    let title = Vec::from_iter(card.title.split_whitespace()).join(" ");
    let body = json!({ "type": "body", "parameters": [{ "type": "text", "text": shortened(&title, LONGEST_TITLE) }] });
    json!({
        "type": "template",
        "template": { "name": template.name, "language": { "code": template.language }, "components": [body] },
        "biz_opaque_callback_data": label,
    })
}

pub(super) fn text(text: &str) -> Value {
    json!({ "type": "text", "text": { "body": text, "preview_url": false } })
}

fn title(card: &Card) -> String {
    format!("*{}*", shortened(&card.title, LONGEST_TITLE))
}

fn details(card: &Card) -> String {
    let message = Some(card.message.trim()).filter(|message| !message.is_empty()).map(fenced);
    let sections = card.sections.iter().map(|section| format!("*{}*\n{}", section.heading, fenced(&section.text())));
    Vec::from_iter([title(card)].into_iter().chain(message).chain(sections)).join("\n")
}

fn footer(card: &Card) -> String {
    let lines = card.caveat().into_iter().chain([card.status.as_str()]).map(|line| shortened(line, LONGEST_STATUS));
    Vec::from_iter(lines.chain([card.url.clone()])).join("\n")
}

/// A question needs a form, which WhatsApp does not have.
fn with_buttons(body: &str, card: &Card) -> Value {
    let button = |Button { action, label }: &Button| {
        let code = Press::new(*action, card.approval, &card.digest).code();
        json!({ "type": "reply", "reply": { "id": code, "title": shortened(label, LONGEST_LABEL) } })
    };
    match Vec::from_iter(card.choices().filter(|button| button.action != Action::Ask).map(button)) {
        buttons if buttons.is_empty() => text(body),
        buttons => {
            json!({ "type": "interactive", "interactive": { "type": "button", "body": { "text": body }, "action": { "buttons": buttons } } })
        }
    }
}
