//! Messages in Block Kit. Everything goes in as rich-text elements, which Slack never parses for mentions,
//! links or markup.

use crate::approval::Ballot;
use crate::domain::text::shortened;
use crate::domain::{ApprovalState, Card, Decision};
use crate::template::Wording;
use serde_json::{Value, json};

/// In characters. Slack documents this limit for a section's text, and none for rich text.
const LONGEST_SECTION: usize = 3000;
const LONGEST_LABEL: usize = 75;
const LONGEST_FORM_LABEL: usize = 24;
const LONGEST_HINT: usize = 2000;
const REASON: &str = "reason";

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
    // A line that is nothing but an address is one of our own links.
    let line = |line: &str| match line.starts_with("http") && url::Url::parse(line).is_ok() {
        true => json!({ "type": "rich_text_section", "elements": [{ "type": "link", "url": line }] }),
        false => paragraph(line, false),
    };
    message(text, vec![rich_text(text.lines().filter(|line| !line.is_empty()).map(line))])
}

/// The modal that asks why. `subject` comes back with the answer.
pub(super) fn reason_form(subject: String, hint: &str, wording: &Wording) -> Value {
    let phrase = |name| label(&wording.phrase(name, &[]), LONGEST_FORM_LABEL);
    let input = json!({ "type": "plain_text_input", "action_id": REASON, "multiline": true, "max_length": Ballot::LONGEST_REASON });
    let reason = json!({
        "type": "input", "block_id": REASON, "optional": true, "element": input, "label": phrase("reject_reason"),
        "hint": label(hint, LONGEST_HINT),
    });
    json!({
        "type": "modal", "title": phrase("reject_title"), "submit": phrase("card_reject"), "private_metadata": subject,
        "blocks": [reason],
    })
}

pub(super) fn reason_in(submitted_form: &Value) -> Option<String> {
    submitted_form["state"]["values"][REASON][REASON]["value"].as_str().map(Into::into)
}

fn buttons(card: &Card) -> Vec<Value> {
    let vote = |(decision, text)| {
        let style = if decision == Decision::Approve { "primary" } else { "danger" };
        let value = format!("{} {}", card.approval, card.digest);
        json!({ "type": "button", "action_id": decision, "text": label(text, LONGEST_LABEL), "style": style, "value": value })
    };
    let open = json!({ "type": "button", "action_id": "open", "text": label(&card.labels.open, LONGEST_LABEL), "url": card.url });
    card.choices().into_iter().map(vote).chain([open]).collect()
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
