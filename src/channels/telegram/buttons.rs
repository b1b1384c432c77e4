//! Inline buttons. A client can send any data that it likes, so a press is judged by who pressed alone.

use super::Telegram;
use crate::approval::{Ballot, Refusal};
use crate::domain::text::shortened;
use crate::domain::{Action, ApprovalId, Button, Decision};
use crate::gate::Refused;
use anyhow::Result;
use serde_json::Value;
use teloxide::payloads::{AnswerCallbackQuery, EditMessageReplyMarkup};
use teloxide::requests::JsonRequest;
use teloxide::types::{CallbackQueryId, ChatId, InlineKeyboardButton, InlineKeyboardMarkup, MessageId};

/// In characters.
const LONGEST_ALERT: usize = 200;

/// Each with the letter that stands for it. A question needs a form, which Telegram does not have.
const ACTIONS: [(&str, Action); 4] =
    [("a", Action::Approve), ("r", Action::Reject), ("t", Action::RaiseAgain), ("w", Action::Withdraw)];

struct Press {
    action: Action,
    approval: ApprovalId,
    /// Its start. A button under a notice has none.
    digest: String,
}

impl Press {
    fn read(data: &str) -> Option<Self> {
        let mut parts = data.split(' ');
        let letter = parts.next()?;
        let (_, action) = *ACTIONS.iter().find(|(known, _)| *known == letter)?;
        Some(Self { action, approval: parts.next()?.parse().ok()?, digest: parts.next().unwrap_or_default().into() })
    }
}

/// One row. Without any button, it removes those that a message has.
pub(super) fn keyboard<'a>(
    buttons: impl IntoIterator<Item = &'a Button>,
    approval: ApprovalId,
    digest: &str,
) -> InlineKeyboardMarkup {
    let inline = |button: &Button| {
        let (letter, _) = ACTIONS.iter().find(|(_, action)| *action == button.action)?;
        // Telegram keeps 64 bytes, and this takes 63.
        let data = format!("{letter} {approval} {digest:.length$}", length = Ballot::SHORTEST_DIGEST);
        Some(InlineKeyboardButton::callback(&button.label, data.trim_end()))
    };
    InlineKeyboardMarkup::new(
        Some(Vec::from_iter(buttons.into_iter().filter_map(inline))).filter(|row| !row.is_empty()),
    )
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

        let is_spent = refused.is_none_or(|refused| matches!(refused.refusal, Refusal::Ended | Refusal::NotTimedOut));
        let message = query["message"]["chat"]["id"].as_i64().zip(query["message"]["message_id"].as_i64());
        // A card is kept up to date, but a notice is not.
        if let Some((chat, message)) =
            message.filter(|_| is_spent && press.is_some_and(|press| press.digest.is_empty()))
        {
            let no_buttons = EditMessageReplyMarkup::new(ChatId(chat), MessageId(message as i32));
            let _ = JsonRequest::new(self.bot.clone(), no_buttons).await;
        }
        Ok(())
    }

    async fn carry_out(&self, press: &Press, sender: String) -> Result<Option<Refused>> {
        let (gate, user) = (&self.link.gate, super::user_id(&sender));
        let (id, by) = (press.approval, self.person_with(&sender).unwrap_or(user.clone()));
        let vote = |by, decision| {
            gate.vote(id, Ballot { digest: Some(press.digest.clone()), ..Ballot::new(by, "telegram", decision) })
        };
        let answer = match press.action {
            Action::Approve => vote(by, Decision::Approve).await?,
            Action::Reject => vote(by, Decision::Reject).await?,
            Action::RaiseAgain => gate.raise_again(id, by, "telegram").await?,
            Action::Withdraw => gate.withdraw(id, move |origin| origin.requester.id == user).await?,
            Action::Ask => return Ok(None),
        };
        Ok(answer.err())
    }
}
