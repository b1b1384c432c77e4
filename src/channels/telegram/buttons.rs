//! Inline buttons. A client can send any data that it likes, so a press is judged by who pressed alone.

use super::Telegram;
use crate::approval::Refusal;
use crate::domain::text::shortened;
use crate::domain::{Action, ApprovalId, Button};
use crate::gate::Press;
use anyhow::Result;
use serde_json::Value;
use teloxide::payloads::{AnswerCallbackQuery, EditMessageReplyMarkup};
use teloxide::requests::JsonRequest;
use teloxide::types::{CallbackQueryId, ChatId, InlineKeyboardButton, InlineKeyboardMarkup, MessageId};

/// In characters.
const LONGEST_ALERT: usize = 200;

/// One row. Without any button, it removes those that a message has.
pub(super) fn keyboard<'a>(
    buttons: impl IntoIterator<Item = &'a Button>,
    approval: ApprovalId,
    digest: &str,
) -> InlineKeyboardMarkup {
    // A question needs a form, which Telegram does not have.
    let inline = |Button { action, label }: &Button| {
        (*action != Action::Ask)
            .then(|| InlineKeyboardButton::callback(label, Press::new(*action, approval, digest).code()))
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
        let press = query["data"].as_str().and_then(Press::from_code);
        let refused = match &press {
            Some(press) => {
                self.link.gate.press(press.clone(), self.link.presser("telegram", &sender.to_string())).await?.err()
            }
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
        if let Some((chat, message)) = message.filter(|_| is_spent && press.is_some_and(|press| press.digest.is_none()))
        {
            let no_buttons = EditMessageReplyMarkup::new(ChatId(chat), MessageId(message as i32));
            let _ = JsonRequest::new(self.bot.clone(), no_buttons).await;
        }
        Ok(())
    }
}
