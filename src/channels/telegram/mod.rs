//! Telegram: where users talk to an agent, and where they and reviewers press buttons.

mod buttons;
mod cards;
mod formatting;
mod intake;
mod updates;

use super::Link;
use crate::config::channel::telegram::Settings;
use crate::domain::{Address, Channel, Outgoing, Paces, SendError};
use anyhow::Result;
use async_trait::async_trait;
use buttons::keyboard;
use formatting::Formatted;
use std::sync::OnceLock;
use std::time::Duration;
use teloxide::net::Download;
use teloxide::payloads::{SendChatAction, SendMessage};
use teloxide::requests::{JsonRequest, Requester};
use teloxide::types::{
    ChatAction, ChatId, FileId, InlineKeyboardMarkup, LinkPreviewOptions, Me, MessageEntityKind, MessageId,
    ReplyParameters, ThreadId,
};
use teloxide::{ApiError, Bot, RequestError};

/// Longer than a poll, which the library's own default is not.
const API_TIMEOUT: Duration = Duration::from_secs(40);

/// Telegram would fetch a link that the model wrote, and with it any data in the address.
const NO_PREVIEW: LinkPreviewOptions = LinkPreviewOptions {
    is_disabled: true,
    url: None,
    prefer_small_media: false,
    prefer_large_media: false,
    show_above_text: false,
};

pub(super) struct Telegram {
    link: Link,
    config: Settings,
    bot: Bot,
    /// The bot's own account, once Telegram has said which it is.
    me: OnceLock<Me>,
}

impl Telegram {
    pub fn new(link: Link, config: &Settings) -> Result<Self> {
        let client = teloxide::net::default_reqwest_settings().timeout(API_TIMEOUT).build()?;
        let mut bot = Bot::with_client(config.token.expose(), client);
        if let Some(url) = &config.api_url {
            bot = bot.set_api_url(url.clone());
        }
        Ok(Self { link, config: config.clone(), bot, me: OnceLock::new() })
    }

    /// Returns the chat and the message.
    async fn send_part(
        &self,
        to: &Address,
        part: Formatted,
        buttons: Option<InlineKeyboardMarkup>,
    ) -> Result<(i64, i32), SendError> {
        let (chat, topic) = chat_of(to)?;
        let has_link = part.entities.iter().any(|entity| matches!(entity.kind, MessageEntityKind::TextLink { .. }));
        let mut message = SendMessage::new(chat, part.text);
        message.message_thread_id = topic;
        message.entities = Some(part.entities).filter(|entities| !entities.is_empty());
        message.reply_parameters =
            message_id(&to.in_reply_to).map(|id| ReplyParameters::new(id).allow_sending_without_reply());
        message.link_preview_options = Some(NO_PREVIEW);
        message.reply_markup = buttons.filter(|buttons| !buttons.inline_keyboard.is_empty()).map(Into::into);
        let send = |message: SendMessage| JsonRequest::new(self.bot.clone(), message);
        let sent = match send(message.clone()).await {
            Err(RequestError::MigrateToChatId(chat)) => send(SendMessage { chat_id: chat.into(), ..message }).await,
            // Telegram has its own idea of a valid link. The words matter more than their formatting.
            Err(RequestError::Api(error)) if has_link && is_about_message(&error) => {
                send(SendMessage { entities: None, ..message }).await
            }
            sent => sent,
        };
        sent.map(|sent| (sent.chat.id.0, sent.id.0)).map_err(explained)
    }
}

#[async_trait]
impl Channel for Telegram {
    /// The receipt counts the parts of a long text that have arrived.
    async fn send(&self, to: &Address, message: Outgoing, receipt: &mut Option<String>) -> Result<(), SendError> {
        let mut buttons = None;
        let formatted = match message {
            Outgoing::Plain(text) => Formatted::plain(text),
            Outgoing::Offering(text, offer) => {
                buttons = Some(keyboard([&offer.button], offer.approval, ""));
                Formatted::plain(text)
            }
            Outgoing::Handoff(_)
            | Outgoing::InThread { .. }
            | Outgoing::Event { .. }
            | Outgoing::Memory(_)
            | Outgoing::Mail(_) => {
                return Ok(());
            }
            Outgoing::Markdown(text) => Formatted::from_markdown(&text),
            Outgoing::Card(card) => return self.send_card(to, *card, receipt).await,
        };
        let arrived = receipt.as_deref().and_then(|count| count.parse().ok()).unwrap_or(0);
        for (index, part) in formatted.split().into_iter().enumerate().skip(arrived) {
            self.send_part(to, part, buttons.take()).await?;
            *receipt = Some((index + 1).to_string());
        }
        Ok(())
    }

    /// Telegram takes a message a second in one chat, 20 a minute in a group, and 30 a second in all. An edit counts.
    fn paces(&self, to: &Address, _is_update: bool) -> Paces {
        let usual = if to.to.starts_with('-') { 15 } else { 60 };
        Paces::of_bot(&self.link.name, &to.to, (usual, 25 * 60), self.config.sends_a_minute)
    }

    async fn fetch_file(&self, id: &str) -> Result<Vec<u8>, SendError> {
        let (file, mut bytes) = (self.bot.get_file(FileId(id.into())).await.map_err(explained)?, Vec::new());
        self.bot.download_file(&file.path, &mut bytes).await.map_err(SendError::temporary)?;
        Ok(bytes)
    }

    async fn show_typing(&self, to: &Address) {
        if let Ok((chat, message_thread_id)) = chat_of(to) {
            let typing = SendChatAction { message_thread_id, ..SendChatAction::new(chat, ChatAction::Typing) };
            let _ = JsonRequest::new(self.bot.clone(), typing).await;
        }
    }
}

fn chat_of(address: &Address) -> Result<(ChatId, Option<ThreadId>), SendError> {
    let chat = address.to.parse().map_err(|_| SendError::refused(format!("{} is not a Telegram chat.", address.to)))?;
    match (&address.thread, message_id(&address.thread)) {
        (Some(thread), None) => Err(SendError::refused(format!("{thread} is not the number of a topic."))),
        (_, thread) => Ok((ChatId(chat), thread.map(ThreadId))),
    }
}

fn message_id(id: &Option<String>) -> Option<MessageId> {
    id.as_ref()?.parse().ok().map(MessageId)
}

/// Whether Telegram refused this message or chat, and not the bot as a whole or for the moment.
fn is_about_message(error: &ApiError) -> bool {
    match error {
        ApiError::InvalidToken => false,
        ApiError::Unknown(description) => {
            description.starts_with("Bad Request") || description.starts_with("Forbidden")
        }
        _ => true,
    }
}

fn explained(error: RequestError) -> SendError {
    match error {
        RequestError::Api(ApiError::InvalidToken) => {
            SendError::temporary("Telegram refused `token`. Copy it again from @BotFather.")
        }
        RequestError::Api(ApiError::TerminatedByOtherGetUpdates) => {
            SendError::temporary("Another program is polling this bot. Stop it, or give each program its own bot.")
        }
        RequestError::Api(error) if error == ApiError::ChatNotFound || error.to_string().contains("can't initiate") => {
            SendError::refused(
                "Telegram does not let the bot write to this chat. A person must send it /start first, and a group must add it.",
            )
        }
        RequestError::Api(error) if is_about_message(&error) => {
            SendError::refused(format!("Telegram refused: {error}"))
        }
        RequestError::RetryAfter(wait) => {
            SendError { retry_after: Some(wait.duration()), ..SendError::temporary("Telegram asked us to slow down.") }
        }
        other => SendError {
            may_have_arrived: !matches!(&other, RequestError::Network(error) if error.is_connect()),
            ..SendError::temporary(format!("Cannot reach Telegram: {}", anyhow::Error::from(other).root_cause()))
        },
    }
}
