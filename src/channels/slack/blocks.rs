//! Messages in Block Kit. Everything goes in as rich-text elements, which Slack never parses for mentions,
//! links or markup.

use crate::approval::Ballot;
use crate::channels::forms::Form;
use crate::domain::text::{is_bare_link, shortened};
use crate::domain::{Action, ApprovalId, ApprovalState, Button, Card, HandoffCard, Offer};
use crate::gate::Press;
use crate::template::Wording;
use serde_json::{Value, json};

/// In characters. Slack documents this limit for a section's text, and none for rich text.
pub(super) const LONGEST_SECTION: usize = 3000;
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
    // A requester's card has no page, and so may have no button at all.
    let page = (!card.url.is_empty()).then(|| link(&card.labels.open, &card.url));
    let buttons = Vec::from_iter(card.choices().map(|choice| button(choice, card.approval, &card.digest)).chain(page));
    blocks.extend((!buttons.is_empty()).then(|| json!({ "type": "actions", "elements": buttons })));
    message(&format!("{}. {}", card.title, card.status), blocks)
}

pub(super) fn text(text: &str) -> Value {
    let shown = shortened(text, LONGEST_SECTION);
    let line = |line: &str| match is_bare_link(line) {
        true => json!({ "type": "rich_text_section", "elements": [{ "type": "link", "url": line }] }),
        // Slack refuses an empty text.
        false => paragraph(if line.is_empty() { " " } else { line }, false),
    };
    message(text, vec![rich_text(shown.trim_matches('\n').lines().map(line))])
}

/// A notice with a button.
pub(super) fn offering(words: &str, offer: &Offer) -> Value {
    let mut message = text(words);
    let actions = json!({ "type": "actions", "elements": [button(&offer.button, offer.approval, "")] });
    message["blocks"] = json!([message["blocks"][0], actions]);
    message
}

pub(super) fn markdown(source: &str) -> Value {
    match super::markdown::elements(source) {
        elements if elements.is_empty() => text(source),
        elements => message(source, vec![rich_text(elements)]),
    }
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

/// `subject` comes back with the answer.
pub(super) fn modal(form: Form, subject: String) -> Value {
    let [title, name, submit] = [form.title, form.label, form.submit].map(|text| label(&text, LONGEST_FORM_LABEL));
    let element = json!({ "type": "plain_text_input", "action_id": INPUT, "multiline": true, "max_length": Ballot::LONGEST_REASON });
    let (hint, is_optional) = (label(&form.hint, LONGEST_HINT), !form.is_required);
    let input = json!({ "type": "input", "block_id": INPUT, "optional": is_optional, "element": element, "label": name, "hint": hint });
    json!({ "type": "modal", "title": title, "submit": submit, "private_metadata": subject, "blocks": [input] })
}

pub(super) fn typed_in(submitted_form: &Value) -> Option<String> {
    Form::typed(submitted_form["state"]["values"][INPUT][INPUT]["value"].as_str())
}

fn button(Button { action, label: text }: &Button, approval: ApprovalId, digest: &str) -> Value {
    let code = Press::new(*action, approval, digest).code();
    let mut button =
        json!({ "type": "button", "action_id": action, "text": label(text, LONGEST_LABEL), "value": code });
    match action {
        Action::Approve => button["style"] = "primary".into(),
        Action::Reject => button["style"] = "danger".into(),
        _ => {}
    }
    button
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
