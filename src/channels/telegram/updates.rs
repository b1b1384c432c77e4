//! From a Telegram update to a message for the agent.

use super::Telegram;
use super::formatting::Formatted;
use crate::agent::Incoming;
use crate::domain::{
    Address, Canned, File, FileContent, Input, Origin, Photo, REQUESTER, Requester, Secret, StartLink,
};
use crate::files;
use crate::gate::Presser;
use crate::store::{Grant, Purpose, Tx};
use anyhow::{Context, Result};
use serde_json::Value;
use std::time::Duration;
use teloxide::types::{Document, Me, Message, MessageKind};

/// We use none of these, and one unknown type inside them would make the library drop the text.
const UNUSED_FIELDS: [&str; 6] =
    ["entities", "caption_entities", "reply_to_message", "external_reply", "quote", "forward_origin"];
const ALBUM_NOTED_FOR: Duration = Duration::from_secs(3600);

/// What a message asks for.
enum Wish {
    Input(Input),
    Link(StartLink),
    Unlink,
}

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
        match serde_json::from_str(&update["message"].to_string()) {
            Ok(message) => self.on_message(&message, me, answers_me).await?,
            Err(error) => tracing::warn!("Skipped a Telegram message that could not be read: {error}"),
        }
        Ok(())
    }

    async fn on_message(&self, message: &Message, me: &Me, answers_me: bool) -> Result<()> {
        let config = &self.link.gate.config;
        let (Some(wish), Some(requester)) = (
            wish_of(message, me, answers_me || self.is_in_our_album(message).await?, config.customers.is_some()),
            self.requester_of(message),
        ) else {
            return Ok(());
        };
        self.note_album(message).await?;
        let Some((agent, allow)) = self.config.agent.as_ref().zip(self.config.allow.as_ref()) else {
            self.answer_without_agent(message, &wish, &requester).await;
            return Ok(());
        };
        let (chat, sender) = (message.chat.id.to_string(), requester.external_id.clone().unwrap_or_default());
        let key = |what: &str| format!("{}/{chat}/{what}", me.id);
        // An album that cannot be read is many messages, and gets one answer.
        let album = message.media_group_id().filter(|_| !has_file(message));
        let own_key = key(&album.map_or(message.id.to_string(), |album| format!("album/{}", album.0)));
        let is_allowed = config.allows(allow, requester.person.as_deref(), &[&chat, &sender]);
        let input = if is_allowed {
            self.input_of(wish, requester.id.clone(), &own_key).await?
        } else {
            Input::Canned(Canned::NotAllowed)
        };
        let (files, photos) = if input.text().is_some() { self.files_of(message) } else { Default::default() };
        let customer = self.link.gate.customer_of(&requester.id).await?;
        let origin = customer.iter().fold(self.origin_of(message, agent, requester), |origin, id| origin.linked_to(id));
        let incoming = Incoming { dedupe_key: Some(own_key), files, photos, ..Incoming::new(origin, input) };
        self.link.take_in(incoming, is_allowed, message.date.timestamp()).await
    }

    /// In a group, only the first part of an album has the caption that mentions the bot. With a webhook, the others may
    /// come to other processes.
    async fn note_album(&self, message: &Message) -> Result<()> {
        let Some(album) = self.album_in_group(message) else { return Ok(()) };
        let note = async move |tx: &mut Tx| {
            let until = tx.now() + ALBUM_NOTED_FOR;
            tx.keep_token(&album, Purpose::Album, &Grant::default(), until).await
        };
        self.link.gate.store.write(note).await
    }

    async fn is_in_our_album(&self, message: &Message) -> Result<bool> {
        let (Some(album), store) = (self.album_in_group(message), &self.link.gate.store) else { return Ok(false) };
        Ok(store.read().await?.grant(&album, Purpose::Album, store.clock().now()).await?.is_some())
    }

    fn album_in_group(&self, message: &Message) -> Option<Secret> {
        let album = message.media_group_id().filter(|_| !message.chat.is_private())?;
        Some(Secret::new(format!("{} {}", self.link.name, album.0)))
    }

    /// For the model, and for reviewers.
    fn files_of(&self, message: &Message) -> (Vec<File>, Vec<Photo>) {
        // The sizes of a photo come smallest first.
        let photo = message.photo().and_then(<[_]>::last).map(|photo| &photo.file);
        let name = |document: &Document| files::plain_name(document.file_name.as_deref().unwrap_or("unnamed"));
        let document = message.document().map(|document| (&document.file, Some(name(document))));
        let (channel, album) = (&self.link.name, message.media_group_id().map(|album| album.0.clone()));
        let file = photo.map(|photo| (photo, None)).or(document).map(|(file, name)| File {
            name,
            // The library gives the largest number for a size that Telegram left out.
            size: if file.size == u32::MAX { 0 } else { file.size as usize },
            content: FileContent::AtChannel { channel: channel.clone(), id: file.id.to_string(), album },
        });
        let photo = photo.map(|photo| Photo { channel: Some(channel.clone()), id: photo.id.to_string() });
        (Vec::from_iter(file), Vec::from_iter(photo))
    }

    /// Links or unlinks the sender, if that is their wish.
    async fn input_of(&self, wish: Wish, account: String, message: &str) -> Result<Input> {
        let gate = &self.link.gate;
        Ok(match wish {
            Wish::Input(input) => input,
            // All of a group's anonymous admins write under its id.
            Wish::Link(_) if account.contains('-') => Input::Canned(Canned::LinkInvalid),
            Wish::Link(link) => Input::Canned(gate.link_customer(account, link, message.into()).await?),
            Wish::Unlink => match gate.customer_of(&account).await? {
                Some(customer) => gate
                    .unlink(customer, Some(account), REQUESTER.into())
                    .await
                    .map(|_| Input::Canned(Canned::Unlinked))?,
                None => Input::Canned(Canned::NotLinked),
            },
        })
    }

    /// A reviewer must send `/start` before the bot may write to them, and then wants to know their id.
    async fn answer_without_agent(&self, message: &Message, wish: &Wish, sender: &Requester) {
        let chat = Address { to: message.chat.id.to_string(), ..Address::default() };
        if let Wish::Input(Input::Canned(Canned::Welcome)) = wish {
            let text = self.link.introduction(&chat.to, sender.external_id.as_deref().unwrap_or_default());
            let _ = self.send_part(&chat, Formatted::plain(text), None).await;
        }
    }

    fn requester_of(&self, message: &Message) -> Option<Requester> {
        // An anonymous admin has a made-up `from`, the same one in every group.
        let (sender, name, language) = match (&message.sender_chat, &message.from) {
            (Some(chat), _) => (chat.id.to_string(), chat.title().map(Into::into), None),
            (None, Some(user)) if !user.is_bot => {
                (user.id.to_string(), Some(user.full_name()), user.language_code.clone())
            }
            _ => return None,
        };
        let Presser { id, person, via } = self.link.presser("telegram", &sender);
        let anonymous = Requester::anonymous(id, via);
        Some(Requester { verified: person.is_some(), external_id: Some(sender), person, name, language, ..anonymous })
    }

    fn origin_of(&self, message: &Message, agent: &str, requester: Requester) -> Origin {
        let reply_to = Address {
            channel: self.link.name.clone(),
            to: message.chat.id.to_string(),
            thread: message.thread_id.filter(|_| message.is_topic_message).map(|topic| topic.to_string()),
            in_reply_to: (!message.chat.is_private()).then(|| message.id.to_string()),
            ..Address::default()
        };
        // A history holds what tools returned for one person alone. So each member of a group has their own.
        let parts = [&reply_to.thread, &requester.external_id].map(|part| part.as_deref().unwrap_or_default());
        let chat = format!("{}:{}", reply_to.to, parts.join(":"));
        let origin = Origin::new(agent, format!("channel:{}", self.link.name), &chat, requester);
        let session = if message.chat.is_private() { reply_to.to.clone() } else { chat };
        Origin { session, reply_to: Some(reply_to), gathers: self.config.gather_messages, ..origin }
    }
}

fn has_file(message: &Message) -> bool {
    message.photo().is_some() || message.document().is_some()
}

/// `None` for a message that is not for the bot, or is no message at all, such as someone joining.
fn wish_of(message: &Message, me: &Me, answers_me: bool, has_links: bool) -> Option<Wish> {
    let is_direct = message.chat.is_private() || answers_me;
    let Some(text) = message.text().or(has_file(message).then(|| message.caption().unwrap_or_default())) else {
        let is_content = matches!(message.kind, MessageKind::Common(_) | MessageKind::Dice(_));
        return (is_direct && is_content).then_some(Wish::Input(Input::Canned(Canned::Unreadable)));
    };
    let without_mention = without_mention(text, me.username());
    let text = without_mention.as_deref().unwrap_or(text).trim();
    let link = text.strip_prefix("/start ").and_then(|rest| StartLink::read(rest.trim())).filter(|_| has_links);
    let wish = match link {
        _ if has_file(message) => Wish::Input(Input::Text(text.into())),
        Some(link) => Wish::Link(link),
        None if has_links && text.eq_ignore_ascii_case("/unlink") => Wish::Unlink,
        None if text.is_empty() => Wish::Input(Input::Canned(Canned::Welcome)),
        None => Wish::Input(Input::typed(text)),
    };
    let is_our_command = !text.is_empty() && !matches!(wish, Wish::Input(Input::Text(_)));
    (is_direct || without_mention.is_some() || is_our_command).then_some(wish)
}

/// `None` if the bot is not mentioned.
fn without_mention(text: &str, username: &str) -> Option<String> {
    let mention = format!("@{}", username.to_ascii_lowercase());
    let lowercase = text.to_ascii_lowercase();
    let goes_on = |end: usize| lowercase[end..].starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let (start, _) = lowercase.match_indices(&mention).find(|(start, _)| !goes_on(start + mention.len()))?;
    Some(format!("{}{}", &text[..start], &text[start + mention.len()..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_mentions_are_cut_out() {
        crate::fuzz::fuzz(&["İ @ShopBot2 é @shopbot: hi"], |text| without_mention(text, "ShopBot"));
    }
}
