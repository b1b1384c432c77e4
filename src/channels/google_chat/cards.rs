//! Google Chat's cards. Their text is HTML, and is escaped. A message's own `text` could mention people, and is not used.

use crate::channels::forms::Form;
use crate::domain::text::{is_bare_link, shortened};
use crate::domain::{Action, Button, Card};
use crate::gate::Press;
use crate::template::Wording;
use serde_json::{Value, json};

/// In characters, of which each can take six bytes.
pub(super) const LONGEST_TEXT: usize = 4000;
const LONGEST_STATUS: usize = 1000;
/// In bytes of JSON. Google takes 32,000.
const LARGEST_CARD: usize = 30_000;

/// `endpoint` is where an add-on's click is sent.
pub(super) fn card(card: Card, endpoint: &str, wording: &Wording) -> Value {
    let fits = |card: &Card| whole(card, endpoint, wording).to_string().len() <= LARGEST_CARD;
    whole(&card.fitted(fits), endpoint, wording)
}

fn whole(card: &Card, endpoint: &str, wording: &Wording) -> Value {
    let bold = |text: &str| paragraph(format!("<b>{}</b>", html(text)));
    let mut widgets = vec![bold(&card.title)];
    widgets.extend(
        Some(card.message.trim()).filter(|message| !message.is_empty()).map(|message| paragraph(html(message))),
    );
    widgets.extend(
        card.sections
            .iter()
            .map(|section| paragraph(format!("<b>{}</b><br>{}", html(&section.heading), html(&section.text())))),
    );
    widgets.extend(card.caveat().map(bold));
    widgets.push(paragraph(html(&shortened(&card.status, LONGEST_STATUS))));
    widgets.extend(card.choices().filter_map(|Button { action, .. }| {
        let form = Form::of(*action, &card.labels.reason_hint, wording)?;
        Some(json!({ "textInput": { "name": action, "label": form.label, "hintText": form.hint } }))
    }));
    let button = |Button { action, label }: &Button| {
        let code = Press::new(*action, card.approval, &card.digest).code();
        json!({ "text": label, "onClick": { "action": { "function": endpoint, "parameters": [{ "key": "code", "value": code }] } } })
    };
    let link = json!({ "text": card.labels.open, "onClick": { "openLink": { "url": card.url } } });
    widgets.push(json!({ "buttonList": { "buttons": Vec::from_iter(card.choices().map(button).chain([link])) } }));
    message(widgets)
}

pub(super) fn typed_in(form_inputs: &Value, action: Action) -> Option<String> {
    Form::typed(form_inputs[<&str>::from(action)]["stringInputs"]["value"][0].as_str())
}

pub(super) fn text(text: &str) -> Value {
    let line = |line| if is_bare_link(line) { format!("<a href=\"{0}\">{0}</a>", html(line)) } else { html(line) };
    message(vec![paragraph(Vec::from_iter(text.lines().map(line)).join("<br>"))])
}

fn html(text: &str) -> String {
    quick_xml::escape::partial_escape(text).replace('\n', "<br>")
}

fn paragraph(html: String) -> Value {
    json!({ "textParagraph": { "text": html } })
}

fn message(widgets: Vec<Value>) -> Value {
    json!({ "cardsV2": [{ "cardId": "countersign", "card": { "sections": [{ "widgets": widgets }] } }] })
}
