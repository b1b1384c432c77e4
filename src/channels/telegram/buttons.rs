//! Inline buttons. A client can send any data that it likes, so a press is judged by who pressed alone.

use super::Telegram;
use crate::approval::{Ballot, Refusal};
use crate::domain::text::shortened;
use crate::domain::{ApprovalId, Decision};
use crate::gate::Refused;
use anyhow::Result;
use serde_json::Value;
use teloxide::payloads::{AnswerCallbackQuery, EditMessageReplyMarkup};
use teloxide::requests::JsonRequest;
use teloxide::types::{CallbackQueryId, ChatId, InlineKeyboardButton, InlineKeyboardMarkup, MessageId};

/// In characters.
const LONGEST_ALERT: usize = 200;

#[derive(Debug, PartialEq)]
pub(super) enum Press {
    /// With the digest, or its start.
    Vote(ApprovalId, Decision, String),
    Withdraw(ApprovalId),
}

impl Press {
    /// Telegram keeps 64 bytes, and this takes 63.
    fn data(&self) -> String {
        match self {
            Self::Vote(id, decision, digest) => {
                let letter = if *decision == Decision::Approve { 'a' } else { 'r' };
                format!("{letter} {id} {}", &digest[..Ballot::SHORTEST_DIGEST])
            }
            Self::Withdraw(id) => format!("w {id}"),
        }
    }

    fn read(data: &str) -> Option<Self> {
        Some(match data.split(' ').collect::<Vec<_>>()[..] {
            ["a", id, digest] => Self::Vote(id.parse().ok()?, Decision::Approve, digest.into()),
            ["r", id, digest] => Self::Vote(id.parse().ok()?, Decision::Reject, digest.into()),
            ["w", id] => Self::Withdraw(id.parse().ok()?),
            _ => return None,
        })
    }
}

/// One row. Without any button, it removes those that a message has.
pub(super) fn keyboard<'a>(buttons: impl IntoIterator<Item = (&'a str, Press)>) -> InlineKeyboardMarkup {
    let row: Vec<_> =
        buttons.into_iter().map(|(label, press)| InlineKeyboardButton::callback(label, press.data())).collect();
    InlineKeyboardMarkup::new(Some(row).filter(|row| !row.is_empty()))
}

impl Telegram {
    /// An error means that the press was not stored.
    pub(super) async fn on_press(&self, query: &Value) -> Result<()> {
        let (Some(query_id), Some(sender)) = (query["id"].as_str(), query["from"]["id"].as_u64()) else {
            return Ok(());
        };
        let press = query["data"].as_str().and_then(Press::read);
        let refused = match &press {
            Some(press) => self.carry_out(press, sender.to_string()).await?,
            None => None,
        };
        // From here on nothing can be lost, so a failure is no reason to be sent the press again.
        let mut answer = AnswerCallbackQuery::new(CallbackQueryId(query_id.into()));
        answer.text = refused.as_ref().map(|refused| shortened(&refused.message, LONGEST_ALERT));
        answer.show_alert = Some(refused.is_some());
        let _ = JsonRequest::new(self.bot.clone(), answer).await;

        let is_spent = refused.is_none_or(|refused| refused.refusal == Refusal::Ended);
        let message = query["message"]["chat"]["id"].as_i64().zip(query["message"]["message_id"].as_i64());
        if let (Some(Press::Withdraw(_)), true, Some((chat, message))) = (press, is_spent, message) {
            let no_buttons = EditMessageReplyMarkup::new(ChatId(chat), MessageId(message as i32));
            let _ = JsonRequest::new(self.bot.clone(), no_buttons).await;
        }
        Ok(())
    }

    async fn carry_out(&self, press: &Press, sender: String) -> Result<Option<Refused>> {
        let (gate, user) = (&self.link.gate, super::user_id(&sender));
        let answer = match press {
            Press::Withdraw(id) => gate.withdraw(*id, move |origin| origin.requester.id == user).await?,
            Press::Vote(id, decision, digest) => {
                let ballot = Ballot::new(self.person_with(&sender).unwrap_or(user), "telegram", *decision);
                gate.vote(*id, Ballot { digest: Some(digest.clone()), ..ballot }).await?
            }
        };
        Ok(answer.err())
    }
}
