//! Email: a card with a link to the page that has the buttons, and then the ending in the same thread.

mod apis;
mod smtp;

use super::rest::{Rest, SignIn, Vendor};
use super::{Link, Service};
use crate::config::channel::email as settings;
use crate::domain::{Address, ApprovalState, Card, Channel, Mail, Outgoing, Pace, Paces, SendError, sha256};
use anyhow::Result;
use async_trait::async_trait;
use lettre::Message;
use lettre::message::header::{HeaderName, HeaderValue};
use lettre::message::{Mailbox, MessageBuilder, MultiPart, SinglePart};
use std::num::NonZeroU32;

/// In characters. Gmail clips a message at about 100 KB.
const LONGEST_SECTION: usize = 8000;

pub(super) struct Email {
    link: Link,
    carrier: Carrier,
    from: Mailbox,
    sends_a_minute: Option<NonZeroU32>,
}

enum Carrier {
    Smtp(Box<smtp::Smtp>),
    Gmail(Rest),
    Outlook(Rest),
}

impl Email {
    pub fn by_smtp(link: Link, settings: &settings::Smtp) -> Result<Self> {
        let carrier = Carrier::Smtp(Box::new(smtp::Smtp::new(link.gate.clone(), settings)?));
        Ok(Self { link, carrier, from: settings.from.clone(), sends_a_minute: settings.sends_a_minute })
    }

    pub fn by_gmail(link: Link, settings: &settings::Api) -> Self {
        Self::by_api(link, settings, apis::GMAIL, Carrier::Gmail, 60)
    }

    pub fn by_outlook(link: Link, settings: &settings::Api) -> Self {
        Self::by_api(link, settings, apis::OUTLOOK, Carrier::Outlook, 30)
    }

    fn by_api(
        link: Link,
        settings: &settings::Api,
        vendor: Vendor,
        carrier: fn(Rest) -> Carrier,
        usual_a_minute: u32,
    ) -> Self {
        let carrier = carrier(Rest::new(
            &link,
            vendor,
            settings.api_url.as_ref(),
            SignIn::Credential(settings.credential.clone()),
        ));
        Self {
            link,
            carrier,
            from: settings.from.clone(),
            sends_a_minute: settings.sends_a_minute.or(NonZeroU32::new(usual_a_minute)),
        }
    }

    fn envelope(&self, to: &Address) -> Result<MessageBuilder> {
        let header = |name, value: &str| HeaderValue::new(HeaderName::new_from_ascii_str(name), value.into());
        Ok(Message::builder()
            .from(self.from.clone())
            .to(to.to.parse()?)
            .raw_header(header("Auto-Submitted", "auto-generated"))
            .raw_header(header("X-Auto-Response-Suppress", "OOF, AutoReply")))
    }

    /// `follows` is set if this reviewer has had the pending card.
    fn card(&self, to: &Address, card: Card, follows: bool) -> Result<Message> {
        let (card, wording) = (card.within(LONGEST_SECTION), self.link.gate.config.wording_at(to));
        // The same on every attempt, so that mail programs can tell a repeat.
        let id_of = |state: ApprovalState| {
            format!(
                "<{}.{}.{}@{}>",
                card.approval,
                <&str>::from(state),
                &sha256(&to.to)[..12],
                self.from.email.domain()
            )
        };
        // Mail programs thread by subject too, so each approval needs its own.
        let approval = card.approval.to_string();
        let subject = format!("{} [{}]", card.title, &approval[approval.len() - 6..]);
        let mut message = self.envelope(to)?.subject(subject).message_id(Some(id_of(card.state)));
        if follows {
            message = message.in_reply_to(id_of(ApprovalState::Pending)).references(id_of(ApprovalState::Pending));
        }
        let (text, html) = (wording.email("email.txt", &card)?, wording.email("email.html", &card)?);
        Ok(message.multipart(MultiPart::alternative_plain_html(text, html))?)
    }

    fn mail(&self, mail: Mail) -> Result<Message> {
        let id = format!("<{}@{}>", mail.id, self.from.email.domain());
        let mut message = Message::builder().from(self.from.clone()).subject(mail.subject).message_id(Some(id));
        message = mail.to.into_iter().fold(message, MessageBuilder::to);
        message = mail.cc.into_iter().fold(message, MessageBuilder::cc);
        message = mail.bcc.into_iter().fold(message, MessageBuilder::bcc);
        message = mail.reply_to.into_iter().fold(message, MessageBuilder::reply_to);
        // An API has no envelope. It reads the header, and removes it.
        let message = if let Carrier::Smtp(_) = self.carrier { message } else { message.keep_bcc() };
        Ok(message.singlepart(SinglePart::plain(mail.text))?)
    }

    fn text(&self, to: &Address, text: String) -> Result<Message> {
        let subject = text.lines().next().unwrap_or_default();
        Ok(self.envelope(to)?.subject(subject).message_id(None).singlepart(SinglePart::plain(text))?)
    }
}

#[async_trait]
impl Channel for Email {
    fn paces(&self, _: &Address, _is_update: bool) -> Paces {
        let pace = self.sends_a_minute.map(|a_minute| Pace::of_sends(self.link.name.clone(), a_minute.get(), None));
        Paces { of_place: pace, overall: None }
    }

    /// The receipt is the state that was last mailed, and then any id of its thread. A sent email cannot be edited, so only a new state gets another.
    async fn send(&self, to: &Address, message: Outgoing, receipt: &mut Option<String>) -> Result<(), SendError> {
        let (mailed, thread) = receipt
            .as_deref()
            .map(|both| both.split_once(' ').map_or((both, None), |(state, id)| (state, Some(id))))
            .unzip();
        let (state, email) = match message {
            // The ending is mailed once, so it waits for the call's result.
            Outgoing::Card(card) if card.is_settling => return Ok(()),
            Outgoing::Handoff(_) | Outgoing::InThread { .. } | Outgoing::Event { .. } | Outgoing::Memory(_) => {
                return Ok(());
            }
            Outgoing::Mail(mail) => {
                // After this, a connection that breaks may have carried the mail.
                self.check().await?;
                ("mail", self.mail(*mail))
            }
            Outgoing::Card(card) if mailed == Some(card.state.into()) => return Ok(()),
            Outgoing::Card(card) => (card.state.into(), self.card(to, *card, receipt.is_some())),
            Outgoing::Plain(text) | Outgoing::Markdown(text) | Outgoing::Offering(text, _) => {
                ("text", self.text(to, text))
            }
        };
        let email = email.map_err(|error| SendError::refused(format!("Cannot write the email: {error}")))?;
        let thread = match &self.carrier {
            Carrier::Smtp(smtp) => smtp.send(email).await.map(|()| None),
            Carrier::Gmail(rest) => apis::send_by_gmail(rest, email, thread.flatten()).await,
            Carrier::Outlook(rest) => apis::send_by_outlook(rest, email, &self.from.email).await.map(|()| None),
        };
        *receipt = Some(thread?.map_or(state.into(), |thread| format!("{state} {thread}")));
        Ok(())
    }
}

#[async_trait]
impl Service for Email {
    async fn check(&self) -> Result<String, SendError> {
        match &self.carrier {
            Carrier::Smtp(smtp) => {
                smtp.connect().await.map(|()| "The mail server took the connection and any sign-in.".into())
            }
            Carrier::Gmail(rest) | Carrier::Outlook(rest) => rest
                .authorization(None)
                .await
                .map(|_| "It got a token. Only sending shows whether that may send.".into()),
        }
    }
}
