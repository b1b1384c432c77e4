//! Adaptive Cards. All text goes in as a `TextRun`, which is never read as Markdown.

use crate::approval::Ballot;
use crate::channels::forms::Form;
use crate::domain::text::{is_bare_link, shortened};
use crate::domain::{Action, ApprovalState, Button, Card};
use crate::gate::Press;
use crate::template::Wording;
use serde_json::{Value, json};

/// In characters.
pub(super) const LONGEST_TEXT: usize = 4000;
const LONGEST_STATUS: usize = 1000;
/// In UTF-16 units of JSON. Teams refuses a message of about 100 KB, and advises 80.
const LARGEST_CARD: usize = 38_000;

pub(super) fn card(card: Card, wording: &Wording) -> Value {
    let fits = |card: &Card| whole(card, wording).to_string().encode_utf16().count() <= LARGEST_CARD;
    whole(&card.fitted(fits), wording)
}

fn whole(card: &Card, wording: &Wording) -> Value {
    let bold = |text: &str| lines(text, json!({ "weight": "Bolder" }));
    let mut body = vec![
        lines(&card.title, json!({ "weight": "Bolder", "size": "Medium" })),
        lines(card.message.trim(), json!({})),
    ];
    for section in &card.sections {
        body.extend([bold(&section.heading), lines(&section.text(), json!({ "fontType": "Monospace" }))]);
    }
    let status = shortened(&card.status, LONGEST_STATUS);
    body.extend([
        bold(card.caveat().unwrap_or_default()),
        if card.state == ApprovalState::Pending { lines(&status, json!({})) } else { bold(&status) },
    ]);
    body.retain(|block| block["items"] != json!([]));
    let link = json!({ "type": "Action.OpenUrl", "title": card.labels.open, "url": card.url });
    let actions = card.choices().map(|button| action(button, card, wording)).chain([link]);
    activity(&format!("{}. {status}", card.title), adaptive(body, actions.collect()))
}

/// One that needs a form unfolds it first.
fn action(Button { action, label }: &Button, card: &Card, wording: &Wording) -> Value {
    let code = Press::new(*action, card.approval, &card.digest).code();
    let execute =
        |title: &str| json!({ "type": "Action.Execute", "title": title, "verb": action, "data": { "code": code } });
    let Some(form) = Form::of(*action, &card.labels.reason_hint, wording) else { return execute(label) };
    let input = json!({
        "type": "Input.Text",
        "id": action,
        "label": form.label,
        "placeholder": form.hint,
        "isMultiline": true,
        "isRequired": form.is_required,
        "maxLength": Ballot::LONGEST_REASON,
    });
    json!({ "type": "Action.ShowCard", "title": label, "card": adaptive(vec![input], vec![execute(&form.submit)]) })
}

pub(super) fn typed_in(data: &Value, action: Action) -> Option<String> {
    Form::typed(data[<&str>::from(action)].as_str())
}

pub(super) fn text(text: &str) -> Value {
    let link = |line| json!({ "type": "TextRun", "text": line, "color": "Accent", "selectAction": { "type": "Action.OpenUrl", "url": line } });
    let line = |line| {
        if is_bare_link(line) {
            json!({ "type": "RichTextBlock", "inlines": [link(line)] })
        } else {
            lines(line, json!({}))
        }
    };
    activity(text, adaptive(text.lines().filter(|line| !line.trim().is_empty()).map(line).collect(), Vec::new()))
}

/// A block for each line, because not every client keeps a line break within one.
fn lines(text: &str, style: Value) -> Value {
    let line = |line: &str| {
        let mut run = style.clone();
        // Even here, `{{DATE(…)}}` would be replaced.
        (run["type"], run["text"]) = ("TextRun".into(), line.replace('{', "{\u{200B}").into());
        json!({ "type": "RichTextBlock", "spacing": "None", "inlines": [run] })
    };
    json!({ "type": "Container", "items": Vec::from_iter(text.lines().filter(|line| !line.is_empty()).map(line)) })
}

fn adaptive(body: Vec<Value>, actions: Vec<Value>) -> Value {
    json!({ "type": "AdaptiveCard", "version": "1.4", "body": body, "actions": actions })
}

/// `summary` is what a notification shows.
fn activity(summary: &str, mut card: Value) -> Value {
    card["msteams"] = json!({ "width": "Full" });
    let attachment = json!({ "contentType": "application/vnd.microsoft.card.adaptive", "content": card });
    json!({ "type": "message", "summary": shortened(summary, 200), "attachments": [attachment] })
}
