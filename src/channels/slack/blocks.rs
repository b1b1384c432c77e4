//! Messages in Block Kit. Everything goes in as rich-text elements, which Slack never parses for mentions,
//! links or markup.

use crate::domain::text::shortened;
use crate::domain::{ApprovalState, Card, Decision};
use serde_json::{Value, json};

/// In characters. Slack documents this limit for a section's text, and none for rich text.
const LONGEST_SECTION: usize = 3000;
const LONGEST_LABEL: usize = 75;

pub(super) fn card(card: Card) -> Value {
    let card = card.within(LONGEST_SECTION);
    let mut blocks = vec![rich_text([paragraph(&card.title, true)])];
    if !card.message.trim().is_empty() {
        blocks.push(rich_text([element("rich_text_quote", &card.message)]));
    }
    for section in &card.sections {
        blocks.push(rich_text([paragraph(&section.heading, true), element("rich_text_preformatted", &section.text())]));
    }
    if card.is_shortened {
        blocks.push(rich_text([paragraph(&card.labels.shortened, true)]));
    }
    blocks.push(rich_text([paragraph(&card.status, card.state != ApprovalState::Pending)]));
    blocks.push(json!({ "type": "actions", "elements": buttons(&card) }));
    message(&format!("{}. {}", card.title, card.status), blocks)
}

pub(super) fn text(text: &str) -> Value {
    // A line that is nothing but an address is one of our own links.
    let line = |line: &str| match line.starts_with("http") && url::Url::parse(line).is_ok() {
        true => json!({ "type": "rich_text_section", "elements": [{ "type": "link", "url": line }] }),
        false => paragraph(line, false),
    };
    message(text, vec![rich_text(text.lines().filter(|line| !line.is_empty()).map(line))])
}

fn buttons(card: &Card) -> Vec<Value> {
    let label = |text: &str| json!({ "type": "plain_text", "text": shortened(text, LONGEST_LABEL) });
    let vote = |decision: Decision, text, style| {
        let value = format!("{} {}", card.approval, card.digest);
        json!({ "type": "button", "action_id": decision, "text": label(text), "style": style, "value": value })
    };
    let is_pending = card.state == ApprovalState::Pending;
    let buttons = [
        (is_pending && !card.is_shortened).then(|| vote(Decision::Approve, &card.labels.approve, "primary")),
        is_pending.then(|| vote(Decision::Reject, &card.labels.reject, "danger")),
        Some(json!({ "type": "button", "action_id": "open", "text": label(&card.labels.open), "url": card.url })),
    ];
    buttons.into_iter().flatten().collect()
}

/// `summary` is what a notification shows. Unlike the blocks, it is parsed.
fn message(summary: &str, blocks: Vec<Value>) -> Value {
    let escaped = shortened(summary, 500).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    json!({ "text": escaped, "blocks": blocks })
}

fn rich_text(elements: impl IntoIterator<Item = Value>) -> Value {
    json!({ "type": "rich_text", "elements": Vec::from_iter(elements) })
}

fn element(kind: &str, text: &str) -> Value {
    json!({ "type": kind, "elements": [{ "type": "text", "text": text }] })
}

fn paragraph(text: &str, is_bold: bool) -> Value {
    let mut paragraph = element("rich_text_section", text);
    if is_bold {
        paragraph["elements"][0]["style"] = json!({ "bold": true });
    }
    paragraph
}
