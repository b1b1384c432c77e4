//! Messages in Block Kit. Everything goes in as rich-text elements, which Slack never parses for mentions,
//! links or markup.

use crate::approval::Ballot;
use crate::domain::text::shortened;
use crate::domain::{Action, ApprovalState, Button, Card, HandoffCard};
use crate::template::Wording;
use serde_json::{Value, json};

/// In characters. Slack documents this limit for a section's text, and none for rich text.
const LONGEST_SECTION: usize = 3000;
const LONGEST_LABEL: usize = 75;
const LONGEST_FORM_LABEL: usize = 24;
const LONGEST_HINT: usize = 2000;
const INPUT: &str = "text";
pub(super) const HAND_BACK: &str = "hand_back";

pub(super) fn card(card: Card) -> Value {
    let card = card.within(LONGEST_SECTION);
    let mut blocks = vec![rich_text([paragraph(&card.title, true)])];
    if !card.message.trim().is_empty() {
        blocks.push(rich_text([element("rich_text_quote", &card.message)]));
    }
    for section in &card.sections {
        blocks.push(rich_text([paragraph(&section.heading, true), element("rich_text_preformatted", &section.text())]));
    }
    blocks.extend(card.caveat().map(|caveat| rich_text([paragraph(caveat, true)])));
    blocks
        .push(rich_text([paragraph(&shortened(&card.status, LONGEST_SECTION), card.state != ApprovalState::Pending)]));
    blocks.push(json!({ "type": "actions", "elements": buttons(&card) }));
    message(&format!("{}. {}", card.title, card.status), blocks)
}

pub(super) fn text(text: &str) -> Value {
    let shown = shortened(text, LONGEST_SECTION);
    // A line that is nothing but an address shows where it leads.
    let line = |line: &str| match line.starts_with("http") && !line.contains(' ') && url::Url::parse(line).is_ok() {
        true => json!({ "type": "rich_text_section", "elements": [{ "type": "link", "url": line }] }),
        // Slack refuses an empty text.
        false => paragraph(if line.is_empty() { " " } else { line }, false),
    };
    message(text, vec![rich_text(shown.trim_matches('\n').lines().map(line))])
}

/// Pieces that [`text`] does not cut. Each ends with a line, where one ends in it.
pub(super) fn parts_of(mut text: &str) -> Vec<String> {
    let mut parts = Vec::new();
    while let Some((limit, _)) = text.char_indices().nth(LONGEST_SECTION) {
        let (part, rest) = text.split_at(text[..limit].rfind('\n').map_or(limit, |end| end + 1));
        parts.push(part);
        text = rest;
    }
    parts.into_iter().chain([text]).filter(|part| !part.trim().is_empty()).map(Into::into).collect()
}

pub(super) fn handoff(card: &HandoffCard, wording: &Wording) -> Value {
    let phrase = |name| wording.phrase(name, &[]);
    let mut blocks = vec![
        rich_text([paragraph(&card.title, true), paragraph(&card.requester, false)]),
        rich_text([element("rich_text_quote", &shortened(&card.summary, LONGEST_SECTION))]),
        rich_text([paragraph(&card.status, !card.is_open)]),
    ];
    blocks.extend(card.is_open.then(|| rich_text([paragraph(&phrase("handoff_how"), false)])));
    let hand_back = json!({ "type": "button", "action_id": HAND_BACK, "text": label(&phrase("handoff_hand_back"), LONGEST_LABEL), "value": card.id });
    let buttons = card.is_open.then_some(hand_back).into_iter().chain([link(&phrase("handoff_open"), &card.url)]);
    blocks.push(json!({ "type": "actions", "elements": Vec::from_iter(buttons) }));
    message(&format!("{}. {}", card.title, card.status), blocks)
}

/// The modal for a question, or for the reason of a rejection. `subject` comes back with the answer.
pub(super) fn form(action: Action, subject: String, reason_hint: &str, wording: &Wording) -> Value {
    let is_question = action == Action::Ask;
    let names = if is_question {
        ["ask_title", "ask_question", "ask_send"]
    } else {
        ["reject_title", "reject_reason", "card_reject"]
    };
    let [title, name, submit] = names.map(|name| label(&wording.phrase(name, &[]), LONGEST_FORM_LABEL));
    let hint = label(&if is_question { wording.phrase("ask_hint", &[]) } else { reason_hint.into() }, LONGEST_HINT);
    let element = json!({ "type": "plain_text_input", "action_id": INPUT, "multiline": true, "max_length": Ballot::LONGEST_REASON });
    let input = json!({ "type": "input", "block_id": INPUT, "optional": !is_question, "element": element, "label": name, "hint": hint });
    json!({ "type": "modal", "title": title, "submit": submit, "private_metadata": subject, "blocks": [input] })
}

pub(super) fn typed_in(submitted_form: &Value) -> Option<String> {
    submitted_form["state"]["values"][INPUT][INPUT]["value"].as_str().map(Into::into)
}

fn buttons(card: &Card) -> Vec<Value> {
    let button = |Button { action, label: text }: &Button| {
        let value = format!("{} {}", card.approval, card.digest);
        let mut button =
            json!({ "type": "button", "action_id": action, "text": label(text, LONGEST_LABEL), "value": value });
        match action {
            Action::Approve => button["style"] = "primary".into(),
            Action::Reject => button["style"] = "danger".into(),
            _ => {}
        }
        button
    };
    card.choices().map(button).chain([link(&card.labels.open, &card.url)]).collect()
}

fn link(text: &str, url: &str) -> Value {
    json!({ "type": "button", "action_id": "open", "text": label(text, LONGEST_LABEL), "url": url })
}

fn label(text: &str, limit: usize) -> Value {
    json!({ "type": "plain_text", "text": shortened(text, limit) })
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
