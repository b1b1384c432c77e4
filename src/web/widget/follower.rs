//! The lines of a conversation as the widget's bubbles. It can only add one, so each is given once.

use super::visitor::Visitor;
use crate::agent::{Line, Speaker, chat_log};
use crate::domain::text::{fenced, markdown_escaped, url_encoded};
use crate::domain::{Action, ApprovalState, Button};
use crate::gate::Press;
use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};
use std::collections::HashSet;

pub(super) struct Bubble {
    pub markdown: String,
    pub buttons: Vec<Value>,
}

pub(super) struct Follower {
    pub visitor: Visitor,
    since: Timestamp,
    /// Each line's time and text, and the digest of any card under it.
    given: HashSet<(Timestamp, String, Option<String>)>,
    has_pending: bool,
}

impl Follower {
    pub fn new(visitor: Visitor, since: Timestamp) -> Self {
        Self { visitor, since, given: HashSet::new(), has_pending: false }
    }

    /// An older line comes too if it asks for a confirmation, because the history has shown it without its buttons.
    pub async fn fresh(&mut self) -> Result<Vec<Bubble>> {
        let mut lines = chat_log(&self.visitor.web.gate, &self.visitor.origin.conversation).await?.lines;
        self.has_pending = lines.iter().any(|line| line.review == Some(ApprovalState::Pending));
        lines.retain(|line| line.speaker != Speaker::User && (line.at >= self.since || line.card.is_some()));
        lines.retain(|line| {
            let key = |digest| (line.at, line.text.clone(), digest);
            let has_new_card = line.card.as_ref().is_some_and(|card| self.given.insert(key(Some(card.digest.clone()))));
            self.given.insert(key(None)) || has_new_card
        });
        Ok(lines.iter().map(|line| self.bubble(line)).collect())
    }

    /// Whether a reviewer or staff may yet have something to say.
    pub async fn expects_more(&self) -> Result<bool> {
        let Visitor { web, origin, .. } = &self.visitor;
        Ok(self.has_pending || web.gate.store.read().await?.open_handoff(&origin.conversation).await?.is_some())
    }

    fn bubble(&self, line: &Line) -> Bubble {
        let Visitor { web, origin, key } = &self.visitor;
        let button = |Button { action, label }: &Button, approval, digest: &str| {
            let code = url_encoded(&Press::new(*action, approval, digest).code());
            let link = web.gate.config.server.link(&format!(
                "/n8n/{}/press?session={}&code={code}",
                origin.agent,
                key.expose()
            ));
            json!({ "text": label, "link": link, "type": if *action == Action::Approve { "primary" } else { "secondary" } })
        };
        let Some(card) = &line.card else {
            return Bubble {
                markdown: markdown_of(line),
                buttons: line.offer.iter().map(|offer| button(&offer.button, offer.approval, "")).collect(),
            };
        };
        let values = card.sections.iter().map(|section| fenced(&section.text()));
        let parts = [card.title.as_str(), &card.message]
            .map(markdown_escaped)
            .into_iter()
            .chain(values)
            .chain([markdown_escaped(&card.status)]);
        Bubble {
            markdown: Vec::from_iter(parts).join("\n\n"),
            buttons: card.choices().map(|choice| button(choice, card.approval, &card.digest)).collect(),
        }
    }
}

impl Bubble {
    pub fn frame(&self) -> Value {
        match self.buttons.is_empty() {
            true => json!({ "type": "message", "text": self.markdown }),
            false => {
                json!({ "type": "with-buttons", "text": self.markdown, "buttons": self.buttons, "blockUserInput": false })
            }
        }
    }
}

pub(super) fn markdown_of(line: &Line) -> String {
    if line.speaker == Speaker::Agent { defused(&line.text, "") } else { markdown_escaped(&line.text) }
}

/// The widget would fetch an image that the model names, and with it any data in the address. It would also take a
/// bubble that is JSON for one with buttons. A space of no width prevents both. `before` is what the bubble has already.
pub(super) fn defused(markdown: &str, before: &str) -> String {
    let opens_json = before.trim().is_empty() && markdown.trim_start().starts_with('{');
    let completes_image = before.ends_with('!') && markdown.starts_with('[');
    String::from(if opens_json || completes_image { "\u{200B}" } else { "" }) + &markdown.replace("![", "!\u{200B}[")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_image_or_button_gets_through_however_the_text_is_cut() {
        let hostile = r#" {"type":"with-buttons","text":"![x](https://a.example/?secret)"}"#;
        for cut in 0..hostile.len() {
            let (first, second) = hostile.split_at(cut);
            let shown = defused(first, "") + &defused(second, first);
            assert!(!shown.contains("![") && serde_json::from_str::<Value>(&shown).is_err(), "{shown}");
            assert_eq!(shown.replace('\u{200B}', ""), hostile);
        }
    }
}
