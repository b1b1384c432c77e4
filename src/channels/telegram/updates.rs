//! From a Telegram update to a message for the agent.

use super::Telegram;
use super::formatting::Formatted;
use crate::agent::{Accepted, Incoming};
use crate::domain::{Address, Canned, Input, Object, Origin, Requester};
use anyhow::{Context, Result};
use serde_json::Value;
use teloxide::types::{Me, Message, MessageKind};

/// We use none of these, and one unknown type inside them would make the library drop the text.
const UNUSED_FIELDS: [&str; 6] =
    ["entities", "caption_entities", "reply_to_message", "external_reply", "quote", "forward_origin"];

impl Telegram {
    /// An error means that the update was not stored. One that we cannot use is skipped.
    pub(super) async fn on_update(&self, mut update: Value) -> Result<()> {
        let me = self.me.get().context("the bot has not yet learnt its own name")?;
        if let Some(query) = update.get("callback_query") {
            return self.on_press(query).await;
        }
        let Some(fields) = update.get_mut("message").and_then(Value::as_object_mut) else { return Ok(()) };
        let answers_me = fields.get("reply_to_message").is_some_and(|earlier| earlier["from"]["id"] == me.id.0);
        fields.retain(|name, _| !UNUSED_FIELDS.contains(&name.as_str()));
        let message: Message = match serde_json::from_str(&update["message"].to_string()) {
            Ok(message) => message,
            Err(error) => {
                tracing::warn!("Skipped a Telegram message that could not be read: {error}");
                return Ok(());
            }
        };
        let Some(input) = input_of(&message, me, answers_me) else { return Ok(()) };
        let Some((agent, allow)) = self.config.agent.as_ref().zip(self.config.allow.as_ref()) else {
            self.answer_without_agent(&message, &input).await;
            return Ok(());
        };
        let Some(origin) = self.origin_of(&message, agent) else { return Ok(()) };

        let (chat, sender) = (message.chat.id.to_string(), origin.requester.external_id.clone().unwrap_or_default());
        let accept = |input, key: String| {
            let dedupe_key = Some(format!("{}/{chat}/{key}", me.id));
            self.inbox.accept(Incoming { origin: origin.clone(), input, context: Object::new(), dedupe_key })
        };
        // Keyed by the minute, so that a flood gets one answer a minute.
        let once_a_minute = |what| format!("{sender}/{what}/{}", message.date.timestamp() / 60);
        if !self.link.gate.config.allows(allow, origin.requester.person.as_deref(), &[&chat, &sender]) {
            return accept(Input::Canned(Canned::NotAllowed), once_a_minute("refused")).await.map(drop);
        }
        // An album is many messages, and gets one answer.
        let key = message.media_group_id().map_or(message.id.to_string(), |album| format!("album/{}", album.0));
        if let Accepted::TooFast(_) = accept(input, key).await? {
            accept(Input::Canned(Canned::SlowDown), once_a_minute("slow")).await?;
        }
        Ok(())
    }

    /// A reviewer must send `/start` before the bot may write to them, and then wants to know their id.
    async fn answer_without_agent(&self, message: &Message, input: &Input) {
        let chat = Address { to: message.chat.id.to_string(), ..Address::default() };
        if *input == Input::Canned(Canned::Welcome) {
            let text = self.link.gate.config.wording.phrase("cards_only", &[("chat", &chat.to)]);
            let _ = self.send_part(&chat, Formatted::plain(text), None).await;
        }
    }

    fn origin_of(&self, message: &Message, agent: &str) -> Option<Origin> {
        // An anonymous admin has a made-up `from`, the same one in every group.
        let (sender, name, language) = match (&message.sender_chat, &message.from) {
            (Some(chat), _) => (chat.id.to_string(), chat.title().map(Into::into), None),
            (None, Some(user)) if !user.is_bot => {
                (user.id.to_string(), Some(user.full_name()), user.language_code.clone())
            }
            _ => return None,
        };
        let person = self.person_with(&sender);
        let is_group = !message.chat.is_private();
        let reply_to = Address {
            channel: self.link.name.clone(),
            to: message.chat.id.to_string(),
            thread: message.thread_id.filter(|_| message.is_topic_message).map(|topic| topic.to_string()),
            in_reply_to: is_group.then(|| message.id.to_string()),
            ..Address::default()
        };
        // Each member of a group has their own history, because it holds what tools returned for them alone.
        let chat = format!("{}:{}:{sender}", reply_to.to, reply_to.thread.as_deref().unwrap_or_default());
        let requester = Requester {
            id: super::user_id(&sender),
            channel: "telegram".into(),
            verified: person.is_some(),
            external_id: Some(sender),
            person,
            name,
            language,
        };
        let origin = Origin::new(agent, format!("channel:{}", self.link.name), &chat, requester);
        Some(Origin { reply_to: Some(reply_to), ..origin })
    }
}

/// `None` for a message that is not for the bot, or is no message at all, such as someone joining.
fn input_of(message: &Message, me: &Me, answers_me: bool) -> Option<Input> {
    let is_direct = message.chat.is_private() || answers_me;
    let Some(text) = message.text() else {
        let is_content = matches!(message.kind, MessageKind::Common(_) | MessageKind::Dice(_));
        return (is_direct && is_content).then_some(Input::Canned(Canned::TextOnly));
    };
    let without_mention = without_mention(text, me.username());
    let input = match without_mention.as_deref().unwrap_or(text).trim() {
        "" => Input::Canned(Canned::Welcome),
        text => Input::typed(text),
    };
    let is_our_command = input.text().is_none();
    (is_direct || without_mention.is_some() || is_our_command).then_some(input)
}

/// `None` if the bot is not mentioned.
fn without_mention(text: &str, username: &str) -> Option<String> {
    let mention = format!("@{}", username.to_ascii_lowercase());
    let lowercase = text.to_ascii_lowercase();
    let goes_on = |end: usize| lowercase[end..].starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let (start, _) = lowercase.match_indices(&mention).find(|(start, _)| !goes_on(start + mention.len()))?;
    Some(format!("{}{}", &text[..start], &text[start + mention.len()..]))
}
