//! Cards, as a message with buttons that is kept up to date.

use super::buttons::keyboard;
use super::formatting::{Formatted, units};
use super::{Telegram, explained};
use crate::approval::Audience;
use crate::domain::text::shortened;
use crate::domain::{Address, Card, SendError};
use serde::{Deserialize, Serialize};
use teloxide::payloads::EditMessageText;
use teloxide::requests::JsonRequest;
use teloxide::types::{ChatId, MessageEntityKind as Kind, MessageId};
use teloxide::{ApiError, RequestError};

/// In UTF-16 units. The rest of a message is kept for the footer, which changes.
const LONGEST_BODY: usize = 3000;
/// In characters, of which each can be two units.
const LONGEST_STATUS: usize = 400;
/// In characters. A requester has no page to turn to, so their card may run over several messages.
const LONGEST_CONFIRMATION: usize = 20_000;

#[derive(Default, Serialize, Deserialize)]
struct Receipt {
    /// Of the call that the messages before the last one show.
    digest: String,
    leading_sent: usize,
    /// The chat, which may have moved, and the message with the buttons.
    last: Option<(i64, i32)>,
}

impl Telegram {
    pub(super) async fn send_card(
        &self,
        to: &Address,
        card: Card,
        stored: &mut Option<String>,
    ) -> Result<(), SendError> {
        let card = if Audience::at(to) == Audience::Requester {
            card.within(LONGEST_CONFIRMATION)
        } else {
            card.fitted(|card| units(&body(card).text) <= LONGEST_BODY)
        };
        let (leading, mut last) = match body(&card) {
            body if units(&body.text) <= LONGEST_BODY => (Vec::new(), body),
            body => (body.split(), Formatted::default()),
        };
        add_footer(&mut last, &card);
        let buttons = keyboard(card.choices(), card.approval, &card.digest);

        let mut receipt: Receipt =
            stored.as_deref().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        // Only the last message is ever edited, so a call that has changed is shown anew if it takes several.
        if receipt.digest != card.digest && (!leading.is_empty() || receipt.leading_sent > 0) {
            receipt = Receipt::default();
        }
        receipt.digest.clone_from(&card.digest);
        for part in leading.into_iter().skip(receipt.leading_sent) {
            self.send_part(to, part, None).await?;
            receipt.leading_sent += 1;
            *stored = Some(serde_json::json!(receipt).to_string());
        }
        match receipt.last {
            None => receipt.last = Some(self.send_part(to, last, Some(buttons)).await?),
            Some((chat, message)) => {
                let mut edit = EditMessageText::new(ChatId(chat), MessageId(message), last.text);
                (edit.entities, edit.reply_markup) = (Some(last.entities), Some(buttons));
                edit.link_preview_options = Some(super::NO_PREVIEW);
                match JsonRequest::new(self.bot.clone(), edit).await {
                    Ok(_) | Err(RequestError::Api(ApiError::MessageNotModified)) => {}
                    Err(error) => return Err(explained(error)),
                }
            }
        }
        *stored = Some(serde_json::json!(receipt).to_string());
        Ok(())
    }
}

/// Values are preformatted, the only style in which Telegram finds no mentions, commands or links.
fn body(card: &Card) -> Formatted {
    let (mut body, verbatim) = (Formatted::default(), || Some(Kind::Pre { language: None }));
    body.add_line(&card.title, Some(Kind::Bold));
    body.add_line(card.message.trim(), verbatim());
    for section in &card.sections {
        body.add_line(&section.heading, Some(Kind::Bold));
        body.add_line(&section.text(), verbatim());
    }
    body
}

/// The link is text, because Telegram refuses a whole message over a button that points to a private address.
fn add_footer(message: &mut Formatted, card: &Card) {
    message.add_line(card.caveat().unwrap_or_default(), Some(Kind::Bold));
    message.add_line(&shortened(&card.status, LONGEST_STATUS), None);
    message.add_line(&card.url, None);
}
