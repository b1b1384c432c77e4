//! Discord's messages. Values stand in code blocks, where it finds no mentions, links or markup.

use crate::approval::Ballot;
use crate::channels::forms::Form;
use crate::domain::text::{fenced, markdown_escaped, shortened};
use crate::domain::{Action, Button, Card};
use crate::gate::Press;
use serde_json::{Value, json};

/// In characters. Discord takes 2,000, and escapes can double a text.
pub(super) const LONGEST_TEXT: usize = 1000;
/// In UTF-16 units. With the title and the footer, an embed stays within 6,000.
const LONGEST_DESCRIPTION: usize = 4096;
const LONGEST_FOOTER: usize = 700;
const LONGEST_TITLE: usize = 120;
const LONGEST_LABEL: usize = 40;
const NO_PREVIEWS: u64 = 1 << 2;
const ONLY_FOR_THEM: u64 = 1 << 6;
const ROW: u8 = 1;
const BUTTON: u8 = 2;
const TEXT_INPUT: u8 = 4;

pub(super) fn card(card: Card) -> Value {
    let card = card.fitted(|card| description(card).encode_utf16().count() <= LONGEST_DESCRIPTION);
    let button = |Button { action, label }: &Button| {
        let style = match action {
            Action::Approve => 3,
            Action::Reject => 4,
            _ => 2,
        };
        let code = Press::new(*action, card.approval, &card.digest).code();
        json!({ "type": BUTTON, "style": style, "label": shortened(label, LONGEST_LABEL), "custom_id": code })
    };
    let link =
        json!({ "type": BUTTON, "style": 5, "label": shortened(&card.labels.open, LONGEST_LABEL), "url": card.url });
    // A footer is never read as Markdown.
    let footer = Vec::from_iter(card.caveat().into_iter().chain([card.status.as_str()])).join("\n");
    json!({
        "embeds": [{
            "title": markdown_escaped(&shortened(&card.title, LONGEST_TITLE)),
            "description": description(&card),
            "footer": { "text": shortened(&footer, LONGEST_FOOTER) },
        }],
        "components": [{ "type": ROW, "components": Vec::from_iter(card.choices().map(button).chain([link])) }],
        "allowed_mentions": { "parse": [] },
    })
}

fn description(card: &Card) -> String {
    let message = Some(card.message.trim()).filter(|message| !message.is_empty()).map(fenced);
    let sections = card
        .sections
        .iter()
        .map(|section| format!("**{}**\n{}", markdown_escaped(&section.heading), fenced(&section.text())));
    Vec::from_iter(message.into_iter().chain(sections)).join("\n")
}

pub(super) fn text(text: &str) -> Value {
    json!({ "content": markdown_escaped(text), "allowed_mentions": { "parse": [] }, "flags": NO_PREVIEWS })
}

pub(super) fn private_text(words: &str) -> Value {
    let mut message = text(&shortened(words, LONGEST_TEXT));
    message["flags"] = (NO_PREVIEWS | ONLY_FOR_THEM).into();
    message
}

/// `code` comes back with the answer.
pub(super) fn modal(form: Form, code: &str) -> Value {
    let input = json!({
        "type": TEXT_INPUT,
        "custom_id": "text",
        "style": 2,
        "label": shortened(&form.label, LONGEST_LABEL),
        "placeholder": shortened(&form.hint, 100),
        "required": form.is_required,
        "max_length": Ballot::LONGEST_REASON,
    });
    json!({ "custom_id": code, "title": shortened(&form.title, LONGEST_LABEL), "components": [{ "type": ROW, "components": [input] }] })
}

pub(super) fn typed_in(submitted: &Value) -> Option<String> {
    Form::typed(submitted["components"][0]["components"][0]["value"].as_str())
}
